//! Erases what no result, side effect or observable write needs.
//!
//! Marks from what is needed, and sweeps the rest. A needed op needs its operands, the loops and
//! branches around it, and the writes that it may see. Time is near-linear.

use super::write_order::keeping_writes_ordered;
use super::{Context, Pass};
use crate::analysis::{Effects, UnseenWrites};
use crate::base::{Diagnostic, Table};
use crate::ir::{Def, FuncId, Module, OpId, OpKind, RegionId, ValueId};
use crate::rewrite::Rewriter;

pub(super) const PASS: Pass = Pass::new("dce", "Erase what no result, side effect or observable write needs", run).documented(
    "A write is observable when it changes a `variable` or a caller's storage, or when an op that \
     is needed may read the same elements later, if only in a later iteration. Unused results of an \
     `if` go too, and so do private functions that nothing calls. What a loop carries is left to \
     `prune-loop-io`.",
    "func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {variable}) {
  %unused = exp(%x)
  %y = relu(%x)
  %unseen = neg(%x) {inplace = 0} after(%y)
  %updated = add(%w, %y) {inplace = 0}
  return %y
}",
);

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    keeping_writes_ordered(module, |module| erase_unneeded(module, context));
    Ok(())
}

fn erase_unneeded(module: &mut Rewriter<'_>, context: &mut Context<'_>) {
    let needed = Needed::find(module);
    for function in module.functions().collect::<Vec<_>>() {
        if needed.functions[function] {
            let erased = sweep(module, module.body(function), &needed);
            context.count("ops erased", erased);
        } else {
            module.erase_function(function);
            context.count("functions erased", 1);
        }
    }
}

#[derive(Default)]
struct Needed {
    functions: Table<FuncId, bool>,
    ops: Table<OpId, bool>,
    values: Table<ValueId, bool>,
    pending_ops: Vec<OpId>,
    pending_values: Vec<ValueId>,
}

impl Needed {
    fn find(module: &Module) -> Self {
        let effects = Effects::new(module);
        let mut writes = UnseenWrites::new(&effects);
        let mut needed = Self::default();
        for function in module.call_order().callees_first.into_iter().rev() {
            needed.functions[function] |= !module.is_private(function);
            if !needed.functions[function] {
                continue;
            }
            let is_seen_outside = |&op: &OpId| {
                module.kind(op) == OpKind::Return
                    || effects.has_side_effects(module, op)
                    || writes.outlives_function(module, op)
            };
            needed.pending_ops.extend(module.walk(module.body(function)).filter(is_seen_outside));
            while let Some(op) = needed.pending_ops.pop() {
                needed.mark_op(module, op, &mut writes);
                while let Some(value) = needed.pending_values.pop() {
                    needed.mark_value(module, value);
                }
            }
        }
        needed
    }

    fn mark_op(&mut self, module: &Module, op: OpId, writes: &mut UnseenWrites<'_>) {
        if std::mem::replace(&mut self.ops[op], true) {
            return;
        }
        let parent = module.parent(op);
        let ends_branch = module.kind(op) == OpKind::Yield
            && parent.is_some_and(|op| module.kind(op) == OpKind::If);
        if !ends_branch {
            self.pending_values.extend(module.operands(op));
        }
        self.pending_ops.extend(parent);
        self.pending_ops.extend(module.regions(op).iter().map(|&region| module.terminator(region)));
        writes.take_seen_by(module, op, &mut self.pending_ops);
        if let Some(callee) = module.callee(op) {
            self.functions[callee] = true;
        }
    }

    fn mark_value(&mut self, module: &Module, value: ValueId) {
        if let (false, Def::Result(op, index)) =
            (std::mem::replace(&mut self.values[value], true), module.def(value))
        {
            self.pending_ops.push(op);
            if module.kind(op) == OpKind::If {
                self.pending_values
                    .extend(module.regions(op).iter().map(|&region| module.yielded(region)[index]));
            }
        }
    }
}

/// Gives the number of ops erased.
fn sweep(module: &mut Rewriter<'_>, region: RegionId, needed: &Needed) -> usize {
    let mut erased = 0;
    let mut next = module.first_op(region);
    while let Some(op) = next {
        next = module.next_op(op);
        if !needed.ops[op] {
            erased += module.walk_from(op).filter(|&op| !module.kind(op).is_terminator()).count();
            module.erase(op);
            continue;
        }
        if module.kind(op) == OpKind::If {
            drop_unused_results(module, op, needed);
        }
        for inner in module.regions(op).to_vec() {
            erased += sweep(module, inner, needed);
        }
    }
    erased
}

fn drop_unused_results(module: &mut Rewriter<'_>, branch: OpId, needed: &Needed) {
    let results = module.results(branch).to_vec();
    let kept = |values: &[ValueId]| -> Vec<ValueId> {
        values
            .iter()
            .zip(&results)
            .filter(|&(_, &result)| needed.values[result])
            .map(|(&value, _)| value)
            .collect()
    };
    if kept(&results).len() == results.len() {
        return;
    }
    module.set_values(branch, &[module.operands(branch)[0]], &kept(&results));
    for region in module.regions(branch).to_vec() {
        module.set_operands(module.terminator(region), &kept(module.yielded(region)));
    }
}
