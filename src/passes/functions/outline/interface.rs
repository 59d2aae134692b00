//! What a body takes and gives, and what its instances say that the model does not.
//!
//! All of this is worked out on the listing before any op is replaced, and for larger repeats
//! first: what they ask of their model, a repeat nested there has to provide.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::keys::values_defined_by;
use super::listing::Listing;
use crate::base::Table;
use crate::ir::{After, Attrs, Module, OpId, ValueId};
use crate::repeats::Repeat;
use crate::rewrite::Rewriter;

/// An operand or a result, by its place in a window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot {
    offset: u32,
    index: usize,
}

impl Slot {
    pub fn operand(self, module: &Module, listing: &Listing, start: u32) -> ValueId {
        module.operands(listing.op(start + self.offset))[self.index]
    }

    pub fn result(self, module: &Module, listing: &Listing, start: u32) -> ValueId {
        module.results(listing.op(start + self.offset))[self.index]
    }
}

pub(super) struct Interface {
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    /// The user's attributes that only some instances have, by the start of each that has any.
    pub notes: FxHashMap<u32, Attrs>,
}

/// The first use of each value from outside a window.
pub(super) fn inputs(module: &Module, listing: &Listing, window: Range<u32>) -> Vec<Slot> {
    let mut seen = FxHashSet::default();
    let mut inputs = Vec::new();
    for (offset, &op) in (0..).zip(listing.ops_in(window)) {
        let unseen =
            module.operands(op).iter().enumerate().filter(|&(_, &value)| seen.insert(value));
        inputs.extend(unseen.map(|(index, _)| Slot { offset, index }));
        values_defined_by(module, op, |value| _ = seen.insert(value));
    }
    inputs
}

/// An interface for each repeat. The models take on the constraints of all their instances, and
/// lose the attributes that not all share.
pub(super) fn interfaces(
    module: &mut Rewriter<'_>,
    listing: &Listing,
    repeats: &[Repeat],
) -> Vec<Interface> {
    let mut demands = Demands::new(module, listing);
    let interface = |repeat: &Repeat| {
        demands.merge_constraints(module, repeat);
        Interface {
            inputs: inputs(module, listing, repeat.window(repeat.model)),
            outputs: demands.outputs(module, repeat),
            notes: split_notes(module, listing, repeat),
        }
    };
    let mut interfaces: Vec<Interface> = repeats.iter().rev().map(interface).collect();
    interfaces.reverse();
    interfaces
}

/// What is asked of each value, beyond the uses that the listing knows.
struct Demands<'a> {
    listing: &'a Listing,
    is_returned: Table<ValueId, bool>,
    /// The position of the last op that names it in `after`.
    last_follower: Table<ValueId, u32>,
    /// Empty when the module has no constraint.
    positions: Table<OpId, Option<u32>>,
}

impl<'a> Demands<'a> {
    fn new(module: &Module, listing: &'a Listing) -> Self {
        let (is_returned, last_follower, positions) = Default::default();
        let mut demands = Self { listing, is_returned, last_follower, positions };
        if module.has_constraints() {
            for (position, &op) in (0..).zip(&listing.ops) {
                demands.positions[op] = Some(position);
                module
                    .after(op)
                    .iter()
                    .for_each(|each| demands.last_follower[each.value] = position);
            }
        }
        demands
    }

    fn outputs(&mut self, module: &Module, repeat: &Repeat) -> Vec<Slot> {
        let listing = self.listing;
        let results_where = |is_wanted: &dyn Fn(ValueId, u32) -> bool| -> Vec<Slot> {
            let slots = listing.outermost(repeat.window(repeat.model)).flat_map(|position| {
                let indices = 0..module.results(listing.op(position)).len();
                indices.map(move |index| Slot { offset: position - repeat.model, index })
            });
            let mut slots: Vec<(Slot, bool)> = slots.map(|slot| (slot, false)).collect();
            for &start in &repeat.instances {
                for (slot, wanted) in slots.iter_mut().filter(|(_, wanted)| !wanted) {
                    *wanted = is_wanted(slot.result(module, listing, start), start + repeat.length);
                }
            }
            slots.into_iter().filter_map(|(slot, wanted)| wanted.then_some(slot)).collect()
        };
        let mut outputs = results_where(&|value, end| {
            self.is_returned[value]
                || listing.mentions[value].is_some_and(|last| last.position >= end)
        });
        if outputs.is_empty() {
            // Only a call with a result can be named in `after`.
            outputs.extend(results_where(&|value, end| self.last_follower[value] >= end).pop());
        }
        for slot in &outputs {
            self.is_returned[slot.result(module, listing, repeat.model)] = true;
        }
        outputs
    }

    /// Gives the model each constraint that any instance has between two of its own ops.
    fn merge_constraints(&mut self, module: &mut Rewriter<'_>, repeat: &Repeat) {
        if !module.has_constraints() {
            return;
        }
        let mut inner = Vec::new();
        for &start in repeat.instances.iter().filter(|&&start| start != repeat.model) {
            for (offset, &op) in (0..).zip(self.listing.ops_in(repeat.window(start))) {
                inner.extend(module.after(op).iter().filter_map(|each| {
                    let earlier =
                        self.positions[module.producer(each.value)?]?.checked_sub(start)?;
                    Some((offset, Slot { offset: earlier, index: 0 }, each.tied))
                }));
            }
        }
        inner.sort_unstable();
        inner.dedup();
        for (offset, earlier, tied) in inner {
            let (later, value) =
                (repeat.model + offset, earlier.result(module, self.listing, repeat.model));
            module.add_after(self.listing.op(later), After { value, tied });
            self.last_follower[value] = self.last_follower[value].max(later);
        }
    }
}

/// Takes from the model the user's attributes on which instances disagree. Each instance's own go
/// on its call, named after the op that had them: `my.note` on the third becomes `op2.my.note`.
fn split_notes(
    module: &mut Rewriter<'_>,
    listing: &Listing,
    repeat: &Repeat,
) -> FxHashMap<u32, Attrs> {
    let mut uneven = Vec::new();
    for &start in &repeat.instances {
        let pairs = listing
            .ops_in(repeat.window(start))
            .iter()
            .zip(listing.ops_in(repeat.window(repeat.model)));
        let differing =
            (0..).zip(pairs).filter(|&(_, (&a, &b))| module.attrs_id(a) != module.attrs_id(b));
        uneven.extend(differing.map(|(offset, _)| offset));
    }
    uneven.sort_unstable();
    uneven.dedup();

    let mut notes = FxHashMap::<u32, Vec<_>>::default();
    for offset in uneven {
        let model = listing.op(repeat.model + offset);
        let attrs_at = |start: u32| module.attrs(listing.op(start + offset));
        let shared = module.attrs(model).filtered(|name| {
            let agrees = |&start: &u32| attrs_at(start).get(name) == module.attrs(model).get(name);
            !module.kind(model).takes_as_note(name) || repeat.instances.iter().all(agrees)
        });
        for &start in &repeat.instances {
            for (name, value) in attrs_at(start).iter() {
                if module.kind(model).takes_as_note(name) && !shared.has(name) {
                    notes
                        .entry(start)
                        .or_default()
                        .push((format!("op{offset}.{name}"), value.clone()));
                }
            }
        }
        module.set_attrs(model, shared);
    }
    notes.into_iter().map(|(start, notes)| (start, notes.into_iter().collect())).collect()
}
