//! Who uses each value: a doubly linked list through the operand slots, edited in constant time.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::Rewriter;
use crate::base::{Id, Table, define_id};
use crate::ir::{Module, OpId, ValueId};

/// One operand of one op.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Use {
    /// The op.
    pub op: OpId,
    /// Which of its operands.
    pub index: usize,
}

define_id!(Slot);

#[derive(Clone, Copy, Default)]
struct Link {
    op: Option<OpId>,
    previous: Option<Slot>,
    next: Option<Slot>,
}

/// Built for the first question, since many passes ask none. Until then, edits need not update it.
#[derive(Default)]
pub(super) struct UseLists(OnceCell<Lists>);

impl UseLists {
    fn built(&self, module: &Module) -> &Lists {
        self.0.get_or_init(|| {
            let mut lists = Lists::default();
            // Each use goes to the front, so a freshly parsed module's lists are in text order.
            for op in module.op_ids().rev().filter(|&op| !module.is_erased(op)) {
                lists.add_op(module, op);
            }
            lists
        })
    }

    pub fn add_op(&mut self, module: &Module, op: OpId) {
        if let Some(lists) = self.0.get_mut() {
            lists.add_op(module, op);
        }
    }

    pub fn remove_op(&mut self, module: &Module, op: OpId) {
        let Some(lists) = self.0.get_mut() else { return };
        for (slot, &value) in module.operand_slots(op).zip(module.operands(op)) {
            lists.remove(Slot::from_index(slot), value);
        }
    }
}

#[derive(Default)]
struct Lists {
    first: Table<ValueId, Option<Slot>>,
    links: Table<Slot, Link>,
}

impl Lists {
    fn add_op(&mut self, module: &Module, op: OpId) {
        for (slot, &value) in module.operand_slots(op).zip(module.operands(op)).rev() {
            self.add(Slot::from_index(slot), op, value);
        }
    }

    fn add(&mut self, slot: Slot, op: OpId, value: ValueId) {
        let next = self.first[value].replace(slot);
        self.links[slot] = Link { op: Some(op), previous: None, next };
        if let Some(next) = next {
            self.links[next].previous = Some(slot);
        }
    }

    fn remove(&mut self, slot: Slot, value: ValueId) {
        let Link { previous, next, .. } = self.links[slot];
        match previous {
            Some(previous) => self.links[previous].next = next,
            None => self.first[value] = next,
        }
        if let Some(next) = next {
            self.links[next].previous = previous;
        }
    }
}

impl Rewriter<'_> {
    /// The uses of a value, in nested regions too, in an order that is the same on every run.
    pub fn uses(&self, value: ValueId) -> impl Iterator<Item = Use> {
        let lists = self.uses.built(self);
        let slots = std::iter::successors(lists.first[value], |&slot| lists.links[slot].next);
        slots.filter_map(|slot| {
            let op = lists.links[slot].op?;
            Some(Use { op, index: slot.index() - self.operand_slots(op).start })
        })
    }

    /// Whether nothing uses a value.
    pub fn is_unused(&self, value: ValueId) -> bool {
        self.uses.built(self).first[value].is_none()
    }

    /// Whether exactly one operand is this value.
    pub(crate) fn has_one_use(&self, value: ValueId) -> bool {
        self.uses(value).take(2).count() == 1
    }

    /// Changes one operand.
    pub fn set_operand(&mut self, op: OpId, index: usize, value: ValueId) {
        let slot = Slot::from_index(self.operand_slots(op).start + index);
        if let Some(lists) = self.uses.0.get_mut() {
            lists.remove(slot, self.module.operands(op)[index]);
            lists.add(slot, op, value);
        }
        self.edited().raw_set_operand(op, index, value);
    }

    /// Replaces all of an op's operands. For a loop or its `yield`, use [`Self::edit_loop`].
    pub fn set_operands(&mut self, op: OpId, operands: &[ValueId]) {
        let results = self.results(op).to_vec();
        self.set_values(op, operands, &results);
    }

    /// Replaces an op's operands and results. Nothing may still use a result that is left out.
    pub(crate) fn set_values(&mut self, op: OpId, operands: &[ValueId], results: &[ValueId]) {
        if results.is_empty() && !self.results(op).is_empty() {
            self.redirect_followers(op, &[]);
        }
        self.uses.remove_op(self.module, op);
        self.edited().raw_set_values(op, operands, results);
        self.uses.add_op(self.module, op);
    }

    /// Makes every use of `old` a use of `new`.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        self.replace_uses_if(old, new, |_, _| true);
    }

    /// Makes the uses of `old` that pass a test uses of `new`.
    pub fn replace_uses_if(
        &mut self,
        old: ValueId,
        new: ValueId,
        test: impl Fn(&Module, Use) -> bool,
    ) {
        let chosen: SmallVec<[Use; 4]> =
            self.uses(old).filter(|&each| old != new && test(self, each)).collect();
        chosen.into_iter().rev().for_each(|each| self.set_operand(each.op, each.index, new));
    }
}
