//! How an op objects to its operands or attributes, and what the error points at.

/// Why a check that inference has made cannot fail again.
pub(crate) const VERIFIED: &str = "the attributes of a verified op fit its operands";

/// Why an op is invalid, or cannot run. One made from a `String` points at the op's name.
#[derive(Clone, Debug)]
pub struct OpError {
    pub(crate) part: Part,
    pub(crate) message: String,
}

impl OpError {
    /// An error that points at an operand.
    pub fn at_operand(index: usize, message: impl Into<String>) -> Self {
        Part::Operand(index).error(message)
    }
}

/// The part of an op's text that an error points at.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum Part {
    Name,
    Operand(usize),
    AttrName(String),
    AttrValue(String),
    AttrEntry(String, usize),
    ResultType(usize),
    After(usize),
}

impl Part {
    pub fn attr(name: &str) -> Self {
        Self::AttrValue(name.to_owned())
    }

    pub fn entry(name: &str, index: usize) -> Self {
        Self::AttrEntry(name.to_owned(), index)
    }

    pub fn error(self, message: impl Into<String>) -> OpError {
        OpError { part: self, message: message.into() }
    }
}

impl From<String> for OpError {
    fn from(message: String) -> Self {
        Part::Name.error(message)
    }
}
