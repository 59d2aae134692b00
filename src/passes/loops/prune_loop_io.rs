//! Removes what a loop carries, captures or scans to no purpose.

use rustc_hash::FxHashSet;

use super::value_placer::ValuePlacer;
use crate::analysis::{During, Liveness, Replacer, Scope};
use crate::base::Diagnostic;
use crate::ir::{Loop, Module, OpId, OpKind, Point};
use crate::passes::cleanup::dce::sweep;
use crate::passes::{Context, Pass};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass =
    Pass::new("prune-loop-io", "Remove unused captures, scans and carried values", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A carried value is unused if the loop's result for it is unused, and it feeds only itself or other
unused carried values. The pass erases these values, the ops that only they need, other dead code in
loops, and loops with nothing left to do. Ops outside loops are left to `dce`.

A carried value that never changes becomes a use of its initial value, unless the loop overwrites
either. Its result becomes the initial value too, or a copy of that where sharing storage would let
a later write change a result.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>, %k: tensor<4xf32>) {
  %y, %same, %count = loop %i to 3 carry(%a = %x, %b = %k, %c = %x) {
    %next = add(%a, %b)
    %more = exp(%c)
    yield %next, %b, %more
  }
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let loops: Vec<OpId> =
        module.walk_all().filter(|&op| module.kind(op) == OpKind::Loop).collect();
    if loops.is_empty() {
        return Ok(());
    }
    let parts_before = count_parts(module);
    let mut replacer = Replacer::new(module, context.analysis(module));
    let placer = ValuePlacer::new(module, context);
    // Inner loops go first, since an outer value may pass through one unchanged.
    for op in loops.into_iter().rev() {
        let parts = module.as_loop(op).expect("the op is a loop");
        drop_unchanging(module, &parts, &mut replacer, &placer, context);
    }
    let liveness = Liveness::new(module, context.analyses, Scope::Loops);
    for function in module.functions().collect::<Vec<_>>() {
        context.count("dead ops erased", sweep(module, &liveness, module.body(function)));
    }
    context.count("loop values removed", parts_before - count_parts(module));
    Ok(())
}

fn count_parts(module: &Module) -> usize {
    let loops = module.walk_all().filter_map(|op| module.as_loop(op));
    loops.map(|parts| parts.carried.len() + parts.captures.len() + parts.scans.len()).sum()
}

fn drop_unchanging(
    module: &mut Rewriter<'_>,
    parts: &Loop,
    replacer: &mut Replacer,
    placer: &ValuePlacer,
    context: &mut Context<'_>,
) {
    let mut dropped = FxHashSet::default();
    for carried in parts
        .carried
        .iter()
        .filter(|carried| [carried.argument, carried.initial].contains(&carried.yielded))
    {
        let unwritten = |value| replacer.check(module, value, During::Inside(parts.op));
        if let Err(write) = unwritten(carried.argument).and(unwritten(carried.initial)) {
            context.remark(|| {
                write.remark(
                    module,
                    parts.op,
                    &format!("`%{}` is still carried", module.name(carried.argument)),
                )
            });
            continue;
        }
        module.replace_uses(carried.argument, carried.initial);
        let mut last = carried.initial;
        if replacer.allow(module, carried.result, last).is_err() {
            let copy = NewOp::new(OpKind::Identity, &[last]);
            let copy = placer.place(module, copy, parts.op, carried.result);
            last = module.insert_value(Point::After(parts.op), copy);
            module.inherit_name(last, carried.result);
        }
        module.replace_uses(carried.result, last);
        dropped.insert(carried.argument);
    }
    module.edit_loop(parts.op, |edit| {
        edit.retain_carried(|carried| !dropped.contains(&carried.argument))
    });
}
