//! A topological order of each region that stays valid as constraints are added.
//!
//! Ops carry gapped keys. To put a reader before a writer, the reader and those of its ancestors
//! that come after the writer move to just before it, so the cost is that of what moves. All
//! changes are logged, which lets a candidate be undone and the pass replay the rest.

use std::cmp::{Ordering, Reverse};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lineage::Lineage;
use super::{Budget, Reason, Refusal};
use crate::analysis::alias::positions::Positions;
use crate::analysis::{Dependences, Effects};
use crate::base::Table;
use crate::ir::{Module, OpId};

/// Keys start high, so that there is always room below the first.
const FIRST_KEY: u64 = 1 << 62;
const GAP: u64 = 1 << 24;
/// How long to look for a path that makes a constraint needless, for each constraint.
const STEPS_TO_SPARE_ONE: usize = 64;

/// One op that must run before another of its region.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Precedence {
    /// It is or holds a reader.
    pub earlier: OpId,
    /// It is or holds the write.
    pub later: OpId,
}

/// A [`Precedence`], and the reader to blame if it cannot be had.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub order: Precedence,
    pub reader: OpId,
}

#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub op: OpId,
    pub before: OpId,
    was_before: OpId,
}

#[derive(Clone, Copy, Default)]
struct Node {
    key: u64,
    previous: Option<OpId>,
    next: Option<OpId>,
    /// The last search that reached it.
    search: u32,
    /// An op that it is known to have to precede.
    precedes: Option<OpId>,
}

/// The lengths of the logs.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize, usize);

pub(super) struct Order {
    /// Built for the first demand. A chain of ops makes none.
    graph: Option<(Dependences, Lineage)>,
    nodes: Table<OpId, Node>,
    added: Table<OpId, SmallVec<[OpId; 2]>>,
    kept: FxHashMap<OpId, SmallVec<[OpId; 2]>>,
    searches: u32,
    pub constraints: Vec<Precedence>,
    pub moves: Vec<Move>,
}

impl Order {
    pub fn new(module: &Module) -> Self {
        let mut nodes = Table::default();
        for (rank, op) in (0..).zip(module.walk_all()) {
            let (previous, next) = (module.previous_op(op), module.next_op(op));
            nodes[op] = Node { key: FIRST_KEY + rank * GAP, previous, next, ..Node::default() };
        }
        Self {
            graph: None,
            nodes,
            added: Table::default(),
            kept: FxHashMap::default(),
            searches: 0,
            constraints: Vec::new(),
            moves: Vec::new(),
        }
    }

    fn key(&self, op: OpId) -> u64 {
        self.nodes[op].key
    }

    /// Which of two ops of one function comes first now.
    pub fn compare(&self, module: &Module, positions: &Positions, a: OpId, b: OpId) -> Ordering {
        match positions.siblings(module, a, b) {
            Some((a, b)) => self.key(a).cmp(&self.key(b)),
            None => positions.of(a).first.cmp(&positions.of(b).first),
        }
    }

    pub fn is_met(&self, order: Precedence) -> bool {
        self.key(order.earlier) < self.key(order.later)
    }

    /// Whether an earlier search showed that the two must run the other way round.
    pub fn is_known_cycle(&self, order: Precedence) -> bool {
        self.nodes[order.later].precedes == Some(order.earlier)
    }

    /// Keeps two ops in the order that they have, without a constraint in the text.
    pub fn keep(&mut self, order: Precedence) {
        self.kept.entry(order.later).or_default().push(order.earlier);
    }

    pub fn mark(&self) -> Mark {
        Mark(self.constraints.len(), self.moves.len())
    }

    /// Undoes all since `mark`, and gives the constraints that it had added.
    pub fn undo(&mut self, mark: Mark) -> Vec<Precedence> {
        for Move { op, was_before, .. } in self.moves.split_off(mark.1).into_iter().rev() {
            self.place(op, was_before, 1);
        }
        let constraints = self.constraints.split_off(mark.0);
        constraints.iter().for_each(|order| _ = self.added[order.later].pop());
        constraints
    }

    /// Meets every demand, or changes nothing.
    pub fn meet(
        &mut self,
        module: &Module,
        demands: &mut [Demand],
        budget: &mut Budget,
    ) -> Result<(), Refusal> {
        if demands.is_empty() {
            return Ok(());
        }
        if self.graph.is_none() {
            let dependences = Dependences::new(module, &Effects::new(module));
            let lineage = Lineage::new(module, &dependences, |op| self.key(op));
            self.graph = Some((dependences, lineage));
        }
        let mark = self.mark();
        demands.sort_by_cached_key(|demand| (demand.order.later, self.key(demand.order.earlier)));
        let outcome =
            demands.chunk_by(|a, b| a.order.later == b.order.later).try_for_each(|demands| {
                demands.iter().try_for_each(|&demand| self.hoist(module, demand, budget))?;
                self.constrain(module, demands);
                Ok(())
            });
        if outcome.is_err() {
            self.undo(mark);
        }
        outcome
    }

    fn descends(&self, later: OpId, earlier: OpId) -> bool {
        self.graph.as_ref().is_some_and(|(_, lineage)| lineage.descends(later, earlier))
    }

    fn predecessors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        let new = self.added[op].iter().chain(self.kept.get(&op).into_iter().flatten());
        self.graph.iter().flat_map(move |(edges, _)| edges.predecessors(op)).chain(new.copied())
    }

    /// Moves the earlier op, and all that it needs, ahead of the later one.
    fn hoist(
        &mut self,
        module: &Module,
        Demand { order, reader }: Demand,
        budget: &mut Budget,
    ) -> Result<(), Refusal> {
        if self.is_met(order) {
            return Ok(());
        } else if self.descends(order.earlier, order.later) {
            return Err(Reason::Cycle.at(reader));
        }
        let mut moving =
            self.ancestors(order.earlier, self.key(order.later), Some(order.later), budget)?;
        if moving.last() == Some(&order.later) {
            return Err(Reason::Cycle.at(reader));
        }
        if let Some(stage) = module.effective_placement(order.later).stage
            && let Some(&late) = moving.iter().find(|&&op| module.placement(op).stage > Some(stage))
        {
            return Err(Reason::LaterStage.at(late));
        }
        moving.sort_unstable_by_key(|&op| self.key(op));
        for (index, &op) in moving.iter().enumerate() {
            let was_before = self.nodes[op].next.expect("a terminator precedes nothing");
            self.moves.push(Move { op, before: order.later, was_before });
            self.place(op, order.later, (moving.len() - index) as u64);
        }
        Ok(())
    }

    /// `op` and what must precede it, down to the key `least`, nearest first. Ends early at `goal`.
    fn ancestors(
        &mut self,
        op: OpId,
        least: u64,
        goal: Option<OpId>,
        budget: &mut Budget,
    ) -> Result<Vec<OpId>, Refusal> {
        self.searches += 1;
        let (mut found, mut next) = (vec![op], Vec::new());
        let mut visited = 0;
        while let Some(&op) = found.get(visited) {
            visited += 1;
            next.extend(self.predecessors(op));
            budget.spend(1 + next.len())?;
            for earlier in next.drain(..) {
                let node = &mut self.nodes[earlier];
                if node.key >= least && node.search != self.searches {
                    node.search = self.searches;
                    found.push(earlier);
                    if Some(earlier) == goal {
                        return Ok(found);
                    }
                }
            }
        }
        Ok(found)
    }

    /// Remembers all that must precede `op`, so that no later search has to find the same cycle.
    pub fn learn_ancestors(&mut self, op: OpId, budget: &mut Budget) {
        for earlier in self.ancestors(op, 0, None, budget).into_iter().flatten().skip(1) {
            self.nodes[earlier].precedes = Some(op);
        }
    }

    /// Adds a constraint for each demand, unless data and `after` are quickly seen to imply it.
    /// The demands are met, and have one later op.
    fn constrain(&mut self, module: &Module, demands: &[Demand]) {
        let later = demands[0].order.later;
        let mut readers: Vec<OpId> = demands.iter().map(|demand| demand.order.earlier).collect();
        readers.retain(|&reader| !self.descends(later, reader));
        readers.sort_unstable_by_key(|&op| Reverse(self.key(op)));
        let Some(least) = readers.last().map(|&op| self.key(op)) else { return };
        let first_new = self.constraints.len();
        self.searches += 1;
        self.mark_stated_ancestors(module, later, least);
        for earlier in readers {
            if self.nodes[earlier].search != self.searches {
                self.constraints.push(Precedence { earlier, later });
                self.added[later].push(earlier);
                self.nodes[earlier].search = self.searches;
                if !module.results(earlier).is_empty() {
                    self.mark_stated_ancestors(module, earlier, least);
                }
            }
        }
        self.constraints[first_new..].reverse();
    }

    /// No `after` can name an op without results, so no path in the text leads through one.
    fn mark_stated_ancestors(&mut self, module: &Module, op: OpId, least: u64) {
        let mut found: SmallVec<[OpId; 16]> = SmallVec::from_slice(&[op]);
        let mut visited = 0;
        while let Some(&op) = found.get(visited).filter(|_| visited < STEPS_TO_SPARE_ONE) {
            visited += 1;
            let stated = self
                .graph
                .iter()
                .flat_map(|(edges, _)| edges.stated_predecessors(op))
                .take(STEPS_TO_SPARE_ONE);
            for &earlier in stated.chain(self.added[op].iter().rev().take(STEPS_TO_SPARE_ONE)) {
                let node = &mut self.nodes[earlier];
                if node.key >= least && node.search != self.searches {
                    node.search = self.searches;
                    found.extend(module.results(earlier).first().map(|_| earlier));
                }
            }
        }
    }

    /// Moves `op` to just before `next`, leaving room there for `coming - 1` more.
    fn place(&mut self, op: OpId, next: OpId, coming: u64) {
        let Node { previous: old_previous, next: old_next, .. } = self.nodes[op];
        self.link(old_previous, old_next);
        let previous = self.nodes[next].previous;
        self.link(previous, Some(op));
        self.link(Some(op), Some(next));

        // Respace the shortest run of ops before `next` that has a gap as wide as it is long.
        let (high, mut run, mut below) = (self.key(next), 1, previous);
        let gap = loop {
            let gap = ((high - below.map_or(0, |op| self.key(op))) / (run + coming)).min(GAP);
            match below {
                Some(op) if gap < run.min(GAP) => (run, below) = (run + 1, self.nodes[op].previous),
                _ => break gap,
            }
        };
        let mut spaced = Some(op);
        for steps in coming..coming + run {
            let Some(op) = spaced else { break };
            self.nodes[op].key = high - steps * gap;
            spaced = self.nodes[op].previous;
        }
    }

    fn link(&mut self, first: Option<OpId>, second: Option<OpId>) {
        if let Some(first) = first {
            self.nodes[first].next = second;
        }
        if let Some(second) = second {
            self.nodes[second].previous = first;
        }
    }
}
