//! Ops on quantised tensors, in which an integer `q` stands for `(q - zero_point) * scale`.

use super::contracting::{multiply, product_cost, product_type};
use super::convolving::{CONV_ATTRS, add_convolution, convolved_type, filter_cost};
use super::{AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature, resolve_axis};
use crate::tensor::{ElemType, Number, Shape, Strided, Tensor, Type, broadcast_shapes};

pub(crate) const AXIS: AttrDef<Option<i64>> = AttrDef::optional_int("axis");
pub(crate) const BLOCK_SIZE: AttrDef<Option<i64>> = AttrDef::optional_int("block_size");

pub(super) const QUANTIZE: OpDef = OpDef::pure(
    "quantize",
    &["x", "scale", "zero_point"],
    "`round(x / scale) + zero_point`, saturated to the type of `zero_point`. The two have one \
     element, or one for each entry along `axis`. With `block_size` they have the shape of `x`, but \
     one entry for each block along `axis`.",
)
.attrs(&[AXIS.spec, BLOCK_SIZE.spec])
.infer(|op| {
    op.shared_elem(0..2, Elems::Floats)?;
    check_parameters(op)?;
    Ok(Type::new(op.operand(2, Elems::Integers)?.elem(), op.operands[0].shape())?)
})
.evaluate(|op, out| {
    let [x, scale, zero] = [0, 1, 2].map(|index| op.operands[index]);
    let pairs = x.numbers().zip(parameter_offsets(op));
    out.fill(pairs.map(|(number, at)| quantized(x.elem(), number, scale.get(at), zero.get(at))));
})
.cost(|op| Cost::per_element(op.result(), 4));

pub(super) const DEQUANTIZE: OpDef = OpDef::pure(
    "dequantize",
    &["x", "scale", "zero_point?"],
    "`(x - zero_point) * scale`, with the type of `scale`, otherwise as `quantize`.",
)
.attrs(&[AXIS.spec, BLOCK_SIZE.spec])
.infer(|op| {
    op.shared_elem((0..op.operands.len()).step_by(2), Elems::Integers)?;
    check_parameters(op)?;
    Ok(Type::new(op.operand(1, Elems::Floats)?.elem(), op.operands[0].shape())?)
})
.evaluate(|op, out| {
    let (x, scale, zero) = (op.operands[0], op.operands[1], op.operands.get(2));
    out.fill(x.numbers::<f64>().zip(parameter_offsets(op)).map(|(number, at)| {
        (number - zero.map_or(0.0, |zero| zero.get(at))) * scale.get::<f64>(at)
    }));
})
.cost(|op| Cost::per_element(op.result(), 2));

pub(super) const DYNAMIC_QUANTIZE: OpDef = OpDef::pure(
    "dynamic_quantize",
    &["x"],
    "Three results: `x`, an `f32` tensor, quantised to `ui8`, and the scale and the zero point, \
     which are chosen to cover its elements and 0.",
)
.infer_several(|op| match op.operands[0] {
    x if x.elem() == ElemType::F32 => {
        let scalars = [ElemType::F32, ElemType::U8].map(Type::scalar);
        Ok([Type::new(ElemType::U8, x.shape())?].into_iter().chain(scalars).collect())
    }
    x => Err(Part::Operand(0).error(format!("`{}` needs f32 elements, but this is {x}", op.name))),
})
.evaluate_several(|op, outs| {
    let x = op.operands[0].as_slice::<f32>();
    let (low, high) = x.iter().fold((0f32, 0f32), |(low, high), &x| (low.min(x), high.max(x)));
    let scale = f64::from(if high == low { 1.0 } else { (high - low) / 255.0 });
    outs[1].set(0, scale);
    outs[2].set(0, quantized(ElemType::F32, (-low).into(), scale, 0.0));
    let zero = outs[2].get(0);
    outs[0].fill(x.iter().map(|&x| quantized(ElemType::F32, x.into(), scale, zero)));
})
.cost(|op| Cost::per_element(op.operands[0], 6));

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
.infer(|op| {
    check_bytes(op)?;
    let result = convolved_type(op)?;
    let fits = |&index: &usize| {
        let zero = op.operands[index];
        zero.element_count() == 1 || index == 3 && zero.shape() == [result.shape()[1]]
    };
    match (2..4).find(|index| !fits(index)) {
        Some(index) => Err(Part::Operand(index).error(format!(
            "a zero point has one element, or `w_zero` one for each filter, but this is {}",
            op.operands[index]
        ))),
        None => Ok(Type::new(ElemType::I32, result.shape())?),
    }
})
.evaluate(|op, out| {
    let [x, w] = [0, 1].map(|index| {
        let (x, zero) = (op.operands[index], op.operands[index + 2]);
        let mut along_first_axis = Shape::from_elem(1, x.ty().rank());
        along_first_axis[0] = zero.len();
        centered(x, zero, &along_first_axis)
    });
    in_floats(out, |sums| add_convolution(op.attrs, sums, &x, &w));
})
.cost(|op| filter_cost(op, op.result()));

/// The caller saturates the result. Floats narrower than `f32` are divided as `f32`.
fn quantized(elem: ElemType, x: f64, scale: f64, zero_point: f64) -> f64 {
    let quotient = if elem == ElemType::F64 { x / scale } else { f64::from((x / scale) as f32) };
    quotient.round_ties_even() + zero_point
}

/// Checks the shapes of the scale and the zero point.
fn check_parameters(op: &Signature<'_>) -> Result<(), OpError> {
    let x = op.operands[0];
    let axis = op.get(AXIS)?.map(|axis| resolve_axis(axis, x.rank())).transpose();
    let wanted = match (axis.map_err(|why| AXIS.error(why))?, op.get(BLOCK_SIZE)?) {
        (None, None) => None,
        (Some(axis), None) => Some(Shape::from_slice(&x.shape()[axis..=axis])),
        (Some(axis), Some(block_size @ 1..)) => {
            let mut shape = Shape::from_slice(x.shape());
            shape[axis] = shape[axis].div_ceil(block_size as usize);
            Some(shape)
        }
        _ => return Err(BLOCK_SIZE.error("`block_size` must be at least 1, and needs `axis`")),
    };
    for (index, ty) in op.operands.iter().enumerate().skip(1) {
        let needs = match &wanted {
            None if ty.element_count() != 1 => "one element, as there is no `axis`".to_owned(),
            Some(shape) if ty.shape() != &**shape => format!("shape {shape:?}"),
            _ => continue,
        };
        return Err(Part::Operand(index).error(format!("{ty} must have {needs}")));
    }
    Ok(())
}

/// For each element of `x`, the offset of its scale and of its zero point.
fn parameter_offsets(op: &Inputs<'_>) -> impl Iterator<Item = usize> + use<> {
    let x = op.operands[0];
    let axis = op.get(AXIS).and_then(|axis| resolve_axis(axis, x.ty().rank()).ok());
    let (outer, size, inner) = axis.map_or((1, 1, x.len()), |axis| x.ty().around_axis(axis));
    let block_size = op.get(BLOCK_SIZE).map(|size| size as usize);
    (0..outer * size).flat_map(move |run| {
        let (slab, entry) = (run / size, run % size);
        let (first, step) = match block_size {
            Some(block) => ((slab * size.div_ceil(block) + entry / block) * inner, 1),
            None => (entry, 0),
        };
        (0..inner).map(move |at| first + at * step)
    })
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
