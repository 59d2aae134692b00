//! An MLIR-like toolchain for tensor graphs that are split and pipelined across IPUs.

pub mod analysis;
mod base;
mod check;
pub mod cli;
mod dialect;
mod elements;
#[cfg(fuzzing)]
pub mod fuzzing;
mod interp;
pub mod ir;
#[cfg(test)]
mod manual;
mod onnx;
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
