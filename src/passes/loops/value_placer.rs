//! Makes and places the ops that stand in for what a loop carries and scans.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::Placements;
use crate::ir::{Module, OpId, Placement, ValueId};
use crate::passes::Context;
use crate::rewrite::NewOp;

pub(super) struct ValuePlacer {
    /// Absent when nothing is placed.
    placements: Option<Rc<Placements>>,
    /// For the values of loops that are copies, those that `placements` knows.
    originals: FxHashMap<ValueId, ValueId>,
}

impl ValuePlacer {
    pub fn new(module: &Module, context: &mut Context<'_>) -> Self {
        let placements = module.is_placed().then(|| context.analysis(module));
        Self { placements, originals: FxHashMap::default() }
    }

    /// Places `new`, which stands in for `old`: an argument or a result of the loop `holder`.
    pub fn place(&self, module: &Module, new: NewOp, holder: OpId, old: ValueId) -> NewOp {
        new.like(holder).placement(self.apart_from_loop(old).or(module.placement(holder)))
    }

    /// Says that `copy` is a copy of `value`, so that it lives where that does.
    pub fn note_copy(&mut self, value: ValueId, copy: ValueId) {
        if self.apart_from_loop(value) != Placement::NONE {
            self.originals.insert(copy, self.original(value));
        }
    }

    fn original(&self, value: ValueId) -> ValueId {
        self.originals.get(&value).copied().unwrap_or(value)
    }

    fn apart_from_loop(&self, value: ValueId) -> Placement {
        self.placements.as_ref().map_or(Placement::NONE, |all| all.stand_in(self.original(value)))
    }
}
