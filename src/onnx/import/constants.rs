//! The nodes whose results are known without running the model.

use super::builder::Builder;
use super::node::{Node, Outcome, invalid, no_equivalent};
use crate::ir::{ElemType, Tensor, Type, ValueId};
use crate::onnx::tensors::{signed, vector};
use crate::tensor::Number;

pub(super) fn shape(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let sizes = signed(build.ty(node.input(0)?).shape());
    let rank = sizes.len() as i64;
    let clamp = |axis: i64| if axis < 0 { axis + rank } else { axis }.clamp(0, rank) as usize;
    let (start, end) = (node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(rank));
    build.shape_constant(vector(sizes.get(clamp(start)..clamp(end)).unwrap_or_default()))
}

pub(super) fn size(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let size = build.ty(node.input(0)?).element_count();
    build.shape_constant(Tensor::scalar(ElemType::I64, size as i128))
}

pub(super) fn range(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    fn bounds<N: Number>(
        build: &Builder<'_, '_>,
        node: &Node<'_>,
        elem: ElemType,
    ) -> Outcome<[N; 3]> {
        let inputs = [node.input(0)?, node.input(1)?, node.input(2)?];
        if inputs.iter().any(|&input| build.elem(input) != elem) {
            return invalid("its inputs must share an element type");
        }
        match inputs.map(|input| build.known_number::<N>(input)) {
            [_, _, Some(delta)] if delta == N::default() => invalid("`delta` is zero"),
            [Some(start), Some(limit), Some(delta)] => Ok([start, limit, delta]),
            _ => no_equivalent("its bounds are not constants"),
        }
    }
    let elem = build.elem(node.input(0)?);
    if elem.is_float() {
        let [start, limit, delta] = bounds::<f64>(build, node, elem)?;
        let working = if elem == ElemType::F64 { elem } else { ElemType::F32 };
        let distance = f64::decode(working, (limit - start).encode(working));
        build.generate(elem, (distance / delta).ceil() as usize, |i| start + i as f64 * delta)
    } else {
        let [start, limit, delta] = bounds::<i128>(build, node, elem)?;
        let length = ((limit - start + delta - delta.signum()) / delta).max(0);
        build.generate(elem, length as usize, |i| start + i as i128 * delta)
    }
}

/// Ops that exporters use to compute shapes, and that we have no op for.
pub(super) fn fold_only(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let operands = node.inputs.iter().flatten().map(|&value| build.known(value));
    let operands: Vec<&Tensor> = operands.collect::<Option<_>>().unwrap_or_default();
    let rounded = |x: &Tensor, round: fn(f64) -> f64| {
        Tensor::from_bits(x.ty().clone(), x.numbers().map(|value| round(value).encode(x.elem())))
    };
    let result = match (node.proto.op_type.as_str(), operands.as_slice()) {
        ("Floor", [x]) if x.elem().is_float() => Some(rounded(x, f64::floor)),
        ("Ceil", [x]) if x.elem().is_float() => Some(rounded(x, f64::ceil)),
        ("Mod", [x, y]) if x.elem().is_integer() => remainders(x, y, node.flag("fmod")?),
        (op_type @ ("ReduceProd" | "ReduceMin"), [x, ..])
            if x.elem().is_integer() && reduces_a_vector(build, node, x)? =>
        {
            let shape: &[usize] = if node.int("keepdims")? == Some(0) { &[] } else { &[1] };
            let ty = Type::new(x.elem(), shape)?;
            let number = match op_type {
                "ReduceMin" => x.numbers::<i128>().min(),
                _ => Some(x.numbers().fold(1, i128::wrapping_mul)),
            };
            number.map(|number| Tensor::from_bits(ty, [number.encode(x.elem())]))
        }
        _ => None,
    };
    result.map_or_else(|| no_equivalent("we have no such op"), |all| build.shape_constant(all))
}

/// With one divisor for all elements, or one for each. A remainder has the sign of its divisor,
/// unless the division `truncates`.
fn remainders(x: &Tensor, y: &Tensor, truncates: bool) -> Option<Tensor> {
    let is_one_divisor = y.len() == 1 && y.elem() == x.elem() && y.ty().rank() <= x.ty().rank();
    let remainder = |(index, number): (usize, i128)| {
        let divisor = y.get::<i128>(index % y.len());
        let rest = number.checked_rem(divisor)?;
        Some(if truncates { rest } else { (rest + divisor) % divisor }.encode(x.elem()))
    };
    let all = (is_one_divisor || y.ty() == x.ty()).then(|| x.numbers().enumerate().map(remainder));
    Some(Tensor::from_bits(x.ty().clone(), all?.collect::<Option<Vec<_>>>()?))
}

fn reduces_a_vector(build: &Builder<'_, '_>, node: &Node<'_>, x: &Tensor) -> Outcome<bool> {
    let axes = node.list(build, "axes", (18, 1))?.unwrap_or_default();
    Ok(x.ty().rank() == 1
        && matches!(axes[..], [] | [0 | -1])
        && !node.flag("noop_with_empty_axes")?)
}
