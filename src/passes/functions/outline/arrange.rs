//! Where the calls go, and with them every op that is left.
//!
//! The canonical order serves only the search. A call stands where the first of its ops did, and
//! other ops move only if it needs them earlier. No cycle can arise, because each instance is one
//! run of a valid order.

use super::listing::Listing;
use crate::analysis::Dependences;
use crate::base::Table;
use crate::graph::{Graph, Scheduler};
use crate::ir::{Module, OpId, Point, RegionId};
use crate::repeats::Repeat;
use crate::rewrite::Rewriter;

/// An op that stays, or an instance that is in no other.
#[derive(Clone, Copy)]
enum Unit {
    Op(OpId),
    Instance { start: u32 },
}

/// The new order of each region that gets calls and is not itself in an instance.
pub(super) struct Arrangement(Vec<(RegionId, Vec<Unit>)>);

impl Arrangement {
    pub fn new(
        module: &Module,
        dependences: &Dependences,
        listing: &Listing,
        repeats: &[Repeat],
    ) -> Self {
        // For each op of an instance, the first op of that instance and where it is listed.
        let mut instance_of = Table::<OpId, Option<(OpId, u32)>>::default();
        let mut regions = Vec::new();
        for repeat in repeats.iter().rev() {
            for &start in &repeat.instances {
                if instance_of[listing.op(start)].is_none() {
                    let ops = listing.ops_in(repeat.window(start));
                    ops.iter().for_each(|&op| instance_of[op] = Some((ops[0], start)));
                    regions.push(listing.surroundings(start).0);
                }
            }
        }
        regions.sort_unstable();
        regions.dedup();
        let mut nodes = Table::<OpId, Option<u32>>::default();
        let sort = |region| {
            let (mut units, mut edges) = (Vec::new(), Vec::new());
            for op in module.ops(region).filter(|&op| !module.kind(op).is_terminator()) {
                let (leader, unit) = match instance_of[op] {
                    Some((leader, start)) => (leader, Unit::Instance { start }),
                    None => (op, Unit::Op(op)),
                };
                let node = *nodes[leader].get_or_insert_with(|| {
                    units.push(unit);
                    units.len() as u32 - 1
                });
                nodes[op] = Some(node);
                let needed = dependences.predecessors(op).filter_map(|earlier| nodes[earlier]);
                edges.extend(needed.filter(|&other| other != node).map(|other| (other, node)));
            }
            if edges.iter().any(|(earlier, later)| earlier > later) {
                let order = by_first_need(&Graph::new(units.len(), &edges));
                units = order.map(|node| units[node as usize]).collect();
            }
            (region, units)
        };
        Self(regions.into_iter().map(sort).collect())
    }

    /// `call_at` gives the call that has replaced the instance with some start.
    pub fn apply(self, module: &mut Rewriter<'_>, call_at: impl Fn(u32) -> OpId) {
        for (region, units) in self.0 {
            let mut place = Point::Start(region);
            for unit in units {
                let op = match unit {
                    Unit::Op(op) => op,
                    Unit::Instance { start } => call_at(start),
                };
                module.move_op(op, place);
                place = Point::After(op);
            }
        }
    }
}

/// Each node is as urgent as the lowest that needs it, or else as itself.
fn by_first_need(graph: &Graph) -> impl Iterator<Item = u32> + use<> {
    let mut urgency: Vec<u32> = graph.nodes().collect();
    for node in Scheduler::new(&graph.reversed(), |_| ()) {
        for &earlier in graph.predecessors(node) {
            urgency[earlier as usize] = urgency[earlier as usize].min(urgency[node as usize]);
        }
    }
    Scheduler::new(graph, move |node| urgency[node as usize])
}
