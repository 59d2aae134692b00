//! The dependence graph: which ops must run before which.

use super::for_each_conflict;
use crate::analysis::{AliasAnalysis, Analyses, Analysis, Effects, Placements};
use crate::base::{Budget, Id, Table};
use crate::graph::Graph;
use crate::ir::{Module, OpId, OpKind, RegionId};

/// For each op, the ops of its own region that must run first.
///
/// **Stated** edges are those that the text spells out: data and `after`. A use inside a loop or a
/// branch counts for that op. **Implied** edges keep the order of side effects, of collectives, and
/// of reads and writes of shared storage, and keep each op on its side of a pipelined loop. Their
/// number is near-linear. Any order of a region that respects both, and keeps the terminator last,
/// gives the same results.
pub struct Dependences {
    stated: Graph<OpId>,
    implied: Graph<OpId>,
}

impl Analysis for Dependences {
    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        let aliases = module.has_writes().then(|| analyses.get::<AliasAnalysis>(module));
        let placements = module.is_staged().then(|| analyses.get::<Placements>(module));
        Self::new(module, &analyses.get(module), aliases.as_deref(), placements.as_deref())
    }
}

impl Dependences {
    /// `aliases` may be absent if no op is in-place, and `placements` if none has a stage.
    pub(crate) fn new(
        module: &Module,
        effects: &Effects,
        aliases: Option<&AliasAnalysis>,
        placements: Option<&Placements>,
    ) -> Self {
        let mut implied = placements.map_or(Vec::new(), |all| segment_edges(module, all));
        let mut chains = Table::<RegionId, EffectChains<OpId>>::default();
        for op in module.walk_all() {
            chains[module.region_of(op)].add(module, effects, op, op, &mut implied);
        }
        if let Some(aliases) = aliases {
            let budget = Budget::ALL_SEARCHES.for_ops(module.op_id_count());
            for_each_conflict(module, aliases, budget, |pair| {
                implied.push((pair.earlier, pair.later))
            });
        }
        Self { implied: graph_of(&implied), ..Self::stated_only(module) }
    }

    /// These edges are not enough for moving ops.
    pub(super) fn stated_only(module: &Module) -> Self {
        let mut stated = Vec::new();
        for op in module.walk_all() {
            let followed = module.after(op).iter().map(|constraint| &constraint.value);
            let values = module.operands(op).iter().chain(followed);
            for earlier in values.filter_map(|&value| module.producer(value)) {
                let later = module.ancestor_in(op, module.region_of(earlier));
                let edge = later.map(|later| (earlier, later));
                stated.extend(edge.filter(|edge| stated.last() != Some(edge)));
            }
        }
        Self { stated: graph_of(&stated), implied: Graph::default() }
    }

    /// The ops that must run before `op`, though not those that only must through others. They are
    /// in its region and earlier in the text, and one may come more than once.
    pub fn predecessors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        self.stated(op).iter().chain(self.implied(op)).copied()
    }

    pub(crate) fn stated(&self, op: OpId) -> &[OpId] {
        self.stated.predecessors(op)
    }

    pub(super) fn implied(&self, op: OpId) -> &[OpId] {
        self.implied.predecessors(op)
    }

    /// The graph among some ops of one region, whose nodes are their positions in `ops`. They must
    /// be in the order of the text. `nodes` is scratch space that any number of regions can share.
    pub(crate) fn among(&self, ops: &[OpId], nodes: &mut Table<OpId, Option<u32>>) -> Graph {
        let mut graph = Graph::default();
        for (node, &op) in (0..).zip(ops) {
            nodes[op] = Some(node);
            graph.push(self.predecessors(op).filter_map(|earlier| nodes[earlier]));
        }
        graph
    }
}

/// The ops before a pipelined loop run stage by stage, and so do those after it. One that crossed
/// the loop could come to run before an op of a later stage that it used to follow.
fn segment_edges(module: &Module, placements: &Placements) -> Vec<(OpId, OpId)> {
    let (mut edges, mut last_loops) = (Vec::new(), Table::<RegionId, Option<OpId>>::default());
    for op in module.walk_all().filter(|&op| module.kind(op) != OpKind::Constant) {
        let last = &mut last_loops[module.region_of(op)];
        edges.extend(last.map(|last| (last, op)));
        if placements.holds_pipeline(op) {
            let earlier =
                std::iter::successors(module.previous_op(op), |&it| module.previous_op(it));
            edges.extend(earlier.take_while(|&it| Some(it) != *last).map(|it| (it, op)));
            *last = Some(op);
        }
    }
    edges
}

fn graph_of(edges: &[(OpId, OpId)]) -> Graph<OpId> {
    Graph::new(edges.iter().map(|(_, later)| later.index() + 1).max().unwrap_or(0), edges)
}

/// Side effects keep their order, and so do collectives. This holds the last node of each.
pub(crate) struct EffectChains<N>([Option<N>; 2]);

impl<N> Default for EffectChains<N> {
    fn default() -> Self {
        Self([None, None])
    }
}

impl<N: Copy> EffectChains<N> {
    /// Adds the edges into `node`, which stands for `op`.
    pub fn add(
        &mut self,
        module: &Module,
        effects: &Effects,
        op: OpId,
        node: N,
        edges: &mut Vec<(N, N)>,
    ) {
        let is_in = [effects.has_side_effects(module, op), effects.has_collective(module, op)];
        for (last, _) in self.0.iter_mut().zip(is_in).filter(|&(_, is_in)| is_in) {
            edges.extend(last.replace(node).map(|last| (last, node)));
        }
    }
}
