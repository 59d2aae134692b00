//! Inlines the calls whose ops have stages of their own, since those mix with the ops around them.

use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, ValueId};
use crate::rewrite::Rewriter;

/// Inlines them into the entries among `functions`, and erases the rest of those once nothing calls
/// them.
pub(super) fn inline_staged(
    module: &mut Rewriter<'_>,
    functions: &[FuncId],
    growth: &mut Budget,
) -> Result<(), Diagnostic> {
    let mut is_chosen = Table::<FuncId, bool>::default();
    functions.iter().for_each(|&function| is_chosen[function] = true);
    let is_staged = module.staged_functions();
    let is_wanted = |module: &Module, op| module.callee(op).is_some_and(|f| is_staged[f]);
    let mut is_called = Table::<FuncId, bool>::default();
    // Callers go first, so that only what ends up in the output is copied.
    for function in module.call_order().callees_first.into_iter().rev() {
        let body = module.body(function);
        if is_chosen[function] && !module.is_private(function) {
            let mut pending: Vec<OpId> =
                module.walk(body).filter(|&op| is_wanted(module, op)).collect();
            while let Some(call) = pending.pop() {
                let (ops, _) = inline(module, call, growth)?;
                let inner = ops.iter().flat_map(|&op| module.walk_from(op));
                pending.extend(inner.filter(|&op| is_wanted(module, op)));
            }
        } else if is_chosen[function] && !is_called[function] {
            module.erase_function(function);
            continue;
        }
        module.walk(body).filter_map(|op| module.callee(op)).for_each(|f| is_called[f] = true);
    }
    module.settle_constraints();
    Ok(())
}

/// Gives the ops that replace a call, and the values that replace its results.
pub(super) fn inline(
    module: &mut Rewriter<'_>,
    call: OpId,
    growth: &mut Budget,
) -> Result<(Vec<OpId>, Vec<ValueId>), Diagnostic> {
    let callee = module.callee(call).expect("the op is a call");
    growth.spend(module.walk(module.body(callee)).count()).map_err(|_| {
        let message = "cannot overlap this call: inlining it would add too many ops";
        module.error(call, message).with_help("write `stage` on the calls, and not inside them")
    })?;
    let (ops, results) = module.inline_call(call);
    ops.iter().try_for_each(|&op| module.check_nesting(op))?;
    Ok((ops, results))
}
