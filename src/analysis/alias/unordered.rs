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
    reached_from: Table<OpId, Option<OpId>>,
    frontier: VecDeque<OpId>,
}

impl AliasAnalysis {
    /// Conflicts that would leave none unordered if each got an `after`.
    ///
    /// `most_steps` bounds the work for each conflict. Below `usize::MAX`, the time is near-linear,
    /// and the answer may hold pairs that need no `after`.
    pub(crate) fn unordered_conflicts(&self, module: &Module, most_steps: usize) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        self.for_each_conflict(module, most_steps, |pair| {
            if [pair.earlier, pair.later].iter().all(|&op| !module.results(op).is_empty()) {
                conflicts.push(pair);
            }
        });
        let position = |op| self.positions.of(op).first;
        conflicts.sort_by_key(|pair| (position(pair.later), position(pair.earlier)));

        let dependences = Dependences::of_data_and_after(module);
        let (mended, reached_from, frontier) = Default::default();
        let mut search = Search { aliases: self, dependences, mended, reached_from, frontier };
        let mut unordered = Vec::new();
        for pairs in conflicts.chunk_by(|a, b| a.later == b.later) {
            let (later, least) = (pairs[0].later, position(pairs[0].earlier));
            search.frontier.clear();
            search.frontier.push_back(later);
            for &pair in pairs.iter().rev() {
                if !search.reaches(pair, least, most_steps) {
                    search.mended[later].push(pair.earlier);
                    search.reached_from[pair.earlier] = Some(later);
                    search.frontier.push_back(pair.earlier);
                    unordered.push(pair);
                }
            }
        }
        unordered
    }
}

impl Search<'_> {
    /// Looks no further back than the position `least`.
    fn reaches(
        &mut self,
        Conflict { earlier, later, .. }: Conflict,
        least: u32,
        most_steps: usize,
    ) -> bool {
        let mut steps = 0;
        while self.reached_from[earlier] != Some(later) {
            let Some(op) = self.frontier.pop_front().filter(|_| steps < most_steps) else {
                return false;
            };
            let before = self.dependences.stated_predecessors(op).iter().chain(&self.mended[op]);
            for &next in before.take(if op == later { usize::MAX } else { most_steps }) {
                steps += 1;
                let is_near = self.aliases.positions.of(next).first >= least;
                if is_near && self.reached_from[next].replace(later) != Some(later) {
                    self.frontier.push_back(next);
                }
            }
        }
        true
    }
}
