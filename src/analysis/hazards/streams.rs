//! The streams that each function uses, so that a call can count as one op.

use rustc_hash::FxHashSet;

use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId};

/// For each function, the first op to use each stream, there or in what it calls.
pub(super) fn first_users(module: &Module) -> Result<Table<FuncId, Vec<OpId>>, Diagnostic> {
    let mut users = Table::<FuncId, Vec<OpId>>::default();
    if module.live_ops().all(|op| module.callee(op).is_none()) {
        return Ok(users);
    }
    let mut budget = Budget::GROWTH.for_ops(module.op_id_count());
    for function in module.call_order().callees_first {
        let (mut own, mut seen) = (Vec::new(), FxHashSet::default());
        for op in module.walk(module.body(function)) {
            let inner = module.callee(op).map_or(&[][..], |callee| &users[callee]);
            let message = "cannot look for hazards: the calls use too many streams";
            budget.spend(inner.len()).map_err(|_| module.error(op, message))?;
            let all = inner.iter().copied().chain(module.has_side_effect(op).then_some(op));
            own.extend(all.filter(|&user| seen.insert(module.stream(user))));
        }
        users[function] = own;
    }
    Ok(users)
}
