//! Which ops must run before which: the graph that every pass that moves ops must respect.

use super::Effects;
use crate::base::{Id, Table};
use crate::ir::{Module, OpId, RegionId};

/// More accesses than this to overlapping storage are ordered through one of them.
const MOST_STEPS: usize = 64;

/// For each op, the ops of its own region that must run first.
///
/// The edges come from data (a use inside a loop or a branch counts for that op), from `after`,
/// from the order of side effects and of collectives, and from reads and writes of shared storage.
/// Their number is near-linear. Any order of a region that respects them, and keeps the terminator
/// last, gives the same results. They stay valid while ops are only moved that way.
pub(crate) struct Dependences {
    /// Those that the text spells out: data and `after`.
    stated: Edges,
    implied: Edges,
}

/// Lists of predecessors, end to end.
#[derive(Default)]
struct Edges {
    ends: Vec<u32>,
    predecessors: Vec<OpId>,
}

impl Edges {
    /// Each edge is the earlier op and then the later.
    fn new(edges: &[(OpId, OpId)]) -> Self {
        let mut ends = vec![0; edges.iter().map(|(_, later)| later.index() + 1).max().unwrap_or(0)];
        edges.iter().for_each(|(_, later)| ends[later.index()] += 1);
        let mut start = 0;
        for end in &mut ends {
            start += std::mem::replace(end, start);
        }
        let mut predecessors = vec![OpId::from_index(0); edges.len()];
        for &(earlier, later) in edges {
            predecessors[ends[later.index()] as usize] = earlier;
            ends[later.index()] += 1;
        }
        Self { ends, predecessors }
    }

    fn of(&self, op: OpId) -> &[OpId] {
        let Some(&end) = self.ends.get(op.index()) else { return &[] };
        let start = op.index().checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.predecessors[start as usize..end as usize]
    }
}

/// The last ops of a region that had a side effect and a collective.
type Chains = [Option<OpId>; 2];

impl Dependences {
    /// `effects` must have been built since the last edit.
    pub fn new(module: &Module, effects: &Effects) -> Self {
        let mut implied = Vec::new();
        let mut chains = Table::<RegionId, Chains>::default();
        for op in module.walk_all() {
            let is_in = [effects.has_side_effects(module, op), effects.has_collective(module, op)];
            for chain in (0..2).filter(|&chain| is_in[chain]) {
                implied
                    .extend(chains[module.region_of(op)][chain].replace(op).map(|last| (last, op)));
            }
        }
        if let Some((aliases, _)) = &effects.storage {
            aliases.for_each_conflict(module, MOST_STEPS, |pair| {
                implied.push((pair.earlier, pair.later))
            });
        }
        Self { implied: Edges::new(&implied), ..Self::of_data_and_after(module) }
    }

    /// Only the edges that the text spells out, which are not enough for moving ops.
    pub fn of_data_and_after(module: &Module) -> Self {
        let mut stated = Vec::new();
        for op in module.walk_all() {
            let followed = module.after(op).iter().map(|constraint| &constraint.value);
            for earlier in module
                .operands(op)
                .iter()
                .chain(followed)
                .filter_map(|&value| module.producer(value))
            {
                let edge =
                    module.ancestor_in(op, module.region_of(earlier)).map(|later| (earlier, later));
                stated.extend(edge.filter(|edge| stated.last() != Some(edge)));
            }
        }
        Self { stated: Edges::new(&stated), implied: Edges::default() }
    }

    /// The ops that must run before `op`, though not those that only must through others. They are
    /// in its region and earlier in the text, and one may come more than once.
    pub fn predecessors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        self.stated.of(op).iter().chain(self.implied.of(op)).copied()
    }

    /// Those of its [predecessors](Self::predecessors) that data or `after` makes so.
    pub fn stated_predecessors(&self, op: OpId) -> &[OpId] {
        self.stated.of(op)
    }
}
