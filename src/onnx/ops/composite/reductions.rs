//! Norms and logarithms of sums.

use super::{Composer, Outcome, Scanned, Term};
use crate::ir::{Attr, OpKind};
use crate::onnx::ops::node::resolve_axes;
use crate::onnx::ops::reductions::{along_rows, listed_axes};
use crate::onnx::ops::windows::pool_window;

pub(super) fn reduction(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    let axes = match node.with(|build| listed_axes(build, &node))? {
        Some(axes) => resolve_axes(&axes, x.rank())?,
        None => (0..x.rank()).collect(),
    };
    let keeps_axes = node.int("keepdims")? != Some(0);
    let sum = |terms| Term::reduce(terms, OpKind::ReduceSum, &axes, keeps_axes);
    if !x.elem().is_float() && node.proto.op_type.starts_with("ReduceLog") {
        // Runtimes round the steps in ways of their own.
        node.keep();
    }
    Ok(match node.proto.op_type.as_str() {
        "ReduceL1" => sum(x.abs()),
        "ReduceSumSquare" => sum(square(x.widened())).cast(x.elem()),
        "ReduceL2" => x.in_floats(|x| sum(square(x)).sqrt()),
        "ReduceLogSum" => x.in_floats(|x| sum(x).log()),
        _ => x.in_floats(|x| {
            let shift = finite_or_zero(x.reduce(OpKind::ReduceMax, &axes, true));
            let logarithm = sum((x - shift).exp()).log();
            logarithm + shift.reshape(&logarithm.shape())
        }),
    })
}

pub(super) fn square(x: Term<'_>) -> Term<'_> {
    x * x
}

/// What to subtract from numbers whose largest is `largest`, so that `exp` does not overflow.
fn finite_or_zero(largest: Term<'_>) -> Term<'_> {
    largest.abs().less(f64::INFINITY).select(largest, 0.0)
}

/// A loop, since one shift for a whole axis would make the early sums vanish.
pub(super) fn log_cumsum_exp(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, mut shape) = (node.operand(0).widened(), node.operand(0).shape());
    let axis = node.axis(shape.len(), 0)?;
    let length = shape.remove(axis);
    let nothing = node.filled(x.elem(), &shape, f64::NEG_INFINITY);
    let Scanned { rows, .. } = node.scan(length, &[nothing], |index, before| {
        let entry = x.gather(axis, index);
        let (high, low) = (entry.max(before[0]), entry.min(before[0]));
        let total = high + (low - finite_or_zero(high)).min(0.0).exp().unary(OpKind::Log1p);
        Scanned { carried: vec![total], rows: vec![total] }
    })?;
    Ok(rows[0].move_axis(0, axis).cast(node.operand(0).elem()))
}

pub(super) fn hardmax(node: Composer<'_>) -> Outcome<Term<'_>> {
    along_rows(node, |x, axis| {
        let shape = x.shape();
        let Some(&length @ 1..) = shape.get(axis) else { return x };
        let attrs = [("axis", Attr::Int(axis as i64)), ("keepdims", Attr::Flag)];
        let largest = node.op(OpKind::Argmax, &[x], attrs);
        node.iota(length).along(axis, shape.len()).equal(largest).cast(x.elem())
    })
}

/// The `p`-norm of the first input, given a way to sum.
fn pooled_norm<'c>(node: Composer<'c>, sum: impl Fn(Term<'c>) -> Term<'c>) -> Outcome<Term<'c>> {
    let p = if node.opset < 2 { node.number("p", 2.0)? } else { node.count("p", Some(2))? as f64 };
    Ok(node.operand(0).in_floats(|x| sum(x.abs().pow(p)).pow(1.0 / p)))
}

pub(super) fn global_lp_pool(node: Composer<'_>) -> Outcome<Term<'_>> {
    let spatial: Vec<usize> = (2..node.operand(0).rank()).collect();
    pooled_norm(node, |powers| powers.reduce(OpKind::ReduceSum, &spatial, true))
}

/// A sum is a mean times the size of the window, once the padding covers any overhang.
pub(super) fn lp_pool(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (mut attrs, slides) = node.with(|build| pool_window(build, &node))?;
    let high = slides.iter().map(|slide| match slide.overhangs() {
        true => (slide.reach() - slide.low - slide.size) as i64,
        false => slide.high as i64,
    });
    attrs.retain(|(name, _)| !matches!(*name, "high" | "ceil"));
    attrs.extend([("high", Attr::ints(high)), ("count_padding", Attr::Flag)]);
    let size: f64 = slides.iter().map(|slide| slide.window as f64).product();
    pooled_norm(node, |powers| node.op(OpKind::AveragePool, &[powers], attrs.clone()) * size)
}
