//! An MLIR-like toolchain for tensor graphs that are split and pipelined across IPUs.

mod base;
pub mod cli;
