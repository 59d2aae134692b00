//! A canonical order for the ops of a region, in which like subgraphs come out as like runs.
//!
//! It depends on the shape of the graph, and on the text only for the order of its ends:
//!
//! 1. A search back from each end ranks the ops. It takes the longest chain first, and operands in
//!    order on a tie, so a layer's own side branches come after the layers before it.
//! 2. Each op is grouped under its post-dominator: the first op that all its uses lead to. A group
//!    stays in one piece, so what several layers share comes before them all, not inside the first.
//!
//! Time is O(e log n) for e edges. Nothing recurses.

use std::cmp::Reverse;
use std::ops::Range;

/// An acyclic graph whose nodes are numbered in a valid order.
#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    predecessors: Vec<u32>,
}

struct Node {
    predecessors: Range<usize>,
    /// The length of the longest chain that ends in it.
    height: u32,
    is_used: bool,
    /// Whether it belongs in no group.
    stands_apart: bool,
}

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.predecessors.clear();
    }

    pub fn add(&mut self, predecessors: impl Iterator<Item = u32>) {
        let start = self.predecessors.len();
        self.predecessors.extend(predecessors);
        let own = &mut self.predecessors[start..];
        own.sort_by_key(|&node| Reverse(self.nodes[node as usize].height));
        own.iter().for_each(|&node| self.nodes[node as usize].is_used = true);
        let height = own.first().map_or(0, |&node| self.nodes[node as usize].height + 1);
        let predecessors = start..self.predecessors.len();
        self.nodes.push(Node { predecessors, height, is_used: false, stands_apart: false });
    }

    /// Keeps a node out of the middle of the subgraph that uses it.
    pub fn set_apart(&mut self, node: u32) {
        self.nodes[node as usize].stands_apart = true;
    }

    /// The nodes in canonical order.
    pub fn order(&self) -> Vec<u32> {
        let (count, leaders) = (self.nodes.len(), self.post_dominators());
        let mut sizes = vec![1; count + 1];
        (0..count).for_each(|node| sizes[leaders[node] as usize] += sizes[node]);
        // Each group is filled from its end, where its leader stands.
        let (mut order, mut free_end) = (vec![0; count], vec![count as u32; count + 1]);
        for node in self.ranking().into_iter().rev() {
            let end = &mut free_end[leaders[node as usize] as usize];
            let place = *end - 1;
            *end -= sizes[node as usize];
            (order[place as usize], free_end[node as usize]) = (node, place);
        }
        order
    }

    /// The order in which a depth-first search from the unused nodes finishes each.
    fn ranking(&self) -> Vec<u32> {
        let mut ranking = Vec::with_capacity(self.nodes.len());
        let mut is_seen = vec![false; self.nodes.len()];
        let mut path = Vec::new();
        let visit = |node: u32| (node, self.nodes[node as usize].predecessors.clone());
        for end in (0..self.nodes.len() as u32).filter(|&node| !self.nodes[node as usize].is_used) {
            path.push(visit(end));
            while let Some((node, edges)) = path.last_mut() {
                let Some(next) = edges.next().map(|edge| self.predecessors[edge]) else {
                    ranking.push(*node);
                    path.pop();
                    continue;
                };
                if !std::mem::replace(&mut is_seen[next as usize], true) {
                    path.push(visit(next));
                }
            }
        }
        ranking
    }

    /// For each node, the leader of its group; the number of nodes if it has none.
    fn post_dominators(&self) -> Vec<u32> {
        let root = self.nodes.len() as u32;
        let mut tree = Tree::new(root);
        let mut leaders = vec![None; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let leader = leaders[index].filter(|_| !node.stands_apart).unwrap_or(root);
            leaders[index] = Some(leader);
            tree.attach(index as u32, leader);
            for &earlier in &self.predecessors[node.predecessors.clone()] {
                let known = &mut leaders[earlier as usize];
                *known = Some(known.map_or(index as u32, |known| tree.meet(known, index as u32)));
            }
        }
        leaders.into_iter().flatten().collect()
    }
}

/// A tree in which each parent has a higher number than its children.
struct Tree {
    root: u32,
    nodes: Vec<Ancestry>,
}

#[derive(Clone, Copy)]
struct Ancestry {
    parent: u32,
    depth: u32,
    /// An ancestor at a skew-binary distance, so that any other is O(log n) steps away.
    leap: u32,
}

impl Tree {
    fn new(root: u32) -> Self {
        let top = Ancestry { parent: root, depth: 0, leap: root };
        Self { root, nodes: vec![top; root as usize + 1] }
    }

    fn at(&self, node: u32) -> Ancestry {
        self.nodes[node as usize]
    }

    fn attach(&mut self, node: u32, parent: u32) {
        let (near, far) = (self.at(parent), self.at(self.at(parent).leap));
        let are_even = near.depth - far.depth == far.depth - self.at(far.leap).depth;
        let leap = if are_even { far.leap } else { parent };
        self.nodes[node as usize] = Ancestry { parent, depth: near.depth + 1, leap };
    }

    /// The nearest common ancestor.
    fn meet(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            if a == self.root || b == self.root {
                return self.root;
            }
            let (of_a, of_b) = (self.at(a), self.at(b));
            let rise = |from: Ancestry, to: Ancestry| {
                if self.at(from.leap).depth >= to.depth { from.leap } else { from.parent }
            };
            (a, b) = match of_a.depth.cmp(&of_b.depth) {
                std::cmp::Ordering::Greater => (rise(of_a, of_b), b),
                std::cmp::Ordering::Less => (a, rise(of_b, of_a)),
                _ if of_a.leap == of_b.leap => (of_a.parent, of_b.parent),
                _ => (of_a.leap, of_b.leap),
            };
        }
        a
    }
}
