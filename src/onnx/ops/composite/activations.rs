//! Activations, and other formulas of one element.

use super::{Composer, Outcome, Term, invalid};

/// A function that is a node of its own, or that a recurrent node names.
#[derive(Clone, Copy)]
pub(super) struct Activation {
    name: &'static str,
    /// The names and the defaults of its parameters, of which there are two at most.
    parameters: &'static [(&'static str, f32)],
    formula: fn(Term<'_>, [f64; 2]) -> Term<'_>,
    values: [f64; 2],
}

const fn define(
    name: &'static str,
    parameters: &'static [(&'static str, f32)],
    formula: fn(Term<'_>, [f64; 2]) -> Term<'_>,
) -> Activation {
    Activation { name, parameters, formula, values: [0.0; 2] }
}

const ALPHA: (&str, f32) = ("alpha", 1.0);

const ACTIVATIONS: &[Activation] = &[
    define("Relu", &[], |x, _| x.relu()),
    define("Tanh", &[], |x, _| x.tanh()),
    define("Sigmoid", &[], |x, _| x.sigmoid()),
    define("Affine", &[ALPHA, ("beta", 0.0)], |x, [alpha, beta]| x * alpha + beta),
    define("ScaledTanh", &[ALPHA, ("beta", 1.0)], |x, [alpha, beta]| (x * beta).tanh() * alpha),
    define("LeakyRelu", &[("alpha", 0.01)], |x, [alpha, _]| x.less(0.0).select(x * alpha, x)),
    define("ThresholdedRelu", &[ALPHA], |x, [alpha, _]| x.greater(alpha).select(x, 0.0)),
    define("HardSigmoid", &[("alpha", 0.2), ("beta", 0.5)], hard_sigmoid),
    define("HardSwish", &[], |x, _| x * hard_sigmoid(x, [1.0 / 6.0, 0.5])),
    define("Elu", &[ALPHA], |x, [alpha, _]| elu(x, alpha, 1.0)),
    define("Celu", &[ALPHA], |x, [alpha, _]| elu(x, alpha, alpha)),
    define("Selu", &[("alpha", 1.673_263_2), ("gamma", 1.050_701)], |x, [alpha, gamma]| {
        elu(x, alpha, 1.0) * gamma
    }),
    define("Softsign", &[], |x, _| x / (x.abs() + 1.0)),
    define("Softplus", &[], |x, _| softplus(x)),
    define("Mish", &[], |x, _| x * softplus(x).tanh()),
    define("Swish", &[ALPHA], |x, [alpha, _]| x * x.scaled(alpha).sigmoid()),
    define("Gelu", &[], |x, _| x.gelu(false)),
    define("GeluTanh", &[], |x, _| x.gelu(true)),
    define("Shrink", &[("bias", 0.0), ("lambd", 0.5)], |x, [bias, limit]| {
        x.less(-limit).select(x + bias, x.greater(limit).select(x - bias, 0.0))
    }),
];

impl Activation {
    /// `parameter` is given the name of each in turn, and gives its value unless it has the default.
    pub fn named(
        name: &[u8],
        mut parameter: impl FnMut(&str) -> Outcome<Option<f32>>,
    ) -> Outcome<Self> {
        let is_it = |each: &&Self| each.name.as_bytes().eq_ignore_ascii_case(name);
        let Some(&(mut found)) = ACTIVATIONS.iter().find(is_it) else {
            return invalid(format!("the activation `{}` is unknown", name.escape_ascii()));
        };
        for (value, &(name, default)) in found.values.iter_mut().zip(found.parameters) {
            *value = parameter(name)?.unwrap_or(default).into();
        }
        Ok(found)
    }

    /// With the parameters that are the node's attributes.
    fn of(node: Composer<'_>, name: &str) -> Outcome<Self> {
        let is_approximate =
            name == "Gelu" && node.word("approximate", &["none", "tanh"])? == "tanh";
        let name = if is_approximate { "GeluTanh" } else { name };
        Self::named(name.as_bytes(), |parameter| node.float(parameter))
    }

    pub fn apply(self, x: Term<'_>) -> Term<'_> {
        (self.formula)(x, self.values)
    }
}

fn hard_sigmoid(x: Term<'_>, [alpha, beta]: [f64; 2]) -> Term<'_> {
    (x * alpha + beta).min(1.0).relu()
}

/// Below zero it is `alpha * expm1(x / width)`. Few opsets have `expm1`, and `exp(x) - 1` cancels
/// near zero, so that is `2t / (1 - t)` with `t = tanh(x / 2)`.
fn elu(x: Term<'_>, alpha: f64, width: f64) -> Term<'_> {
    let t = (x / (2.0 * width)).tanh();
    x.less(0.0).select(t / (t - 1.0) * (-2.0 * alpha), x)
}

/// `max(x, 0) + log1p(exp(-|x|))`. The last term restores what rounding takes from `1 + small`.
fn softplus(x: Term<'_>) -> Term<'_> {
    let small = (-x.abs()).exp();
    let sum = small + 1.0;
    x.relu() + (sum.log() + (small - (sum - 1.0)) / sum)
}

pub(super) fn activation(node: Composer<'_>) -> Outcome<Term<'_>> {
    let activation = Activation::of(node, &node.proto.op_type)?;
    Ok(node.operand(0).in_floats(|x| activation.apply(x)))
}

/// It is one op, which rounds once in any type.
pub(super) fn gelu(node: Composer<'_>) -> Outcome<Term<'_>> {
    Ok(Activation::of(node, "Gelu")?.apply(node.operand(0)))
}

pub(super) fn gated<'c>(node: Composer<'c>, name: &str) -> Outcome<Term<'c>> {
    let ([gate, value], activation) = (node.operands(), Activation::of(node, name)?);
    Ok(gate.in_floats(|gate| activation.apply(gate) * value.widened()))
}

pub(super) fn parametric_relu(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, slope] = node.operands();
    // Before broadcasting came, a vector had a slope for each channel.
    let is_for_channels = node.opset < 7 && slope.rank() == 1;
    let slope = if is_for_channels { slope.along(1, x.rank()) } else { slope };
    Ok(x.less(0.0).select(x * slope, x))
}

pub(super) fn sign(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    // Zero and NaN stay as they are, but ONNX Runtime gives 0 for a NaN of 16 bits.
    let neither = if x.elem().size() == 2 { x.like(0.0) } else { x };
    Ok(x.greater(0.0).select(x.like(1.0), x.less(0.0).select(x.like(-1.0), neither)))
}

pub(super) fn is_infinite(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, detects) = (node.operand(0), |name| node.int(name).map(|flag| flag != Some(0)));
    Ok(match [detects("detect_negative")?, detects("detect_positive")?] {
        [true, true] => x.abs().equal(f64::INFINITY),
        [true, false] => x.equal(f64::NEG_INFINITY),
        [false, true] => x.equal(f64::INFINITY),
        [false, false] => x.greater(f64::INFINITY),
    })
}

pub(super) fn exclusive_or(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [a, b] = node.operands();
    Ok((a | b) & !(a & b))
}
