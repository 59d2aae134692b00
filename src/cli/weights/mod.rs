//! The files that hold the bytes of `file` constants: finding, reading and writing them.

mod checksums;
mod folders;
mod reader;
mod superseded;
mod writer;

use std::collections::BTreeSet;

pub(super) use self::checksums::{checksum, checksums, forget_checksums, set_checksums};
pub(super) use self::folders::{DataFiles, DataFolders};
pub(super) use self::reader::WeightReader;
pub(super) use self::writer::NewWeights;
use crate::ir::{ConstantValue, Module, OpId};

/// Each `file` constant, with its file and offset.
pub(super) fn file_constants(module: &Module) -> impl Iterator<Item = (OpId, &str, u64)> {
    module.op_ids().filter(|&op| !module.is_erased(op)).filter_map(|op| {
        match module.constant(op)? {
            ConstantValue::File { path, offset } => Some((op, path, offset)),
            ConstantValue::Dense(_) => None,
        }
    })
}

/// The files that a module's constants name, each once.
pub(super) fn file_names(module: &Module) -> BTreeSet<&str> {
    file_constants(module).map(|(_, name, _)| name).collect()
}
