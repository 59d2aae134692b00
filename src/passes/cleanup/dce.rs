//! Erases what no result, side effect or observable write needs.

use crate::analysis::{Liveness, Scope};
use crate::base::Diagnostic;
use crate::ir::{OpId, OpKind, RegionId, ValueId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("dce", "Erase what no result, side effect or observable write needs", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A write is observable when it changes a `variable` or a caller's storage, or when an op that is
needed may read the same elements later, if only in a later iteration. Unused results of an `if`
go too, and so do private functions that nothing calls. What a loop carries is left to
`prune-loop-io`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {variable}) {
  %unused = exp(%x)
  %y = relu(%x)
  %unseen = neg(%x) {inplace = 0} after(%y)
  %updated = add(%w, %y) {inplace = 0}
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let liveness = Liveness::new(module, context.analyses, Scope::Ops);
    for function in module.functions().collect::<Vec<_>>() {
        if liveness.has_function(function) {
            let erased = sweep(module, &liveness, module.body(function));
            context.count("ops erased", erased);
        } else {
            module.erase_function(function);
            context.count("functions erased", 1);
        }
    }
    Ok(())
}

/// Erases what is not needed in a region, and gives the number of ops erased.
pub(crate) fn sweep(module: &mut Rewriter<'_>, liveness: &Liveness, region: RegionId) -> usize {
    let mut erased = 0;
    let mut next = module.first_op(region);
    while let Some(op) = next {
        next = module.next_op(op);
        if !liveness.has_op(op) {
            erased += module.walk_from(op).filter(|&op| !module.kind(op).is_terminator()).count();
            module.erase(op);
            continue;
        }
        match module.kind(op) {
            OpKind::If => drop_unused_results(module, liveness, op),
            OpKind::Loop if liveness.scope() == Scope::Loops => module.edit_loop(op, |edit| {
                edit.retain_carried(|carried| liveness.has_value(carried.argument));
                edit.retain_captures(|capture| liveness.has_value(capture.argument));
                edit.retain_scans(|scan| liveness.has_value(scan.result));
            }),
            _ => {}
        }
        for inner in module.regions(op).to_vec() {
            erased += sweep(module, liveness, inner);
        }
    }
    erased
}

fn drop_unused_results(module: &mut Rewriter<'_>, liveness: &Liveness, branch: OpId) {
    let results = module.results(branch).to_vec();
    let kept = |values: &[ValueId]| -> Vec<ValueId> {
        let pairs = values.iter().zip(&results);
        pairs.filter(|&(_, &result)| liveness.has_value(result)).map(|(&value, _)| value).collect()
    };
    if kept(&results).len() == results.len() {
        return;
    }
    module.set_values(branch, &[module.operands(branch)[0]], &kept(&results));
    for region in module.regions(branch).to_vec() {
        module.set_operands(module.terminator(region), &kept(module.yielded(region)));
    }
}
