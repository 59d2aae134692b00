//! Numbers strided sets, and finds those that overlap a given one without trying them all.
//!
//! An interval alone cannot tell columns apart, so a set is also filed by its phase: its start
//! modulo its longest stride. Sets with the same longest stride and like sizes form a family,
//! sorted by phase and then by start. Rows, columns and tiles are each found in O(log n).

use std::collections::BTreeSet;
use std::ops::{Index, RangeInclusive};

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::hash::BuildHasher;

use super::{Root, Strided};
use crate::base::{Arena, Budget, OutOfBudget, Table, define_id};

define_id! {
    /// A set in a [`SetIndex`].
    pub(crate) SetId
}

/// With no more sets than this on a root, trying each is fastest.
const FEW: usize = 8;

#[derive(Default, Debug)]
pub(crate) struct SetIndex {
    sets: Arena<SetId, Strided>,
    shelves: Table<Root, Shelf>,
}

/// The sets of one root.
#[derive(Debug)]
enum Shelf {
    Few(SmallVec<[SetId; 2]>),
    Many(Box<Catalogue>),
}

impl Default for Shelf {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

#[derive(Default, Debug)]
struct Catalogue {
    ids: HashTable<SetId>,
    families: Vec<Family>,
    /// By period, and the logarithms of width and length.
    family_of: FxHashMap<(i64, u32, u32), usize>,
}

#[derive(Debug)]
struct Family {
    period: i64,
    /// The most that a member reaches past its phase, within one period.
    width: i64,
    /// The most that a member reaches past its start.
    length: i64,
    /// Phase, start and id.
    members: BTreeSet<(i64, i64, Option<SetId>)>,
}

impl Index<SetId> for SetIndex {
    type Output = Strided;

    fn index(&self, id: SetId) -> &Strided {
        &self.sets[id]
    }
}

impl SetIndex {
    /// The id of `set`, which is added unless it is there.
    pub fn intern(&mut self, set: &Strided) -> SetId {
        let Self { sets, shelves } = self;
        let shelf = &mut shelves[set.root()];
        let known = match shelf {
            Shelf::Few(ids) => ids.iter().find(|&&id| sets[id] == *set),
            Shelf::Many(many) => many.ids.find(FxBuildHasher.hash_one(set), |&id| sets[id] == *set),
        };
        if let Some(&id) = known {
            return id;
        }
        let id = sets.push(set.clone());
        match shelf {
            Shelf::Few(ids) if ids.len() < FEW => ids.push(id),
            Shelf::Few(ids) => {
                let mut catalogue = Box::<Catalogue>::default();
                ids.iter().chain([&id]).for_each(|&id| catalogue.insert(id, sets));
                *shelf = Shelf::Many(catalogue);
            }
            Shelf::Many(catalogue) => catalogue.insert(id, sets),
        }
        id
    }

    /// Searches no longer find it. Its id is not used again.
    pub fn remove(&mut self, id: SetId) {
        let set = &self.sets[id];
        match &mut self.shelves[set.root()] {
            Shelf::Few(ids) => ids.retain(|other| *other != id),
            Shelf::Many(catalogue) => {
                let hash = FxBuildHasher.hash_one(set);
                if let Ok(entry) = catalogue.ids.find_entry(hash, |&other| other == id) {
                    entry.remove();
                }
                let family = catalogue.family(set);
                family.members.remove(&(set.start % family.period, set.start, Some(id)));
            }
        }
    }

    /// Whether a root may have any set.
    pub fn has_any(&self, root: Root) -> bool {
        !matches!(&self.shelves[root], Shelf::Few(ids) if ids.is_empty())
    }

    /// The sets of a root, oldest first.
    pub fn of_root(&self, root: Root) -> SmallVec<[SetId; 2]> {
        match &self.shelves[root] {
            Shelf::Few(ids) => ids.clone(),
            Shelf::Many(catalogue) => {
                let mut ids: SmallVec<[SetId; 2]> = catalogue.ids.iter().copied().collect();
                ids.sort_unstable();
                ids
            }
        }
    }

    /// The sets that may overlap `probe`, unless the budget does not cover the search.
    pub fn overlapping(
        &self,
        probe: &Strided,
        budget: &mut Budget,
    ) -> Result<SmallVec<[SetId; 4]>, OutOfBudget> {
        let mut found = SmallVec::new();
        let mut visit = |id: Option<SetId>| {
            found.extend(id.filter(|&id| self.sets[id].overlaps(probe)));
            budget.spend(1)
        };
        match &self.shelves[probe.root()] {
            Shelf::Few(ids) => ids.iter().try_for_each(|&id| visit(Some(id))),
            Shelf::Many(catalogue) => {
                catalogue.families.iter().try_for_each(|family| family.search(probe, &mut visit))
            }
        }?;
        Ok(found)
    }
}

impl Catalogue {
    fn insert(&mut self, id: SetId, sets: &Arena<SetId, Strided>) {
        let hash = |id: &SetId| FxBuildHasher.hash_one(&sets[*id]);
        self.ids.insert_unique(hash(&id), id, hash);
        let set = &sets[id];
        let family = self.family(set);
        family.members.insert((set.start % family.period, set.start, Some(id)));
    }

    /// The family that `set` belongs in, widened to fit it.
    fn family(&mut self, set: &Strided) -> &mut Family {
        let period = set.steps.last().map_or(1, |step| step.stride);
        let (width, length) = (width_modulo(set, period), set.end() - set.start);
        let key = (period, width.leading_zeros(), length.leading_zeros());
        let index = *self.family_of.entry(key).or_insert_with(|| {
            self.families.push(Family { period, width, length, members: BTreeSet::new() });
            self.families.len() - 1
        });
        let family = &mut self.families[index];
        family.width = family.width.max(width);
        family.length = family.length.max(length);
        family
    }
}

impl Family {
    /// Calls `visit` once a step, with each member that is near enough to overlap `probe`.
    fn search(
        &self,
        probe: &Strided,
        visit: &mut impl FnMut(Option<SetId>) -> Result<(), OutOfBudget>,
    ) -> Result<(), OutOfBudget> {
        visit(None)?;
        let starts = probe.start - self.length..=probe.end();
        let spread = self.width.saturating_add(width_modulo(probe, self.period));
        if spread >= self.period - 1 {
            return self.scan(0..=self.period - 1, &starts, visit);
        }
        let first = (probe.start - self.width).rem_euclid(self.period);
        let wrapped = spread - (self.period - first);
        self.scan(first..=first.saturating_add(spread), &starts, visit)?;
        self.scan(0..=wrapped, &starts, visit)
    }

    fn scan(
        &self,
        phases: RangeInclusive<i64>,
        starts: &RangeInclusive<i64>,
        visit: &mut impl FnMut(Option<SetId>) -> Result<(), OutOfBudget>,
    ) -> Result<(), OutOfBudget> {
        let mut from = *phases.start();
        'seek: while from <= *phases.end() {
            for &(phase, start, id) in self.members.range((from, *starts.start(), None)..) {
                if phase > *phases.end() {
                    break;
                }
                if !starts.contains(&start) {
                    from = phase + i64::from(start > *starts.end());
                    visit(None)?;
                    continue 'seek;
                }
                visit(id)?;
            }
            break;
        }
        Ok(())
    }
}

/// How far past its phase the elements of `set` reach, modulo `period`.
fn width_modulo(set: &Strided, period: i64) -> i64 {
    set.steps.iter().map(|step| (step.count - 1) * (step.stride % period)).sum()
}
