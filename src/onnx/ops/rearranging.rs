//! The ops that move elements without changing them, slices and padding aside.

use super::builder::Builder;
use super::emitter::{Emitted, Emitter, Op};
use super::node::{Node, resolve_axes};
use super::refusal::{Outcome, invalid, required};
use crate::dialect::indexing::GATHER_AXIS;
use crate::dialect::rearranging::{AXIS, PERM};
use crate::ir::{Attr, ElemType, OpKind, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::{shape_of, signed};
use crate::tensor::broadcast_shapes;

pub(super) fn import_reshape(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, zero_is_zero) = (node.input(0)?, node.flag("allowzero")?);
    let (mut shape, ty) = (required("shape", node.list(build, "shape", (5, 1))?)?, build.ty(x));
    // Passes remove a `reshape` to the type that its operand is thought to have.
    if shape.iter().any(|&size| size <= 0) || shape == signed(ty.shape()) {
        build.require_sizes(x);
    }
    for (axis, size) in shape.iter_mut().enumerate().filter(|(_, size)| **size == 0) {
        match ty.shape().get(axis) {
            _ if zero_is_zero => {}
            Some(&kept) => *size = kept as i64,
            None => return invalid(format!("`shape` keeps axis {axis}, but the input is {ty}")),
        }
    }
    build.op_with(OpKind::Reshape, &[x], [("shape", Attr::ints(shape))])
}

pub(super) fn import_flatten(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let rank = build.rank(x);
    let is_last = node.int("axis")?.unwrap_or(1) == rank as i64;
    let axis = if is_last { rank } else { node.axis(rank, 1)? };
    let ty = build.ty(x);
    let (rows, columns) = ty.shape().split_at(axis);
    build.reshape(x, &[rows.iter().product(), columns.iter().product()])
}

pub(super) fn import_squeeze(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let (ty, axes) = (build.ty(x), node.list(build, "axes", (13, 1))?);
    // To ONNX Runtime, an empty list is no list.
    let axes = match axes.filter(|axes| !axes.is_empty()) {
        Some(axes) => resolve_axes(&axes, ty.rank())?,
        None => (0..ty.rank()).filter(|&axis| ty.shape()[axis] == 1).collect(),
    };
    if let Some(axis) = axes.iter().find(|&&axis| ty.shape()[axis] != 1) {
        return invalid(format!("axis {axis} of {ty} does not have size 1"));
    }
    let kept = (0..ty.rank()).filter(|axis| !axes.contains(axis)).map(|axis| ty.shape()[axis]);
    build.reshape(x, &kept.collect::<Vec<_>>())
}

pub(super) fn import_unsqueeze(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, axes) = (node.input(0)?, required("axes", node.list(build, "axes", (13, 1))?)?);
    let mut shape = build.ty(x).shape().to_vec();
    let mut axes = resolve_axes(&axes, shape.len() + axes.len())?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    build.reshape(x, &shape)
}

pub(super) fn import_transpose(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let perm = node.ints("perm")?.map(|perm| ("perm", Attr::ints(perm)));
    build.op_with(OpKind::Transpose, &[node.input(0)?], perm)
}

pub(super) fn export_transpose(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let perm = signed(&op.get(PERM));
    if perm.is_empty() {
        return Ok(op.x().clone());
    }
    Ok(out.node("Transpose", op.inputs, [Attribute::ints("perm", perm)]))
}

/// ONNX broadcasts both ways.
pub(super) fn import_expand(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let asked = shape_of(&required("shape", node.list(build, "shape", (0, 1))?)?)?;
    let shape = broadcast_shapes(build.ty(x).shape(), &asked).unwrap_or(asked);
    build.op_with(OpKind::Expand, &[x], [("shape", Attr::sizes(&shape))])
}

pub(super) fn export_expand(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let shape = out.ints(&signed(op.result.shape()));
    out.compute("Expand", &[op.x(), &shape], [])
}

pub(super) fn import_concat(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let axis = required("axis", node.int("axis")?)?;
    node.require_rank_if(build, axis < 0)?;
    build.op_with(OpKind::Concat, &node.inputs_from(0)?, [("axis", Attr::Int(axis))])
}

pub(super) fn export_concat(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    Ok(out.node("Concat", op.inputs, [Attribute::axis(op.get(AXIS))]))
}

pub(super) fn import_gather(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    node.require_rank_if(build, node.int("axis")?.is_some_and(|axis| axis < 0))?;
    let axis = node.int("axis")?.map(|axis| ("axis", Attr::Int(axis)));
    build.op_with(OpKind::Gather, &node.inputs_from(0)?, axis)
}

pub(super) fn export_gather(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let index_type = if op.inputs[1].elem == ElemType::I32 { ElemType::I32 } else { ElemType::I64 };
    let indices = out.cast(op.inputs[1], index_type);
    Ok(out.node("Gather", &[op.x(), &indices], [Attribute::axis(op.get(GATHER_AXIS))]))
}

pub(super) fn import_split(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<ValueId>> {
    let (x, parts) = (node.input(0)?, node.proto.output.len());
    let (ty, axis) = (build.ty(x), node.axis(build.rank(x), 0)?);
    let whole = ty.shape()[axis];
    let sizes = match node.list(build, "split", (13, 1))?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => shape_of(&sizes)?,
        // Since opset 18 the last part may be smaller.
        None if parts > 0 && (node.opset >= 18 || whole.is_multiple_of(parts)) => {
            let share = whole.div_ceil(parts);
            (0..parts).map(|part| whole.saturating_sub(part * share).min(share)).collect()
        }
        None => return invalid(format!("{whole} entries do not divide into {parts} parts")),
    };
    let total = sizes.iter().fold(0, |total: usize, &size| total.saturating_add(size));
    if sizes.len() != parts
        || total != whole
        || node.int("num_outputs")?.is_some_and(|n| n != parts as i64)
    {
        return invalid(format!("its sizes do not divide {whole} entries into {parts} parts"));
    }
    let (mut starts, mut ends) = (vec![0; ty.rank()], ty.shape().to_vec());
    let part = |size: usize| {
        ends[axis] = starts[axis] + size;
        let bounds = [("starts", Attr::sizes(&starts)), ("ends", Attr::sizes(&ends))];
        starts[axis] += size;
        build.op_with(OpKind::Slice, &[x], bounds)
    };
    sizes.into_iter().map(part).collect()
}
