//! Batch and layer normalisation.

use super::builder::Builder;
use super::emitter::{Emitted, Emitter, Op};
use super::node::Node;
use super::refusal::{Outcome, no_equivalent};
use crate::dialect::normalizing::{AXIS, EPSILON};
use crate::ir::{Attr, ElemType, OpKind, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::{elem_type, shortest_f64};

fn epsilon(node: &Node<'_>) -> Outcome<Option<(&'static str, Attr)>> {
    Ok(node.float("epsilon")?.map(|epsilon| ("epsilon", Attr::Float(shortest_f64(epsilon)))))
}

fn epsilon_attribute(op: &Op<'_>) -> Attribute {
    Attribute::float("epsilon", op.get(EPSILON) as f32)
}

pub(super) fn import_batch_norm(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    if node.flag("training_mode")? || node.has_outputs_after_first() {
        return no_equivalent("it is in training mode");
    } else if node.int("spatial")? == Some(0) {
        return no_equivalent("it has statistics for each element, not for each channel");
    }
    let (ty, inputs) = (build.ty(node.input(0)?), node.inputs_from(0)?);
    // Since opset 14 the inputs may differ in their types.
    let common = inputs.iter().fold(ty.elem(), |common, &x| match (common, build.elem(x)) {
        (a, b) if a == b => a,
        (ElemType::F64, _) | (_, ElemType::F64) => ElemType::F64,
        _ => ElemType::F32,
    });
    let mut operands =
        inputs.iter().map(|&x| build.cast(x, common)).collect::<Outcome<Vec<_>>>()?;
    if let [batch] = *ty.shape() {
        build.require_sizes(operands[0]);
        operands[0] = build.reshape(operands[0], &[batch, 1])?;
    }
    let normalized = build.op_with(OpKind::BatchNorm, &operands, epsilon(node)?)?;
    build.convert(normalized, &ty)
}

pub(super) fn export_batch_norm(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    out.compute(op.op_type, op.inputs, [epsilon_attribute(op)])
}

pub(super) fn import_layer_norm(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
) -> Outcome<Vec<ValueId>> {
    let x = node.input(0)?;
    let operands: Vec<_> = [x, node.input(1)?].into_iter().chain(node.optional_input(2)).collect();
    let attrs = node.int("axis")?.map(|axis| ("axis", Attr::Int(axis))).into_iter();
    let normalized = build.op_with(OpKind::LayerNorm, &operands, attrs.chain(epsilon(node)?))?;
    if !node.has_outputs_after_first() {
        return Ok(vec![normalized]);
    }
    // The ops below round differently from a runtime's one kernel.
    build.keeps_node = true;
    let elem = elem_type(node.int("stash_type")?.unwrap_or(1))?;
    let axes: Vec<usize> = (node.axis(build.rank(x), -1)?..build.rank(x)).collect();
    let over_axes = [("axes", Attr::sizes(&axes)), ("keepdims", Attr::Flag)];
    let x = build.cast(x, elem)?;
    let mean = build.op_with(OpKind::ReduceMean, &[x], over_axes.clone())?;
    let centered = build.op(OpKind::Sub, &[x, mean])?;
    let squares = build.op(OpKind::Mul, &[centered, centered])?;
    let variance = build.op_with(OpKind::ReduceMean, &[squares], over_axes)?;
    let epsilon = build.scalar(elem, f64::from(node.float("epsilon")?.unwrap_or(1e-5)))?;
    let variance = build.op(OpKind::Add, &[variance, epsilon])?;
    let quotient = [build.scalar(elem, 1)?, build.op(OpKind::Sqrt, &[variance])?];
    Ok(vec![normalized, mean, build.op(OpKind::Div, &quotient)?])
}

pub(super) fn export_layer_norm(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    // ONNX Runtime has it in every opset, and its own tools write it so.
    if !(out.is_imported && out.is_opset_pinned) {
        out.need(17, op.op_type);
    }
    let axis = Attribute::axis(op.get(AXIS));
    out.compute(op.op_type, op.inputs, [axis, epsilon_attribute(op)])
}
