//! Convolution, and its transpose.

use super::builder::Builder;
use super::composer::{Composer, Term};
use super::emitter::{Emitted, Emitter, Op};
use super::node::Node;
use super::refusal::{Outcome, invalid, no_equivalent};
use super::windows::{AttrList, Sliding, auto_pad, list_or, unless_default};
use crate::dialect::convolving::{EXTRA, GROUPS};
use crate::dialect::windowed::{DILATIONS, HIGH, LOW, STRIDES};
use crate::ir::{Attr, OpKind, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;

/// The spatial sizes of the weights.
fn window(node: &Node<'_>, w: &Type) -> Outcome<Vec<i64>> {
    let window = signed(w.shape().get(2..).unwrap_or_default());
    if node.ints("kernel_shape")?.is_some_and(|written| written != window) {
        return invalid(format!("`kernel_shape` is not that of the weights, {window:?}"));
    }
    Ok(window)
}

fn groups(node: &Node<'_>) -> Outcome<Option<(&'static str, Attr)>> {
    Ok(node.int("group")?.filter(|&count| count != 1).map(|count| ("groups", Attr::Int(count))))
}

/// Our attributes for a node that convolves its first input with the one at `weights`.
pub(super) fn conv_attrs(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    weights: usize,
) -> Outcome<AttrList> {
    let (x, w) = (node.input(0)?, node.input(weights)?);
    build.require_sizes(w);
    if auto_pad(node)?.is_some() {
        build.require_sizes(x);
    }
    let window = window(node, &build.ty(w))?;
    let Sliding { mut attrs, is_disputed } = Sliding::of(node, &build.ty(x), &window)?;
    build.keeps_node |= is_disputed;
    attrs.extend(groups(node)?);
    Ok(attrs)
}

pub(super) fn import_conv(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let attrs = conv_attrs(build, node, 1)?;
    let operands = [node.input(0)?, node.input(1)?].into_iter().chain(node.optional_input(2));
    build.op_with(OpKind::Conv, &operands.collect::<Vec<_>>(), attrs)
}

pub(super) fn import_transposed(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, w] = node.operands();
    let ((_, sizes), window) = (x.leading_dims::<2>()?, window(&node, &w.ty())?);
    let list = |name, default| list_or(&node, name, window.len(), default);
    let (strides, dilations) = (list("strides", 1)?, list("dilations", 1)?);
    let mut extra = list("output_padding", 0)?;
    let mut low = list_or(&node, "pads", 2 * window.len(), 0)?;
    let mut high = low.split_off(window.len());
    let mode = auto_pad(&node)?;
    // Some exporters list the batch and the channels too.
    let wanted = node.ints("output_shape")?.filter(|shape| !shape.is_empty());
    let wanted = wanted.map(|shape| shape[shape.len().saturating_sub(window.len())..].to_vec());
    if wanted.as_ref().is_some_and(|shape| shape.len() != window.len()) {
        return invalid("`output_shape` needs an entry for each spatial axis");
    }
    for (axis, &size) in sizes.iter().enumerate().take(window.len()) {
        let [size, stride, dilation, width] =
            [size as i64, strides[axis], dilations[axis], window[axis]].map(i128::from);
        let whole = ((size - 1) * stride).saturating_add((width - 1) * dilation + 1);
        let whole = whole.saturating_add(extra[axis].into());
        let length = match (&wanted, mode) {
            (Some(wanted), _) => wanted[axis].into(),
            (None, None) => continue,
            (None, Some(b"VALID")) => whole,
            (None, Some(b"SAME_UPPER" | b"SAME_LOWER")) => whole.min(size * stride),
            (None, Some(_)) => return invalid("its `auto_pad` is unknown"),
        };
        let surplus = whole.saturating_sub(length).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let (total, half) = (surplus.max(0), surplus.max(0) / 2);
        low[axis] = if mode == Some(b"SAME_UPPER") { half } else { total - half };
        (high[axis], extra[axis]) = (total - low[axis], extra[axis].saturating_sub(surplus.min(0)));
    }
    if (0..window.len()).any(|axis| extra[axis] >= strides[axis].max(dilations[axis]).max(1)) {
        return no_equivalent("its result is a whole stride longer than its input reaches");
    }
    let lists = [
        ("strides", strides, 1),
        ("dilations", dilations, 1),
        ("low", low, 0),
        ("high", high, 0),
        ("extra", extra, 0),
    ];
    let operands: Vec<Term<'_>> = [x, w].into_iter().chain(node.optional_operand(2)).collect();
    let attrs = unless_default(lists).into_iter().chain(groups(&node)?);
    Ok(node.op(OpKind::ConvTranspose, &operands, attrs))
}

pub(super) fn conv_attributes(op: &Op<'_>) -> Vec<Attribute> {
    let mut attributes = vec![
        Attribute::ints("strides", op.get(STRIDES)),
        Attribute::ints("dilations", op.get(DILATIONS)),
        Attribute::ints("pads", [op.get(LOW), op.get(HIGH)].concat()),
        Attribute::int("group", op.get(GROUPS)),
        Attribute::ints("kernel_shape", signed(&op.types[1].shape()[2..])),
    ];
    let extra = Some(op.get(EXTRA)).filter(|extra| extra.iter().any(|&amount| amount > 0));
    attributes.extend(extra.map(|extra| Attribute::ints("output_padding", extra)));
    attributes
}

pub(super) fn export_conv(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    out.compute(op.op_type, op.inputs, conv_attributes(op))
}
