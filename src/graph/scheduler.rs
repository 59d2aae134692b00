//! The list scheduler: of the nodes whose predecessors have all run, the most urgent runs next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Graph;

/// Sorts a graph in O(e + n log n). Nodes with a lower priority go first, and then lower nodes.
///
/// As an iterator it gives the whole order. To hold nodes back, [`take`](Self::take_ready) each and
/// [`finish`](Self::finish) it later.
pub(crate) struct Scheduler<P, F> {
    successors: Graph,
    /// For each node, how many of its predecessors have not finished.
    blockers: Vec<u32>,
    ready: BinaryHeap<Reverse<(P, u32)>>,
    priority: F,
}

impl<P: Ord, F: FnMut(u32) -> P> Scheduler<P, F> {
    /// `priority` is asked about each node when that becomes ready.
    pub fn new(graph: &Graph, mut priority: F) -> Self {
        let blockers: Vec<u32> =
            graph.nodes().map(|node| graph.predecessors(node).len() as u32).collect();
        let free = graph.nodes().filter(|&node| blockers[node as usize] == 0);
        let ready = free.map(|node| Reverse((priority(node), node))).collect();
        Self { successors: graph.reversed(), blockers, ready, priority }
    }

    /// The most urgent node that can run. Its successors wait until it is finished.
    pub fn take_ready(&mut self) -> Option<u32> {
        self.ready.pop().map(|Reverse((_, node))| node)
    }

    pub fn finish(&mut self, node: u32) {
        for &later in self.successors.predecessors(node) {
            self.blockers[later as usize] -= 1;
            if self.blockers[later as usize] == 0 {
                self.ready.push(Reverse(((self.priority)(later), later)));
            }
        }
    }
}

impl<P: Ord, F: FnMut(u32) -> P> Iterator for Scheduler<P, F> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.take_ready().inspect(|&node| self.finish(node))
    }
}
