//! Improves an order by running early whatever frees at least as much as it makes.
//!
//! That may take a chain of nodes. Here `%b` only trades 8 bytes for 8, but with `%c` it frees 7, so
//! both run as soon as nothing else needs `%a`:
//!
//! ```text
//! %b = exp(%a)         // 8 bytes, as is %a
//! %c = reduce_sum(%b)  // 1 byte
//! ```
//!
//! Such a move lowers every level that it passes, so only its own height has to be checked.

use super::Pressure;
use crate::graph::Graph;

/// What does not depend on the order.
pub(super) struct Improver<'a> {
    pressure: &'a Pressure,
    successors: Graph,
    nodes: Vec<Node>,
    start: Progress,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// It needs nothing and frees nothing, as a constant, so it runs only when a user does.
    is_lazy: bool,
    /// How far the level can fall, at best, along the chain of sole users after it.
    fall: i64,
    /// How far the level rises on the way there.
    rise: i64,
}

#[derive(Clone)]
struct Progress {
    /// For each node, its predecessors that have yet to run and are not lazy.
    blockers: Vec<u32>,
    /// For each node, the bytes that it is the last to hold.
    frees: Vec<i64>,
    /// For each node, the bytes that it and its lazy operands have yet to make.
    makes: Vec<i64>,
    /// For each buffer, the number of holders left, and their exclusive or, which names the last.
    holders: Vec<(u32, u32)>,
    has_run: Vec<bool>,
    level: i64,
    order: Vec<u32>,
    /// Nodes that have become ready, or have come to free more.
    candidates: Vec<u32>,
}

impl<'a> Improver<'a> {
    pub fn new(pressure: &'a Pressure) -> Self {
        let Pressure { graph, made, held, sizes } = pressure;
        let (mut nodes, mut blockers, mut makes) = (Vec::<Node>::new(), Vec::new(), made.clone());
        let mut holders = vec![(0, 0); sizes.len()];
        for node in graph.nodes() {
            let earlier = graph.predecessors(node);
            let lazy =
                earlier.iter().map(|&each| each as usize).filter(|&each| nodes[each].is_lazy);
            blockers.push((earlier.len() - lazy.clone().count()) as u32);
            makes[node as usize] += lazy.map(|each| made[each]).sum::<i64>();
            let is_lazy = earlier.is_empty() && held.predecessors(node).is_empty();
            nodes.push(Node { is_lazy, ..Node::default() });
            for &buffer in held.predecessors(node) {
                let (count, all) = holders[buffer as usize];
                holders[buffer as usize] = (count + 1, all ^ node);
            }
        }
        let mut frees = vec![0; nodes.len()];
        for (&(_, holder), size) in holders.iter().zip(sizes).filter(|((count, _), _)| *count == 1)
        {
            frees[holder as usize] += size;
        }
        let successors = graph.reversed();
        for node in graph.nodes().rev() {
            if let &[next] = successors.predecessors(node)
                && blockers[next as usize] == 1
            {
                let (fall, rise) =
                    nodes[next as usize].outlook(makes[next as usize], frees[next as usize]);
                if fall > 0 {
                    nodes[node as usize] = Node { fall, rise, ..nodes[node as usize] };
                }
            }
        }
        let (has_run, candidates) = (vec![false; nodes.len()], graph.nodes().rev().collect());
        let start = Progress {
            blockers,
            frees,
            makes,
            holders,
            has_run,
            level: 0,
            order: Vec::new(),
            candidates,
        };
        Self { pressure, successors, nodes, start }
    }

    /// Follows `base`, but for the moves that stay within `bound`.
    pub fn improve(&self, base: &[u32], bound: i64) -> Vec<u32> {
        let mut progress = self.start.clone();
        for &next in base {
            while let Some(mut node) = progress.candidates.pop() {
                if self.is_worth_running(&progress, node, bound) {
                    self.run(&mut progress, node);
                    while self.nodes[node as usize].fall > 0 {
                        node = self.successors.predecessors(node)[0];
                        self.run(&mut progress, node);
                    }
                }
            }
            let waits =
                self.nodes[next as usize].is_lazy && !self.successors.predecessors(next).is_empty();
            if !waits {
                self.run(&mut progress, next);
            }
        }
        progress.order
    }

    fn is_worth_running(&self, progress: &Progress, node: u32, bound: i64) -> bool {
        let (index, facts) = (node as usize, self.nodes[node as usize]);
        let (fall, rise) = facts.outlook(progress.makes[index], progress.frees[index]);
        !progress.has_run[index]
            && !facts.is_lazy
            && progress.blockers[index] == 0
            && fall >= 0
            && progress.level + rise <= bound
    }

    /// Runs a node that is ready, and first its lazy operands.
    fn run(&self, progress: &mut Progress, node: u32) {
        let Pressure { graph, made, held, sizes } = self.pressure;
        if progress.has_run[node as usize] {
            return;
        }
        for &earlier in graph.predecessors(node) {
            self.run(progress, earlier);
        }
        progress.has_run[node as usize] = true;
        progress.level += made[node as usize];
        progress.order.push(node);
        for &buffer in held.predecessors(node) {
            let (count, all) = progress.holders[buffer as usize];
            let (count, last) = (count - 1, all ^ node);
            progress.holders[buffer as usize] = (count, last);
            if count == 0 {
                progress.level -= sizes[buffer as usize];
            } else if count == 1 {
                progress.frees[last as usize] += sizes[buffer as usize];
                progress.candidates.push(last);
            }
        }
        for &later in self.successors.predecessors(node).iter().rev() {
            match self.nodes[node as usize].is_lazy {
                true => progress.makes[later as usize] -= made[node as usize],
                false => progress.blockers[later as usize] -= 1,
            }
            progress.candidates.extend((progress.blockers[later as usize] == 0).then_some(later));
        }
    }
}

impl Node {
    /// The fall and the rise from just before it, if it makes and frees so much.
    fn outlook(self, makes: i64, frees: i64) -> (i64, i64) {
        (frees - makes + self.fall, makes.max(makes - frees + self.rise))
    }
}
