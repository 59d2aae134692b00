//! Finds the least peak of a small graph, by asking again and again for an order below the best so far.
//!
//! What is live depends only on which nodes have run, so a set that led nowhere is never tried again.

use rustc_hash::FxHashSet;

use super::Pressure;
use crate::base::{Budget, OutOfBudget};

/// One bit for each node.
type Set = u64;

struct Search<'a> {
    pressure: &'a Pressure,
    predecessors: Vec<Set>,
    /// For each buffer.
    holders: Vec<Set>,
    dead_ends: FxHashSet<Set>,
    /// Every level must stay below this.
    limit: i64,
    order: Vec<u32>,
    budget: &'a mut Budget,
}

/// Takes and gives an order with its peak.
pub(super) fn improve(
    pressure: &Pressure,
    mut best: (Vec<u32>, i64),
    budget: &mut Budget,
) -> (Vec<u32>, i64) {
    let Pressure { graph, held, sizes, .. } = pressure;
    if graph.len() > Set::BITS as usize {
        return best;
    }
    let set_of = |nodes: &[u32]| nodes.iter().fold(0, |set, node| set | 1 << node);
    let predecessors = graph.nodes().map(|node| set_of(graph.predecessors(node))).collect();
    let mut holders = vec![0; sizes.len()];
    for node in graph.nodes() {
        held.predecessors(node).iter().for_each(|&buffer| holders[buffer as usize] |= 1 << node);
    }
    let (dead_ends, order) = Default::default();
    let mut search =
        Search { pressure, predecessors, holders, dead_ends, limit: best.1, order, budget };
    while search.limit > 0 && matches!(search.finishes(0, 0), Ok(true)) {
        search.limit = pressure.peak(search.order.iter().copied());
        best = (std::mem::take(&mut search.order), search.limit);
    }
    best
}

impl Search<'_> {
    /// Whether the rest can run within the limit. If so, `order` is complete.
    fn finishes(&mut self, done: Set, level: i64) -> Result<bool, OutOfBudget> {
        let Pressure { graph, made, held, sizes } = self.pressure;
        if self.order.len() == graph.len() {
            return Ok(true);
        } else if self.dead_ends.contains(&done) {
            return Ok(false);
        }
        self.budget.spend(graph.len() + held.predecessors.len())?;
        let mut steps = Vec::new();
        for node in graph.nodes().filter(|&node| done & 1 << node == 0) {
            let (after, made) = (done | 1 << node, made[node as usize]);
            if self.predecessors[node as usize] & !done == 0 && level + made < self.limit {
                let buffers = held.predecessors(node).iter().map(|&buffer| buffer as usize);
                let freed = buffers.filter(|&buffer| self.holders[buffer] & !after == 0);
                steps.push((node, made - freed.map(|buffer| sizes[buffer]).sum::<i64>()));
            }
        }
        // A step that fits and leaves no more live can do no harm.
        if let Some(&harmless) = steps.iter().find(|&&(_, growth)| growth <= 0) {
            steps = vec![harmless];
        }
        for (node, growth) in steps {
            self.order.push(node);
            if self.finishes(done | 1 << node, level + growth)? {
                return Ok(true);
            }
            self.order.pop();
        }
        self.dead_ends.insert(done);
        Ok(false)
    }
}
