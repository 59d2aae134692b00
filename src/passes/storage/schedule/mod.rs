//! Reorders ops to lower the peak of live storage on each IPU.
//!
//! `lineup` divides each region into the groups within which ops may move, `groups` finds an order for
//! each, and the memory analysis judges the result before any op is moved.

mod groups;
mod lineup;

use std::collections::BTreeMap;

use self::groups::Planner;
use self::lineup::{Gather, Liner};
use crate::analysis::{Buffers, Clock, Dependences, MemoryUse, Peak, Placements};
use crate::base::{Budget, Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, Point, RegionId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("schedule", "Reorder ops to lower the peak of live storage", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
The peaks are those of [`print-memory`](#print-memory). A function changes only if one of its peaks
falls and none rises.

Ops keep their regions, stages and IPUs, and the order that data, writes, `after`, side effects and
collectives ask for. The ops of a stage are brought together. An op that is `tied` to another
follows it as closely as its operands allow, and the two move as one.

The least peak is hard to find in general. The pass tries the order of the text and two that put
each op just before its first user. In each, a chain of ops runs early if it frees as much as it
makes. A stage of up to 64 ops is then searched exactly, within [a budget](budgets.md).";

const EXAMPLE: &str = "\
func @main(%x: tensor<64xf32>) {
  %a = exp(%x)
  %b = sin(%x)
  %c = cos(%x)
  %sa = reduce_sum(%a)
  %sb = reduce_sum(%b)
  %sc = reduce_sum(%c)
  return %sa, %sb, %sc
}";

/// The ops of each region, without its terminator.
type Orders = Table<RegionId, Vec<OpId>>;

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let (buffers, dependences) =
        (context.analysis::<Buffers>(module), context.analysis::<Dependences>(module));
    let placements = module.is_placed().then(|| context.analysis::<Placements>(module));
    let (mut liner, mut planner) = (
        Liner::new(&dependences, placements.as_deref()),
        Planner::new(&dependences, Budget::ORDERS),
    );
    let (mut uses, mut clock, mut orders) =
        (Table::<FuncId, MemoryUse>::default(), Clock::default(), Orders::default());
    let mut is_called = Table::<FuncId, bool>::default();
    module
        .live_ops()
        .filter_map(|op| module.callee(op))
        .for_each(|callee| is_called[callee] = true);
    for function in module.call_order().callees_first {
        let (body, buffers) = (module.body(function), buffers.of(function));
        uses[function] = clock.sweep(module, buffers, module.walk(body), &uses);
        let mut previous = None;
        for gather in [Gather::Stages, Gather::Nothing] {
            let lineup = liner.line_up(module, function, gather);
            if previous.as_ref() == Some(&lineup) {
                break;
            }
            planner.order(module, &lineup, buffers, &uses, &mut orders);
            if lineup.regions().any(|region| is_changed(module, region, &orders)) {
                let after =
                    clock.sweep(module, buffers, walk(module, body, &orders).into_iter(), &uses);
                if let Some(saved) = saving(&uses[function], &after, is_called[function]) {
                    context.count("peak bytes saved", saved.try_into().unwrap_or(usize::MAX));
                    lineup.regions().for_each(|region| reorder(module, region, &orders));
                    uses[function] = after;
                    break;
                }
            }
            previous = Some(lineup);
        }
    }
    Ok(())
}

fn is_changed(module: &Module, region: RegionId, orders: &Orders) -> bool {
    module.ops(region).zip(&orders[region]).any(|(op, &wanted)| op != wanted)
}

/// All the ops of a region as `orders` would have them, each ahead of those inside it.
fn walk(module: &Module, region: RegionId, orders: &Orders) -> Vec<OpId> {
    let (mut ops, mut pending) = (Vec::new(), Vec::new());
    let enter = |pending: &mut Vec<OpId>, region| {
        pending.push(module.terminator(region));
        pending.extend(orders[region].iter().rev());
    };
    enter(&mut pending, region);
    while let Some(op) = pending.pop() {
        ops.push(op);
        module.regions(op).iter().rev().for_each(|&inner| enter(&mut pending, inner));
    }
    ops
}

/// By how much the peaks fall in all, if some does and none rises, in the function or for a caller.
fn saving(before: &MemoryUse, after: &MemoryUse, is_called: bool) -> Option<u128> {
    fn fall<K>(before: &BTreeMap<K, Peak>, after: &BTreeMap<K, Peak>) -> Option<u128> {
        before
            .values()
            .zip(after.values())
            .map(|(old, new)| old.bytes().checked_sub(new.bytes()))
            .sum()
    }
    if is_called {
        fall(&before.added_by_call, &after.added_by_call)?;
    }
    fall(&before.peaks, &after.peaks).filter(|&bytes| bytes > 0)
}

fn reorder(module: &mut Rewriter<'_>, region: RegionId, orders: &Orders) {
    if is_changed(module, region, orders) {
        orders[region].iter().for_each(|&op| module.move_op(op, Point::End(region)));
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::{Analyses, Buffers};
    use crate::ir::Module;
    use crate::passes::{ALL, Pipeline};
    use crate::random::{Mix, program, seeds};

    fn peaks(module: &Module) -> Vec<u128> {
        let uses = Analyses::default().get::<Buffers>(module).memory_use(module);
        module
            .functions()
            .flat_map(|function| uses[function].peaks.values().map(|peak| peak.bytes()))
            .collect()
    }

    #[test]
    fn no_peak_rises() {
        let mut lowered = 0;
        for seed in seeds(150) {
            let mut module: Module = program(seed, &Mix::EVERYTHING).to_string().parse().unwrap();
            let before = peaks(&module);
            Pipeline::parse("schedule", ALL).unwrap().run(&mut module).unwrap();
            let after = peaks(&module);
            assert!(
                before.iter().zip(&after).all(|(old, new)| new <= old),
                "seed {seed}: {before:?} to {after:?}"
            );
            lowered += usize::from(before != after);
        }
        assert!(lowered > 30, "only {lowered} were lowered");
    }
}
