//! The words that start directives, such as `CHECK-NEXT{LITERAL}:`, and how a line is cut into
//! words.

use crate::base::Span;

/// What a directive asks of its pattern.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    /// It matches this many times, one after another: `CHECK` and `CHECK-COUNT-n`.
    Times(u32),
    Next,
    Same,
    Empty,
    Not,
    Dag,
    Label,
}

/// Every suffix but `COUNT-n`.
pub(super) const SUFFIXES: [(&str, Kind); 6] = [
    ("NEXT", Kind::Next),
    ("SAME", Kind::Same),
    ("EMPTY", Kind::Empty),
    ("NOT", Kind::Not),
    ("DAG", Kind::Dag),
    ("LABEL", Kind::Label),
];

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Whether a character can be part of what opens a comment, in whatever language.
pub(super) fn is_leader(character: char) -> bool {
    "/#;!* \t".contains(character)
}

/// Each line with its offset, and without its line break: LF, CRLF or CR.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, text.get(next..).filter(|rest| !rest.is_empty())?);
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        next += length + if rest[length..].starts_with("\r\n") { 2 } else { 1 };
        Some((start, &rest[..length]))
    })
}

/// A run of letters, digits, `-` and `_`, with the rest of its line.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub before: &'a str,
    pub text: &'a str,
    pub after: &'a str,
}

pub(super) fn words(line: &str) -> impl Iterator<Item = Word<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + line[end..].bytes().position(is_word_byte)?;
        end = start + line[start..].bytes().take_while(|&byte| is_word_byte(byte)).count();
        Some(Word { before: &line[..start], text: &line[start..end], after: &line[end..] })
    })
}

impl<'a> Word<'a> {
    /// Where it is, given the offset of its line.
    pub fn span(self, offset: usize) -> Span {
        let start = offset + self.before.len();
        Span::new(start..start + self.text.len())
    }

    /// Whether it is the first thing in a comment or on its line, where directives are written.
    pub fn opens_comment(self) -> bool {
        let before = self.before.trim_end();
        ["//", " #", " ;"].iter().any(|leader| before.ends_with(leader))
            || before.chars().all(is_leader)
    }

    /// If a colon follows: whether `{LITERAL}` comes first, and the text after the colon.
    pub fn colon(self) -> Option<(bool, &'a str)> {
        if let Some(pattern) = self.after.strip_prefix(':') {
            return Some((false, pattern));
        }
        let modifier = self.after.strip_prefix('{')?.trim_start().strip_prefix("LITERAL")?;
        Some((true, modifier.trim_start().strip_prefix("}:")?))
    }
}

/// The kind of directive that `word` names under `prefix`, if any.
pub(super) fn kind_under(prefix: &str, word: &str) -> Option<Kind> {
    match word.strip_prefix(prefix)? {
        "" => Some(Kind::Times(1)),
        rest => kind_of_suffix(rest.strip_prefix('-')?),
    }
}

fn kind_of_suffix(suffix: &str) -> Option<Kind> {
    match suffix.strip_prefix("COUNT-") {
        Some(count) => count.parse().ok().filter(|&count| count > 0).map(Kind::Times),
        None => SUFFIXES.iter().find(|(name, _)| *name == suffix).map(|&(_, kind)| kind),
    }
}

/// Cuts `CHECK-NEXT` into `CHECK` and `-NEXT`. The second is empty if no suffix ends the word.
pub(super) fn split_suffix(word: &str) -> (&str, &str) {
    let mut dashes = word.rmatch_indices('-').take(2).map(|(at, _)| at);
    word.split_at(dashes.find(|at| kind_of_suffix(&word[at + 1..]).is_some()).unwrap_or(word.len()))
}
