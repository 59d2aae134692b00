//! A quick proof that a path leads from one node to another.
//!
//! Each node picks one predecessor as its parent. Numbering that forest in preorder answers "is
//! this an ancestor?" at once. It finds only some paths, but those include the long ones, along
//! which a search would miss the cache at every step.

use crate::base::{Id, Table};

/// The numbers of a node and its descendants.
#[derive(Clone, Copy, Default)]
struct Subtree {
    first: u32,
    size: u32,
}

pub(crate) struct SpanningForest<N>(Table<N, Subtree>);

impl<N: Id> SpanningForest<N> {
    /// Takes each node with its parent. Parents must come before their children.
    pub fn new(nodes: Vec<(N, Option<N>)>) -> Self {
        let mut trees = Table::<N, Subtree>::default();
        // Until its parent has a number, `first` is where a subtree starts within the parent's.
        for &(node, parent) in nodes.iter().rev() {
            trees[node].size += 1;
            if let Some(parent) = parent {
                trees[node].first = trees[parent].size + 1;
                trees[parent].size += trees[node].size;
            }
        }
        let mut numbered = 0;
        for (node, parent) in nodes {
            trees[node].first += parent.map_or(numbered, |parent| trees[parent].first);
            numbered += if parent.is_none() { trees[node].size } else { 0 };
        }
        Self(trees)
    }

    /// If so, a path leads from `earlier` to `later`. One may do so otherwise too.
    pub fn is_ancestor(&self, earlier: N, later: N) -> bool {
        let Subtree { first, size } = self.0[earlier];
        (first + 1..first + size).contains(&self.0[later].first)
    }
}
