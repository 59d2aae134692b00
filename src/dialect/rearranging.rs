//! Ops that move elements without changing them. Their kernels copy bits of any element type, which
//! lets the interpreter run them on addresses to make a view.

use super::signature::check_one_for_each_axis;
use super::unary::convert;
use super::{Attr, AttrDef, AttrKind, Attrs, Axes, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::kernels::{broadcast_offsets, take};
use crate::tensor::{Shape, Strided, Tensor, Type, broadcast_shapes};

const SHAPE: &[AttrDef] = &[AttrDef::required("shape", AttrKind::Shape)];

pub(super) const RESHAPE: OpDef = OpDef::new(
    "reshape",
    &["x"],
    "The same elements in a new `shape`, where one -1 is inferred and 0 means zero.",
)
.attrs(SHAPE)
.viewable()
.infer(infer_reshape)
.evaluate(convert);

pub(super) const TRANSPOSE: OpDef = OpDef::new(
    "transpose",
    &["x"],
    "Axis `i` is axis `perm[i]` of `x`. With no `perm`, the axes are reversed.",
)
.attrs(&[AttrDef::optional("perm", AttrKind::Permutation)])
.viewable()
.infer(|op| {
    let x = op.operands[0];
    let shape: Shape =
        permutation(op.attrs, x.rank())?.iter().map(|&axis| x.shape()[axis]).collect();
    Ok(Type::new(x.elem(), &shape)?)
})
.evaluate(|op, out| {
    let x = op.operands[0];
    take(out, x, Strided::over(x.shape()).permuted(&permutation(op.attrs, x.ty().rank())?));
    Ok(())
});

pub(super) const SLICE: OpDef = OpDef::new(
    "slice",
    &["x"],
    "On each axis, the entries from `starts` up to `ends`, `steps` apart. Negative bounds count \
     from the end, and all are clamped.",
)
.attrs(&[
    AttrDef::required("starts", AttrKind::PerAxis),
    AttrDef::required("ends", AttrKind::PerAxis),
    AttrDef::optional("steps", AttrKind::PerAxis),
])
.viewable()
.infer(|op| {
    let x = op.operands[0];
    let shape: Shape = slices(op.attrs, x.shape())?.iter().map(|slice| slice.count).collect();
    Ok(Type::new(x.elem(), &shape)?)
})
.evaluate(|op, out| {
    let x = op.operands[0];
    let mut offsets = Strided::over(x.shape());
    for (axis, slice) in slices(op.attrs, x.shape())?.iter().enumerate() {
        offsets = offsets.sliced(axis, slice.start, slice.count, slice.step);
    }
    take(out, x, offsets);
    Ok(())
});

pub(super) const REVERSE: OpDef =
    OpDef::new("reverse", &["x"], "Reverses the order along `axes` (by default all).")
        .attrs(&[AttrDef::optional("axes", AttrKind::Axes)])
        .viewable()
        .infer(|op| op.attrs.axes("axes", op.operands[0].rank()).map(|_| op.operands[0].clone()))
        .evaluate(|op, out| {
            let x = op.operands[0];
            let axes = op.attrs.axes("axes", x.ty().rank())?;
            take(out, x, axes.into_iter().fold(Strided::over(x.shape()), Strided::reversed));
            Ok(())
        });

pub(super) const EXPAND: OpDef = OpDef::new("expand", &["x"], "Broadcasts to exactly `shape`.")
    .attrs(SHAPE)
    .viewable()
    .infer(|op| {
        let x = op.operands[0];
        let result = Type::new(x.elem(), &written_shape(op.attrs, None)?)?;
        if broadcast_shapes(x.shape(), result.shape()).as_deref() != Some(result.shape()) {
            return Err(
                Part::attr("shape").error(format!("cannot expand {x} to {:?}", result.shape()))
            );
        }
        Ok(result)
    })
    .evaluate(|op, out| {
        take(out, op.operands[0], broadcast_offsets(op.operands[0], out.shape()));
        Ok(())
    });

pub(super) const CONCAT: OpDef = OpDef::new("concat", &["parts+"], "Joins tensors along `axis`.")
    .attrs(&[AttrDef::required("axis", AttrKind::Axis)])
    .viewable()
    .infer(infer_concat)
    .evaluate(|op, out| {
        let (outer, size, inner) = out.ty().around_axis(op.attrs.axis(out.ty().rank(), 0)?);
        let mut start = 0;
        for part in op.operands {
            let run = part.len() / outer;
            (0..outer).for_each(|block| {
                out.copy_run(block * size * inner + start, part, block * run, run)
            });
            start += run;
        }
        Ok(())
    });

pub(super) const PAD: OpDef = OpDef::new(
    "pad",
    &["x"],
    "Adds `low` entries before each axis and `high` after it, filled with `value` (by default 0). \
     A negative amount removes entries.",
)
.attrs(&[
    AttrDef::required("low", AttrKind::PerAxis),
    AttrDef::required("high", AttrKind::PerAxis),
    AttrDef::optional("value", AttrKind::Float),
])
.infer(infer_pad)
.evaluate(evaluate_pad);

/// The `perm` of a transpose, with its default.
pub(crate) fn permutation(attrs: &Attrs, rank: usize) -> Result<Axes, OpError> {
    let Some(written) = attrs.get("perm").and_then(Attr::as_list) else {
        return Ok((0..rank).rev().collect());
    };
    check_one_for_each_axis("perm", written.len(), rank)?;
    attrs.axes("perm", rank)
}

/// What a slice keeps of one axis. `step` is 1 unless `count` is 2 or more.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct AxisSlice {
    pub start: usize,
    pub count: usize,
    pub step: usize,
}

/// The bounds of a slice, resolved and clamped.
pub(crate) fn slices(attrs: &Attrs, shape: &[usize]) -> Result<Vec<AxisSlice>, OpError> {
    let rank = shape.len();
    let (starts, ends) = (attrs.per_axis("starts", rank, 0)?, attrs.per_axis("ends", rank, 0)?);
    let steps = attrs.per_axis("steps", rank, 1)?;
    let slice_of = |axis: usize| {
        let size = shape[axis] as i64;
        let clamp =
            |bound: i64| if bound < 0 { bound + size } else { bound }.clamp(0, size) as usize;
        let Ok(step @ 1..) = usize::try_from(steps[axis]) else {
            return Err(Part::entry("steps", axis)
                .error("a step must be positive; use `reverse` to go backward"));
        };
        let start = clamp(starts[axis]);
        let count = clamp(ends[axis]).saturating_sub(start).div_ceil(step);
        Ok(AxisSlice { start, count, step: if count > 1 { step } else { 1 } })
    };
    (0..rank).map(slice_of).collect()
}

/// The attribute `shape`, with a 1 in place of the entry at `inferred`.
fn written_shape(attrs: &Attrs, inferred: Option<usize>) -> Result<Shape, OpError> {
    let size_of = |(index, size): (usize, i64)| match usize::try_from(size) {
        Ok(size) => Ok(size),
        Err(_) if inferred == Some(index) => Ok(1),
        Err(_) if inferred.is_some() && size == -1 => {
            Err(Part::entry("shape", index).error("only one size can be -1"))
        }
        Err(_) => Err(Part::entry("shape", index).error(format!("a size cannot be {size}"))),
    };
    attrs.ints("shape").into_iter().flatten().enumerate().map(size_of).collect()
}

fn infer_reshape(op: &Signature<'_>) -> Result<Type, OpError> {
    let x = op.operands[0];
    let written = op.attrs.ints("shape").unwrap_or_default();
    let inferred = written.iter().position(|&size| size == -1);
    let mut shape = written_shape(op.attrs, inferred)?;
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
    Err(Part::attr("shape").error(format!("cannot reshape {x} to {written:?}: {why}")))
}

fn infer_concat(op: &Signature<'_>) -> Result<Type, OpError> {
    let elem = op.shared_elem(0..op.operands.len(), Elems::Any)?;
    let first = op.operands[0];
    let axis = op.attrs.axis(first.rank(), 0)?;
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
    let (low, high) =
        (op.attrs.per_axis("low", x.rank(), 0)?, op.attrs.per_axis("high", x.rank(), 0)?);
    op.attrs.element("value", x.elem())?;
    let mut shape = Shape::new();
    for (axis, &size) in x.shape().iter().enumerate() {
        let padded = size as i128 + i128::from(low[axis]) + i128::from(high[axis]);
        if padded < 0 {
            let name = if low[axis] < 0 { "low" } else { "high" };
            return Err(Part::entry(name, axis)
                .error(format!("this removes more than the {size} entries of axis {axis}")));
        }
        shape.push(usize::try_from(padded).unwrap_or(usize::MAX));
    }
    Ok(Type::new(x.elem(), &shape)?)
}

fn evaluate_pad(op: &Inputs<'_>, out: &mut Tensor) -> Result<(), OpError> {
    let x = op.operands[0];
    out.fill_bits(std::iter::repeat(op.attrs.element("value", x.elem())?));
    let (mut from, mut to) = (Strided::over(x.shape()), Strided::over(out.shape()));
    for (axis, low) in op.attrs.per_axis("low", x.ty().rank(), 0)?.into_iter().enumerate() {
        let amount = low.unsigned_abs() as usize;
        let (removed, added) = if low < 0 { (amount, 0) } else { (0, amount) };
        let kept =
            x.shape()[axis].saturating_sub(removed).min(out.shape()[axis].saturating_sub(added));
        from = from.sliced(axis, removed, kept, 1);
        to = to.sliced(axis, added, kept, 1);
    }
    from.zip(to).for_each(|(from, to)| out.set_bits(to, x.bits(from)));
    Ok(())
}
