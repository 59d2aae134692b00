//! The activations that import spells out, in the forms that it gives them.

use super::matcher::{Fused, Input, Matcher};
use crate::ir::{OpKind, ValueId};
use crate::onnx::proto::Attribute;

const CLIP_BOUNDS_ARE_INPUTS_SINCE: i64 = 11;
const HARD_SWISH_SINCE: i64 = 14;

pub(super) fn clip(found: &mut Matcher<'_>) -> Option<Fused> {
    let (x, bounds) = clipped(found, found.result())?;
    if found.opset() < CLIP_BOUNDS_ARE_INPUTS_SINCE {
        let named = ["min", "max"].into_iter().zip(bounds);
        let attributes = named.map(|(name, bound)| Attribute::float(name, bound as f32));
        return found.node("Clip", [Input::Value(x)], attributes);
    }
    let [low, high] = bounds.map(|bound| found.scalar(bound));
    found.node("Clip", [Input::Value(x), low, high], [])
}

/// What `value` is between which two bounds.
fn clipped(found: &mut Matcher<'_>, value: ValueId) -> Option<(ValueId, [f64; 2])> {
    let at_least = |found: &mut Matcher<'_>, value| {
        found
            .unary(value, OpKind::Relu)
            .map(|x| (x, 0.0))
            .or_else(|| found.with_number(value, OpKind::Max))
    };
    let (x, low, high) = if let Some((inner, high)) = found.with_number(value, OpKind::Min) {
        let (x, low) = at_least(found, inner)?;
        (x, low, high)
    } else {
        let (inner, low) = at_least(found, value)?;
        let (x, high) = found.with_number(inner, OpKind::Min)?;
        (x, low, high)
    };
    (low <= high).then_some((x, [low, high]))
}

pub(super) fn leaky_relu(found: &mut Matcher<'_>) -> Option<Fused> {
    let select = found.take(found.result(), OpKind::Select)?;
    let &[is_negative, leak, x] = found.module().operands(select) else { return None };
    found.binary(is_negative, OpKind::Less, |found, tested, zero| {
        let keeps_shape = found.ty(x) == found.ty(found.result());
        (keeps_shape && tested == x && found.number(zero)? == 0.0).then_some(())
    })?;
    let (_, alpha) = found.with_number(leak, OpKind::Mul).filter(|&(scaled, _)| scaled == x)?;
    found.node("LeakyRelu", [Input::Value(x)], [Attribute::float("alpha", alpha as f32)])
}

pub(super) fn hard_sigmoid(found: &mut Matcher<'_>) -> Option<Fused> {
    let (x, [alpha, beta]) = ramp(found, found.result())?;
    let attributes = [Attribute::float("alpha", alpha), Attribute::float("beta", beta)];
    found.node("HardSigmoid", [Input::Value(x)], attributes)
}

pub(super) fn hard_swish(found: &mut Matcher<'_>) -> Option<Fused> {
    let x = found.binary(found.result(), OpKind::Mul, |found, x, gate| {
        (found.opset() >= HARD_SWISH_SINCE && ramp(found, gate)? == (x, [1.0 / 6.0, 0.5]))
            .then_some(x)
    })?;
    found.node("HardSwish", [Input::Value(x)], [])
}

/// The `x`, `alpha` and `beta` of `x * alpha + beta`, clipped to between 0 and 1.
fn ramp(found: &mut Matcher<'_>, value: ValueId) -> Option<(ValueId, [f32; 2])> {
    let (line, _) = clipped(found, value).filter(|&(_, bounds)| bounds == [0.0, 1.0])?;
    let (scaled, beta) = found.with_number(line, OpKind::Add)?;
    let (x, alpha) = found.with_number(scaled, OpKind::Mul)?;
    Some((x, [alpha as f32, beta as f32]))
}
