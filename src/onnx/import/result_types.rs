//! The result types of common standard ops that stay opaque.
//!
//! Exporters seldom record types, and where the inputs have symbolic sizes ONNX's own inference
//! leaves many unknown. Here every operand's type is static.

use super::builder::Builder;
use super::network::pooled_type;
use super::node::{Node, Outcome, resolve_axes};
use crate::ir::{ElemType, Type};
use crate::onnx::tensors::shape_of;
use crate::tensor::{Shape, broadcast_shapes};

/// The ops whose one result has the type of their first input.
const KEEP_THEIR_TYPE: &str = "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cosh CumSum \
    Elu Floor Gelu GroupNormalization HardSigmoid HardSwish Hardmax InstanceNormalization LRN \
    LeakyRelu LogSoftmax LpNormalization Mish PRelu Round ScatterElements ScatterND Selu Shrink \
    Sign Sinh Softplus Softsign Swish Tan ThresholdedRelu Trilu";

/// A type for each output of a standard node, or none if it takes the file to tell.
pub(super) fn infer(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    const INDEX: ElemType = ElemType::I64;
    let Some(x) = node.optional_input(0).map(|x| build.ty(x)) else { return Ok(Vec::new()) };
    let (elem, own_shape) = (x.elem(), Some(Shape::from_slice(x.shape())));
    let (shape, elems): (Option<Shape>, &[ElemType]) = match node.proto.op_type.as_str() {
        op if KEEP_THEIR_TYPE.split(' ').any(|name| name == op) => (own_shape, &[elem]),
        "IsNaN" | "IsInf" => (own_shape, &[ElemType::I1]),
        "Mod" | "BitShift" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" => {
            (broadcast_shapes(x.shape(), build.ty(node.input(1)?).shape()), &[elem])
        }
        "ReduceMin" | "ReduceProd" | "ReduceL1" | "ReduceL2" | "ReduceLogSum"
        | "ReduceLogSumExp" | "ReduceSumSquare" => {
            (Some(reduced(node, &x, &reduced_axes(build, node, x.rank())?)?), &[elem])
        }
        "ArgMax" | "ArgMin" => (Some(reduced(node, &x, &[node.axis(x.rank(), 0)?])?), &[INDEX]),
        "TopK" => (top(build, node, &x)?, &[elem, INDEX]),
        "GatherElements" => (Some(build.ty(node.input(1)?).shape().into()), &[elem]),
        "Tile" => (tiled(build, node, &x)?, &[elem]),
        "Resize" | "Upsample" => (resized(build, node, &x)?, &[elem]),
        "MaxPool" | "AveragePool" => (Some(pooled_type(node, &x)?.shape().into()), &[elem, INDEX]),
        _ => (None, &[]),
    };
    let Some(shape) = shape else { return Ok(Vec::new()) };
    elems.iter().map(|&elem| Ok(Type::new(elem, &shape)?)).collect()
}

fn reduced_axes(build: &Builder<'_, '_>, node: &Node<'_>, rank: usize) -> Outcome<Vec<usize>> {
    let axes = node.list(build, "axes", (18, 1))?.unwrap_or_default();
    let reduces_all = axes.is_empty() && !node.flag("noop_with_empty_axes")?;
    if reduces_all { Ok((0..rank).collect()) } else { resolve_axes(&axes, rank) }
}

fn reduced(node: &Node<'_>, x: &Type, axes: &[usize]) -> Outcome<Shape> {
    let stub = (node.int("keepdims")? != Some(0)).then_some(1);
    let size = |(axis, &size)| if axes.contains(&axis) { stub } else { Some(size) };
    Ok(x.shape().iter().enumerate().filter_map(size).collect())
}

fn top(build: &Builder<'_, '_>, node: &Node<'_>, x: &Type) -> Outcome<Option<Shape>> {
    let as_input = node.optional_input(1).and_then(|count| build.known_number::<i128>(count));
    let Some(count) = as_input.map(|count| count as i64).or(node.int("k")?) else {
        return Ok(None);
    };
    let mut shape = Shape::from_slice(x.shape());
    shape[node.axis(x.rank(), -1)?] = shape_of(&[count])?[0];
    Ok(Some(shape))
}

fn tiled(build: &Builder<'_, '_>, node: &Node<'_>, x: &Type) -> Outcome<Option<Shape>> {
    let repeats = shape_of(&node.list(build, "repeats", (6, 1))?.unwrap_or_default())?;
    let sizes = x.shape().iter().zip(&repeats).map(|(size, &times)| size.saturating_mul(times));
    Ok((repeats.len() == x.rank()).then(|| sizes.collect()))
}

/// Only the plain form, with a size or a scale for every axis.
fn resized(build: &Builder<'_, '_>, node: &Node<'_>, x: &Type) -> Outcome<Option<Shape>> {
    if node.ints("axes")?.is_some()
        || node.string("keep_aspect_ratio_policy")?.is_some_and(|policy| policy != b"stretch")
        || node.string("coordinate_transformation_mode")? == Some(b"tf_crop_and_resize")
    {
        return Ok(None);
    }
    if let Some(sizes) = node.list(build, "sizes", (11, 3))?.filter(|all| all.len() == x.rank()) {
        return Ok(Some(shape_of(&sizes)?));
    }
    let scales = node.optional_input(if node.opset < 11 { 1 } else { 2 });
    let scales = scales.and_then(|scales| build.known(scales)).filter(|all| all.len() == x.rank());
    // Runtimes multiply in either precision, so the two must agree.
    let scaled = |(&size, scale): (&usize, f64)| {
        let product = (size as f64 * scale) as usize;
        (product == (size as f32 * scale as f32) as usize).then_some(product)
    };
    Ok(scales.and_then(|scales| x.shape().iter().zip(scales.numbers()).map(scaled).collect()))
}
