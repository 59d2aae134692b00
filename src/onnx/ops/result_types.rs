//! The result types of common standard ops that stay opaque.
//!
//! Exporters seldom record types, and a record may be stale. Here every operand's type is static.
//! A rule gives no types where it takes the file to tell.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::node::Node;
use super::refusal::{Outcome, required};
use crate::ir::{ElemType, Type};
use crate::onnx::tensors::shape_of;
use crate::tensor::{Shape, broadcast_shapes};

/// One result with the elements of the first input, if the shape is known.
fn shaped(build: &Builder<'_, '_>, node: &Node<'_>, shape: Option<Shape>) -> Outcome<Vec<Type>> {
    let elem = build.elem(node.input(0)?);
    shape.iter().map(|shape| Ok(Type::new(elem, shape)?)).collect()
}

/// That of the first input.
pub(super) fn same(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    Ok(vec![build.ty(node.input(0)?)])
}

pub(super) fn boolean(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    Ok(vec![Type::new(ElemType::I1, build.ty(node.input(0)?).shape())?])
}

pub(super) fn broadcast(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let (a, b) = (build.ty(node.input(0)?), build.ty(node.input(1)?));
    shaped(build, node, broadcast_shapes(a.shape(), b.shape()))
}

pub(super) fn gather_elements(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    shaped(build, node, Some(build.ty(node.input(1)?).shape().into()))
}

pub(super) fn top_k(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let as_input = node.optional_input(1).and_then(|count| build.require_number::<i128>(count));
    let Some(count) = as_input.map(|count| count as i64).or(node.int("k")?) else {
        return Ok(Vec::new());
    };
    let x = build.ty(node.input(0)?);
    let mut shape = Shape::from_slice(x.shape());
    shape[node.axis(x.rank(), -1)?] = shape_of(&[count])?[0];
    Ok(vec![Type::new(x.elem(), &shape)?, Type::new(ElemType::I64, &shape)?])
}

pub(super) fn tile(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let x = build.ty(node.input(0)?);
    let repeats = shape_of(&node.list(build, "repeats", (6, 1))?.unwrap_or_default())?;
    let sizes = x.shape().iter().zip(&repeats).map(|(size, &times)| size.saturating_mul(times));
    shaped(build, node, (repeats.len() == x.rank()).then(|| sizes.collect()))
}

pub(super) fn resize(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    shaped(build, node, resized(build, node, &build.ty(node.input(0)?))?)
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
    let scales =
        scales.and_then(|scales| build.require(scales)).filter(|all| all.len() == x.rank());
    // Runtimes multiply in either precision, so the two must agree.
    let scaled = |(&size, scale): (&usize, f64)| {
        let product = (size as f64 * scale) as usize;
        (product == (size as f32 * scale as f32) as usize).then_some(product)
    };
    Ok(scales.and_then(|scales| x.shape().iter().zip(scales.numbers()).map(scaled).collect()))
}

pub(super) fn einsum(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let equation = String::from_utf8_lossy(required("equation", node.string("equation")?)?);
    let operands: Vec<Type> = node.inputs_from(0)?.into_iter().map(|x| build.ty(x)).collect();
    shaped(build, node, einsum_shape(&equation.replace(' ', "").replace("...", "."), &operands))
}

/// In `equation`, one dot stands for an ellipsis.
fn einsum_shape(equation: &str, operands: &[Type]) -> Option<Shape> {
    let (terms, output) = equation.split_once("->").map_or((equation, None), |(a, b)| (a, Some(b)));
    // The sizes that each label stands for, and how often it appears.
    let mut labels = BTreeMap::<char, (Shape, usize)>::new();
    for (term, operand) in terms.split(',').zip(operands) {
        let mut rest = operand.shape();
        for label in term.chars() {
            let axes =
                if label == '.' { (operand.rank() + 1).checked_sub(term.len())? } else { 1 };
            let sizes;
            (sizes, rest) = rest.split_at_checked(axes)?;
            let (shape, uses) = labels.entry(label).or_default();
            (*shape, *uses) = (broadcast_shapes(shape, sizes)?, *uses + 1);
        }
    }
    let implied = labels.iter().filter(|&(&label, &(_, uses))| label == '.' || uses == 1);
    let output = output.map_or_else(|| implied.map(|(label, _)| label).collect(), str::to_owned);
    let sizes = output.chars().map(|label| Some(labels.get(&label)?.0.clone()));
    Some(sizes.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
