//! Convolution and pooling. Their operand is `batch × channels × spatial...`, and each of their
//! lists has an entry for each spatial axis.

use super::broadcasting::float_max;
use super::{AttrDef, AttrKind, Attrs, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::window::{self, Convolution, Slide};
use crate::tensor::{Shape, Tensor, Type, kernels};

const WINDOW: AttrDef = AttrDef::required("window", AttrKind::PerSpatialAxis);
const STRIDES: AttrDef = AttrDef::optional("strides", AttrKind::PerSpatialAxis);
const DILATIONS: AttrDef = AttrDef::optional("dilations", AttrKind::PerSpatialAxis);
const LOW: AttrDef = AttrDef::optional("low", AttrKind::PerSpatialAxis);
const HIGH: AttrDef = AttrDef::optional("high", AttrKind::PerSpatialAxis);
const CEIL: AttrDef = AttrDef::flag("ceil");

pub(super) const CONV: OpDef = OpDef::new(
    "conv",
    &["x", "w", "bias?"],
    "Convolves `x` (batch, channels, spatial axes) with `w` (filters, channels of one of the \
     `groups`, window). Each spatial axis is first padded with `low` and `high` zeros.",
)
.attrs(&[STRIDES, DILATIONS, LOW, HIGH, AttrDef::optional("groups", AttrKind::Int)])
.heavy()
.infer(infer_conv)
.evaluate(evaluate_conv);

pub(super) const MAX_POOL: OpDef = OpDef::new(
    "max_pool",
    &["x"],
    "The largest element of each `window` over the spatial axes, padding aside. With `ceil`, a \
     last window may overhang the padding, if it starts before the `high` padding does.",
)
.attrs(&[WINDOW, STRIDES, DILATIONS, LOW, HIGH, CEIL])
.infer(|op| infer_pool(op, Elems::Numbers))
.evaluate(|op, out| {
    let input = (op.operands[0], &*pool_slides(op.attrs, op.operands[0].ty())?);
    if out.elem().is_float() {
        window::pool(out, input, f64::NEG_INFINITY, float_max, |largest, _, _| largest);
    } else {
        window::pool(out, input, *out.elem().range().start(), i128::max, |largest, _, _| largest);
    }
    Ok(())
});

pub(super) const AVERAGE_POOL: OpDef = OpDef::new(
    "average_pool",
    &["x"],
    "The mean, otherwise as `max_pool`. With `count_padding`, the padding counts as zeros.",
)
.attrs(&[WINDOW, STRIDES, DILATIONS, LOW, HIGH, CEIL, AttrDef::flag("count_padding")])
.infer(|op| infer_pool(op, Elems::Floats))
.evaluate(|op, out| {
    let input = (op.operands[0], &*pool_slides(op.attrs, op.operands[0].ty())?);
    let counts_padding = op.attrs.has("count_padding");
    let mean = |sum, inside, padded| sum / if counts_padding { padded } else { inside };
    window::pool(out, input, 0.0, |a, b| a + b, mean);
    Ok(())
});

const fn global_pool(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::new(name, &["x"], summary).infer(|op| {
        let x = image(op, Elems::Floats)?;
        with_spatial_sizes(x, x.shape()[1], x.shape()[2..].iter().map(|_| 1))
    })
}

pub(super) const GLOBAL_MAX_POOL: OpDef = global_pool(
    "global_max_pool",
    "The largest element of each channel. The spatial axes stay, with size 1.",
)
.evaluate(|op, out| reduce_channels(op, out, f64::NEG_INFINITY, float_max, |largest, _| largest));

pub(super) const GLOBAL_AVERAGE_POOL: OpDef =
    global_pool("global_average_pool", "The mean, otherwise as `global_max_pool`.").evaluate(
        |op, out| reduce_channels(op, out, 0.0, |a, b| a + b, |sum, count| sum / count as f64),
    );

/// How the window of a pool moves over `x`.
pub(crate) fn pool_slides(attrs: &Attrs, x: &Type) -> Result<Vec<Slide>, OpError> {
    slides(attrs, x, &spatial_list(attrs, "window", x, 1)?)
}

/// How a window with no axis of size 0 moves over `x`.
fn slides(attrs: &Attrs, x: &Type, window: &[usize]) -> Result<Vec<Slide>, OpError> {
    let list = |name, least| spatial_list(attrs, name, x, least);
    let (strides, dilations) = (list("strides", 1)?, list("dilations", 1)?);
    let (lows, highs) = (list("low", 0)?, list("high", 0)?);
    let slide = |(axis, &size): (usize, &usize)| {
        let (window, stride, dilation) = (window[axis], strides[axis], dilations[axis]);
        let (low, high) = (lows[axis], highs[axis]);
        let padded = (size + low).saturating_add(high);
        if i64::try_from(padded).is_err() {
            return Err(Type::too_large().into());
        }
        let span = (window - 1).saturating_mul(dilation).saturating_add(1);
        let overhang = if attrs.has("ceil") { stride - 1 } else { 0 };
        let reach = (padded + overhang).checked_sub(span).filter(|_| i64::try_from(span).is_ok());
        let Some(reach) = reach else {
            return Err(Part::Operand(0).error(format!(
                "the window spans {span} entries, but axis {} has {padded} with its padding",
                axis + 2
            )));
        };
        let last = reach / stride;
        let starts_too_late = attrs.has("ceil") && last * stride >= size + low;
        let count = last + usize::from(!starts_too_late);
        Ok(Slide { size, window, stride, dilation, low, high, count })
    };
    x.shape()[2..].iter().enumerate().map(slide).collect()
}

/// A list whose entries must be `least` or more, and are all `least` when it is absent.
fn spatial_list(attrs: &Attrs, name: &str, x: &Type, least: i64) -> Result<Shape, OpError> {
    let entries = attrs.per_axis(name, x.rank() - 2, least).map_err(|error| OpError {
        message: format!("{}, those after the batch and the channels", error.message),
        ..error
    })?;
    match entries.iter().position(|&entry| entry < least) {
        Some(index) => Err(Part::entry(name, index)
            .error(format!("each entry of `{name}` must be at least {least}"))),
        None => Ok(entries.into_iter().map(|entry| entry as usize).collect()),
    }
}

/// Operand 0, which must have a spatial axis.
fn image<'a>(op: &'a Signature<'_>, elems: Elems) -> Result<&'a Type, OpError> {
    let x = op.operand(0, elems)?;
    if x.rank() < 3 {
        return Err(Part::Operand(0).error(format!(
            "`{}` needs a batch, channels and at least one spatial axis, but this is {x}",
            op.name
        )));
    }
    Ok(x)
}

fn with_spatial_sizes(
    x: &Type,
    channels: usize,
    sizes: impl Iterator<Item = usize>,
) -> Result<Type, OpError> {
    let shape: Shape = [x.shape()[0], channels].into_iter().chain(sizes).collect();
    Ok(Type::new(x.elem(), &shape)?)
}

fn infer_pool(op: &Signature<'_>, elems: Elems) -> Result<Type, OpError> {
    let x = image(op, elems)?;
    with_spatial_sizes(x, x.shape()[1], pool_slides(op.attrs, x)?.iter().map(|slide| slide.count))
}

fn groups(attrs: &Attrs) -> Result<usize, OpError> {
    let groups = usize::try_from(attrs.int("groups").unwrap_or(1)).ok().filter(|&count| count > 0);
    groups.ok_or_else(|| Part::attr("groups").error("`groups` must be at least 1"))
}

fn infer_conv(op: &Signature<'_>) -> Result<Type, OpError> {
    op.shared_elem(0..op.operands.len(), Elems::Floats)?;
    let (x, w, groups) = (image(op, Elems::Floats)?, op.operands[1], groups(op.attrs)?);
    let mismatch =
        |why: &str| Part::Operand(1).error(format!("cannot convolve {x} with {w}: {why}"));
    if w.rank() != x.rank() {
        return Err(mismatch("their ranks differ"));
    }
    let (filters, channels, window) = (w.shape()[0], w.shape()[1], &w.shape()[2..]);
    if window.contains(&0) {
        return Err(mismatch("the window is empty"));
    } else if channels.checked_mul(groups) != Some(x.shape()[1]) {
        let has = x.shape()[1];
        return Err(mismatch(&format!("the channels are {has}, not {groups} × {channels}")));
    } else if !filters.is_multiple_of(groups) {
        return Err(mismatch(&format!("the filters do not divide into {groups} groups")));
    }
    if let Some(bias) = op.operands.get(2).filter(|bias| bias.shape() != [filters]) {
        return Err(
            Part::Operand(2).error(format!("the bias must have shape [{filters}], but is {bias}"))
        );
    }
    with_spatial_sizes(x, filters, slides(op.attrs, x, window)?.iter().map(|slide| slide.count))
}

fn evaluate_conv(op: &Inputs<'_>, out: &mut Tensor) -> Result<(), OpError> {
    let (x, w, groups) = (op.operands[0], op.operands[1], groups(op.attrs)?);
    let (batch, filters, positions) = out.ty().around_axis(1);
    if let Some(bias) = op.operands.get(2) {
        kernels::take(out, bias, (0..).map(|index| index / positions % filters));
    }
    let slides = &slides(op.attrs, x.ty(), &w.shape()[2..])?;
    let (channels, filters) = (w.shape()[1], filters / groups);
    window::convolve(out, x, w, &Convolution { slides, batch, groups, channels, filters });
    Ok(())
}

fn reduce_channels(
    op: &Inputs<'_>,
    out: &mut Tensor,
    start: f64,
    fold: fn(f64, f64) -> f64,
    finish: fn(f64, usize) -> f64,
) -> Result<(), OpError> {
    let spatial_axes: Shape = (2..out.ty().rank()).collect();
    kernels::reduce(out, (op.operands[0], &spatial_axes), start, fold, finish);
    Ok(())
}
