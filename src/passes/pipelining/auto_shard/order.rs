//! The orders in which a trace's items may be lined up to be cut.
//!
//! In the text, ops that must share an IPU may have others between them, which are then tied to
//! that IPU too. `by_need` avoids that. It draws an edge for each dependence, and edges both ways
//! between items that must share an IPU. The strongly connected components are then the **groups**
//! that no order can divide, and it lines those up. It takes a few sorts and searches, with no
//! recursion.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::trace::Trace;
use crate::ir::Module;

/// An earlier node and a later one.
type Edge = (usize, usize);

/// The order of the text, as far as written placement allows.
pub(super) fn as_written(trace: &Trace) -> Vec<usize> {
    let items: Vec<usize> = (0..trace.items.len()).collect();
    fit_placement(trace, items.clone(), &items, data_edges(trace).collect())
}

/// An order in which each group is unbroken, and comes as late as its first user allows.
pub(super) fn by_need(module: &Module, trace: &Trace) -> Vec<usize> {
    let mut edges = constraints(module, trace);
    let (group_of, groups) = components(trace.items.len(), &edges);
    edges.iter_mut().for_each(|edge| *edge = (group_of[edge.0], group_of[edge.1]));
    edges.retain(|(earlier, later)| earlier != later);
    edges.sort_unstable();
    edges.dedup();
    let ranks = rank_groups(&group_of, groups, &edges);
    let mut items: Vec<usize> = (0..trace.items.len()).collect();
    items.sort_by_key(|&item| ranks[group_of[item]]);
    fit_placement(trace, items, &group_of, edges)
}

/// If written placement goes against an order, each group comes as early as what it needs allows.
/// The edges lead from lower groups to higher.
fn fit_placement(
    trace: &Trace,
    mut items: Vec<usize>,
    group_of: &[usize],
    mut edges: Vec<Edge>,
) -> Vec<usize> {
    let mut reached = 0;
    let fits = items.iter().map(|&item| &trace.items[item].allowed).all(|allowed| {
        reached = reached.max(*allowed.start());
        reached <= *allowed.end()
    });
    if !fits {
        let mut lowest = vec![0; items.len()];
        for (item, &group) in trace.items.iter().zip(group_of) {
            lowest[group] = lowest[group].max(*item.allowed.start());
        }
        edges.sort_unstable();
        for (earlier, later) in edges {
            lowest[later] = lowest[later].max(lowest[earlier]);
        }
        items.sort_by_key(|&item| lowest[group_of[item]]);
    }
    items
}

fn data_edges(trace: &Trace) -> impl Iterator<Item = Edge> {
    trace.uses.iter().filter_map(|&(datum, user)| Some((trace.data[datum].maker?, user)))
}

/// Each edge says that the IPU of one item is no later than that of another.
fn constraints(module: &Module, trace: &Trace) -> Vec<Edge> {
    let stated = trace.precedences.pairs.iter().filter(|&&(_, later)| later < trace.items.len());
    let bonds = trace.bonds.iter().flat_map(|&(one, other, _)| [(one, other), (other, one)]);
    let mut edges: Vec<Edge> = data_edges(trace).chain(stated.copied()).chain(bonds).collect();
    add_anchor_edges(trace, &mut edges);
    add_storage_edges(module, trace, &mut edges);
    add_stage_edges(trace, &mut edges);
    edges
}

fn add_anchor_edges(trace: &Trace, edges: &mut Vec<Edge>) {
    let mut held_before = vec![None; trace.data.len()];
    for &(datum, end) in &trace.precedences.anchored {
        held_before[datum] = held_before[datum].max(Some(end));
    }
    for &(datum, user) in &trace.uses {
        if let Some((start, end)) = trace.data[datum].start().zip(held_before[datum]) {
            edges.push((start, user));
            edges.extend((user < end).then_some((user, start)));
        }
    }
}

/// All that touch a variable's storage are together. For other storage that holds up to the last
/// write, and the rest follow.
fn add_storage_edges(module: &Module, trace: &Trace, edges: &mut Vec<Edge>) {
    let buffer_of = trace.buffers();
    let mut held_until = vec![None; trace.data.len()];
    for &(datum, item) in &trace.writes {
        held_until[buffer_of[datum]] = held_until[buffer_of[datum]].max(Some(item));
    }
    for (datum, &buffer) in trace.data.iter().zip(&buffer_of) {
        if datum.variable(module).is_some() {
            held_until[buffer] = Some(usize::MAX);
        }
    }
    let mut holders = vec![None; trace.data.len()];
    for (datum, item) in trace.touches() {
        let buffer = buffer_of[datum];
        let Some(until) = held_until[buffer] else { continue };
        if item <= until {
            let holder = *holders[buffer].get_or_insert(item);
            edges.extend([(holder, item), (item, holder)]);
        } else {
            edges.push((until, item));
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

/// The strongly connected component of each node, and their number. Edges between components lead
/// from lower to higher. This is Kosaraju's algorithm.
fn components(nodes: usize, edges: &[Edge]) -> (Vec<usize>, usize) {
    let mut forwards = Search::new(nodes, edges.iter().copied());
    let mut finished = Vec::with_capacity(nodes);
    (0..nodes).for_each(|root| forwards.explore(root, |node| finished.push(node)));

    let mut backwards = Search::new(nodes, edges.iter().map(|&(earlier, later)| (later, earlier)));
    let (mut component_of, mut count) = (vec![0; nodes], 0);
    for root in finished.into_iter().rev() {
        if !backwards.is_seen[root] {
            backwards.explore(root, |node| component_of[node] = count);
            count += 1;
        }
    }
    (component_of, count)
}

/// The place of each group in the line. Those that nothing needs are taken in the order of the
/// text, each after all that it needs. The longest chain goes first, so short ones end up by their
/// user.
fn rank_groups(group_of: &[usize], groups: usize, sorted_edges: &[Edge]) -> Vec<usize> {
    let (mut depths, mut is_needed) = (vec![0_usize; groups], vec![false; groups]);
    for &(earlier, later) in sorted_edges {
        depths[later] = depths[later].max(depths[earlier] + 1);
        is_needed[earlier] = true;
    }
    let mut first_items = vec![0; groups];
    group_of.iter().enumerate().rev().for_each(|(item, &group)| first_items[group] = item);
    let mut needs: Vec<_> = sorted_edges.iter().map(|&(earlier, later)| (later, earlier)).collect();
    needs.sort_unstable_by_key(|&(_, needed)| (Reverse(depths[needed]), first_items[needed]));

    let mut search = Search::new(groups, needs.into_iter());
    let (mut ranks, mut ranked) = (vec![0; groups], 0);
    for &root in group_of.iter().filter(|&&group| !is_needed[group]) {
        search.explore(root, |group| {
            ranks[group] = ranked;
            ranked += 1;
        });
    }
    ranks
}

/// A depth-first search that can go on from further roots.
struct Search {
    /// For each node, the arcs from it that are yet to be followed, the next one last.
    arcs: Vec<SmallVec<[usize; 2]>>,
    is_seen: Vec<bool>,
}

impl Search {
    /// The arcs from a node are followed in the order given.
    fn new(nodes: usize, arcs: impl DoubleEndedIterator<Item = (usize, usize)>) -> Self {
        let mut search = Self { arcs: vec![SmallVec::new(); nodes], is_seen: vec![false; nodes] };
        arcs.rev().for_each(|(from, to)| search.arcs[from].push(to));
        search
    }

    /// Calls `finish` on each new node that `root` leads to, after those that the node leads to.
    fn explore(&mut self, root: usize, mut finish: impl FnMut(usize)) {
        let mut is_new = |node: &usize| !std::mem::replace(&mut self.is_seen[*node], true);
        let mut path: SmallVec<[usize; 8]> = Some(root).into_iter().filter(&mut is_new).collect();
        while let Some(&node) = path.last() {
            match self.arcs[node].pop() {
                Some(next) => path.extend(Some(next).filter(&mut is_new)),
                None => {
                    finish(node);
                    path.pop();
                }
            }
        }
    }
}
