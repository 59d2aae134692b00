//! Who reads and who writes each set of elements, kept current as results become views.
//!
//! When a result becomes a view, its root is forwarded to that view and its accesses move there.
//! The result of a new in-place op keeps a root of its own, as the next version of the buffer: all
//! other accesses to the overwritten elements are by then ordered before the write, so they can
//! never meet those of the result.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Budget, Reason, Refusal};
use crate::analysis::alias::roots::Roots;
use crate::base::Table;
use crate::elements::{Elements, MOST_PIECES, Root, SetId, SetIndex, Sets, Strided};
use crate::ir::OpId;

pub(super) type Ops = SmallVec<[OpId; 4]>;

#[derive(Clone, Default)]
pub(super) struct Uses {
    /// Writers are among them. Ops that have become views may be too, until a search drops them.
    pub readers: Ops,
    /// In the order in which they run.
    pub writers: Ops,
}

impl Uses {
    pub fn written_by(op: OpId) -> Self {
        Self { readers: Ops::new(), writers: Ops::from_slice(&[op]) }
    }
}

#[derive(Clone, Default)]
enum Forward {
    #[default]
    None,
    To(Elements),
    /// To more pieces than are worth following.
    Lost,
}

/// Some elements of one root. Most accesses are to all of one, and those skip the index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Part {
    Whole(Root),
    Some(SetId),
}

pub(super) type Parts = SmallVec<[Part; 2]>;

#[derive(Default)]
pub(super) struct Ledger {
    index: SetIndex,
    of_roots: Table<Root, Uses>,
    of_sets: Table<SetId, Uses>,
    /// The call that is the last to touch a part, and whose callee may come to overwrite it.
    pub given_up_to: FxHashMap<Part, OpId>,
    forwards: Table<Root, Forward>,
}

impl Index<Part> for Ledger {
    type Output = Uses;

    fn index(&self, part: Part) -> &Uses {
        match part {
            Part::Whole(root) => &self.of_roots[root],
            Part::Some(set) => &self.of_sets[set],
        }
    }
}

impl IndexMut<Part> for Ledger {
    fn index_mut(&mut self, part: Part) -> &mut Uses {
        match part {
            Part::Whole(root) => &mut self.of_roots[root],
            Part::Some(set) => &mut self.of_sets[set],
        }
    }
}

impl Ledger {
    pub fn part(&mut self, roots: &Roots, set: &Strided) -> Part {
        if set.is_first(roots.info(set.root()).len) {
            Part::Whole(set.root())
        } else {
            Part::Some(self.index.intern(set))
        }
    }

    pub fn add_reader(&mut self, roots: &Roots, op: OpId, elements: &Elements) {
        let add = |uses: &mut Uses| {
            if uses.readers.last() != Some(&op) {
                uses.readers.push(op);
            }
        };
        if let Some(root) = elements.as_whole().filter(|_| roots.are_all_apart()) {
            return add(&mut self.of_roots[root]);
        }
        for set in &roots.reach(elements) {
            let part = self.part(roots, set);
            add(&mut self[part]);
        }
    }

    /// The parts of a root that are in use.
    pub fn parts_of(&self, root: Root) -> Parts {
        let mut parts = Parts::new();
        if !self.of_roots[root].readers.is_empty() || !self.of_roots[root].writers.is_empty() {
            parts.push(Part::Whole(root));
        }
        if self.index.has_any(root) {
            parts.extend(self.index.of_root(root).into_iter().map(Part::Some));
        }
        parts
    }

    /// What a part of a root becomes if the root is `view`, and whether that is exact.
    pub fn within(&self, part: Part, view: &Elements) -> (Sets, bool) {
        match part {
            Part::Whole(_) => (view.sets(), view.is_exact()),
            Part::Some(set) => view.sets_at(&self.index[set]),
        }
    }

    /// The parts that may overlap any of `sets`.
    pub fn overlapping(&self, sets: &[Strided], budget: &mut Budget) -> Result<Parts, Refusal> {
        let mut parts = Parts::new();
        for set in sets {
            parts.push(Part::Whole(set.root()));
            if self.index.has_any(set.root()) {
                let found = self.index.overlapping(set, &mut budget.steps);
                parts.extend(found.ok_or(Reason::OverBudget.alone())?.into_iter().map(Part::Some));
            }
        }
        if sets.len() > 1 {
            parts.sort_unstable();
            parts.dedup();
        }
        Ok(parts)
    }

    /// Makes `root` a name for `view`. Its accesses must have been moved.
    pub fn forward(&mut self, root: Root, view: Elements) {
        self.index.clear(root);
        self.forwards[root] = Forward::To(view);
    }

    fn is_forwarded(&self, root: Root) -> bool {
        !matches!(self.forwards[root], Forward::None)
    }

    /// `elements` in terms of roots that are still their own.
    pub fn resolve(&mut self, roots: &Roots, elements: &Elements) -> Result<Elements, Refusal> {
        if elements.as_whole().is_some_and(|root| !self.is_forwarded(root)) {
            return Ok(elements.clone());
        }
        let mut pending = elements.roots();
        pending.retain(|root| self.is_forwarded(*root));
        if pending.is_empty() {
            return Ok(elements.clone());
        }
        // Each forward on the way is shortened to one step, deepest first.
        while let Some(&root) = pending.last() {
            let waiting = pending.len();
            if let Forward::To(view) = &self.forwards[root] {
                pending.extend(view.roots().into_iter().filter(|&next| self.is_stale(next)));
            }
            if pending.len() == waiting {
                pending.pop();
                if let (true, Forward::To(view)) = (self.is_stale(root), &self.forwards[root]) {
                    self.forwards[root] =
                        self.follow(roots, view).map_or(Forward::Lost, Forward::To);
                }
            }
        }
        self.follow(roots, elements).ok_or(Reason::TooIntricate.alone())
    }

    fn is_stale(&self, root: Root) -> bool {
        let Forward::To(view) = &self.forwards[root] else { return false };
        view.roots().iter().any(|&next| self.is_forwarded(next))
    }

    /// Follows one step of forwarding.
    fn follow(&self, roots: &Roots, elements: &Elements) -> Option<Elements> {
        let mut is_lost = false;
        let followed = elements.substitute(|root| {
            is_lost |= matches!(self.forwards[root], Forward::Lost);
            match &self.forwards[root] {
                Forward::To(view) => view.clone(),
                _ => Elements::whole(root, roots.info(root).len),
            }
        });
        (!is_lost && followed.piece_count() <= MOST_PIECES).then_some(followed)
    }
}
