//! Strategies that remove ops, or some of an op's operands and results.

use rustc_hash::FxHashSet;

use super::strategy::Edit;
use super::surgery::{
    by_owner, calls_by_callee, drop_results, turn_into_argument, use_counts, without,
};
use crate::dialect::placed::SRC;
use crate::ir::{Attr, FuncId, Module, OpId, OpKind, ValueId};
use crate::rewrite::Rewriter;

/// Removes ops, and returns what they read, so that a wrong value there can still be seen.
pub(super) const CUT: Edit<OpId> = Edit { name: "cutting out ops", sites: all_ops, apply: cut };

/// Removes ops, and leaves what they read unused.
pub(super) const REMOVE: Edit<OpId> = Edit { name: "removing ops", sites: all_ops, apply: remove };

/// Removes ops without breaking the flow of data through them.
pub(super) const BYPASS: Edit<OpId> = Edit { name: "bypassing ops", sites: all_ops, apply: bypass };

/// Narrows the ops that take or give any number of values. A site is an op and a position.
pub(super) const DROP_LANES: Edit<(OpId, usize)> =
    Edit { name: "dropping operands", sites: lanes, apply: drop_lanes };

fn all_ops(module: &Module) -> Vec<OpId> {
    module.walk_all().filter(|&op| !module.kind(op).is_terminator()).collect()
}

/// The results that are still used become arguments.
pub(super) fn remove(rewriter: &mut Rewriter<'_>, ops: &[OpId]) {
    let mut orphans = Vec::new();
    for &op in ops {
        if !rewriter.is_erased(op) {
            let function = rewriter.function_of(rewriter.region_of(op));
            orphans.extend(rewriter.results(op).iter().map(|&value| (function, value)));
            rewriter.erase(op);
        }
    }
    for function in functions_without_calls(rewriter) {
        let returned = rewriter.yielded(rewriter.body(function)).iter().enumerate();
        let is_gone = |value| rewriter.producer(value).is_some_and(|op| rewriter.is_erased(op));
        let gone = returned.filter(|&(_, &value)| is_gone(value)).map(|(index, _)| index).collect();
        drop_results(rewriter, function, &gone);
    }
    orphans.into_iter().for_each(|(function, value)| turn_into_argument(rewriter, function, value));
}

fn functions_without_calls(module: &Module) -> Vec<FuncId> {
    let calls = calls_by_callee(module);
    module.functions().filter(|function| !calls.contains_key(function)).collect()
}

fn cut(rewriter: &mut Rewriter<'_>, ops: &[OpId]) {
    let used_before = use_counts(rewriter);
    remove(rewriter, ops);
    for function in functions_without_calls(rewriter) {
        let body = rewriter.body(function);
        let computed = rewriter.ops(body).filter(|&op| rewriter.kind(op) != OpKind::Constant);
        let stranded = computed
            .flat_map(|op| rewriter.results(op))
            .filter(|&&value| rewriter.is_unused(value) && used_before.contains_key(&value));
        let returned: Vec<ValueId> =
            rewriter.yielded(body).iter().chain(stranded).copied().collect();
        rewriter.set_operands(rewriter.terminator(body), &returned);
    }
}

fn bypass(rewriter: &mut Rewriter<'_>, ops: &[OpId]) {
    for &op in ops {
        for position in 0..rewriter.results(op).len() {
            if let Some(source) = source_of_same_type(rewriter, op, position) {
                rewriter.replace_uses(rewriter.results(op)[position], source);
            }
        }
    }
    for &op in ops.iter().rev() {
        if rewriter.results(op).iter().all(|&result| rewriter.is_unused(result)) {
            rewriter.erase(op);
        }
    }
}

/// A nearby value that a result is computed from and that has its type. Computed values come before
/// constants and arguments, which would end the flow.
fn source_of_same_type(module: &Module, op: OpId, position: usize) -> Option<ValueId> {
    const NEAR: usize = 16;
    let maker = |value| module.producer(value).filter(|&op| !module.operands(op).is_empty());
    let upstream = |&op: &OpId| module.operands(op).iter().take(NEAR).find_map(|&v| maker(v));
    let further = std::iter::successors(Some(op), upstream).take(NEAR);
    let further = further.flat_map(|op| module.operands(op).iter().take(NEAR));
    let ty = module.type_id(module.results(op)[position]);
    let sources = module.operands(op).get(position).into_iter().chain(further).copied();
    let mut fitting = sources.filter(|&value| module.type_id(value) == ty).peekable();
    let nearest = fitting.peek().copied();
    fitting.find(|&value| maker(value).is_some()).or(nearest)
}

fn lanes(module: &Module) -> Vec<(OpId, usize)> {
    let count = |op| match module.kind(op) {
        OpKind::If | OpKind::IpuCopy => module.results(op).len(),
        OpKind::Opaque => module.operands(op).len() + module.results(op).len(),
        kind if kind.has_body() || kind.is_terminator() => 0,
        kind if kind.def().arity().1 == usize::MAX => module.operands(op).len(),
        _ => 0,
    };
    module.walk_all().flat_map(|op| (0..count(op)).map(move |lane| (op, lane))).collect()
}

fn drop_lanes(rewriter: &mut Rewriter<'_>, sites: &[(OpId, usize)]) {
    for (op, lanes) in by_owner(sites) {
        let (operands, results) = (rewriter.operands(op).to_vec(), rewriter.results(op).to_vec());
        let (lost_operands, lost_results) = match rewriter.kind(op) {
            OpKind::If => (FxHashSet::default(), lanes.clone()),
            OpKind::IpuCopy => (lanes.clone(), lanes.clone()),
            _ => {
                let of_results = lanes.iter().filter_map(|lane| lane.checked_sub(operands.len()));
                (lanes.clone(), of_results.collect())
            }
        };
        let function = rewriter.function_of(rewriter.region_of(op));
        for position in (0..results.len()).filter(|position| lost_results.contains(position)) {
            turn_into_argument(rewriter, function, results[position]);
        }
        for region in rewriter.regions(op).to_vec() {
            let yielded = without(rewriter.yielded(region), &lanes);
            rewriter.set_operands(rewriter.terminator(region), &yielded);
        }
        if let (OpKind::IpuCopy, Some(Attr::List(sources))) =
            (rewriter.kind(op), rewriter.attrs(op).get(SRC.name))
        {
            let src = Attr::List(without(sources, &lanes).into());
            rewriter.set_attrs(op, rewriter.attrs(op).clone().with(SRC.name, src));
        }
        let kept_operands = without(&operands, &lost_operands);
        rewriter.set_values(op, &kept_operands, &without(&results, &lost_results));
    }
}
