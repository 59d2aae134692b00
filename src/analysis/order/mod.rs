//! The order of ops: what it must be, and whether the text says so.
//!
//! | Question | Ask |
//! |---|---|
//! | Which accesses to storage must keep their order? | [`for_each_conflict`] |
//! | Which ops must run before this one? | [`Dependences`] |
//! | Does a path lead from this op to that? What if there were one more edge? | [`Order`] |
//! | Which conflicts do data and `after` leave unordered? | [`Unordered`] |

mod conflicts;
mod dependences;
mod unordered;

pub(super) use conflicts::ConflictScan;
pub(crate) use conflicts::{Conflict, for_each_conflict};
pub use dependences::Dependences;
pub(crate) use dependences::EffectChains;
pub(crate) use unordered::Unordered;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::base::{Budget, OutOfBudget, Table};
use crate::graph::{Sequence, SpanningForest};
use crate::ir::{Module, OpId};

/// One op that must run before another of its region.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Precedence {
    /// It is or holds a reader.
    pub earlier: OpId,
    /// It is or holds the write.
    pub later: OpId,
}

#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub op: OpId,
    pub before: OpId,
    was_before: OpId,
}

/// A point to [undo](Order::undo) back to.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    constraints: usize,
    moves: usize,
}

/// The dependence graph with a valid order of each region, both of which can change while the
/// module does not. The changes are logged, for the caller to undo or to make in the module.
pub(super) struct Order {
    dependences: Dependences,
    sequence: Sequence<OpId>,
    forest: SpanningForest<OpId>,
    new_stated: Table<OpId, SmallVec<[OpId; 2]>>,
    new_implied: FxHashMap<OpId, SmallVec<[OpId; 2]>>,
    search: BackwardSearch,
    pub constraints: Vec<Precedence>,
    pub moves: Vec<Move>,
}

/// A breadth-first search from one op, which goes only as far as each question needs.
#[derive(Default)]
struct BackwardSearch {
    /// The number of this search, and of the last that found each op.
    count: u32,
    found_by: Table<OpId, u32>,
    found: Vec<OpId>,
    /// How many of `found` have had their predecessors looked at.
    visited: usize,
    /// No op with a lower number in the sequence is found.
    floor: u64,
    edges: Edges,
    is_cut_short: bool,
}

#[derive(Clone, Copy, PartialEq, Default)]
enum Edges {
    #[default]
    Stated,
    All,
}

impl Order {
    pub fn new(module: &Module, dependences: Dependences) -> Self {
        let links = |op| (op, module.previous_op(op), module.next_op(op));
        let sequence = Sequence::new(module.walk_all().map(links));
        let parent =
            |op| dependences.stated(op).iter().copied().max_by_key(|&op| sequence.number(op));
        let forest = SpanningForest::new(module.walk_all().map(|op| (op, parent(op))).collect());
        let (new_stated, new_implied, search, constraints, moves) = Default::default();
        Self { dependences, sequence, forest, new_stated, new_implied, search, constraints, moves }
    }

    /// Rises along a region, as it is now.
    pub fn number(&self, op: OpId) -> u64 {
        self.sequence.number(op)
    }

    /// Whether a path leads from `earlier` to `later`, which is after it.
    pub fn reaches(
        &mut self,
        module: &Module,
        earlier: OpId,
        later: OpId,
        budget: &mut Budget,
    ) -> Result<bool, OutOfBudget> {
        if self.forest.is_ancestor(earlier, later) {
            return Ok(true);
        }
        self.start_search(later, self.number(earlier), Edges::All);
        self.finds(module, Some(earlier), budget)
    }

    /// Once [`Self::reaches`] has said no: the later op, and all that it needs from between the two.
    pub fn ops_searched(&self) -> &[OpId] {
        &self.search.found
    }

    /// The ops that must run before `op`, as far as the budget goes.
    pub fn ancestors(&mut self, module: &Module, op: OpId, budget: &mut Budget) -> &[OpId] {
        self.start_search(op, 0, Edges::All);
        _ = self.finds(module, None, budget);
        &self.search.found[1..]
    }

    /// Makes data or `after` lead to `later` from each of `earlier`, which are before it and in
    /// order. Gives the indices of those that needed a constraint, last first. With each is whether
    /// it surely did, or the search only ran out of budget.
    pub fn constrain(
        &mut self,
        module: &Module,
        earlier: &[OpId],
        later: OpId,
        budget: &mut Budget,
    ) -> SmallVec<[(usize, bool); 2]> {
        let (mut needed, first_new) = (SmallVec::new(), self.constraints.len());
        self.start_search(later, earlier.first().map_or(0, |&op| self.number(op)), Edges::Stated);
        for (index, &earlier) in earlier.iter().enumerate().rev() {
            if self.forest.is_ancestor(earlier, later) {
                continue;
            }
            let found = self.finds(module, Some(earlier), budget.top_up(Budget::SEARCH));
            if !matches!(found, Ok(true)) {
                needed.push((index, found.is_ok()));
                self.constraints.push(Precedence { earlier, later });
                self.new_stated[later].push(earlier);
                self.search.add(module, earlier);
            }
        }
        self.constraints[first_new..].reverse();
        needed
    }

    /// Keeps two ops in the order that they have, with no constraint in the text.
    pub fn add_implied(&mut self, order: Precedence) {
        self.new_implied.entry(order.later).or_default().push(order.earlier);
    }

    /// Moves `ops` to just before `next`, in the order that they have.
    pub fn move_before(&mut self, mut ops: Vec<OpId>, next: OpId) {
        ops.sort_unstable_by_key(|&op| self.number(op));
        for (index, &op) in ops.iter().enumerate() {
            let was_before = self.sequence.next(op).expect("a terminator does not move");
            self.moves.push(Move { op, before: next, was_before });
            self.sequence.move_before(op, next, (ops.len() - index - 1) as u64);
        }
    }

    pub fn mark(&self) -> Mark {
        Mark { constraints: self.constraints.len(), moves: self.moves.len() }
    }

    /// Undoes all since `mark`, and gives the constraints that it had added.
    pub fn undo(&mut self, mark: Mark) -> Vec<Precedence> {
        for Move { op, was_before, .. } in self.moves.split_off(mark.moves).into_iter().rev() {
            self.sequence.move_before(op, was_before, 0);
        }
        let constraints = self.constraints.split_off(mark.constraints);
        constraints.iter().for_each(|order| _ = self.new_stated[order.later].pop());
        constraints
    }

    fn start_search(&mut self, from: OpId, floor: u64, edges: Edges) {
        let search = &mut self.search;
        search.count += 1;
        search.found.clear();
        search.found.push(from);
        (search.visited, search.floor, search.edges, search.is_cut_short) =
            (0, floor, edges, false);
    }

    /// Goes on with the search until it has found `goal`, or all that it can.
    fn finds(
        &mut self,
        module: &Module,
        goal: Option<OpId>,
        budget: &mut Budget,
    ) -> Result<bool, OutOfBudget> {
        let Self { dependences, sequence, new_stated, new_implied, search, .. } = self;
        while goal.is_none_or(|goal| search.found_by[goal] != search.count) {
            let Some(&op) = search.found.get(search.visited) else {
                return if search.is_cut_short { Err(OutOfBudget) } else { Ok(false) };
            };
            search.visited += 1;
            let implied = (search.edges == Edges::All).then(|| {
                dependences.implied(op).iter().chain(new_implied.get(&op).into_iter().flatten())
            });
            let stated = dependences.stated(op).iter().chain(new_stated[op].iter().rev());
            for &earlier in stated.chain(implied.into_iter().flatten()) {
                budget.spend(1).inspect_err(|_| search.is_cut_short = true)?;
                if sequence.number(earlier) >= search.floor {
                    search.add(module, earlier);
                }
            }
        }
        Ok(true)
    }
}

impl BackwardSearch {
    fn add(&mut self, module: &Module, op: OpId) {
        let is_new = std::mem::replace(&mut self.found_by[op], self.count) != self.count;
        // No `after` can name an op without results, so no path in the text leads through one.
        if is_new && (self.edges == Edges::All || !module.results(op).is_empty()) {
            self.found.push(op);
        }
    }
}
