//! Conversions to and from quantised tensors, in which an integer `q` stands for `(q - zero_point) * scale`.

use super::{AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature, resolve_axis};
use crate::tensor::{ElemType, Shape, Type};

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

/// The caller saturates the result. Floats narrower than `f32` are divided as `f32`.
pub(super) fn quantized(elem: ElemType, x: f64, scale: f64, zero_point: f64) -> f64 {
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
