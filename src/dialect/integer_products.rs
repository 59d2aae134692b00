//! Products of quantised tensors. Their first operands are the two factors and their zero points.

use super::contracting::{multiply, product_cost, product_type};
use super::convolving::{CONV_ATTRS, add_convolution, convolved_type, filter_cost};
use super::quantizing::quantized;
use super::{Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::blocks::{Reader, combine};
use crate::tensor::{ElemType, Tensor, Type, broadcast_shapes};

pub(super) const INTEGER_MATMUL: OpDef = OpDef::pure(
    "integer_matmul",
    &["a", "b", "a_zero", "b_zero"],
    "The `matmul` of `a - a_zero` and `b - b_zero`, from bytes to `i32`. A zero point broadcasts to \
     its matrices, and is the same within a row of `a` or a column of `b`.",
)
.infer(|op| {
    check_bytes(op)?;
    for (index, depth_from_end) in [(0, 0), (1, usize::from(op.operands[1].rank() > 1))] {
        let (x, zero) = (op.operands[index], op.operands[index + 2]);
        let depth = zero.shape().iter().nth_back(depth_from_end);
        if broadcast_shapes(x.shape(), zero.shape()).as_deref() != Some(x.shape())
            || depth.is_some_and(|&size| size != 1)
        {
            return Err(Part::Operand(index + 2).error(format!(
                "{zero} must broadcast to {x}, and have size 1 along the inner axis"
            )));
        }
    }
    product_type(op, ElemType::I32)
})
.evaluate(|op, out| {
    let [a, b] = [0, 1].map(|index| {
        let (x, zero) = (op.operands[index], op.operands[index + 2]);
        centered(x, Reader::broadcast(zero, x.shape()))
    });
    multiply(out, &a, &b);
})
.cost(product_cost);

pub(super) const INTEGER_CONV: OpDef = OpDef::pure(
    "integer_conv",
    &["x", "w", "x_zero", "w_zero"],
    "The `conv` of `x - x_zero` and `w - w_zero`, from bytes to `i32`. A zero point has one \
     element, or `w_zero` one for each filter.",
)
.attrs(CONV_ATTRS)
.infer(|op| infer_conv(op, ElemType::I32))
.evaluate(convolve)
.cost(|op| filter_cost(op, op.result()));

pub(super) const QUANTIZED_CONV: OpDef = OpDef::pure(
    "quantized_conv",
    &["x", "w", "x_zero", "w_zero", "x_scale", "w_scale", "scale", "zero_point", "bias?"],
    "`integer_conv` plus an `i32` bias, times `x_scale * w_scale`, and then quantised by `scale` \
     and `zero_point`. The scales are `f32`, and `w_scale` may have an element for each filter.",
)
.attrs(CONV_ATTRS)
.infer(|op| {
    let result = infer_conv(op, op.operand(7, Elems::Integers)?.elem())?;
    let elems = [(4, ElemType::F32), (5, ElemType::F32), (6, ElemType::F32), (8, ElemType::I32)];
    for (index, elem) in elems {
        if let Some(ty) = op.operands.get(index).filter(|ty| ty.elem() != elem) {
            return Err(Part::Operand(index).error(format!("{ty} must have {elem} elements")));
        }
    }
    Ok(result)
})
.evaluate(|op, out| {
    let mut sums = out.zeros_like(ElemType::I32);
    convolve(op, &mut sums);
    let [x_scale, scale, zero_point] = [4, 6, 7].map(|index| op.operands[index].get::<f64>(0));
    let no_bias = Tensor::scalar(ElemType::I32, 0);
    let [w_scale, bias] = [op.operands[5], op.operands.get(8).copied().unwrap_or(&no_bias)]
        .map(|each| Reader::along(each, sums.shape(), 1));
    combine(out, &[Reader::in_order(&sums), w_scale, bias], 4, |sum: f64, [w_scale, bias]| {
        // In `f32` and in this order, as ONNX Runtime has it.
        let factor = x_scale as f32 * w_scale as f32 / scale as f32;
        quantized(ElemType::F32, ((sum + bias) as f32 * factor).into(), 1.0, zero_point)
    });
})
.cost(|op| filter_cost(op, op.result()));

/// Also checks the shape of each operand after the two factors.
fn infer_conv(op: &Signature<'_>, elem: ElemType) -> Result<Type, OpError> {
    check_bytes(op)?;
    let result = convolved_type(op)?;
    let filters = result.shape()[1];
    for (index, ty) in op.operands.iter().enumerate().skip(2) {
        let (is_single, is_for_filters) = (ty.element_count() == 1, ty.shape() == [filters]);
        let needs = match index {
            3 | 5 if !is_single && !is_for_filters => "one element, or one for each filter",
            8 if !is_for_filters => "an element for each filter",
            2 | 4 | 6 | 7 if !is_single => "one element",
            _ => continue,
        };
        return Err(Part::Operand(index).error(format!("{ty} must have {needs}")));
    }
    Ok(Type::new(elem, result.shape())?)
}

fn convolve(op: &Inputs<'_>, sums: &mut Tensor) {
    let [x, w] = [0, 1].map(|index| {
        let (x, zero) = (op.operands[index], op.operands[index + 2]);
        centered(x, Reader::along(zero, x.shape(), 0))
    });
    add_convolution(op.attrs, sums, &x, &w);
}

/// Checks that each of the two factors holds bytes, as its zero point does.
fn check_bytes(op: &Signature<'_>) -> Result<(), OpError> {
    (0..2).try_for_each(|index| match op.shared_elem([index, index + 2], Elems::Any)? {
        ElemType::I8 | ElemType::U8 => Ok(()),
        _ => Err(Part::Operand(index).error(format!(
            "`{}` needs i8 or ui8 elements here, but this is {}",
            op.name, op.operands[index]
        ))),
    })
}

/// `x - zero` as `f32`, which has the fast kernels. They sum products of these exactly.
fn centered(x: &Tensor, zero: Reader<'_>) -> Tensor {
    let mut floats = x.zeros_like(ElemType::F32);
    combine(&mut floats, &[Reader::in_order(x), zero], 2, |x: f64, [zero]| x - zero);
    floats
}
