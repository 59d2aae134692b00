//! Ops that choose elements by their positions.

use super::{Composer, Outcome, Term, invalid, required};
use crate::ir::{Attr, ElemType, OpKind};
use crate::onnx::ops::node::resolve_axis;

/// The diagonal that each element of a matrix of `x` is on: its column less its row.
fn diagonals<'c>(node: Composer<'c>, x: Term<'c>) -> Outcome<Term<'c>> {
    match *x.shape() {
        [.., rows, columns] => Ok(node.iota(columns) - node.iota(rows).unsqueeze(1)),
        _ => invalid(format!("{} holds no matrix", x.ty())),
    }
}

pub(super) fn triangle(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    let diagonal = diagonals(node, x)?;
    let edge = node.optional_operand(1).map_or_else(|| diagonal.like(0.0), |k| k.reshape(&[]));
    let is_cut =
        if node.int("upper")? == Some(0) { diagonal.greater(edge) } else { diagonal.less(edge) };
    Ok(is_cut.select(x.like(0.0), x))
}

pub(super) fn eye(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, k) = (node.operand(0), node.int("k")?.unwrap_or(0));
    x.dims::<2>()?;
    Ok(diagonals(node, x)?.equal(k as f64).cast(node.elem("dtype")?.unwrap_or(x.elem())))
}

pub(super) fn one_hot(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (indices, values) = (node.operand(0).cast(ElemType::I64), node.operand(2).reshape(&[2]));
    let (depth, rank) = (required("depth", node.size_at("depth", 1)?)?, indices.rank() + 1);
    let axis = node.axis(rank, -1)?;
    let indices = indices.less(0.0).select(indices + depth as f64, indices).unsqueeze(axis);
    let is_hot = indices.equal(node.iota(depth).along(axis, rank));
    Ok(values.gather(0, is_hot.cast(ElemType::I32)))
}

pub(super) fn compress(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    let condition =
        node.with(|build| required("condition", node.known(build, "condition", 1)?.cloned()))?;
    let chosen: Vec<usize> = (0..condition.len()).filter(|&at| condition.bits(at) != 0).collect();
    let indices = node.table(ElemType::I64, chosen.len(), |at| chosen[at] as i128);
    Ok(match node.int("axis")? {
        Some(axis) => x.gather(resolve_axis(axis, x.rank())?, indices),
        None => x.along(0, 1).gather(0, indices),
    })
}

pub(super) fn reverse_sequence(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, lengths] = node.operands();
    let (sizes, _) = x.leading_dims::<2>()?;
    let (time_axis, batch_axis) = match [node.int("time_axis")?, node.int("batch_axis")?] {
        [None | Some(0), None | Some(1)] => (0, 1),
        [Some(1), Some(0)] => (1, 0),
        _ => return invalid("`time_axis` and `batch_axis` must be 0 and 1, in either order"),
    };
    let time = node.iota(sizes[time_axis]).along(time_axis, x.rank());
    let lengths = lengths.along(batch_axis, x.rank());
    let sources = time.less(lengths).select(lengths - 1.0 - time, time);
    Ok(x.gather_elements(time_axis, sources.expand(&x.shape())))
}

pub(super) fn tensor_scatter(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [cache, update] = node.operands();
    let (shape, axis) = (update.shape(), node.axis(update.rank().min(cache.rank()), -2)?);
    let starts = node.optional_operand(2).map(|starts| starts.along(0, shape.len()));
    let places = node.iota(shape[axis]).along(axis, shape.len()).plus(starts);
    let wraps = node.word("mode", &["linear", "circular"])? == "circular";
    let places = if wraps { places % cache.shape()[axis].max(1) as f64 } else { places };
    let attrs = [("axis", Attr::Int(axis as i64))];
    Ok(node.op(OpKind::ScatterElements, &[cache, places.expand(&shape), update], attrs))
}
