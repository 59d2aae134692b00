//! Ops that only pass their operand on, and pairs that can be one op.

use rustc_hash::FxHashMap;

use super::fold::known_contents;
use crate::analysis::{During, Overwritten};
use crate::dialect::Compose;
use crate::ir::{AttrsId, OpId, OpKind, Storage, TypeId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::Rewriter;

pub(in crate::passes::cleanup) fn bypass(
    sweep: &mut Sweep<'_, '_, '_>,
    op: OpId,
) -> Option<Rewritten> {
    let (operand, result) = sweep
        .module
        .is_identity(op)
        .then(|| (sweep.module.operands(op)[0], sweep.module.result(op)))?;
    if let Some(why) = sweep.place_that_matters(op) {
        // It will be folded instead.
        if known_contents(sweep.module, operand).is_none() {
            sweep.remark(|module| module.remark(op, format!("not removed: {why}")));
        }
        return None;
    }
    let count = sweep
        .module
        .constant_integer(operand)
        .filter(|_| sweep.module.ty(operand).elem().is_integer());
    if count.is_some_and(|trips| sweep.hides_trip_count(op, result, trips)) {
        return None;
    }
    if sweep.module.storage(op) == Storage::Fresh
        && let Err(write) = sweep.replacer.allow(sweep.module, result, operand)
    {
        sweep.remark_on_write(write, op, "not removed");
        return None;
    }
    sweep.module.replace(op, &[], &[operand]);
    sweep.context.count("no-ops removed", 1);
    Some(Rewritten(Vec::new()))
}

#[derive(Default)]
pub(in crate::passes::cleanup) struct Composer {
    /// The attributes of two ops in one, by their kind, their own, and the type that goes in.
    compositions: FxHashMap<(OpKind, AttrsId, AttrsId, TypeId), AttrsId>,
}

impl Composer {
    /// Makes the second of two ops of one kind, such as two transposes, do the work of both.
    pub fn compose(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        let kind = sweep.module.kind(op);
        let compose = kind.def().compose?;
        let is_link = |&op: &OpId| {
            sweep.module.kind(op) == kind
                && (sweep.module.operands(op).len(), sweep.module.results(op).len()) == (1, 1)
                && !matches!(sweep.module.storage(op), Storage::InPlace(_))
        };
        let middle = sweep.module.operands(Some(op).filter(is_link)?)[0];
        let first = sweep.module.producer(middle).filter(is_link)?;
        if sweep.module.effective_placement(first) != sweep.module.effective_placement(op) {
            sweep.remark(|module| {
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
        let storage = composed_storage(sweep, first, op)
            .map_err(|write| sweep.remark_on_write(write, op, "not composed"))
            .ok()?;
        let attrs = self.composed_attrs(sweep.module, first, op, compose);
        sweep.module.set_operand(op, 0, sweep.module.operands(first)[0]);
        sweep.module.set_attrs_id(op, attrs);
        sweep.module.set_storage(op, storage);
        if sweep.module.region_of(first) == sweep.module.region_of(op) {
            sweep.module.follow_like(op, first);
        }
        sweep.erase_if_unused(&[middle]);
        sweep.context.count("pairs composed", 1);
        Some(Rewritten(vec![op]))
    }

    fn composed_attrs(
        &mut self,
        module: &mut Rewriter<'_>,
        first: OpId,
        second: OpId,
        compose: Compose,
    ) -> AttrsId {
        let source = module.type_id(module.operands(first)[0]);
        let key = (module.kind(first), module.attrs_id(first), module.attrs_id(second), source);
        *self.compositions.entry(key).or_insert_with(|| {
            let attrs = compose(&module.typed(first), &module.typed(second));
            module.attrs_id_of(attrs)
        })
    }
}

fn composed_storage(
    sweep: &Sweep<'_, '_, '_>,
    first: OpId,
    second: OpId,
) -> Result<Storage, Overwritten> {
    let (module, replacer) = (&**sweep.module, &sweep.replacer);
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
