//! The nodes that map elements, and the others that are one of our ops as they stand.

use super::builder::Builder;
use super::node::{Node, Outcome, no_equivalent, required};
use crate::ir::{Attr, ElemType, OpKind, Type, ValueId};
use crate::onnx::SAME_OPS;
use crate::onnx::tensors::{elem_type, shortest_f64};

pub(super) fn translate(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    match node.proto.op_type.as_str() {
        "Cast" => cast(build, node.input(0)?, elem_type(required("to", node.int("to")?)?)?),
        "CastLike" => cast(build, node.input(0)?, build.elem(node.input(1)?)),
        "Pow" => pow(build, node.input(0)?, node.input(1)?),
        "Clip" => clip(build, node),
        "Sum" => combine(build, node, OpKind::Add),
        "Max" => combine(build, node, OpKind::Max),
        "Min" => combine(build, node, OpKind::Min),
        "Mean" => {
            let sum = combine(build, node, OpKind::Add)?;
            let count = build.scalar(build.elem(sum), node.inputs.len() as i128)?;
            build.op(OpKind::Div, &[sum, count])
        }
        "Reciprocal" => {
            let x = node.input(0)?;
            let one = build.scalar(build.elem(x), 1)?;
            build.op(OpKind::Div, &[one, x])
        }
        "Xor" => {
            let same = build.op(OpKind::Equal, &node.inputs_from(0)?)?;
            build.op(OpKind::Not, &[same])
        }
        "LessOrEqual" => or_equal(build, node, OpKind::Less),
        "GreaterOrEqual" => or_equal(build, node, OpKind::Greater),
        "Erf" if !build.elem(node.input(0)?).is_float() => no_equivalent("it works on integers"),
        op_type => match SAME_OPS.iter().find(|(_, name)| *name == op_type) {
            Some(&(kind, _)) => build.op(kind, &node.inputs_from(0)?),
            None => no_equivalent("we have no such op"),
        },
    }
}

/// Makes an op even where nothing changes, to keep the node's name and placement.
fn cast(build: &mut Builder<'_, '_>, x: ValueId, elem: ElemType) -> Outcome<ValueId> {
    if build.elem(x) == elem { build.op(OpKind::Identity, &[x]) } else { build.cast(x, elem) }
}

/// The exponent may have a type of its own.
fn pow(build: &mut Builder<'_, '_>, base: ValueId, exponent: ValueId) -> Outcome<ValueId> {
    let result = build.elem(base);
    let common = match (result, build.elem(exponent)) {
        (base, exponent) if base == exponent => base,
        (base, exponent) if base.is_integer() && exponent.is_integer() => ElemType::I64,
        _ => ElemType::F64,
    };
    let operands = [build.cast(base, common)?, build.cast(exponent, common)?];
    let power = build.op(OpKind::Pow, &operands)?;
    build.cast(power, result)
}

fn clip(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let (mut clipped, elem) = (x, build.elem(x));
    for (name, index, kind) in [("min", 1, OpKind::Max), ("max", 2, OpKind::Min)] {
        let bound = match (node.float(name)?, node.optional_input(index)) {
            (Some(bound), _) => build.scalar(elem, f64::from(bound))?,
            (None, Some(bound)) => build.convert(bound, &Type::scalar(elem))?,
            (None, None) => continue,
        };
        clipped = build.op(kind, &[clipped, bound])?;
    }
    if clipped == x { build.op(OpKind::Identity, &[x]) } else { Ok(clipped) }
}

/// Applies a binary op across any number of inputs.
fn combine(build: &mut Builder<'_, '_>, node: &Node<'_>, kind: OpKind) -> Outcome<ValueId> {
    let (first, rest) = (node.input(0)?, node.inputs_from(1)?);
    if rest.is_empty() {
        return build.op(OpKind::Identity, &[first]);
    }
    rest.into_iter().try_fold(first, |all, next| build.op(kind, &[all, next]))
}

/// Not the negation of the opposite comparison, which would be true of NaN.
fn or_equal(build: &mut Builder<'_, '_>, node: &Node<'_>, kind: OpKind) -> Outcome<ValueId> {
    let operands = node.inputs_from(0)?;
    let either = [build.op(kind, &operands)?, build.op(OpKind::Equal, &operands)?];
    build.op(OpKind::Or, &either)
}

/// `x` times an attribute. Adds no op when that is 1.
pub(super) fn scale(build: &mut Builder<'_, '_>, x: ValueId, factor: f32) -> Outcome<ValueId> {
    if factor == 1.0 {
        return Ok(x);
    }
    build.op_with(OpKind::Scale, &[x], [("factor", float_for(build.elem(x), factor.into()))])
}

/// An attribute that gives the same element as `value` does, with few digits.
pub(super) fn float_for(elem: ElemType, value: f64) -> Attr {
    let short = shortest_f64(value as f32);
    Attr::Float(if elem == ElemType::F32 { short } else { value })
}
