//! An open file, and what is known of it.

use std::cell::OnceCell;
use std::collections::HashMap;

use gen_lsp_types::{Location, Position, TextEdit, Uri, WorkspaceEdit};

use super::part::Part;
use super::text::Text;
use crate::base::{Diagnostic, Severity, Span};
use crate::check::{ExpectationReader, Expectations, split_parts};

/// One version of a file.
pub(super) struct Document {
    pub uri: Uri,
    pub version: i32,
    pub text: Text,
    /// Made when first needed, so a version that is replaced at once is never parsed.
    analysis: OnceCell<Analysis>,
}

struct Analysis {
    parts: Vec<Part>,
    problems: Vec<Diagnostic>,
}

impl Document {
    pub fn new(uri: Uri, version: i32, text: Text) -> Self {
        Self { uri, version, text, analysis: OnceCell::new() }
    }

    /// What lies between its `// -----` lines. There is at least one.
    pub fn parts(&self) -> &[Part] {
        &self.analysis().parts
    }

    /// All that is wrong with it, but for the errors that it expects.
    pub fn problems(&self) -> &[Diagnostic] {
        &self.analysis().problems
    }

    /// The part that a position is in, and its offset in the whole text.
    pub fn locate(&self, position: Position) -> (&Part, usize) {
        let (parts, offset) = (self.parts(), self.text.offset(position));
        (&parts[parts.partition_point(|part| part.range.start <= offset) - 1], offset)
    }

    pub fn location(&self, span: Span) -> Location {
        Location { uri: self.uri.clone(), range: self.text.range(span.range()) }
    }

    pub fn workspace_edit(&self, edits: Vec<TextEdit>) -> WorkspaceEdit {
        let changes = Some(HashMap::from([(self.uri.clone(), edits)]));
        WorkspaceEdit { changes, ..WorkspaceEdit::default() }
    }

    fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| {
            let (source, mut problems) = (&self.text.source, Vec::new());
            let (reader, mut parts) = (ExpectationReader::new(source), Vec::new());
            for range in split_parts(source.text(), |warning| problems.push(warning)) {
                let mut expectations = Expectations::new(&reader, &range);
                let (part, errors) = Part::parse(source, range);
                let malformed = expectations.complaints().iter().cloned();
                problems
                    .extend(malformed.map(|it| Diagnostic { severity: Severity::Warning, ..it }));
                let unexpected = errors.into_iter().filter(|it| !expectations.expects(source, it));
                problems.extend(unexpected.map(|error| located(error, &part)));
                parts.push(part);
            }
            Analysis { parts, problems }
        })
    }
}

/// Only the error that says that there are too many has no place. Its help names a flag.
fn located(error: Diagnostic, part: &Part) -> Diagnostic {
    match error.span {
        Some(_) => error,
        None => Diagnostic::error(error.message).at(part.map.lexemes.last().map(|last| last.span)),
    }
}
