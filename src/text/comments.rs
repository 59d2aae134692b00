//! Reads the comments of a text, which the lexer skips.

use std::ops::Range;
use std::sync::Arc;

use super::lexer::Tokens;
use super::token::{Token, line_length};
use crate::rules::Rule;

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

/// The comments of a part, in which each of its rules counts as one, with the comments inside it and
/// on its last line. Rules are no part of the program either, and are kept in the same way.
pub(crate) fn with_rules(
    text: &str,
    part: &Range<usize>,
    mut comments: Vec<Comment>,
    rules: &[Arc<Rule>],
) -> Vec<Comment> {
    let mut extents: Vec<Range<usize>> = rules.iter().map(|rule| rule.extent.range()).collect();
    comments.retain(|comment| {
        let started = extents.partition_point(|rule| rule.start < comment.range.start);
        let Some(rule) = extents[..started].last_mut() else { return true };
        let gap = text.get(rule.end..comment.range.start).unwrap_or("");
        let is_part = gap.bytes().all(|byte| matches!(byte, b' ' | b'\t'));
        rule.end = if is_part { rule.end.max(comment.range.end) } else { rule.end };
        !is_part
    });
    let as_comment = |extent| Comment { is_trailing: false, ..Comment::new(text, extent, part) };
    comments.extend(extents.into_iter().map(as_comment));
    comments.sort_by_key(|comment| comment.range.start);
    comments
}

/// The text of a rule, without its comments.
pub(crate) fn bare_text(rule: &Rule) -> String {
    let (text, extent) = (rule.source.text(), rule.extent.range());
    let (mut bare, mut start) = (String::new(), extent.start);
    for comment in comments(text, extent.clone()) {
        bare += text[start..comment.range.start].trim_end();
        start = comment.range.end;
    }
    bare + &text[start..extent.end]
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
