//! Replaces calls by their callees' bodies.
//!
//! It works from callers down, so it copies only what ends up in the output. From callees up, a
//! chain of n calls would copy n² ops.

use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{FuncId, MAX_NESTING, Module, OpId, OpKind, RegionId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass = Pass::new("inline", "Replace calls by their callees' bodies", run)
    .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The body's ops take the call's placement where they have none, and all take its constraints.
Private functions that are left unused are erased.

The pass declines a call that would nest regions past [the limit](language.md#limits), or add more
ops than its [budget](budgets.md) allows.";

const EXAMPLE: &str = "\
func private @twice(%v: tensor<4xf32>) {
  %sum = add(%v, %v)
  return %sum
}
func @main(%x: tensor<4xf32>) {
  %y = call @twice(%x) {ipu = 1}
  return %y
}";

/// A region with every call in it inlined.
#[derive(Clone, Copy, Default)]
struct Extent {
    ops: usize,
    nesting: usize,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let callees_first = module.call_order().callees_first;
    let mut extents = Table::<FuncId, Extent>::default();
    for &function in &callees_first {
        extents[function] = extent(module, module.body(function), &extents);
    }
    let mut budget = Budget::GROWTH.for_ops(module.op_count());
    let mut is_called = Table::<FuncId, bool>::default();
    for function in callees_first.into_iter().rev() {
        if module.is_private(function) && !is_called[function] {
            module.erase_function(function);
            context.count("functions erased", 1);
            continue;
        }
        let calls: Vec<(OpId, FuncId)> = module
            .walk(module.body(function))
            .filter_map(|op| Some((op, module.callee(op)?)))
            .collect();
        for (call, callee) in calls {
            let Extent { ops, nesting } = extents[callee];
            let why = if module.ancestors(call).skip(1).count() + nesting > MAX_NESTING {
                "regions would nest too deeply"
            } else if budget.spend(ops).is_err() {
                "it would add too many ops"
            } else {
                context.count("calls inlined", inline_fully(module, call));
                continue;
            };
            is_called[callee] = true;
            context.remark(|| module.remark(call, format!("not inlined: {why}")));
        }
    }
    Ok(())
}

fn extent(module: &Module, region: RegionId, extents: &Table<FuncId, Extent>) -> Extent {
    let join = |a: Extent, b: Extent| Extent {
        ops: a.ops.saturating_add(b.ops),
        nesting: a.nesting.max(b.nesting),
    };
    let of_op = |op: OpId| {
        let regions = module.regions(op).iter().map(|&inner| extent(module, inner, extents));
        let nested = regions.map(|inner| Extent { nesting: inner.nesting + 1, ..inner });
        nested
            .chain(module.callee(op).map(|callee| extents[callee]))
            .fold(Extent { ops: 1, nesting: 0 }, join)
    };
    module.ops(region).map(of_op).fold(Extent::default(), join)
}

/// Inlines a call, and the calls that this brings in. Gives their number.
fn inline_fully(module: &mut Rewriter<'_>, call: OpId) -> usize {
    let (mut pending, mut inlined) = (vec![call], 0);
    while let Some(call) = pending.pop() {
        let (ops, _) = module.inline_call(call);
        pending.extend(
            ops.iter()
                .flat_map(|&op| module.walk_from(op))
                .filter(|&op| module.kind(op) == OpKind::Call),
        );
        inlined += 1;
    }
    inlined
}
