//! What each stage and each IPU of a pipeline holds and does, and so how long a cycle takes.
//!
//! `contents` counts ops, weights and copies as the text has them, and `cycle` adds up what runs in
//! one cycle. `print-stages` and the pictures show the result.

mod contents;
mod cycle;

use std::collections::BTreeMap;

use self::contents::Contents;
use super::cost::Work;
use super::{Analyses, Buffers, Costs, Placements, Purpose};
use crate::base::{Diagnostic, Target};
use crate::ir::{FuncId, Module, OpId};

/// The entries that share a numbering of stages.
#[derive(Default)]
pub(crate) struct PipelineLoad {
    pub entries: Vec<FuncId>,
    pub stages: BTreeMap<u16, StageLoad>,
    pub unstaged: StageLoad,
    /// The bytes that go from one stage to another in a cycle.
    pub hops: BTreeMap<(u16, u16), f64>,
    pub pipelined_loops: Vec<OpId>,
    /// The first and the last stage of those loops, or of all if there is none.
    pub overlapped: (u16, u16),
    /// What runs before and after those loops, which is no part of a cycle.
    pub outside_loops: Work,
    /// Whether a value changes IPU without a copy, so that the link's time is too low.
    pub lacks_copies: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct StageLoad {
    pub ipu: Option<u16>,
    pub contents: Contents,
    pub stash_bytes: u128,
    /// This and the next are for one cycle.
    pub work: Work,
    /// Of receiving and sending.
    pub link_seconds: f64,
}

impl StageLoad {
    pub fn seconds(&self) -> f64 {
        self.work.seconds + self.link_seconds
    }
}

impl PipelineLoad {
    /// The entries' names, as `@a, @b`.
    pub fn title(&self, module: &Module) -> String {
        let names = self.entries.iter().map(|&entry| module.symbol(entry).to_string());
        names.collect::<Vec<_>>().join(", ")
    }

    /// What to say after the time of a cycle.
    pub fn proviso(&self) -> &'static str {
        if self.lacks_copies { " before copies are added" } else { "" }
    }

    /// The time of each IPU in a cycle. The stages that have no one IPU are under `None`.
    pub fn ipu_seconds(&self) -> BTreeMap<Option<u16>, f64> {
        let mut ipus = BTreeMap::new();
        self.stages
            .values()
            .for_each(|stage| *ipus.entry(stage.ipu).or_default() += stage.seconds());
        ipus
    }

    /// The first of the slowest IPUs, and its time, which is that of a cycle.
    pub fn bottleneck(&self) -> Option<(Option<u16>, f64)> {
        self.ipu_seconds().into_iter().rev().max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn stage(&mut self, number: Option<u16>) -> &mut StageLoad {
        number.and_then(|number| self.stages.get_mut(&number)).unwrap_or(&mut self.unstaged)
    }
}

/// Fails on a `cost_us` that is no time.
pub(crate) fn pipeline_loads(
    module: &Module,
    analyses: &mut Analyses,
    target: Target,
) -> Result<Vec<PipelineLoad>, Diagnostic> {
    let placements = &*analyses.get::<Placements>(module);
    let (costs, contents) =
        (Costs::new(module, placements, target)?, contents::of_functions(module, placements));
    let calls = cycle::count_calls(module, placements, &costs);
    let mut loads = Vec::new();
    for numbering in placements.numberings() {
        let functions = numbering.functions.iter().copied();
        let functions: Vec<FuncId> =
            functions.filter(|&each| placements.is_reached(each)).collect();
        let stages = numbering.stages.iter();
        let mut load = PipelineLoad {
            entries: functions.iter().copied().filter(|&each| !module.is_private(each)).collect(),
            stages: stages
                .map(|(&number, stage)| {
                    (number, StageLoad { ipu: stage.ipu(), ..StageLoad::default() })
                })
                .collect(),
            ..PipelineLoad::default()
        };
        if load.entries.is_empty() {
            continue;
        }
        for &function in &functions {
            // A callee's ops with no stage are counted at its calls.
            let own = contents[function]
                .iter()
                .filter(|(stage, _)| stage.is_some() || !module.is_private(function));
            own.for_each(|(&stage, &more)| load.stage(stage).contents.add(more));
            let ops = module.walk(module.body(function));
            load.pipelined_loops.extend(ops.filter(|&op| placements.is_pipelined(op)));
            load.lacks_copies |= module.walk(module.body(function)).any(|op| {
                placements.needs(module, op).iter().any(|it| placements.crosses_ipus(function, it))
            });
        }
        let of_loops = load.pipelined_loops.iter().filter_map(|&op| placements.stages(op));
        let of_loops = of_loops
            .map(|range| (range.first, range.last))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let of_all =
            load.stages.keys().next().copied().zip(load.stages.keys().next_back().copied());
        load.overlapped = of_loops.or(of_all).unwrap_or_default();
        cycle::add_work(module, placements, &costs, &functions, &calls, target, &mut load);
        if !load.pipelined_loops.is_empty() {
            let buffers = analyses.get::<Buffers>(module);
            for buffer in functions.iter().flat_map(|&function| &buffers.of(function).buffers) {
                if let Purpose::Stash(stage) = buffer.purpose {
                    load.stage(Some(stage)).stash_bytes += buffer.bytes;
                }
            }
        }
        loads.push(load);
    }
    Ok(loads)
}
