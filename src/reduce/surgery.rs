//! The edits that strategies share: what it takes to keep a program valid when a part of it goes.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{FuncId, Module, OpId, OpKind, RegionId, ValueId};
use crate::rewrite::Rewriter;

pub(super) fn ops_of_kind(module: &Module, kind: OpKind) -> Vec<OpId> {
    module.walk_all().filter(|&op| module.kind(op) == kind).collect()
}

/// The calls of each function that has any, in the order of the text.
pub(super) fn calls_by_callee(module: &Module) -> FxHashMap<FuncId, Vec<OpId>> {
    let mut calls = FxHashMap::<_, Vec<_>>::default();
    for (op, callee) in module.walk_all().filter_map(|op| Some((op, module.callee(op)?))) {
        calls.entry(callee).or_default().push(op);
    }
    calls
}

/// How many times each value is used. One that is not used is absent.
pub(super) fn use_counts(module: &Module) -> FxHashMap<ValueId, usize> {
    let mut counts = FxHashMap::default();
    for &value in module.walk_all().flat_map(|op| module.operands(op)) {
        *counts.entry(value).or_default() += 1;
    }
    counts
}

/// The entries of a list but for those at some positions.
pub(super) fn without<T: Clone>(list: &[T], positions: &FxHashSet<usize>) -> Vec<T> {
    let kept = list.iter().enumerate().filter(|(index, _)| !positions.contains(index));
    kept.map(|(_, entry)| entry.clone()).collect()
}

/// Gathers runs of sites that have one owner, so that each owner is rewritten once.
pub(super) fn by_owner<Owner: Copy + PartialEq>(
    sites: &[(Owner, usize)],
) -> impl Iterator<Item = (Owner, FxHashSet<usize>)> {
    let runs = sites.chunk_by(|a, b| a.0 == b.0);
    runs.map(|run| (run[0].0, run.iter().map(|&(_, position)| position).collect()))
}

/// Gives the users of a value, if it has any, a new argument of `function` in its place.
pub(super) fn turn_into_argument(rewriter: &mut Rewriter<'_>, function: FuncId, value: ValueId) {
    if !rewriter.is_unused(value) {
        let argument = rewriter.add_argument(function, "x", rewriter.ty(value).clone());
        rewriter.inherit_name(argument, value);
        rewriter.replace_uses(value, argument);
    }
}

/// Stops a function from returning some values. Its calls are the caller's to update.
pub(super) fn drop_results(
    rewriter: &mut Rewriter<'_>,
    function: FuncId,
    positions: &FxHashSet<usize>,
) {
    let end = rewriter.terminator(rewriter.body(function));
    let returned = rewriter.operands(end).to_vec();
    let attrs: Vec<_> =
        (0..returned.len()).map(|index| rewriter.result_attrs(function, index).clone()).collect();
    rewriter.set_result_attrs(function, without(&attrs, positions));
    rewriter.set_operands(end, &without(&returned, positions));
}

/// Erases a call or an `if` in favour of the ops of a region, and of what they yield.
pub(super) fn replace_with_body(rewriter: &mut Rewriter<'_>, op: OpId, region: RegionId) {
    rewriter.move_out(region, op);
    let yielded = rewriter.yielded(region).to_vec();
    rewriter.replace(op, &[], &yielded);
}

/// Gives each call the operands that its callee has gained, as new arguments of the caller. There
/// is one for each type, or they would multiply at each level of calls.
pub(super) fn complete_calls(rewriter: &mut Rewriter<'_>) {
    for function in rewriter.call_order().callees_first {
        let ops = rewriter.walk(rewriter.body(function));
        let calls: Vec<_> = ops.filter_map(|op| Some((op, rewriter.callee(op)?))).collect();
        let mut by_type = FxHashMap::default();
        for (call, callee) in calls {
            let mut operands = rewriter.operands(call).to_vec();
            let gained = rewriter.arguments(rewriter.body(callee))[operands.len()..].to_vec();
            for wanted in gained {
                let (name, ty) = (rewriter.name(wanted).to_owned(), rewriter.ty(wanted).clone());
                let argument = by_type.entry(rewriter.type_id(wanted));
                operands
                    .push(*argument.or_insert_with(|| rewriter.add_argument(function, &name, ty)));
            }
            rewriter.set_operands(call, &operands);
        }
    }
}
