//! Keeps new views simple enough for alias analysis to follow exactly afterwards.
//!
//! When a root becomes several pieces, so does every view of it, and a long chain of `concat`s
//! would end in views that `verify-alias` can no longer tell apart. So each root knows the family
//! of new views that show it: how many they are, and about how many pieces the widest has.

use crate::analysis::alias::infer::Ration;
use crate::base::{Arena, Table, define_id};
use crate::elements::{Elements, MOST_PIECES, Root};
use crate::ir::Module;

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
    spare_pieces: usize,
}

impl Breadths {
    pub fn new(module: &Module) -> Self {
        let spare_pieces = Ration::of(module).spare / 2;
        Self { families: Arena::default(), family_of: Table::default(), spare_pieces }
    }

    fn family(&self, root: Root) -> Family {
        self.family_of[root].map_or_else(Family::default, |family| self.families[family])
    }

    /// The pieces that `result` and its views gain in all by becoming `target`.
    fn cost(&self, result: Root, target: &Elements) -> usize {
        (self.family(result).views as usize + 1) * (target.piece_count() - 1)
    }

    pub fn has_room(&self, result: Root, target: &Elements) -> bool {
        let widest = self.family(result).extra_pieces as usize + target.piece_count();
        widest <= MOST_PIECES && self.cost(result, target) <= self.spare_pieces
    }

    /// Notes that `result` has become `target`, which there was [room](Self::has_room) for.
    pub fn join(&mut self, result: Root, target: &Elements, is_view: bool) {
        self.spare_pieces -= self.cost(result, target);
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
