//! Diagnostics as plain data. Only `cli` draws them.

use std::sync::Arc;
use std::{fmt, io};

use super::{Source, Span};

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Severity {
    /// The run fails.
    Error,
    /// Probably a mistake, but the run goes on.
    Warning,
    /// What a pass did, or why it declined. Shown with `--remarks`.
    Remark,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Remark => "remark",
        })
    }
}

/// The text that a span is in, where that may not be the program's, as for a file of rules.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin(Option<Arc<Source>>);

impl Origin {
    pub fn or<'a>(&'a self, program: &'a Source) -> &'a Source {
        self.0.as_deref().unwrap_or(program)
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Eq for Origin {}

/// A second place that explains a [`Diagnostic`].
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Note {
    /// Where it points. Ops that were not parsed from text have no span.
    pub span: Option<Span>,
    /// What it says.
    pub message: String,
    pub(crate) origin: Origin,
}

impl Note {
    pub(crate) fn new(span: Option<Span>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), origin: Origin::default() }
    }
}

/// A message about the input.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// One line, in lower case and with no full stop.
    pub message: String,
    /// Where it points.
    pub span: Option<Span>,
    /// Other places that play a part.
    pub notes: Vec<Note>,
    /// What to do about it.
    pub help: Option<String>,
    pub(crate) origin: Origin,
}

impl Diagnostic {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        let (message, origin) = (message.into(), Origin::default());
        Self { severity, message, span: None, notes: Vec::new(), help: None, origin }
    }

    /// An error that points nowhere yet.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    /// Points it at a span.
    #[must_use]
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.span = span.into();
        self
    }

    /// Adds a note at another place.
    #[must_use]
    pub fn with_note(mut self, span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        self.notes.push(Note::new(span.into(), message));
        self
    }

    /// Says which text its span is in.
    #[must_use]
    pub(crate) fn in_source(self, source: &Arc<Source>) -> Self {
        Self { origin: Origin(Some(source.clone())), ..self }
    }

    /// Adds a note at a place in some text.
    #[must_use]
    pub(crate) fn with_note_in(
        mut self,
        source: &Arc<Source>,
        span: Span,
        message: impl Into<String>,
    ) -> Self {
        self.notes
            .push(Note { origin: Origin(Some(source.clone())), ..Note::new(Some(span), message) });
        self
    }

    /// Puts some words ahead of its message.
    #[must_use]
    pub(crate) fn prefixed(mut self, prefix: &str) -> Self {
        self.message.insert_str(0, prefix);
        self
    }

    /// Says what to do about it.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity, self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// `cannot WHAT: REASON`.
pub(crate) fn cannot(what: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot {what}: {}", reason(error)))
}

/// An I/O error in words, without the trailing `(os error 2)`.
pub(crate) fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}
