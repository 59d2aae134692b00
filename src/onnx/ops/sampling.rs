//! `GridSample`, and the grids that it reads.

use super::composer::{Composer, Term};
use super::emitter::{Emitted, Emitter, Op};
use super::node::flag_if;
use super::refusal::{Outcome, invalid, required};
use crate::dialect::sampling::{ALIGN_CORNERS, MODE, PADDING};
use crate::ir::{Attr, OpKind};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::shape_of;

/// Before this opset an image has two spatial axes, and the modes are `bilinear` and `bicubic`.
const ANY_RANK_SINCE: i64 = 20;

pub(super) fn import_grid_sample(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [x, grid] = node.operands();
    let mode = node.word("mode", &["linear", "nearest", "cubic", "bilinear", "bicubic"])?;
    let padding = node.word("padding_mode", &["zeros", "border", "reflection"])?;
    let attrs = [("mode", mode.trim_start_matches("bi")), ("padding", padding)];
    let attrs = attrs.map(|(name, word)| (name, Attr::string(word))).into_iter();
    let attrs = attrs.chain(flag_if("align_corners", node.flag("align_corners")?));
    let sample = |x| node.op(OpKind::GridSample, &[x, grid], attrs);
    Ok(if x.elem().is_float() { sample(x) } else { x.in_floats(sample) })
}

pub(super) fn export_grid_sample(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.result.rank() != 4 {
        out.need(ANY_RANK_SINCE, "GridSample on other than two spatial axes");
    }
    let prefix = if out.opset < ANY_RANK_SINCE && op.get(MODE) != "nearest" { "bi" } else { "" };
    let attributes = [
        Attribute::string("mode", &format!("{prefix}{}", op.get(MODE))),
        Attribute::string("padding_mode", op.get(PADDING)),
        Attribute::int("align_corners", op.get(ALIGN_CORNERS).into()),
    ];
    // Each of the two has an element type of its own.
    let [x, grid] = [op.x(), op.inputs[1]].map(|input| out.widen(op.op_type, &[input]));
    let samples = out.node(op.op_type, &[&x?[0], &grid?[0]], attributes);
    Ok(out.cast(&samples, op.x().elem))
}

pub(super) fn import_affine_grid(node: Composer<'_>) -> Outcome<Term<'_>> {
    let theta = node.operand(0).widened();
    let shape = shape_of(&required("size", node.known_list("size", (0, 1))?)?)?;
    let ([batch, axes, _], aligns_corners) = (theta.dims()?, node.flag("align_corners")?);
    if shape.len() != axes + 2 {
        return invalid(format!("`size` does not fit {}", node.operand(0).ty()));
    }
    let one_point = [&[batch], &*vec![1; axes], &[axes]].concat();
    let column = |index: usize| theta.slice(2, index..index + 1).reshape(&one_point);
    let grid = shape[2..].iter().enumerate().fold(column(axes), |grid, (axis, &size)| {
        let coordinates = node.table(theta.elem(), size, |at| match aligns_corners {
            true => 2.0 * at as f64 / (size - 1).max(1) as f64 - 1.0,
            false => (2.0 * at as f64 + 1.0) / size as f64 - 1.0,
        });
        grid + coordinates.along(1 + axis, axes + 2) * column(axes - 1 - axis)
    });
    Ok(grid.cast(node.operand(0).elem()))
}
