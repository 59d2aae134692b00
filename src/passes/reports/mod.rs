//! Passes that describe a program and leave it as it is.

pub(super) mod print_alias;
pub(super) mod print_memory;
pub(super) mod print_replica_equal;
pub(super) mod print_stages;
