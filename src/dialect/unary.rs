//! Ops that map each element of one tensor.

use super::{Attr, AttrDef, AttrKind, Elems, Inputs, OpDef, OpError, Signature};
use crate::tensor::{Number, Tensor, Type, kernels};

const fn unary(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::new(name, &["x"], summary).overwriting()
}

const fn on_floats(name: &'static str, summary: &'static str) -> OpDef {
    unary(name, summary).infer(|op| keep_type(op, Elems::Floats))
}

const fn on_numbers(name: &'static str, summary: &'static str) -> OpDef {
    unary(name, summary).infer(|op| keep_type(op, Elems::Numbers))
}

pub(super) const IDENTITY: OpDef = unary("identity", "A copy of `x`.")
    .viewable()
    .infer(|op| keep_type(op, Elems::Any))
    .evaluate(convert);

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
    unary("scale", "`x` times `factor`, which is first converted to the element type.")
        .attrs(&[AttrDef::required("factor", AttrKind::Float)])
        .infer(|op| {
            op.attrs.element("factor", op.operand(0, Elems::Numbers)?.elem())?;
            keep_type(op, Elems::Any)
        })
        .evaluate(|op, out| {
            let bits = op.attrs.element("factor", out.elem())?;
            let (float, integer) = (f64::decode(out.elem(), bits), i128::decode(out.elem(), bits));
            map_numbers(op, out, |x| x * float, |x| x.wrapping_mul(integer))
        });

pub(super) const CAST: OpDef = unary(
    "cast",
    "Converts to `dtype`. Floats become integers toward zero, saturating, with NaN as 0; integers \
     wrap; `i1` is `x != 0`.",
)
.attrs(&[AttrDef::required("dtype", AttrKind::Elem)])
.infer(|op| match op.attrs.get("dtype") {
    Some(&Attr::Elem(elem)) => Ok(Type::new(elem, op.operands[0].shape())?),
    _ => keep_type(op, Elems::Any),
})
.evaluate(convert);

fn keep_type(op: &Signature<'_>, elems: Elems) -> Result<Type, OpError> {
    op.operand(0, elems).cloned()
}

pub(super) fn convert(op: &Inputs<'_>, out: &mut Tensor) -> Result<(), OpError> {
    kernels::convert(out, op.operands[0]);
    Ok(())
}

fn map<N: Number>(op: &Inputs<'_>, out: &mut Tensor, f: impl Fn(N) -> N) -> Result<(), OpError> {
    kernels::map(out, op.operands[0], &f as &dyn Fn(N) -> N);
    Ok(())
}

fn map_numbers(
    op: &Inputs<'_>,
    out: &mut Tensor,
    on_float: impl Fn(f64) -> f64,
    on_integer: impl Fn(i128) -> i128,
) -> Result<(), OpError> {
    if out.elem().is_float() { map(op, out, on_float) } else { map(op, out, on_integer) }
}
