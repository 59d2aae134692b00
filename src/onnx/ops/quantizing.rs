//! Quantisation, and the products of quantised tensors.

use super::composer::{Composer, Term};
use super::convolutions::{conv_attributes, conv_attrs};
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::refusal::Outcome;
use crate::dialect::quantizing::{AXIS, BLOCK_SIZE};
use crate::ir::ElemType::{BF16, F16, F32, I8, I16, I32, U8, U16};
use crate::ir::{Attr, OpKind};
use crate::onnx::proto::Attribute;

/// Our attributes for how a scale covers `x`: as a whole, along an axis, or in blocks.
fn granularity<'c>(
    node: Composer<'c>,
    x: Term<'c>,
    scale: Term<'c>,
) -> Outcome<Vec<(&'static str, Attr)>> {
    let block_size = node.int("block_size")?.filter(|&size| size != 0);
    if block_size.is_none() && scale.ty().element_count() == 1 {
        return Ok(Vec::new());
    }
    let axis = ("axis", Attr::Int(node.axis(x.rank(), 1)? as i64));
    Ok([axis].into_iter().chain(block_size.map(|size| ("block_size", Attr::Int(size)))).collect())
}

pub(super) fn import_quantize(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, scale] = node.operands();
    let precision = node.elem("precision")?.unwrap_or(scale.elem());
    let zero = match node.optional_operand(2) {
        Some(zero) => zero,
        None => node.filled(node.elem("output_dtype")?.unwrap_or(U8), &scale.shape(), 0.0),
    };
    let operands = [x.cast(precision), scale.cast(precision), zero];
    Ok(node.op(OpKind::Quantize, &operands, granularity(node, x, scale)?))
}

pub(super) fn import_dequantize(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, scale] = node.operands();
    let scale = scale.cast(node.elem("output_dtype")?.unwrap_or(scale.elem()));
    let operands: Vec<Term<'_>> = [x, scale].into_iter().chain(node.optional_operand(2)).collect();
    Ok(node.op(OpKind::Dequantize, &operands, granularity(node, x, scale)?))
}

/// Of `quantize` and `dequantize`.
pub(super) fn export_conversion(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let integer = if op.kind == OpKind::Quantize { op.result.elem() } else { op.x().elem };
    for elem in [op.inputs[1].elem, integer] {
        let since = match elem {
            I8 | U8 | F32 => 10,
            I32 if op.kind == OpKind::Dequantize => 10,
            F16 | BF16 => 19,
            I16 | U16 => 21,
            _ => return Err(format!("it has no {} on {elem}", op.op_type)),
        };
        out.need(since, format_args!("{} on {elem}", op.op_type));
    }
    let mut attributes = Vec::new();
    for (name, value, since) in [("axis", op.get(AXIS), 13), ("block_size", op.get(BLOCK_SIZE), 21)]
    {
        if let Some(value) = value {
            out.need(since, format_args!("{} with `{name}`", op.op_type));
            attributes.push(Attribute::int(name, value));
        }
    }
    let inputs = flat_parameters(out, op, if op.get(AXIS).is_some() { op.inputs.len() } else { 1 });
    Ok(result_of(out, op, &inputs, attributes))
}

pub(super) fn export_dynamic(out: &mut Emitter, op: &Op<'_>) -> Result<Vec<Wire>, String> {
    Ok(out.node_giving([U8, F32, U8], op.op_type, op.inputs, []).into())
}

/// The inputs of `op`, with each from `first_parameter` on as a scalar or a vector if it can be one.
fn flat_parameters(out: &mut Emitter, op: &Op<'_>, first_parameter: usize) -> Vec<Wire> {
    let mut inputs: Vec<Wire> = op.inputs.iter().copied().cloned().collect();
    for (input, ty) in inputs.iter_mut().zip(op.types).skip(first_parameter) {
        *input = match ty.element_count() {
            1 if ty.rank() > 1 => out.reshape(input, &[]),
            length @ 2.. if ty.rank() == 2 => out.reshape(input, &[length]),
            _ => continue,
        };
    }
    inputs
}

/// Appends the node of `op`, whose result has an element type of its own.
fn result_of<'w>(
    out: &mut Emitter,
    op: &Op<'_>,
    inputs: impl IntoIterator<Item = &'w Wire>,
    attributes: Vec<Attribute>,
) -> Wire {
    let inputs: Vec<&Wire> = inputs.into_iter().collect();
    let [result] = out.node_giving([op.result.elem()], op.op_type, &inputs, attributes);
    result
}

/// The zero point of `x`, which is the input at `index` unless that is left out.
fn zero_point<'c>(node: Composer<'c>, x: Term<'c>, index: usize) -> Term<'c> {
    node.optional_operand(index).unwrap_or_else(|| x.like(0.0))
}

/// ONNX has a vector for the rows of a matrix, where broadcasting needs a column.
fn for_rows(parameter: Term<'_>) -> Term<'_> {
    if matches!(*parameter.shape(), [rows] if rows > 1) {
        parameter.unsqueeze(1)
    } else {
        parameter
    }
}

pub(super) fn import_matmul(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [a, b] = node.operands();
    let operands = [a, b, for_rows(zero_point(node, a, 2)), zero_point(node, b, 3)];
    Ok(node.op(OpKind::IntegerMatmul, &operands, []))
}

pub(super) fn export_matmul(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.types[0].element_count() == 0 {
        return Ok(out.filled(op.result, 0));
    }
    let inputs = flat_parameters(out, op, 2);
    Ok(result_of(out, op, &inputs, Vec::new()))
}

pub(super) fn import_conv(node: Composer<'_>) -> Outcome<Term<'_>> {
    let ([x, w], attrs) = (node.operands(), node.with(|build| conv_attrs(build, &node, 1))?);
    Ok(node.op(OpKind::IntegerConv, &[x, w, zero_point(node, x, 2), zero_point(node, w, 3)], attrs))
}

pub(super) fn export_conv(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let inputs = flat_parameters(out, op, 2);
    Ok(result_of(out, op, &inputs, conv_attributes(op)))
}

/// The steps are in ONNX Runtime's order, which decides how they round.
pub(super) fn import_quantized_matmul(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero, scale, zero] = node.operands();
    let sums = node.op(OpKind::IntegerMatmul, &[a, b, for_rows(a_zero), b_zero], []);
    let factor = for_rows(a_scale).cast(F32) * b_scale.cast(F32) / scale.cast(F32).reshape(&[]);
    let scaled = (sums.cast(F32) * factor).reshape(&sums.shape());
    Ok(node.op(OpKind::Quantize, &[scaled, scaled.like(1.0), zero.reshape(&[])], []))
}

pub(super) fn import_quantized_conv(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, x_scale, x_zero, w, w_scale, w_zero, scale, zero] = node.operands();
    let attrs = node.with(|build| conv_attrs(build, &node, 3))?;
    let mut operands = vec![x, w, x_zero, w_zero, x_scale, w_scale, scale, zero];
    operands.extend(node.optional_operand(8));
    Ok(node.op(OpKind::QuantizedConv, &operands, attrs))
}

pub(super) fn export_quantized_conv(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.result.elem().size() > 1 {
        return Err(format!("it has no {} that gives {}", op.op_type, op.result.elem()));
    }
    let ours = flat_parameters(out, op, 2);
    let inputs = [0, 4, 2, 1, 5, 3, 6, 7, 8].into_iter().filter_map(|index| ours.get(index));
    Ok(result_of(out, op, inputs, conv_attributes(op)))
}
