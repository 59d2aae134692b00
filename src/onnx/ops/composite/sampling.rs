//! Sampling an image at coordinates that run from -1 to 1 along each spatial axis. A point lists
//! its coordinates from the last axis to the first.

use super::{Composer, Outcome, Term, invalid, no_equivalent, required};
use crate::ir::{ElemType, OpKind};
use crate::onnx::tensors::shape_of;

/// The most pixels that one sample may read: those of a cubic filter in three dimensions.
const MAX_TAPS: usize = 64;

/// For every point, one of the pixels that it reads.
#[derive(Clone, Copy)]
struct Tap<'c> {
    offset: Term<'c>,
    weight: Term<'c>,
    /// None if the padding repeats pixels.
    is_inside: Option<Term<'c>>,
}

/// The ops are many, and slower than a runtime's one kernel, so the node is kept.
pub(super) fn grid_sample(node: Composer<'_>) -> Outcome<Term<'_>> {
    node.keep();
    let [x, grid] = node.operands();
    let (([batch, channels], sizes), (_, mut points)) =
        (x.leading_dims()?, grid.leading_dims::<1>()?);
    if points.pop() != Some(sizes.len()) || sizes.is_empty() || sizes.contains(&0) {
        return invalid(format!("{} holds no points of {}", grid.ty(), x.ty()));
    }
    let count = points.iter().product();
    let grid = grid.widened().reshape(&[batch, count, sizes.len()]);
    let mut taps: Vec<Tap<'_>> = Vec::new();
    for (axis, &size) in sizes.iter().enumerate() {
        let place = sizes.len() - 1 - axis;
        let coordinate = grid.slice(2, place..place + 1).reshape(&[batch, count]);
        let along = taps_along(node, coordinate, size as f64)?;
        if taps.len() * along.len() > MAX_TAPS {
            return no_equivalent(format!("each sample reads more than {MAX_TAPS} pixels"));
        }
        let pairs = taps.iter().flat_map(|outer| along.iter().map(move |inner| (outer, inner)));
        let combined = pairs.map(|(outer, inner)| Tap {
            offset: outer.offset * size as f64 + inner.offset,
            weight: outer.weight * inner.weight,
            is_inside: outer.is_inside.zip(inner.is_inside).map(|(a, b)| a & b),
        });
        taps = if axis == 0 { along.clone() } else { combined.collect() };
    }
    let samples = x.reshape(&[batch, channels, sizes.iter().product()]).in_floats(|planes| {
        let pixels = planes.move_axis(1, 2);
        let shares = taps.iter().map(|tap| {
            let share =
                pixels.gather_rows(tap.offset) * tap.weight.cast(pixels.elem()).unsqueeze(2);
            tap.is_inside.map_or(share, |is_inside| is_inside.unsqueeze(2).select(share, 0.0))
        });
        shares.reduce(|sum, share| sum + share).unwrap_or(pixels).move_axis(2, 1)
    });
    Ok(samples.reshape(&[&[batch, channels], &*points].concat()))
}

fn taps_along<'c>(node: Composer<'c>, coordinate: Term<'c>, size: f64) -> Outcome<Vec<Tap<'c>>> {
    let (aligns_corners, last) = (node.flag("align_corners")?, size - 1.0);
    let at = match aligns_corners {
        true => (coordinate + 1.0) / 2.0 * last,
        false => ((coordinate + 1.0) * size - 1.0) / 2.0,
    };
    let below = at.unary(OpKind::Floor);
    let (t, rest) = (at - below, below + 1.0 - at);
    // Keys' cubic with a = -0.75, within one pixel and beyond it.
    let near = |t: Term<'c>| (t * 1.25 - 2.25) * t * t + 1.0;
    let far = |t: Term<'c>, rest: Term<'c>| t * rest * rest * -0.75;
    let (first, weights) =
        match node.word("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])? {
            "nearest" => (at.unary(OpKind::Round), vec![node.filled(at.elem(), &at.shape(), 1.0)]),
            "linear" | "bilinear" => (below, vec![rest, t]),
            _ => (below - 1.0, vec![far(t, rest), near(t), near(rest), far(rest, t)]),
        };
    let padding = node.word("padding_mode", &["zeros", "border", "reflection"])?;
    // Clamped, so that the steps below cannot wrap.
    let first = first.max(-1e15).min(1e15).cast(ElemType::I64);
    let tap = |(step, weight): (usize, Term<'c>)| {
        let entry = first + step as f64;
        let offset = match padding {
            "reflection" if aligns_corners => -(entry % (2.0 * last).max(1.0) - last).abs() + last,
            "reflection" => (entry % (2.0 * size)).min((-entry - 1.0) % (2.0 * size)),
            _ => entry.max(0.0).min(last),
        };
        Tap { offset, weight, is_inside: (padding == "zeros").then(|| offset.equal(entry)) }
    };
    Ok(weights.into_iter().enumerate().map(tap).collect())
}

pub(super) fn affine_grid(node: Composer<'_>) -> Outcome<Term<'_>> {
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
