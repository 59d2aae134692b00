//! Erasing and replacing ops.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Rewriter;
use crate::ir::{OpHeader, OpId, Point, ValueId};

impl Rewriter<'_> {
    /// Erases an op and all inside it. By the end of the rewrite nothing may use its results.
    /// What had to follow it now follows whatever it followed or read.
    pub fn erase(&mut self, op: OpId) {
        self.redirect_followers(op, &[]);
        self.discard(op);
    }

    /// Replaces an op by `new_ops`, which are already in place, and its results by `values`.
    ///
    /// Its constraints in both directions go to every new op, and a value that a new op defines
    /// takes the name of the result that it replaces. With no new op, existing values replace
    /// it, and its neighbours stay ordered.
    ///
    /// # Panics
    /// If there is not one value for each result.
    pub fn replace(&mut self, old: OpId, new_ops: &[OpId], values: &[ValueId]) {
        assert_eq!(self.results(old).len(), values.len(), "one value for each result");
        self.share_constraints(old, new_ops);
        let mut unnamed: FxHashSet<ValueId> =
            new_ops.iter().flat_map(|&op| self.results(op)).copied().collect();
        let mut successors: SmallVec<[ValueId; 4]> =
            new_ops.iter().filter_map(|&op| self.results(op).first().copied()).collect();
        let mut uses_existing = new_ops.is_empty();
        for (index, &value) in values.iter().enumerate() {
            let result = self.results(old)[index];
            if unnamed.remove(&value) {
                self.inherit_name(value, result);
            } else {
                uses_existing = true;
                successors.push(value);
                self.hand_constraints_to_users(old, result);
            }
            self.replace_uses(result, value);
        }
        if uses_existing {
            self.redirect_followers(old, &successors);
        } else {
            self.note_successors(old, &successors);
        }
        self.discard(old);
    }

    /// Replaces an op by one new op with the same number of results.
    pub fn replace_with_op(&mut self, old: OpId, new: OpId) {
        let results = self.results(new).to_vec();
        self.replace(old, &[new], &results);
    }

    /// Replaces several ops by one new op, whose results are all of theirs in order.
    pub(crate) fn replace_many(&mut self, old_ops: &[OpId], new: OpId) {
        let mut heirs = self.results(new).to_vec().into_iter();
        for &old in old_ops {
            self.share_constraints(old, &[new]);
            let results = self.results(old).to_vec();
            for (&result, heir) in results.iter().zip(&mut heirs) {
                self.inherit_name(heir, result);
                self.replace_uses(result, heir);
            }
            self.note_successors(old, &[self.result(new)]);
            self.discard(old);
        }
    }

    /// Replaces `ops` by one op that stands where the first did, and from now on defines `results`,
    /// which were theirs. Constraints from and on them are the caller's to move.
    pub(crate) fn collapse(
        &mut self,
        ops: &[OpId],
        header: OpHeader,
        operands: &[ValueId],
        results: &[ValueId],
    ) -> OpId {
        let new = self.link_new(Point::Before(ops[0]), header, operands, results);
        ops.iter().for_each(|&op| self.discard(op));
        new
    }

    fn share_constraints(&mut self, old: OpId, new_ops: &[OpId]) {
        for constraint in self.constraints_to_share(old) {
            new_ops.iter().for_each(|&op| self.add_after(op, constraint));
        }
    }

    /// The users of `result` followed, through `old`, whatever `old` followed.
    fn hand_constraints_to_users(&mut self, old: OpId, result: ValueId) {
        if self.after(old).is_empty() {
            return;
        }
        let region = self.region_of(old);
        let users: Vec<OpId> =
            self.uses(result).filter_map(|each| self.ancestor_in(each.op, region)).collect();
        users.into_iter().for_each(|user| self.follow_like(user, old));
    }

    /// Unlinks an op and all inside it, with no thought for order.
    pub(super) fn discard(&mut self, op: OpId) {
        if self.regions(op).is_empty() {
            return self.discard_one(op);
        }
        let doomed: Vec<OpId> = self.walk_from(op).collect();
        doomed.into_iter().for_each(|op| self.discard_one(op));
    }

    fn discard_one(&mut self, op: OpId) {
        self.uses.remove_op(self.module, op);
        self.set_after(op, &[]);
        self.edited().raw_unlink(op);
    }
}
