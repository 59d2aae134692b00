//! Strategies that remove functions, or parts of their signatures.

use rustc_hash::FxHashSet;

use super::ops;
use super::strategy::Edit;
use super::surgery::{
    by_owner, calls_by_callee, drop_results, replace_with_body, turn_into_argument, use_counts,
    without,
};
use crate::ir::{FuncId, Module, OpId};
use crate::rewrite::Rewriter;

pub(super) const REMOVE: Edit<FuncId> = Edit {
    name: "removing functions",
    sites: |module| module.functions().collect(),
    apply: remove,
};

pub(super) const INLINE: Edit<OpId> =
    Edit { name: "inlining calls", sites: only_calls, apply: inline };

pub(super) const DROP_ARGUMENTS: Edit<(FuncId, usize)> =
    Edit { name: "dropping arguments", sites: unused_arguments, apply: drop_arguments };

pub(super) const DROP_RESULTS: Edit<(FuncId, usize)> =
    Edit { name: "dropping results", sites: spare_results, apply: drop_spare_results };

fn remove(rewriter: &mut Rewriter<'_>, functions: &[FuncId]) {
    let mut calls = calls_by_callee(rewriter);
    let doomed: Vec<OpId> =
        functions.iter().filter_map(|function| calls.remove(function)).flatten().collect();
    functions.iter().for_each(|&function| rewriter.erase_function(function));
    ops::remove(rewriter, &doomed);
}

/// The calls that are their callee's only one. Callers come first, so that each op moves once.
fn only_calls(module: &Module) -> Vec<OpId> {
    let calls = calls_by_callee(module);
    let only_call = |function| match calls.get(function)?[..] {
        [call] => Some(call),
        _ => None,
    };
    module.call_order().callees_first.iter().rev().filter_map(only_call).collect()
}

fn inline(rewriter: &mut Rewriter<'_>, calls: &[OpId]) {
    for &call in calls {
        let Some(callee) = rewriter.callee(call) else { continue };
        let body = rewriter.body(callee);
        for position in 0..rewriter.operands(call).len() {
            let argument = rewriter.arguments(body)[position];
            rewriter.replace_uses(argument, rewriter.operands(call)[position]);
        }
        replace_with_body(rewriter, call, body);
        rewriter.erase_function(callee);
    }
}

fn unused_arguments(module: &Module) -> Vec<(FuncId, usize)> {
    let (uses, mut sites) = (use_counts(module), Vec::new());
    for function in module.functions() {
        let arguments = module.arguments(module.body(function)).iter().enumerate();
        let unused = arguments.filter(|(_, argument)| !uses.contains_key(argument));
        sites.extend(unused.map(|(position, _)| (function, position)));
    }
    sites
}

fn drop_arguments(rewriter: &mut Rewriter<'_>, sites: &[(FuncId, usize)]) {
    let calls = calls_by_callee(rewriter);
    for (function, positions) in by_owner(sites) {
        let kept = without(rewriter.arguments(rewriter.body(function)), &positions);
        rewriter.keep_arguments(function, &kept);
        for &call in calls.get(&function).into_iter().flatten() {
            rewriter.set_operands(call, &without(rewriter.operands(call), &positions));
        }
    }
}

/// A result that is all that keeps an op alive is not spare: it goes when that op goes, and a test
/// reads better with it.
fn spare_results(module: &Module) -> Vec<(FuncId, usize)> {
    let (uses, mut sites) = (use_counts(module), Vec::new());
    let keeps_alive = |value| {
        uses[&value] == 1 && module.producer(value).is_some_and(|op| module.results(op).len() == 1)
    };
    for function in module.functions() {
        let returned = module.yielded(module.body(function)).iter().enumerate();
        let spare = returned.filter(|&(_, &value)| !keeps_alive(value));
        sites.extend(spare.map(|(position, _)| (function, position)));
    }
    sites
}

fn drop_spare_results(rewriter: &mut Rewriter<'_>, sites: &[(FuncId, usize)]) {
    let calls = calls_by_callee(rewriter);
    for (function, positions) in by_owner(sites) {
        drop_results(rewriter, function, &positions);
        for &call in calls.get(&function).into_iter().flatten() {
            drop_call_results(rewriter, call, &positions);
        }
    }
}

fn drop_call_results(rewriter: &mut Rewriter<'_>, call: OpId, positions: &FxHashSet<usize>) {
    let caller = rewriter.function_of(rewriter.region_of(call));
    let (operands, results) = (rewriter.operands(call).to_vec(), rewriter.results(call).to_vec());
    for position in (0..results.len()).filter(|position| positions.contains(position)) {
        turn_into_argument(rewriter, caller, results[position]);
    }
    rewriter.set_values(call, &operands, &without(&results, positions));
}
