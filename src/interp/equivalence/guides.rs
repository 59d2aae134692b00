//! Tells a climb what to change, and which distances to follow.

use rustc_hash::FxHashSet;

use super::flow::Flow;
use super::trace::Target;
use crate::interp::feed::{Input, Source};
use crate::ir::{ElemType, Module, OpId, OpKind, ValueId};

/// The targets that lead to one of an op: the comparisons that its condition is made of.
pub(super) fn guides_to(module: &Module, flow: &Flow, op: OpId, target: Target) -> Vec<Target> {
    const MOST_VISITS: usize = 256;
    let (mut guides, mut pending) = (Vec::new(), Vec::new());
    match (target, module.as_loop(op)) {
        (Target::Region(region), None) => {
            pending.push((module.operands(op)[0], region == module.regions(op)[0]));
        }
        (_, Some(parts)) => {
            guides.push(target);
            if let Some(condition) = parts.condition {
                let is_first = target == Target::Region(parts.body);
                pending.push((condition.initial, true));
                pending.extend((!is_first).then_some((condition.yielded, true)));
            }
        }
        _ => guides.push(target),
    }
    let mut seen = FxHashSet::default();
    while let Some((value, side)) = pending.pop() {
        if seen.len() == MOST_VISITS || !seen.insert((value, side)) {
            continue;
        }
        let kind = module.producer(value).map(|op| module.kind(op));
        let is_comparison = matches!(kind, Some(OpKind::Less | OpKind::Greater | OpKind::Equal));
        let is_boolean = module.ty(value).elem() == ElemType::I1;
        if is_boolean
            && (kind == Some(OpKind::Cast) || is_comparison || flow.input_of(value).is_some())
        {
            guides.push(Target::Side(value, side));
        }
        // Booleans that are cast to numbers and counted are wanted true, more often than not.
        let side = side != (kind == Some(OpKind::Not));
        pending.extend(flow.sources(value).take(MOST_VISITS).map(|source| (source, side)));
    }
    guides
}

/// The values that decide whether an op fails, or whether any does.
pub(super) fn deciding_values(module: &Module, flow: &Flow, op: Option<OpId>) -> Vec<ValueId> {
    let Some(op) = op else { return flow.inputs.iter().map(|&(value, _)| value).collect() };
    // An index or a divisor is the second operand.
    let operand = module.operands(op).get(1).filter(|_| module.may_fail(op)).copied();
    let values = operand.into_iter().chain(flow.guards(module, op));
    let values: Vec<_> = values.filter(|&value| flow.varies(value)).collect();
    if values.is_empty() && module.kind(op) != OpKind::Constant {
        return deciding_values(module, flow, None);
    }
    values
}

/// The inputs that some of `values` are, each with its number of elements. A stream counts for its
/// first few items.
pub(super) fn inputs_among(
    module: &Module,
    flow: &Flow,
    values: &[ValueId],
) -> Vec<(Input, usize)> {
    const ITEMS: usize = 4;
    let mut seen = FxHashSet::default();
    let sized = |&value: &ValueId| {
        let input = flow.input_of(value).filter(|&input| seen.insert(input))?;
        let items = if matches!(input.0, Source::Stream(_)) { ITEMS } else { 1 };
        Some((input.clone(), module.ty(value).element_count().saturating_mul(items)))
    };
    values.iter().filter_map(sized).collect()
}
