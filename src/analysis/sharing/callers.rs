//! What a callee may do to its arguments and results, given all of its calls.
//!
//! A call **gives up** an operand when it could overwrite that operand itself with no op moved.
//! Only an argument that every call gives up may be overwritten. A write that a caller may make
//! afterwards, to a result or to an operand that it keeps, is recorded as a write by the callee's
//! `return`, where the ordinary rules find it.

use smallvec::SmallVec;

use super::demands::Demands;
use super::{Precedence, Sharing};
use crate::analysis::placement::Ipu;
use crate::base::Budget;
use crate::ir::{FuncId, Module, OpId, ValueId};
use crate::views::{Elements, Root};

#[derive(Default)]
pub(super) struct Callers {
    ipu: Ipu,
    arguments: Vec<Argument>,
    is_result_written: Vec<bool>,
}

#[derive(Clone, Default)]
struct Argument {
    is_written_later: bool,
    ipu: Ipu,
    /// Whether any call passes it from another IPU than the call's own.
    is_foreign: bool,
    /// What the callers need if it comes to be overwritten.
    constraints: Vec<Precedence>,
    /// The callers' own arguments that would then be overwritten too.
    passed_on: SmallVec<[Root; 2]>,
}

impl Sharing {
    /// Takes in what the calls of a function have told it.
    pub(super) fn apply_callers(&mut self, module: &Module, function: FuncId) {
        let (body, callers) = (module.body(function), std::mem::take(&mut self.callers[function]));
        let inherited = if callers.ipu == Ipu::Several { Ipu::OfCall } else { callers.ipu };
        self.ipus.open(module, &self.aliases, function, inherited);
        let mut written = Vec::new();
        for (&value, argument) in module.arguments(body).iter().zip(&callers.arguments) {
            let follows_call = argument.ipu == Ipu::Several && !argument.is_foreign;
            self.ipus.settle(
                &self.aliases,
                value,
                if follows_call { Ipu::OfCall } else { argument.ipu },
            );
            written.extend(argument.is_written_later.then_some(value));
        }
        let results = module.yielded(body).iter().zip(&callers.is_result_written);
        written.extend(results.filter_map(|(&value, &is_written)| is_written.then_some(value)));
        for value in written {
            self.record_write(
                module,
                module.terminator(body),
                &self.aliases.elements(value).clone(),
            );
        }
        self.callers[function] = callers;
    }

    /// Tells the function's callees how it calls them, now that its own storage is final.
    pub(crate) fn close(&mut self, module: &Module, function: FuncId) {
        let aliases = self.aliases.clone();
        let calls = aliases.calls_in[function]
            .iter()
            .filter_map(|&call| Some((call, module.callee(call)?)));
        // A callee may yet overwrite what it is given, which other callees must allow for.
        for (call, callee) in calls.clone() {
            self.offer_operands(module, call, callee);
        }
        for (call, callee) in calls {
            let mut callers = std::mem::take(&mut self.callers[callee]);
            let ipu = self.ipus.of_op(module, call);
            callers.ipu = callers.ipu.join(ipu);
            for (&operand, argument) in module.operands(call).iter().zip(&mut callers.arguments) {
                argument.is_written_later |= self.is_written_after(module, operand, call);
                for root in self.current(operand).iter().flat_map(Elements::roots) {
                    argument.ipu = argument.ipu.join(self.ipus.of_root(root));
                    argument.is_foreign |= self.ipus.of_root(root).join(ipu) == Ipu::Several;
                }
            }
            callers.is_result_written.resize(module.results(call).len(), false);
            for (&result, is_written) in
                module.results(call).iter().zip(&mut callers.is_result_written)
            {
                *is_written |= self.is_written_after(module, result, call);
            }
            self.callers[callee] = callers;
        }
    }

    fn offer_operands(&mut self, module: &Module, call: OpId, callee: FuncId) {
        let operands: Option<Vec<Elements>> =
            module.operands(call).iter().map(|&value| self.current(value).ok()).collect();
        let is_shared = operands.as_deref().map(overlapping_another);
        let arguments = module.arguments(module.body(callee));
        self.callers[callee].arguments.resize(arguments.len(), Argument::default());
        for (index, &value) in arguments.iter().enumerate() {
            let operand = operands
                .as_ref()
                .zip(is_shared.as_ref())
                .filter(|(_, is_shared)| !is_shared[index]);
            let offer = operand.and_then(|(operands, _)| {
                Some((&operands[index], self.order_to_give_up(module, call, &operands[index])?))
            });
            let Some((operand, constraints)) = offer else {
                self.kept_by.entry(value).or_insert(call);
                continue;
            };
            for set in operand.sets() {
                let part = self.log.part(&self.aliases.roots, &set);
                self.given_up_to.insert(part, call);
            }
            let argument = &mut self.callers[callee].arguments[index];
            argument.constraints.extend(constraints);
            argument.passed_on.extend(
                operand
                    .roots()
                    .into_iter()
                    .filter(|&root| self.aliases.roots.info(root).is_argument),
            );
        }
    }

    fn order_to_give_up(
        &mut self,
        module: &Module,
        call: OpId,
        operand: &Elements,
    ) -> Option<Vec<Precedence>> {
        self.budget.top_up(Budget::SEARCH);
        let mut demands = Demands::without_moves(call);
        self.demand_overwrite(module, operand, &mut demands).ok()?;
        let mark = self.mark();
        self.meet(module, &mut demands.list).ok()?;
        Some(self.undo(mark))
    }

    fn is_written_after(&mut self, module: &Module, value: ValueId, call: OpId) -> bool {
        self.budget.top_up(Budget::SEARCH);
        let Ok(elements) = self.current(value) else { return true };
        let sets = self.aliases.roots.read_sets(&elements);
        let Ok(used) = self.log.overlapping(&sets, &mut self.budget) else { return true };
        used.iter().any(|part| {
            let goes_elsewhere = self.given_up_to.get(part).is_some_and(|&taker| taker != call);
            goes_elsewhere || !self.writers_after(module, *part, call).is_empty()
        })
    }

    /// The order that callers need around the calls whose callees now overwrite an argument.
    pub(super) fn constraints_on_calls(&mut self, module: &Module) -> Vec<Precedence> {
        let mut constraints = Vec::new();
        for &function in &self.aliases.callees_first {
            for (&value, argument) in module
                .arguments(module.body(function))
                .iter()
                .zip(&self.callers[function].arguments)
            {
                if self
                    .aliases
                    .elements(value)
                    .as_whole()
                    .is_some_and(|root| self.taken.contains(&root))
                {
                    constraints.extend(&argument.constraints);
                    self.taken.extend(&argument.passed_on);
                }
            }
        }
        constraints
    }
}

/// For each view, whether it may overlap another of them.
fn overlapping_another(views: &[Elements]) -> Vec<bool> {
    let mut by_root: Vec<(Root, usize)> = Vec::new();
    for (index, view) in views.iter().enumerate() {
        by_root.extend(view.roots().into_iter().map(|root| (root, index)));
    }
    by_root.sort_unstable();
    let mut overlaps = vec![false; views.len()];
    for sharing in by_root.chunk_by(|a, b| a.0 == b.0) {
        for &(_, index) in sharing {
            let meets = |&(_, other): &(Root, usize)| {
                other != index && views[index].overlaps(&views[other])
            };
            overlaps[index] |= !Budget::SEARCH.covers(sharing.len()) || sharing.iter().any(meets);
        }
    }
    overlaps
}
