//! The passes, and how to define and run one.
//!
//! A pass is one file that defines `const PASS: Pass`, which is listed in [`ALL`]. Its entry in
//! `--list-passes` and in the manual, and its property tests, all follow from that.

mod attr_classes;
mod copies;
mod dead_code;
mod definition;
mod loop_homes;
mod schedule;
mod spelling;
mod splice;
mod unroller;
mod write_order;

mod auto_shard;
mod canonicalize;
mod chain_ipucopy;
mod contiguate_ipucopy;
mod cse;
mod dce;
mod explicit_captures;
mod fuse_stages;
mod hoist_invariants;
mod infer_stages;
mod inline;
mod inplace;
mod insert_ipucopy;
mod lower_scan_outputs;
mod merge_ipucopy;
mod outline;
mod pipeline;
mod print_alias;
mod print_memory;
mod print_replica_equal;
mod print_stages;
mod prune_loop_io;
mod transpose_to_identity;
mod unroll_loops;
mod verify_alias;
mod verify_pipeline;

pub use definition::{Context, Pass, PassOption};
pub(crate) use schedule::{Crash, Step};
pub use schedule::{Pipeline, Report};

/// Every pass that graph-opt comes with.
pub const ALL: &[&Pass] = &[
    &auto_shard::PASS,
    &canonicalize::PASS,
    &chain_ipucopy::PASS,
    &contiguate_ipucopy::PASS,
    &cse::PASS,
    &dce::PASS,
    &explicit_captures::PASS,
    &fuse_stages::PASS,
    &hoist_invariants::PASS,
    &infer_stages::PASS,
    &inline::PASS,
    &inplace::PASS,
    &insert_ipucopy::PASS,
    &lower_scan_outputs::PASS,
    &merge_ipucopy::PASS,
    &outline::PASS,
    &pipeline::PASS,
    &print_alias::PASS,
    &print_memory::PASS,
    &print_replica_equal::PASS,
    &print_stages::PASS,
    &prune_loop_io::PASS,
    &transpose_to_identity::PASS,
    &unroll_loops::PASS,
    &verify_alias::PASS,
    &verify_pipeline::PASS,
];
