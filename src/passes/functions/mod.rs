//! Passes that make and remove calls.

pub(super) mod inline;
pub(super) mod outline;
