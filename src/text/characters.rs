//! The error for a character that has no place in the language.

use crate::base::{Diagnostic, Lookalike, Span};

pub(super) fn is_invisible(c: char) -> bool {
    c.is_control() || Lookalike::of(c).is_some_and(Lookalike::is_invisible)
}

pub(super) fn stray_character(c: char, offset: usize) -> Diagnostic {
    let code = format!("U+{:04X}", u32::from(c));
    let message = match (c, Lookalike::of(c)) {
        (_, Some(quote)) if ["\"", "'"].contains(&quote.ascii) => {
            format!("{quote}; strings take straight double quotes, `\"`")
        }
        (_, Some(lookalike)) => format!("{lookalike}; {}", lookalike.advice()),
        ('\0', _) => format!(
            "invisible character {code} (NUL); if the file is UTF-16 without a byte-order mark, \
             or UTF-32, save it as UTF-8"
        ),
        _ if c.is_control() => format!("invisible character {code} (control character); delete it"),
        (char::REPLACEMENT_CHARACTER, _) => {
            "this byte is not valid UTF-8; save the file as UTF-8".to_owned()
        }
        ('\'', _) => "strings take double quotes, `\"`".to_owned(),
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
