//! Finds the conflicts that the text leaves unordered: neither data nor `after` leads from the
//! earlier op to the later. An op without results cannot be named, and counts as ordered.

use super::{Conflict, Dependences, Order, for_each_conflict};
use crate::analysis::{AliasAnalysis, Analyses, Analysis};
use crate::base::Budget;
use crate::ir::{Edit, Module, OpId};

/// Conflicts that would leave none unordered if each got an `after`.
pub(crate) struct Unordered {
    pub pairs: Vec<Conflict>,
}

/// Conflicts are settled in batches, since there may be one for each pair of ops.
const BATCH: usize = 1 << 16;

impl Analysis for Unordered {
    const SPOILED_BY: &[Edit] = &[Edit::Structure, Edit::Constraints];

    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        if !module.has_writes() {
            return Self { pairs: Vec::new() };
        }
        let budget = Budget::ALL_SEARCHES.for_ops(module.op_id_count());
        Self::within(module, &analyses.get(module), budget)
    }
}

impl Unordered {
    /// The pairs that surely need an `after`.
    pub fn sure_pairs(&self) -> impl Iterator<Item = Conflict> {
        self.pairs.iter().copied().filter(|pair| pair.is_sure)
    }

    pub fn within(module: &Module, aliases: &AliasAnalysis, steps: Budget) -> Self {
        let mut found = Self { pairs: Vec::new() };
        let (mut order, mut budget, mut batch) = (None, steps, Vec::<Conflict>::new());
        let mut settle = |found: &mut Self, batch: &mut Vec<Conflict>| {
            if !batch.is_empty() {
                let new = || Order::new(module, Dependences::stated_only(module));
                found.settle(module, order.get_or_insert_with(new), batch, &mut budget);
            }
        };
        for_each_conflict(module, aliases, steps, |pair| {
            if batch.len() >= BATCH && batch.last().is_some_and(|last| last.later != pair.later) {
                settle(&mut found, &mut batch);
            }
            let is_named = |op| !module.results(op).is_empty();
            let is_direct = || {
                let mut operands = module.operands(pair.later).iter().take(Budget::SEARCH.left());
                operands.any(|&value| module.producer(value) == Some(pair.earlier))
            };
            if is_named(pair.earlier) && is_named(pair.later) && !is_direct() {
                batch.push(pair);
            }
        });
        settle(&mut found, &mut batch);
        found
    }

    /// Empties a batch, and keeps those in it that nothing orders.
    fn settle(
        &mut self,
        module: &Module,
        order: &mut Order,
        batch: &mut Vec<Conflict>,
        budget: &mut Budget,
    ) {
        batch.sort_by_key(|pair| (order.number(pair.later), order.number(pair.earlier)));
        let mut earlier: Vec<OpId> = Vec::new();
        for pairs in batch.chunk_by(|a, b| a.later == b.later) {
            let later = pairs[0].later;
            earlier.clear();
            earlier.extend(pairs.iter().map(|pair| pair.earlier));
            // An op's own edges are always looked at.
            budget.top_up(Budget::SEARCH.plus(order.dependences.stated(later).len()));
            for (index, is_sure) in order.constrain(module, &earlier, later, budget) {
                let pair = pairs[index];
                self.pairs.push(Conflict { is_sure: pair.is_sure && is_sure, ..pair });
            }
        }
        batch.clear();
    }
}
