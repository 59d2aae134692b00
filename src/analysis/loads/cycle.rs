//! Adds up the work of each stage in one cycle: one iteration of each pipelined loop, or, where there
//! is none, one run of the entries.

use super::PipelineLoad;
use crate::analysis::cost::{Work, link_bytes};
use crate::analysis::{Costs, Placements, Repeats};
use crate::base::{Table, Target};
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId};

/// How often something runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    /// In an iteration of a pipelined loop.
    in_cycle: Repeats,
    outside: Repeats,
}

/// How often each function runs, if it is an entry or names stages. Any other counts at its calls.
pub(super) fn count_calls(
    module: &Module,
    placements: &Placements,
    costs: &Costs,
) -> Table<FuncId, Runs> {
    let (mut calls, walk) = (Table::<FuncId, Runs>::default(), Walk { module, placements, costs });
    for function in module.call_order().callees_first.into_iter().rev() {
        if !module.is_private(function) {
            calls[function].outside = calls[function].outside + Repeats::ONCE;
        }
        let (body, runs) = (module.body(function), calls[function]);
        walk.region(body, runs, &mut |op, runs| {
            if let Some(callee) = walk.staged_callee(op) {
                let (so_far, more) = (calls[callee], runs.times(costs.once(module, op)));
                calls[callee] = Runs {
                    in_cycle: so_far.in_cycle + more.in_cycle,
                    outside: so_far.outside + more.outside,
                };
            }
        });
    }
    calls
}

pub(super) fn add_work(
    module: &Module,
    placements: &Placements,
    costs: &Costs,
    functions: &[FuncId],
    calls: &Table<FuncId, Runs>,
    target: Target,
    load: &mut PipelineLoad,
) {
    let (walk, has_loop) = (Walk { module, placements, costs }, !load.pipelined_loops.is_empty());
    let mut add = |op: OpId, runs: Runs| {
        let is_opened = !module.regions(op).is_empty() || walk.staged_callee(op).is_some();
        let work = if is_opened { costs.beyond_body(module, op) } else { costs.of(op) };
        let repeats = if has_loop { runs.in_cycle } else { runs.outside };
        load.outside_loops =
            load.outside_loops + if has_loop { work * runs.outside } else { Work::default() };
        let number = placements.stages(op).map(|stages| stages.first);
        let stage = load.stage(number);
        stage.work = stage.work + work * repeats;
        let Some(from) = number.filter(|_| work.sent * repeats.runs > 0.0) else { return };
        for (to, bytes) in walk.deliveries(op, from) {
            *load.hops.entry((from, to)).or_default() += bytes * repeats.runs;
        }
    };
    for &function in functions {
        walk.region(module.body(function), calls[function], &mut add);
    }
    load.hops.retain(|_, bytes| *bytes > 0.0);
    for (&(from, to), bytes) in &load.hops {
        for end in [from, to] {
            load.stages.entry(end).and_modify(|stage| stage.link_seconds += bytes / target.link());
        }
    }
}

impl Runs {
    fn times(self, repeats: Repeats) -> Self {
        Self { in_cycle: self.in_cycle * repeats, outside: self.outside * repeats }
    }
}

struct Walk<'a> {
    module: &'a Module,
    placements: &'a Placements,
    costs: &'a Costs,
}

impl Walk<'_> {
    /// Visits each op of a region and of those inside it, with how often it runs.
    fn region(&self, region: RegionId, runs: Runs, visit: &mut impl FnMut(OpId, Runs)) {
        let Self { module, placements, costs } = *self;
        for op in module.ops(region) {
            visit(op, runs);
            for &body in module.regions(op) {
                let is_spread =
                    placements.stages(op).is_some_and(|stages| stages.first < stages.last);
                // Each stage must allow for either branch, and a cycle is one trip.
                let inner = runs.times(if is_spread {
                    costs.once(module, op)
                } else {
                    costs.repeats(module, op, body)
                });
                let inner = match placements.is_pipelined(op) {
                    true => Runs { in_cycle: inner.outside, outside: Repeats::default() },
                    false => inner,
                };
                self.region(body, inner, visit);
            }
        }
    }

    fn staged_callee(&self, op: OpId) -> Option<FuncId> {
        self.module
            .callee(op)
            .filter(|&callee| !self.placements.numbering(callee).stages.is_empty())
    }

    /// The bytes that an op of the stage `from` sends, each with the stage that they arrive in.
    fn deliveries(&self, op: OpId, from: u16) -> Vec<(u16, f64)> {
        let Self { module, placements, costs } = *self;
        let next = from.saturating_add(1);
        if module.kind(op) != OpKind::IpuCopy {
            return vec![(next, costs.of(op).sent)];
        }
        let delivery = |(index, &result)| {
            let arrival = placements.home(result).and_then(|home| home.stage);
            (arrival.unwrap_or(next), link_bytes(module, placements, op, index))
        };
        module.results(op).iter().enumerate().map(delivery).collect()
    }
}
