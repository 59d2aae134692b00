//! Ops that combine tensors element by element, after broadcasting them to one shape.

use super::{AttrDef, Elems, Inputs, MayFail, OpDef, OpError, Part, Signature};
use crate::tensor::blocks::{Reader, combine};
use crate::tensor::{ElemType, Shape, Tensor, Type, broadcast_shapes, kernels};

pub(crate) const FMOD: AttrDef<bool> = AttrDef::flag("fmod");

const fn binary(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["a", "b"], summary).elementwise()
}

const fn arithmetic(name: &'static str, summary: &'static str) -> OpDef {
    binary(name, summary).infer(|op| broadcast(op, op.shared_elem(0..2, Elems::Numbers)?))
}

const fn logical(name: &'static str, summary: &'static str) -> OpDef {
    binary(name, summary).infer(|op| broadcast(op, op.shared_elem(0..2, Elems::Bits)?))
}

const fn shift(name: &'static str, summary: &'static str) -> OpDef {
    binary(name, summary).infer(|op| broadcast(op, op.shared_elem(0..2, Elems::Integers)?))
}

pub(super) const ADD: OpDef =
    arithmetic("add", "`a + b`.").evaluate(|op, out| zip(op, out, |a, b| a + b, |a, b| a + b));

pub(super) const SUB: OpDef =
    arithmetic("sub", "`a - b`.").evaluate(|op, out| zip(op, out, |a, b| a - b, |a, b| a - b));

pub(super) const MUL: OpDef = arithmetic("mul", "`a * b`.")
    .evaluate(|op, out| zip(op, out, |a, b| a * b, i128::wrapping_mul));

pub(super) const DIV: OpDef = arithmetic(
    "div",
    "`a / b`. Integers round toward zero, and dividing one by zero is a run-time error.",
)
.may_fail(MayFail::OnZeroDivisor)
.evaluate(|op, out| zip(op, out, |a, b| a / b, |a, b| a / b));

pub(super) const MOD: OpDef = binary(
    "mod",
    "The remainder of `a / b`, with the sign of `b`. With `fmod`, which floats need, it has the \
     sign of `a`. A zero `b` is a run-time error for integers, and gives NaN for floats.",
)
.attrs(&[FMOD.spec])
.infer(|op| {
    let elem = op.shared_elem(0..2, Elems::Numbers)?;
    if elem.is_float() && !op.get(FMOD)? {
        let why = "`mod` of floats needs the flag `fmod`, and then has the sign of this operand";
        return Err(Part::Operand(0).error(why));
    }
    broadcast(op, elem)
})
.may_fail(MayFail::OnZeroDivisor)
.evaluate(|op, out| {
    let on_integers = if op.get(FMOD) { |a, b| a % b } else { |a, b| (a % b + b) % b };
    zip(op, out, libm::fmod, on_integers)
});

pub(super) const POW: OpDef = arithmetic(
    "pow",
    "`a` to the power `b`. An integer to a negative power is 0, unless it is 1 or -1.",
)
.evaluate(|op, out| {
    let exponent = op.operands[1];
    match (out.elem(), (exponent.len() == 1).then(|| exponent.get::<f64>(0))) {
        // The powers in a variance and in GELU. For a narrower float, `f64` has bits to spare.
        (ElemType::F32 | ElemType::F16 | ElemType::BF16, Some(2.0 | 3.0)) => {
            zip(op, out, |a, b| a * a * if b == 2.0 { 1.0 } else { a }, integer_power)
        }
        _ => zip(op, out, libm::pow, integer_power),
    }
});

pub(super) const MAX: OpDef = arithmetic("max", "The larger; NaN if either is.")
    .evaluate(|op, out| zip(op, out, float_max, i128::max));

pub(super) const MIN: OpDef = arithmetic("min", "The smaller; NaN if either is.")
    .evaluate(|op, out| zip(op, out, float_min, i128::min));

pub(super) const EQUAL: OpDef = binary("equal", "`a == b`, as `i1`.")
    .infer(|op| compare(op, Elems::Any))
    .evaluate(|op, out| zip(op, out, |a, b| (a == b).into(), |a, b| (a == b).into()));

pub(super) const LESS: OpDef = binary("less", "`a < b`, as `i1`.")
    .infer(|op| compare(op, Elems::Numbers))
    .evaluate(|op, out| zip(op, out, |a, b| (a < b).into(), |a, b| (a < b).into()));

pub(super) const GREATER: OpDef = binary("greater", "`a > b`, as `i1`.")
    .infer(|op| compare(op, Elems::Numbers))
    .evaluate(|op, out| zip(op, out, |a, b| (a > b).into(), |a, b| (a > b).into()));

pub(super) const AND: OpDef = logical("and", "Logical conjunction, of each bit of integers.")
    .evaluate(|op, out| zip_integers(op, out, |a, b| a & b));

pub(super) const OR: OpDef = logical("or", "Logical disjunction, of each bit of integers.")
    .evaluate(|op, out| zip_integers(op, out, |a, b| a | b));

pub(super) const SHIFT_LEFT: OpDef =
    shift("shift_left", "Moves the bits of `a` up by `b` places. A negative `b` moves all out.")
        .evaluate(|op, out| zip_integers(op, out, |a, b| a << places(b)));

pub(super) const SHIFT_RIGHT: OpDef =
    shift("shift_right", "As `shift_left`, but down. A signed `a` keeps its sign.")
        .evaluate(|op, out| zip_integers(op, out, |a, b| a >> places(b)));

pub(super) const SELECT: OpDef =
    OpDef::pure("select", &["cond", "a", "b"], "`a` where `cond` is true, and `b` elsewhere.")
        .elementwise()
        .infer(|op| {
            op.operand(0, Elems::Booleans)?;
            broadcast(op, op.shared_elem(1..3, Elems::Any)?)
        })
        .evaluate(|op, out| {
            let readers = [0, 1, 2].map(|index| Reader::broadcast(op.operands[index], out.shape()));
            combine(out, &readers, 2, |is_a: u64, [a, b]| if is_a == 1 { a } else { b });
        });

fn broadcast(op: &Signature<'_>, elem: ElemType) -> Result<Type, OpError> {
    let mut shape = Shape::new();
    for (index, ty) in op.operands.iter().enumerate() {
        shape = broadcast_shapes(&shape, ty.shape()).ok_or_else(|| {
            Part::Operand(index)
                .error(format!("shapes {shape:?} and {:?} do not broadcast", ty.shape()))
        })?;
    }
    Ok(Type::new(elem, &shape)?)
}

fn compare(op: &Signature<'_>, elems: Elems) -> Result<Type, OpError> {
    op.shared_elem(0..2, elems)?;
    broadcast(op, ElemType::I1)
}

fn zip(
    op: &Inputs<'_>,
    out: &mut Tensor,
    on_floats: impl Fn(f64, f64) -> f64 + Sync,
    on_integers: fn(i128, i128) -> i128,
) {
    let pair = (op.operands[0], op.operands[1]);
    if pair.0.elem().is_float() {
        kernels::zip_floats(out, pair, on_floats);
    } else {
        kernels::zip(out, pair, on_integers);
    }
}

fn zip_integers(op: &Inputs<'_>, out: &mut Tensor, f: fn(i128, i128) -> i128) {
    kernels::zip(out, (op.operands[0], op.operands[1]), f);
}

pub(super) fn float_max(a: f64, b: f64) -> f64 {
    if (a >= b) | a.is_nan() { a } else { b }
}

pub(super) fn float_min(a: f64, b: f64) -> f64 {
    if (a <= b) | a.is_nan() { a } else { b }
}

/// No element has more than 64 bits, so a shift by 64 moves all out.
fn places(amount: i128) -> i128 {
    if amount < 0 { 64 } else { amount.min(64) }
}

fn integer_power(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let exponent = exponent.unsigned_abs();
    (0..u128::BITS - exponent.leading_zeros()).rev().fold(1, |power: i128, bit| {
        let squared = power.wrapping_mul(power);
        if exponent >> bit & 1 == 1 { squared.wrapping_mul(base) } else { squared }
    })
}
