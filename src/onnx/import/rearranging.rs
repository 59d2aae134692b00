//! The nodes that move elements without changing them.

use super::builder::Builder;
use super::elementwise::float_for;
use super::node::{Node, Outcome, invalid, required, resolve_axes};
use crate::ir::{Attr, Dense, ElemType, OpKind, Type, ValueId};
use crate::onnx::tensors::{shape_of, signed};
use crate::tensor::broadcast_shapes;

pub(super) fn reshape(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, zero_is_zero) = (node.input(0)?, node.flag("allowzero")?);
    let (mut shape, ty) = (required("shape", node.list(build, "shape", (5, 1))?)?, build.ty(x));
    for (axis, size) in shape.iter_mut().enumerate().filter(|(_, size)| **size == 0) {
        match ty.shape().get(axis) {
            _ if zero_is_zero => {}
            Some(&kept) => *size = kept as i64,
            None => return invalid(format!("`shape` keeps axis {axis}, but the input is {ty}")),
        }
    }
    build.op_with(OpKind::Reshape, &[x], [("shape", Attr::ints(shape))])
}

pub(super) fn flatten(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let rank = build.rank(x);
    let is_last = node.int("axis")?.unwrap_or(1) == rank as i64;
    as_matrix(build, x, if is_last { rank } else { node.axis(rank, 1)? })
}

/// Joins the axes before `axis` into one, and the others into a second.
pub(super) fn as_matrix(build: &mut Builder<'_, '_>, x: ValueId, axis: usize) -> Outcome<ValueId> {
    let ty = build.ty(x);
    let (rows, columns) = ty.shape().split_at(axis);
    build.reshape(x, &[rows.iter().product(), columns.iter().product()])
}

pub(super) fn squeeze(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let (ty, axes) = (build.ty(x), node.list(build, "axes", (13, 1))?);
    let axes = match axes {
        Some(axes) => resolve_axes(&axes, ty.rank())?,
        None => (0..ty.rank()).filter(|&axis| ty.shape()[axis] == 1).collect(),
    };
    if let Some(axis) = axes.iter().find(|&&axis| ty.shape()[axis] != 1) {
        return invalid(format!("axis {axis} of {ty} does not have size 1"));
    }
    let kept = (0..ty.rank()).filter(|axis| !axes.contains(axis)).map(|axis| ty.shape()[axis]);
    build.reshape(x, &kept.collect::<Vec<_>>())
}

pub(super) fn unsqueeze(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, axes) = (node.input(0)?, required("axes", node.list(build, "axes", (13, 1))?)?);
    let mut shape = build.ty(x).shape().to_vec();
    let mut axes = resolve_axes(&axes, shape.len() + axes.len())?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    build.reshape(x, &shape)
}

pub(super) fn transpose(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let perm = node.ints("perm")?.map(|perm| ("perm", Attr::ints(perm)));
    build.op_with(OpKind::Transpose, &[node.input(0)?], perm)
}

/// ONNX broadcasts both ways.
pub(super) fn expand(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let asked = shape_of(&required("shape", node.list(build, "shape", (0, 1))?)?)?;
    let shape = broadcast_shapes(build.ty(x).shape(), &asked).unwrap_or(asked);
    build.op_with(OpKind::Expand, &[x], [("shape", Attr::sizes(&shape))])
}

pub(super) fn concat(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let axis = Attr::Int(required("axis", node.int("axis")?)?);
    build.op_with(OpKind::Concat, &node.inputs_from(0)?, [("axis", axis)])
}

pub(super) fn gather(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let axis = node.int("axis")?.map(|axis| ("axis", Attr::Int(axis)));
    build.op_with(OpKind::Gather, &node.inputs_from(0)?, axis)
}

pub(super) fn split(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<ValueId>> {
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

pub(super) fn slice(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let mut x = node.input(0)?;
    let list = |name, index| node.list(build, name, (10, index));
    let (axes, steps) = (list("axes", 3)?, list("steps", 4)?);
    if let Some(size) = window_size(build, node).filter(|_| steps.iter().flatten().all(|&s| s == 1))
    {
        let axis = axes.and_then(|axes| axes.first().copied()).unwrap_or(0);
        let attrs = [("axis", Attr::Int(axis)), ("size", Attr::Int(size))];
        return build.op_with(OpKind::DynamicSlice, &[x, node.input(1)?], attrs);
    }
    let (starts, ends) =
        (required("starts", list("starts", 1)?)?, required("ends", list("ends", 2)?)?);
    let axes = axes.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = steps.unwrap_or_else(|| vec![1; starts.len()]);
    if [&ends, &axes, &steps].iter().any(|list| list.len() != starts.len()) || steps.contains(&0) {
        return invalid("it needs a start, an end and a step other than 0 for each axis");
    }
    let sizes = signed(build.ty(x).shape());
    let (mut from, mut to, mut by) = (vec![0; sizes.len()], sizes.clone(), vec![1; sizes.len()]);
    let mut reversed = Vec::new();
    for (index, axis) in resolve_axes(&axes, sizes.len())?.into_iter().enumerate() {
        let (size, step) = (sizes[axis], steps[index]);
        let [start, end] =
            [starts[index], ends[index]].map(|at| if at < 0 { at + size } else { at });
        by[axis] = step.saturating_abs();
        if step > 0 {
            (from[axis], to[axis]) = (start.clamp(0, size), end.clamp(0, size));
        } else if size > 0 {
            let last = size - 1;
            (from[axis], to[axis]) = (last - start.clamp(0, last), last - end.clamp(-1, last));
            reversed.push(axis);
        }
    }
    let has_steps = by.iter().any(|&step| step > 1);
    if !reversed.is_empty() {
        x = build.op_with(OpKind::Reverse, &[x], [("axes", Attr::sizes(&reversed))])?;
        if !has_steps && to == sizes && from.iter().all(|&start| start == 0) {
            return Ok(x);
        }
    }
    let bounds = [("starts", Attr::ints(from)), ("ends", Attr::ints(to))];
    build.op_with(
        OpKind::Slice,
        &[x],
        bounds.into_iter().chain(has_steps.then(|| ("steps", Attr::ints(by)))),
    )
}

/// The length of `x[i : i + n]`, where only `n` is known: how a loop reads a part of a tensor.
fn window_size(build: &Builder<'_, '_>, node: &Node<'_>) -> Option<i64> {
    let (start, end) = (node.optional_input(1)?, node.optional_input(2)?);
    if build.known(start).is_some() || [start, end].iter().any(|&at| build.ty(at).shape() != [1]) {
        return None;
    }
    let ((base, low), (other, high)) = (base_and_offset(build, start), base_and_offset(build, end));
    i64::try_from(high - low).ok().filter(|&size| base == other && size >= 0)
}

/// Looks a few ops back for the value that `value` is a constant more than.
fn base_and_offset(build: &Builder<'_, '_>, value: ValueId) -> (ValueId, i128) {
    const FARTHEST: usize = 8;
    let step = |&(value, offset): &(ValueId, i128)| {
        let op = build.ir.producer(value)?;
        match (build.ir.kind(op), build.ir.operands(op)) {
            (OpKind::Identity | OpKind::Reshape, &[x]) => Some((x, offset)),
            (OpKind::Add, &[a, b]) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(x, amount)| Some((x, offset + build.known_number::<i128>(amount)?))),
            _ => None,
        }
    };
    std::iter::successors(Some((value, 0)), step).take(FARTHEST).last().unwrap_or((value, 0))
}

pub(super) fn pad(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, pads) = (node.input(0)?, required("pads", node.list(build, "pads", (11, 1))?)?);
    let rank = build.rank(x);
    let axes = node.list(build, "axes", (18, 3))?.unwrap_or_else(|| (0..rank as i64).collect());
    if pads.len() != 2 * axes.len() {
        return invalid("`pads` needs two entries for each axis");
    }
    let (mut low, mut high) = (vec![0; rank], vec![0; rank]);
    for (index, axis) in resolve_axes(&axes, rank)?.into_iter().enumerate() {
        (low[axis], high[axis]) = (pads[index], pads[axes.len() + index]);
    }
    let source: fn(i64, i64) -> i64 = match node.string("mode")?.unwrap_or(b"constant") {
        b"constant" => return pad_with_constant(build, node, low, high),
        b"edge" => |at, size| at.clamp(0, size - 1),
        b"wrap" => i64::rem_euclid,
        b"reflect" => |at, size| {
            let (last, at) = (size - 1, at.rem_euclid((2 * (size - 1)).max(1)));
            last - (at - last).abs()
        },
        _ => return invalid("its `mode` is unknown"),
    };
    (0..rank).filter(|&axis| (low[axis], high[axis]) != (0, 0)).try_fold(x, |x, axis| {
        // A negative amount removes entries first, and they are not repeated.
        let (size, low, high) = (build.ty(x).shape()[axis] as i64, low[axis], high[axis]);
        let kept = (size + low.min(0)).saturating_add(high.min(0));
        if kept <= 0 {
            return invalid(format!("axis {axis} has no entry to repeat"));
        }
        let length = kept.saturating_add(low.max(0)).saturating_add(high.max(0)) as usize;
        let entry = |at| i128::from(source(at as i64 - low.max(0), kept) - low.min(0));
        let indices = build.generate(ElemType::I64, length, entry)?;
        build.op_with(OpKind::Gather, &[x, indices], [("axis", Attr::Int(axis as i64))])
    })
}

fn pad_with_constant(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    low: Vec<i64>,
    high: Vec<i64>,
) -> Outcome<ValueId> {
    let (x, amounts) = (node.input(0)?, [("low", Attr::ints(low)), ("high", Attr::ints(high))]);
    let elem = build.elem(x);
    let as_attr = |filler| match elem.is_float() {
        true => Some(float_for(elem, build.known_number(filler)?)),
        false => Some(Attr::Int(build.known_number::<i128>(filler)?.try_into().ok()?)),
    };
    let value = match node.optional_input(2).map(|filler| (filler, as_attr(filler))) {
        None => node.float("value")?.map(|value| float_for(elem, value.into())),
        Some((_, value @ Some(_))) => value,
        Some((filler, None)) => {
            let everywhere = Dense::splat(Type::new(ElemType::I1, build.ty(x).shape())?, 1);
            let everywhere = build.dense(everywhere)?;
            let is_inside = build.op_with(OpKind::Pad, &[everywhere], amounts.clone())?;
            let padded = build.op_with(OpKind::Pad, &[x], amounts)?;
            let filler = build.convert(filler, &Type::scalar(elem))?;
            return build.op(OpKind::Select, &[is_inside, padded, filler]);
        }
    };
    build.op_with(OpKind::Pad, &[x], amounts.into_iter().chain(value.map(|value| ("value", value))))
}
