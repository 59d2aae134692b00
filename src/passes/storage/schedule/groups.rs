//! Orders each group of a lineup by the buffers that its nodes make and hold on its IPU.

use super::Orders;
use super::lineup::Lineup;
use crate::analysis::{Dependences, FunctionBuffers, MemoryUse, Purpose};
use crate::base::{Budget, Table};
use crate::graph::Pressure;
use crate::ir::{FuncId, Module, OpId, RegionId};

pub(super) struct Planner<'a> {
    dependences: &'a Dependences,
    search: Budget,
    /// Terminators have none.
    nodes: Table<OpId, Option<Node>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    group: u32,
    /// Within the group.
    index: u32,
}

/// The buffers of a site, which are freed together.
#[derive(Clone, Copy, Default)]
struct Site {
    region: Option<RegionId>,
    bytes: i64,
    ipu: Option<u16>,
    maker: Option<Node>,
    last_holder: Option<Node>,
    outlives_region: bool,
    /// Among those that its last group frees.
    number: Option<u32>,
}

/// What [`Pressure::new`] takes.
#[derive(Default)]
struct Problem {
    made: Vec<i64>,
    sizes: Vec<i64>,
    holds: Vec<(u32, u32)>,
}

impl<'a> Planner<'a> {
    pub fn new(dependences: &'a Dependences, search: Budget) -> Self {
        Self { dependences, search, nodes: Table::default() }
    }

    /// Sets the order of each region of a function. `callees` has the functions that it calls.
    pub fn order(
        &mut self,
        module: &Module,
        lineup: &Lineup,
        buffers: &FunctionBuffers,
        callees: &Table<FuncId, MemoryUse>,
        orders: &mut Orders,
    ) {
        for (group, each) in (0..).zip(&lineup.groups) {
            for (index, node) in (0..).zip(each.nodes.clone()) {
                lineup
                    .ops_of(node)
                    .iter()
                    .for_each(|&op| self.nodes[op] = Some(Node { group, index }));
            }
        }
        let mut problems = self.problems(module, lineup, buffers);
        for (op, callee) in lineup.ops.iter().filter_map(|&op| Some((op, module.callee(op)?))) {
            let ipu = self.nodes[op].and_then(|node| lineup.groups[node.group as usize].ipu);
            let added =
                [None, Some(ipu.unwrap_or(0))].map(|ipu| callees[callee].added_by_call.get(&ipu));
            let bytes = added.into_iter().flatten().map(|peak| peak.bytes() - peak.weights).sum();
            self.add_scratch(op, size(bytes), &mut problems);
        }
        for (region, groups) in &lineup.regions {
            orders[*region].clear();
            let mut highest = 0;
            for group in groups.clone() {
                let Problem { made, sizes, holds } = std::mem::take(&mut problems[group]);
                let pressure = Pressure::new(made, self.edges(lineup, group), sizes, holds);
                let (order, peak) = pressure.best_order(&mut self.search);
                let first = lineup.groups[group].nodes.start;
                orders[*region]
                    .extend(order.into_iter().flat_map(|index| lineup.ops_of(first + index)));
                highest = peak.max(highest);
            }
            if let Some(parent) = module.parent(module.terminator(*region)) {
                self.add_scratch(parent, size(highest as u128), &mut problems);
            }
        }
    }

    /// Adds storage that is live only while an op runs.
    fn add_scratch(&self, op: OpId, bytes: i64, problems: &mut [Problem]) {
        let Some(Node { group, index }) = self.nodes[op] else { return };
        let problem = &mut problems[group as usize];
        problem.made[index as usize] += bytes;
        problem.holds.push((problem.sizes.len() as u32, index));
        problem.sizes.push(bytes);
    }

    fn edges(&self, lineup: &Lineup, group: usize) -> Vec<(u32, u32)> {
        let mut edges = Vec::new();
        for (index, node) in (0..).zip(lineup.groups[group].nodes.clone()) {
            let earlier =
                lineup.ops_of(node).iter().flat_map(|&op| self.dependences.predecessors(op));
            let earlier = earlier.filter_map(|op| self.nodes[op]);
            let within = earlier.filter(|each| each.group as usize == group && each.index != index);
            edges.extend(within.map(|each| (each.index, index)));
        }
        edges
    }

    fn problems(
        &self,
        module: &Module,
        lineup: &Lineup,
        function: &FunctionBuffers,
    ) -> Vec<Problem> {
        let made = lineup.groups.iter().map(|group| vec![0; group.nodes.len()]);
        let mut problems: Vec<Problem> =
            made.map(|made| Problem { made, ..Problem::default() }).collect();
        let is_on = |node: &Node, ipu: Option<u16>| {
            lineup.groups[node.group as usize].ipu.unwrap_or(0) == ipu.unwrap_or(0)
        };
        let (mut sites, body) =
            (vec![Site::default(); function.sites as usize], lineup.regions().last());
        for buffer in function.buffers.iter().filter(|buffer| buffer.purpose != Purpose::Weight) {
            let (site, op) = (&mut sites[buffer.site as usize], buffer.born.op());
            let (maker, bytes) = (op.and_then(|op| self.nodes[op]), size(buffer.bytes));
            site.region = site.region.or(op.map(|op| module.region_of(op))).or(body);
            (site.bytes, site.ipu, site.maker) = (site.bytes + bytes, buffer.ipu, maker);
            if let Some(Node { group, index }) = maker.filter(|maker| is_on(maker, buffer.ipu)) {
                problems[group as usize].made[index as usize] += bytes;
            }
        }
        let mut holds = Vec::with_capacity(function.holds.len());
        for &(number, moment) in &function.holds {
            let site = &mut sites[number as usize];
            let holder = moment
                .op()
                .zip(site.region)
                .and_then(|(op, region)| module.ancestor_in(op, region));
            match holder.map(|op| self.nodes[op]) {
                Some(Some(node)) => {
                    site.last_holder = site.last_holder.max(Some(node));
                    holds.push((number, node));
                }
                Some(None) => site.outlives_region = true,
                None => {}
            }
        }
        // What nothing uses is freed as soon as it is made.
        for (number, site) in (0..).zip(&mut sites).filter(|(_, site)| site.last_holder.is_none()) {
            site.last_holder = site.maker;
            holds.extend(site.maker.map(|maker| (number, maker)));
        }
        for (number, node) in holds {
            let (site, problem) = (&mut sites[number as usize], &mut problems[node.group as usize]);
            let dies_here = !site.outlives_region
                && site.last_holder.is_some_and(|last| last.group == node.group);
            if dies_here && is_on(&node, site.ipu) {
                let buffer = *site.number.get_or_insert(problem.sizes.len() as u32);
                problem
                    .sizes
                    .extend((buffer as usize == problem.sizes.len()).then_some(site.bytes));
                problem.holds.push((buffer, node.index));
            }
        }
        problems
    }
}

/// Small enough that no sum overflows. The memory analysis has the last word anyway.
fn size(bytes: u128) -> i64 {
    bytes.min(1 << 36) as i64
}
