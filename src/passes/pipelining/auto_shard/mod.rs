//! Gives each unplaced op an IPU, by cutting each entry into consecutive parts.
//!
//! `trace` lists an entry's ops and follows its data and its other dependences;
//! `order` lines the ops up; `blocks` finds the places where a line may be cut, and what each cut
//! costs; `partition` chooses among them.

mod blocks;
mod order;
mod partition;
mod trace;

use self::blocks::Blocks;
use self::partition::Cuts;
use self::trace::{Program, Trace};
use crate::base::Diagnostic;
use crate::ir::{Module, OpId, OpKind, Placement};
use crate::passes::{Context, Pass, PassOption};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("auto-shard", "Give each unplaced op an IPU, balancing the weights", run)
        .with_options(&[
            PassOption::integer("ipus", "2", [1, 1 << 16], "How many IPUs to use").required()
        ])
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Each entry is cut into `ipus` consecutive parts, none empty. The cuts make the largest part's
weight bytes as small as possible, then the bytes that cross them, and then fall as evenly as they
can. Weights are variables, and constants of 1 KiB or more, which count in each part that uses
them. Constants stay unplaced.

Two orders are tried, and no op is moved. One is that of the text, which wins a tie. In the other,
ops that must stay together are as close as dependences allow, and each op is as late as its first
user allows.

Cuts may fall inside a loop, and inside a private function with one call. These stay together,
with all the ops that the order puts between them:

- the ops that share a variable, or a `stage`;
- a value and the ops that overwrite it;
- the first user of a carried value and the op that makes its next value;
- the first op of a `while` loop and the op that makes its next condition;
- the ops of a loop that use one stream;
- a loop that yields an input that nothing has used, and the first user of that input;
- the ops of an `if`, or of a function with several calls.

Placement that is written is kept, and bounds the cuts. It is an error if that placement does not
fit consecutive parts, or if there are too few places to cut. When ops times IPUs pass 16 million,
the bytes that cross are minimised only near even cuts.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x8xf32>, %w0: tensor<8x8xf32> {variable},
           %w1: tensor<8x8xf32> {variable}) {
  %h = matmul(%x, %w0)
  %r = relu(%h)
  %y = matmul(%r, %w1)
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let ipus: usize = context.option("ipus");
    let mut program = Program::new(module, context);
    for function in module.call_order().callees_first {
        if !module.is_private(function) {
            let trace = Trace::of(module, &mut program, function)?;
            if trace.items.iter().any(|item| item.is_unplaced) {
                let placed = choose_ipus(module, &trace, ipus)?;
                context.count("ops placed", placed.len());
                for (op, ipu) in placed {
                    module.set_placement(op, Placement { ipu: Some(ipu), ..module.placement(op) });
                }
            }
        }
        program.summarize(module, function);
    }
    check_copies(module)
}

/// The best way to cut one order of the items.
struct Split {
    ipus: Vec<u16>,
    cost: (u128, u128),
}

impl Split {
    fn of(
        module: &Module,
        trace: &Trace,
        order: &[usize],
        ipus: usize,
    ) -> Result<Self, Diagnostic> {
        let blocks = Blocks::new(module, trace, order, ipus)?;
        let Cuts { starts, cost } = partition::best_cuts(&blocks.problem);
        let ipu_of = |&block: &usize| (starts.partition_point(|&start| start <= block) - 1) as u16;
        Ok(Self { ipus: blocks.of_item.iter().map(ipu_of).collect(), cost })
    }

    /// If neither order can be cut, the error is for the one that ties fewer ops together.
    fn best(module: &Module, trace: &Trace, ipus: usize) -> Result<Self, Diagnostic> {
        let (as_written, by_need) = (order::as_written(trace), order::by_need(module, trace));
        let written = Self::of(module, trace, &as_written, ipus);
        if by_need == as_written {
            return written;
        }
        match (written, Self::of(module, trace, &by_need, ipus)) {
            (Ok(written), Ok(other)) if other.cost < written.cost => Ok(other),
            (written, other) => written.or(other),
        }
    }
}

fn choose_ipus(
    module: &Module,
    trace: &Trace,
    ipus: usize,
) -> Result<Vec<(OpId, u16)>, Diagnostic> {
    let ipus = Split::best(module, trace, ipus)?.ipus;
    let items = trace.items.iter().zip(&ipus).filter(|(item, _)| item.is_unplaced);
    let mut placed: Vec<(OpId, u16)> = items.map(|(item, &ipu)| (item.op, ipu)).collect();

    // A loop or a call gets an IPU only if all its ops are on that one.
    let mut run_ends = vec![ipus.len(); ipus.len()];
    for item in (1..ipus.len()).rev() {
        run_ends[item - 1] = if ipus[item - 1] == ipus[item] { run_ends[item] } else { item };
    }
    let whole =
        trace.unplaced_bodies.iter().filter(|(_, items)| items.end <= run_ends[items.start]);
    placed.extend(whole.map(|(op, items)| (*op, ipus[items.start])));
    Ok(placed)
}

/// The rewriter would correct a `src` that no longer holds, but the user wrote it.
fn check_copies(module: &Module) -> Result<(), Diagnostic> {
    for copy in module.walk_all().filter(|&op| module.kind(op) == OpKind::IpuCopy) {
        for (index, &value) in module.operands(copy).iter().enumerate() {
            let src = module.copy_source(copy, index);
            if let Some(made) = module.producing_ipu(value).filter(|&made| made != src) {
                let name = module.name(value);
                let message = format!(
                    "this copy takes `%{name}` from IPU {src}, but the split puts it on IPU {made}"
                );
                return Err(module
                    .error(copy, message)
                    .with_help("place the op that makes it, or remove the copy"));
            }
        }
    }
    Ok(())
}
