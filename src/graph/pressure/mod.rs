//! Orders a graph so that little storage is live at once.
//!
//! The least peak is NP-hard to find. Three orders are tried: the given one, and two that put each
//! node just before its first user. `eager` improves each, and `exact` searches on from the best if
//! the graph is small.

mod eager;
mod exact;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use super::Graph;
use crate::base::Budget;

/// A graph whose nodes make and hold buffers. They are numbered in a valid order.
pub(crate) struct Pressure {
    graph: Graph,
    /// The bytes that each node allocates as it starts.
    made: Vec<i64>,
    /// The buffers that each node holds. A buffer is freed when all its holders have run.
    held: Graph,
    sizes: Vec<i64>,
}

impl Pressure {
    /// `holds` are pairs of a buffer and a node, and `edges` of an earlier and a later node.
    pub fn new(
        made: Vec<i64>,
        mut edges: Vec<(u32, u32)>,
        sizes: Vec<i64>,
        mut holds: Vec<(u32, u32)>,
    ) -> Self {
        let [graph, held] = [&mut edges, &mut holds].map(|pairs| {
            pairs.sort_unstable_by_key(|&(earlier, later)| {
                u64::from(later) << 32 | u64::from(earlier)
            });
            pairs.dedup();
            Graph::new(made.len(), pairs)
        });
        Self { graph, made, held, sizes }
    }

    /// The best order found, and its peak above what was live before. That is the given order, unless
    /// another is better.
    pub fn best_order(&self, search: &mut Budget) -> (Vec<u32>, i64) {
        let (nodes, improver) = (|| self.graph.nodes(), eager::Improver::new(self));
        let mut best = (nodes().collect::<Vec<_>>(), self.peak(nodes()));
        let by_height = self.graph.clone().order_by_need(nodes());
        let mut bases = vec![best.0.clone(), by_height, self.hungriest_first()];
        bases.dedup();
        for base in bases {
            let peak = self.peak(base.iter().copied());
            for order in [improver.improve(&base, peak), base] {
                let peak = self.peak(order.iter().copied());
                if peak < best.1 {
                    best = (order, peak);
                }
            }
        }
        exact::improve(self, best, search)
    }

    fn peak(&self, order: impl Iterator<Item = u32>) -> i64 {
        let (mut holders, mut level, mut peak) = (self.holder_counts(), 0, 0);
        for node in order {
            level += self.made[node as usize];
            peak = level.max(peak);
            for &buffer in self.held.predecessors(node) {
                holders[buffer as usize] -= 1;
                level -=
                    if holders[buffer as usize] == 0 { self.sizes[buffer as usize] } else { 0 };
            }
        }
        peak
    }

    fn holder_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.sizes.len()];
        self.held.predecessors.iter().for_each(|&buffer| counts[buffer as usize] += 1);
        counts
    }

    /// Sethi and Ullman's order, with sizes: the operand that takes most to compute, beyond what it
    /// leaves behind, goes first.
    fn hungriest_first(&self) -> Vec<u32> {
        let (mut graph, mut peaks) =
            (self.graph.clone(), Vec::<i64>::with_capacity(self.made.len()));
        for node in self.graph.nodes() {
            let slots = graph.slots(node);
            let operands = &mut graph.predecessors[slots];
            operands.sort_by_key(|&each| Reverse(peaks[each as usize] - self.made[each as usize]));
            let (mut kept, mut peak) = (0_i64, 0);
            for &operand in &*operands {
                peak = kept.saturating_add(peaks[operand as usize]).max(peak);
                kept += self.made[operand as usize];
            }
            peaks.push(peak.max(kept + self.made[node as usize]));
        }
        graph.depth_first(self.graph.nodes())
    }
}
