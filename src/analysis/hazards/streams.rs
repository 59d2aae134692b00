//! The streams that each op uses, so that a call can count as one op.

use rustc_hash::FxHashSet;

use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId};

/// For each function, the first op to use each stream, there or in what it calls.
#[derive(Default)]
pub(super) struct StreamUsers(Table<FuncId, Vec<OpId>>);

impl StreamUsers {
    pub fn new(module: &Module) -> Result<Self, Diagnostic> {
        let mut users = Self::default();
        if module.live_ops().all(|op| module.callee(op).is_none()) {
            return Ok(users);
        }
        let mut budget = Budget::GROWTH.for_ops(module.op_id_count());
        for function in module.call_order().callees_first {
            let (mut own, mut seen) = (Vec::new(), FxHashSet::default());
            for op in module.walk(module.body(function)) {
                let message = "cannot look for hazards: the calls use too many streams";
                budget
                    .spend(users.of(module, op).count())
                    .map_err(|_| module.error(op, message))?;
                own.extend(users.of(module, op).filter(|&user| seen.insert(module.stream(user))));
            }
            users.0[function] = own;
        }
        Ok(users)
    }

    /// The ops that use a stream when `op` runs: itself, or those in its callee.
    pub fn of(&self, module: &Module, op: OpId) -> impl Iterator<Item = OpId> {
        let inner = module.callee(op).map_or(&[][..], |callee| &self.0[callee]);
        inner.iter().copied().chain(module.has_side_effect(op).then_some(op))
    }
}
