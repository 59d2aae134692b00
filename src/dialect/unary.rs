//! Ops that map each element of one tensor.

use super::{AttrDef, Elems, Inputs, OpDef, OpError, Signature, View};
use crate::tensor::{ElemType, Number, Tensor, Type, kernels};

pub(crate) const FACTOR: AttrDef<u64> = AttrDef::element("factor");
pub(crate) const DTYPE: AttrDef<ElemType> = AttrDef::elem("dtype");

const fn unary(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary).in_place()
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

pub(super) const EXP: OpDef =
    on_floats("exp", "e to the power `x`.").evaluate(|op, out| map(op, out, libm::exp));

pub(super) const LOG: OpDef =
    on_floats("log", "The natural logarithm.").evaluate(|op, out| map(op, out, libm::log));

pub(super) const SQRT: OpDef =
    on_floats("sqrt", "The square root.").evaluate(|op, out| map(op, out, f64::sqrt));

pub(super) const SIN: OpDef =
    on_floats("sin", "The sine.").evaluate(|op, out| map(op, out, libm::sin));

pub(super) const COS: OpDef =
    on_floats("cos", "The cosine.").evaluate(|op, out| map(op, out, libm::cos));

pub(super) const TANH: OpDef =
    on_floats("tanh", "The hyperbolic tangent.").evaluate(|op, out| map(op, out, libm::tanh));

pub(super) const ERF: OpDef =
    on_floats("erf", "The error function.").evaluate(|op, out| map(op, out, libm::erf));

pub(super) const RELU: OpDef = on_numbers("relu", "`max(x, 0)`; NaN stays NaN.")
    .evaluate(|op, out| map_numbers(op, out, |x| if x < 0.0 { 0.0 } else { x }, |x| x.max(0)));

pub(super) const SIGMOID: OpDef = on_floats("sigmoid", "`1 / (1 + exp(-x))`.")
    .evaluate(|op, out| map(op, out, |x: f64| 1.0 / (1.0 + libm::exp(-x))));

pub(super) const NOT: OpDef = unary("not", "Logical negation.")
    .infer(|op| keep_type(op, Elems::Booleans))
    .evaluate(|op, out| map(op, out, |x: i128| 1 - x));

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

fn map<N: Number>(op: &Inputs<'_>, out: &mut Tensor, f: impl Fn(N) -> N) {
    kernels::map(out, op.operands[0], &f as &dyn Fn(N) -> N);
}

fn map_numbers(
    op: &Inputs<'_>,
    out: &mut Tensor,
    on_float: impl Fn(f64) -> f64,
    on_integer: impl Fn(i128) -> i128,
) {
    if out.elem().is_float() { map(op, out, on_float) } else { map(op, out, on_integer) }
}
