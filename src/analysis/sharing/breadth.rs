//! Keeps new views simple enough for alias analysis to follow exactly afterwards.
//!
//! When a root becomes several pieces, so does every view of it, and a long chain of `concat`s
//! would end in views that `verify-alias` can no longer tell apart. So each root knows the family
//! of new views that show it: how many they are, and about how many pieces the widest has.

use crate::base::{Arena, Budget, Table, define_id};
use crate::ir::Module;
use crate::views::{Elements, Root};

define_id!(FamilyId);

#[derive(Clone, Copy, Default)]
struct Family {
    views: u32,
    /// The pieces of the widest view, beyond its first.
    extra_pieces: u32,
}

pub(super) struct Breadths {
    families: Arena<FamilyId, Family>,
    family_of: Table<Root, Option<FamilyId>>,
    /// Half of what the analysis will have to spare. The rest allows for this being an estimate.
    spare_pieces: Budget,
}

impl Breadths {
    pub fn new(module: &Module) -> Self {
        let spare_pieces = Budget::of(Budget::ALL_PIECES.for_ops(module.value_count()).left() / 2);
        Self { families: Arena::default(), family_of: Table::default(), spare_pieces }
    }

    fn family(&self, root: Root) -> Family {
        self.family_of[root].map_or_else(Family::default, |family| self.families[family])
    }

    /// What would be left to spare if `result` and its views became `target`, unless that does not
    /// fit.
    pub fn left_after(&self, result: Root, target: &Elements) -> Option<Budget> {
        let (family, mut left) = (self.family(result), self.spare_pieces);
        left.spend((family.views as usize + 1) * (target.piece_count() - 1)).ok()?;
        Budget::PIECES.covers(family.extra_pieces as usize + target.piece_count()).then_some(left)
    }

    /// Notes that `result` has become `target`, which [fits](Self::left_after).
    pub fn join(&mut self, result: Root, target: &Elements, is_view: bool) {
        self.spare_pieces = self.left_after(result, target).unwrap_or(Budget::of(0));
        let Family { views, extra_pieces } = self.family(result);
        let grown = Family {
            views: views + u32::from(is_view),
            extra_pieces: extra_pieces + target.piece_count() as u32 - 1,
        };
        if grown.views == 0 && grown.extra_pieces == 0 {
            return;
        }
        let family = self.family_of[result].unwrap_or_else(|| self.families.push(grown));
        self.families[family] = grown;
        for &root in &target.roots() {
            if self.family(root).extra_pieces <= grown.extra_pieces {
                self.family_of[root] = Some(family);
            }
        }
    }
}
