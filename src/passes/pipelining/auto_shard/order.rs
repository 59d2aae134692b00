//! The orders in which a trace's items may be lined up to be cut.
//!
//! In the text, ops that must share an IPU may have others between them, which are then tied to
//! that IPU too. `by_need` avoids that. It draws an edge for each dependence, and edges both ways
//! between items that must share an IPU. The strongly connected components are then the **groups**
//! that no order can divide, and it lines those up.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use smallvec::{SmallVec, smallvec};

use super::trace::{Bond, Trace};
use crate::graph::{Graph, Scheduler};

/// An earlier item and a later one.
type Edge = (usize, usize);

/// The order of the text, as far as written placement allows.
pub(super) fn as_written(trace: &Trace) -> Vec<usize> {
    let items: Vec<usize> = (0..trace.items.len()).collect();
    if fits_placement(trace, &items) {
        return items;
    }
    let edges = precedences(trace).filter(|(earlier, later)| earlier < later);
    let edges: Vec<(u32, u32)> = edges.map(|(maker, user)| (maker as u32, user as u32)).collect();
    let priority = |item: u32| *trace.items[item as usize].allowed.start();
    Scheduler::new(&Graph::new(items.len(), &edges), priority).map(|item| item as usize).collect()
}

/// An order in which each group is unbroken, and comes as late as its first user allows. If written
/// placement goes against that, groups on lower IPUs go first. Only the bonds that `hold` count.
pub(super) fn by_need(trace: &Trace, hold: impl Fn(Bond) -> bool) -> Vec<usize> {
    let edges = constraints(trace, hold);
    let groups = groups(trace.items.len(), &edges);
    let mut group_of = vec![0; trace.items.len()];
    for (group, items) in (0..).zip(&groups) {
        items.iter().for_each(|&item| group_of[item] = group);
    }
    let edges = edges.into_iter().map(|(earlier, later)| (group_of[earlier], group_of[later]));
    let mut edges: Vec<(u32, u32)> = edges.filter(|(earlier, later)| earlier != later).collect();
    edges.sort_unstable_by_key(|&(earlier, _)| groups[earlier as usize][0]);
    let mut graph = Graph::new(groups.len(), &edges);

    let items_of = |order: &[u32]| -> Vec<usize> {
        order.iter().flat_map(|&group| &groups[group as usize]).copied().collect()
    };
    let order = graph.order_by_need(group_of.iter().copied());
    let items = items_of(&order);
    if fits_placement(trace, &items) {
        return items;
    }
    let mut priorities = vec![(None, 0); groups.len()];
    for (rank, &group) in order.iter().enumerate() {
        let lowest = groups[group as usize].iter().map(|&item| *trace.items[item].allowed.start());
        priorities[group as usize] = (lowest.max(), rank);
    }
    items_of(&Scheduler::new(&graph, |group| priorities[group as usize]).collect::<Vec<_>>())
}

/// Whether the IPUs that written placement allows can rise along an order.
fn fits_placement(trace: &Trace, items: &[usize]) -> bool {
    let mut reached = 0;
    items.iter().map(|&item| &trace.items[item].allowed).all(|allowed| {
        reached = reached.max(*allowed.start());
        reached <= *allowed.end()
    })
}

/// The strongly connected components, each sorted. Edges lead from lower to higher ones.
fn groups(items: usize, edges: &[Edge]) -> Vec<SmallVec<[usize; 1]>> {
    if edges.iter().all(|(earlier, later)| earlier <= later) {
        return (0..items).map(|item| smallvec![item]).collect();
    }
    let mut graph = DiGraph::<(), ()>::with_capacity(items, edges.len());
    (0..items).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges.iter().map(|&(earlier, later)| (earlier as u32, later as u32)));
    let sorted = |mut nodes: Vec<petgraph::graph::NodeIndex>| {
        nodes.sort_unstable();
        nodes.into_iter().map(|node| node.index()).collect()
    };
    kosaraju_scc(&graph).into_iter().rev().map(sorted).collect()
}

/// Those of data, and the others.
fn precedences(trace: &Trace) -> impl Iterator<Item = Edge> {
    let data =
        trace.uses.iter().filter_map(|&(datum, user)| Some((trace.data[datum].maker?, user)));
    data.chain(trace.precedences.iter().copied().filter(|&(_, later)| later < trace.items.len()))
}

/// Each edge says that the IPU of one item is no later than that of another.
fn constraints(trace: &Trace, hold: impl Fn(Bond) -> bool) -> Vec<Edge> {
    let bonds = trace
        .bonds
        .iter()
        .filter(|each| hold(each.2))
        .flat_map(|&(one, other, _)| [(one, other), (other, one)]);
    let mut edges: Vec<Edge> = precedences(trace).chain(bonds).collect();
    add_anchor_edges(trace, &mut edges);
    add_stage_edges(trace, &mut edges);
    edges
}

fn add_anchor_edges(trace: &Trace, edges: &mut Vec<Edge>) {
    let mut held_before = vec![None; trace.data.len()];
    for &(datum, end) in &trace.anchored {
        held_before[datum] = held_before[datum].max(Some(end));
    }
    for &(datum, user) in &trace.uses {
        if let Some((start, end)) = trace.data[datum].start().zip(held_before[datum]) {
            edges.push((start, user));
            edges.extend((user < end).then_some((user, start)));
        }
    }
}

/// The items of a written stage are together, and the stages are in order.
fn add_stage_edges(trace: &Trace, edges: &mut Vec<Edge>) {
    let staged = trace.items.iter().enumerate();
    let mut staged: Vec<_> =
        staged.filter_map(|(index, item)| Some((item.stage?, index))).collect();
    staged.sort_unstable();
    for (&(stage, item), &(next_stage, next)) in staged.iter().zip(staged.iter().skip(1)) {
        edges.push((item, next));
        edges.extend((stage == next_stage).then_some((next, item)));
    }
}

/// Where each item is in an order.
pub(super) fn positions(items: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; items.len()];
    items.iter().enumerate().for_each(|(position, &item)| positions[item] = position);
    positions
}
