//! The nodes that compute shapes, which become constants.

use super::builder::Builder;
use super::node::Node;
use super::reductions::listed_axes;
use super::refusal::{Outcome, invalid, no_equivalent, required};
use crate::ir::{Dense, ElemType, Tensor, Type, ValueId};
use crate::onnx::tensors::{shape_of, signed, vector};
use crate::tensor::Number;

pub(super) fn import_shape(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let sizes = signed(build.ty(node.input(0)?).shape());
    let rank = sizes.len() as i64;
    let clamp = |axis: i64| if axis < 0 { axis + rank } else { axis }.clamp(0, rank) as usize;
    let (start, end) = (node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(rank));
    build.shape_constant(vector(sizes.get(clamp(start)..clamp(end)).unwrap_or_default()))
}

pub(super) fn import_size(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let size = build.ty(node.input(0)?).element_count();
    build.shape_constant(Tensor::scalar(ElemType::I64, size as i128))
}

pub(super) fn import_range(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    fn bounds<N: Number>(
        build: &Builder<'_, '_>,
        node: &Node<'_>,
        elem: ElemType,
    ) -> Outcome<[N; 3]> {
        let inputs = [node.input(0)?, node.input(1)?, node.input(2)?];
        if inputs.iter().any(|&input| build.elem(input) != elem) {
            return invalid("its inputs must share an element type");
        }
        match inputs.map(|input| build.require_number::<N>(input)) {
            [_, _, Some(delta)] if delta == N::default() => invalid("`delta` is zero"),
            [Some(start), Some(limit), Some(delta)] => Ok([start, limit, delta]),
            _ => no_equivalent("its bounds are not constants"),
        }
    }
    let elem = build.elem(node.input(0)?);
    if elem.is_float() {
        let [start, limit, delta] = bounds::<f64>(build, node, elem)?;
        let working = if elem == ElemType::F64 { elem } else { ElemType::F32 };
        let rounded = |number: f64| f64::decode(working, number.encode(working));
        // ONNX Runtime adds `delta` again and again, so its rounding errors add up.
        let mut next = start;
        build.generate(elem, ((limit - start) / delta).ceil() as usize, |_| {
            let entry = next;
            next = rounded(entry + delta);
            entry
        })
    } else {
        let [start, limit, delta] = bounds::<i128>(build, node, elem)?;
        let length = ((limit - start + delta - delta.signum()) / delta).max(0);
        build.generate(elem, length as usize, |i| start + i as i128 * delta)
    }
}

pub(super) fn import_constant_of_shape(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
) -> Outcome<ValueId> {
    let shape = shape_of(&required("shape", node.list(build, "shape", (0, 0))?)?)?;
    let value = match node.tensor("value")? {
        Some(tensor) if tensor.ty()?.element_count() == 1 => (node.read_tensor)(tensor)?,
        Some(_) => return invalid("`value` must have one element"),
        None => Tensor::scalar(ElemType::F32, 0.0),
    };
    build.dense(Dense::splat(Type::new(value.elem(), &shape)?, value.bits(0)))
}

/// For the ops that exporters use on shapes and that we have no op for: their result, if known.
fn folded(build: &mut Builder<'_, '_>, result: Option<Tensor>) -> Outcome<ValueId> {
    result.map_or_else(|| no_equivalent("we have no such op"), |all| build.shape_constant(all))
}

pub(super) fn round(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    round: fn(f64) -> f64,
) -> Outcome<ValueId> {
    let result = build.require(node.input(0)?).filter(|x| x.elem().is_float()).map(|x| {
        Tensor::from_bits(x.ty().clone(), x.numbers().map(|value| round(value).encode(x.elem())))
    });
    folded(build, result)
}

pub(super) fn import_product(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    reduce_vector(build, node, |x| Some(x.numbers().fold(1, i128::wrapping_mul)))
}

pub(super) fn import_minimum(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    reduce_vector(build, node, |x| x.numbers().min())
}

fn reduce_vector(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    reduce: fn(&Tensor) -> Option<i128>,
) -> Outcome<ValueId> {
    let (x, ty) = (node.input(0)?, build.ty(node.input(0)?));
    if ty.rank() != 1
        || !ty.elem().is_integer()
        || !matches!(listed_axes(build, node)?.as_deref(), None | Some([0 | -1]))
    {
        return folded(build, None);
    }
    let result = Type::new(ty.elem(), if node.int("keepdims")? == Some(0) { &[] } else { &[1] })?;
    let number = build.require(x).and_then(reduce);
    folded(build, number.map(|number| Tensor::from_bits(result, [number.encode(ty.elem())])))
}
