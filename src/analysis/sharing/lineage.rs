//! A quick proof that one op must run before another.
//!
//! Each op descends from the latest op that it uses or follows. That makes a forest, and numbering
//! it in preorder answers "is this an ancestor?" at once. It finds only some of the paths of the
//! graph, but those are the long ones, along which a search would miss the cache at every step.

use crate::analysis::Dependences;
use crate::base::Table;
use crate::ir::{Module, OpId};

/// The numbers of an op and its descendants.
#[derive(Clone, Copy, Default)]
struct Family {
    first: u32,
    size: u32,
}

pub(super) struct Lineage(Table<OpId, Family>);

impl Lineage {
    /// `rank` gives the order of the text.
    pub fn new(module: &Module, dependences: &Dependences, rank: impl Fn(OpId) -> u64) -> Self {
        let parent =
            |op| dependences.stated_predecessors(op).iter().copied().max_by_key(|&op| rank(op));
        let ops: Vec<(OpId, Option<OpId>)> = module.walk_all().map(|op| (op, parent(op))).collect();
        let mut families = Table::<OpId, Family>::default();
        // Until its parent has a number, `first` is where an op's family starts in the parent's.
        for &(op, parent) in ops.iter().rev() {
            families[op].size += 1;
            if let Some(parent) = parent {
                families[op].first = families[parent].size + 1;
                families[parent].size += families[op].size;
            }
        }
        let mut numbered = 0;
        for (op, parent) in ops {
            families[op].first += parent.map_or(numbered, |parent| families[parent].first);
            numbered += if parent.is_none() { families[op].size } else { 0 };
        }
        Self(families)
    }

    /// If so, data and `after` lead from `earlier` to `later`. They may well do so otherwise.
    pub fn descends(&self, later: OpId, earlier: OpId) -> bool {
        let Family { first, size } = self.0[earlier];
        (first + 1..first + size).contains(&self.0[later].first)
    }
}
