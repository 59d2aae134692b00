//! Ops that only pass their operand on, and pairs that can be one op.

use super::fold::known_contents;
use super::{Outcome, Sweep};
use crate::analysis::{During, Overwritten};
use crate::dialect::Compose;
use crate::ir::{AttrsId, OpId, Placement, Storage};
use crate::rewrite::Use;

impl Sweep<'_, '_, '_> {
    pub(super) fn bypass(&mut self, op: OpId) -> Option<Outcome> {
        let (operand, result) = self
            .module
            .is_identity(op)
            .then(|| (self.module.operands(op)[0], self.module.result(op)))?;
        if let Some(why) = self.place_that_matters(op) {
            // It will be folded instead.
            if known_contents(self.module, operand).is_none() {
                self.remark(|module| module.remark(op, format!("not removed: {why}")));
            }
            return None;
        }
        let count = self
            .module
            .constant_integer(operand)
            .filter(|_| self.module.ty(operand).elem().is_integer());
        if count.is_some_and(|trips| self.hides_trip_count(op, result, trips)) {
            return None;
        }
        if self.module.storage(op) == Storage::Fresh
            && let Err(write) = self.replacer.allow(self.module, result, operand)
        {
            self.remark_on_write(write, op, "not removed");
            return None;
        }
        self.module.replace(op, &[], &[operand]);
        self.context.count("no-ops removed", 1);
        Some(Outcome::Replaced(Vec::new()))
    }

    /// Why the placement of an op that only forwards its operand may keep it.
    fn place_that_matters(&mut self, op: OpId) -> Option<&'static str> {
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

    /// Makes the second of two ops of one kind, such as two transposes, do the work of both.
    pub(super) fn compose(&mut self, op: OpId) -> Option<Outcome> {
        let kind = self.module.kind(op);
        let compose = kind.def().compose?;
        let is_link = |&op: &OpId| {
            self.module.kind(op) == kind
                && (self.module.operands(op).len(), self.module.results(op).len()) == (1, 1)
                && !matches!(self.module.storage(op), Storage::InPlace(_))
        };
        let middle = self.module.operands(Some(op).filter(is_link)?)[0];
        let first = self.module.producer(middle).filter(is_link)?;
        if self.module.effective_placement(first) != self.module.effective_placement(op) {
            self.remark(|module| {
                module.remark(
                    op,
                    format!(
                        "not composed with {}: they are placed differently",
                        module.describe(first)
                    ),
                )
            });
            return None;
        }
        let storage = self
            .composed_storage(first, op)
            .map_err(|write| self.remark_on_write(write, op, "not composed"))
            .ok()?;
        let attrs = self.composed_attrs(first, op, compose);
        self.module.set_operand(op, 0, self.module.operands(first)[0]);
        self.module.set_attrs_id(op, attrs);
        self.module.set_storage(op, storage);
        if self.module.region_of(first) == self.module.region_of(op) {
            self.module.follow_like(op, first);
        }
        self.erase_if_unused(&[middle]);
        self.context.count("pairs composed", 1);
        Some(Outcome::Replaced(vec![op]))
    }

    fn composed_attrs(&mut self, first: OpId, second: OpId, compose: Compose) -> AttrsId {
        let module = &mut *self.module;
        let source = module.type_id(module.operands(first)[0]);
        let key = (module.kind(first), module.attrs_id(first), module.attrs_id(second), source);
        *self.compositions.entry(key).or_insert_with(|| {
            let attrs = compose(&module.typed(first), &module.typed(second));
            module.attrs_id_of(attrs)
        })
    }

    fn composed_storage(&self, first: OpId, second: OpId) -> Result<Storage, Overwritten> {
        let (module, replacer) = (&**self.module, &self.replacer);
        if module.storage(first) == Storage::View {
            return Ok(module.storage(second));
        }
        replacer.check(module, module.operands(first)[0], During::Between(first, second))?;
        replacer.check(module, module.result(first), During::Between(first, second))?;
        if module.storage(second) == Storage::View {
            replacer.check(module, module.result(second), During::Always)?;
        }
        Ok(Storage::Fresh)
    }
}
