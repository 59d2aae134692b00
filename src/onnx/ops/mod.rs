//! The mapping between ONNX's ops and ours. `table.rs` has one entry for each op, for both
//! directions, and the rules that it names stand side by side in the files of their families.
//! `composite/` has the ops that only become several of ours, and `result_types.rs` the opaque ones.
//!
//! An import rule reads a [`Node`] and appends ops to a [`Builder`]. An export rule reads an [`Op`]
//! and appends nodes to an [`Emitter`]. Constants and control flow belong to the two sweeps.

mod builder;
mod composer;
mod composite;
mod convolutions;
mod elementwise;
mod emitter;
mod entry;
mod fused;
mod gathering;
mod node;
mod normalization;
mod ordering;
mod padding;
mod quantizing;
mod rearranging;
mod reductions;
mod refusal;
mod resizing;
mod result_types;
mod sampling;
mod schema;
mod shapes;
mod slicing;
mod table;
mod translation;
mod windows;

pub(super) use builder::{Builder, MAX_KNOWN_ELEMENTS, Mark, Site};
pub(super) use emitter::{Emitter, Initializer, Payload, Wire};
pub(super) use entry::Entry;
pub(super) use node::{Node, TensorReader, resolve_axis};
pub(super) use refusal::{Outcome, Refusal, invalid, no_equivalent, required};
pub(super) use slicing::overwrite;
pub(super) use table::{entry_named, schema_of};
pub(super) use translation::{export_op, import_node};
