//! Passes that rewrite loops.

pub(super) mod explicit_captures;
pub(super) mod hoist_invariants;
pub(super) mod lower_scan_outputs;
pub(super) mod prune_loop_io;
mod stand_ins;
pub(super) mod unroll_loops;
pub(super) mod unroller;
