//! `grid_sample`, which reads an image at points that are known only at run time.

use super::resampling::radius;
use super::windowed::{image, with_spatial_sizes};
use super::{AttrDef, Cost, Elems, Inputs, OpDef, Part};
use crate::tensor::resample::{Filter, Taps, copy_of};
use crate::tensor::{ElemType, Tensor};

pub(crate) const MODE: AttrDef<&str> = AttrDef::word("mode", &["linear", "nearest", "cubic"]);
pub(crate) const PADDING: AttrDef<&str> =
    AttrDef::word("padding", &["zeros", "border", "reflection"]);
pub(crate) const ALIGN_CORNERS: AttrDef<bool> = AttrDef::flag("align_corners");

/// A point reads up to 4 pixels along each, so more would take a time that no size accounts for.
const MAX_SPATIAL_AXES: usize = 4;

pub(super) const GRID_SAMPLE: OpDef = OpDef::pure(
    "grid_sample",
    &["x", "grid"],
    "Interpolates `x` (batch, channels, spatial axes) at the points of `grid` (batch, spatial axes, \
     coordinates). A point lists its coordinates from the last axis to the first. -1 and 1 are the \
     edges of `x`, or with `align_corners` the centres of its outer pixels.",
)
.attrs(&[MODE.spec, PADDING.spec, ALIGN_CORNERS.spec])
.infer(|op| {
    let (x, grid) = (image(op, Elems::Floats)?, op.operand(1, Elems::Floats)?);
    let axes = x.rank() - 2;
    if axes > MAX_SPATIAL_AXES || x.shape()[2..].contains(&0) {
        let why = format!("{x} must have {MAX_SPATIAL_AXES} spatial axes at most, and none empty");
        return Err(Part::Operand(0).error(why));
    }
    match grid.shape() {
        [batch, sizes @ .., length] if [*batch, sizes.len(), *length] == [x.shape()[0], axes, axes] => {
            with_spatial_sizes(x, x.shape()[1], sizes.iter().copied())
        }
        _ => Err(Part::Operand(1).error(format!(
            "{grid} must have the batch and the rank of {x}, and a last axis of size {axes}"
        ))),
    }
})
.evaluate(evaluate)
.cost(|op| {
    let taps = (2 * radius(op.get(MODE))).max(1).pow(op.result().rank() as u32 - 2);
    Cost::per_element(op.result(), 2 * taps).heavy()
});

fn evaluate(op: &Inputs<'_>, out: &mut Tensor) {
    let (x, grid, sampler) = (op.operands[0], op.operands[1], Sampler::of(op));
    let ((batch, channels, points), sizes) = (out.ty().around_axis(1), &x.shape()[2..]);
    let plane: usize = sizes.iter().product();
    for point in 0..batch * points {
        let mut taps = copy_of(0);
        for (axis, &size) in sizes.iter().enumerate() {
            let along = sampler.taps(grid.get((point + 1) * sizes.len() - 1 - axis), size);
            let within = |(offset, weight): (usize, f64)| {
                along.iter().map(move |(entry, share)| (offset * size + entry, weight * share))
            };
            taps = taps.into_iter().flat_map(within).collect();
        }
        for channel in (point / points * channels..).take(channels) {
            let shares =
                taps.iter().map(|(at, weight)| weight * x.get::<f64>(channel * plane + at));
            out.set(channel * points + point % points, shares.fold(0.0, |sum, share| sum + share));
        }
    }
}

struct Sampler {
    filter: Filter,
    padding: &'static str,
    aligns_corners: bool,
    /// Whether a position is rounded to `f32`, which decides ties.
    is_single: bool,
}

impl Sampler {
    fn of(op: &Inputs<'_>) -> Self {
        Self {
            filter: Filter { radius: radius(op.get(MODE)), cubic_a: -0.75, stretch: 1.0 },
            padding: op.get(PADDING),
            aligns_corners: op.get(ALIGN_CORNERS),
            is_single: op.operands[1].elem() != ElemType::F64,
        }
    }

    /// What a coordinate reads along an axis. NaN counts as far below the axis.
    fn taps(&self, coordinate: f64, size: usize) -> Taps {
        const FAR: f64 = 1e15;
        let rounded = |number: f64| if self.is_single { f64::from(number as f32) } else { number };
        let (shifted, last) = (rounded(coordinate + 1.0), size as i64 - 1);
        let at = match self.aligns_corners {
            true => rounded(shifted / 2.0 * last as f64),
            false => rounded(rounded(shifted * size as f64) - 1.0) / 2.0,
        };
        let at = if at.is_nan() { -FAR } else { at.clamp(-FAR, FAR) };
        let place = |entry: i64| match self.padding {
            "zeros" => (0..=last).contains(&entry).then_some(entry as usize),
            "border" => Some(entry.clamp(0, last) as usize),
            // The mirror is on the centre of the outer pixel, or on its edge.
            _ => {
                let edge = i64::from(!self.aligns_corners);
                let period = (2 * (last + edge)).max(1);
                Some(entry.rem_euclid(period).min((-entry - edge).rem_euclid(period)) as usize)
            }
        };
        match self.filter.radius {
            0 => place(at.round_ties_even() as i64).map(copy_of).unwrap_or_default(),
            _ => self.filter.taps(at, place),
        }
    }
}
