//! Groups a trace's items into blocks, the runs that no cut may divide, and prices the cuts.

use std::collections::BTreeMap;

use super::partition::Problem;
use super::trace::{Bond, Trace};
use crate::base::{Diagnostic, count};
use crate::ir::{Module, OpId};

pub(super) struct Blocks {
    pub of_item: Vec<usize>,
    pub problem: Problem,
}

/// The lowest and the highest of some positions.
#[derive(Clone, Copy)]
struct Extent {
    first: usize,
    last: usize,
}

fn extend(extent: &mut Option<Extent>, position: usize) {
    let Extent { first, last } = extent.unwrap_or(Extent { first: position, last: position });
    *extent = Some(Extent { first: first.min(position), last: last.max(position) });
}

/// A trace with its items in the order in which they are cut.
struct Line<'a> {
    module: &'a Module,
    trace: &'a Trace,
    items: &'a [usize],
    positions: Vec<usize>,
}

impl Blocks {
    /// Fails, saying why, unless there is a way to cut this order of the items into `parts`.
    pub fn new(
        module: &Module,
        trace: &Trace,
        order: &[usize],
        parts: usize,
    ) -> Result<Self, Diagnostic> {
        let line = Line::new(module, trace, order);
        let extents = line.extents();
        let bonds = line.bonds(&extents);
        let block_at = number_blocks(trace.items.len(), &bonds);
        let blocks = block_at.last().map_or(0, |last| last + 1);
        if blocks < parts {
            return Err(line.too_few_blocks(blocks, parts, &bonds));
        }
        let of_item: Vec<usize> =
            line.positions.iter().map(|&position| block_at[position]).collect();
        let starts = line.allowed_starts(&block_at, parts, &bonds)?;
        let weighed = trace.uses.iter().filter(|&&(datum, _)| trace.data[datum].is_weight);
        let mut weights: Vec<_> = weighed.map(|&(datum, item)| (of_item[item], datum)).collect();
        weights.sort_unstable();
        weights.dedup();
        let problem = Problem {
            crossing: crossing_bytes(trace, &extents, &block_at, blocks),
            bytes: trace.data.iter().map(|datum| datum.bytes).collect(),
            weights,
            starts,
        };
        Ok(Self { of_item, problem })
    }
}

impl<'a> Line<'a> {
    fn new(module: &'a Module, trace: &'a Trace, items: &'a [usize]) -> Self {
        let mut positions = vec![0; items.len()];
        items.iter().enumerate().for_each(|(position, &item)| positions[item] = position);
        Self { module, trace, items, positions }
    }

    /// For each datum, from where it is made or first used to where it is last used.
    fn extents(&self) -> Vec<Option<Extent>> {
        let mut extents = vec![None; self.trace.data.len()];
        for (datum, item) in self.trace.touches() {
            extend(&mut extents[datum], self.positions[item]);
        }
        extents
    }

    /// The runs of positions that must be on one IPU.
    fn bonds(&self, extents: &[Option<Extent>]) -> Vec<(Extent, Bond)> {
        let mut bonds = self.storage_bonds(extents);
        for &(one, other, bond) in &self.trace.bonds {
            let (one, other) = (self.positions[one], self.positions[other]);
            bonds.push((Extent { first: one.min(other), last: one.max(other) }, bond));
        }
        let mut stages = BTreeMap::new();
        for (item, &position) in self.trace.items.iter().zip(&self.positions) {
            item.stage
                .into_iter()
                .for_each(|stage| extend(stages.entry(stage).or_default(), position));
        }
        bonds.extend(
            stages.into_iter().filter_map(|(stage, extent)| Some((extent?, Bond::Stage(stage)))),
        );
        bonds
    }

    /// A variable's storage stays put from its first use to its last, and any other until its last
    /// write.
    fn storage_bonds(&self, extents: &[Option<Extent>]) -> Vec<(Extent, Bond)> {
        let Trace { data, writes, .. } = self.trace;
        let buffer_of = self.trace.buffers();
        let mut of_buffers = vec![None; data.len()];
        for (&buffer, extent) in buffer_of.iter().zip(extents) {
            let ends = extent.iter().flat_map(|extent| [extent.first, extent.last]);
            ends.for_each(|position| extend(&mut of_buffers[buffer], position));
        }
        let variables = data.iter().zip(&buffer_of).filter_map(|(datum, &buffer)| {
            let variable = datum.variable(self.module)?;
            Some((of_buffers[buffer]?, Bond::Variable(variable)))
        });
        let written = writes.iter().filter_map(|&(datum, item)| {
            let extent = Extent { last: self.positions[item], ..of_buffers[buffer_of[datum]]? };
            Some((extent, Bond::Overwritten(data[datum].value?)))
        });
        written.chain(variables).collect()
    }

    /// For each part, the lowest and highest block that it may start at. One more entry ends the
    /// last.
    fn allowed_starts(
        &self,
        block_at: &[usize],
        parts: usize,
        bonds: &[(Extent, Bond)],
    ) -> Result<Vec<[usize; 2]>, Diagnostic> {
        let blocks = block_at.last().map_or(0, |last| last + 1);
        let mut starts: Vec<[usize; 2]> =
            (0..=parts).map(|part| [part, blocks - (parts - part)]).collect();
        (starts[0], starts[parts]) = ([0, 0], [blocks, blocks]);
        // The lowest IPU of an item so far, and the position that has set it.
        let (mut floor, mut setter) = (0, 0);
        for (position, &item) in self.items.iter().enumerate() {
            let (allowed, block) = (&self.trace.items[item].allowed, block_at[position]);
            let (lowest, highest) = (usize::from(*allowed.start()), usize::from(*allowed.end()));
            if lowest >= parts {
                let why = format!("written placement puts this op on IPU {lowest} or later");
                return Err(self.cannot_split(position, parts, &why));
            }
            if lowest > floor {
                (floor, setter) = (lowest, position);
            }
            if highest < floor {
                let why =
                    format!("written placement puts this op on IPU {highest}, after IPU {floor}");
                let note = self.module.span(self.op_at(setter));
                return Err(self
                    .cannot_split(position, parts, &why)
                    .with_note(note, format!("IPU {floor} is reached here")));
            }
            starts[lowest][1] = starts[lowest][1].min(block);
            if highest + 1 < parts {
                starts[highest + 1][0] = starts[highest + 1][0].max(block + 1);
            }
        }
        for part in 1..=parts {
            starts[part][0] = starts[part][0].max(starts[part - 1][0] + 1);
            if starts[part][0] > starts[part][1] {
                return Err(self.no_room(block_at, starts[part][1], part, parts, bonds));
            }
        }
        for part in (1..parts).rev() {
            starts[part][1] = starts[part][1].min(starts[part + 1][1] - 1);
        }
        Ok(starts)
    }

    fn no_room(
        &self,
        block_at: &[usize],
        block: usize,
        part: usize,
        parts: usize,
        bonds: &[(Extent, Bond)],
    ) -> Diagnostic {
        let position = block_at.partition_point(|&other| other < block).min(block_at.len() - 1);
        let why = format!(
            "written placement leaves no place to cut between IPU {} and IPU {part}",
            part - 1
        );
        let inside = bonds.iter().filter(|(extent, _)| block_at[extent.first] == block);
        self.with_longest_bond(self.cannot_split(position, parts, &why), inside)
    }

    fn too_few_blocks(&self, blocks: usize, parts: usize, bonds: &[(Extent, Bond)]) -> Diagnostic {
        let why = match self.items.len() {
            ops if ops < parts => format!("it has only {} to place", count(ops, "op")),
            _ => format!("ops that must stay together leave at most {}", count(blocks, "part")),
        };
        let error = self.refusal(parts, &why).at(self.module.function_span(self.trace.entry));
        self.with_longest_bond(error, bonds.iter().filter(|_| self.items.len() >= parts))
    }

    fn with_longest_bond<'b>(
        &self,
        error: Diagnostic,
        bonds: impl Iterator<Item = &'b (Extent, Bond)>,
    ) -> Diagnostic {
        let module = self.module;
        let spanning = bonds.filter(|(extent, _)| extent.last > extent.first);
        let Some((extent, bond)) = spanning.max_by_key(|(extent, _)| extent.last - extent.first)
        else {
            return error;
        };
        let why = match *bond {
            Bond::Variable(value) => format!("they share the variable `%{}`", module.name(value)),
            Bond::Overwritten(value) => format!("`%{}` is overwritten", module.name(value)),
            Bond::Carried(value) => format!("the next iteration needs `%{}`", module.name(value)),
            Bond::HandedOn(value) => format!("a loop hands on `%{}`", module.name(value)),
            Bond::Condition(value) => {
                format!("the next iteration waits for `%{}`", module.name(value))
            }
            Bond::Stream => "a loop uses one stream in both".to_owned(),
            Bond::Stage(stage) => format!("both are in stage {stage}"),
            Bond::Branch => "an `if` is not split".to_owned(),
        };
        let (first, last) = (self.op_at(extent.first), self.op_at(extent.last));
        let note =
            format!("{} stays with {}, as {why}", module.describe(last), module.describe(first));
        error.with_note(module.span(last), note)
    }

    fn cannot_split(&self, position: usize, parts: usize, why: &str) -> Diagnostic {
        self.module.error(self.op_at(position), self.refusal(parts, why).message)
    }

    fn refusal(&self, parts: usize, why: &str) -> Diagnostic {
        let entry = self.module.symbol(self.trace.entry);
        Diagnostic::error(format!("cannot split `{entry}` over {}: {why}", count(parts, "IPU")))
    }

    fn op_at(&self, position: usize) -> OpId {
        self.trace.items[self.items[position]].op
    }
}

/// The block of each position.
fn number_blocks(positions: usize, bonds: &[(Extent, Bond)]) -> Vec<usize> {
    let mut reaches = vec![0; positions];
    bonds
        .iter()
        .for_each(|(extent, _)| reaches[extent.first] = reaches[extent.first].max(extent.last));
    let (mut block, mut reach) = (0, 0);
    let number = |position: usize| {
        block += usize::from(position > reach);
        reach = reach.max(reaches[position]);
        block
    };
    (0..positions).map(number).collect()
}

/// The bytes that are live across the start of each block, and across the end of the last.
fn crossing_bytes(
    trace: &Trace,
    extents: &[Option<Extent>],
    block_at: &[usize],
    blocks: usize,
) -> Vec<u128> {
    let (mut born, mut dead) = (vec![0; blocks + 1], vec![0; blocks + 1]);
    for (datum, extent) in trace.data.iter().zip(extents) {
        if let Some(extent) = extent.filter(|_| !datum.is_everywhere) {
            born[block_at[extent.first] + 1] += datum.bytes;
            dead[block_at[extent.last] + 1] += datum.bytes;
        }
    }
    let mut live = 0;
    let step = |(born, dead): (u128, u128)| {
        live = live + born - dead;
        live
    };
    born.into_iter().zip(dead).map(step).collect()
}
