//! Gives stages to programs that have only IPUs, and checks that values flow forwards.

use crate::analysis::{Need, Passing, Placements};
use crate::base::{Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, OpKind, Placement};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("infer-stages", "Number the stages after the IPUs, if no op has a stage", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
If no op of an entry, or of what it calls, has a stage, each op with an `ipu` gets that number as
its `stage`, and each copy gets its `src`. Stages that are written are kept, and then none is
added.

Either way, it is an error if a value is used in an earlier stage than it is made. A graph that
comes back to an IPU therefore needs its stages written out.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>) {
  %a = exp(%x) {ipu = 0}
  %b = relu(%a) {ipu = 1}
  return %b
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    let is_staged = staged_functions(module, &placements);
    let unstaged = module.functions().filter(|&function| !is_staged[function]);
    let ops = unstaged.flat_map(|function| module.walk(module.body(function)));
    let stages: Vec<_> = ops.filter_map(|op| Some((op, stage_from_ipu(module, op)?))).collect();
    for &(op, stage) in &stages {
        module.set_placement(op, Placement { stage: Some(stage), ..module.placement(op) });
    }
    context.count("ops given a stage", stages.len());
    let placements = context.analysis::<Placements>(module);
    for op in module.walk_all() {
        let needs = placements.needs(module, op);
        for need in needs.iter().filter(|need| need.passing != Passing::Carried) {
            check_order(module, &placements, need).map_err(|error| match stages.is_empty() {
                true => error,
                false => error
                    .with_help("stages follow IPU numbers, unless you write `stage` on each op"),
            })?;
        }
    }
    Ok(())
}

/// The functions that share their numbering with a written stage, and all that they call.
fn staged_functions(module: &Module, placements: &Placements) -> Table<FuncId, bool> {
    let mut is_staged = Table::<FuncId, bool>::default();
    for numbering in placements.numberings().iter().filter(|each| !each.stages.is_empty()) {
        numbering.functions.iter().for_each(|&function| is_staged[function] = true);
    }
    for function in module.call_order().callees_first.into_iter().rev() {
        let hands_down = is_staged[function] && placements.is_reached(function);
        for callee in module.walk(module.body(function)).filter_map(|op| module.callee(op)) {
            is_staged[callee] |= hands_down;
        }
    }
    is_staged
}

fn stage_from_ipu(module: &Module, op: OpId) -> Option<u16> {
    if module.kind(op) != OpKind::IpuCopy {
        return module.placement(op).ipu;
    }
    (0..module.operands(op).len()).map(|index| module.copy_source(op, index)).max()
}

/// Fails if an operand is needed in an earlier stage than it is made.
pub(super) fn check_order(
    module: &Module,
    placements: &Placements,
    need: &Need,
) -> Result<(), Diagnostic> {
    let Some((made, used)) = placements.made_too_late(module, need).zip(need.at.stage) else {
        return Ok(());
    };
    let name = module.name(need.value);
    let message = format!(
        "`%{name}` is used in an earlier stage than it is made: in stage {used}, but made in \
         stage {made}"
    );
    Err(module.error(need.user, message).with_note(module.value_span(need.value), "made here"))
}
