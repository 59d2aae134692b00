//! How much storage is live at once on each IPU.
//!
//! `buffers` says at which op each buffer is born and which ops hold it, in terms that stay true
//! when ops are reordered. `peaks` sweeps over those in a given order. A callee is swept once, and
//! its peaks count at each of its calls.

mod buffers;
mod peaks;

pub(crate) use peaks::{Clock, Culprit, MemoryUse, Peak};

use super::{Analyses, Analysis};
use crate::base::Table;
use crate::ir::{FuncId, Module, OpId, ValueId};

/// The buffers of each function.
pub(crate) struct Buffers(Table<FuncId, FunctionBuffers>);

#[derive(Default)]
pub(crate) struct FunctionBuffers {
    pub buffers: Vec<Buffer>,
    /// Pairs of a site and a moment until which its buffers stay live.
    pub holds: Vec<(u32, Moment)>,
    pub sites: u32,
}

pub(crate) struct Buffer {
    /// The value that it is named after.
    pub value: ValueId,
    pub bytes: u128,
    /// `None` stands for the IPU of the call, or else IPU 0.
    pub ipu: Option<u16>,
    pub purpose: Purpose,
    pub is_argument: bool,
    pub born: Moment,
    /// Buffers that the alias analysis cannot tell apart share a site, and so die together.
    pub site: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is there throughout its function, and its callers.
    Weight,
    /// The ring buffer for a value that this stage makes or receives.
    Stash(u16),
    Other,
}

#[derive(Clone, Copy)]
pub(crate) enum Moment {
    Entry,
    Start(OpId),
    /// When the last op inside it runs.
    End(OpId),
    /// Between it and the next op.
    After(OpId),
}

impl Moment {
    pub fn op(self) -> Option<OpId> {
        match self {
            Self::Entry => None,
            Self::Start(op) | Self::End(op) | Self::After(op) => Some(op),
        }
    }
}

impl Analysis for Buffers {
    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        Self(buffers::survey(module, analyses))
    }
}

impl Buffers {
    pub fn of(&self, function: FuncId) -> &FunctionBuffers {
        &self.0[function]
    }

    /// The peaks of each function, when ops run in the order of the text.
    pub fn memory_use(&self, module: &Module) -> Table<FuncId, MemoryUse> {
        let (mut uses, mut clock) = (Table::default(), Clock::default());
        for function in module.call_order().callees_first {
            let ops = module.walk(module.body(function));
            uses[function] = clock.sweep(module, self.of(function), ops, &uses);
        }
        uses
    }
}
