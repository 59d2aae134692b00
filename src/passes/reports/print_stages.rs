//! Reports what each stage holds and does, and which IPU sets the cycle.

use crate::analysis::{PipelineLoad, Placements, StageLoad, pipeline_loads};
use crate::base::{Diagnostic, count, microseconds};
use crate::ir::Module;
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass =
    Pass::inspecting("print-stages", "Report each stage's size and time, and the bottleneck", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A line for each stage of each entry, and one for the ops that have none. Then come the slowest IPU,
the time of a cycle, and the share of it that each IPU waits. Entries that call the same staged
function are reported together.

| Figure | What it counts |
|---|---|
| ops | All but constants, copies and terminators. A loop's body counts once, and a callee with \
  no stages once for each call. |
| weight bytes | Each `variable` in the first stage that uses it, and each other weight in every \
  stage that does |
| bytes sent | The operands of the stage's copies |
| flops, us | What the stage does in one cycle, by [the cost model](sharding.md#the-cost-model). Its \
  time includes what it receives and sends. |
| stash bytes | The ring buffers for the values that wait from this stage to a later one |

Where there is a pipelined loop, a cycle is one of its iterations, and the ops before and after it
get a line of their own. Only copies take time on the link, so run `pipeline` first.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x8xf32>, %w: tensor<8x8xf32> {variable}) {
  %h = matmul(%x, %w) {ipu = 0, stage = 0}
  %h.on1 = ipu_copy(%h) {src = 0, dst = 1, stage = 0}
  %y = relu(%h.on1) {ipu = 1, stage = 1}
  return %y
}";

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let (placements, target) = (context.analysis::<Placements>(module), context.target());
    for load in pipeline_loads(module, context.analyses, target)? {
        let (title, numbering) = (load.title(module), placements.numbering(load.entries[0]));
        let mut report = |line: String| context.report(format_args!("{title} {line}"));
        for (number, stage) in &load.stages {
            let ipu = match (stage.ipu, numbering.stages[number].ipus.iter().next()) {
                (None, Some(_)) => "several ipus".to_owned(),
                (ipu, _) => ipu_name(ipu),
            };
            report(format!("stage {number}: {ipu}, {}", figures(stage)));
        }
        if load.unstaged != StageLoad::default() {
            report(format!("no stage: {}", figures(&load.unstaged)));
        }
        if load.outside_loops.seconds > 0.0 {
            let (flops, time) =
                (load.outside_loops.flops, microseconds(load.outside_loops.seconds));
            report(format!("outside the pipelined loop: {flops:.0} flops, {time}"));
        }
        summary(&load).into_iter().flatten().for_each(report);
    }
    Ok(())
}

fn ipu_name(ipu: Option<u16>) -> String {
    ipu.map_or("no ipu".to_owned(), |ipu| format!("ipu {ipu}"))
}

fn figures(stage: &StageLoad) -> String {
    let StageLoad { contents, stash_bytes, work, .. } = stage;
    format!(
        "{}, {} weight bytes, {} bytes sent, {:.0} flops, {}, {stash_bytes} stash bytes",
        count(contents.ops, "op"),
        contents.weight_bytes,
        contents.sent_bytes,
        work.flops,
        microseconds(stage.seconds()),
    )
}

fn summary(load: &PipelineLoad) -> Option<[String; 3]> {
    let (slowest, cycle) = load.bottleneck()?;
    let stages = || load.stages.values().filter(|stage| stage.ipu == slowest);
    let computing = microseconds(stages().map(|stage| stage.work.seconds).sum());
    let copying = microseconds(stages().map(|stage| stage.link_seconds).sum());
    let idle = |(ipu, seconds): (Option<u16>, f64)| {
        let share = if cycle > 0.0 { 1.0 - seconds / cycle } else { 0.0 };
        format!("{} {:.0}%", ipu_name(ipu), 100.0 * share)
    };
    Some([
        format!(
            "bottleneck: {}, with {computing} of compute and {copying} on the link",
            ipu_name(slowest)
        ),
        format!("cycle time: {}{}", microseconds(cycle), load.proviso()),
        format!(
            "idle: {}",
            load.ipu_seconds().into_iter().map(idle).collect::<Vec<_>>().join(", ")
        ),
    ])
}
