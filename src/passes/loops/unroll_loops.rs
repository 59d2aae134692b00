//! Fully unrolls short loops, from the outside in.

use super::unroller::Unroller;
use crate::analysis::Hazards;
use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{Module, OpId, OpKind, RegionId};
use crate::passes::{Context, Pass, PassOption};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("unroll-loops", "Fully unroll loops with a small constant count", run)
        .with_options(&[PassOption::integer(
            "max-trips",
            "8",
            [0, u64::MAX],
            "The largest count to unroll",
        )])
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A loop qualifies when it has no `while`, and its count is a literal or a `constant`. Its ops take
its placement where they have none, and scans become a `concat` of rows, placed where the rows are
made. A carried value is copied by an `identity` only where sharing its storage would let a write
change a result.

The pass declines a loop that would add more ops than its [budget](budgets.md) allows, and a
pipelined loop that has a hazard or reads a `stale` variable.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2xf32>) {
  %last, %rows = loop %i to 2 carry(%a = %x) {
    %next = exp(%a)
    yield %next scan(%a)
  }
  return %last, %rows
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let max_trips: u64 = context.option("max-trips");
    let mut final_sizes = Table::default();
    for function in module.functions() {
        final_size(module, module.body(function), max_trips, &mut final_sizes);
    }
    let (mut budget, mut unroller) =
        (Budget::GROWTH.for_ops(module.op_count()), Unroller::new(module));
    let hazards = context.analysis::<Hazards>(module);
    let mut pending: Vec<OpId> =
        module.functions().flat_map(|function| module.ops(module.body(function))).collect();
    pending.reverse();
    while let Some(op) = pending.pop() {
        let first_pending = pending.len();
        let parts = module.as_loop(op);
        let verdict = parts.as_ref().map(|_| {
            let trips = unrollable_trips(module, op, max_trips)?;
            if hazards.are_in(module, op) {
                return Err("its iterations meet when stages overlap".to_owned());
            }
            if !budget.covers(final_sizes[op])
                || budget.spend(added_ops(module, op, trips)).is_err()
            {
                return Err("it would add too many ops".to_owned());
            }
            Ok(trips)
        });
        if let (Some(parts), Some(Ok(trips))) = (&parts, &verdict) {
            pending.extend(unroller.unroll(module, context, parts, *trips));
            context.count("loops unrolled", 1);
        } else {
            pending.extend(module.regions(op).iter().flat_map(|&region| module.ops(region)));
        }
        if let Some(Err(why)) = verdict {
            context.remark(|| module.remark(op, format!("not unrolled: {why}")));
        }
        pending[first_pending..].reverse();
    }
    unroller.finish(module, context);
    Ok(())
}

fn unrollable_trips(module: &Module, op: OpId, max_trips: u64) -> Result<u64, String> {
    match module.constant_trips(op) {
        _ if module.loop_form(module.regions(op)[0]).has_condition => {
            Err("it has a `while`".to_owned())
        }
        None => Err("its count is not a constant".to_owned()),
        Some(trips) if trips > max_trips => {
            Err(format!("it has {trips} trips, and `max-trips` is {max_trips}"))
        }
        Some(trips) if trips > 0 && !module.scans_have_rows(op, trips) => {
            Err("its count is not its scans' number of rows".to_owned())
        }
        Some(trips) => Ok(trips),
    }
}

/// About how many ops unrolling adds at once, with the copies and rows of each iteration.
fn added_ops(module: &Module, op: OpId, trips: u64) -> usize {
    match trips {
        0 | 1 => 0,
        _ => (module.walk_from(op).count() + module.results(op).len())
            .saturating_mul(trips as usize - 1),
    }
}

/// The size of a region once all in it is unrolled. Knowing it for each loop lets a deep nest be
/// declined at its top, before copies of it have used up the budget.
fn final_size(
    module: &Module,
    region: RegionId,
    max_trips: u64,
    sizes: &mut Table<OpId, usize>,
) -> usize {
    let size_of = |op: OpId| {
        let inner =
            module.regions(op).iter().map(|&inner| final_size(module, inner, max_trips, sizes));
        let mut size = inner.fold(1, usize::saturating_add);
        if module.kind(op) == OpKind::Loop
            && let Ok(trips) = unrollable_trips(module, op, max_trips)
        {
            size = size.saturating_mul(trips as usize);
            sizes[op] = size;
        }
        size
    };
    module.ops(region).map(size_of).fold(0, usize::saturating_add)
}
