//! The nodes that compute shapes, which become constants.

use super::builder::Builder;
use super::composer::{Composer, Term};
use super::node::Node;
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

/// Exporters once counted up to `n` by taking this of `n` ones.
pub(super) fn import_non_zero(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.with(|build| required("X", node.known(build, "X", 0)?.cloned()))?;
    let hits: Vec<usize> = (0..x.len()).filter(|&at| x.get::<f64>(at) != 0.0).collect();
    if x.ty().rank() == 0 {
        return no_equivalent("runtimes disagree on its result for a scalar");
    }
    let indices = (0..x.ty().rank()).flat_map(|axis| {
        let (_, size, inner) = x.ty().around_axis(axis);
        hits.iter().map(move |at| (at / inner % size) as u64)
    });
    let ty = Type::new(ElemType::I64, &[x.ty().rank(), hits.len()])?;
    Ok(node.constant(Tensor::from_bits(ty, indices)))
}
