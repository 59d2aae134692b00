//! Questions about `ipu_copy` ops.

use super::{FuncId, Module, OpId, OpKind, ValueId};
use crate::dialect::{copy_destination, copy_source};

/// Where a copy goes, and when.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Hop {
    /// The IPU that it leaves.
    pub src: u16,
    /// The IPU that it goes to.
    pub dst: u16,
    /// The stage that sends it.
    pub stage: Option<u16>,
}

impl Module {
    /// A function's copies, in the order of the text.
    pub fn copies_in(&self, function: FuncId) -> impl Iterator<Item = OpId> {
        self.walk(self.body(function)).filter(|&op| self.kind(op) == OpKind::IpuCopy)
    }

    /// The `ipu_copy` that gives a value, if one does.
    pub fn copy_of(&self, value: ValueId) -> Option<OpId> {
        self.producer(value).filter(|&op| self.kind(op) == OpKind::IpuCopy)
    }

    /// The IPU that an operand of a copy leaves.
    ///
    /// # Panics
    /// If `copy` is not an `ipu_copy` with that operand.
    pub fn copy_source(&self, copy: OpId, operand: usize) -> u16 {
        copy_source(self.attrs(copy), operand)
            .expect("a verified copy has a `src` for each operand")
    }

    /// The IPU that some operands of a copy leave, if it is the same for all.
    pub fn common_source(
        &self,
        copy: OpId,
        operands: impl IntoIterator<Item = usize>,
    ) -> Option<u16> {
        let mut sources = operands.into_iter().map(|index| self.copy_source(copy, index));
        sources.next().filter(|&first| sources.all(|source| source == first))
    }

    /// The IPU that a copy goes to.
    ///
    /// # Panics
    /// If `copy` is not an `ipu_copy`.
    pub fn copy_destination(&self, copy: OpId) -> u16 {
        copy_destination(self.attrs(copy))
    }
}
