//! Names the characters that editors and web pages slip into a file.

use crate::base::{Diagnostic, NOT_UTF8, Span};

/// The name of a character that cannot be seen, or looks like a space.
pub(super) fn invisible_name(c: char) -> Option<&'static str> {
    Some(match c {
        '\u{a0}' => "no-break space",
        '\u{ad}' => "soft hyphen",
        '\u{200b}' => "zero-width space",
        '\u{200c}' => "zero-width non-joiner",
        '\u{200d}' => "zero-width joiner",
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            "text-direction mark"
        }
        '\u{2028}' | '\u{2029}' => "line separator",
        '\u{202f}' => "narrow no-break space",
        '\u{2060}' => "word joiner",
        '\u{feff}' => "byte-order mark",
        '\0' => "NUL",
        NOT_UTF8 => return None,
        _ if c.is_control() => "control character",
        _ if c.is_whitespace() => "special space",
        _ => return None,
    })
}

pub(in crate::text) fn stray_character(c: char, offset: usize) -> Diagnostic {
    let code = format!("U+{:04X}", u32::from(c));
    let message = match (c, invisible_name(c)) {
        (_, Some(name)) => {
            format!("invisible character {code} ({name}); delete it, or type a plain space")
        }
        (NOT_UTF8, _) => "this byte is not valid UTF-8; save the file as UTF-8".to_owned(),
        ('“' | '”' | '„' | '‘' | '’' | '«' | '»', _) => {
            format!("curly quote `{c}` ({code}); strings take straight double quotes, `\"`")
        }
        ('\'', _) => "strings take double quotes, `\"`".to_owned(),
        ('‐'..='―' | '−', _) => format!("typographic dash `{c}` ({code}); type a plain `-`"),
        ('×', _) => format!("multiplication sign `{c}` ({code}); type the letter `x`"),
        ('#' | '/', _) => format!("unexpected `{c}`; comments start with `//`"),
        (';', _) => "unexpected `;`: a statement needs nothing at its end, and comments start \
                     with `//`"
            .to_owned(),
        ('%' | '@', _) => {
            format!("`{c}` must be followed by a name made of ASCII letters, digits and `_ . $ -`")
        }
        _ if c.is_ascii() => format!("unexpected `{c}`"),
        _ => format!(
            "unexpected `{c}` ({code}); outside strings and comments, only ASCII is allowed"
        ),
    };
    Diagnostic::error(message).at(Span::new(offset..offset + c.len_utf8()))
}
