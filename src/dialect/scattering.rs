//! Gathers and scatters that have an index, or a tuple of indices, for each piece that they move.
//! A gather and its scatter visit the same places of `data`.

use super::broadcasting::{float_max, float_min};
use super::indexing::{GATHER_AXIS, check_along_axis, check_indices};
use super::{AttrDef, AttrSpec, Cost, Elems, Inputs, OpDef, OpError, Part, Signature};
use crate::tensor::{Number, Shape, Strided, Tensor, Type, kernels};

pub(crate) const BATCH_DIMS: AttrDef<i64> = AttrDef::int("batch_dims").or(0);
pub(crate) const REDUCTION: AttrDef<&str> =
    AttrDef::word("reduction", &["none", "add", "mul", "max", "min"]);

pub(super) const GATHER_ELEMENTS: OpDef = OpDef::pure(
    "gather_elements",
    &["data", "indices"],
    "For each element of `indices`, that of `data` at the same position, but at that index along \
     `axis`. Negative indices count from the end.",
)
.attrs(&[GATHER_AXIS.spec])
.infer(selected_elements)
.precondition(check_along_axis)
.evaluate(|op, out| kernels::take(out, op.operands[0], element_offsets(op)));

pub(super) const GATHER_ND: OpDef = OpDef::pure(
    "gather_nd",
    &["data", "indices"],
    "The slices of `data` that the tuples along the last axis of `indices` select. The two share \
     their first `batch_dims` axes, and a tuple indexes the next ones.",
)
.attrs(&[BATCH_DIMS.spec])
.infer(|op| selected_slices(op, op.get(BATCH_DIMS)?))
.precondition(|op| check_indices(op.operands[1], Tuples::of(op).sizes))
.evaluate(|op, out| {
    let tuples = Tuples::of(op);
    for (index, from) in tuples.starts().enumerate() {
        out.copy_run(index * tuples.run, op.operands[0], from, tuples.run);
    }
});

const fn scatter(name: &'static str, attrs: &'static [AttrSpec], summary: &'static str) -> OpDef {
    OpDef::pure(name, &["data", "indices", "updates"], summary)
        .attrs(attrs)
        .in_place()
        .cost(|op| Cost::per_element(op.operands[2], 1))
}

pub(super) const SCATTER_ELEMENTS: OpDef = scatter(
    "scatter_elements",
    &[GATHER_AXIS.spec, REDUCTION.spec],
    "`data`, with `updates` where `gather_elements` would read. In order, each replaces what is \
     there, or is combined with it by `reduction`.",
)
.infer(|op| updated(op, &selected_elements(op)?))
.precondition(check_along_axis)
.evaluate(|op, out| update(op, out, element_offsets(op)));

pub(super) const SCATTER_ND: OpDef = scatter(
    "scatter_nd",
    &[REDUCTION.spec],
    "As `scatter_elements`, where `gather_nd` would read.",
)
.infer(|op| updated(op, &selected_slices(op, 0)?))
.precondition(|op| check_indices(op.operands[1], Tuples::of(op).sizes))
.evaluate(|op, out| {
    let tuples = Tuples::of(op);
    update(op, out, tuples.starts().flat_map(|start| start..start + tuples.run));
});

fn selected_elements(op: &Signature<'_>) -> Result<Type, OpError> {
    let (data, indices) = (op.operands[0], op.operand(1, Elems::Integers)?);
    let axis = op.get(GATHER_AXIS)?;
    let fits = |other: usize| other == axis || indices.shape()[other] <= data.shape()[other];
    if indices.rank() != data.rank() || !(0..data.rank()).all(fits) {
        return Err(Part::Operand(1).error(format!(
            "{indices} must have the rank of {data}, and be no larger but along axis {axis}"
        )));
    }
    Ok(Type::new(data.elem(), indices.shape())?)
}

fn selected_slices(op: &Signature<'_>, batch_dims: i64) -> Result<Type, OpError> {
    let (data, indices) = (op.operands[0], op.operand(1, Elems::Integers)?);
    let mismatch =
        |why: String| Part::Operand(1).error(format!("cannot index {data} with {indices}: {why}"));
    let Some((&length, tuples)) = indices.shape().split_last() else {
        return Err(mismatch("a scalar holds no tuple".to_owned()));
    };
    let batch = usize::try_from(batch_dims).ok().and_then(|count| tuples.get(..count));
    let Some(indexed) = batch.and_then(|batch| data.shape().strip_prefix(batch)) else {
        return Err(mismatch(format!("they do not share their first {batch_dims} axes")));
    };
    let slice = indexed.get(length..);
    let slice = slice.ok_or_else(|| mismatch(format!("a tuple of {length} is too long")))?;
    Ok(Type::new(data.elem(), &[tuples, slice].concat())?)
}

/// The type of a scatter whose indices select `selected`.
fn updated(op: &Signature<'_>, selected: &Type) -> Result<Type, OpError> {
    match op.operands[2] {
        updates if updates == selected => Ok(op.operands[0].clone()),
        updates => Err(Part::Operand(2)
            .error(format!("the indices select {selected}, but the updates are {updates}"))),
    }
}

/// For each element of `indices`, the offset in `data` that it selects.
fn element_offsets<'a>(op: &Inputs<'a>) -> impl Iterator<Item = usize> + use<'a> {
    let (data, indices, axis) = (op.operands[0], op.operands[1], op.get(GATHER_AXIS));
    let (_, size, inner) = data.ty().around_axis(axis);
    let mut lanes = Strided::over(data.shape());
    for (other, &count) in indices.shape().iter().enumerate() {
        lanes = lanes.sliced(other, 0, if other == axis { 1 } else { count }, 1);
    }
    let lanes = lanes.broadcast_to(indices.shape());
    lanes.zip(indices.numbers()).map(move |(first, index)| first + from_start(index, size) * inner)
}

fn from_start(index: i128, size: usize) -> usize {
    (if index < 0 { index + size as i128 } else { index }) as usize
}

/// The tuples of indices of a `gather_nd` or a `scatter_nd`.
struct Tuples<'a> {
    indices: &'a Tensor,
    /// The number of batches, and of tuples in each.
    counts: [usize; 2],
    /// Of the axes that a tuple indexes.
    sizes: &'a [usize],
    /// The number of elements that a tuple selects.
    run: usize,
}

impl<'a> Tuples<'a> {
    fn of(op: &Inputs<'a>) -> Self {
        let (indices, batch_dims) = (op.operands[1], op.get(BATCH_DIMS) as usize);
        let mut tuples = Shape::from_slice(indices.shape());
        let length = tuples.pop().unwrap_or_default();
        let counts = <[_; 2]>::from(tuples.split_at(batch_dims)).map(|part| part.iter().product());
        let (sizes, slice) = op.operands[0].shape()[batch_dims..].split_at(length);
        Self { indices, counts, sizes, run: slice.iter().product() }
    }

    /// Where each slice starts in `data`.
    fn starts(&self) -> impl Iterator<Item = usize> {
        let [batches, per_batch] = self.counts;
        (0..batches * per_batch).map(move |tuple| {
            let axes = self.sizes.iter().zip(tuple * self.sizes.len()..);
            let slice = axes.fold(tuple / per_batch, |outer, (&size, at)| {
                outer * size + from_start(self.indices.get(at), size)
            });
            slice * self.run
        })
    }
}

/// Fills `out` with `data`, and then applies each of the updates at its offset.
fn update(op: &Inputs<'_>, out: &mut Tensor, offsets: impl Iterator<Item = usize>) {
    fn combine<N: Number>(out: &mut Tensor, to: usize, update: N, f: fn(N, N) -> N) {
        out.set(to, f(out.get(to), update));
    }
    let (data, updates) = (op.operands[0], op.operands[2]);
    out.copy_run(0, data, 0, data.len());
    let (on_floats, on_integers): (fn(_, _) -> _, fn(_, _) -> _) = match op.get(REDUCTION) {
        "add" => (|a, b| a + b, i128::wrapping_add),
        "mul" => (|a, b| a * b, i128::wrapping_mul),
        "max" => (float_max, i128::max),
        "min" => (float_min, i128::min),
        _ => return offsets.zip(0..).for_each(|(to, from)| out.set_bits(to, updates.bits(from))),
    };
    for (from, to) in offsets.enumerate() {
        match data.elem().is_float() {
            true => combine(out, to, updates.get(from), on_floats),
            false => combine(out, to, updates.get(from), on_integers),
        }
    }
}
