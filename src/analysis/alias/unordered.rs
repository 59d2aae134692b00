//! Finds the conflicts that the text leaves unordered: neither data nor `after` leads from the
//! earlier op to the later. An op without results cannot be named, and counts as ordered.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::analysis::{AliasAnalysis, Conflict, Dependences};
use crate::base::Table;
use crate::ir::{Module, OpId};

/// A search back from one op, which goes only as far as each question needs.
struct Search<'a> {
    aliases: &'a AliasAnalysis,
    dependences: Dependences,
    /// The conflicts found so far count as ordered from then on.
    mended: Table<OpId, SmallVec<[OpId; 2]>>,
    most_steps: usize,
    /// The number of the search in hand, and of the last that reached each op.
    count: u32,
    reached_by: Table<OpId, u32>,
    frontier: VecDeque<OpId>,
    unordered: Vec<Conflict>,
}

/// Conflicts are settled in batches, since there may be one for each pair of ops.
const BATCH: usize = 1 << 16;

impl AliasAnalysis {
    /// Conflicts that would leave none unordered if each got an `after`. It takes near-linear time,
    /// and so may give pairs that need none.
    pub(crate) fn possibly_unordered(&self, module: &Module) -> Vec<Conflict> {
        const MOST_STEPS: usize = 512;
        self.unordered_within(module, MOST_STEPS, usize::MAX)
    }

    /// The conflicts that are unordered. It stops looking once it has found `enough`.
    pub(crate) fn unordered(&self, module: &Module, enough: usize) -> Vec<Conflict> {
        if self.possibly_unordered(module).is_empty() {
            return Vec::new();
        }
        self.unordered_within(module, usize::MAX, enough)
    }

    /// `most_steps` bounds the work for each conflict.
    fn unordered_within(&self, module: &Module, most_steps: usize, enough: usize) -> Vec<Conflict> {
        let dependences = Dependences::of_data_and_after(module);
        let (mended, reached_by, frontier, unordered) = Default::default();
        let mut search = Search {
            aliases: self,
            dependences,
            most_steps,
            mended,
            count: 0,
            reached_by,
            frontier,
            unordered,
        };
        let mut batch: Vec<Conflict> = Vec::new();
        self.for_each_conflict(module, most_steps, |pair| {
            if batch.len() >= BATCH && batch.last().is_some_and(|last| last.later != pair.later) {
                search.settle(&mut batch);
            }
            let is_named = |op| !module.results(op).is_empty();
            if is_named(pair.earlier) && is_named(pair.later) && search.unordered.len() < enough {
                batch.push(pair);
            }
        });
        search.settle(&mut batch);
        search.unordered
    }
}

impl Search<'_> {
    fn position(&self, op: OpId) -> u32 {
        self.aliases.positions.of(op).first
    }

    /// Empties a batch, and notes those in it that nothing orders.
    fn settle(&mut self, batch: &mut Vec<Conflict>) {
        batch.sort_by_key(|pair| (self.position(pair.later), self.position(pair.earlier)));
        for pairs in batch.chunk_by(|a, b| a.later == b.later) {
            let (later, least) = (pairs[0].later, self.position(pairs[0].earlier));
            self.count += 1;
            self.frontier.clear();
            self.frontier.push_back(later);
            for &pair in pairs.iter().rev() {
                if !self.reaches(pair, least) {
                    self.mended[later].push(pair.earlier);
                    self.reached_by[pair.earlier] = self.count;
                    self.frontier.push_back(pair.earlier);
                    self.unordered.push(pair);
                }
            }
        }
        batch.clear();
    }

    /// Looks no further back than the position `least`.
    fn reaches(&mut self, Conflict { earlier, later, .. }: Conflict, least: u32) -> bool {
        let (mut steps, most_steps) = (0, self.most_steps);
        while self.reached_by[earlier] != self.count {
            let Some(op) = self.frontier.pop_front().filter(|_| steps < most_steps) else {
                return false;
            };
            let before = self.dependences.stated_predecessors(op).iter().chain(&self.mended[op]);
            for &next in before.take(if op == later { usize::MAX } else { most_steps }) {
                steps += 1;
                let is_near = self.aliases.positions.of(next).first >= least;
                if is_near && self.reached_by[next] != self.count {
                    self.reached_by[next] = self.count;
                    self.frontier.push_back(next);
                }
            }
        }
        true
    }
}
