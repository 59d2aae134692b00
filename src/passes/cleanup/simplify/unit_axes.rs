//! Makes one op of a chain of transposes, and of reshapes that only add or drop axes of size 1.
//! Exporters wrap a transpose so, to merge a batch of 1 with the next axis.

use crate::dialect::Axes;
use crate::dialect::rearranging::{PERM, SHAPE};
use crate::ir::{Attr, Attrs, Module, OpId, OpKind};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::rewrite::Substitution;
use crate::passes::cleanup::sweep::Sweep;
use crate::rules::ConcreteOp;

const LONGEST: usize = 4;

pub(super) fn join_chain(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &**sweep.module;
    let links =
        std::iter::successors(Some(root), |&op| module.producer(*module.operands(op).first()?));
    let is_link =
        |&op: &OpId| module.region_of(op) == module.region_of(root) && permutes(module, op);
    let mut old: Vec<OpId> = links.take(LONGEST).take_while(is_link).collect();
    old.reverse();
    let (first, (kind, attrs)) = (0..old.len().saturating_sub(1))
        .find_map(|first| Some((first, as_one_op(module, &old[first..])?)))?;
    let values = vec![Some(module.operands(old[first])[0]), None];
    let new = vec![ConcreteOp { kind, operands: [0][..].into(), results: 1..2, attrs }];
    Substitution { old: old.split_off(first), new, values, results: &[1] }
        .apply_as(sweep, "chains of views joined")
}

/// The axes that do not have size 1.
fn long_axes(shape: &[usize]) -> impl Iterator<Item = usize> {
    (0..shape.len()).filter(|&axis| shape[axis] != 1)
}

/// Whether an op does no more than reorder the long axes.
fn permutes(module: &Module, op: OpId) -> bool {
    let sizes = |value| module.ty(value).shape().iter().filter(|&&size| size != 1);
    module.kind(op) == OpKind::Transpose
        || module.kind(op) == OpKind::Reshape
            && sizes(module.operands(op)[0]).eq(sizes(module.result(op)))
}

fn as_one_op(module: &Module, chain: &[OpId]) -> Option<(OpKind, Attrs)> {
    let from = module.ty(module.operands(chain[0])[0]).shape();
    let to = module.ty(module.result(*chain.last()?)).shape();
    // For each long axis so far, the axis of the source that it is.
    let mut sources: Axes = long_axes(from).collect();
    for &op in chain.iter().filter(|&&op| module.kind(op) == OpKind::Transpose) {
        let long: Axes = long_axes(module.ty(module.operands(op)[0]).shape()).collect();
        let positions =
            module.attr(op, PERM).into_iter().flat_map(|axis| long.binary_search(&axis));
        sources = positions.map(|position| sources[position]).collect();
    }
    if sources.is_sorted() {
        return Some((OpKind::Reshape, Attrs::new().with(SHAPE.name(), Attr::sizes(to))));
    }
    let (mut long, mut short) =
        (sources.into_iter(), (0..from.len()).filter(|&axis| from[axis] == 1));
    let perm = to.iter().map(|&size| if size == 1 { short.next() } else { long.next() });
    let perm = perm.collect::<Option<Axes>>().filter(|perm| perm.len() == from.len())?;
    Some((OpKind::Transpose, Attrs::new().with(PERM.name(), Attr::sizes(&perm))))
}
