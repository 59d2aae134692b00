//! Where the calls go, and with them every op that is left.
//!
//! The canonical order serves only the search. A call stands where the first of its ops did, and
//! other ops move only if it needs them earlier. No cycle can arise, because each instance is one
//! run of a valid order.

use super::listing::Listing;
use crate::analysis::Dependences;
use crate::base::Table;
use crate::ir::{Module, OpId, Point, RegionId};
use crate::repeats::Repeat;
use crate::rewrite::Rewriter;

/// An op that stays, or an instance that is in no other.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Op(OpId),
    Instance { start: u32, end: u32 },
}

/// The new order of each region that gets calls and is not itself in an instance.
pub(super) struct Arrangement(Vec<(RegionId, Vec<Unit>)>);

impl Arrangement {
    pub fn new(
        module: &Module,
        dependences: &Dependences,
        listing: &Listing,
        repeats: &[Repeat],
    ) -> Self {
        let mut sorter = Sorter {
            dependences,
            listing,
            instance_of: Table::default(),
            is_reached: Table::default(),
        };
        let mut regions = Vec::new();
        for repeat in repeats.iter().rev() {
            for &start in &repeat.instances {
                if sorter.instance_of[listing.op(start)].is_none() {
                    let unit = Unit::Instance { start, end: start + repeat.length };
                    let ops = listing.ops_in(repeat.window(start));
                    ops.iter().for_each(|&op| sorter.instance_of[op] = Some(unit));
                    regions.push(listing.surroundings(start).0);
                }
            }
        }
        regions.sort_unstable();
        regions.dedup();
        Self(regions.into_iter().map(|region| (region, sorter.sort(module, region))).collect())
    }

    /// `call_at` gives the call that has replaced the instance with some start.
    pub fn apply(self, module: &mut Rewriter<'_>, call_at: impl Fn(u32) -> OpId) {
        for (region, units) in self.0 {
            let mut place = Point::Start(region);
            for unit in units {
                let op = match unit {
                    Unit::Op(op) => op,
                    Unit::Instance { start, .. } => call_at(start),
                };
                module.move_op(op, place);
                place = Point::After(op);
            }
        }
    }
}

struct Sorter<'a> {
    dependences: &'a Dependences,
    listing: &'a Listing,
    instance_of: Table<OpId, Option<Unit>>,
    is_reached: Table<OpId, bool>,
}

enum Task {
    Reach(OpId),
    Emit(Unit),
}

impl Sorter<'_> {
    fn sort(&mut self, module: &Module, region: RegionId) -> Vec<Unit> {
        let (mut units, mut tasks) = (Vec::new(), Vec::new());
        for op in module.ops(region).filter(|&op| !module.kind(op).is_terminator()) {
            self.reach(op, &mut tasks);
            while let Some(task) = tasks.pop() {
                match task {
                    Task::Reach(op) => self.reach(op, &mut tasks),
                    Task::Emit(unit) => units.push(unit),
                }
            }
        }
        units
    }

    /// Plans to emit the unit of `op`, after all that it needs.
    fn reach(&mut self, op: OpId, tasks: &mut Vec<Task>) {
        if self.is_reached[op] {
            return;
        }
        let unit = self.instance_of[op].unwrap_or(Unit::Op(op));
        tasks.push(Task::Emit(unit));
        let first = tasks.len();
        let mut add = |member: OpId| {
            self.is_reached[member] = true;
            let needed = self.dependences.predecessors(member).filter(|&op| !self.is_reached[op]);
            tasks.extend(needed.map(Task::Reach));
        };
        match unit {
            Unit::Op(op) => add(op),
            Unit::Instance { start, end } => {
                self.listing
                    .outermost(start..end)
                    .for_each(|position| add(self.listing.op(position)));
            }
        }
        tasks[first..].reverse();
    }
}
