//! Ops that shift and scale a tensor to a mean of 0 and a variance of 1, and then to others.

use super::{AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::kernels::broadcast_offsets;
use crate::tensor::{ElemType, Tensor, Type, broadcast_shapes};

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
    let (batch, channels, plane) = x.ty().around_axis(1);
    for block in 0..batch * channels {
        let [scale, bias, mean, variance] =
            [1, 2, 3, 4].map(|index| op.operands[index].get::<f64>(block % channels));
        let deviation = (variance + epsilon).sqrt();
        for at in block * plane..(block + 1) * plane {
            out.set(at, (x.get::<f64>(at) - mean) / deviation * scale + bias);
        }
    }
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
    let broadcast = |index: usize| {
        let operand = *op.operands.get(index)?;
        Some(broadcast_offsets(operand, x.shape()).map(move |at| operand.get::<f64>(at)))
    };
    let (mut scales, mut biases) =
        (broadcast(1).into_iter().flatten(), broadcast(2).into_iter().flatten());
    for first in (0..x.len()).step_by(run) {
        let elements = || (first..first + run).map(|at| x.get::<f64>(at));
        let mean = if subtracts_mean { elements().sum::<f64>() / run as f64 } else { 0.0 };
        let variance = elements().map(|x| (x - mean) * (x - mean)).sum::<f64>() / run as f64;
        let deviation = (variance + epsilon).sqrt();
        for (at, x) in (first..).zip(elements()) {
            let scaled = (x - mean) / deviation * scales.next().unwrap_or(1.0);
            out.set(at, biases.next().map_or(scaled, |bias| scaled + bias));
        }
    }
}
