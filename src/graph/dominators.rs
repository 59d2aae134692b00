//! An order in which like subgraphs come out as like runs.
//!
//! Each node is grouped under its post-dominator: the first node that all its uses lead to. A group
//! stays in one piece, so what several layers share comes before them all, not inside the first.

use super::Graph;

impl Graph {
    /// As [`Self::order_by_need`], but with each group unbroken. It depends on the shape of the
    /// graph, and on the numbering only for the order of its ends. A node that `stands_apart` is
    /// kept out of the middle of the subgraph that uses it. Time is O(e log n).
    pub fn order_by_subgraph(&mut self, stands_apart: &[bool]) -> Vec<u32> {
        let (count, leaders) = (self.len(), self.post_dominators(stands_apart));
        let mut sizes = vec![1; count + 1];
        (0..count).for_each(|node| sizes[leaders[node] as usize] += sizes[node]);
        // Each group is filled from its end, where its leader stands.
        let (mut order, mut free_end) = (vec![0; count], vec![count as u32; count + 1]);
        for node in self.order_by_need(self.nodes()).into_iter().rev() {
            let end = &mut free_end[leaders[node as usize] as usize];
            let place = *end - 1;
            *end -= sizes[node as usize];
            (order[place as usize], free_end[node as usize]) = (node, place);
        }
        order
    }

    /// For each node, the leader of its group; the number of nodes if it has none.
    fn post_dominators(&self, stands_apart: &[bool]) -> Vec<u32> {
        let root = self.len() as u32;
        let mut tree = Tree::new(root);
        let mut leaders = vec![None; self.len()];
        for node in self.nodes().rev() {
            let index = node as usize;
            let leader = leaders[index].filter(|_| !stands_apart[index]).unwrap_or(root);
            leaders[index] = Some(leader);
            tree.attach(node, leader);
            for &earlier in self.predecessors(node) {
                let known = &mut leaders[earlier as usize];
                *known = Some(known.map_or(node, |known| tree.meet(known, node)));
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
