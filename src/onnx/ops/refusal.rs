//! Why a node cannot be imported.

use crate::base::Diagnostic;

/// Why a rule made nothing of a node.
pub(crate) enum Refusal {
    /// The node is wrong, or has a meaning that we cannot keep.
    Error(Diagnostic),
    /// Our ops cannot say this, for the reason given, but an `opaque` can stand for it.
    NoEquivalent(String),
    /// A graph inside it is malformed.
    Inner(Diagnostic),
    /// It needs a node that has been refused already.
    Blocked,
}

pub(crate) type Outcome<T> = Result<T, Refusal>;

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self::Error(Diagnostic::error(message))
    }
}

pub(crate) fn invalid<T>(message: impl Into<String>) -> Outcome<T> {
    Err(message.into().into())
}

pub(crate) fn no_equivalent<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Refusal::NoEquivalent(reason.into()))
}

impl Refusal {
    /// The error for the user, which names the culprit.
    pub fn about(self, culprit: impl std::fmt::Display) -> Diagnostic {
        let error = match self {
            Self::Inner(error) => return error.with_note(None, format!("inside {culprit}")),
            Self::Error(error) => error,
            Self::Blocked => Diagnostic::error("it needs a node that cannot be imported"),
            Self::NoEquivalent(reason) => Diagnostic::error(reason),
        };
        Diagnostic { message: format!("cannot import {culprit}: {}", error.message), ..error }
    }
}

pub(crate) fn required<T>(name: &str, value: Option<T>) -> Outcome<T> {
    value.map_or_else(|| invalid(format!("`{name}` is missing")), Ok)
}
