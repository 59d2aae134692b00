//! `--split-input-file`: cuts a text into parts.

use std::ops::Range;

use super::{SEPARATOR, keyword};
use crate::base::{Diagnostic, Severity, Span};

/// What lies between the separators. A line that is nearly one gets a warning.
pub(crate) fn split_parts(text: &str, mut warn: impl FnMut(Diagnostic)) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    let mut lines = keyword::lines(text).peekable();
    while let Some((offset, line)) = lines.next() {
        let content = line.trim();
        if content == SEPARATOR {
            parts.push(start..offset);
            start = lines.peek().map_or(text.len(), |&(next, _)| next);
        } else if is_near_miss(content) {
            let end = offset + line.trim_end().len();
            let warning = Diagnostic::new(Severity::Warning, "this line does not split the file")
                .at(Span::new(end - content.len()..end))
                .with_help(format!("a separator is `{SEPARATOR}`, alone on its line"));
            warn(warning);
        }
    }
    parts.push(start..text.len());
    parts
}

/// A typo in the dashes or the spaces, or a separator that shares its line. A longer ruler is
/// neither, nor is a heading such as `// ----- Loops -----`.
fn is_near_miss(line: &str) -> bool {
    let Some(comment) = line.strip_prefix("//") else { return line.ends_with(SEPARATOR) };
    let comment = comment.trim_start_matches('/').trim_start();
    let rest = comment.trim_start_matches('-');
    match comment.len() - rest.len() {
        3..=7 if rest.is_empty() => true,
        5 => !rest.contains("--"),
        _ => false,
    }
}
