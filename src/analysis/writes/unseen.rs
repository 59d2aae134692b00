//! Finds the writes that matter, given the ops that do.

use rustc_hash::FxHashMap;

use super::Writes;
use crate::analysis::accesses::Part;
use crate::ir::{Module, OpId, ValueId};
use crate::views::{Elements, Root};

/// Each write is handed out a few times at most, so asking about every op takes near-linear time.
pub(in crate::analysis) struct UnseenWrites<'a> {
    module: &'a Module,
    writes: &'a Writes,
    /// How many writers of each list have been handed out.
    taken: FxHashMap<(Root, Option<Part>), usize>,
}

impl<'a> UnseenWrites<'a> {
    pub fn new(module: &'a Module, writes: &'a Writes) -> Self {
        Self { module, writes, taken: FxHashMap::default() }
    }

    /// Whether `op` itself, or its callee, may overwrite a variable or a caller's storage.
    pub fn outlives_function(&self, op: OpId) -> bool {
        let Some(aliases) = self.writes.aliases() else { return false };
        let mut outlives = false;
        aliases.for_each_write(self.module, op, |elements| {
            let is_kept = |&root: &Root| aliases.roots().behind(root).outlives_function;
            outlives |= elements.roots().iter().any(is_kept);
        });
        outlives
    }

    /// Adds to `writers` the ops whose writes `reader` itself may see, unless an earlier reader
    /// has seen them.
    pub fn take_seen_by(&mut self, reader: OpId, writers: &mut Vec<OpId>) {
        let Some(aliases) = self.writes.aliases() else { return };
        aliases.for_each_access(self.module, reader, |_, read| self.take(reader, read, writers));
    }

    /// As [`Self::take_seen_by`], for just one of the values that `reader` reads.
    pub fn take_seen_through(&mut self, reader: OpId, value: ValueId, writers: &mut Vec<OpId>) {
        let Some(aliases) = self.writes.aliases() else { return };
        self.take(reader, aliases.elements(value), writers);
    }

    fn take(&mut self, reader: OpId, elements: &Elements, writers: &mut Vec<OpId>) {
        let Some(index) = &self.writes.index else { return };
        let (roots, positions) = (index.aliases.roots(), &index.aliases.positions);
        for set in roots.read_sets(elements) {
            let born = roots.info(set.root()).born;
            let repeated = positions.outermost_loop_after(self.module, reader, born);
            let end = repeated.map_or(index.position(reader), |op| positions.of(op).last);
            for (part, list) in index.log.writers_near(&set) {
                if !list.is_empty() {
                    let taken = self.taken.entry((set.root(), part)).or_default();
                    let (seen, _) = index.split_at(&list[*taken..], end);
                    writers.extend(seen);
                    *taken += seen.len();
                }
            }
        }
    }
}
