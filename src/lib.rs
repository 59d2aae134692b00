//! An MLIR-like toolchain for tensor graphs that are split and pipelined across IPUs.

pub mod analysis;
mod base;
mod check;
pub mod cli;
mod dialect;
mod elements;
mod interp;
pub mod ir;
mod onnx;
#[cfg(test)]
mod manual;
pub mod passes;
#[cfg(test)]
mod random;
mod reduce;
mod repeats;
mod rewrite;
mod tensor;
mod text;
mod verify;

pub use base::{Diagnostic, Note, Severity, Source, Span};
pub use ir::Module;
pub use rewrite::{LoopEdit, NewOp, Rewriter, Use};
