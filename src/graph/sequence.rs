//! Linked lists in which "which comes first?" is one comparison, even as nodes move.
//!
//! Nodes carry numbers with gaps, like the lines of a BASIC program: 10, 20, 30. A node that moves
//! between 10 and 20 becomes 15. When a gap is used up, a few nodes before it are spread out again.

use crate::base::{Id, Table};

/// Numbers start high, so that there is always room below the first.
const FIRST: u64 = 1 << 62;
const GAP: u64 = 1 << 24;

struct Link<N> {
    number: u64,
    previous: Option<N>,
    next: Option<N>,
}

impl<N> Default for Link<N> {
    fn default() -> Self {
        Self { number: 0, previous: None, next: None }
    }
}

pub(crate) struct Sequence<N>(Table<N, Link<N>>);

impl<N: Id> Sequence<N> {
    /// Takes each node with the ones before and after it. Those of one list must come in order.
    pub fn new(nodes: impl Iterator<Item = (N, Option<N>, Option<N>)>) -> Self {
        let mut links = Table::default();
        for (rank, (node, previous, next)) in (0..).zip(nodes) {
            links[node] = Link { number: FIRST + rank * GAP, previous, next };
        }
        Self(links)
    }

    /// Rises along a list.
    #[inline]
    pub fn number(&self, node: N) -> u64 {
        self.0[node].number
    }

    pub fn next(&self, node: N) -> Option<N> {
        self.0[node].next
    }

    /// Moves `node` to just before `next`, and leaves room there for `more` nodes to follow it.
    pub fn move_before(&mut self, node: N, next: N, more: u64) {
        self.link(self.0[node].previous, self.0[node].next);
        let previous = self.0[next].previous;
        self.link(previous, Some(node));
        self.link(Some(node), Some(next));

        // Spread out the shortest run before `next` whose gaps come out as wide as it is long.
        let (high, mut run, mut below) = (self.number(next), 1, previous);
        let gap = loop {
            let room = high - below.map_or(0, |node| self.number(node));
            let gap = (room / (run + more + 1)).min(GAP);
            match below {
                Some(node) if gap < run.min(GAP) => (run, below) = (run + 1, self.0[node].previous),
                _ => break gap,
            }
        };
        let mut spread = Some(node);
        for steps in more + 1..=more + run {
            let Some(node) = spread else { break };
            self.0[node].number = high - steps * gap;
            spread = self.0[node].previous;
        }
    }

    fn link(&mut self, first: Option<N>, second: Option<N>) {
        if let Some(first) = first {
            self.0[first].next = second;
        }
        if let Some(second) = second {
            self.0[second].previous = first;
        }
    }
}
