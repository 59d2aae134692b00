//! The blanks inside a `dense<...>` or an `array<...>`, which is one token.

use crate::text::Token;

/// A literal on one line, spaced as a list is. `None` for any other token, and so for a literal
/// that its author laid out in rows.
pub(super) fn respaced(token: Token, text: &str) -> Option<String> {
    let is_plain = text.is_ascii() && !text.contains(['\n', '\r', '"']);
    if !matches!(token, Token::Dense | Token::Array) || !is_plain {
        return None;
    }
    let (mut spaced, mut follows_blank) = (String::with_capacity(text.len()), false);
    for character in text.chars() {
        if matches!(character, ' ' | '\t') {
            follows_blank = true;
            continue;
        }
        let is_tight = spaced.ends_with(['<', '[']) || matches!(character, ',' | ':' | ']' | '>');
        if !is_tight && (follows_blank || spaced.ends_with([',', ':'])) {
            spaced.push(' ');
        }
        spaced.push(character);
        follows_blank = false;
    }
    Some(spaced)
}
