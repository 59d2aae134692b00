//! Groups a line of items into blocks, the runs that no cut may divide, and says why if there are too few.

use std::collections::BTreeMap;

use super::trace::{Bond, Trace};
use crate::base::{Diagnostic, count};
use crate::ir::{Module, OpId};

/// The lowest and the highest of some positions.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub first: usize,
    pub last: usize,
}

pub(super) fn extend(extent: &mut Option<Extent>, position: usize) {
    let Extent { first, last } = extent.unwrap_or(Extent { first: position, last: position });
    *extent = Some(Extent { first: first.min(position), last: last.max(position) });
}

/// A trace with its items in the order in which they are cut.
pub(super) struct Line<'a> {
    module: &'a Module,
    pub trace: &'a Trace,
    pub items: Vec<usize>,
    /// By item.
    pub positions: Vec<usize>,
    /// By item. It is empty unless the line is folded.
    pub goes_back: Vec<bool>,
    /// By position.
    pub block_at: Vec<usize>,
    /// The runs of positions that must be on one IPU.
    bonds: Vec<(Extent, Bond)>,
}

impl<'a> Line<'a> {
    /// Only the bonds that `hold` count.
    pub fn new(
        module: &'a Module,
        trace: &'a Trace,
        (items, goes_back): (Vec<usize>, Vec<bool>),
        hold: impl Fn(Bond) -> bool,
    ) -> Self {
        let (positions, mut bonds) = (super::order::positions(&items), Vec::new());
        for &(one, other, bond) in trace.bonds.iter().filter(|each| hold(each.2)) {
            let (one, other) = (positions[one], positions[other]);
            bonds.push((Extent { first: one.min(other), last: one.max(other) }, bond));
        }
        let mut stages = BTreeMap::new();
        for (item, &position) in trace.items.iter().zip(&positions) {
            item.stage
                .into_iter()
                .for_each(|stage| extend(stages.entry(stage).or_default(), position));
        }
        bonds.extend(
            stages.into_iter().filter_map(|(stage, extent)| Some((extent?, Bond::Stage(stage)))),
        );
        Self {
            module,
            trace,
            block_at: number_blocks(items.len(), &bonds),
            items,
            positions,
            goes_back,
            bonds,
        }
    }

    pub fn blocks(&self) -> usize {
        self.block_at.last().map_or(0, |last| last + 1)
    }

    pub fn block_of(&self, item: usize) -> usize {
        self.block_at[self.positions[item]]
    }

    pub fn is_back(&self, item: usize) -> bool {
        self.goes_back.get(item) == Some(&true)
    }

    /// The op of a block that takes longest, and the number of its ops.
    pub fn slowest_in(&self, block: usize) -> (OpId, usize) {
        let [first, end] =
            [block, block + 1].map(|block| self.block_at.partition_point(|&each| each < block));
        let items = self.items[first..end].iter().rev().map(|&item| &self.trace.items[item]);
        (
            items.max_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("no block is empty").op,
            end - first,
        )
    }

    /// Adds a note on what holds a block together.
    pub fn with_bond_of(&self, block: usize, diagnostic: Diagnostic) -> Diagnostic {
        let inside = self.bonds.iter().filter(|(extent, _)| self.block_at[extent.first] == block);
        self.with_longest_bond(diagnostic, inside)
    }

    /// For each part, the lowest and highest block that it may start at. One more entry ends the
    /// last. Fails, saying why, unless there is a way to cut the line into `parts`.
    pub fn allowed_starts(&self, parts: usize) -> Result<Vec<[usize; 2]>, Diagnostic> {
        let (block_at, blocks) = (&self.block_at, self.blocks());
        if blocks < parts {
            return Err(self.too_few_blocks(parts));
        }
        let mut starts = self.free_starts(parts);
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
                return Err(self.no_room(starts[part][1], part, parts));
            }
        }
        for part in (1..parts).rev() {
            starts[part][1] = starts[part][1].min(starts[part + 1][1] - 1);
        }
        Ok(starts)
    }

    /// As [`Self::allowed_starts`], if nothing were placed.
    pub fn free_starts(&self, parts: usize) -> Vec<[usize; 2]> {
        let blocks = self.blocks();
        let mut starts: Vec<_> = (0..=parts).map(|part| [part, blocks - (parts - part)]).collect();
        (starts[0], starts[parts]) = ([0, 0], [blocks, blocks]);
        starts
    }

    fn no_room(&self, block: usize, part: usize, parts: usize) -> Diagnostic {
        let position =
            self.block_at.partition_point(|&other| other < block).min(self.items.len() - 1);
        let why = format!(
            "written placement leaves no place to cut between IPU {} and IPU {part}",
            part - 1
        );
        self.with_bond_of(block, self.cannot_split(position, parts, &why))
    }

    fn too_few_blocks(&self, parts: usize) -> Diagnostic {
        let why = match self.items.len() {
            ops if ops < parts => format!("it has only {} to place", count(ops, "op")),
            _ => format!(
                "ops that must stay together leave at most {}",
                count(self.blocks(), "part")
            ),
        };
        let error = self.refusal(parts, &why).at(self.module.function_span(self.trace.entry));
        self.with_longest_bond(error, self.bonds.iter().filter(|_| self.items.len() >= parts))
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
            Bond::Variable(value) | Bond::Rearranged(value) => {
                format!("they share the variable `%{}`", module.name(value))
            }
            Bond::Constant(value) => format!("they share the weight `%{}`", module.name(value)),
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
