//! Gives stages to programs that have only IPUs, and checks that values flow forwards.

use rustc_hash::FxHashMap;

use super::returning_stages::{self, STYLES};
use crate::analysis::{AliasAnalysis, Hazards, Need, Passing, Placements};
use crate::base::{Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, OpKind, Placement};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("infer-stages", "Number the stages after the IPUs, if no op has a stage", run)
        .building_pipeline()
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
If no op of an entry, or of what it calls, has a stage, each op with an `ipu` gets that number as
its `stage`, and each copy gets its `src`. Where the graph comes back to an IPU, as a training step
does, each return gets a further stage: ops on IPUs 0, 1, 2, 1 and 0 get stages 0 to 4. An op that
could go in several stages of its IPU joins its neighbours in the text, unless that makes a hazard
which another of those stages avoids.

If any op already has a stage, the pass adds none. It is an error if a value is used in an earlier
stage than it is made.";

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
    if !stages.is_empty() {
        if is_sound(module, context) {
            return Ok(());
        }
        let is_new = |&function: &FuncId| !is_staged[function] && !module.is_private(function);
        let entries: Vec<FuncId> = module.functions().filter(is_new).collect();
        let aliases = module.has_writes().then(|| context.analysis::<AliasAnalysis>(module));
        let placements = context.analysis(module);
        let by_ipu = Module::clone(module);
        let number = |style| {
            returning_stages::number(&by_ipu, &placements, aliases.as_deref(), &entries, style)
        };
        // If none is sound, the errors are about the first.
        for style in STYLES.into_iter().chain([STYLES[0]]) {
            let Some(numbers) = number(style)? else { break };
            renumber(module, &placements, stages.iter().map(|&(op, _)| op), &numbers);
            if is_sound(module, context) {
                return Ok(());
            }
        }
    }
    check_flow(module, context)
}

/// Runs the pass, and also fails on a hazard.
pub(super) fn number_soundly(
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
) -> Result<(), Diagnostic> {
    run(module, context)?;
    context.analysis::<Hazards>(module).errors.first().cloned().map_or(Ok(()), Err)
}

fn is_sound(module: &Module, context: &mut Context<'_>) -> bool {
    check_flow(module, context).is_ok() && context.analysis::<Hazards>(module).errors.is_empty()
}

/// Takes the stages of `ops` back, but for those of constants and of functions that never run, and
/// gives out `numbers`.
fn renumber(
    module: &mut Rewriter<'_>,
    placements: &Placements,
    ops: impl Iterator<Item = OpId>,
    numbers: &FxHashMap<OpId, u16>,
) {
    let runs = |op: OpId| placements.is_reached(module.function_of(module.region_of(op)));
    let taken: Vec<OpId> =
        ops.filter(|&op| module.kind(op) != OpKind::Constant && runs(op)).collect();
    let numbers = numbers.iter().map(|(&op, &stage)| (op, Some(stage)));
    for (op, stage) in taken.into_iter().map(|op| (op, None)).chain(numbers) {
        module.set_placement(op, Placement { stage, ..module.placement(op) });
    }
}

fn check_flow(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    for op in module.walk_all() {
        for need in
            placements.needs(module, op).iter().filter(|need| need.passing != Passing::Carried)
        {
            check_order(module, &placements, need)?;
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
    let (name, used) = (module.name(need.value), module.stage_as_written(need.user, used));
    let made = module.stage_as_written(module.producer(need.value).unwrap_or(need.user), made);
    let message = format!(
        "`%{name}` is used in an earlier stage than it is made: in stage {used}, but made in \
         stage {made}"
    );
    Err(module.error(need.user, message).with_note(module.value_span(need.value), "made here"))
}
