//! Loops over tensors. Each fills an `out` that the caller made with the result's type.

use bytemuck::{Pod, cast_slice_mut};

use super::blocks::{
    BLOCK, Entry, Reader, combine, fill_in_parts, fold_in_lanes, map_blocks, scratch,
};
use super::cpu::vectorized;
use super::{ElemType, Shape, Strided, Tensor, Type, transcendental};

/// The offsets of `input`'s elements when it is broadcast to `shape`.
pub(crate) fn broadcast_offsets(input: &Tensor, shape: &[usize]) -> Strided {
    Strided::over(input.shape()).broadcast_to(shape)
}

/// Takes the elements at `offsets`, bit for bit.
pub(crate) fn take(out: &mut Tensor, input: &Tensor, offsets: impl Iterator<Item = usize>) {
    out.copy_elements(input, (0..out.len()).zip(offsets));
}

/// As [`take`], but run by run. There is an offset for each element of `out`.
pub(crate) fn copy_strided(out: &mut Tensor, input: &Tensor, offsets: Strided) {
    let offsets = offsets.coalesced();
    let (length, _) = offsets.adjacent_runs();
    fill_in_parts(out, length * TRANSPOSED_ROWS, 1, &|first, bytes| {
        let offsets = offsets.clone().starting_at(first);
        match input.elem().size() {
            1 => copy_runs::<u8>(bytes, input.as_slice(), offsets),
            2 => copy_runs::<u16>(cast_slice_mut(bytes), input.as_slice(), offsets),
            4 => copy_runs::<u32>(cast_slice_mut(bytes), input.as_slice(), offsets),
            _ => copy_runs::<u64>(cast_slice_mut(bytes), input.as_slice(), offsets),
        }
    });
}

/// A transpose writes so many rows at once, to use more of each cache line that it reads.
const TRANSPOSED_ROWS: usize = 8;

fn copy_runs<T: Pod>(mut out: &mut [T], input: &[T], mut offsets: Strided) {
    while !out.is_empty() {
        let ((_, adjacent), run) = (offsets.adjacent_runs(), offsets.next_run(out.len()));
        let is_tiled = run.stride > 1 && adjacent.min(out.len() / run.count) >= TRANSPOSED_ROWS;
        let rows = if is_tiled { TRANSPOSED_ROWS } else { 1 };
        let to = out.split_off_mut(..rows * run.count).expect("the runs are no longer");
        match run.stride {
            0 => to.fill(input[run.start]),
            1 => to.copy_from_slice(&input[run.start..][..run.count]),
            _ if is_tiled => {
                (1..rows).for_each(|_| _ = offsets.next_run(run.count));
                for (column, at) in run.offsets().enumerate() {
                    for (row, &element) in input[at..][..TRANSPOSED_ROWS].iter().enumerate() {
                        to[row * run.count + column] = element;
                    }
                }
            }
            _ => to.iter_mut().zip(run.offsets()).for_each(|(to, at)| *to = input[at]),
        }
    }
}

/// About the cycles that a call of a function takes for each element.
const CALL_CYCLES: usize = 16;

/// Calls `f` on each element. [`combine`] is faster for what vector instructions can do.
pub(crate) fn map<N: Entry>(out: &mut Tensor, input: &Tensor, f: &(dyn Fn(N) -> N + Sync)) {
    map_blocks(out, &[Reader::in_order(input)], BLOCK, CALL_CYCLES, &|block, _| {
        block.iter_mut().for_each(|x| *x = f(*x));
    });
}

/// As [`map`], on the pairs of elements of two tensors, broadcast to the result's shape.
pub(crate) fn zip<N: Entry>(out: &mut Tensor, pair: (&Tensor, &Tensor), f: fn(N, N) -> N) {
    map_blocks(out, &broadcast_pair(pair, out.shape()), BLOCK, CALL_CYCLES, &|block, others| {
        block.iter_mut().zip(others).for_each(|(a, &b)| *a = f(*a, b));
    });
}

/// As [`zip`], with vector instructions.
pub(crate) fn zip_floats(
    out: &mut Tensor,
    pair: (&Tensor, &Tensor),
    f: impl Fn(f64, f64) -> f64 + Sync,
) {
    combine(out, &broadcast_pair(pair, out.shape()), 2, |a, [b]| f(a, b));
}

fn broadcast_pair<'a>((a, b): (&'a Tensor, &'a Tensor), shape: &[usize]) -> [Reader<'a>; 2] {
    [Reader::broadcast(a, shape), Reader::broadcast(b, shape)]
}

/// Converts to the result's element type, rounding once.
pub(crate) fn convert(out: &mut Tensor, input: &Tensor) {
    let (from, readers) = (input.elem(), &[Reader::in_order(input)]);
    if out.elem() == from {
        out.copy_run(0, input, 0, input.len());
    } else if from.is_float() || out.elem().is_float() && from.size() < 8 {
        map_blocks::<f64>(out, readers, BLOCK, 1, &|_, _| {});
    } else {
        map_blocks::<i128>(out, readers, BLOCK, 4, &|_, _| {});
    }
}

/// Folds the elements along `axes` into each result, and then applies `finish` to it.
pub(crate) fn reduce<N: Entry>(
    out: &mut Tensor,
    input: (&Tensor, &[usize]),
    start: N,
    fold: impl Fn(N, N) -> N + Sync,
    finish: fn(N, usize) -> N,
) {
    let fold_block = |all, block: &[N]| block.iter().fold(all, |all, &x| fold(all, x));
    reduce_blocks(out, input, start, &fold_block, finish);
}

fn reduce_blocks<N: Entry>(
    out: &mut Tensor,
    (input, axes): (&Tensor, &[usize]),
    start: N,
    fold_block: &(dyn Fn(N, &[N]) -> N + Sync),
    finish: fn(N, usize) -> N,
) {
    // With the reduced axes moved last, each result is a run of consecutive offsets.
    let mut order = Shape::new();
    for is_reduced in [false, true] {
        let group = (0..input.ty().rank()).filter(|axis| axes.contains(axis) == is_reduced);
        group.for_each(|axis| order.push(axis));
    }
    let run: usize = axes.iter().map(|&axis| input.shape()[axis]).product();
    let reader = Reader::new(input, Strided::over(input.shape()).permuted(&order));
    let elem = out.elem();
    fill_in_parts(out, 1, run.saturating_mul(4), &|first, bytes| {
        let mut reader = reader.starting_at(first * run);
        let (mut results, mut room) = (scratch(bytes.len() / elem.size()), scratch(run.min(BLOCK)));
        for result in &mut results {
            let all = (0..run).step_by(BLOCK).fold(start, |all, done| {
                let block = &mut room[..BLOCK.min(run - done)];
                reader.read(block);
                fold_block(all, block)
            });
            *result = finish(all, run);
        }
        N::encode_all(elem, &results, bytes);
    });
}

/// The offsets of each line of elements along an axis, with the lines in row-major order.
pub(crate) fn lanes(
    ty: &Type,
    axis: usize,
) -> impl Iterator<Item = impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone + use<>>
+ use<> {
    let (outer, size, inner) = ty.around_axis(axis);
    (0..outer * inner).map(move |lane| {
        let first = lane / inner * size * inner + lane % inner;
        (0..size).map(move |entry| first + entry * inner)
    })
}

/// Runs `kernel` on each line of elements along an axis.
fn map_lanes(out: &mut Tensor, input: &Tensor, axis: usize, kernel: &(dyn Fn(&mut [f64]) + Sync)) {
    let (outer, size, inner) = input.ty().around_axis(axis);
    let swapped = |shape: [usize; 3]| Strided::over(&shape).permuted(&[0, 2, 1]);
    if inner == 1 {
        return map_blocks(out, &[Reader::in_order(input)], size, 8, &|lane, _| kernel(lane));
    }
    let readers = &[Reader::new(input, swapped([outer, size, inner]))];
    let mut by_lanes = out.zeros_like(out.elem());
    map_blocks(&mut by_lanes, readers, size, 8, &|lane, _| kernel(lane));
    copy_strided(out, &by_lanes, swapped([outer, inner, size]));
}

/// Subtracts the largest number, NaN aside, from all.
#[inline(always)]
fn shift_to_zero(lane: &mut [f64]) {
    let largest = fold_in_lanes(lane, f64::NEG_INFINITY, |x| x, |a, b| if b > a { b } else { a });
    lane.iter_mut().for_each(|x| *x -= largest);
}

pub(crate) fn softmax(out: &mut Tensor, input: &Tensor, axis: usize) {
    let is_wide = out.elem() == ElemType::F64;
    map_lanes(out, input, axis, &|lane| {
        vectorized(
            #[inline(always)]
            || {
                shift_to_zero(lane);
                match is_wide {
                    true => lane.iter_mut().for_each(|x| *x = libm::exp(*x)),
                    false => lane.iter_mut().for_each(|x| *x = transcendental::exp(*x)),
                }
                let total = fold_in_lanes(lane, 0.0, |x| x, |a, b| a + b);
                lane.iter_mut().for_each(|weight| *weight /= total);
            },
        );
    });
}

pub(crate) fn log_softmax(out: &mut Tensor, input: &Tensor, axis: usize) {
    map_lanes(out, input, axis, &|lane| {
        shift_to_zero(lane);
        // The 1 of the largest element stays out of the sum, where it would drown the others.
        let first = lane.iter().position(|&number| number == 0.0);
        let others = lane.iter().enumerate().filter(|&(entry, _)| Some(entry) != first);
        let log_total = libm::log1p(others.map(|(_, &number)| libm::exp(number)).sum());
        lane.iter_mut().for_each(|number| *number -= log_total);
    });
}
