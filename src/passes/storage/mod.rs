//! Passes that make and check views and in-place ops.

pub(super) mod inplace;
pub(super) mod verify_alias;
