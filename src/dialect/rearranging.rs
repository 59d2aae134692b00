//! Ops that move elements without changing them.

use super::{
    Attr, AttrDef, AttrKind, Attrs, Axes, AxisSlice, Elems, Inputs, OpDef, OpError, Part,
    Signature, TypedOp, VERIFIED, View,
};
use crate::tensor::{Shape, Strided, Tensor, Type, broadcast_shapes};

pub(crate) const SHAPE: AttrDef<Vec<i64>> = AttrDef::list("shape");
pub(crate) const PERM: AttrDef<Axes> = AttrDef::permutation("perm");
pub(crate) const STARTS: AttrDef<Vec<i64>> = AttrDef::per_axis("starts");
pub(crate) const ENDS: AttrDef<Vec<i64>> = AttrDef::list_of("ends", AttrKind::EndPerAxis);
pub(crate) const STEPS: AttrDef<Vec<i64>> = AttrDef::per_axis("steps").or(1);
pub(crate) const AXES: AttrDef<Axes> = AttrDef::axes("axes");
pub(crate) const AXIS: AttrDef<usize> = AttrDef::axis("axis");
pub(crate) const LOW: AttrDef<Vec<i64>> = AttrDef::per_axis("low");
pub(crate) const HIGH: AttrDef<Vec<i64>> = AttrDef::per_axis("high");
pub(crate) const VALUE: AttrDef<u64> = AttrDef::element("value").or(0.0);

pub(super) const RESHAPE: OpDef = OpDef::pure(
    "reshape",
    &["x"],
    "The same elements in a new `shape`, where one -1 is inferred and 0 means zero.",
)
.attrs(&[SHAPE.spec])
.infer(infer_reshape)
.view(|_| View::Reshape)
.composes(|_, second| second.attrs_with(SHAPE, Attr::sizes(second.result().shape())))
.resizes(|op, resize| {
    let elements = resized(op.operands[0], resize).iter().product();
    op.attrs_with(SHAPE, Attr::sizes(&with_element_count(resized(op.result(), resize), elements)))
});

pub(super) const TRANSPOSE: OpDef =
    OpDef::pure("transpose", &["x"], "Axis `i` is axis `perm[i]` of `x`.")
        .attrs(&[PERM.spec])
        .infer(|op| {
            let x = op.operands[0];
            let shape: Shape = op.get(PERM)?.iter().map(|&axis| x.shape()[axis]).collect();
            Ok(Type::new(x.elem(), &shape)?)
        })
        .view(|op| View::Transpose(op.get(PERM)))
        .composes(|first, second| {
            let (inner, outer) = (first.get(PERM), second.get(PERM));
            second.attrs_with(PERM, Attr::ints(outer.iter().map(|&axis| inner[axis] as i64)))
        });

pub(super) const SLICE: OpDef = OpDef::pure(
    "slice",
    &["x"],
    "On each axis, the entries from `starts` up to `ends`, `steps` apart. Negative bounds count \
     from the end, and all are clamped.",
)
.attrs(&[STARTS.spec, ENDS.spec, STEPS.spec])
.infer(|op| {
    let x = op.operands[0];
    let shape: Shape = slices(op.attrs, x)?.iter().map(|slice| slice.count).collect();
    Ok(Type::new(x.elem(), &shape)?)
})
.view(|op| View::Slice(slices(op.attrs, op.operands[0]).expect(VERIFIED)))
.resizes(resize_slice);

pub(super) const REVERSE: OpDef =
    OpDef::pure("reverse", &["x"], "Reverses the order along `axes`.")
        .attrs(&[AXES.spec])
        .infer(|op| Ok(op.operands[0].clone()))
        .view(|op| View::Reverse(op.get(AXES)));

pub(super) const EXPAND: OpDef = OpDef::pure("expand", &["x"], "Broadcasts to exactly `shape`.")
    .attrs(&[SHAPE.spec])
    .infer(|op| {
        let x = op.operands[0];
        let result = Type::new(x.elem(), &sizes(&op.get(SHAPE)?, None)?)?;
        if broadcast_shapes(x.shape(), result.shape()).as_deref() != Some(result.shape()) {
            return Err(SHAPE.error(format!("cannot expand {x} to {:?}", result.shape())));
        }
        Ok(result)
    })
    .view(|_| View::Expand)
    .resizes(|op, resize| op.attrs_with(SHAPE, Attr::sizes(&resized(op.result(), resize))));

pub(super) const CONCAT: OpDef = OpDef::pure("concat", &["parts+"], "Joins tensors along `axis`.")
    .attrs(&[AXIS.spec])
    .infer(infer_concat)
    .view(|op| View::Concat(op.get(AXIS)));

pub(super) const PAD: OpDef = OpDef::pure(
    "pad",
    &["x"],
    "Adds `low` entries before each axis and `high` after it, filled with `value`. A negative \
     amount removes entries.",
)
.attrs(&[LOW.spec, HIGH.spec, VALUE.spec])
.infer(infer_pad)
.evaluate(evaluate_pad)
.identity_if(|op| op.get(LOW).iter().all(|&amount| amount == 0));

/// The bounds of a slice, resolved and clamped.
pub(crate) fn slices(attrs: &Attrs, x: &Type) -> Result<Vec<AxisSlice>, OpError> {
    let list = |attr: AttrDef<Vec<i64>>| attr.try_read(attrs, Some(x));
    let (starts, ends, steps) = (list(STARTS)?, list(ENDS)?, list(STEPS)?);
    let slice_of = |axis: usize| {
        let size = x.shape()[axis] as i64;
        let clamp =
            |bound: i64| if bound < 0 { bound + size } else { bound }.clamp(0, size) as usize;
        let Ok(step @ 1..) = usize::try_from(steps[axis]) else {
            return Err(Part::entry(STEPS.name(), axis)
                .error("a step must be positive; use `reverse` to go backward"));
        };
        let start = clamp(starts[axis]);
        let count = clamp(ends[axis]).saturating_sub(start).div_ceil(step);
        Ok(AxisSlice { start, count, step: if count > 1 { step } else { 1 } })
    };
    (0..x.rank()).map(slice_of).collect()
}

/// Keeps a slice inside its resized operand.
fn resize_slice(op: &TypedOp<'_>, resize: &dyn Fn(usize) -> usize) -> Attrs {
    let shape = op.operands[0].shape();
    let bounds = |(AxisSlice { start, count, step }, &size): (AxisSlice, &usize)| {
        let length = (resize(count) * step).saturating_sub(step - 1);
        let start = start.min(resize(size).saturating_sub(length));
        (start, start + length)
    };
    let slices = slices(op.attrs, op.operands[0]).expect(VERIFIED);
    let (starts, ends): (Shape, Shape) = slices.into_iter().zip(shape).map(bounds).unzip();
    op.attrs_with(STARTS, Attr::sizes(&starts)).with(ENDS.name(), Attr::sizes(&ends))
}

pub(super) fn resized(ty: &Type, resize: &dyn Fn(usize) -> usize) -> Shape {
    ty.shape().iter().copied().map(resize).collect()
}

/// A shape like `wanted` with exactly so many elements. The last axis takes up the difference.
fn with_element_count(mut wanted: Shape, mut elements: usize) -> Shape {
    if let Some((last, others)) = wanted.split_last_mut().filter(|_| elements > 0) {
        for size in others {
            *size = if elements.is_multiple_of(*size) { *size } else { 1 };
            elements /= *size;
        }
        *last = elements;
    }
    wanted
}

/// The entries of a `shape`, with a 1 in place of the one at `inferred`.
pub(super) fn sizes(written: &[i64], inferred: Option<usize>) -> Result<Shape, OpError> {
    let size_of = |(index, size): (usize, i64)| match usize::try_from(size) {
        Ok(size) => Ok(size),
        Err(_) if inferred == Some(index) => Ok(1),
        Err(_) if inferred.is_some() && size == -1 => {
            Err(Part::entry(SHAPE.name(), index).error("only one size can be -1"))
        }
        Err(_) => Err(Part::entry(SHAPE.name(), index).error(format!("a size cannot be {size}"))),
    };
    written.iter().copied().enumerate().map(size_of).collect()
}

fn infer_reshape(op: &Signature<'_>) -> Result<Type, OpError> {
    let x = op.operands[0];
    let written = op.get(SHAPE)?;
    let inferred = written.iter().position(|&size| size == -1);
    let mut shape = sizes(&written, inferred)?;
    let (elements, known) = (x.element_count(), Type::new(x.elem(), &shape)?.element_count());
    let why = match inferred {
        Some(_) if known == 0 => "beside a 0, the -1 could be any size".to_owned(),
        Some(index) if elements.is_multiple_of(known) => {
            shape[index] = elements / known;
            return Ok(Type::new(x.elem(), &shape)?);
        }
        Some(_) => format!("its {elements} elements do not divide by {known}"),
        None if known == elements => return Ok(Type::new(x.elem(), &shape)?),
        None => format!("it has {elements} elements, not {known}"),
    };
    Err(SHAPE.error(format!("cannot reshape {x} to {written:?}: {why}")))
}

fn infer_concat(op: &Signature<'_>) -> Result<Type, OpError> {
    let elem = op.shared_elem(0..op.operands.len(), Elems::Any)?;
    let first = op.operands[0];
    let axis = op.get(AXIS)?;
    let mut shape = Shape::from_slice(first.shape());
    for (index, part) in op.operands.iter().enumerate().skip(1) {
        if !agree_off_axis(first, part, axis) {
            return Err(Part::Operand(index)
                .error(format!("cannot join {first} and {part}: only axis {axis} may differ")));
        }
        shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
    }
    Ok(Type::new(elem, &shape)?)
}

/// Whether two shapes are the same but for the size of one axis.
pub(super) fn agree_off_axis(a: &Type, b: &Type, axis: usize) -> bool {
    a.rank() == b.rank() && (0..a.rank()).all(|i| i == axis || a.shape()[i] == b.shape()[i])
}

fn infer_pad(op: &Signature<'_>) -> Result<Type, OpError> {
    let x = op.operands[0];
    let (low, high) = (op.get(LOW)?, op.get(HIGH)?);
    let mut shape = Shape::new();
    for (axis, &size) in x.shape().iter().enumerate() {
        let padded = size as i128 + i128::from(low[axis]) + i128::from(high[axis]);
        if padded < 0 {
            let name = if low[axis] < 0 { LOW.name() } else { HIGH.name() };
            return Err(Part::entry(name, axis)
                .error(format!("this removes more than the {size} entries of axis {axis}")));
        }
        shape.push(usize::try_from(padded).unwrap_or(usize::MAX));
    }
    Ok(Type::new(x.elem(), &shape)?)
}

fn evaluate_pad(op: &Inputs<'_>, out: &mut Tensor) {
    let x = op.operands[0];
    out.splat_bits(op.get(VALUE));
    let (mut from, mut to) = (Strided::over(x.shape()), Strided::over(out.shape()));
    let mut run = 1;
    for (axis, low) in op.get(LOW).into_iter().enumerate() {
        let amount = low.unsigned_abs() as usize;
        let (removed, added) = if low < 0 { (amount, 0) } else { (0, amount) };
        let kept =
            x.shape()[axis].saturating_sub(removed).min(out.shape()[axis].saturating_sub(added));
        // The last axis is copied in one run.
        let starts = if axis + 1 == x.ty().rank() { kept.min(1) } else { kept };
        from = from.sliced(axis, removed, starts, 1);
        to = to.sliced(axis, added, starts, 1);
        run = kept;
    }
    from.zip(to).for_each(|(from, to)| out.copy_run(to, x, from, run));
}
