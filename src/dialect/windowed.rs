//! Pooling, and how any window slides. The operand is `batch × channels × spatial...`, and each
//! list has an entry for each spatial axis.

use super::broadcasting::float_max;
use super::{
    AttrDef, AttrKind, Attrs, Cost, Elems, Inputs, OpDef, OpError, Part, Signature, TypedOp,
    VERIFIED,
};
use crate::tensor::window::{self, Slide};
use crate::tensor::{Shape, Tensor, Type, kernels};

pub(super) const fn spatial(name: &'static str) -> AttrDef<Vec<i64>> {
    AttrDef::list_of(name, AttrKind::PerSpatialAxis)
}

pub(crate) const WINDOW: AttrDef<Vec<i64>> = spatial("window");
pub(crate) const STRIDES: AttrDef<Vec<i64>> = spatial("strides").or(1);
pub(crate) const DILATIONS: AttrDef<Vec<i64>> = spatial("dilations").or(1);
pub(crate) const LOW: AttrDef<Vec<i64>> = spatial("low").or(0);
pub(crate) const HIGH: AttrDef<Vec<i64>> = spatial("high").or(0);
pub(crate) const CEIL: AttrDef<bool> = AttrDef::flag("ceil");
pub(crate) const COUNT_PADDING: AttrDef<bool> = AttrDef::flag("count_padding");

pub(super) const MAX_POOL: OpDef = OpDef::pure(
    "max_pool",
    &["x"],
    "The largest element of each `window` over the spatial axes, padding aside. With `ceil`, a \
     last window may overhang the padding, if it starts before the `high` padding does.",
)
.attrs(&[WINDOW.spec, STRIDES.spec, DILATIONS.spec, LOW.spec, HIGH.spec, CEIL.spec])
.infer(|op| infer_pool(op, Elems::Numbers))
.evaluate(|op, out| {
    let input = (op.operands[0], &*pool_slides(op.attrs, op.operands[0].ty()).expect(VERIFIED));
    if out.elem().is_float() {
        window::pool(out, input, f64::NEG_INFINITY, float_max, &|_| {});
    } else {
        window::pool(out, input, *out.elem().range().start(), i128::max, &|_| {});
    }
})
.cost(pool_cost);

pub(super) const AVERAGE_POOL: OpDef = OpDef::pure(
    "average_pool",
    &["x"],
    "The mean, otherwise as `max_pool`. With `count_padding`, the padding counts as zeros.",
)
.attrs(&[
    WINDOW.spec,
    STRIDES.spec,
    DILATIONS.spec,
    LOW.spec,
    HIGH.spec,
    CEIL.spec,
    COUNT_PADDING.spec,
])
.infer(|op| infer_pool(op, Elems::Floats))
.evaluate(|op, out| {
    let input = (op.operands[0], &*pool_slides(op.attrs, op.operands[0].ty()).expect(VERIFIED));
    let sizes = window::window_sizes(input.1, op.get(COUNT_PADDING));
    let divide = |sums: &mut [f64]| sums.iter_mut().zip(&sizes).for_each(|(sum, n)| *sum /= n);
    window::pool(out, input, 0.0, |a, b| a + b, &divide);
})
.cost(pool_cost);

const fn global_pool(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary)
        .infer(|op| {
            let x = image(op, Elems::Floats)?;
            with_spatial_sizes(x, x.shape()[1], x.shape()[2..].iter().map(|_| 1))
        })
        .cost(|op| Cost::per_element(op.operands[0], 1))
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
    slides(attrs, x, &spatial_list(attrs, WINDOW, x, 1)?)
}

/// How a window with no axis of size 0 moves over `x`.
pub(super) fn slides(attrs: &Attrs, x: &Type, window: &[usize]) -> Result<Vec<Slide>, OpError> {
    let list = |attr, least| spatial_list(attrs, attr, x, least);
    let (strides, dilations) = (list(STRIDES, 1)?, list(DILATIONS, 1)?);
    let (lows, highs) = (list(LOW, 0)?, list(HIGH, 0)?);
    let rounds_up = CEIL.try_read(attrs, Some(x))?;
    let slide = |(axis, &size): (usize, &usize)| {
        let (window, stride, dilation) = (window[axis], strides[axis], dilations[axis]);
        let (low, high) = (lows[axis], highs[axis]);
        let padded = (size + low).saturating_add(high);
        if i64::try_from(padded).is_err() {
            return Err(Type::too_large().into());
        }
        let span = (window - 1).saturating_mul(dilation).saturating_add(1);
        let overhang = if rounds_up { stride - 1 } else { 0 };
        let reach = (padded + overhang).checked_sub(span).filter(|_| i64::try_from(span).is_ok());
        let Some(reach) = reach else {
            return Err(Part::Operand(0).error(format!(
                "the window spans {span} entries, but axis {} has {padded} with its padding",
                axis + 2
            )));
        };
        let last = reach / stride;
        let starts_too_late = rounds_up && last * stride >= size + low;
        let count = last + usize::from(!starts_too_late);
        Ok(Slide { size, window, stride, dilation, low, high, count })
    };
    x.shape()[2..].iter().enumerate().map(slide).collect()
}

/// A list whose entries must be `least` or more.
pub(super) fn spatial_list(
    attrs: &Attrs,
    attr: AttrDef<Vec<i64>>,
    x: &Type,
    least: i64,
) -> Result<Shape, OpError> {
    let (name, entries) = (attr.name(), attr.try_read(attrs, Some(x))?);
    match entries.iter().position(|&entry| entry < least) {
        Some(index) => Err(Part::entry(name, index)
            .error(format!("each entry of `{name}` must be at least {least}"))),
        None => Ok(entries.into_iter().map(|entry| entry as usize).collect()),
    }
}

/// Operand 0, which must have a spatial axis.
pub(super) fn image<'a>(op: &'a Signature<'_>, elems: Elems) -> Result<&'a Type, OpError> {
    let x = op.operand(0, elems)?;
    if x.rank() < 3 {
        return Err(Part::Operand(0).error(format!(
            "`{}` needs a batch, channels and at least one spatial axis, but this is {x}",
            op.name
        )));
    }
    Ok(x)
}

pub(super) fn with_spatial_sizes(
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

/// Padding is never visited, so a window costs no more than a whole channel.
fn pool_cost(op: &TypedOp<'_>) -> Cost {
    let sizes = op.get(WINDOW).into_iter().zip(&op.operands[0].shape()[2..]);
    Cost::per_element(op.result(), sizes.map(|(window, &size)| size.min(window as usize)).product())
}

fn reduce_channels(
    op: &Inputs<'_>,
    out: &mut Tensor,
    start: f64,
    fold: impl Fn(f64, f64) -> f64 + Sync,
    finish: fn(f64, usize) -> f64,
) {
    let spatial_axes: Shape = (2..out.ty().rank()).collect();
    kernels::reduce(out, (op.operands[0], &spatial_axes), start, fold, finish);
}
