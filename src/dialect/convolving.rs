//! Convolution, and its transpose.

use super::windowed::{
    DILATIONS, HIGH, LOW, STRIDES, image, slides, spatial, spatial_list, with_spatial_sizes,
};
use super::{
    AttrDef, AttrSpec, Attrs, Cost, Elems, Inputs, OpDef, OpError, Part, Signature, TypedOp,
    VERIFIED,
};
use crate::tensor::products::{Convolution, convolve};
use crate::tensor::window::Slide;
use crate::tensor::{Strided, Tensor, Type, kernels};

pub(crate) const GROUPS: AttrDef<i64> = AttrDef::int("groups").or(1);
pub(crate) const EXTRA: AttrDef<Vec<i64>> = spatial("extra").or(0);

pub(super) const CONV_ATTRS: &[AttrSpec] =
    &[STRIDES.spec, DILATIONS.spec, LOW.spec, HIGH.spec, GROUPS.spec];

pub(super) const CONV: OpDef = OpDef::pure(
    "conv",
    &["x", "w", "bias?"],
    "Convolves `x` (batch, channels, spatial axes) with `w` (filters, channels of one of the \
     `groups`, window). Each spatial axis is first padded with `low` and `high` zeros.",
)
.attrs(CONV_ATTRS)
.infer(|op| {
    op.shared_elem(0..op.operands.len(), Elems::Floats)?;
    with_bias(op, convolved_type(op)?)
})
.evaluate(|op, out| {
    fill_with_bias(op, out);
    add_convolution(op.attrs, out, op.operands[0], op.operands[1]);
})
.cost(|op| filter_cost(op, op.result()));

pub(super) const CONV_TRANSPOSE: OpDef = OpDef::pure(
    "conv_transpose",
    &["x", "w", "bias?"],
    "The transpose of `conv`: each element of `x` adds a window of `w` (channels, filters of one of \
     the `groups`, window) to the result. Each spatial axis gains `extra` entries at its end, and \
     then loses `low` and `high`.",
)
.attrs(&[STRIDES.spec, DILATIONS.spec, LOW.spec, HIGH.spec, EXTRA.spec, GROUPS.spec])
.infer(|op| {
    op.shared_elem(0..op.operands.len(), Elems::Floats)?;
    let (x, w, groups) = operands(op)?;
    if w.shape()[0] != x.shape()[1] {
        let (has, needs) = (x.shape()[1], w.shape()[0]);
        return Err(mismatch(op, &format!("the channels are {has}, not {needs}")));
    } else if !w.shape()[0].is_multiple_of(groups) {
        return Err(mismatch(op, &format!("the channels do not divide into {groups} groups")));
    }
    let sizes = transposed_slides(op.attrs, x, w)?.into_iter().map(|slide| slide.size);
    with_bias(op, with_spatial_sizes(x, w.shape()[1].saturating_mul(groups), sizes)?)
})
.evaluate(|op, out| {
    fill_with_bias(op, out);
    let (x, w, groups) = (op.operands[0], op.operands[1], op.get(GROUPS) as usize);
    let slides = &transposed_slides(op.attrs, x.ty(), w.ty()).expect(VERIFIED);
    let (channels, filters) = (w.shape()[0] / groups, w.shape()[1]);
    let sizes = Convolution { slides, groups, channels, filters, is_transposed: true };
    convolve(out, x, w, &sizes);
})
.cost(|op| filter_cost(op, op.operands[0]));

/// A multiply-add with one row of `w`, for each element of `ty`.
pub(super) fn filter_cost(op: &TypedOp<'_>, ty: &Type) -> Cost {
    let (_, _, row) = op.operands[1].around_axis(0);
    Cost::per_element(ty, 2 * row).heavy()
}

fn mismatch(op: &Signature<'_>, why: &str) -> OpError {
    let (x, w) = (op.operands[0], op.operands[1]);
    Part::Operand(1).error(format!("cannot convolve {x} with {w}: {why}"))
}

/// `x`, `w` and the number of groups, checked as far as both directions agree.
fn operands<'a>(op: &'a Signature<'_>) -> Result<(&'a Type, &'a Type, usize), OpError> {
    let (x, w) = (image(op, Elems::Any)?, op.operands[1]);
    let groups = usize::try_from(op.get(GROUPS)?).ok().filter(|&count| count > 0);
    let groups = groups.ok_or_else(|| GROUPS.error("`groups` must be at least 1"))?;
    if w.rank() != x.rank() {
        return Err(mismatch(op, "their ranks differ"));
    } else if w.shape()[2..].contains(&0) {
        return Err(mismatch(op, "the window is empty"));
    }
    Ok((x, w, groups))
}

/// The type of the convolution of the first two operands, with the elements of the first.
pub(super) fn convolved_type(op: &Signature<'_>) -> Result<Type, OpError> {
    let (x, w, groups) = operands(op)?;
    let (filters, channels, window) = (w.shape()[0], w.shape()[1], &w.shape()[2..]);
    if channels.checked_mul(groups) != Some(x.shape()[1]) {
        let has = x.shape()[1];
        return Err(mismatch(op, &format!("the channels are {has}, not {groups} × {channels}")));
    } else if !filters.is_multiple_of(groups) {
        return Err(mismatch(op, &format!("the filters do not divide into {groups} groups")));
    }
    with_spatial_sizes(x, filters, slides(op.attrs, x, window)?.iter().map(|slide| slide.count))
}

/// Gives `result`, if any bias has an entry for each of its channels.
fn with_bias(op: &Signature<'_>, result: Type) -> Result<Type, OpError> {
    let filters = result.shape()[1];
    match op.operands.get(2).filter(|bias| bias.shape() != [filters]) {
        Some(bias) => {
            Err(Part::Operand(2)
                .error(format!("the bias must have shape [{filters}], but is {bias}")))
        }
        None => Ok(result),
    }
}

fn fill_with_bias(op: &Inputs<'_>, out: &mut Tensor) {
    if let Some(bias) = op.operands.get(2) {
        let (batch, filters, positions) = out.ty().around_axis(1);
        let offsets = Strided::over(&[filters, 1]).broadcast_to(&[batch, filters, positions]);
        kernels::copy_strided(out, bias, offsets);
    }
}

pub(super) fn add_convolution(attrs: &Attrs, out: &mut Tensor, x: &Tensor, w: &Tensor) {
    let groups = GROUPS.read(attrs, None) as usize;
    let slides = &slides(attrs, x.ty(), &w.shape()[2..]).expect(VERIFIED);
    let (channels, filters) = (w.shape()[1], w.shape()[0] / groups);
    let sizes = Convolution { slides, groups, channels, filters, is_transposed: false };
    convolve(out, x, w, &sizes);
}

/// How the window of a `conv_transpose` moves over the result: once for each entry of `x`.
fn transposed_slides(attrs: &Attrs, x: &Type, w: &Type) -> Result<Vec<Slide>, OpError> {
    let list = |attr, least| spatial_list(attrs, attr, x, least);
    let (strides, dilations) = (list(STRIDES, 1)?, list(DILATIONS, 1)?);
    let (lows, highs, extras) = (list(LOW, 0)?, list(HIGH, 0)?, list(EXTRA, 0)?);
    let slide = |(axis, (&count, &window)): (usize, (&usize, &usize))| {
        let (stride, dilation) = (strides[axis], dilations[axis]);
        let (low, high, extra) = (lows[axis], highs[axis], extras[axis]);
        if extra >= stride.max(dilation) {
            return Err(Part::entry(EXTRA.name(), axis)
                .error("each entry of `extra` must be less than its stride or its dilation"));
        }
        let steps = |count: usize, length: usize| (count as i128 - 1) * length as i128;
        let whole = steps(count, stride) + steps(window, dilation) + 1 + extra as i128;
        i64::try_from(whole.max(steps(window, dilation) + 1)).map_err(|_| Type::too_large())?;
        let size = usize::try_from(whole - low as i128 - high as i128).map_err(|_| {
            let why = format!("this removes more than the {whole} entries of axis {}", axis + 2);
            Part::entry(if low > 0 { LOW.name() } else { HIGH.name() }, axis).error(why)
        })?;
        Ok(Slide { size, window, stride, dilation, low, high, count })
    };
    x.shape()[2..].iter().zip(&w.shape()[2..]).enumerate().map(slide).collect()
}
