//! Gives each unplaced op an IPU, by cutting each entry into consecutive parts.
//!
//! | Step | File |
//! |---|---|
//! | List an entry's ops, and follow its data and its other dependences | `trace` |
//! | Line the ops up, and fold a line that comes back to its weights | `order`, `fold` |
//! | Find the places where a line may be cut | `blocks` |
//! | Work out the time and the memory between any two | `prices`, `room` |
//! | Choose the cuts of a line, and then the best line | `partition`, `split` |
//! | Say what bounds the result | `explain` |
//! | Have `pipeline` and the memory analysis judge it, and ask for another attempt | `review` |

mod blocks;
mod explain;
mod fold;
mod order;
mod partition;
mod prices;
mod review;
mod room;
mod split;
mod trace;

use self::explain::Remedy;
use self::review::{Estimate, Misfit, Review, Verdict};
use self::split::{Goal, Split};
use self::trace::{Program, Trace};
use crate::base::{Budget, Diagnostic};
use crate::ir::{Module, OpId, OpKind, Placement};
use crate::passes::{Context, Pass, PassOption};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("auto-shard", "Give each unplaced op an IPU, balancing time within memory", run)
        .with_options(&[
            PassOption::integer("ipus", "2", [1, 1 << 16], "How many IPUs to use").required()
        ])
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Each entry is cut into `ipus` consecutive parts, none empty. Among the splits that fit the target's
memory, it takes one whose slowest IPU is quickest by [the cost model](sharding.md#the-cost-model),
and then evens out the rest. No op is moved, and constants stay unplaced.

An entry that uses a weight again later, as a training step does, may be split over IPUs 0, 1, 2 and
then back over 1 and 0. The pass then writes `stage` too. If no split fits, the pass says how many
IPUs the entry needs. `--remarks` says what keeps the split from being faster.
[Sharding](sharding.md#how-a-graph-is-cut) has the rules.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x8xf32>, %w0: tensor<8x8xf32> {variable},
           %w1: tensor<8x8xf32> {variable}) {
  %h = matmul(%x, %w0)
  %r = relu(%h)
  %y = matmul(%r, %w1)
  return %y
}";

/// What came of splitting one entry.
struct Outcome {
    placed: Vec<(OpId, u16)>,
    estimate: Estimate,
    remark: Option<Diagnostic>,
}

/// The placement of every op, to go back to.
struct Snapshot(Vec<(OpId, Placement)>);

impl Snapshot {
    fn of(module: &Module) -> Self {
        Self(module.live_ops().map(|op| (op, module.placement(op))).collect())
    }

    fn restore(&self, module: &mut Rewriter<'_>) {
        self.0.iter().for_each(|&(op, placement)| module.set_placement(op, placement));
    }
}

/// Splits a program as it was written, over any number of IPUs.
struct Search {
    written: Snapshot,
    /// Of ops, for all attempts together.
    budget: Budget,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut search = Search { written: Snapshot::of(module), budget: Budget::ATTEMPTS };
    let (outcomes, Verdict { warnings, misfits }) =
        search.split(module, context, context.option("ipus"))?;
    warnings.into_iter().for_each(|warning| context.emit(warning));
    if !misfits.is_empty() {
        let chosen = Snapshot::of(module);
        for misfit in misfits {
            let remedy = search.remedy(module, context, &misfit);
            context.emit(explain::misfit(module, context.target(), &misfit, &remedy));
        }
        chosen.restore(module);
    }
    for Outcome { placed, remark, .. } in outcomes {
        context.count("ops placed", placed.len());
        remark.into_iter().for_each(|remark| context.emit(remark));
    }
    Ok(())
}

impl Search {
    /// Makes attempts until the review accepts one, and leaves that in the module.
    fn split(
        &mut self,
        module: &mut Rewriter<'_>,
        context: &mut Context<'_>,
        ipus: usize,
    ) -> Result<(Vec<Outcome>, Verdict), Diagnostic> {
        let mut review = None;
        loop {
            self.written.restore(module);
            let review = review.get_or_insert_with(|| Review::new(module, context.target()));
            review.is_thorough &= self.budget.spend(module.op_id_count().max(256)).is_ok();
            let outcomes =
                place(module, context, review, ipus).map_err(|error| review.explain(error))?;
            check_copies(module)?;
            let estimates = Vec::from_iter(outcomes.iter().map(|outcome| &outcome.estimate));
            if let Some(verdict) = review.judge(module, context, &estimates)? {
                return Ok((outcomes, verdict));
            }
        }
    }

    /// Tries more IPUs, so that the number which a message suggests is known to work.
    fn remedy(
        &mut self,
        module: &mut Rewriter<'_>,
        context: &mut Context<'_>,
        misfit: &Misfit,
    ) -> Remedy {
        /// How many IPUs fewer than the estimate says may turn out to do.
        const MARGIN: usize = 4;
        let (estimate, mut least) = (&misfit.estimate, misfit.peak);
        let hint = estimate.shortage.as_ref().and_then(|shortage| shortage.as_ref().ok());
        let mut ipus = estimate.bytes.len().max(hint.map_or(0, |it| it.saturating_sub(MARGIN)));
        while Budget::REVIEW.covers(module.op_id_count())
            && self.budget.covers(module.op_id_count().max(256))
        {
            let Ok((_, Verdict { misfits, .. })) = self.split(module, context, ipus + 1) else {
                return Remedy::None { least };
            };
            ipus += 1;
            match misfits.iter().find(|other| other.estimate.entry == estimate.entry) {
                Some(other) => least = least.min(other.peak),
                None => return Remedy::Ipus(ipus),
            }
        }
        Remedy::Unknown { least, tried: ipus }
    }
}

/// Splits each entry that has unplaced ops, within what the review has found so far.
fn place(
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
    review: &Review,
    ipus: usize,
) -> Result<Vec<Outcome>, Diagnostic> {
    let (mut program, mut outcomes) = (Program::new(module, context)?, Vec::new());
    let (target, ops, mut too_small) = (context.target(), module.op_id_count(), None);
    for function in module.call_order().callees_first {
        program.summarize(module, function);
        if module.is_private(function) {
            continue;
        }
        let trace = Trace::of(module, &mut program, function, review.depth)?;
        if trace.items.iter().any(|item| item.is_unplaced) {
            let pairs = Budget::CUTS.left() * trace.items.len() / ops;
            let (memory, may_return) = (review.memory(function), review.may_return);
            let mut goal = Goal { ipus, target, memory, may_return, pairs };
            let split = Split::best(module, &trace, goal).or_else(|error| {
                // An entry with an op or two, such as an initialiser, must not block the others.
                goal.ipus = trace.items.len().min(ipus);
                too_small.get_or_insert(error.clone());
                Split::best(module, &trace, goal).map_err(|_| error)
            })?;
            let remark = context.wants_remarks.then(|| explain::bound(module, &split, goal));
            let outcome = Outcome {
                placed: split.placements(),
                estimate: Estimate::of(module, &split, goal),
                remark,
            };
            for &(op, ipu) in &outcome.placed {
                module.set_placement(op, Placement { ipu: Some(ipu), ..module.placement(op) });
            }
            program.summarize(module, function);
            outcomes.push(outcome);
        }
    }
    match too_small.filter(|_| outcomes.iter().all(|it| it.estimate.bytes.len() < ipus)) {
        Some(error) => Err(error),
        None => Ok(outcomes),
    }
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
