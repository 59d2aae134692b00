//! Ops that pick elements by indices known only at run time.

use super::rearranging::agree_off_axis;
use super::{AttrDef, AttrKind, Elems, Inputs, MayFail, OpDef, OpError, Part, Signature};
use crate::tensor::{Shape, Type};

pub(super) const GATHER: OpDef = OpDef::new(
    "gather",
    &["data", "indices"],
    "The entries of `data` at `indices` along `axis` (by default 0). Negative indices count from \
     the end.",
)
.attrs(&[AttrDef::optional("axis", AttrKind::Axis)])
.failing(MayFail::Always)
.infer(|op| {
    let (data, indices) = (op.operands[0], op.operand(1, Elems::Integers)?);
    let axis = op.attrs.axis(data.rank(), 0)?;
    let shape = [&data.shape()[..axis], indices.shape(), &data.shape()[axis + 1..]].concat();
    Ok(Type::new(data.elem(), &shape)?)
})
.evaluate(|op, out| {
    let (data, indices) = (op.operands[0], op.operands[1]);
    let (outer, size, inner) = data.ty().around_axis(op.attrs.axis(data.ty().rank(), 0)?);
    for (position, index) in indices.numbers::<i128>().enumerate() {
        let from_start = if index < 0 { index + size as i128 } else { index };
        let Some(entry) = usize::try_from(from_start).ok().filter(|&entry| entry < size) else {
            return Err(Part::Operand(1)
                .error(format!("index {index} is out of range for an axis of size {size}")));
        };
        for block in 0..outer {
            let (to, from) = (block * indices.len() + position, block * size + entry);
            out.copy_run(to * inner, data, from * inner, inner);
        }
    }
    Ok(())
});

pub(super) const DYNAMIC_SLICE: OpDef =
    OpDef::new("dynamic_slice", &["x", "start"], "The `size` entries from `start` along `axis`.")
        .attrs(&[
            AttrDef::required("axis", AttrKind::Axis),
            AttrDef::required("size", AttrKind::Int),
        ])
        .failing(MayFail::Always)
        .heavy()
        .infer(|op| {
            let (x, axis) = (op.operands[0], sliced_axis(op)?);
            let mut shape = Shape::from_slice(x.shape());
            let (size, limit) = (op.attrs.int("size").unwrap_or(0), shape[axis]);
            shape[axis] =
                usize::try_from(size).ok().filter(|&size| size <= limit).ok_or_else(|| {
                    Part::attr("size")
                        .error(format!("`size` is {size}, but axis {axis} has size {limit}"))
                })?;
            Ok(Type::new(x.elem(), &shape)?)
        })
        .evaluate(|op, out| {
            let (run, starts) = window(op, out.ty())?;
            starts
                .enumerate()
                .for_each(|(block, from)| out.copy_run(block * run, op.operands[0], from, run));
            Ok(())
        });

pub(super) const DYNAMIC_UPDATE: OpDef = OpDef::new(
    "dynamic_update",
    &["x", "start", "part"],
    "`x`, with `part` in place of the entries from `start` along `axis`.",
)
.attrs(&[AttrDef::required("axis", AttrKind::Axis)])
.overwriting()
.failing(MayFail::Always)
.heavy()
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
.evaluate(|op, out| {
    let (x, part) = (op.operands[0], op.operands[2]);
    let (run, starts) = window(op, part.ty())?;
    out.copy_run(0, x, 0, x.len());
    starts.enumerate().for_each(|(block, to)| out.copy_run(to, part, block * run, run));
    Ok(())
});

/// Checks `start`, and gives the axis.
fn sliced_axis(op: &Signature<'_>) -> Result<usize, OpError> {
    let start = op.operand(1, Elems::Integers)?;
    if start.element_count() != 1 {
        return Err(
            Part::Operand(1).error(format!("the start must have one element, but is {start}"))
        );
    }
    op.attrs.axis(op.operands[0].rank(), 0)
}

/// A window of type `part` in operand 0, as runs of elements: their length, and where each starts.
fn window(
    op: &Inputs<'_>,
    part: &Type,
) -> Result<(usize, impl Iterator<Item = usize> + use<>), OpError> {
    let axis = op.attrs.axis(part.rank(), 0)?;
    let (outer, size, inner) = op.operands[0].ty().around_axis(axis);
    let (start, count) = (op.operands[1].get::<i128>(0), part.shape()[axis]);
    match usize::try_from(start) {
        Ok(start) if start <= size - count => {
            Ok((count * inner, (0..outer).map(move |block| (block * size + start) * inner)))
        }
        _ => Err(Part::Operand(1).error(format!(
            "entries {start} to {} are out of range for an axis of size {size}",
            start + count as i128
        ))),
    }
}
