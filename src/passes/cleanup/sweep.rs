//! What every pattern has to hand during a sweep.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::analysis::{Overwritten, Placements, Replacer};
use crate::base::Diagnostic;
use crate::ir::{Module, OpId, OpKind, Placement, Storage, Trips, ValueId};
use crate::passes::Context;
use crate::rewrite::{Rewriter, Use};

pub(super) struct Sweep<'a, 'm, 'c> {
    pub module: &'a mut Rewriter<'m>,
    pub context: &'a mut Context<'c>,
    /// Ask it before moving a read, or letting one value stand for another.
    pub replacer: Replacer,
    /// Set by a pattern whose new values may allow more, once the analyses know them.
    pub wants_another: bool,
    /// Found for the first op whose placement matters.
    placements: Option<Rc<Placements>>,
    is_first: bool,
}

impl<'a, 'm, 'c> Sweep<'a, 'm, 'c> {
    pub fn new(module: &'a mut Rewriter<'m>, context: &'a mut Context<'c>, is_first: bool) -> Self {
        let replacer = Replacer::new(module, context.analysis(module));
        Self { module, context, replacer, wants_another: false, placements: None, is_first }
    }

    /// Later sweeps would only repeat the first one's remarks.
    pub fn remark(&mut self, remark: impl FnOnce(&Module) -> Diagnostic) {
        if self.is_first {
            self.context.remark(|| remark(self.module));
        }
    }

    /// With no known writer, the value is only too new for the analysis, and a later sweep
    /// decides.
    pub fn remark_on_write(&mut self, write: Overwritten, op: OpId, what: &str) {
        if write.writer.is_some() {
            self.remark(|module| write.remark(module, op, what));
        }
    }

    /// Erases the ops behind `values` that nothing uses any longer.
    pub fn erase_if_unused(&mut self, values: &[ValueId]) {
        let mut pending = SmallVec::<[ValueId; 4]>::from_slice(values);
        while let Some(value) = pending.pop() {
            let Some(op) = self.module.producer(value).filter(|&op| !self.module.is_erased(op))
            else {
                continue;
            };
            let kind = self.module.kind(op);
            let only_computes = kind == OpKind::Constant
                || kind.def().is_foldable()
                    && !matches!(self.module.storage(op), Storage::InPlace(_));
            if only_computes
                && self.module.results(op).iter().all(|&each| self.module.is_unused(each))
            {
                pending.extend_from_slice(self.module.operands(op));
                self.module.erase(op);
            }
        }
    }

    /// Why the placement of an op that only forwards its operand may keep it.
    pub fn place_that_matters(&mut self, op: OpId) -> Option<&'static str> {
        let module = &*self.module;
        let (operand, own) = (module.operands(op)[0], module.placement(op));
        if own == Placement::NONE {
            return None;
        }
        let placements = self.placements.get_or_insert_with(|| self.context.analysis(module));
        let stage_of = |user: Use| module.effective_placement(user.op).stage;
        let is_used_later =
            || module.uses(module.result(op)).filter_map(stage_of).min() > own.stage;
        if placements.moves_operand(module, op) {
            Some(match module.producer(operand) {
                Some(_) => "it moves its operand to another `ipu` or `stage`",
                None => "its `ipu` and `stage` may decide where its operand lives",
            })
        } else if own.stage.is_some() && module.copy_of(operand).is_some() && is_used_later() {
            Some("without it, a copy would arrive in a later stage")
        } else {
            None
        }
    }

    /// Whether the result `count` of `op` counts the trips of a loop whose scans have other rows, so
    /// that it must not be seen to be the constant `trips`. If so, a remark says that.
    pub fn hides_trip_count(&mut self, op: OpId, count: ValueId, trips: i128) -> bool {
        let is_hiding = self.module.uses(count).any(|each| {
            self.module.kind(each.op) == OpKind::Loop
                && self.module.trips(each.op) == Trips::Value(count)
                && !self.module.scans_have_rows(each.op, trips.max(0) as u64)
        });
        if is_hiding {
            let why =
                "not simplified: as a constant, it would contradict the rows of a loop's scans";
            self.remark(|module| module.remark(op, why));
        }
        is_hiding
    }
}
