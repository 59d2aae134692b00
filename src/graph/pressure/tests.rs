//! Holds the orders to graphs whose least peaks are known.

use fastrand::Rng;

use super::Pressure;
use crate::base::Budget;
use crate::graph::{Graph, Scheduler};

/// Each node has a size and operands, and makes one buffer.
#[derive(Default)]
struct Nodes(Vec<(i64, Vec<u32>)>);

impl Nodes {
    fn add(&mut self, size: i64, operands: &[u32]) -> u32 {
        self.0.push((size, operands.to_vec()));
        self.0.len() as u32 - 1
    }

    fn shuffled(&self, random: &mut Rng) -> Pressure {
        let mut graph = Graph::default();
        self.0.iter().for_each(|(_, operands)| graph.push(operands.iter().copied()));
        let order: Vec<u32> = Scheduler::new(&graph, |_| random.u32(..)).collect();
        let mut numbers = vec![0; order.len()];
        (0..).zip(&order).for_each(|(number, &node)| numbers[node as usize] = number);
        let uses = |node: u32| graph.predecessors(node).iter().map(move |&operand| (operand, node));
        let edges =
            graph.nodes().flat_map(uses).map(|(a, b)| (numbers[a as usize], numbers[b as usize]));
        let edges: Vec<(u32, u32)> = edges.collect();
        let sizes: Vec<i64> = order.iter().map(|&node| self.0[node as usize].0).collect();
        Pressure::new(sizes.clone(), edges.clone(), sizes, edges)
    }

    fn assert_reaches(&self, least: i64) {
        for seed in 0..5 {
            let pressure = self.shuffled(&mut Rng::with_seed(seed));
            assert_eq!(pressure.best_order(&mut Budget::of(0)).1, least, "seed {seed}");
        }
    }
}

#[test]
fn a_grid_waits_in_its_cheap_column() {
    for n in [5, 6, 9, 24] {
        let (mut nodes, mut left, mut ends) = (Nodes::default(), None, Vec::new());
        for _ in 0..n {
            let first = nodes.add(2 * n, left.as_slice());
            let size = |column| if column == n / 2 { 1 } else { 2 * n };
            ends.push((1..n - 1).fold(first, |node, column| nodes.add(size(column), &[node])));
            left = Some(first);
        }
        ends.iter()
            .rev()
            .fold(Vec::new(), |above, &end| vec![nodes.add(2 * n, &[vec![end], above].concat())]);
        nodes.assert_reaches(7 * n - 2);
    }
}

#[test]
fn a_bifurcating_graph_takes_its_depth_plus_two() {
    fn split(nodes: &mut Nodes, from: u32, depth: i64) -> u32 {
        if depth == 0 {
            return from;
        }
        let halves = [(); 2].map(|()| {
            let half = nodes.add(1, &[from]);
            split(nodes, half, depth - 1)
        });
        nodes.add(1, &halves)
    }
    for depth in [1, 4, 9] {
        let mut nodes = Nodes::default();
        let root = nodes.add(1, &[]);
        split(&mut nodes, root, depth);
        nodes.assert_reaches(depth + 2);
    }
}

fn least_of_every_order(pressure: &Pressure, order: &mut Vec<u32>) -> i64 {
    let graph = &pressure.graph;
    let is_ready = |node: &u32| {
        !order.contains(node) && graph.predecessors(*node).iter().all(|it| order.contains(it))
    };
    let ready: Vec<u32> = graph.nodes().filter(is_ready).collect();
    let peaks = ready.into_iter().map(|node| {
        order.push(node);
        (least_of_every_order(pressure, order), order.pop()).0
    });
    peaks.min().unwrap_or_else(|| pressure.peak(order.iter().copied()))
}

#[test]
fn a_small_graph_gets_its_least_peak() {
    for seed in 0..200 {
        let (mut nodes, mut random) = (Nodes::default(), Rng::with_seed(seed));
        for node in 0..8 {
            let operands: Vec<u32> = (0..node).filter(|_| random.u8(..3) == 0).collect();
            nodes.add(random.i64(0..20), &operands);
        }
        let pressure = nodes.shuffled(&mut random);
        let (order, peak) = pressure.best_order(&mut Budget::UNLIMITED.clone());
        let position = |node: &u32| order.iter().position(|each| each == node).unwrap();
        for node in pressure.graph.nodes() {
            assert!(
                pressure.graph.predecessors(node).iter().all(|it| position(it) < position(&node))
            );
        }
        assert_eq!(peak, least_of_every_order(&pressure, &mut Vec::new()), "seed {seed}");
    }
}
