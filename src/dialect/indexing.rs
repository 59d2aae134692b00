//! Ops that pick elements by indices known only at run time.

use super::rearranging::agree_off_axis;
use super::{Attr, AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::{Shape, Tensor, Type};

pub(crate) const GATHER_AXIS: AttrDef<usize> = AXIS.or(0);
pub(crate) const AXIS: AttrDef<usize> = AttrDef::axis("axis");
pub(crate) const SIZE: AttrDef<i64> = AttrDef::int("size");

pub(super) const GATHER: OpDef = OpDef::pure(
    "gather",
    &["data", "indices"],
    "The entries of `data` at `indices` along `axis`. Negative indices count from the end.",
)
.attrs(&[GATHER_AXIS.spec])
.infer(|op| {
    let (data, indices) = (op.operands[0], op.operand(1, Elems::Integers)?);
    let axis = op.get(GATHER_AXIS)?;
    let shape = [&data.shape()[..axis], indices.shape(), &data.shape()[axis + 1..]].concat();
    Ok(Type::new(data.elem(), &shape)?)
})
.precondition(check_along_axis)
.evaluate(|op, out| {
    let (data, indices) = (op.operands[0], op.operands[1]);
    let (outer, size, inner) = data.ty().around_axis(op.get(GATHER_AXIS));
    for (position, index) in indices.numbers::<i128>().enumerate() {
        let entry = index.rem_euclid(size as i128) as usize;
        for block in 0..outer {
            let (to, from) = (block * indices.len() + position, block * size + entry);
            out.copy_run(to * inner, data, from * inner, inner);
        }
    }
});

pub(super) const DYNAMIC_SLICE: OpDef =
    OpDef::pure("dynamic_slice", &["x", "start"], "The `size` entries from `start` along `axis`.")
        .attrs(&[AXIS.spec, SIZE.spec])
        .infer(|op| {
            let (x, axis) = (op.operands[0], sliced_axis(op)?);
            let mut shape = Shape::from_slice(x.shape());
            let (size, limit) = (op.get(SIZE)?, shape[axis]);
            shape[axis] =
                usize::try_from(size).ok().filter(|&size| size <= limit).ok_or_else(|| {
                    SIZE.error(format!("`size` is {size}, but axis {axis} has size {limit}"))
                })?;
            Ok(Type::new(x.elem(), &shape)?)
        })
        .precondition(|op| check_window(op, op.get(SIZE) as usize))
        .evaluate(|op, out| {
            let (run, starts) = window(op, out.ty());
            for (block, from) in starts.enumerate() {
                out.copy_run(block * run, op.operands[0], from, run);
            }
        })
        .cost(|op| Cost::per_element(op.result(), 1).heavy())
        .resizes(|op, resize| op.attrs_with(SIZE, Attr::Int(resize(op.get(SIZE) as usize) as i64)));

pub(super) const DYNAMIC_UPDATE: OpDef = OpDef::pure(
    "dynamic_update",
    &["x", "start", "part"],
    "`x`, with `part` in place of the entries from `start` along `axis`.",
)
.attrs(&[AXIS.spec])
.in_place()
.infer(|op| {
    op.shared_elem([0, 2], Elems::Any)?;
    let (x, part, axis) = (op.operands[0], op.operands[2], sliced_axis(op)?);
    if !agree_off_axis(x, part, axis) || part.shape()[axis] > x.shape()[axis] {
        return Err(
            Part::Operand(2).error(format!("{part} does not fit into {x} along axis {axis}"))
        );
    }
    Ok(x.clone())
})
.precondition(|op| check_window(op, op.operands[2].shape()[op.get(AXIS)]))
.evaluate(|op, out| {
    let (x, part) = (op.operands[0], op.operands[2]);
    let (run, starts) = window(op, part.ty());
    out.copy_run(0, x, 0, x.len());
    starts.enumerate().for_each(|(block, to)| out.copy_run(to, part, block * run, run));
})
.cost(|op| Cost::per_element(op.operands[2], 1).heavy());

/// Checks that each index in operand 1 fits the [`GATHER_AXIS`] of operand 0.
pub(super) fn check_along_axis(op: &Inputs<'_>) -> Result<(), OpError> {
    check_indices(op.operands[1], &[op.operands[0].shape()[op.get(GATHER_AXIS)]])
}

/// Checks indices, which are operand 1, against each of `sizes` in turn.
pub(super) fn check_indices(indices: &Tensor, sizes: &[usize]) -> Result<(), OpError> {
    let mut pairs = indices.numbers::<i128>().zip(sizes.iter().map(|&size| size as i128).cycle());
    match pairs.find(|&(index, size)| !(-size..size).contains(&index)) {
        Some((index, size)) => Err(Part::Operand(1)
            .error(format!("index {index} is out of range for an axis of size {size}"))),
        None => Ok(()),
    }
}

/// Checks `start`, and gives the axis.
fn sliced_axis(op: &Signature<'_>) -> Result<usize, OpError> {
    let start = op.operand(1, Elems::Integers)?;
    if start.element_count() != 1 {
        return Err(
            Part::Operand(1).error(format!("the start must have one element, but is {start}"))
        );
    }
    op.get(AXIS)
}

/// Checks that `count` entries from `start` lie within operand 0.
fn check_window(op: &Inputs<'_>, count: usize) -> Result<(), OpError> {
    let (size, start) = (op.operands[0].shape()[op.get(AXIS)], op.operands[1].get::<i128>(0));
    let end = start + count as i128;
    if start < 0 || end > size as i128 {
        return Err(Part::Operand(1).error(format!(
            "entries {start} to {end} are out of range for an axis of size {size}"
        )));
    }
    Ok(())
}

/// A window of type `part` in operand 0, as runs of elements: their length, and where each starts.
fn window(op: &Inputs<'_>, part: &Type) -> (usize, impl Iterator<Item = usize> + use<>) {
    let (axis, start) = (op.get(AXIS), op.operands[1].get::<i128>(0) as usize);
    let (outer, size, inner) = op.operands[0].ty().around_axis(axis);
    (part.shape()[axis] * inner, (0..outer).map(move |block| (block * size + start) * inner))
}
