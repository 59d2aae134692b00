//! What each result has become.
//!
//! When a result becomes a view, its root is forwarded to that view and its accesses move there.
//! The result of a new in-place op keeps a root of its own, as the next version of the buffer: all
//! other accesses to the overwritten elements are by then ordered before the write, so they can
//! never meet those of the result.

use super::{Reason, Refusal};
use crate::analysis::alias::Roots;
use crate::base::{Budget, Table};
use crate::views::{Elements, Root};

#[derive(Clone, Default)]
enum Forward {
    #[default]
    None,
    To(Elements),
    /// To more pieces than are worth following.
    Lost,
}

#[derive(Default)]
pub(super) struct Forwards(Table<Root, Forward>);

impl Forwards {
    /// Makes `root` a name for `view`.
    pub fn insert(&mut self, root: Root, view: Elements) {
        self.0[root] = Forward::To(view);
    }

    fn is_forwarded(&self, root: Root) -> bool {
        !matches!(self.0[root], Forward::None)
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
            if let Forward::To(view) = &self.0[root] {
                pending.extend(view.roots().into_iter().filter(|&next| self.is_stale(next)));
            }
            if pending.len() == waiting {
                pending.pop();
                if let (true, Forward::To(view)) = (self.is_stale(root), &self.0[root]) {
                    self.0[root] = self.follow(roots, view).map_or(Forward::Lost, Forward::To);
                }
            }
        }
        self.follow(roots, elements).ok_or(Reason::TooIntricate.alone())
    }

    fn is_stale(&self, root: Root) -> bool {
        let Forward::To(view) = &self.0[root] else { return false };
        view.roots().iter().any(|&next| self.is_forwarded(next))
    }

    /// Follows one step of forwarding.
    fn follow(&self, roots: &Roots, elements: &Elements) -> Option<Elements> {
        let mut is_lost = false;
        let followed = elements.substitute(|root| {
            is_lost |= matches!(self.0[root], Forward::Lost);
            match &self.0[root] {
                Forward::To(view) => view.clone(),
                _ => Elements::whole(root, roots.info(root).len),
            }
        });
        (!is_lost && Budget::PIECES.covers(followed.piece_count())).then_some(followed)
    }
}
