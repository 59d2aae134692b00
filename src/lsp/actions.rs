//! Quick fixes: taking a "did you mean", and making a test expect an error.

use std::ops::Range;

use gen_lsp_types::{self as lsp, CodeAction, CodeActionKind, TextEdit};

use super::diagnostics;
use super::document::Document;
use super::text::Text;
use crate::base::{Diagnostic, Severity, suggestion_in};

/// For the problems on the lines of a range, since a cursor is seldom on the very word.
pub(super) fn quick_fixes(document: &Document, range: lsp::Range) -> Vec<CodeAction> {
    let (text, range) = (&document.text, document.text.offsets(range));
    let lines = text.line_around(range.start).start..=text.line_around(range.end).end;
    let (mut fixes, mut expectations) = (Vec::new(), Vec::new());
    for problem in document.problems() {
        let span = problem.span.unwrap_or_default().range();
        if span.end < *lines.start() || *lines.end() < span.start {
            continue;
        }
        let action = |title, edit, is_preferred| CodeAction {
            title,
            kind: Some(CodeActionKind::QuickFix),
            diagnostics: Some(vec![diagnostics::convert(document, problem)]),
            is_preferred: Some(is_preferred),
            edit: Some(document.workspace_edit(vec![edit])),
            ..CodeAction::default()
        };
        let mut wordings = [&problem.message].into_iter().chain(&problem.help);
        if let Some(meant) = wordings.find_map(|wording| suggestion_in(wording)) {
            let edit = text.edit(misspelt_word(text.as_str(), span.clone()), meant);
            fixes.push(action(format!("Change to `{meant}`"), edit, true));
        }
        if problem.severity == Severity::Error {
            let edit = expect(text, span.start, problem);
            expectations.push(action("Expect this error".to_owned(), edit, false));
        }
    }
    fixes.extend(expectations);
    fixes
}

/// The name in a span, without the quotes and the prefix of the generic form. An expectation's
/// span goes on to its `@+1` or its `{{`.
fn misspelt_word(text: &str, span: Range<usize>) -> Range<usize> {
    let whole = &text[span.clone()];
    if whole.starts_with('@') {
        return span;
    }
    let word = whole.trim_start_matches('"');
    let word = word.strip_prefix("graph.").unwrap_or(word);
    let start = span.end - word.len();
    let word = word.split(['"', '@', '{', ':']).next().unwrap_or(word).trim_end();
    start..start + word.strip_suffix("-re").unwrap_or(word).len()
}

/// A new comment goes above those that are already there, so that their offsets stay right.
fn expect(text: &Text, offset: usize, error: &Diagnostic) -> TextEdit {
    let line_text = |line| &text.as_str()[text.source.line_range(line)];
    let is_expectation = |&line: &usize| line_text(line).trim_start().starts_with("// expected-");
    let line = text.line_of(offset);
    let distance = 1 + (0..line).rev().take_while(is_expectation).count();
    let indent = &line_text(line)[..line_text(line).len() - line_text(line).trim_start().len()];
    let start = text.source.line_range(line + 1 - distance).start;
    let comment = format!("{indent}// expected-error @+{distance} {{{{{}}}}}\n", error.message);
    text.edit(start..start, comment)
}
