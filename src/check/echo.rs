//! Notices a match in a diagnostic that quotes the directive's own line, and so proves nothing.

use std::ops::Range;

use super::directive::Directive;
use super::input::CheckedText;
use super::keyword::Kind;

/// If a match is on a line that quotes its own directive, where the quotation ends.
pub(super) fn end_of_echo(
    directive: &Directive,
    input: &CheckedText,
    found: &Range<usize>,
) -> Option<usize> {
    const GUTTER: usize = 32;
    if directive.kind == Kind::Empty {
        return None;
    }
    // Looking no further than a quotation could reach keeps one huge line cheap.
    let (text, reach) = (&input.text, directive.line_length + GUTTER);
    let before = text[..found.start].iter().rev().take(reach);
    let start = found.start - before.take_while(|&&byte| byte != b'\n').count();
    let after = text[found.start..].iter().take(found.len() + reach);
    let line = &text[start..found.start + after.take_while(|&&byte| byte != b'\n').count()];

    let keyword = input.form.apply(directive.keyword);
    let keyword = keyword.as_bytes();
    let initials = memchr::memchr_iter(keyword[0], line);
    initials.filter(|&at| line[at..].starts_with(keyword)).find_map(|at| {
        let written = input.form.apply(directive.written);
        let shared = written.bytes().zip(&line[at..]).take_while(|(a, b)| a == *b).count();
        let reaches_pattern = shared > keyword.len() + ": ".len();
        let is_cut_short = reaches_pattern && line[at + shared..] == *"…".as_bytes();
        (shared == written.len() || is_cut_short).then_some(start + at + shared)
    })
}
