//! The passes, and how to define and run one.
//!
//! A pass is one file that defines `const PASS: Pass`, and one line in the list below. Its entry in
//! `--list-passes` and in the manual, and its property tests, all follow from that.

mod copies;
mod dead_code;
mod definition;
mod schedule;
mod splice;
mod write_order;

pub use definition::{Context, Pass, PassOption};
pub(crate) use schedule::Crash;
pub use schedule::{Pipeline, Report, Step};

macro_rules! passes {
    ($($file:ident,)*) => {
        $(mod $file;)*

        /// Every pass that graph-opt comes with.
        pub const ALL: &[&Pass] = &[$(&$file::PASS,)*];
    };
}

passes! {
    auto_shard,
    canonicalize,
    chain_ipucopy,
    contiguate_ipucopy,
    cse,
    dce,
    explicit_captures,
    fuse_stages,
    hoist_invariants,
    infer_stages,
    inline,
    inplace,
    insert_ipucopy,
    lower_scan_outputs,
    merge_ipucopy,
    outline,
    pipeline,
    print_alias,
    print_memory,
    print_replica_equal,
    print_stages,
    prune_loop_io,
    transpose_to_identity,
    unroll_loops,
    verify_alias,
    verify_pipeline,
}
