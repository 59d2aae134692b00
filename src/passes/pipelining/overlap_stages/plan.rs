//! What each stage of a loop does, and how its values reach it.
//!
//! Whatever lasts from one call of a stage to another call lives in a **slot**, which exactly one
//! stage writes. The steady loop carries the slots.

use crate::ir::{Loop, Module, OpId, Type, ValueId};

pub(super) struct Plan {
    pub parts: Loop,
    /// Every stage from the loop's first to its last. Elsewhere in a plan, a stage is an index here.
    pub stages: Vec<Stage>,
    /// First the condition, then the loop's results in order, and then the rest.
    pub slots: Vec<Slot>,
    /// The slot that counts the iterations of a `while`.
    pub started: Option<usize>,
    /// Weights and copies of `optimizer` values, which move out of the loop.
    pub hoisted: Vec<OpId>,
}

#[derive(Default)]
pub(super) struct Stage {
    pub number: u16,
    pub ipu: Option<u16>,
    pub ops: Vec<OpId>,
    pub uses_index: bool,
    /// Values from outside the loop.
    pub shared: Vec<ValueId>,
    /// Small constants and views from elsewhere, which it makes again, in this order.
    pub remade: Vec<OpId>,
    /// Values that it takes from slots.
    pub inputs: Vec<(ValueId, usize)>,
    /// The slots that it writes.
    pub outputs: Vec<usize>,
}

pub(super) struct Slot {
    pub kind: SlotKind,
    /// What its stage puts in it.
    pub value: ValueId,
    pub stage: usize,
    /// Whether that must be a copy, since one of the two may be overwritten.
    pub needs_copy: bool,
}

#[derive(Clone, Copy)]
pub(super) enum SlotKind {
    /// The loop's condition or one of its carried values, for the stage's own next iteration.
    Carried { initial: ValueId, argument: ValueId, result: Option<ValueId>, written: Written },
    /// For the next stage, in the next cycle.
    InFlight,
    /// A ring buffer, for later stages.
    Stash { size: usize },
    /// The rows of a scan.
    Rows { result: ValueId },
    /// How many iterations a `while` has started.
    Started,
}

/// Which sides of a carried value may be overwritten.
#[derive(Clone, Copy)]
pub(super) struct Written {
    pub initial: bool,
    pub argument: bool,
    pub result: bool,
}

impl Slot {
    pub fn is_stash(&self) -> bool {
        matches!(self.kind, SlotKind::Stash { .. })
    }

    pub fn is_in_flight(&self) -> bool {
        matches!(self.kind, SlotKind::InFlight)
    }

    pub fn name(&self, module: &Module) -> String {
        match self.kind {
            SlotKind::Carried { argument, .. } => module.name(argument).to_owned(),
            SlotKind::InFlight => module.name(self.value).to_owned(),
            SlotKind::Stash { .. } => format!("{}.stash", module.name(self.value)),
            SlotKind::Rows { .. } => format!("{}.rows", module.name(self.value)),
            SlotKind::Started => "started".to_owned(),
        }
    }

    pub fn ty(&self, module: &Module) -> Result<Type, String> {
        match self.kind {
            SlotKind::Stash { size } => module.ty(self.value).stacked(size),
            SlotKind::Rows { result } => Ok(module.ty(result).clone()),
            _ => Ok(module.ty(self.value).clone()),
        }
    }
}
