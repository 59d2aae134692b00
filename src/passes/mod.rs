//! The passes, and how to define and run one.
//!
//! A pass is one file that defines `const PASS: Pass`, which is listed in [`ALL`]. Its entry in
//! `--list-passes` and in the manual, and its property tests, all follow from that.

mod definition;
mod invariants;
mod manager;
mod pipeline;

mod cleanup;
mod functions;
mod loops;
mod pipelining;
mod reports;
mod repros;
mod storage;

#[cfg(test)]
pub(crate) use definition::OptionKind;
#[cfg(test)]
pub(crate) use definition::Presence;
pub use definition::{Context, Pass, PassOption, Report};
pub(crate) use invariants::{check_relation, is_finished};
pub(crate) use manager::{Crash, PassManager};
pub use pipeline::Pipeline;
pub(crate) use pipeline::Step;

pub use crate::interp::Relation;

/// Every pass that graph-opt comes with.
pub const ALL: &[&Pass] = &[
    &pipelining::auto_shard::PASS,
    &cleanup::canonicalize::PASS,
    &pipelining::chain_ipucopy::PASS,
    &pipelining::contiguate_ipucopy::PASS,
    &cleanup::cse::PASS,
    &cleanup::dce::PASS,
    &loops::explicit_captures::PASS,
    &repros::extract::PASS,
    &pipelining::fuse_stages::PASS,
    &loops::hoist_invariants::PASS,
    &pipelining::infer_stages::PASS,
    &functions::inline::PASS,
    &storage::inplace::PASS,
    &pipelining::insert_ipucopy::PASS,
    &loops::lower_scan_outputs::PASS,
    &pipelining::merge_ipucopy::PASS,
    &pipelining::micro_batch::PASS,
    &functions::outline::PASS,
    &pipelining::overlap_stages::PASS,
    &pipelining::sequence::PASS,
    &reports::print_alias::PASS,
    &reports::print_memory::PASS,
    &reports::print_replica_equal::PASS,
    &reports::print_stages::PASS,
    &loops::prune_loop_io::PASS,
    &repros::rename_values::PASS,
    &cleanup::rewrite::PASS,
    &storage::schedule::PASS,
    &cleanup::simplify::PASS,
    &cleanup::transpose_to_identity::PASS,
    &loops::unroll_loops::PASS,
    &storage::verify_alias::PASS,
    &pipelining::verify_pipeline::PASS,
];
