//! `resize`. Its attributes have the meanings of ONNX's, and like ONNX Runtime it works out
//! coordinates in `f32`, which decides how ties round.

use super::rearranging::{SHAPE, VALUE, resized, sizes};
use super::{Attr, AttrDef, Cost, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::resample::{self, Filter, Taps};
use crate::tensor::{ElemType, Number, Type, allocation};

pub(crate) const CROP: &str = "tf_crop_and_resize";

pub(crate) const SCALES: AttrDef<Option<Vec<f32>>> = AttrDef::floats("scales");
pub(crate) const MODE: AttrDef<&str> = AttrDef::word("mode", &["nearest", "linear", "cubic"]);
pub(crate) const COORDINATES: AttrDef<&str> = AttrDef::word(
    "coordinates",
    &[
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        CROP,
    ],
);
pub(crate) const ROUNDING: AttrDef<&str> =
    AttrDef::word("rounding", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]);
pub(crate) const CUBIC_A: AttrDef<f64> = AttrDef::float("cubic_a").held_as(ElemType::F32).or(-0.75);
pub(crate) const ANTIALIAS: AttrDef<bool> = AttrDef::flag("antialias");
pub(crate) const EXCLUDE_OUTSIDE: AttrDef<bool> = AttrDef::flag("exclude_outside");
pub(crate) const ROI: AttrDef<Option<Vec<f32>>> = AttrDef::floats("roi");

pub(super) const RESIZE: OpDef = OpDef::pure(
    "resize",
    &["x"],
    "Resamples to `shape`, as ONNX's `Resize` does. Each of `scales` is by default the ratio of the \
     two sizes. A crop takes the starts and then the ends in `roi`, and has `value` outside `x`.",
)
.attrs(&[
    SHAPE.spec,
    SCALES.spec,
    MODE.spec,
    COORDINATES.spec,
    ROUNDING.spec,
    CUBIC_A.spec,
    ANTIALIAS.spec,
    EXCLUDE_OUTSIDE.spec,
    ROI.spec,
    VALUE.spec,
])
.infer(infer_resize)
.evaluate(|op, out| {
    let (x, filler) = (op.operands[0], op.get(VALUE));
    let axes: Vec<_> = (0..x.ty().rank()).map(|axis| taps(op, axis, out.shape())).collect();
    match op.get(MODE) {
        "nearest" => resample::pick(out, x, &axes, filler),
        _ => resample::interpolate(out, x, &axes, f64::decode(x.elem(), filler)),
    }
})
.cost(|op| {
    let (x, result) = (op.operands[0], op.result());
    let axes = x.shape().iter().zip(result.shape()).filter(|(from, to)| from != to).count();
    // Antialiasing widens the filter until it meets every element.
    let reads_all = op.get(ANTIALIAS) && x.element_count() > result.element_count();
    let flops = (4 * radius(op.get(MODE)) * axes).max(1);
    Cost::per_element(if reads_all { x } else { result }, flops)
})
.resizes(|op, resize| {
    let attrs = op.attrs_with(SHAPE, Attr::sizes(&resized(op.result(), resize)));
    attrs.filtered(|name| name != SCALES.name())
});

/// The scale of an axis for which none is written.
pub(crate) fn size_ratio(from: usize, to: usize) -> f32 {
    if from == to { 1.0 } else { to as f32 / from as f32 }
}

/// How many entries the filter of a mode reaches to either side.
pub(super) fn radius(mode: &str) -> usize {
    match mode {
        "linear" => 1,
        "cubic" => 2,
        _ => 0,
    }
}

fn infer_resize(op: &Signature<'_>) -> Result<Type, OpError> {
    let x =
        op.operand(0, if op.get(MODE)? == "nearest" { Elems::Numbers } else { Elems::Floats })?;
    let shape = sizes(&op.get(SHAPE)?, None)?;
    let axes = || x.shape().iter().copied().zip(shape.iter().copied());
    if x.rank() == 0 {
        return Err(Part::Operand(0).error("a scalar has no axis to resize"));
    } else if shape.len() != x.rank() || axes().any(|(from, to)| from == 0 && to > 0) {
        return Err(SHAPE.error(format!("cannot resize {x} to {shape:?}")));
    }
    if let Some(scales) = op.get(SCALES)? {
        let gives_size = |((from, to), &scale): ((usize, usize), &f32)| {
            let size = from as f32 * scale;
            scale > 0.0 && [size.floor(), size.round()].contains(&(to as f32))
        };
        if scales.len() != x.rank() || !axes().zip(&scales).all(gives_size) {
            return Err(SCALES.error(format!("`scales` does not take {x} to {shape:?}")));
        }
    }
    match (op.get(COORDINATES)? == CROP, op.get(ROI)?) {
        (true, Some(roi)) if roi.len() == 2 * x.rank() => {}
        (false, None) => {}
        (true, _) => return Err(COORDINATES.error("a crop needs `roi`, with two entries an axis")),
        (false, _) => return Err(Part::attr(ROI.name()).error("only a crop takes `roi`")),
    }
    Ok(Type::new(x.elem(), &shape)?)
}

/// What each entry of the result reads along one axis.
fn taps(op: &Inputs<'_>, axis: usize, result: &[usize]) -> Vec<Taps> {
    let (shape, coordinates) = (op.operands[0].shape(), op.get(COORDINATES));
    let (size, length, rounding) = (shape[axis], result[axis], op.get(ROUNDING));
    // ONNX Runtime copies a tensor whose shape stays, whatever the scales.
    let scales = op.get(SCALES).filter(|_| shape != result);
    let scale = scales.map_or(size_ratio(size, length), |scales| scales[axis]);
    let crop = op.get(ROI).map(|roi| (roi[axis], roi[shape.len() + axis]));
    if scale == 1.0 && crop.is_none_or(|crop| crop == (0.0, 1.0)) {
        return allocation::collect((0..length).map(resample::copy_of));
    }
    let filter = Filter {
        radius: radius(op.get(MODE)),
        cubic_a: op.get(CUBIC_A),
        stretch: if op.get(ANTIALIAS) { 1.0 / f64::from(scale.min(1.0)) } else { 1.0 },
    };
    let excludes_outside = op.get(EXCLUDE_OUTSIDE);
    let place = |entry: i64| {
        let nearest = entry.clamp(0, size as i64 - 1);
        (nearest == entry || !excludes_outside).then_some(nearest as usize)
    };
    let (last, steps) = (size as f32 - 1.0, length as f32 - 1.0);
    let source = |at: f32| match (coordinates, crop) {
        (_, Some((start, end))) if length == 1 => 0.5 * (start + end) * last,
        (_, Some((start, end))) => start * last + at * (end - start) * last / steps,
        ("align_corners" | "pytorch_half_pixel", _) if length == 1 => 0.0,
        ("align_corners", _) => at * last / steps,
        ("asymmetric", _) => at / scale,
        ("tf_half_pixel_for_nn", _) => (at + 0.5) / scale,
        ("half_pixel_symmetric", _) => {
            let offset = size as f32 / 2.0 * (1.0 - length as f32 / (scale * size as f32));
            offset + (at + 0.5) / scale - 0.5
        }
        _ => (at + 0.5) / scale - 0.5,
    };
    let taps_at = |at: f32| match filter.radius {
        _ if crop.is_some() && !(0.0..=last).contains(&at) => Taps::new(),
        0 => resample::copy_of((rounded(rounding, at) as usize).min(size - 1)),
        _ => normalized(filter.taps(at.into(), place)),
    };
    allocation::collect((0..length).map(|at| taps_at(source(at as f32))))
}

fn rounded(rounding: &str, at: f32) -> f32 {
    match rounding {
        "floor" => at.floor(),
        "ceil" => at.ceil(),
        "round_prefer_floor" if at.fract() == 0.5 => at.floor(),
        _ => at.round(),
    }
}

/// With weights that sum to 1.
fn normalized(mut taps: Taps) -> Taps {
    let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
    taps.iter_mut().for_each(|(_, weight)| *weight /= total);
    taps
}
