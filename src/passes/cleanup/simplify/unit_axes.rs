//! Shortens chains of transposes and reshapes by way of their axes of size 1, which may go anywhere.
//! Exporters wrap a transpose in reshapes, to merge a batch of 1 with the next axis.

use super::draft::Draft;
use crate::dialect::Axes;
use crate::dialect::rearranging::PERM;
use crate::ir::{Module, OpId, OpKind};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::Rewriter;
use crate::tensor::Shape;

const LONGEST: usize = 5;

pub(super) fn join_chain(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let links =
        std::iter::successors(Some(root), |&op| module.producer(*module.operands(op).first()?));
    let is_link = |&op: &OpId| {
        matches!(module.kind(op), OpKind::Reshape | OpKind::Transpose)
            && module.region_of(op) == module.region_of(root)
    };
    let mut chain: Vec<OpId> = links.take(LONGEST).take_while(is_link).collect();
    chain.reverse();
    let (draft, result) =
        (0..chain.len().saturating_sub(1)).find_map(|first| shortened(module, &chain[first..]))?;
    draft.apply(sweep, result, "chains of views joined")
}

/// Whether a transpose leaves the elements in their order.
pub(super) fn keeps_order(shape: &[usize], perm: &[usize]) -> bool {
    perm.iter().filter(|&&axis| shape[axis] != 1).is_sorted()
}

/// The axes that do not have size 1.
fn long_axes(shape: &[usize]) -> Axes {
    (0..shape.len()).filter(|&axis| shape[axis] != 1).collect()
}

fn shape_before(module: &Module, op: OpId) -> &[usize] {
    module.ty(module.operands(op)[0]).shape()
}

fn is_like_reshape(module: &Module, op: OpId) -> bool {
    module.kind(op) == OpKind::Reshape
        || keeps_order(shape_before(module, op), &module.attr(op, PERM))
}

/// Whether an op does no more than reorder the long axes.
fn permutes(module: &Module, op: OpId) -> bool {
    let sizes = |value| module.ty(value).shape().iter().filter(|&&size| size != 1);
    module.kind(op) == OpKind::Transpose
        || sizes(module.operands(op)[0]).eq(sizes(module.result(op)))
}

/// For each long axis after ops that permute them, which one it was before, counting only those.
fn order_of_long_axes(module: &Module, chain: &[OpId]) -> Axes {
    let mut order: Axes = (0..long_axes(shape_before(module, chain[0])).len()).collect();
    for &op in chain.iter().filter(|&&op| module.kind(op) == OpKind::Transpose) {
        let long = long_axes(shape_before(module, op));
        let positions = module.attr(op, PERM).into_iter().flat_map(|it| long.binary_search(&it));
        order = positions.map(|position| order[position]).collect();
    }
    order
}

/// One op for a chain, or else a reshape and a transpose.
fn shortened(module: &Rewriter<'_>, chain: &[OpId]) -> Option<(Draft, usize)> {
    let (&root, inner) = chain.split_last()?;
    let (from, to) = (shape_before(module, chain[0]), module.ty(module.result(root)).shape());
    let reshapes = chain.iter().take_while(|&&op| is_like_reshape(module, op)).count();
    let rest = Some(&chain[reshapes..]).filter(|it| it.iter().all(|&op| permutes(module, op)))?;
    let order = if rest.is_empty() { Axes::new() } else { order_of_long_axes(module, rest) };
    let mut draft = Draft::replacing(chain);
    let source = draft.existing(module.operands(chain[0])[0]);
    if order.is_sorted() {
        let result = draft.reshape(source, to);
        return Some((draft, result));
    }
    let is_direct = from.len() == to.len() && inner.iter().all(|&op| permutes(module, op));
    let (source, shape) = if is_direct {
        (source, Shape::from_slice(from))
    } else if chain.len() > 2 && inner.iter().all(|&op| module.has_one_use(module.result(op))) {
        let (mut shape, long) = (Shape::from_slice(to), long_axes(to));
        order.iter().zip(&long).for_each(|(&was, &axis)| shape[long[was]] = to[axis]);
        (draft.reshape(source, &shape), shape)
    } else {
        return None;
    };
    let sources = long_axes(&shape);
    let mut long = order.iter().map(|&was| sources[was]);
    let mut short = (0..shape.len()).filter(|&axis| shape[axis] == 1);
    let perm = to.iter().map(|&size| if size == 1 { short.next() } else { long.next() });
    let result = draft.transpose(source, &perm.collect::<Option<Axes>>()?);
    Some((draft, result))
}
