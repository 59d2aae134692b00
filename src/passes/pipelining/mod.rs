//! Passes that take a plain graph to a checked pipeline.

pub(super) mod auto_shard;
pub(super) mod chain_ipucopy;
pub(super) mod contiguate_ipucopy;
pub(super) mod fuse_stages;
pub(super) mod infer_stages;
pub(super) mod insert_ipucopy;
pub(super) mod merge_ipucopy;
pub(super) mod micro_batch;
pub(super) mod overlap_stages;
mod returning_stages;
pub(super) mod sequence;
pub(super) mod verify_pipeline;
