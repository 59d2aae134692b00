//! Ops that repeat elements, or move blocks of them between axes.

use super::{Composer, Outcome, Term, invalid, no_equivalent, required};
use crate::ir::{Attr, OpKind};
use crate::onnx::ops::node::resolve_axes;
use crate::onnx::ops::windows::list_or;
use crate::onnx::tensors::{shape_of, signed};
use crate::tensor::Shape;

/// An axis that repeats gets a new one ahead of it, which is expanded.
pub(super) fn tile(node: Composer<'_>) -> Outcome<Term<'_>> {
    if node.opset < 6 {
        return no_equivalent("it has the form of an opset before 6");
    }
    let x = node.operand(0);
    let repeats = shape_of(&required("repeats", node.known_list("repeats", (0, 1))?)?)?;
    if repeats.len() != x.rank() {
        return invalid("`repeats` needs an entry for each axis");
    }
    let (mut split, mut expanded, mut joined) = (Shape::new(), Shape::new(), Shape::new());
    for (size, times) in x.shape().into_iter().zip(repeats) {
        if size != 1 && times != 1 {
            split.push(1);
            expanded.push(times);
        }
        split.push(size);
        expanded.push(if size == 1 { times } else { size });
        joined.push(size.saturating_mul(times));
    }
    Ok(x.reshape(&split).expand(&expanded).reshape(&joined))
}

/// The size of a block, and whether the channel is the slowest part of a position in depth.
fn blocks(node: Composer<'_>) -> Outcome<(usize, bool)> {
    Ok((node.count("blocksize", None)?, node.word("mode", &["DCR", "CRD"])? == "CRD"))
}

pub(super) fn depth_to_space(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, (block, is_channel_first)) = (node.operand(0), blocks(node)?);
    let [batch, depth, height, width] = x.dims()?;
    let channels = depth / block / block;
    let moved = match is_channel_first {
        true => x
            .reshape(&[batch, channels, block, block, height, width])
            .transpose(&[0, 1, 4, 2, 5, 3]),
        false => x
            .reshape(&[batch, block, block, channels, height, width])
            .transpose(&[0, 3, 4, 1, 5, 2]),
    };
    Ok(moved.reshape(&[batch, channels, height.saturating_mul(block), width.saturating_mul(block)]))
}

pub(super) fn space_to_depth(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, (block, is_channel_first)) = (node.operand(0), blocks(node)?);
    let [batch, channels, height, width] = x.dims()?;
    let (rows, columns) = (height / block, width / block);
    let perm = if is_channel_first { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    let moved = x.reshape(&[batch, channels, rows, block, columns, block]).transpose(&perm);
    Ok(moved.reshape(&[batch, channels.saturating_mul(block).saturating_mul(block), rows, columns]))
}

pub(super) fn center_crop_pad(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, shape) = (node.operand(0), signed(&node.operand(0).shape()));
    let sizes = shape_of(&required("shape", node.known_list("shape", (0, 1))?)?)?;
    let axes = node.ints("axes")?.unwrap_or_else(|| (0..shape.len() as i64).collect());
    if sizes.len() != axes.len() {
        return invalid("`shape` needs an entry for each axis");
    }
    Ok(resolve_axes(&axes, shape.len())?.into_iter().zip(sizes).fold(x, |x, (axis, size)| {
        let growth = size as i64 - shape[axis];
        x.pad(axis, [growth / 2, growth - growth / 2], 0.0)
    }))
}

/// A transposed convolution whose filters each put one entry of a block in its place. That spreads an
/// infinity over its block, so the node is kept.
pub(super) fn columns_to_image(node: Composer<'_>) -> Outcome<Term<'_>> {
    node.keep();
    let (x, known) =
        (node.operand(0), |name, index| required(name, node.known_list(name, (0, index))?));
    let (image, block) =
        (shape_of(&known("image_shape", 1)?)?, shape_of(&known("block_shape", 2)?)?);
    let ([batch, depth, _], axes) = (x.dims()?, image.len());
    let volume = block.iter().fold(1, |all: usize, &size| all.saturating_mul(size));
    let list =
        |name, length, default| Outcome::Ok(shape_of(&list_or(&node, name, length, default)?)?);
    let (strides, dilations) = (list("strides", axes, 1)?, list("dilations", axes, 1)?);
    let pads = list("pads", 2 * axes, 0)?;
    let reach = |axis: usize| {
        let span = block.get(axis)?.checked_sub(1)?.checked_mul(dilations[axis])?.checked_add(1)?;
        let padded = (image[axis] + pads[axis]).checked_add(pads[axes + axis])?;
        let slack = padded.checked_sub(span)?;
        Some((slack.checked_div(strides[axis])? + 1, slack % strides[axis]))
    };
    let reaches: Option<(Shape, Shape)> = (0..axes).map(reach).collect();
    let Some((positions, extra)) = reaches.filter(|_| volume > 0) else {
        return invalid("its blocks do not fit its image");
    };
    let columns = x.reshape(&[&[batch * (depth / volume), volume], &*positions].concat());
    let entries = node.iota(volume);
    let filters = entries.unsqueeze(1).equal(entries).reshape(&[&[volume, 1], &*block].concat());
    let lists = [
        ("strides", &*strides),
        ("dilations", &dilations),
        ("low", &pads[..axes]),
        ("high", &pads[axes..]),
        ("extra", &extra),
    ];
    let attrs = lists.map(|(name, list)| (name, Attr::sizes(list)));
    let planes =
        columns.in_floats(|x| node.op(OpKind::ConvTranspose, &[x, filters.cast(x.elem())], attrs));
    Ok(planes.reshape(&[&[batch, depth / volume], &*image].concat()))
}
