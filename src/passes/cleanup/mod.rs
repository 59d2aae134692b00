//! Passes that make a program smaller and simpler.

pub(super) mod canonicalize;
pub(super) mod cse;
pub(super) mod dce;
pub(super) mod transpose_to_identity;
