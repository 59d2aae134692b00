//! Ops that map each element of one tensor.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::{AttrDef, Cost, Elems, Inputs, OpDef, OpError, Signature, View};
use crate::tensor::blocks::{Entry, Reader, combine};
use crate::tensor::{ElemType, Number, Tensor, Type, kernels, transcendental};

pub(crate) const FACTOR: AttrDef<u64> = AttrDef::element("factor");
pub(crate) const APPROXIMATE: AttrDef<bool> = AttrDef::flag("approximate");
/// The weight of `x` cubed in the approximate `gelu`.
pub(crate) const GELU_CUBIC: f64 = 0.044715;
pub(crate) const DTYPE: AttrDef<ElemType> = AttrDef::elem("dtype");

const fn unary(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary).elementwise()
}

const fn on_floats(name: &'static str, summary: &'static str) -> OpDef {
    unary(name, summary).infer(|op| keep_type(op, Elems::Floats))
}

const fn on_numbers(name: &'static str, summary: &'static str) -> OpDef {
    unary(name, summary).infer(|op| keep_type(op, Elems::Numbers))
}

pub(super) const IDENTITY: OpDef = unary("identity", "A copy of `x`.")
    .infer(|op| keep_type(op, Elems::Any))
    .view(|_| View::Reshape);

pub(super) const NEG: OpDef =
    on_numbers("neg", "`-x`.").evaluate(|op, out| map_numbers(op, out, |x| -x, |x| -x));

pub(super) const ABS: OpDef = on_numbers("abs", "The absolute value.")
    .evaluate(|op, out| map_numbers(op, out, f64::abs, i128::abs));

pub(super) const EXP: OpDef = on_floats("exp", "e to the power `x`.")
    .evaluate(|op, out| map_curve(op, out, libm::exp, transcendental::exp));

pub(super) const LOG: OpDef =
    on_floats("log", "The natural logarithm.").evaluate(|op, out| map(op, out, libm::log));

pub(super) const EXPM1: OpDef = on_floats("expm1", "`exp(x) - 1`, accurate near 0.")
    .evaluate(|op, out| map(op, out, libm::expm1));

pub(super) const LOG1P: OpDef = on_floats("log1p", "`log(1 + x)`, accurate near 0.")
    .evaluate(|op, out| map(op, out, libm::log1p));

pub(super) const SQRT: OpDef =
    on_floats("sqrt", "The square root.").evaluate(|op, out| map_floats(op, out, f64::sqrt));

pub(super) const SIN: OpDef =
    on_floats("sin", "The sine.").evaluate(|op, out| map(op, out, libm::sin));

pub(super) const COS: OpDef =
    on_floats("cos", "The cosine.").evaluate(|op, out| map(op, out, libm::cos));

pub(super) const TAN: OpDef =
    on_floats("tan", "The tangent.").evaluate(|op, out| map(op, out, libm::tan));

pub(super) const ASIN: OpDef =
    on_floats("asin", "The inverse of `sin`.").evaluate(|op, out| map(op, out, libm::asin));

pub(super) const ACOS: OpDef =
    on_floats("acos", "The inverse of `cos`.").evaluate(|op, out| map(op, out, libm::acos));

pub(super) const ATAN: OpDef =
    on_floats("atan", "The inverse of `tan`.").evaluate(|op, out| map(op, out, libm::atan));

pub(super) const SINH: OpDef =
    on_floats("sinh", "The hyperbolic sine.").evaluate(|op, out| map(op, out, libm::sinh));

pub(super) const COSH: OpDef =
    on_floats("cosh", "The hyperbolic cosine.").evaluate(|op, out| map(op, out, libm::cosh));

pub(super) const TANH: OpDef = on_floats("tanh", "The hyperbolic tangent.")
    .evaluate(|op, out| map_curve(op, out, libm::tanh, transcendental::tanh));

pub(super) const ASINH: OpDef =
    on_floats("asinh", "The inverse of `sinh`.").evaluate(|op, out| map(op, out, libm::asinh));

pub(super) const ACOSH: OpDef =
    on_floats("acosh", "The inverse of `cosh`.").evaluate(|op, out| map(op, out, libm::acosh));

pub(super) const ATANH: OpDef =
    on_floats("atanh", "The inverse of `tanh`.").evaluate(|op, out| map(op, out, libm::atanh));

pub(super) const ERF: OpDef = on_floats("erf", "The error function.")
    .evaluate(|op, out| map_curve(op, out, libm::erf, transcendental::erf));

pub(super) const FLOOR: OpDef = on_floats("floor", "Rounds down to a whole number.")
    .evaluate(|op, out| map_floats(op, out, f64::floor));

pub(super) const CEIL: OpDef = on_floats("ceil", "Rounds up to a whole number.")
    .evaluate(|op, out| map_floats(op, out, f64::ceil));

pub(super) const ROUND: OpDef = on_floats("round", "The nearest whole number, with ties to even.")
    .evaluate(|op, out| map_floats(op, out, f64::round_ties_even));

pub(super) const RELU: OpDef = on_numbers("relu", "`max(x, 0)`; NaN stays NaN.")
    .evaluate(|op, out| map_numbers(op, out, |x| if x < 0.0 { 0.0 } else { x }, |x| x.max(0)));

pub(super) const SIGMOID: OpDef =
    on_floats("sigmoid", "`1 / (1 + exp(-x))`.").evaluate(|op, out| {
        map_curve(
            op,
            out,
            |x| 1.0 / (1.0 + libm::exp(-x)),
            #[inline(always)]
            |x| 1.0 / (1.0 + transcendental::exp(-x)),
        )
    });

pub(super) const GELU: OpDef = on_floats(
    "gelu",
    "`x * (1 + erf(x / sqrt(2))) / 2`. With `approximate`, the `erf` is \
     `tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))`.",
)
.attrs(&[APPROXIMATE.spec])
.evaluate(|op, out| {
    let gate = |x: f64, curve: f64| 0.5 * x * (1.0 + curve);
    if op.get(APPROXIMATE) {
        let cubic = |x: f64| FRAC_2_PI.sqrt() * (x + GELU_CUBIC * x * x * x);
        let wide = |x| gate(x, libm::tanh(cubic(x)));
        map_curve(
            op,
            out,
            wide,
            #[inline(always)]
            |x| gate(x, transcendental::tanh(cubic(x))),
        );
    } else {
        let wide = |x| gate(x, libm::erf(x / SQRT_2));
        map_curve(
            op,
            out,
            wide,
            #[inline(always)]
            |x| gate(x, transcendental::erf(x / SQRT_2)),
        );
    }
})
.cost(|op| Cost::per_element(op.result(), 5));

pub(super) const NOT: OpDef = unary("not", "Logical negation, of each bit of an integer.")
    .infer(|op| keep_type(op, Elems::Bits))
    .evaluate(|op, out| {
        let mask = if out.elem() == ElemType::I1 { 1 } else { -1 };
        map(op, out, |x: i128| x ^ mask)
    });

pub(super) const SCALE: OpDef =
    on_numbers("scale", "`x` times `factor`, which is first converted to the element type.")
        .attrs(&[FACTOR.spec])
        .evaluate(|op, out| {
            let bits = op.get(FACTOR);
            let (float, integer) = (f64::decode(out.elem(), bits), i128::decode(out.elem(), bits));
            map_numbers(op, out, |x| x * float, |x| x.wrapping_mul(integer))
        });

pub(super) const CAST: OpDef = unary(
    "cast",
    "Converts to `dtype`. Floats become integers toward zero, saturating, with NaN as 0; integers \
     wrap; `i1` is `x != 0`.",
)
.attrs(&[DTYPE.spec])
.infer(|op| Ok(Type::new(op.get(DTYPE)?, op.operands[0].shape())?))
.evaluate(|op, out| kernels::convert(out, op.operands[0]))
.identity_if(|_| true);

fn keep_type(op: &Signature<'_>, elems: Elems) -> Result<Type, OpError> {
    op.operand(0, elems).cloned()
}

fn map<N: Entry>(op: &Inputs<'_>, out: &mut Tensor, f: impl Fn(N) -> N + Sync) {
    kernels::map(out, op.operands[0], &f);
}

/// As [`map`], for a few operations that vector instructions can do.
fn map_floats(op: &Inputs<'_>, out: &mut Tensor, f: impl Fn(f64) -> f64 + Sync) {
    combine(out, &[Reader::in_order(op.operands[0])], 1, |x, []| f(x));
}

/// Applies `wide` to `f64`, and to other floats `narrow`, which is one of [`transcendental`].
fn map_curve(
    op: &Inputs<'_>,
    out: &mut Tensor,
    wide: impl Fn(f64) -> f64 + Sync,
    narrow: impl Fn(f64) -> f64 + Sync,
) {
    match out.elem() {
        ElemType::F64 => map(op, out, wide),
        _ => combine(
            out,
            &[Reader::in_order(op.operands[0])],
            6,
            #[inline(always)]
            |x, []| narrow(x),
        ),
    }
}

fn map_numbers(
    op: &Inputs<'_>,
    out: &mut Tensor,
    on_float: impl Fn(f64) -> f64 + Sync,
    on_integer: impl Fn(i128) -> i128 + Sync,
) {
    if out.elem().is_float() { map_floats(op, out, on_float) } else { map(op, out, on_integer) }
}
