//! Ops that combine the elements along some axes.

use std::ops::Add;

use super::broadcasting::{float_max, float_min};
use super::{AttrDef, Axes, Cost, Elems, Inputs, OpDef, OpError, Part, Signature, TypedOp};
use crate::tensor::blocks::Entry;
use crate::tensor::products::{self, Products};
use crate::tensor::{ElemType, Number, Shape, Tensor, Type, broadcast_shapes, kernels};

pub(crate) const AXIS: AttrDef<usize> = AttrDef::axis("axis").or(-1);
pub(crate) const AXES: AttrDef<Axes> = AttrDef::axes("axes");
pub(crate) const KEEPDIMS: AttrDef<bool> = AttrDef::flag("keepdims");
pub(crate) const EXCLUSIVE: AttrDef<bool> = AttrDef::flag("exclusive");
pub(crate) const BACKWARD: AttrDef<bool> = AttrDef::flag("reverse");

pub(super) const MATMUL: OpDef = OpDef::pure(
    "matmul",
    &["a", "b"],
    "The matrix product over the last two axes; the others broadcast. A vector serves as one row \
     of `a` or one column of `b`.",
)
.infer(|op| product_type(op, op.shared_elem(0..2, Elems::Numbers)?))
.evaluate(|op, out| multiply(out, op.operands[0], op.operands[1]))
.cost(product_cost);

const fn distribution(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary)
        .attrs(&[AXIS.spec])
        .in_place()
        .infer(|op| op.operand(0, Elems::Floats).cloned())
        .cost(|op| Cost::per_element(op.result(), 5))
}

pub(super) const SOFTMAX: OpDef =
    distribution("softmax", "`exp(x)`, scaled to sum to 1 along `axis`.")
        .evaluate(|op, out| kernels::softmax(out, op.operands[0], op.get(AXIS)));

pub(super) const LOG_SOFTMAX: OpDef = distribution(
    "log_softmax",
    "The logarithm of `softmax`, accurate also where that is near 0 or 1.",
)
.evaluate(|op, out| kernels::log_softmax(out, op.operands[0], op.get(AXIS)));

const fn reduction(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary)
        .attrs(&[AXES.spec, KEEPDIMS.spec])
        .infer(|op| infer_reduction(op, Elems::Numbers))
        .identity_if(|op| AXES.written(op.attrs).is_some() && op.get(AXES).is_empty())
        .cost(|op| Cost::per_element(op.operands[0], 1))
}

pub(super) const REDUCE_SUM: OpDef = reduction(
    "reduce_sum",
    "The sum along `axes`; `[]` reduces nothing. With `keepdims` they stay, with size 1.",
)
.evaluate(|op, out| {
    if out.elem().is_float() {
        reduce(op, out, 0.0, f64::add, |sum, _| sum)
    } else {
        reduce(op, out, 0, i128::wrapping_add, |sum, _| sum)
    }
});

pub(super) const REDUCE_MEAN: OpDef =
    reduction("reduce_mean", "The mean, otherwise as `reduce_sum`. Integers round toward zero.")
        .evaluate(|op, out| {
            if out.elem().is_float() {
                reduce(op, out, 0.0, f64::add, |sum, count| sum / count as f64)
            } else {
                reduce(op, out, 0, i128::wrapping_add, |sum, count| sum / count.max(1) as i128)
            }
        });

pub(super) const REDUCE_MAX: OpDef =
    reduction("reduce_max", "The largest element, otherwise as `reduce_sum`; NaN if any is.")
        .infer(|op| infer_reduction(op, Elems::Any))
        .evaluate(|op, out| {
            if out.elem().is_float() {
                reduce(op, out, f64::NEG_INFINITY, float_max, |largest, _| largest)
            } else {
                reduce(op, out, *out.elem().range().start(), i128::max, |largest, _| largest)
            }
        });

pub(super) const REDUCE_MIN: OpDef =
    reduction("reduce_min", "The smallest element, otherwise as `reduce_max`.")
        .infer(|op| infer_reduction(op, Elems::Any))
        .evaluate(|op, out| {
            if out.elem().is_float() {
                reduce(op, out, f64::INFINITY, float_min, |smallest, _| smallest)
            } else {
                reduce(op, out, *out.elem().range().end(), i128::min, |smallest, _| smallest)
            }
        });

pub(super) const REDUCE_PROD: OpDef =
    reduction("reduce_prod", "The product, otherwise as `reduce_sum`.").evaluate(|op, out| {
        if out.elem().is_float() {
            reduce(op, out, 1.0, |a, b| a * b, |product, _| product)
        } else {
            reduce(op, out, 1, i128::wrapping_mul, |product, _| product)
        }
    });

const fn cumulative(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary)
        .attrs(&[AXIS.spec, EXCLUSIVE.spec, BACKWARD.spec])
        .in_place()
        .infer(|op| op.operand(0, Elems::Numbers).cloned())
}

pub(super) const CUMSUM: OpDef = cumulative(
    "cumsum",
    "The running sum along `axis`. With `exclusive` an element does not count toward its own sum, \
     and with `reverse` the sums run from the end.",
)
.evaluate(|op, out| {
    if out.elem().is_float() {
        accumulate(op, out, 0.0, |a, b| a + b)
    } else {
        accumulate(op, out, 0, i128::wrapping_add)
    }
});

pub(super) const CUMPROD: OpDef =
    cumulative("cumprod", "The running product, otherwise as `cumsum`.").evaluate(|op, out| {
        if out.elem().is_float() {
            accumulate(op, out, 1.0, |a, b| a * b)
        } else {
            accumulate(op, out, 1, i128::wrapping_mul)
        }
    });

/// The batch, the rows (none for a vector) and the depth of a left operand of rank 1 or more.
fn as_left_matrices(shape: &[usize]) -> (&[usize], Option<usize>, usize) {
    match shape {
        [batch @ .., rows, depth] => (batch, Some(*rows), *depth),
        _ => (&[], None, shape[0]),
    }
}

/// The batch, the depth and the columns (none for a vector) of a right operand.
fn as_right_matrices(shape: &[usize]) -> (&[usize], usize, Option<usize>) {
    match shape {
        [batch @ .., depth, columns] => (batch, *depth, Some(*columns)),
        _ => (&[], shape[0], None),
    }
}

pub(super) fn multiply(out: &mut Tensor, left: &Tensor, right: &Tensor) {
    let (left_batch, rows, depth) = as_left_matrices(left.shape());
    let (right_batch, _, columns) = as_right_matrices(right.shape());
    let batch = Shape::from_slice(&out.shape()[..left_batch.len().max(right_batch.len())]);
    let (rows, columns) = (rows.unwrap_or(1), columns.unwrap_or(1));
    let products = Products { batch: &batch, left_batch, right_batch, rows, depth, columns };
    products::matmul(out, left, right, &products);
}

pub(super) fn product_cost(op: &TypedOp<'_>) -> Cost {
    let (_, _, depth) = as_left_matrices(op.operands[0].shape());
    Cost::per_element(op.result(), 2 * depth).heavy()
}

/// The type of the matrix product of the first two operands.
pub(super) fn product_type(op: &Signature<'_>, elem: ElemType) -> Result<Type, OpError> {
    if let Some(scalar) = op.operands[..2].iter().position(|ty| ty.rank() == 0) {
        let why = format!("`{}` cannot take a scalar; use `mul`", op.name);
        return Err(Part::Operand(scalar).error(why));
    }
    let (left, right) = (op.operands[0], op.operands[1]);
    let mismatch =
        |why: String| Part::Operand(1).error(format!("cannot multiply {left} by {right}: {why}"));
    let (left_batch, rows, left_depth) = as_left_matrices(left.shape());
    let (right_batch, right_depth, columns) = as_right_matrices(right.shape());
    if left_depth != right_depth {
        return Err(mismatch(format!("the inner sizes {left_depth} and {right_depth} differ")));
    }
    let mut shape = broadcast_shapes(left_batch, right_batch).ok_or_else(|| {
        mismatch(format!("the batches {left_batch:?} and {right_batch:?} do not broadcast"))
    })?;
    shape.extend(rows.into_iter().chain(columns));
    Ok(Type::new(elem, &shape)?)
}

fn infer_reduction(op: &Signature<'_>, elems: Elems) -> Result<Type, OpError> {
    let x = op.operand(0, elems)?;
    let axes = op.get(AXES)?;
    let reduced_size = op.get(KEEPDIMS)?.then_some(1);
    let size_of = |(axis, &size)| if axes.contains(&axis) { reduced_size } else { Some(size) };
    let shape: Shape = x.shape().iter().enumerate().filter_map(size_of).collect();
    Ok(Type::new(x.elem(), &shape)?)
}

fn reduce<N: Entry>(
    op: &Inputs<'_>,
    out: &mut Tensor,
    start: N,
    fold: impl Fn(N, N) -> N + Sync,
    finish: fn(N, usize) -> N,
) {
    let (x, axes) = (op.operands[0], op.get(AXES));
    if axes.is_empty() {
        kernels::convert(out, x);
    } else {
        kernels::reduce(out, (x, &axes), start, fold, finish);
    }
}

fn accumulate<N: Number>(op: &Inputs<'_>, out: &mut Tensor, start: N, fold: fn(N, N) -> N) {
    let (x, is_exclusive, is_backward) = (op.operands[0], op.get(EXCLUSIVE), op.get(BACKWARD));
    for lane in kernels::lanes(x.ty(), op.get(AXIS)) {
        let step = |before, at| {
            let after = fold(before, x.get(at));
            out.set(at, if is_exclusive { before } else { after });
            after
        };
        if is_backward {
            lane.rfold(start, step)
        } else {
            lane.fold(start, step)
        };
    }
}
