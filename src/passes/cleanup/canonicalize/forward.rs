//! Ops that only pass their operand on, and pairs that can be one op.

use super::fold::known_contents;
use super::{Outcome, Sweep};
use crate::analysis::Overwritten;
use crate::dialect::permutation;
use crate::ir::{Attr, AttrsId, Module, OpId, OpKind, Storage};
use crate::rewrite::Use;

/// Whether an op's result holds just what its only operand does.
fn only_forwards(module: &Module, op: OpId) -> bool {
    let &[operand] = module.operands(op) else { return false };
    let (ty, attrs) = (module.ty(operand), module.attrs(op));
    let is_long = |axis: &usize| ty.shape()[*axis] > 1;
    module.type_id(operand) == module.type_id(module.result(op))
        && match module.kind(op) {
            OpKind::Identity
            | OpKind::Reshape
            | OpKind::Expand
            | OpKind::Slice
            | OpKind::Concat
            | OpKind::Cast => true,
            OpKind::Transpose => permutation(attrs, ty.rank())
                .is_ok_and(|perm| perm.into_iter().filter(is_long).is_sorted()),
            OpKind::Reverse => {
                attrs.axes("axes", ty.rank()).is_ok_and(|axes| !axes.iter().any(is_long))
            }
            OpKind::Pad => attrs.ints("low").into_iter().flatten().all(|amount| amount == 0),
            OpKind::ReduceSum | OpKind::ReduceMean | OpKind::ReduceMax => {
                attrs.ints("axes").is_some_and(|axes| axes.is_empty())
            }
            _ => false,
        }
}

impl Sweep<'_, '_, '_> {
    pub(super) fn bypass(&mut self, op: OpId) -> Option<Outcome> {
        let (operand, result) = only_forwards(self.module, op)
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
        if count.is_some_and(|trips| self.hides_trip_count(op, trips)) {
            return None;
        }
        if self.module.storage(op) == Storage::Fresh
            && let Err(write) = self.effects.give_way(self.module, result, operand)
        {
            self.remark_on_write(write, op, "not removed");
            return None;
        }
        self.module.replace(op, &[], &[operand]);
        self.context.count("no-ops removed", 1);
        Some(Outcome::Replaced(Vec::new()))
    }

    /// Why the placement of an op that only forwards its operand may keep it.
    fn place_that_matters(&self, op: OpId) -> Option<&'static str> {
        let module = &*self.module;
        let (operand, own) = (module.operands(op)[0], module.placement(op));
        let there = module.placement_of_value(operand);
        let stage_of = |user: Use| module.effective_placement(user.op).stage;
        let is_used_later =
            || module.uses(module.result(op)).filter_map(stage_of).min() > own.stage;
        if own.or(there) != there {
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

    /// Makes a transpose of a transpose, or a reshape of a reshape, read the first one's operand.
    pub(super) fn compose(&mut self, op: OpId) -> Option<Outcome> {
        let kind = Some(self.module.kind(op))
            .filter(|kind| matches!(kind, OpKind::Transpose | OpKind::Reshape))?;
        let middle = self.module.operands(op)[0];
        let first =
            self.module.producer(middle).filter(|&first| self.module.kind(first) == kind)?;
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
        let attrs = self.composed_attrs(first, op)?;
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

    fn composed_attrs(&mut self, first: OpId, second: OpId) -> Option<AttrsId> {
        let module = &mut *self.module;
        let result = module.result(second);
        let key = (module.attrs_id(first), module.attrs_id(second), module.type_id(result));
        if let Some(&known) = self.compositions.get(&key) {
            return Some(known);
        }
        let (attrs, ty) = (module.attrs(second).clone(), module.ty(result));
        let attrs = if module.kind(second) == OpKind::Reshape {
            attrs.with("shape", Attr::sizes(ty.shape()))
        } else {
            let inner = permutation(module.attrs(first), ty.rank()).ok()?;
            let outer = permutation(&attrs, ty.rank()).ok()?;
            attrs.with("perm", Attr::ints(outer.iter().map(|&axis| inner[axis] as i64)))
        };
        Some(*self.compositions.entry(key).or_insert(module.attrs_id_of(attrs)))
    }

    fn composed_storage(&self, first: OpId, second: OpId) -> Result<Storage, Overwritten> {
        let module: &Module = self.module;
        if module.storage(first) == Storage::View {
            return Ok(module.storage(second));
        }
        self.effects.unwritten_between(module, module.operands(first)[0], first, second)?;
        self.effects.unwritten_between(module, module.result(first), first, second)?;
        if module.storage(second) == Storage::View {
            self.effects.never_written(module.result(second))?;
        }
        Ok(Storage::Fresh)
    }
}
