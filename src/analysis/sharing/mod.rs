//! Decides whether an op can become a view or in-place, and plans the order that it needs.
//!
//! Functions are taken callers first. Each is opened, offered candidates in any order, and closed,
//! which tells its callees what they may do to their arguments. Nothing here edits the module:
//! the outcome is a [`Plan`].

mod breadth;
mod callers;
mod candidates;
mod demands;
mod forwards;
mod refusal;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use refusal::{Reason, Refusal};

use super::accesses::{AccessLog, Part, push_once};
use super::alias::{Access, read_operands};
use super::order::{Mark, Move, Order};
use super::placement::BufferIpus;
use super::{AliasAnalysis, Analyses, Dependences, Effects, Placements, Precedence, Writes};
use crate::base::{Budget, Table};
use crate::ir::{FuncId, Module, OpId, OpKind, Storage, ValueId};
use crate::views::{Elements, Root};

/// Answers whether an op could share storage with its operands, as the `inplace` pass would.
///
/// ```
/// use graph_opt::analysis::{Reason, Sharing};
/// use graph_opt::{Module, ir::Storage};
///
/// let module: Module = "func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {variable}) {
///   %sum = add(%w, %x)
///   %e = exp(%x)
///   return %sum, %e
/// }".parse()?;
/// let ops: Vec<_> = module.walk_all().collect();
/// let mut sharing = Sharing::new(&module);
///
/// let refusal = sharing.check(&module, ops[0], Storage::InPlace(0)).unwrap_err();
/// assert_eq!(refusal.reason, Reason::Variable);
/// let order = sharing.check(&module, ops[0], Storage::InPlace(1)).unwrap();
/// assert_eq!((order[0].earlier, order[0].later), (ops[1], ops[0]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Sharing {
    aliases: Rc<AliasAnalysis>,
    effects: Rc<Effects>,
    /// Absent when no op has a stage.
    staged: Option<(Rc<Placements>, Rc<Writes>)>,
    /// Writers are among the readers too, and are in the order in which they run. Ops that have
    /// become views stay readers until a search drops them.
    log: AccessLog,
    forwards: forwards::Forwards,
    /// Built for the first reader that must precede a write. A chain of ops has none.
    order: Option<Order>,
    /// For some ops, one that a long search showed they must precede.
    precedes: Table<OpId, Option<OpId>>,
    ipus: BufferIpus,
    breadths: breadth::Breadths,
    budget: Budget,
    /// The storage that ops have been granted.
    granted: Table<OpId, Storage>,
    callers: Table<FuncId, callers::Callers>,
    /// For each argument that some caller cannot give up, that call.
    kept_by: FxHashMap<ValueId, OpId>,
    /// The call that is the last to touch a part, and whose callee may come to overwrite it.
    given_up_to: FxHashMap<Part, OpId>,
    /// The calls that are recorded as overwriting more than they do.
    writes_less: FxHashSet<OpId>,
    /// The roots of arguments that have come to be overwritten.
    taken: FxHashSet<Root>,
}

/// What the granted candidates need: first these moves in turn, then these constraints.
pub(crate) struct Plan {
    pub moves: Vec<Move>,
    pub constraints: Vec<Precedence>,
}

impl Sharing {
    /// Analyses a verified module, in time near-linear in its size.
    pub fn new(module: &Module) -> Self {
        let mut sharing = Self::unopened(module, &mut Analyses::default());
        for function in sharing.callers_first() {
            sharing.open(module, function);
            sharing.close(module, function);
        }
        sharing
    }

    /// Whether `op` alone could be given `storage`. If so, gives the order that would have to be
    /// added, which may mean moving the earlier ops up. Asking changes no later answer.
    pub fn check(
        &mut self,
        module: &Module,
        op: OpId,
        storage: Storage,
    ) -> Result<Vec<Precedence>, Refusal> {
        let mark = self.mark();
        self.budget.top_up(Budget::ALL_SEARCHES);
        self.prepare(module, op, storage)?;
        Ok(self.undo(mark))
    }

    pub(crate) fn unopened(module: &Module, analyses: &mut Analyses) -> Self {
        Self {
            aliases: analyses.get(module),
            effects: analyses.get(module),
            staged: module.is_staged().then(|| (analyses.get(module), analyses.get(module))),
            log: AccessLog::default(),
            forwards: forwards::Forwards::default(),
            order: None,
            precedes: Table::default(),
            budget: Budget::ALL_SEARCHES.for_ops(module.op_id_count()),
            ipus: BufferIpus::new(module, analyses),
            given_up_to: FxHashMap::default(),
            granted: Table::default(),
            callers: Table::default(),
            kept_by: FxHashMap::default(),
            writes_less: FxHashSet::default(),
            taken: FxHashSet::default(),
            breadths: breadth::Breadths::new(module),
        }
    }

    /// The order, with the budget for searching it.
    fn order(&mut self, module: &Module) -> (&mut Order, &mut Budget) {
        let order = self.order.get_or_insert_with(|| {
            let aliases = module.has_writes().then_some(&*self.aliases);
            Order::new(module, Dependences::new(module, &self.effects, aliases, None))
        });
        (order, &mut self.budget)
    }

    fn mark(&self) -> Mark {
        self.order.as_ref().map_or(Mark::default(), Order::mark)
    }

    fn undo(&mut self, mark: Mark) -> Vec<Precedence> {
        self.order.as_mut().map_or(Vec::new(), |order| order.undo(mark))
    }

    pub(crate) fn callers_first(&self) -> Vec<FuncId> {
        self.aliases.callees_first.iter().rev().copied().collect()
    }

    /// Records the accesses of a function whose callers have all been closed.
    pub(crate) fn open(&mut self, module: &Module, function: FuncId) {
        for op in module.walk(module.body(function)) {
            let mut writes = Vec::new();
            if module.kind(op) == OpKind::Call {
                self.record_call(module, op, &mut writes);
            } else {
                let Self { aliases, log, .. } = self;
                aliases.for_each_access(module, op, |access, elements| match access {
                    Access::Read => log.add_reader(&aliases.roots, op, elements),
                    Access::Write => writes.push(elements.clone()),
                });
            }
            writes.iter().for_each(|elements| self.record_write(module, op, elements));
        }
        self.apply_callers(module, function);
    }

    /// A callee cannot tell which parts of two arguments overlap, so a call counts as reading all
    /// of each operand, and as writing all of each that it may write at all.
    fn record_call(&mut self, module: &Module, call: OpId, writes: &mut Vec<Elements>) {
        for &operand in read_operands(module, call) {
            self.log.add_reader(&self.aliases.roots, call, self.aliases.elements(operand));
        }
        let written = &self.aliases.calls[&call].writes;
        if !written.is_empty() {
            let overwritten = self.aliases.values_overwritten(module, call).into_iter();
            writes.extend(overwritten.map(|value| self.aliases.elements(value).clone()));
            if !writes.iter().all(|operand| written.iter().any(|view| view.contains(operand))) {
                self.writes_less.insert(call);
            }
        }
    }

    fn record_write(&mut self, module: &Module, op: OpId, elements: &Elements) {
        for set in self.aliases.roots.write_sets(elements) {
            let part = self.log.part(&self.aliases.roots, &set);
            let last = self.log[part].writers.last().copied();
            push_once(&mut self.log[part].writers, op);
            // The dependences know that a call may write less, and so may not keep this list
            // sorted.
            if let Some(last) = last
                .filter(|last| self.writes_less.contains(last) || self.writes_less.contains(&op))
                && let Some((earlier, later)) = self.aliases.positions.siblings(module, last, op)
            {
                self.order(module).0.add_implied(Precedence { earlier, later });
            }
        }
    }

    /// Gives `op` that storage if it can have it. Later answers allow for it.
    pub(crate) fn grant(
        &mut self,
        module: &Module,
        op: OpId,
        storage: Storage,
    ) -> Result<(), Refusal> {
        self.budget.top_up(Budget::SEARCH.plus(4 * module.operands(op).len()));
        let change = self.prepare(module, op, storage)?;
        self.commit(module, op, storage, change);
        Ok(())
    }

    /// Call this once every function is closed.
    pub(crate) fn into_plan(mut self, module: &Module) -> Plan {
        let mut constraints = self.constraints_on_calls(module);
        let Some(mut order) = self.order else { return Plan { moves: Vec::new(), constraints } };
        constraints.append(&mut order.constraints);
        Plan { moves: order.moves, constraints }
    }
}
