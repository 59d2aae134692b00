//! Reads the comments of a text, which the lexer skips.

use std::ops::Range;

use super::lexer::Tokens;
use super::token::{Token, line_length};

/// A `//` comment, and how it is laid out.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Comment {
    /// From its slashes to the end of its line.
    pub range: Range<usize>,
    /// Whether code comes before it on its line.
    pub is_trailing: bool,
    pub has_blank_line_above: bool,
    pub has_blank_line_below: bool,
}

/// The comments in a part of a text that starts a line, in order. The text need not parse.
pub(crate) fn comments(text: &str, part: Range<usize>) -> Vec<Comment> {
    let (mut found, mut at) = (Vec::new(), part.start);
    let bytes = &text.as_bytes()[..part.end];
    // `//` starts a comment anywhere but in a string, even inside a `dense<...>`.
    while let Some(distance) = memchr::memchr2(b'/', b'"', &bytes[at..]) {
        let start = at + distance;
        at = start + 1;
        if bytes[start..].starts_with(b"//") {
            at = start + line_length(&bytes[start..]);
            found.push(Comment::new(text, start..at, &part));
        } else if bytes[start] == b'"'
            && let Some(string) = Tokens::new(text, start..part.end).next()
        {
            // One that is never closed hides no comment.
            let slashes = string.text(text).find("//").filter(|_| string.token == Token::Invalid);
            at = slashes.map_or(string.range().end, |distance| start + distance);
        }
    }
    found
}

impl Comment {
    fn new(text: &str, range: Range<usize>, part: &Range<usize>) -> Self {
        let (before, after) = (&text[part.start..range.start], &text[range.end..part.end]);
        let above = line_breaks(&before[before.trim_ascii_end().len()..]);
        let below = line_breaks(&after[..after.len() - after.trim_ascii_start().len()]);
        let is_first = before.trim_ascii_end().is_empty();
        Self {
            range,
            is_trailing: above == 0 && !is_first,
            has_blank_line_above: above > usize::from(!is_first),
            has_blank_line_below: below > 1,
        }
    }
}

/// Counts LF, CRLF and CR.
fn line_breaks(blanks: &str) -> usize {
    blanks.matches(['\n', '\r']).count() - blanks.matches("\r\n").count()
}
