//! Keeps `after` constraints right when the ops that they name go away.
//!
//! Finding who follows an op would take a search, so an op that goes leaves a list of stand-ins
//! instead, and every constraint is resolved through those lists once, when the rewrite ends.
//! If that would give too many, as n ops that each follow m others do, `hubs` takes over.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Rewriter;
use crate::base::Budget;
use crate::ir::{After, Edit, Module, OpId, OpKind, ValueId};

pub(super) type Constraints = SmallVec<[After; 2]>;

/// A list of up to this many constraints is cheap to copy.
const SHORT: usize = 8;

/// For each op that can no longer be named, what its followers should follow instead. An entry's
/// `tied` says whether a tie passes through it.
#[derive(Default)]
pub(super) struct Redirects {
    lists: FxHashMap<OpId, Constraints>,
    erased_in_order: Vec<OpId>,
}

impl Redirects {
    pub fn of(&self, module: &Module, value: ValueId) -> Option<&Constraints> {
        let op = module.producer(value)?;
        self.lists.get(&op).filter(|_| module.is_erased(op) || module.results(op).is_empty())
    }

    /// Writes short lists out in place, so that a long chain of erased ops is crossed only once.
    fn shortened(&self, module: &Module, list: &[After]) -> Constraints {
        let mut shortened = Constraints::new();
        for &entry in list {
            match self.of(module, entry.value) {
                Some(inner) if inner.len() <= SHORT => {
                    shortened.extend(inner.iter().map(|&next| through(entry, next)))
                }
                _ => shortened.push(entry),
            }
        }
        without_repeats(module, shortened)
    }

    /// The constraints that `list` comes to, none of which has stand-ins, unless finding them takes
    /// more than the `steps` that are left.
    fn resolved(&self, module: &Module, list: &[After], steps: &mut Budget) -> Option<Constraints> {
        let mut resolved = Constraints::new();
        let mut crossed = rustc_hash::FxHashSet::default();
        let mut pending: Constraints = list.iter().rev().copied().collect();
        while let Some(entry) = pending.pop() {
            steps.spend(1).ok()?;
            match self.of(module, entry.value) {
                Some(inner) if crossed.insert(entry) => {
                    pending.extend(inner.iter().rev().map(|&next| through(entry, next)))
                }
                Some(_) => {}
                None => resolved.push(entry),
            }
        }
        Some(resolved)
    }
}

pub(super) fn through(first: After, second: After) -> After {
    After { value: second.value, tied: first.tied && second.tied }
}

/// Keeps the first constraint on each op, tied if any of them is.
pub(super) fn without_repeats(module: &Module, list: Constraints) -> Constraints {
    if list.len() < 2 {
        return list;
    }
    let mut positions = FxHashMap::default();
    let mut kept = Constraints::new();
    for entry in list {
        let position = *positions.entry(module.producer(entry.value)).or_insert(kept.len());
        match kept.get_mut(position) {
            Some(first) => first.tied |= entry.tied,
            None => kept.push(entry),
        }
    }
    kept
}

impl Rewriter<'_> {
    /// From now on, whatever followed `op` follows the ops that define `successors`.
    pub(crate) fn note_successors(&mut self, op: OpId, successors: &[ValueId]) {
        if self.has_constraints() {
            self.record_stand_ins(
                op,
                successors.iter().map(|&value| After { value, tied: true }).collect(),
            );
        }
    }

    /// As [`Self::note_successors`], but they also follow all that `op` followed or read.
    pub(super) fn redirect_followers(&mut self, op: OpId, successors: &[ValueId]) {
        if !self.has_constraints() {
            return;
        }
        let region = self.region_of(op);
        // A constant is ordered after nothing but its own constraints.
        let orders_anything = |value: &&ValueId| {
            self.producer(**value).is_some_and(|maker| {
                let is_beside = self.is_erased(maker) || self.region_of(maker) == region;
                is_beside
                    && maker != op
                    && (self.kind(maker) != OpKind::Constant || !self.after(maker).is_empty())
            })
        };
        let read =
            self.walk_from(op).flat_map(|inner| self.operands(inner)).filter(orders_anything);
        let mut list: Constraints = successors
            .iter()
            .filter(orders_anything)
            .map(|&value| After { value, tied: true })
            .collect();
        list.extend_from_slice(self.after(op));
        list.extend(read.map(|&value| After { value, tied: false }));
        self.record_stand_ins(op, list);
    }

    fn record_stand_ins(&mut self, op: OpId, list: Constraints) {
        let list = self.redirects.shortened(self.module, &list);
        self.redirects.lists.insert(op, list);
        self.redirects.erased_in_order.push(op);
    }

    /// Makes every constraint name a result of a live op in its own region, once. This happens
    /// when the rewrite ends; call it sooner to read constraints after erasing ops.
    pub fn settle_constraints(&mut self) {
        if !self.redirects.lists.is_empty() {
            self.module.note_edit(Edit::Constraints);
        }
        for &op in self.redirects.erased_in_order.iter().rev() {
            let list = self.redirects.shortened(self.module, &self.redirects.lists[&op]);
            self.redirects.lists.insert(op, list);
        }
        match self.all_resolved() {
            Some(lists) => {
                lists.into_iter().for_each(|(op, list)| self.module.raw_set_after(op, list))
            }
            None => self.resolve_through_hubs(),
        }
        for op in self.constrained_ops() {
            let resolved = Constraints::from(self.after(op));
            let kept =
                resolved.into_iter().filter_map(|constraint| self.rehome(op, constraint)).collect();
            self.module.raw_set_after(op, kept);
        }
        for op in self.constrained_ops() {
            let distinct = without_repeats(self.module, self.after(op).into());
            self.module.raw_set_after(op, distinct);
        }
        self.redirects = Redirects::default();
    }

    /// The constraints of each op that may have stand-ins, with those written out, unless they are
    /// too many.
    fn all_resolved(&self) -> Option<Vec<(OpId, Constraints)>> {
        let ops = if self.redirects.lists.is_empty() { Vec::new() } else { self.constrained_ops() };
        let written: usize = ops.iter().map(|&op| self.after(op).len()).sum();
        let mut steps =
            Budget::CONSTRAINTS.plus(2 * SHORT * (written + self.redirects.lists.len()));
        let resolved = |op| Some((op, self.redirects.resolved(self, self.after(op), &mut steps)?));
        ops.into_iter().map(resolved).collect()
    }

    /// The constraints of `op`, to give to any number of other ops. A long list becomes one entry,
    /// which names an op that is in no region and has the list as its stand-ins.
    pub(crate) fn constraints_to_share(&mut self, op: OpId) -> Constraints {
        if self.after(op).len() > SHORT {
            let value = self.module.raw_value(None, None);
            let bundle = self.module.raw_op(self.module.header(op), &[], &[value]);
            self.record_stand_ins(bundle, self.after(op).into());
            self.set_after(op, &[After { value, tied: true }]);
        }
        self.after(op).into()
    }

    /// Makes `op` follow all that `model` does, with no ties.
    pub fn follow_like(&mut self, op: OpId, model: OpId) {
        for constraint in self.constraints_to_share(model) {
            self.add_after(op, After { tied: false, ..constraint });
        }
    }

    /// The constraint as `op` should keep it. When its target has moved to an outer region, the
    /// loop or branch around `op` takes it over.
    fn rehome(&mut self, op: OpId, constraint: After) -> Option<After> {
        let target = self.producer(constraint.value).filter(|&target| !self.is_erased(target))?;
        let follower =
            self.ancestor_in(op, self.region_of(target)).filter(|&follower| follower != target)?;
        let crate::ir::Def::Result(_, index) = self.def(constraint.value) else { return None };
        let results = self.results(target);
        let value = if results.get(index) == Some(&constraint.value) {
            constraint.value
        } else {
            *results.first()?
        };
        if follower != op {
            self.add_after(follower, After { value, tied: false });
            return None;
        }
        Some(After { value, ..constraint })
    }
}
