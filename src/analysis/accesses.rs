//! The access log: who reads and who writes each set of elements.
//!
//! Accesses are filed under the **part** of a root that they touch, so finding those that overlap a
//! set costs a search among distinct parts, however many accesses each has.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::alias::Roots;
use crate::base::{Budget, OutOfBudget, Table};
use crate::ir::OpId;
use crate::views::{Elements, Root, SetId, SetIndex, Strided};

/// Some elements of one root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Part {
    /// Most accesses are to a whole root, and those skip the index.
    Whole(Root),
    Some(SetId),
}

pub(super) type Parts = SmallVec<[Part; 2]>;

/// The accesses to one part, in the order in which they were added.
#[derive(Clone)]
pub(super) struct Accesses<E = OpId> {
    pub readers: SmallVec<[E; 4]>,
    pub writers: SmallVec<[E; 4]>,
}

impl<E> Default for Accesses<E> {
    fn default() -> Self {
        Self { readers: SmallVec::new(), writers: SmallVec::new() }
    }
}

/// `E` names an access.
pub(super) struct AccessLog<E = OpId> {
    index: SetIndex,
    of_roots: Table<Root, Accesses<E>>,
    of_sets: Table<SetId, Accesses<E>>,
    /// Every writer of each root, for when it has too many parts to search.
    all_writers: Table<Root, SmallVec<[E; 4]>>,
}

impl<E> Default for AccessLog<E> {
    fn default() -> Self {
        let (index, of_roots, of_sets, all_writers) = Default::default();
        Self { index, of_roots, of_sets, all_writers }
    }
}

impl<E> Index<Part> for AccessLog<E> {
    type Output = Accesses<E>;

    fn index(&self, part: Part) -> &Accesses<E> {
        match part {
            Part::Whole(root) => &self.of_roots[root],
            Part::Some(set) => &self.of_sets[set],
        }
    }
}

impl<E> IndexMut<Part> for AccessLog<E> {
    fn index_mut(&mut self, part: Part) -> &mut Accesses<E> {
        match part {
            Part::Whole(root) => &mut self.of_roots[root],
            Part::Some(set) => &mut self.of_sets[set],
        }
    }
}

impl<E: Copy + PartialEq> AccessLog<E> {
    /// The part with just these elements, which is added unless it is there.
    pub fn part(&mut self, roots: &Roots, set: &Strided) -> Part {
        if set.is_first(roots.info(set.root()).len) {
            Part::Whole(set.root())
        } else {
            Part::Some(self.index.intern(set))
        }
    }

    pub fn elements(&self, roots: &Roots, part: Part) -> Strided {
        match part {
            Part::Whole(root) => roots.whole(root),
            Part::Some(set) => self.index[set].clone(),
        }
    }

    pub fn add_reader(&mut self, roots: &Roots, reader: E, elements: &Elements) {
        if let Some(root) = elements.as_whole().filter(|_| roots.are_all_apart()) {
            return push_once(&mut self.of_roots[root].readers, reader);
        }
        for set in &roots.read_sets(elements) {
            let part = self.part(roots, set);
            push_once(&mut self[part].readers, reader);
        }
    }

    pub fn add_writer(&mut self, roots: &Roots, writer: E, elements: &Elements) {
        for set in &roots.write_sets(elements) {
            let part = self.part(roots, set);
            push_once(&mut self[part].writers, writer);
            push_once(&mut self.all_writers[set.root()], writer);
        }
    }

    /// The parts of a root that are in use.
    pub fn parts_of(&self, root: Root) -> Parts {
        let Accesses { readers, writers } = &self.of_roots[root];
        let mut parts = Parts::new();
        if !readers.is_empty() || !writers.is_empty() {
            parts.push(Part::Whole(root));
        }
        if self.index.has_any(root) {
            parts.extend(self.index.of_root(root).into_iter().map(Part::Some));
        }
        parts
    }

    /// The parts that may overlap any of `sets`.
    pub fn overlapping(&self, sets: &[Strided], budget: &mut Budget) -> Result<Parts, OutOfBudget> {
        let mut parts = Parts::new();
        for set in sets {
            parts.push(Part::Whole(set.root()));
            if self.index.has_any(set.root()) {
                parts.extend(self.index.overlapping(set, budget)?.into_iter().map(Part::Some));
            }
        }
        if sets.len() > 1 {
            parts.sort_unstable();
            parts.dedup();
        }
        Ok(parts)
    }

    /// Lists that between them hold every [added](Self::add_writer) writer that may overlap `set`.
    /// Each comes with its part, or with none if it is that of the whole root's writers.
    pub fn writers_near(&self, set: &Strided) -> SmallVec<[(Option<Part>, &[E]); 2]> {
        match self.overlapping(std::slice::from_ref(set), &mut { Budget::SEARCH }) {
            Ok(parts) => parts.iter().map(|&part| (Some(part), &self[part].writers[..])).collect(),
            Err(OutOfBudget) => smallvec::smallvec![(None, &self.all_writers[set.root()][..])],
        }
    }

    /// Takes a part out of the log, and gives its accesses.
    pub fn remove(&mut self, part: Part) -> Accesses<E> {
        if let Part::Some(set) = part {
            self.index.remove(set);
        }
        std::mem::take(&mut self[part])
    }
}

pub(super) fn push_once<E: PartialEq>(list: &mut SmallVec<[E; 4]>, entry: E) {
    if list.last() != Some(&entry) {
        list.push(entry);
    }
}
