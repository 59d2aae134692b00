//! Passes that save memory with views, in-place ops and a better order, and that check those.

pub(super) mod inplace;
pub(super) mod schedule;
pub(super) mod verify_alias;
