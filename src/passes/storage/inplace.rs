//! Adds `view` and `inplace` wherever that cannot change a result.
//!
//! This file chooses the order of candidates and applies the outcome. [`Sharing`] judges them.

use std::cmp::Reverse;

use crate::analysis::{Plan, Precedence, Sharing};
use crate::base::Diagnostic;
use crate::dialect::INPLACE_PRIORITY;
use crate::ir::{After, FuncId, Module, OpId, OpKind, Point, Storage};
use crate::passes::{Context, Pass};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass =
    Pass::new("inplace", "Add `view` and `inplace` wherever that is safe", run)
        .ordering_own_writes()
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The pass makes one greedy sweep of each function, callers first. Ops with a higher
`inplace_priority` go first. Its default is 100 for `transpose` and 10 for other ops, and an op with
0 or less is left alone. Later ops win ties, and the left operand is tried before the right. An
operand can be overwritten if it has the result's type. If its shape only lacks leading 1s, as `4`
does against `1x4`, it is first reshaped by a view.

Other readers of the overwritten elements must run first. The pass moves them up if it has to, and
records with `after` whatever order the data does not imply. It refuses a candidate when:

- that order would be a cycle, or would put an op of a later stage first;
- a constant, a `variable`, an `optimizer` argument, a returned value, a value from outside the
  loop or branch, or a value that any caller still needs would change;
- a written view would repeat an element;
- an op would overwrite part of another of its operands;
- the storage would span IPUs.

With `--remarks`, each refusal gives its reason and points at what is in the way. PopART leaves
repeated elements to its back end, and sorts the graph again for each candidate. See
[Aliasing](aliasing.md) for how this pass avoids that.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x2xf32>) {
  %e = exp(%x) {inplace_priority = 1000.0}
  %r = relu(%x)
  %t = transpose(%r)
  %y = matmul(%e, %t)
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut sharing = Sharing::unopened(module, context.analyses);
    let mut granted = Vec::new();
    for function in sharing.callers_first() {
        sharing.open(module, function);
        for op in candidates(module, function, context) {
            granted.extend(
                try_each_form(module, &mut sharing, op, context).map(|storage| (op, storage)),
            );
        }
        sharing.close(module, function);
    }
    let plan = sharing.into_plan(module);
    reorder(module, plan, context);

    let views = granted.iter().filter(|&&(_, storage)| storage == Storage::View).count();
    context.count("views", views);
    context.count("ops in place", granted.len() - views);
    for (op, storage) in granted {
        if let Storage::InPlace(index) = storage {
            add_leading_ones(module, op, index.into());
        }
        module.set_storage(op, storage);
    }
    Ok(())
}

/// The ops that could share storage and do not yet, in the order in which to try them.
fn candidates(module: &Module, function: FuncId, context: &mut Context<'_>) -> Vec<OpId> {
    let mut candidates = Vec::new();
    for op in module.walk(module.body(function)) {
        let (kind, def) = (module.kind(op), module.kind(op).def());
        if module.storage(op) != Storage::Fresh || !(def.may_be_view || def.may_be_in_place) {
            continue;
        }
        let default = if kind == OpKind::Transpose { 100.0 } else { 10.0 };
        match module.attrs(op).float(INPLACE_PRIORITY).unwrap_or(default) {
            // The bits of positive floats sort as the floats do.
            priority if priority > 0.0 => candidates.push((priority.to_bits(), op)),
            _ => context.remark(|| {
                module.remark(op, "shares no storage: its `inplace_priority` is not positive")
            }),
        }
    }
    candidates.reverse();
    candidates.sort_by_key(|&(priority, _)| Reverse(priority));
    candidates.into_iter().map(|(_, op)| op).collect()
}

fn try_each_form(
    module: &Module,
    sharing: &mut Sharing,
    op: OpId,
    context: &mut Context<'_>,
) -> Option<Storage> {
    let operands = module.operands(op);
    let is_view = module.kind(op).def().may_be_view;
    let fits = |index: usize| Sharing::fits(module, operands[index], module.result(op));
    let is_worth_trying =
        |&index: &usize| fits(index) && !operands[..index].contains(&operands[index]);
    let overwrites = (0..if is_view { 0 } else { operands.len() }).filter(is_worth_trying);
    let mut has_tried = false;
    for storage in is_view
        .then_some(Storage::View)
        .into_iter()
        .chain(overwrites.map(|index| Storage::InPlace(index as u8)))
    {
        match sharing.grant(module, op, storage) {
            Ok(()) => return Some(storage),
            Err(refusal) => context.remark(|| refusal.remark(module, op, storage)),
        }
        has_tried = true;
    }
    if !has_tried {
        context.remark(|| module.remark(op, "not in place: no operand has the result's type"));
    }
    context.count("ops refused", 1);
    None
}

fn reorder(module: &mut Rewriter<'_>, plan: Plan, context: &mut Context<'_>) {
    context.count("moves", plan.moves.len());
    plan.moves.iter().for_each(|step| module.move_op(step.op, Point::Before(step.before)));
    for Precedence { earlier, later } in plan.constraints {
        // An op without results cannot be named. The text orders it.
        if let Some(&value) = module.results(earlier).first() {
            module.add_after(later, After { value, tied: false });
            context.count("constraints added", 1);
        }
    }
}

/// Gives an operand the result's type through a view, unless it has it.
fn add_leading_ones(module: &mut Rewriter<'_>, op: OpId, index: usize) {
    let (operand, result) = (module.operands(op)[index], module.result(op));
    if module.type_id(operand) != module.type_id(result) {
        let view = NewOp::reshape(operand, module.ty(result).shape())
            .storage(Storage::View)
            .named(format!("{}.view", module.name(operand)));
        let view = module.insert_value(Point::Before(op), view.like(op));
        module.set_operand(op, index, view);
    }
}
