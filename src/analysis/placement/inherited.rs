//! What ops inherit from the loops, branches and calls around them. One sweep, callers first.

use super::{Ipus, Placements};
use crate::ir::{FuncId, Module, OpId, Placement};

/// What the ways of reaching a function have in common. The host's call of an entry is unplaced.
#[derive(Clone, Copy, Default)]
pub(super) struct Callers {
    is_reached: bool,
    agreed: Placement,
    all_have_ipu: bool,
    all_have_stage: bool,
    pub ipus: Ipus,
}

impl Callers {
    fn join(&mut self, other: Self) {
        if !self.is_reached {
            *self = other;
            return;
        }
        self.agreed.ipu.take_if(|ipu| Some(*ipu) != other.agreed.ipu);
        self.agreed.stage.take_if(|stage| Some(*stage) != other.agreed.stage);
        self.all_have_ipu &= other.all_have_ipu;
        self.all_have_stage &= other.all_have_stage;
        self.ipus.add_all(other.ipus);
    }

    /// What a call in this function hands on.
    fn through(mut self, call: OpId, placement: Placement) -> Self {
        if let Some(ipu) = placement.ipu {
            (self.all_have_ipu, self.ipus) = (true, Ipus([Some((ipu, call)), None]));
        }
        self.all_have_stage |= placement.stage.is_some();
        Self { agreed: placement, ..self }
    }
}

impl Placements {
    /// Only what ops inherit, which a module with errors can tell too.
    pub(crate) fn inherited(module: &Module) -> Self {
        let mut placements =
            Self { callees_first: module.call_order().callees_first, ..Self::default() };
        placements.inherit(module);
        placements
    }

    fn inherit(&mut self, module: &Module) {
        for &function in self.callees_first.iter().rev() {
            if !module.is_private(function) {
                self.callers[function].join(Callers { is_reached: true, ..Callers::default() });
            }
            let callers = self.callers[function];
            for op in module.walk(module.body(function)) {
                let outer = module.parent(op).map_or(callers.agreed, |op| self.effective[op]);
                self.effective[op] = module.placement(op).or(outer);
                if let Some(callee) = module.callee(op).filter(|_| callers.is_reached) {
                    self.callers[callee].join(callers.through(op, self.effective[op]));
                }
            }
        }
    }

    /// An op's placement, completed by the loops and branches around it and by what all calls of
    /// its function agree on.
    pub fn of(&self, op: OpId) -> Placement {
        self.effective[op]
    }

    /// Whether it is an entry, or an entry calls it.
    pub(crate) fn is_reached(&self, function: FuncId) -> bool {
        self.callers[function].is_reached
    }

    /// Whether every call of a function gives its ops an IPU, if not the same one.
    pub(crate) fn calls_give_ipu(&self, function: FuncId) -> bool {
        self.callers[function].all_have_ipu
    }

    /// Whether every call of a function gives its ops a stage, if not the same one.
    pub(crate) fn calls_give_stage(&self, function: FuncId) -> bool {
        self.callers[function].all_have_stage
    }

    /// The IPUs that a function is called from.
    pub(crate) fn calling_ipus(&self, function: FuncId) -> Ipus {
        self.callers[function].ipus
    }
}
