//! Directed acyclic graphs, and the ways to order their nodes. Nothing here knows the IR or recurses.
//!
//! | To | Use |
//! |---|---|
//! | Sort nodes by a priority | [`Scheduler`] |
//! | Put each node as late as its first user allows | [`Graph::order_by_need`] |
//! | Keep each subgraph in one piece as well | [`Graph::order_by_subgraph`] |
//! | Keep little storage live | [`Pressure`] |
//! | Keep an order while nodes move | [`Sequence`] |
//! | Find most paths with no search | [`SpanningForest`] |

mod dominators;
mod forest;
mod pressure;
mod scheduler;
mod sequence;

pub(crate) use forest::SpanningForest;
pub(crate) use pressure::Pressure;
pub(crate) use scheduler::Scheduler;
pub(crate) use sequence::Sequence;

use crate::base::Id;

/// The predecessors of each node, end to end.
#[derive(Clone, Debug)]
pub(crate) struct Graph<N = u32> {
    ends: Vec<u32>,
    predecessors: Vec<N>,
}

impl<N> Default for Graph<N> {
    fn default() -> Self {
        Self { ends: Vec::new(), predecessors: Vec::new() }
    }
}

impl<N: Id> Graph<N> {
    /// Each edge is the earlier node and then the later. They keep their order, and may repeat.
    pub fn new(nodes: usize, edges: &[(N, N)]) -> Self {
        let mut ends = vec![0; nodes];
        edges.iter().for_each(|(_, later)| ends[later.index()] += 1);
        let mut start = 0;
        for end in &mut ends {
            start += std::mem::replace(end, start);
        }
        let mut predecessors = vec![N::from_index(0); edges.len()];
        for &(earlier, later) in edges {
            predecessors[ends[later.index()] as usize] = earlier;
            ends[later.index()] += 1;
        }
        Self { ends, predecessors }
    }

    /// Adds a node after all the others.
    pub fn push(&mut self, predecessors: impl IntoIterator<Item = N>) {
        self.predecessors.extend(predecessors);
        self.ends.push(self.predecessors.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = N> + use<N> {
        (0..self.len()).map(N::from_index)
    }

    /// None for a node that is not in the graph.
    #[inline]
    pub fn predecessors(&self, node: N) -> &[N] {
        &self.predecessors[self.slots(node)]
    }

    #[inline]
    fn slots(&self, node: N) -> std::ops::Range<usize> {
        let Some(&end) = self.ends.get(node.index()) else { return 0..0 };
        let start = node.index().checked_sub(1).map_or(0, |previous| self.ends[previous]);
        start as usize..end as usize
    }

    /// The graph with each edge turned round.
    pub fn reversed(&self) -> Self {
        let mut edges = Vec::with_capacity(self.predecessors.len());
        for node in self.nodes() {
            edges.extend(self.predecessors(node).iter().map(|&earlier| (node, earlier)));
        }
        Self::new(self.len(), &edges)
    }

    /// A valid order in which each node comes as late as its first user allows. The nodes must be
    /// numbered in a valid order, and `candidates` lists them all.
    ///
    /// It searches back from each of `candidates` that nothing needs. The longest chain goes first,
    /// so that short ones end up beside their user.
    pub fn order_by_need(&mut self, candidates: impl Iterator<Item = N>) -> Vec<N> {
        let mut heights = vec![0_u32; self.len()];
        for node in self.nodes() {
            let slots = self.slots(node);
            let earlier = &mut self.predecessors[slots];
            earlier.sort_by_key(|earlier| std::cmp::Reverse(heights[earlier.index()]));
            heights[node.index()] = earlier.first().map_or(0, |first| heights[first.index()] + 1);
        }
        self.depth_first(candidates)
    }

    /// Searches back from each of `candidates` that nothing needs, through predecessors in their order.
    fn depth_first(&self, candidates: impl Iterator<Item = N>) -> Vec<N> {
        let (mut is_needed, mut is_seen) = (vec![false; self.len()], vec![false; self.len()]);
        self.predecessors.iter().for_each(|earlier| is_needed[earlier.index()] = true);
        let mut is_new = |node: N| !std::mem::replace(&mut is_seen[node.index()], true);
        let (mut order, mut path) = (Vec::with_capacity(self.len()), Vec::new());
        for end in candidates.filter(|end| !is_needed[end.index()]) {
            path.extend(is_new(end).then(|| (end, self.slots(end))));
            while let Some((node, slots)) = path.last_mut() {
                match slots.next().map(|slot| self.predecessors[slot]) {
                    Some(next) if is_new(next) => path.push((next, self.slots(next))),
                    Some(_) => {}
                    None => {
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order
    }
}
