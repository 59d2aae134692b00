//! Branches and loops whose course is known.

use super::fold::known_contents;
use crate::analysis::During;
use crate::ir::{Loop, Module, OpId, Trips, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::passes::loops::unroller::Unroller;

fn known_integer(module: &Module, value: ValueId) -> Option<i128> {
    known_contents(module, value)?.uniform_integer()
}

pub(super) fn branch(sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
    let (condition, regions) = (sweep.module.operands(op)[0], sweep.module.regions(op).to_vec());
    let truth = known_integer(sweep.module, condition)?;
    let taken = regions[usize::from(truth == 0)];
    let ops = sweep.module.move_out(taken, op);
    let results = sweep.module.yielded(taken).to_vec();
    sweep.module.replace(op, &ops, &results);
    sweep.context.count("branches resolved", 1);
    sweep.wants_another = true;
    sweep.erase_if_unused(&[condition]);
    Some(Rewritten(ops))
}

pub(super) fn loop_op(
    sweep: &mut Sweep<'_, '_, '_>,
    unroller: &mut Unroller,
    op: OpId,
) -> Option<Rewritten> {
    let parts = make_count_literal(sweep, op);
    let starts =
        parts.condition.map_or(Some(1), |condition| known_integer(sweep.module, condition.initial));
    let trips = match (parts.trips, starts) {
        (Trips::Literal(0), _) | (_, Some(0)) => 0,
        (Trips::Literal(1), Some(_)) => 1,
        _ => return None,
    };
    let operands = sweep.module.operands(op).to_vec();
    let ops = unroller.unroll(sweep.module, sweep.context, &parts, trips);
    sweep.context.count("loops resolved", 1);
    sweep.wants_another = true;
    sweep.erase_if_unused(&operands);
    Some(Rewritten(ops))
}

fn make_count_literal(sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Loop {
    if let Trips::Value(count) = sweep.module.trips(op)
        && let Some(trips) = known_integer(sweep.module, count).map(|trips| trips.max(0) as u64)
        && sweep.module.scans_have_rows(op, trips)
    {
        sweep.module.edit_loop(op, |edit| edit.set_trips(Trips::Literal(trips)));
        sweep.erase_if_unused(&[count]);
        sweep.context.count("counts made literal", 1);
    }
    sweep.module.as_loop(op).expect("the op is a loop")
}

pub(super) fn drop_true_condition(sweep: &mut Sweep<'_, '_, '_>, op: OpId) {
    let parts = sweep.module.as_loop(op).expect("the op is a loop");
    let Some(condition) = parts.condition.filter(|_| parts.trips != Trips::Unbounded) else {
        return;
    };
    let is_true = |value| known_integer(sweep.module, value) == Some(1);
    let stays_true = condition.yielded == condition.argument || is_true(condition.yielded);
    if is_true(condition.initial)
        && stays_true
        && sweep.replacer.check(sweep.module, condition.argument, During::Always).is_ok()
    {
        // The body now sees a constant, which is worth another sweep if it looks.
        sweep.module.edit_loop(op, |edit| edit.remove_condition());
        sweep.wants_another |= !sweep.module.is_unused(condition.argument);
        sweep.module.replace_uses(condition.argument, condition.initial);
        sweep.erase_if_unused(&[condition.initial, condition.yielded]);
        sweep.context.count("conditions dropped", 1);
    }
}
