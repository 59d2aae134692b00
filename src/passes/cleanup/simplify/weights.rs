//! Folds ops on weights, which may be of any size as long as the model does not grow.

use super::constants::{Constants, constant_behind, read_unpaid, redefine_as};
use super::groups::can_fold;
use crate::analysis::During;
use crate::base::Budget;
use crate::dialect::Inputs;
use crate::ir::{OpId, Tensor, ValueId};
use crate::passes::cleanup::canonicalize::FLOPS_A_BYTE;
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::Rewriter;

/// An op that `is_planned` has been judged with [its group](super::groups).
pub(super) fn fold(
    constants: &mut Constants,
    sweep: &mut Sweep<'_, '_, '_>,
    op: OpId,
    is_planned: bool,
) -> Option<Rewritten> {
    if !reads_only_constants(sweep.module, op) {
        return None;
    }
    let (operands, result) = (sweep.module.operands(op).to_vec(), sweep.module.result(op));
    if let Err(write) = sweep.replacer.check(sweep.module, result, During::Always) {
        sweep.remark_on_write(write, op, "not folded into the weights");
        return None;
    }
    let decline = |why| format!("not folded into the weights: {why}");
    let contents = evaluate(constants, sweep.module, op, is_planned)
        .map_err(|why| sweep.remark(|module| module.remark(op, decline(why))))
        .ok()?;
    let is_count = contents.len() == 1 && contents.elem().is_integer();
    if is_count && sweep.hides_trip_count(op, result, contents.get(0)) {
        return None;
    }
    redefine_as(sweep.module, op, contents);
    sweep.erase_if_unused(&operands);
    sweep.context.count("ops folded into weights", 1);
    Some(Rewritten(Vec::new()))
}

fn reads_only_constants(module: &Rewriter<'_>, op: OpId) -> bool {
    module.operands(op).iter().all(|&value| constant_behind(module, value).is_some())
        && can_fold(module, op)
}

fn evaluate(
    constants: &mut Constants,
    module: &Rewriter<'_>,
    op: OpId,
    is_planned: bool,
) -> Result<Tensor, String> {
    let (operands, result) = (module.operands(op), module.ty(module.result(op)));
    if !is_planned {
        let mut distinct = operands.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let shares = distinct.iter().map(|&operand| share(constants, module, op, operand));
        if shares.fold(0, usize::saturating_add) < result.byte_count() {
            return Err("the model would grow".to_owned());
        }
        constants.spend(module.cost(op).flops / FLOPS_A_BYTE)?;
    }
    let read = |constant| match is_planned {
        true => read_unpaid(module, constant),
        false => constants.read(module, constant),
    };
    let tensors = operands.iter().filter_map(|&value| constant_behind(module, value));
    let tensors: Vec<Tensor> = tensors.map(read).collect::<Result<_, _>>()?;
    let inputs = Inputs { operands: &tensors.iter().collect::<Vec<_>>(), attrs: module.attrs(op) };
    let results = module.kind(op).def().run_all(&inputs, &[result]);
    Ok(results.map_err(|error| error.message)?.remove(0))
}

/// The bytes of a constant that `op` may count as freed. It goes once all its users are folded, so
/// they divide it among them by the sizes of their results.
fn share(constants: &Constants, module: &Rewriter<'_>, op: OpId, operand: ValueId) -> usize {
    let mut outer = std::iter::successors(module.captured(operand), |&it| module.captured(it));
    let mut users: Vec<OpId> =
        module.uses(operand).map(|each| each.op).take(Budget::SEARCH.left() + 1).collect();
    let goes = Budget::SEARCH.covers(users.len())
        && outer.all(|value| module.has_one_use(value))
        && users.iter().all(|&user| {
            Budget::SEARCH.covers(module.operands(user).len()) && reads_only_constants(module, user)
        });
    let Some(constant) = constant_behind(module, operand).filter(|_| goes) else { return 0 };
    users.sort_unstable();
    users.dedup();
    let size = |op| module.ty(module.result(op)).byte_count() as u128;
    let all: u128 = users.into_iter().map(size).sum();
    (constants.bytes_freed(module, constant) as u128 * size(op) / all.max(1)) as usize
}
