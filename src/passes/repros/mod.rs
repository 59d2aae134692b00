//! Passes that turn a model into something small enough to read, test and compare.

pub(super) mod extract;
pub(super) mod rename_values;
