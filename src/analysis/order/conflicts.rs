//! Finds the pairs of accesses whose order matters: they overlap, and one of them is a write.
//!
//! One scan of the text logs each part's last writer and the readers since. A write removes the
//! parts that it covers. So a pair that is left out is always ordered through pairs that are
//! reported.

use smallvec::smallvec;

use crate::analysis::accesses::{AccessLog, Accesses, Part, Parts, push_once};
use crate::analysis::alias::Roots;
use crate::analysis::{Access, AliasAnalysis};
use crate::base::{Budget, OutOfBudget, Table};
use crate::ir::{Module, OpId};
use crate::views::{Elements, Root, Strided};

/// Two ops that must keep their order.
#[derive(Clone, Copy)]
pub(crate) struct Conflict {
    /// The ops that access the storage, each with how. The earlier comes first.
    pub accesses: [(OpId, Access); 2],
    /// The ops of one region that are or hold those two.
    pub earlier: OpId,
    pub later: OpId,
    /// It is false if a budget ran out, so that the worst was assumed.
    pub is_sure: bool,
}

/// Reports conflicts in the order of their later access.
pub(crate) fn for_each_conflict(
    module: &Module,
    aliases: &AliasAnalysis,
    budget: Budget,
    mut report: impl FnMut(Conflict),
) {
    let (mut scan, mut firsts) = (ConflictScan::new(module, aliases, budget), Vec::new());
    for op in module.walk_all() {
        aliases.for_each_access(module, op, |access, elements| {
            scan.add(op, access, elements, |first, _| firsts.push(first));
            for first in firsts.drain(..) {
                if let Some((earlier, later)) = aliases.positions.siblings(module, first.0, op) {
                    let accesses = [first, (op, access)];
                    report(Conflict { accesses, earlier, later, is_sure: scan.is_exact });
                }
            }
        });
    }
}

/// Takes accesses in the order of the text. `E` names one.
///
/// An access that the budget does not cover counts as a write of its whole root. That reports some
/// pairs that do not conflict, but keeps their number linear.
pub(in crate::analysis) struct ConflictScan<'a, E> {
    roots: &'a Roots,
    is_written: Table<Root, bool>,
    log: AccessLog<E>,
    budget: Budget,
    is_exact: bool,
}

impl<'a, E: Copy + PartialEq> ConflictScan<'a, E> {
    pub fn new(module: &Module, aliases: &'a AliasAnalysis, budget: Budget) -> Self {
        let (roots, mut is_written) = (aliases.roots(), Table::default());
        for op in module.live_ops() {
            aliases.for_each_write(module, op, |elements| {
                roots.sites(elements).for_each(|site| is_written[site] = true)
            });
        }
        Self { roots, is_written, log: AccessLog::default(), budget, is_exact: true }
    }

    /// Adds an access, and reports each earlier one that it must follow, with the site of both.
    pub fn add(
        &mut self,
        entry: E,
        access: Access,
        elements: &Elements,
        mut report: impl FnMut((E, Access), Root),
    ) {
        let sets = match access {
            Access::Read => self.roots.read_sets(elements),
            Access::Write => self.roots.write_sets(elements),
        };
        for set in &sets {
            if !self.is_written[set.root()] {
                continue;
            }
            let mut report = |earlier| report(earlier, set.root());
            match self.overlapping(access, set) {
                Ok(parts) => self.follow(entry, access, set, &parts, &mut report),
                Err(OutOfBudget) => {
                    let (whole, parts) =
                        (self.roots.whole(set.root()), self.log.parts_of(set.root()));
                    self.follow(entry, Access::Write, &whole, &parts, &mut report);
                    self.is_exact = false;
                }
            }
        }
    }

    fn covers(&self, set: &Strided, part: Part) -> bool {
        set.is_first(self.roots.info(set.root()).len)
            || set.plainly_contains(&self.log.elements(self.roots, part))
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

    fn follow(
        &mut self,
        entry: E,
        access: Access,
        set: &Strided,
        overlapping: &[Part],
        report: &mut impl FnMut((E, Access)),
    ) {
        for &part in overlapping {
            let Accesses { writers, readers } = &self.log[part];
            writers.iter().for_each(|&writer| report((writer, Access::Write)));
            if access == Access::Write {
                readers.iter().for_each(|&reader| report((reader, Access::Read)));
                if self.covers(set, part) {
                    self.log.remove(part);
                }
            }
        }
        let own = self.log.part(self.roots, set);
        match access {
            Access::Write => {
                self.log[own] = Accesses { writers: smallvec![entry], readers: smallvec![] }
            }
            Access::Read => push_once(&mut self.log[own].readers, entry),
        }
    }
}
