//! The mapping between ONNX's ops and ours. `table.rs` has one entry for each op, for both
//! directions, and the rules that it names stand side by side in the files of their families.
//!
//! An import rule reads a [`Node`] and appends ops to a [`Builder`]. An export rule reads an [`Op`]
//! and appends nodes to an [`Emitter`]. Constants and control flow belong to the two sweeps.

mod builder;
mod elementwise;
mod emitter;
mod entry;
mod node;
mod normalization;
mod padding;
mod rearranging;
mod reductions;
mod refusal;
mod result_types;
mod schema;
mod shapes;
mod slicing;
mod table;
mod windows;

pub(super) use builder::{Builder, MAX_KNOWN_ELEMENTS, Site};
pub(super) use emitter::{Emitter, Initializer, Op, Payload, Wire};
pub(super) use entry::Entry;
pub(super) use node::{Node, TensorReader, resolve_axis};
pub(super) use refusal::{Outcome, Refusal, invalid, no_equivalent, required};
pub(super) use slicing::overwrite;
pub(super) use table::{entry_for, entry_named, schema_of};
