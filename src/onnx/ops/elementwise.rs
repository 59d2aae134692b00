//! The ops that map elements.

use super::builder::Builder;
use super::composer::{Composer, Term};
use super::emitter::{Emitted, Emitter, Op};
use super::node::{Node, flag_if};
use super::refusal::{Outcome, no_equivalent, required};
use crate::dialect::broadcasting::FMOD;
use crate::dialect::unary::FACTOR;
use crate::ir::ElemType::{self, BF16, F16, F32, F64};
use crate::ir::{Attr, Dense, OpKind, Tensor, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::{elem_type, shortest_f64};

/// Before this opset the operands of `Max` and `Min` have one shape.
const EXTREMA_BROADCAST_SINCE: i64 = 8;

pub(super) fn import_erf(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    match build.elem(node.input(0)?).is_float() {
        true => build.op(OpKind::Erf, &node.inputs_from(0)?),
        false => no_equivalent("it works on integers"),
    }
}

pub(super) fn export_relu(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.x().elem.is_float() {
        return out.compute("Relu", op.inputs, []);
    }
    let zero = out.scalar(op.x().elem, 0);
    out.compute("Max", &[op.x(), &zero], [])
}

pub(super) fn import_reciprocal(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    let one = build.scalar(build.elem(x), 1)?;
    build.op(OpKind::Div, &[one, x])
}

pub(super) fn import_cast(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    cast(build, node.input(0)?, elem_type(required("to", node.int("to")?)?)?)
}

pub(super) fn import_cast_like(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    cast(build, node.input(0)?, build.elem(node.input(1)?))
}

/// Makes an op even where nothing changes, to keep the node's name and placement.
fn cast(build: &mut Builder<'_, '_>, x: ValueId, elem: ElemType) -> Outcome<ValueId> {
    if build.elem(x) == elem { build.op(OpKind::Identity, &[x]) } else { build.cast(x, elem) }
}

/// From a float to an integer our `cast` saturates, where ONNX leaves the result undefined. A cast
/// that came from ONNX goes back as it was.
pub(super) fn export_cast(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let (x, elem) = (op.x(), op.result.elem());
    if out.is_imported || !x.elem.is_float() || !elem.is_integer() {
        return Ok(out.cast(x, elem));
    }
    // Both bounds are exact in `f32`: each is zero or a power of two.
    let x = out.cast(x, if x.elem == F64 { F64 } else { F32 });
    let (lowest, highest) = elem.range().into_inner();
    let mut compare = |op_type, bound: i128| {
        let bound = out.scalar(x.elem, bound as f64);
        out.compute(op_type, &[&x, &bound], [])
    };
    let (is_above_lowest, is_negative) = (compare("Greater", lowest)?, compare("Less", 0)?);
    let is_below_end = compare("Less", highest + 1)?;
    let [lowest, zero, highest] = [lowest, 0, highest].map(|bound| out.scalar(elem, bound));
    let truncated = out.cast(&x, elem);
    let upper = out.compute("Where", &[&is_below_end, &truncated, &highest], [])?;
    let lower = out.compute("Where", &[&is_negative, &lowest, &zero], [])?;
    out.compute("Where", &[&is_above_lowest, &upper, &lower], [])
}

/// The exponent may have a type of its own.
pub(super) fn import_pow(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (base, exponent) = (node.input(0)?, node.input(1)?);
    let result = build.elem(base);
    let common = match (result, build.elem(exponent)) {
        (base, exponent) if base == exponent => base,
        (base, exponent) if base.is_integer() && exponent.is_integer() => ElemType::I64,
        _ => F64,
    };
    let operands = [build.cast(base, common)?, build.cast(exponent, common)?];
    let power = build.op(OpKind::Pow, &operands)?;
    build.cast(power, result)
}

pub(super) fn import_clip(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let x = node.input(0)?;
    build.keeps_node |= node.opset < EXTREMA_BROADCAST_SINCE;
    let (mut clipped, elem) = (x, build.elem(x));
    let default = default_bound(elem, node.opset).filter(|_| may_be_infinite(build, x));
    for (name, index, kind, sign) in [("min", 1, OpKind::Max, -1.0), ("max", 2, OpKind::Min, 1.0)] {
        let bound = match (node.float(name)?, node.optional_input(index), default) {
            (Some(bound), ..) => build.scalar(elem, f64::from(bound))?,
            (None, Some(bound), _) => build.convert(bound, &Type::scalar(elem))?,
            (None, None, Some(largest)) => build.scalar(elem, sign * largest)?,
            (None, None, None) => continue,
        };
        // ONNX Runtime ignores a bound that is NaN, where `max` and `min` would give NaN.
        let bound = match build.known_number::<f64>(bound) {
            Some(number) if number.is_nan() => continue,
            None if elem.is_float() => {
                let is_number = build.op(OpKind::Equal, &[bound, bound])?;
                let no_bound = build.scalar(elem, sign * f64::INFINITY)?;
                build.op(OpKind::Select, &[is_number, bound, no_bound])?
            }
            _ => bound,
        };
        clipped = build.op(kind, &[clipped, bound])?;
    }
    if clipped == x { build.op(OpKind::Identity, &[x]) } else { Ok(clipped) }
}

/// The magnitude of a bound that is left out: the largest finite number, so infinities are clipped.
fn default_bound(elem: ElemType, opset: i64) -> Option<f64> {
    match elem {
        _ if opset < 6 => None,
        // The bounds are `f32` attributes before opset 11, and ONNX Runtime's are until opset 12.
        F16 if opset < 12 => None,
        F64 if opset < 11 => Some(f32::MAX.into()),
        F16 => Some(half::f16::MAX.into()),
        BF16 => Some(half::bf16::MAX.into()),
        F32 => Some(f32::MAX.into()),
        F64 => Some(f64::MAX),
        _ => None,
    }
}

fn may_be_infinite(build: &Builder<'_, '_>, x: ValueId) -> bool {
    let bounded = [OpKind::Softmax, OpKind::Sigmoid, OpKind::Tanh];
    build.ir.producer(x).is_none_or(|op| !bounded.contains(&build.ir.kind(op)))
}

/// Applies a binary op across any number of inputs.
pub(super) fn combine(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    kind: OpKind,
) -> Outcome<ValueId> {
    let (first, rest) = (node.input(0)?, node.inputs_from(1)?);
    if rest.is_empty() {
        return build.op(OpKind::Identity, &[first]);
    }
    rest.into_iter().try_fold(first, |all, next| build.op(kind, &[all, next]))
}

pub(super) fn export_extremum(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.types[0] != op.types[1] {
        out.need(EXTREMA_BROADCAST_SINCE, format_args!("{} with broadcasting", op.op_type));
    }
    out.compute(op.op_type, op.inputs, [])
}

pub(super) fn import_mod(node: Composer<'_>) -> Outcome<Term<'_>> {
    let ([a, b], truncates) = (node.operands(), node.flag("fmod")?);
    let is_float = a.elem().is_float();
    let remainder = node.op(OpKind::Mod, &[a, b], flag_if(FMOD.name(), truncates || is_float));
    if truncates || !is_float {
        return Ok(remainder);
    } else if node.opset < 28 {
        return no_equivalent("it works on floats without `fmod`");
    }
    // The result takes the sign of `b`, also where it is zero.
    let (size, is_negative) = (remainder.abs(), b.less(0.0));
    let has_other_sign = is_negative & remainder.greater(0.0) | !is_negative & remainder.less(0.0);
    Ok(has_other_sign.select(remainder + b, is_negative.select(-size, size)))
}

pub(super) fn export_mod(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    out.compute("Mod", op.inputs, [Attribute::int("fmod", op.get(FMOD).into())])
}

pub(super) fn export_logical(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let prefix = if op.result.elem() == ElemType::I1 { "" } else { "Bitwise" };
    out.compute(&format!("{prefix}{}", op.op_type), op.inputs, [])
}

pub(super) fn import_shift(node: Composer<'_>) -> Outcome<Term<'_>> {
    required("direction", node.string("direction")?)?;
    let kind = match node.word("direction", &["LEFT", "RIGHT"])? {
        "LEFT" => OpKind::ShiftLeft,
        _ => OpKind::ShiftRight,
    };
    Ok(node.op(kind, &node.operands::<2>(), []))
}

pub(super) fn export_shift(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.x().elem.is_signed_integer() {
        out.need(28, "a shift of signed integers");
    }
    let direction = if op.kind == OpKind::ShiftLeft { "LEFT" } else { "RIGHT" };
    out.compute("BitShift", op.inputs, [Attribute::string("direction", direction)])
}

pub(super) fn import_mean(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let sum = combine(build, node, OpKind::Add)?;
    let count = build.scalar(build.elem(sum), node.inputs.len() as i128)?;
    build.op(OpKind::Div, &[sum, count])
}

pub(super) fn import_xor(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let same = build.op(OpKind::Equal, &node.inputs_from(0)?)?;
    build.op(OpKind::Not, &[same])
}

/// Not the negation of the opposite comparison, which would be true of NaN.
pub(super) fn or_equal(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    kind: OpKind,
) -> Outcome<ValueId> {
    let operands = node.inputs_from(0)?;
    let either = [build.op(kind, &operands)?, build.op(OpKind::Equal, &operands)?];
    build.op(OpKind::Or, &either)
}

pub(super) fn import_dropout(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
) -> Outcome<Vec<ValueId>> {
    let is_zero = |index| node.optional_input(index).map(|x| build.require_number(x) == Some(0.0));
    if is_zero(2) == Some(false) && is_zero(1) != Some(true) {
        return no_equivalent("it may be in training mode");
    }
    let (x, ty) = (node.input(0)?, build.ty(node.input(0)?));
    // Before opset 12 the mask is unspecified outside training, and ONNX Runtime gives zeros.
    let elem = if node.opset < 10 { ty.elem() } else { ElemType::I1 };
    let kept = Tensor::scalar(elem, i128::from(node.opset >= 12));
    let mask = Dense::splat(Type::new(elem, ty.shape())?, kept.bits(0));
    Ok(vec![build.op(OpKind::Identity, &[x])?, build.dense(mask)?])
}

/// `x` times an attribute. Adds no op when that is 1.
pub(super) fn scale(build: &mut Builder<'_, '_>, x: ValueId, factor: f32) -> Outcome<ValueId> {
    if factor == 1.0 {
        return Ok(x);
    }
    build.op_with(OpKind::Scale, &[x], [("factor", float_for(build.elem(x), factor.into()))])
}

pub(super) fn export_scale(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let elem = op.result.elem();
    let factor = out.filled(&Type::scalar(elem), op.get(FACTOR));
    out.compute("Mul", &[op.x(), &factor], [])
}

/// An attribute that gives the same element as `value` does, with few digits.
pub(super) fn float_for(elem: ElemType, value: f64) -> Attr {
    let short = shortest_f64(value as f32);
    Attr::Float(if elem == F32 { short } else { value })
}
