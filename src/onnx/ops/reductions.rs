//! Matrix products, softmax and the reductions.

use super::builder::Builder;
use super::elementwise::scale;
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::{Node, resolve_axes};
use super::rearranging::as_matrix;
use super::refusal::Outcome;
use crate::dialect::Inputs;
use crate::dialect::contracting::{AXES, AXIS, KEEPDIMS};
use crate::ir::{Attr, Attrs, ElemType, OpKind, Tensor, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;
use crate::tensor::Shape;

pub(super) fn export_matmul(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    reduced_nothing(out, op, OpKind::ReduceSum)
        .map_or_else(|| out.compute("MatMul", op.inputs, []), Ok)
}

pub(super) fn import_gemm(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let mut factors = [node.input(0)?, node.input(1)?];
    for (factor, flag) in factors.iter_mut().zip(["transA", "transB"]) {
        let rank = build.rank(*factor);
        if node.flag(flag)? && rank >= 2 {
            let mut perm: Vec<usize> = (0..rank).collect();
            perm.swap(rank - 2, rank - 1);
            *factor =
                build.op_with(OpKind::Transpose, &[*factor], [("perm", Attr::sizes(&perm))])?;
        }
    }
    let product = build.op(OpKind::Matmul, &factors)?;
    let product = scale(build, product, node.float("alpha")?.unwrap_or(1.0))?;
    let beta = node.float("beta")?.unwrap_or(1.0);
    let Some(bias) = node.optional_input(2).filter(|_| beta != 0.0) else { return Ok(product) };
    let bias = scale(build, bias, beta)?;
    build.op(OpKind::Add, &[product, bias])
}

/// Before opset 13, all the axes from `axis` on count as one.
pub(super) fn import_softmax(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, flattens) = (node.input(0)?, node.opset < 13);
    let ty = build.ty(x);
    let axis = node.axis(ty.rank(), if flattens { 1 } else { -1 })?;
    if !flattens || ty.around_axis(axis).2 == 1 {
        return build.op_with(OpKind::Softmax, &[x], [("axis", Attr::Int(axis as i64))]);
    }
    let matrix = as_matrix(build, x, axis)?;
    let rows = build.op(OpKind::Softmax, &[matrix])?;
    build.reshape(rows, ty.shape())
}

pub(super) fn export_softmax(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let axis = op.get(AXIS);
    if op.result.around_axis(axis).2 > 1 {
        out.need(13, "a softmax along an inner axis");
    }
    out.compute("Softmax", op.inputs, [Attribute::axis(axis)])
}

/// The opset from which `axes` is an input, and no attribute.
fn axes_input_since(op_type: &str) -> i64 {
    if op_type == "ReduceSum" { 13 } else { 18 }
}

/// The axes as the node lists them, or `None` for all.
pub(super) fn listed_axes(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Option<Vec<i64>>> {
    let since = axes_input_since(&node.proto.op_type);
    let axes = node.list(build, "axes", (since, 1))?.unwrap_or_default();
    Ok((!axes.is_empty() || node.flag("noop_with_empty_axes")?).then_some(axes))
}

pub(super) fn import(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    kind: OpKind,
) -> Outcome<ValueId> {
    let x = node.input(0)?;
    // The mean of no elements is NaN here, and 0 in ONNX Runtime.
    build.keeps_node |= kind == OpKind::ReduceMean && build.ty(x).element_count() == 0;
    let axes = listed_axes(build, node)?;
    node.require_rank_if(
        build,
        axes.as_ref().is_none_or(|axes| axes.iter().any(|&axis| axis < 0)),
    )?;
    let axes = axes.map(|axes| ("axes", Attr::ints(axes)));
    let keepdims = (node.int("keepdims")? != Some(0)).then_some(("keepdims", Attr::Flag));
    build.op_with(kind, &[x], axes.into_iter().chain(keepdims))
}

pub(super) fn export(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let axes = signed(&op.get(AXES));
    let keepdims = Attribute::int("keepdims", op.get(KEEPDIMS).into());
    if let Some(constant) = reduced_nothing(out, op, op.kind) {
        Ok(constant)
    } else if axes.is_empty() {
        Ok(op.x().clone())
    } else if out.opset < axes_input_since(op.op_type) {
        out.compute(op.op_type, &[op.x()], [Attribute::ints("axes", axes), keepdims])
    } else {
        let axes = out.ints(&axes);
        out.compute(op.op_type, &[op.x(), &axes], [keepdims])
    }
}

/// If `op` reduces an empty tensor, on which runtimes disagree, its result as a constant.
pub(super) fn reduced_nothing(out: &mut Emitter, op: &Op<'_>, reduction: OpKind) -> Option<Wire> {
    if op.types[0].element_count() > 0 {
        return None;
    }
    let elem = op.result.elem();
    let nothing = Tensor::zeros(Type::new(elem, &[0]).ok()?);
    let inputs = Inputs { operands: &[&nothing], attrs: &Attrs::new() };
    let neutral = reduction.def().run(&inputs, &Type::scalar(elem))?.ok()?;
    Some(out.filled(op.result, neutral.bits(0)))
}

pub(super) fn result_type(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let x = build.ty(node.input(0)?);
    let axes = match listed_axes(build, node)? {
        Some(axes) => resolve_axes(&axes, x.rank())?,
        None => (0..x.rank()).collect(),
    };
    Ok(vec![Type::new(x.elem(), &reduced(node, &x, &axes)?)?])
}

/// Of `ArgMax` and `ArgMin`.
pub(super) fn index_type(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let x = build.ty(node.input(0)?);
    Ok(vec![Type::new(ElemType::I64, &reduced(node, &x, &[node.axis(x.rank(), 0)?])?)?])
}

fn reduced(node: &Node<'_>, x: &Type, axes: &[usize]) -> Outcome<Shape> {
    let stub = (node.int("keepdims")? != Some(0)).then_some(1);
    let size = |(axis, &size)| if axes.contains(&axis) { stub } else { Some(size) };
    Ok(x.shape().iter().enumerate().filter_map(size).collect())
}
