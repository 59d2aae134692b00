//! Characters that editors and web pages put in the place of plain ones.

/// A character that is easily taken for some ASCII text, or is invisible.
#[derive(Clone, Copy)]
pub(crate) struct Lookalike {
    character: char,
    name: &'static str,
    /// What it is taken for; empty if it is invisible.
    pub ascii: &'static str,
}

impl Lookalike {
    pub fn of(character: char) -> Option<Self> {
        let (name, ascii) = match character {
            _ if character.is_ascii() => return None,
            '\u{a0}' => ("no-break space", " "),
            '\u{202f}' => ("narrow no-break space", " "),
            '\u{2028}' | '\u{2029}' => ("line separator", " "),
            _ if character.is_whitespace() => ("special space", " "),
            '\u{ad}' => ("soft hyphen", ""),
            '\u{200b}' => ("zero-width space", ""),
            '\u{200c}' => ("zero-width non-joiner", ""),
            '\u{200d}' => ("zero-width joiner", ""),
            '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                ("text-direction mark", "")
            }
            '\u{2060}' => ("word joiner", ""),
            '\u{feff}' => ("byte-order mark", ""),
            _ if character.is_control() => ("control character", ""),
            '“' | '”' | '„' | '«' | '»' | '″' => ("curly quote", "\""),
            '‘' | '’' | '‚' | '′' => ("curly quote", "'"),
            '‐'..='―' | '−' => ("typographic dash", "-"),
            '×' => ("multiplication sign", "x"),
            '→' => ("arrow", "->"),
            'ﬁ' => ("ligature", "fi"),
            'ﬂ' => ("ligature", "fl"),
            '！'..='～' => {
                let index = character as usize - '！' as usize;
                ("full-width character", &GRAPHIC_ASCII[index..=index])
            }
            _ => return None,
        };
        Some(Self { character, name, ascii })
    }

    /// Each one in a text, with its offset.
    pub fn find_in(text: &str) -> impl Iterator<Item = (usize, Self)> {
        text.char_indices().filter_map(|(at, character)| Some((at, Self::of(character)?)))
    }

    pub fn character(self) -> char {
        self.character
    }

    pub fn is_invisible(self) -> bool {
        self.ascii.trim().is_empty()
    }

    /// What to do about it.
    pub fn advice(self) -> String {
        match self.is_invisible() {
            true => "delete it, or type a plain space".to_owned(),
            false => format!("type a plain `{}`", self.ascii),
        }
    }
}

/// In the order of Unicode's full-width forms.
const GRAPHIC_ASCII: &str = "!\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`\
                             abcdefghijklmnopqrstuvwxyz{|}~";

impl std::fmt::Display for Lookalike {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self { character, name, .. }, code) = (self, u32::from(self.character));
        match self.is_invisible() {
            true => write!(f, "invisible character U+{code:04X} ({name})"),
            false => write!(f, "{name} `{character}` (U+{code:04X})"),
        }
    }
}
