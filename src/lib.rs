//! An MLIR-like toolchain for tensor graphs that are split and pipelined across IPUs.

mod base;
mod check;
pub mod cli;
mod elements;
