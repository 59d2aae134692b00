//! Passes that make a program smaller and simpler.

pub(super) mod canonicalize;
pub(super) mod cse;
pub(super) mod dce;
mod driver;
pub(super) mod rewrite;
pub(super) mod simplify;
mod sweep;
pub(super) mod transpose_to_identity;
