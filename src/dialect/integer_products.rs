//! Products of quantised tensors. Their first operands are the two factors and their zero points.

use super::contracting::{multiply, product_cost, product_type};
use super::convolving::{CONV_ATTRS, add_convolution, convolved_type, filter_cost};
use super::quantizing::quantized;
use super::{Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::{ElemType, Number, Shape, Strided, Tensor, Type, broadcast_shapes};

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
        centered(x, zero, zero.shape())
    });
    in_floats(out, |sums| multiply(sums, &a, &b));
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
.evaluate(|op, out| in_floats(out, |sums| convolve(op, sums)))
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
    let mut sums = floats_like(out);
    convolve(op, &mut sums);
    let (_, filters, positions) = out.ty().around_axis(1);
    let planes = sums.as_slice::<f64>().chunks(positions).zip((0..filters).cycle());
    out.fill(planes.flat_map(|(plane, filter)| {
        let entry = |index: usize| {
            op.operands.get(index).map_or(0.0, |tensor| tensor.get(filter % tensor.len()))
        };
        // In `f32` and in this order, as ONNX Runtime has it.
        let factor = entry(4) as f32 * entry(5) as f32 / entry(6) as f32;
        let (zero_point, bias) = (entry(7), entry(8));
        plane.iter().map(move |sum| {
            quantized(ElemType::F32, ((sum + bias) as f32 * factor).into(), 1.0, zero_point)
        })
    }));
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
        let mut along_first_axis = Shape::from_elem(1, x.ty().rank());
        along_first_axis[0] = zero.len();
        centered(x, zero, &along_first_axis)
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

fn floats_like(x: &Tensor) -> Tensor {
    Tensor::zeros(Type::new(ElemType::F64, x.shape()).expect("the tensor is in memory"))
}

/// `x - zero` as `f64`, where `zero` is taken to have `shape`.
fn centered(x: &Tensor, zero: &Tensor, shape: &[usize]) -> Tensor {
    let (mut floats, zeros) = (floats_like(x), zero.numbers().collect::<Vec<f64>>());
    let values: [f64; 256] = std::array::from_fn(|byte| f64::decode(x.elem(), byte as u64));
    let pairs = x.bytes().iter().zip(Strided::over(shape).broadcast_to(x.shape()));
    for (to, (&byte, at)) in floats.as_slice_mut::<f64>().iter_mut().zip(pairs) {
        *to = values[usize::from(byte)] - zeros[at];
    }
    floats
}

/// Sums of products of bytes are exact in `f64`, which has the fast kernels. They then wrap.
fn in_floats(out: &mut Tensor, compute: impl FnOnce(&mut Tensor)) {
    let mut sums = floats_like(out);
    compute(&mut sums);
    for (to, &sum) in out.as_slice_mut().iter_mut().zip(sums.as_slice::<f64>()) {
        *to = sum as i64 as i32;
    }
}
