//! Conversions to and from quantised tensors, in which an integer `q` stands for `(q - zero_point) * scale`.

use super::{AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature, resolve_axis};
use crate::tensor::blocks::{Reader, combine, fold_in_lanes};
use crate::tensor::{ElemType, Shape, Tensor, Type};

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
    let elem = op.operands[0].elem();
    with_parameters(op, &mut |readers| {
        combine(out, readers, 4, |x, [scale, zero]| quantized(elem, x, scale, zero));
    });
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
    with_parameters(op, &mut |readers| {
        combine(out, readers, 2, |x: f64, [scale, zero]| (x - zero) * scale);
    });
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
    let low = fold_in_lanes(x, 0.0, |x| x, |low, x| if x < low { x } else { low });
    let high = fold_in_lanes(x, 0.0, |x| x, |high, x| if x > high { x } else { high });
    let scale = f64::from(if high == low { 1.0 } else { (high - low) / 255.0 });
    outs[1].set(0, scale);
    outs[2].set(0, quantized(ElemType::F32, (-low).into(), scale, 0.0));
    let zero = outs[2].get(0);
    let readers = [Reader::in_order(op.operands[0])];
    combine(&mut outs[0], &readers, 4, |x, []| quantized(ElemType::F32, x, scale, zero));
})
.cost(|op| Cost::per_element(op.operands[0], 6));

/// The caller saturates the result. Floats narrower than `f32` are divided as `f32`.
#[inline(always)]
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

/// Calls `kernel` with readers of `x`, and of the scale and the zero point of each of its elements.
fn with_parameters(op: &Inputs<'_>, kernel: &mut dyn FnMut(&[Reader<'_>])) {
    let (x, no_zero) = (op.operands[0], Tensor::scalar(ElemType::U8, 0));
    let parameters = [op.operands[1], op.operands.get(2).copied().unwrap_or(&no_zero)];
    let axis = op.get(AXIS).and_then(|axis| resolve_axis(axis, x.ty().rank()).ok());
    let (outer, size, inner) = axis.map_or((1, 1, x.len()), |axis| x.ty().around_axis(axis));
    let Some(block) = op.get(BLOCK_SIZE).map(|size| size as usize) else {
        let [scale, zero] = parameters.map(|each| Reader::along(each, &[outer, size, inner], 1));
        return kernel(&[Reader::in_order(x), scale, zero]);
    };
    let [scale, zero] = parameters.map(|each| {
        let mut repeated = x.zeros_like(each.elem());
        if each.len() == 1 {
            repeated.splat_bits(each.bits(0));
        } else {
            for run in 0..outer * size {
                let from = run / size * size.div_ceil(block) + run % size / block;
                repeated.copy_run(run * inner, each, from * inner, inner);
            }
        }
        repeated
    });
    kernel(&[x, &scale, &zero].map(Reader::in_order));
}
