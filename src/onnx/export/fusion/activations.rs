//! The activations that import spells out, in the forms that it gives them.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::matcher::{Fused, Input, Matcher};
use crate::ir::{OpKind, ValueId};
use crate::onnx::proto::Attribute;

const CLIP_BOUNDS_ARE_INPUTS_SINCE: i64 = 11;
const HARD_SWISH_SINCE: i64 = 14;
const GELU_SINCE: i64 = 20;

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

pub(super) fn gelu(found: &mut Matcher<'_>) -> Option<Fused> {
    let x = half_gated(found, |found, x, curve| {
        let scaled = found.unary(curve, OpKind::Erf)?;
        (found.with(scaled, OpKind::Div, SQRT_2)? == x).then_some(())
    })?;
    found.node("Gelu", [Input::Value(x)], [])
}

pub(super) fn gelu_tanh(found: &mut Matcher<'_>) -> Option<Fused> {
    let x = half_gated(found, |found, x, curve| {
        let scaled = found.unary(curve, OpKind::Tanh)?;
        let sum = found.with(scaled, OpKind::Mul, FRAC_2_PI.sqrt())?;
        found.binary(sum, OpKind::Add, |found, linear, cubic| {
            let cube = found.with(cubic, OpKind::Mul, 0.044715)?;
            (linear == x && cubed(found, cube)? == x).then_some(())
        })
    })?;
    found.node("Gelu", [Input::Value(x)], [Attribute::string("approximate", "tanh")])
}

/// The `x` of `x * (curve + 1) * 0.5` or `x * 0.5 * (curve + 1)`, if `is_curve` accepts the two.
fn half_gated(
    found: &mut Matcher<'_>,
    is_curve: impl Fn(&mut Matcher<'_>, ValueId, ValueId) -> Option<()>,
) -> Option<ValueId> {
    if found.opset() < GELU_SINCE {
        return None;
    }
    let doubled = found.with(found.result(), OpKind::Mul, 0.5);
    found.binary(doubled.unwrap_or(found.result()), OpKind::Mul, |found, factor, gate| {
        let x = if doubled.is_some() { factor } else { found.with(factor, OpKind::Mul, 0.5)? };
        let curve = found.with(gate, OpKind::Add, 1.0)?;
        is_curve(found, x, curve).map(|()| x)
    })
}

fn cubed(found: &mut Matcher<'_>, value: ValueId) -> Option<ValueId> {
    found.with(value, OpKind::Pow, 3.0).or_else(|| {
        found.binary(value, OpKind::Mul, |found, square, x| {
            found.binary(square, OpKind::Mul, |_, a, b| (a == x && b == x).then_some(x))
        })
    })
}
