//! Who reads and who writes each set of elements, kept current as results become views.
//!
//! When a result becomes a view, its root is forwarded to that view and its accesses move there.
//! The result of a new in-place op keeps a root of its own, as the next version of the buffer: all
//! other accesses to the overwritten elements are by then ordered before the write, so they can
//! never meet those of the result.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Budget, Reason, Refusal};
use crate::analysis::roots::Roots;
use crate::base::Table;
use crate::elements::{Elements, MOST_PIECES, Root, SetId, SetIndex, Strided};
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

#[derive(Default)]
pub(super) struct Ledger {
    pub index: SetIndex,
    pub uses: Table<SetId, Uses>,
    /// The call that is the last to touch a set, and whose callee may come to overwrite it.
    pub given_up_to: FxHashMap<SetId, OpId>,
    forwards: Table<Root, Forward>,
}

impl Ledger {
    pub fn uses_of(&mut self, set: &Strided) -> &mut Uses {
        let id = self.index.intern(set);
        &mut self.uses[id]
    }

    /// The sets in use that may overlap any of `sets`.
    pub fn overlapping(
        &self,
        sets: &[Strided],
        budget: &mut Budget,
    ) -> Result<SmallVec<[SetId; 4]>, Refusal> {
        let mut ids = SmallVec::<[SetId; 4]>::new();
        for set in sets {
            ids.extend(
                self.index.overlapping(set, &mut budget.steps).ok_or(Reason::OverBudget.alone())?,
            );
        }
        if sets.len() > 1 {
            ids.sort_unstable();
            ids.dedup();
        }
        Ok(ids)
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
        matches!(&self.forwards[root], Forward::To(view) if view.roots().iter().any(|&next| self.is_forwarded(next)))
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
