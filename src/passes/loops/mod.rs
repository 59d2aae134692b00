//! Passes that rewrite loops.

pub(super) mod explicit_captures;
pub(super) mod hoist_invariants;
pub(super) mod lower_scan_outputs;
pub(super) mod prune_loop_io;
pub(super) mod unroll_loops;
pub(super) mod unroller;
mod value_placer;
