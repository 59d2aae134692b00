//! Makes the overlap of stages explicit: a fill, a steady loop and a flush.
//!
//! | Step | File |
//! |---|---|
//! | Inline the calls that hold stages | `calls` |
//! | Sort each region by stage, with one `if` for each stage of a branch | `order`, `branches` |
//! | Bring into the open how overwritten values share storage | `storage`, `expose` |
//! | Decide how each value reaches the stages that use it | `plan`, `planner` |
//! | Move each stage into a function | `outline` |
//! | Call those, cycle by cycle | `cycles`, `rolled` |
//!
//! None of this shares code with the interpreter's overlapped run, which is its judge.

mod branches;
mod calls;
mod cycles;
mod expose;
mod order;
mod outline;
mod plan;
mod planner;
mod rolled;
mod storage;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use self::planner::Planner;
use crate::analysis::{AliasAnalysis, Hazards, Placements, Unordered, Writes};
use crate::base::{Budget, Diagnostic, Severity, Table};
use crate::ir::{After, FuncId, Module, OpId, OpKind, Placement, Point, Storage};
use crate::passes::{Context, Pass, Relation};
use crate::rewrite::{NewOp, Rewriter};

pub(crate) const PASS: Pass = Pass::new(
    "overlap-stages",
    "Spell out each pipelined loop as fill, steady loop and flush",
    run,
)
.ordering_own_writes()
.building_pipeline()
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The output has no `stage`, and its sequential run is the overlapped run of the input, which is what
`--verify-equivalence` compares. Run `pipeline` first. An entry with no pipelined loop is left
alone; `micro-batch` gives it one.

Each stage becomes a private function. With `S` stages and `N` trips, the fill calls stage `s` for
its first `S - 1 - s` iterations, the steady loop calls every stage `N - (S - 1)` times, and the
flush calls stage `s` for its last `s` iterations. `%a.2` is the `%a` of iteration 2.

| A value that a later stage uses | Gets there |
|---|---|
| The result of a copy | As a carried value of the steady loop, one cycle later |
| Made or received in stage `s`, and last read in stage `r` | Through a stash: a ring buffer of \
  `r - s + 1` slots, updated in place |
| A variable, a constant, any other outer value, or the index | Directly. A view of one is made \
  again. |

Calls that hold stages are inlined, and an `if` that spans stages becomes one for each. The ops
around the loop are sorted by stage. Scans become carried buffers.

If the loop has a `while` or a count that is only known at run time, or if the calls would exceed a
[budget](budgets.md), the fill and the flush are loops too, in which each call is under an `if`.

A hazard is an error, as in `verify-pipeline`, so the results change only where `stale` asks for it.
PopART handles none of the index, scans, a `while`, a count from run time, or fewer trips than
stages.";

const EXAMPLE: &str = "\
func @main(%w: tensor<2xf32> {variable}) {
  loop %i to 8 {
    %x = host_load() {stream = \"x\", ipu = 0, stage = 0} : tensor<2xf32>
    %x.on1 = ipu_copy(%x) {src = 0, dst = 1, stage = 0}
    %y = mul(%x.on1, %w) {ipu = 1, stage = 1}
    host_store(%y) {stream = \"y\", ipu = 1, stage = 1}
    yield
  }
  return
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    context.declare(Relation::OverlapMadeExplicit);
    let hazards = context.analysis::<Hazards>(module);
    if let Some(hazard) = hazards.errors.first() {
        return Err(hazard.clone());
    }
    let written = context.analysis::<Placements>(module);
    let functions = functions_to_change(module, &written, &hazards, context);
    if functions.is_empty() {
        return Ok(());
    }
    let mut growth = Budget::GROWTH.for_ops(module.op_count());
    calls::inline_staged(module, &functions, &mut growth)?;
    let entries: Vec<FuncId> = functions.into_iter().filter(|&f| !module.is_private(f)).collect();
    let loops = order::sort_by_stage(module, context, &entries)?;

    let aliases = expose::expose(module, context, &loops, &mut growth)?;
    let (placements, writes) =
        (context.analysis::<Placements>(module), context.analysis::<Writes>(module));
    let mut plans = Vec::new();
    for each in &loops {
        let numbering = written.numbering(module.function_of(module.region_of(each.op)));
        let planner = Planner::new(module, &writes, &aliases, each, numbering);
        plans.push(planner.plan(&placements, &mut growth)?);
    }
    erase_stages(module, &entries);

    let mut loops_in = Table::<FuncId, usize>::default();
    let mut declared = Vec::new();
    for plan in &plans {
        let function = module.function_of(module.region_of(plan.parts.op));
        loops_in[function] += 1;
        declared.push(outline::declare(module, plan, function, loops_in[function]));
    }
    // A plan names the results of earlier loops, so those are replaced last.
    let mut calls = Budget::FILL_AND_FLUSH;
    for (plan, functions) in plans.iter().zip(declared).rev() {
        let stages = outline::fill(module, plan, &functions);
        cycles::replace_loop(module, context, plan, &stages, &mut calls)?;
        context.count("stashes", plan.slots.iter().filter(|slot| slot.is_stash()).count());
    }
    context.count("loops overlapped", plans.len());
    satisfy_verify_alias(module, context);
    Ok(())
}

/// The functions that share their stages with a pipelined loop, or with a `stale` read.
fn functions_to_change(
    module: &Module,
    placements: &Placements,
    hazards: &Hazards,
    context: &mut Context<'_>,
) -> Vec<FuncId> {
    let stale: FxHashSet<FuncId> = hazards.stale.iter().map(|&(entry, ..)| entry).collect();
    let overlaps = |&function: &FuncId| {
        stale.contains(&function)
            || module.ops(module.body(function)).any(|op| placements.holds_pipeline(op))
    };
    let mut chosen = Vec::new();
    for numbering in placements.numberings() {
        let reached = numbering.functions.iter().filter(|&&f| placements.is_reached(f));
        if reached.clone().any(overlaps) {
            chosen.extend(reached);
            continue;
        }
        for &entry in reached.filter(|&&function| !module.is_private(function)) {
            context.remark(|| {
                let message = format!("`{}` has no pipelined loop", module.symbol(entry));
                Diagnostic::new(Severity::Remark, message)
                    .at(module.function_span(entry))
                    .with_help("`micro-batch{count=N}` and `pipeline` give it one")
            });
        }
    }
    chosen
}

fn erase_stages(module: &mut Rewriter<'_>, entries: &[FuncId]) {
    let ops: Vec<OpId> = entries.iter().flat_map(|&f| module.walk(module.body(f))).collect();
    for op in ops {
        module.set_placement(op, Placement { stage: None, ..module.placement(op) });
    }
}

/// Orders each write against the accesses in other calls, which the cycles have ordered only by the
/// text. Also copies an operand that may now overlap the one that its op overwrites, since of a
/// function's arguments it is known only that they alias, and not how.
fn satisfy_verify_alias(module: &mut Rewriter<'_>, context: &mut Context<'_>) {
    if !module.has_writes() {
        return;
    }
    let aliases = context.analysis::<AliasAnalysis>(module);
    for op in module.walk_all().collect::<Vec<_>>() {
        let Storage::InPlace(target) = module.storage(op) else { continue };
        let operands = module.operands(op).to_vec();
        for (index, &other) in operands.iter().enumerate() {
            if aliases.overlaps_unevenly(operands[usize::from(target)], other) {
                let copy = NewOp::new(OpKind::Identity, &[other]).like(op);
                let name = format!("{}.copy", module.name(other));
                let copy = module.insert_value(Point::Before(op), copy.named(name));
                module.set_operand(op, index, copy);
            }
        }
    }
    module.settle_constraints();
    for pair in &context.analysis::<Unordered>(module).pairs {
        module.add_after(pair.later, After { value: module.result(pair.earlier), tied: false });
    }
}
