//! Finds the pairs of accesses whose order matters: they overlap, and one of them is a write.
//!
//! One scan of the text logs each part's last writer and the readers since. A write removes the
//! parts that it covers. So a pair that is left out is always ordered through pairs that are
//! reported.

use smallvec::smallvec;

use crate::analysis::accesses::{AccessLog, Accesses, Part, Parts, push_once};
use crate::analysis::{Access, AliasAnalysis};
use crate::base::{Budget, OutOfBudget, Table};
use crate::elements::{Root, Strided};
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

/// Reports conflicts in the order of their later access, and says whether all are real.
///
/// An access that the budget does not cover counts as a write of its whole root. That reports some
/// pairs that do not conflict, but keeps their number linear.
pub(crate) fn for_each_conflict(
    module: &Module,
    aliases: &AliasAnalysis,
    budget: Budget,
    report: impl FnMut(Conflict),
) -> bool {
    let roots = aliases.roots();
    let mut is_written = Table::<Root, bool>::default();
    for op in module.walk_all() {
        aliases.for_each_write(module, op, |elements| {
            elements.roots().into_iter().for_each(|root| is_written[roots.site(root)] = true)
        });
    }
    let mut scan = Scan { module, aliases, budget, report, log: AccessLog::default() };
    let mut is_exact = true;
    for op in module.walk_all() {
        aliases.for_each_access(module, op, |access, elements| {
            let sets = match access {
                Access::Read => roots.reach(elements),
                Access::Write => roots.footprint(elements),
            };
            for set in sets.iter().filter(|set| is_written[set.root()]) {
                let Ok(parts) = scan.overlapping(access, set) else {
                    let parts = scan.log.parts_of(set.root());
                    scan.follow(op, Access::Write, &roots.whole(set.root()), &parts);
                    is_exact = false;
                    continue;
                };
                scan.follow(op, access, set, &parts);
            }
        });
    }
    is_exact
}

struct Scan<'a, F> {
    module: &'a Module,
    aliases: &'a AliasAnalysis,
    budget: Budget,
    report: F,
    log: AccessLog,
}

impl<F: FnMut(Conflict)> Scan<'_, F> {
    fn covers(&self, set: &Strided, part: Part) -> bool {
        let roots = self.aliases.roots();
        set.is_first(roots.info(set.root()).len)
            || set.plainly_contains(&self.log.elements(roots, part))
    }

    /// A write also pays for the readers that it leaves in the log, as the next will meet them too.
    fn overlapping(&mut self, access: Access, set: &Strided) -> Result<Parts, OutOfBudget> {
        let sets = std::slice::from_ref(set);
        let parts = self.log.overlapping(sets, self.budget.top_up(Budget::SEARCH))?;
        if access == Access::Write {
            let staying = parts.iter().filter(|&&part| !self.covers(set, part));
            let readers = staying.map(|&part| self.log[part].readers.len()).sum();
            self.budget.spend(readers)?;
        }
        Ok(parts)
    }

    fn follow(&mut self, op: OpId, access: Access, set: &Strided, overlapping: &[Part]) {
        for &part in overlapping {
            let Accesses { writers, readers } = &self.log[part];
            let readers = if access == Access::Write { &readers[..] } else { &[] };
            let writes = writers.iter().map(|&op| (op, Access::Write));
            for first in writes.chain(readers.iter().map(|&op| (op, Access::Read))) {
                let siblings = self.aliases.positions.siblings(self.module, first.0, op);
                if let Some((earlier, later)) = siblings {
                    (self.report)(Conflict { accesses: [first, (op, access)], earlier, later });
                }
            }
            if access == Access::Write && self.covers(set, part) {
                self.log.remove(part);
            }
        }
        let own = self.log.part(self.aliases.roots(), set);
        match access {
            Access::Write => {
                self.log[own] = Accesses { writers: smallvec![op], readers: smallvec![] }
            }
            Access::Read => push_once(&mut self.log[own].readers, op),
        }
    }
}
