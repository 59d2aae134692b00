//! The normalisations that have no op of their own.

use super::reductions::square;
use super::{Composer, Outcome, Term, invalid};
use crate::ir::{Attr, OpKind};
use crate::onnx::ops::node::resolve_axes;

/// `x` less its mean over `axes`, and the variance there.
fn centered<'c>(x: Term<'c>, axes: &[usize]) -> (Term<'c>, Term<'c>) {
    let centered = x - x.reduce(OpKind::ReduceMean, axes, true);
    (centered, square(centered).reduce(OpKind::ReduceMean, axes, true))
}

/// `x` with a mean of 0 and a variance of 1 over its axes from the third on.
fn standardized<'c>(node: Composer<'c>, x: Term<'c>) -> Outcome<Term<'c>> {
    let (centered, variance) = centered(x.widened(), &(2..x.rank()).collect::<Vec<_>>());
    Ok(centered / (variance + node.number("epsilon", 1e-5)?).sqrt())
}

/// Applies the node's scale and bias, which have an entry for each entry along the second axis.
fn affine<'c>(node: Composer<'c>, x: Term<'c>) -> Outcome<Term<'c>> {
    let ([_, channels], _) = x.leading_dims()?;
    let [scale, bias] =
        [1, 2].map(|index| node.operand(index).widened().reshape(&[channels]).along(1, x.rank()));
    Ok(x * scale + bias)
}

pub(super) fn instance(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    Ok(affine(node, standardized(node, x)?)?.cast(x.elem()))
}

pub(super) fn group(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, groups) = (node.operand(0), node.count("num_groups", None)?);
    let ([batch, channels], spatial) = x.leading_dims()?;
    if !channels.is_multiple_of(groups) {
        return invalid(format!("{channels} channels do not divide into {groups} groups"));
    }
    let size = channels / groups * spatial.iter().product::<usize>();
    let normalized = standardized(node, x.reshape(&[batch, groups, size]))?;
    // Before opset 21 the scale and the bias are those of a group, and not of a channel.
    let normalized = if node.opset < 21 { normalized } else { normalized.reshape(&x.shape()) };
    Ok(affine(node, normalized)?.reshape(&x.shape()).cast(x.elem()))
}

pub(super) fn root_mean_square(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, scale) = (node.operand(0).widened(), node.operand(1));
    let axes: Vec<usize> = (node.axis(x.rank(), -1)?..x.rank()).collect();
    let mean = square(x).reduce(OpKind::ReduceMean, &axes, true);
    Ok((x / (mean + node.number("epsilon", 1e-5)?).sqrt()).cast(scale.elem()) * scale)
}

pub(super) fn unit_norm(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0).widened();
    let axes = [node.axis(x.rank(), -1)?];
    let norm = match node.int("p")?.unwrap_or(2) {
        1 => x.abs().reduce(OpKind::ReduceSum, &axes, true),
        2 => square(x).reduce(OpKind::ReduceSum, &axes, true).sqrt(),
        _ => return invalid("`p` must be 1 or 2"),
    };
    Ok(norm.equal(0.0).select(x.like(0.0), x / norm).cast(node.operand(0).elem()))
}

pub(super) fn mean_variance(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    let axes = match node.ints("axes")?.unwrap_or_else(|| vec![0, 2, 3]) {
        axes if axes.is_empty() => (0..x.rank()).collect(),
        axes => resolve_axes(&axes, x.rank())?,
    };
    let (centered, variance) = centered(x.widened(), &axes);
    Ok((centered / (variance.sqrt() + node.number("epsilon", 1e-9)?)).cast(x.elem()))
}

/// The mean over neighbouring channels is a pool, once they are a spatial axis.
pub(super) fn local_response(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, size) = (node.operand(0).widened(), node.count("size", None)?);
    let ([batch, channels], spatial) = x.leading_dims()?;
    let attrs = [
        ("window", Attr::sizes(&[size, 1])),
        ("low", Attr::sizes(&[(size - 1) / 2, 0])),
        ("high", Attr::sizes(&[size / 2, 0])),
        ("count_padding", Attr::Flag),
    ];
    let squares = square(x).reshape(&[batch, 1, channels, spatial.iter().product()]);
    let mean = node.op(OpKind::AveragePool, &[squares], attrs).reshape(&x.shape());
    let base = mean * node.number("alpha", 1e-4)? + node.number("bias", 1.0)?;
    Ok((x / base.pow(node.number("beta", 0.75)?)).cast(node.operand(0).elem()))
}
