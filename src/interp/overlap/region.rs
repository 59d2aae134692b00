//! Runs a region stage by stage: an entry's body, or a loop's or a branch's that holds a pipelined
//! loop.

use std::rc::Rc;

use super::plan::{Action, BodyOrder, Plan};
use super::progress::{Pause, Progress};
use crate::base::Diagnostic;
use crate::interp::storage::Values;
use crate::ir::{Module, OpId, RegionId};

pub(in crate::interp) struct StagedRegion {
    plan: Rc<Plan>,
    progress: Progress,
    terminator: OpId,
    /// The machine's values, set aside until the terminator.
    outer: Values,
}

impl StagedRegion {
    pub fn new(module: &Module, region: RegionId, plan: Rc<Plan>, values: &mut Values) -> Self {
        let (mut outer, mut progress) = (std::mem::take(values), Progress::new(plan.clone()));
        plan.imports.iter().for_each(|(value, &slot)| progress.fill(slot, &outer[value]));
        for argument in module.arguments(region) {
            outer.remove(argument);
        }
        Self { plan, progress, terminator: module.terminator(region), outer }
    }

    pub fn position(&self) -> (OpId, u64) {
        (self.terminator, self.progress.cursor as u64)
    }

    /// The order inside the op that is running.
    pub fn body_order(&self) -> BodyOrder {
        match self.plan.steps[self.progress.cursor - 1].action {
            Action::Run(order) => order,
            Action::Choose { .. } => BodyOrder::Text,
        }
    }

    /// Gives the next op, and puts its inputs in `values`. `None` when only the terminator is left.
    pub fn advance(
        &mut self,
        module: &Module,
        values: &mut Values,
    ) -> Result<Option<OpId>, Diagnostic> {
        match self.progress.advance(module, u16::MAX, values) {
            Pause::Run(op) => Ok(Some(op)),
            Pause::Missing(slot) => Err(self.progress.too_early(module, slot, "")),
            Pause::Stage(_) | Pause::End => Ok(None),
        }
    }

    /// Gives the terminator, and restores the machine's `values` with its operands among them.
    pub fn end(self, values: &mut Values) -> OpId {
        *values = self.outer;
        let exported = self.progress.exported.into_iter();
        values.extend(exported.map(|(position, value)| (self.plan.exports[position].0, value)));
        self.terminator
    }
}
