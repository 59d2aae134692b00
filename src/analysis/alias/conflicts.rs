//! Finds the pairs of accesses whose order matters: they overlap, and one of them is a write.
//!
//! One scan of the text remembers, for each distinct set of elements, its last writer and the
//! readers since. A write forgets the sets that it covers. So a pair that is left out is always
//! ordered through pairs that are reported.

use smallvec::SmallVec;

use super::Access;
use crate::analysis::AliasAnalysis;
use crate::base::Table;
use crate::elements::{Root, SetId, SetIndex, Strided};
use crate::ir::{Module, OpId};

/// Two ops that must keep their order.
#[derive(Clone, Copy)]
pub(crate) struct Conflict {
    /// The ops that access the storage, each with how. The earlier comes first.
    pub accesses: [(OpId, Access); 2],
    /// The ops of one region that are or hold those two.
    pub earlier: OpId,
    pub later: OpId,
}

#[derive(Default)]
struct Version {
    writer: Option<OpId>,
    readers: SmallVec<[OpId; 2]>,
}

struct Scan<'a, F> {
    module: &'a Module,
    aliases: &'a AliasAnalysis,
    most_steps: usize,
    report: F,
    index: SetIndex,
    versions: Table<SetId, Version>,
}

impl AliasAnalysis {
    /// Reports conflicts in the order of their later access.
    ///
    /// An access that would take more than `most_steps` is treated as a write of its whole root.
    /// That reports some pairs that do not conflict, but bounds the average number for an access.
    pub(crate) fn for_each_conflict(
        &self,
        module: &Module,
        most_steps: usize,
        report: impl FnMut(Conflict),
    ) {
        let mut is_written = Table::<Root, bool>::default();
        for op in module.walk_all() {
            self.for_each_access(module, op, |access, elements| {
                if access == Access::Write {
                    elements
                        .roots()
                        .into_iter()
                        .for_each(|root| is_written[self.roots.site(root)] = true);
                }
            });
        }
        let (index, versions) = Default::default();
        let mut scan = Scan { module, aliases: self, most_steps, report, index, versions };
        for op in module.walk_all() {
            self.for_each_access(module, op, |access, elements| {
                let sets = match access {
                    Access::Read => self.roots.reach(elements),
                    Access::Write => self.roots.footprint(elements),
                };
                sets.iter()
                    .filter(|set| is_written[set.root()])
                    .for_each(|set| scan.access(op, access, set));
            });
        }
    }
}

impl<F: FnMut(Conflict)> Scan<'_, F> {
    fn access(&mut self, op: OpId, access: Access, set: &Strided) {
        let overlapping = self.index.overlapping(set, &mut { self.most_steps });
        let lasting_readers = |&id: &SetId| match access {
            Access::Write if !set.plainly_contains(&self.index[id]) => {
                self.versions[id].readers.len()
            }
            _ => 0,
        };
        match overlapping
            .filter(|ids| ids.iter().map(lasting_readers).sum::<usize>() <= self.most_steps)
        {
            Some(ids) => self.follow(op, access, set, &ids),
            None => {
                let (whole, ids) =
                    (self.aliases.roots.whole(set.root()), self.index.of_root(set.root()));
                self.index.clear(set.root());
                self.follow(op, Access::Write, &whole, &ids);
            }
        }
    }

    fn follow(&mut self, op: OpId, access: Access, set: &Strided, overlapping: &[SetId]) {
        let own = self.index.intern(set);
        for &id in overlapping {
            let Version { writer, readers } = &self.versions[id];
            let readers = if access == Access::Write { &readers[..] } else { &[] }.iter();
            let before = writer
                .map(|op| (op, Access::Write))
                .into_iter()
                .chain(readers.map(|&op| (op, Access::Read)));
            for first in before {
                if let Some((earlier, later)) =
                    self.aliases.positions.siblings(self.module, first.0, op)
                {
                    (self.report)(Conflict { accesses: [first, (op, access)], earlier, later });
                }
            }
            if access == Access::Write && id != own && set.plainly_contains(&self.index[id]) {
                self.index.remove(id);
            }
        }
        let version = &mut self.versions[own];
        match access {
            Access::Write => *version = Version { writer: Some(op), readers: SmallVec::new() },
            Access::Read if version.readers.last() == Some(&op) => {}
            Access::Read => version.readers.push(op),
        }
    }
}
