//! An MLIR-like toolchain for tensor graphs that are split and pipelined across IPUs.
//!
//! ```
//! use graph_opt::Module;
//! use graph_opt::passes::{self, Pipeline};
//!
//! let mut module: Module = "
//!     func @main(%x: tensor<2x3xf32>) {
//!       %t = transpose(%x)
//!       %y = transpose(%t)
//!       return %y
//!     }"
//! .parse()?;
//! let pipeline = Pipeline::parse("transpose-to-identity", passes::ALL)?;
//! pipeline.run(&mut module).map_err(|mut errors| errors.remove(0))?;
//! assert!(module.to_string().contains("%y = identity(%x)"));
//! # Ok::<(), graph_opt::Diagnostic>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Parse, inspect and print a program | [`Module`], with the types in [`ir`] |
//! | Change one | [`Module::rewrite`] and the [`Rewriter`] that it lends |
//! | Ask about aliases and replicas | [`analysis`] |
//! | Run passes, or define one | [`passes`] |
//! | Define an op | [`dialect`] |
//! | Put your passes in the standard driver | [`cli::opt::main_with`] |
//! | Give them a language server | [`cli::lsp::main_with`] |

pub mod analysis;
mod base;
mod check;
pub mod cli;
pub mod dialect;
mod draw;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod interp;
pub mod ir;
mod lsp;
#[cfg(test)]
mod manual;
mod onnx;
pub mod passes;
#[cfg(test)]
mod random;
mod reduce;
mod repeats;
mod rewrite;
mod rules;
mod tensor;
mod text;
mod verify;
mod views;

pub use base::{Budget, Diagnostic, Note, OutOfBudget, Severity, Source, Span, Table, Target};
pub use ir::Module;
pub use rewrite::{LoopEdit, NewOp, Rewriter, Use};
