//! Inlines the calls whose ops have stages of their own. Any other call runs as one op, and alias
//! analysis knows what it touches.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::Placements;
use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{After, Attr, FuncId, MAX_NESTING, Module, OpId, OpKind, ValueId};
use crate::rewrite::{Rewriter, ValueMap};

/// Marks the copies that run in their stage. Inlining may show that one carries only `optimizer`
/// arguments after all, but the overlapped run goes by the text.
pub(super) const PIPED: &str = "piped";

/// A copy of the module with no such call, or `None` if it has none.
pub(super) fn flatten(
    module: &Module,
    placements: &Placements,
) -> Result<Option<Module>, Diagnostic> {
    if !module.live_ops().any(|op| module.callee(op).is_some()) {
        return Ok(None);
    }
    let is_opened = module.staged_functions();
    let entries = module.call_order().callees_first.into_iter().filter(|&f| !module.is_private(f));
    let mut calls: Vec<OpId> = entries
        .flat_map(|entry| module.walk(module.body(entry)))
        .filter(|&op| module.callee(op).is_some_and(|callee| is_opened[callee]))
        .collect();
    if calls.is_empty() {
        return Ok(None);
    }
    let (mut flat, mut budget) = (module.clone(), Budget::GROWTH.for_ops(module.op_id_count()));
    flat.rewrite(|flat| {
        // Only an op with no stage waits for what it is `after`.
        for op in flat.constrained_ops() {
            if flat.placement(op).stage.is_some() || flat.callee(op).is_some_and(|f| is_opened[f]) {
                flat.set_after(op, &[]);
            }
        }
        for op in module.live_ops().filter(|&op| module.kind(op) == OpKind::IpuCopy) {
            if !placements.is_optimizer_copy(module, op) {
                flat.set_attrs(op, module.attrs(op).clone().with(PIPED, Attr::Flag));
            }
        }
        capture_operands(flat, &is_opened);
        let mut returned = Vec::new();
        // Callers go first, so that each copies a body that is still as it was written.
        while let Some(call) = calls.pop() {
            let (first_new, depth) = (flat.op_id_count(), flat.ancestors(call).count());
            let results = flat.results(call).to_vec();
            let (ops, values) = flat.inline_call(call);
            returned.extend(results.into_iter().zip(values));
            if budget.spend(flat.op_id_count() - first_new).is_err() || depth > MAX_NESTING {
                let message = "cannot look for hazards: the staged calls expand too far";
                return Err(flat.error(call, message));
            }
            let is_next = |&op: &OpId| flat.callee(op).is_some_and(|callee| is_opened[callee]);
            calls.extend(ops.iter().flat_map(|&op| flat.walk_from(op)).filter(is_next));
        }
        await_returned_values(flat, &returned);
        flat.uncalled_functions().into_iter().for_each(|function| flat.erase_function(function));
        Ok(())
    })?;
    Ok(Some(flat))
}

/// An op that is `after` a result of a call waits for that value alone, where inlining would make it
/// wait for all of the callee.
fn await_returned_values(module: &mut Rewriter<'_>, returned: &[(ValueId, ValueId)]) {
    // What a call returns may be the result of one that was inlined later.
    let mut map = ValueMap::default();
    returned.iter().rev().for_each(|&(result, value)| map.insert(result, map.get(value)));
    let resolved = |each: &After| After { value: map.get(each.value), ..*each };
    for op in module.constrained_ops() {
        let constraints: Vec<After> = module.after(op).iter().map(resolved).collect();
        module.set_after(op, &constraints);
    }
}

/// A loop within one stage needs all that it passes to a call, even what the callee ignores. As a
/// capture, that outlasts the call.
fn capture_operands(module: &mut Rewriter<'_>, is_opened: &Table<FuncId, bool>) {
    let mut passed = BTreeMap::<OpId, BTreeSet<ValueId>>::new();
    for call in module.walk_all().filter(|&op| module.callee(op).is_some_and(|f| is_opened[f])) {
        let mut loops = module.ancestors(call).filter(|&op| module.kind(op) == OpKind::Loop);
        let Some(around) = loops.next() else { continue };
        let is_outer = |value: &&ValueId| {
            module.ancestor_in(around, module.defining_region(**value)).is_some()
        };
        passed.entry(around).or_default().extend(module.operands(call).iter().filter(is_outer));
    }
    for (op, values) in passed {
        module.edit_loop(op, |edit| {
            for value in values {
                edit.insert_capture(edit.parts().captures.len(), value);
            }
        });
    }
}
