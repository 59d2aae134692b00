//! Ops that shift and scale a tensor to a mean of 0 and a variance of 1, and then to others.

use super::{AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::blocks::{Reader, combine, fold_in_lanes, map_blocks};
use crate::tensor::cpu::vectorized;
use crate::tensor::{ElemType, Tensor, Type, broadcast_shapes, kernels};

pub(crate) const AXIS: AttrDef<usize> = AttrDef::axis("axis").or(-1);
/// An `f32`, as in ONNX.
pub(crate) const EPSILON: AttrDef<f64> = AttrDef::float("epsilon").held_as(ElemType::F32).or(1e-5);

pub(super) const BATCH_NORM: OpDef = OpDef::pure(
    "batch_norm",
    &["x", "scale", "bias", "mean", "variance"],
    "`(x - mean) / sqrt(variance + epsilon) * scale + bias`, with an entry of each for each \
     channel (axis 1).",
)
.attrs(&[EPSILON.spec])
.infer(|op| {
    op.shared_elem(0..5, Elems::Floats)?;
    let x = op.operands[0];
    let Some(&channels) = x.shape().get(1) else {
        return Err(Part::Operand(0)
            .error(format!("`batch_norm` needs a batch and channels, but this is {x}")));
    };
    match (1..5).find(|&index| op.operands[index].shape() != [channels]) {
        Some(index) => Err(Part::Operand(index).error(format!(
            "this needs an entry for each channel of {x}, but is {}",
            op.operands[index]
        ))),
        None => Ok(x.clone()),
    }
})
.evaluate(|op, out| {
    let (x, epsilon) = (op.operands[0], op.get(EPSILON));
    let mut deviation = op.operands[4].zeros_like(ElemType::F64);
    kernels::map(&mut deviation, op.operands[4], &|variance: f64| (variance + epsilon).sqrt());
    let [scale, bias, mean, deviation] =
        [op.operands[1], op.operands[2], op.operands[3], &deviation]
            .map(|each| Reader::along(each, x.shape(), 1));
    let readers = [Reader::in_order(x), scale, bias, mean, deviation];
    combine(out, &readers, 3, |x: f64, [scale, bias, mean, deviation]| {
        (x - mean) / deviation * scale + bias
    });
})
.cost(|op| Cost::per_element(op.result(), 4).heavy());

pub(super) const LAYER_NORM: OpDef = OpDef::pure(
    "layer_norm",
    &["x", "scale", "bias?"],
    "As `batch_norm`, with the mean and the variance of `x` over the axes from `axis` on. \
     `scale` and `bias` broadcast to `x`.",
)
.attrs(&[AXIS.spec, EPSILON.spec])
.infer(infer_rows)
.evaluate(|op, out| normalize_rows(op, out, true))
.cost(|op| Cost::per_element(op.result(), 8).heavy());

pub(super) const RMS_NORM: OpDef =
    OpDef::pure("rms_norm", &["x", "scale?"], "As `layer_norm`, with a mean of 0 and no bias.")
        .attrs(&[AXIS.spec, EPSILON.spec])
        .infer(infer_rows)
        .evaluate(|op, out| normalize_rows(op, out, false))
        .cost(|op| Cost::per_element(op.result(), 4).heavy());

fn infer_rows(op: &Signature<'_>) -> Result<Type, OpError> {
    op.shared_elem(0..op.operands.len(), Elems::Floats)?;
    let x = op.operands[0];
    let fits = |shape| broadcast_shapes(x.shape(), shape).as_deref() == Some(x.shape());
    match op.operands.iter().position(|ty| !fits(ty.shape())) {
        Some(index) => {
            Err(Part::Operand(index)
                .error(format!("{} does not broadcast to {x}", op.operands[index])))
        }
        None => Ok(x.clone()),
    }
}

fn normalize_rows(op: &Inputs<'_>, out: &mut Tensor, subtracts_mean: bool) {
    let (x, epsilon) = (op.operands[0], op.get(EPSILON));
    let run: usize = x.shape()[op.get(AXIS)..].iter().product();
    let readers: Vec<_> = op.operands.iter().map(|it| Reader::broadcast(it, x.shape())).collect();
    map_blocks(out, &readers, run, 4, &|row: &mut [f64], parameters| {
        vectorized(
            #[inline(always)]
            || {
                let (add, count) = (|a, b| a + b, run as f64);
                let mean =
                    if subtracts_mean { fold_in_lanes(row, -0.0, |x| x, add) / count } else { 0.0 };
                let variance = fold_in_lanes(row, 0.0, |x| (x - mean) * (x - mean), add) / count;
                let deviation = (variance + epsilon).sqrt();
                row.iter_mut().for_each(|x| *x = (*x - mean) / deviation);
                let (scales, biases) = parameters.split_at(run.min(parameters.len()));
                row.iter_mut().zip(scales).for_each(|(x, scale)| *x *= scale);
                row.iter_mut().zip(biases).for_each(|(x, bias)| *x += bias);
            },
        );
    });
}
