//! Lines up the ops of each region, and divides them into nodes and groups.
//!
//! A **node** is one op, or a run of them that a tie holds together. A **group** is a run of nodes in
//! one stage and on one IPU. Nodes move only within their group.

use std::ops::Range;

use crate::analysis::{Dependences, Placements};
use crate::base::Table;
use crate::graph::Scheduler;
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId};

/// What is brought together first. That can raise a peak, so both are tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gather {
    /// The ops of each stage, and tied ops.
    Stages,
    Nothing,
}

#[derive(Default, PartialEq)]
pub(super) struct Lineup {
    /// Region by region, inner ones first, without terminators.
    pub ops: Vec<OpId>,
    /// Ranges of `ops`.
    pub nodes: Vec<Range<u32>>,
    pub groups: Vec<Group>,
    /// Each with its range of `groups`.
    pub regions: Vec<(RegionId, Range<usize>)>,
}

#[derive(PartialEq)]
pub(super) struct Group {
    pub nodes: Range<u32>,
    pub ipu: Option<u16>,
}

/// A stage and an IPU.
type Place = (Option<u16>, Option<u16>);

pub(super) struct Liner<'a> {
    dependences: &'a Dependences,
    placements: Option<&'a Placements>,
    /// Of ops in their region.
    positions: Table<OpId, Option<u32>>,
}

impl Lineup {
    pub fn regions(&self) -> impl Iterator<Item = RegionId> {
        self.regions.iter().map(|&(region, _)| region)
    }

    pub fn ops_of(&self, node: u32) -> &[OpId] {
        let Range { start, end } = self.nodes[node as usize];
        &self.ops[start as usize..end as usize]
    }
}

impl<'a> Liner<'a> {
    pub fn new(dependences: &'a Dependences, placements: Option<&'a Placements>) -> Self {
        Self { dependences, placements, positions: Table::default() }
    }

    pub fn line_up(&mut self, module: &Module, function: FuncId, gather: Gather) -> Lineup {
        let mut lineup = Lineup::default();
        for end in module.walk(module.body(function)).filter(|&op| module.kind(op).is_terminator())
        {
            let (region, first_group) = (module.region_of(end), lineup.groups.len());
            let line = self.line(module, region, gather);
            self.divide(module, &line, &mut lineup);
            lineup.regions.push((region, first_group..lineup.groups.len()));
        }
        lineup
    }

    /// A valid order of a region's ops, each with its place.
    fn line(&mut self, module: &Module, region: RegionId, gather: Gather) -> Vec<(OpId, Place)> {
        let ops = module.ops_before_terminator(region);
        if self.placements.is_none() && !module.has_constraints() {
            return ops.into_iter().map(|op| (op, (None, None))).collect();
        }
        let graph = self.dependences.among(&ops, &mut self.positions);
        // An op with no place goes with its earliest user, or else with the op before it.
        let own: Vec<Option<Place>> = ops.iter().map(|&op| self.place(module, op)).collect();
        let mut wanted = own.clone();
        for node in graph.nodes().rev() {
            for &earlier in
                graph.predecessors(node).iter().filter(|&&each| own[each as usize].is_none())
            {
                let places = [wanted[earlier as usize], wanted[node as usize]];
                wanted[earlier as usize] = places.into_iter().flatten().min();
            }
        }
        let mut last = (None, None);
        let places: Vec<Place> = wanted
            .into_iter()
            .map(|place| {
                last = place.unwrap_or(last);
                last
            })
            .collect();
        let entry = |node: u32| (ops[node as usize], places[node as usize]);
        if gather == Gather::Nothing {
            return graph.nodes().map(entry).collect();
        }
        let priority = |node: u32| {
            let leader = self.leaders(module, ops[node as usize]).min();
            (places[node as usize], leader.unwrap_or(node))
        };
        Scheduler::new(&graph, priority).map(entry).collect()
    }

    fn place(&self, module: &Module, op: OpId) -> Option<Place> {
        let placements = self.placements.filter(|_| !module.is_placeless(op))?;
        let is_copy = module.kind(op) == OpKind::IpuCopy;
        let ipu = if is_copy { Some(module.copy_source(op, 0)) } else { placements.of(op).ipu };
        let place = (placements.stages(op).map(|stages| stages.first), ipu);
        (place != (None, None)).then_some(place)
    }

    /// The positions of the ops that `op` is tied to.
    fn leaders(&self, module: &Module, op: OpId) -> impl Iterator<Item = u32> {
        let ties = module.after(op).iter().filter(|constraint| constraint.tied);
        ties.filter_map(|tie| self.positions[module.producer(tie.value)?])
    }

    fn divide(&mut self, module: &Module, line: &[(OpId, Place)], lineup: &mut Lineup) {
        // For each op, the last that must be in its node.
        let mut reaches: Vec<u32> = (0..line.len() as u32).collect();
        for (position, &(op, _)) in (0..).zip(line).filter(|_| module.has_constraints()) {
            self.positions[op] = Some(position);
            self.leaders(module, op).for_each(|leader| reaches[leader as usize] = position);
        }
        let (mut reach, mut open) = (None, None);
        for ((position, &(op, place)), own_reach) in (0..).zip(line).zip(reaches) {
            let (next_op, next_node) = (lineup.ops.len() as u32, lineup.nodes.len() as u32);
            if reach < Some(position) {
                if open.replace(place) != Some(place) {
                    lineup.groups.push(Group { nodes: next_node..next_node, ipu: place.1 });
                }
                lineup.groups.last_mut().expect("one is open").nodes.end += 1;
                lineup.nodes.push(next_op..next_op);
            }
            lineup.nodes.last_mut().expect("one is open").end += 1;
            lineup.ops.push(op);
            reach = reach.max(Some(own_reach));
        }
    }
}
