//! Splits an `if` that spans stages into one `if` for each stage.
//!
//! What one hands to the next becomes a result, for which the other branch yields zeros:
//!
//! ```text
//! if %c {                              %a = if %c { %a = exp(%x) {stage = 0}  yield %a }
//!   %a = exp(%x) {stage = 0}                else  { yield %a.unset }
//!   host_store(%a) {stage = 1}         if %c { host_store(%a) {stage = 1} }
//! }
//! ```

use std::collections::BTreeMap;

use crate::analysis::{During, Writes};
use crate::ir::{Module, OpId, OpKind, Point, ValueId};
use crate::rewrite::{NewOp, Rewriter, Use};

/// What one stage does of an `if`.
#[derive(Default)]
struct Piece {
    ops: Vec<OpId>,
    /// The indices of the results that it gives.
    results: Vec<usize>,
}

/// Replaces an `if`, given the stage of each op in its branches and the stage in which each result
/// is `due`. Gives the new ops with their stages.
pub(super) fn split(
    module: &mut Rewriter<'_>,
    writes: &Writes,
    op: OpId,
    first: u16,
    inner: &[(OpId, u16)],
    due: &[u16],
) -> Vec<(OpId, u16)> {
    let mut pieces = BTreeMap::<u16, Piece>::new();
    for &(inner, stage) in inner {
        match module.kind(inner) {
            OpKind::Constant => module.move_op(inner, Point::Before(op)),
            _ => pieces.entry(stage).or_default().ops.push(inner),
        }
    }
    for (index, &stage) in due.iter().enumerate() {
        pieces.entry(stage).or_default().results.push(index);
    }
    let mut new_ops = Vec::new();
    let condition = lasting_condition(module, writes, op);
    if condition != module.operands(op)[0] {
        new_ops.extend(module.producer(condition).map(|copy| (copy, first)));
    }
    let regions = [0, 1].map(|branch| module.regions(op)[branch]);
    let ends = regions.map(|region| module.terminator(region));
    let mut results = module.results(op).to_vec();
    for (stage, piece) in pieces {
        let new = module.insert_if(Point::Before(op), condition);
        module.set_placement(new, module.placement(op));
        let mut made = Vec::new();
        for inner in piece.ops {
            let branch = usize::from(module.region_of(inner) == regions[1]);
            module.move_op(inner, Point::End(module.regions(new)[branch]));
            made.extend(module.results(inner));
        }
        let is_later = |module: &Module, each: Use| {
            let is_given_here = ends.contains(&each.op) && due[each.index] == stage;
            !is_given_here && module.ancestors(each.op).all(|outer| outer != new)
        };
        made.retain(|&value| module.uses(value).any(|each| is_later(module, each)));
        let pair = |&index: &usize| ends.map(|end| module.operands(end)[index]);
        let pairs = piece.results.iter().map(pair).collect();
        let exported = set_results(module, writes, new, pairs, &made);
        for (value, result) in made.into_iter().zip(exported) {
            module.replace_uses_if(value, result, is_later);
        }
        for (&index, &result) in piece.results.iter().zip(module.results(new)) {
            results[index] = result;
        }
        new_ops.push((new, stage));
    }
    module.replace(op, &new_ops.iter().map(|&(new, _)| new).collect::<Vec<_>>(), &results);
    new_ops
}

/// The condition of an `if`, or a copy of it if it may be overwritten.
pub(super) fn lasting_condition(module: &mut Rewriter<'_>, writes: &Writes, op: OpId) -> ValueId {
    let condition = module.operands(op)[0];
    if writes.check(module, condition, During::Always).is_ok() {
        return condition;
    }
    let copy = NewOp::new(OpKind::Identity, &[condition]).like(op);
    let name = format!("{}.copy", module.name(condition));
    module.insert_value(Point::Before(op), copy.named(name))
}

/// Gives an `if` a result for each of `pairs`, and then one for each of `inner`, which its branches
/// define. Returns the latter.
pub(super) fn set_results(
    module: &mut Rewriter<'_>,
    writes: &Writes,
    op: OpId,
    mut pairs: Vec<[ValueId; 2]>,
    inner: &[ValueId],
) -> Vec<ValueId> {
    let paired = pairs.len();
    for &value in inner {
        let other = usize::from(module.defining_region(value) == module.regions(op)[0]);
        let (end, name) = (Point::End(module.regions(op)[other]), module.name(value).to_owned());
        let zeros = NewOp::zeros(module.ty(value)).named(format!("{name}.unset"));
        let mut pair = [value; 2];
        pair[other] = module.insert_value(end, zeros);
        // No analysis can tell that the write never reaches the constant.
        if writes.check(module, value, During::Always).is_err() {
            let copy = NewOp::new(OpKind::Identity, &[pair[other]]).named(name);
            pair[other] = module.insert_value(end, copy);
        }
        pairs.push(pair);
    }
    module.set_branch_results(op, &pairs);
    let results = module.results(op)[paired..].to_vec();
    results.iter().zip(inner).for_each(|(&result, &value)| module.inherit_name(result, value));
    results
}
