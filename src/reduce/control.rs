//! Strategies that unwrap loops and branches, or simplify a loop's clauses.

use rustc_hash::FxHashSet;

use super::strategy::Edit;
use super::surgery::{ops_of_kind, replace_with_body, turn_into_argument};
use crate::ir::{Attr, Dense, ElemType, Loop, Module, OpId, OpKind, Point, Trips, Type, ValueId};
use crate::rewrite::{NewOp, Rewriter};

/// Replaces loops by their first iteration.
pub(super) const UNWRAP_LOOPS: Edit<OpId> = Edit {
    name: "unwrapping loops",
    sites: |module| ops_of_kind(module, OpKind::Loop),
    apply: |rewriter, loops| loops.iter().for_each(|&op| unwrap_loop(rewriter, op)),
};

pub(super) const TAKE_FIRST_BRANCH: Edit<OpId> = take_branch::<0>();
pub(super) const TAKE_SECOND_BRANCH: Edit<OpId> = take_branch::<1>();

/// A site is a loop, and the value that a clause defines: an argument, or a scan's result.
pub(super) const DROP_CLAUSES: Edit<(OpId, ValueId)> =
    Edit { name: "dropping clauses of loops", sites: clauses, apply: drop_clauses };

pub(super) const SHORTEN_LOOPS: Edit<OpId> = Edit {
    name: "shortening loops",
    sites: |module| ops_of_kind(module, OpKind::Loop),
    apply: |rewriter, loops| loops.iter().for_each(|&op| shorten_loop(rewriter, op)),
};

const fn take_branch<const BRANCH: usize>() -> Edit<OpId> {
    Edit {
        name: "unwrapping branches",
        sites: |module| ops_of_kind(module, OpKind::If),
        apply: |rewriter, branches| {
            for &op in branches {
                if !rewriter.is_erased(op) {
                    replace_with_body(rewriter, op, rewriter.regions(op)[BRANCH]);
                }
            }
        },
    }
}

fn unwrap_loop(rewriter: &mut Rewriter<'_>, op: OpId) {
    let Some(parts) = rewriter.as_loop(op) else { return };
    if !rewriter.is_unused(parts.index) {
        let zero = NewOp::constant(Dense::splat(Type::scalar(ElemType::I64), 0));
        let zero = rewriter.insert_value(Point::Before(op), zero);
        rewriter.inherit_name(zero, parts.index);
        rewriter.replace_uses(parts.index, zero);
    }
    for (operand, argument) in rewriter.loop_bindings(op).collect::<Vec<_>>() {
        rewriter.replace_uses(argument, operand);
    }
    rewriter.move_out(parts.body, op);
    for position in 0..rewriter.results(op).len() {
        let (result, yielded) =
            (rewriter.results(op)[position], rewriter.yielded(parts.body)[position]);
        let stand_in = match position < parts.carried.len() || rewriter.is_unused(result) {
            true => yielded,
            false => {
                let shape = Attr::sizes(rewriter.ty(result).shape());
                let rows = NewOp::new(OpKind::Expand, &[yielded]).attr("shape", shape).like(op);
                rewriter.insert_value(Point::Before(op), rows.named(rewriter.name(result)))
            }
        };
        rewriter.replace_uses(result, stand_in);
    }
    rewriter.erase(op);
}

fn clauses(module: &Module) -> Vec<(OpId, ValueId)> {
    let of_loop = |parts: Loop| {
        let arguments = module.arguments(parts.body)[1..].iter().copied();
        let scans = parts.scans.into_iter().map(|scan| scan.result);
        arguments.chain(scans).map(move |value| (parts.op, value))
    };
    module.walk_all().filter_map(|op| module.as_loop(op)).flat_map(of_loop).collect()
}

fn drop_clauses(rewriter: &mut Rewriter<'_>, sites: &[(OpId, ValueId)]) {
    for run in sites.chunk_by(|a, b| a.0 == b.0) {
        let (op, dropped) = (run[0].0, run.iter().map(|site| site.1).collect::<FxHashSet<_>>());
        let Some(parts) = rewriter.as_loop(op) else { continue };
        stop_using_clauses(rewriter, &parts, &dropped);
        rewriter.edit_loop(op, |edit| {
            edit.retain_carried(|carried| !dropped.contains(&carried.argument));
            edit.retain_captures(|capture| !dropped.contains(&capture.argument));
            edit.retain_scans(|scan| !dropped.contains(&scan.result));
            if parts.condition.is_some_and(|condition| dropped.contains(&condition.argument)) {
                edit.remove_condition();
                if parts.trips == Trips::Unbounded {
                    edit.set_trips(Trips::Literal(2));
                }
            }
        });
    }
}

/// Whatever a dropped clause carried keeps its initial value.
fn stop_using_clauses(rewriter: &mut Rewriter<'_>, parts: &Loop, dropped: &FxHashSet<ValueId>) {
    for (operand, argument) in rewriter.loop_bindings(parts.op).collect::<Vec<_>>() {
        if dropped.contains(&argument) {
            rewriter.replace_uses(argument, operand);
        }
    }
    for carried in parts.carried.iter().filter(|carried| dropped.contains(&carried.argument)) {
        rewriter.replace_uses(carried.result, carried.initial);
    }
    let function = rewriter.function_of(parts.body);
    for scan in parts.scans.iter().filter(|scan| dropped.contains(&scan.result)) {
        turn_into_argument(rewriter, function, scan.result);
    }
}

fn shorten_loop(rewriter: &mut Rewriter<'_>, op: OpId) {
    let trips = match (rewriter.trips(op), rewriter.constant_trips(op)) {
        (Trips::Literal(3), _) => 2,
        (Trips::Literal(trips), _) => trips.div_ceil(2),
        (Trips::Value(_), known) => known.unwrap_or(2),
        (Trips::Unbounded, _) => return,
    };
    rewriter.edit_loop(op, |edit| edit.set_trips(Trips::Literal(trips)));
}
