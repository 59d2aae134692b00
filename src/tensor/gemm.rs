//! The matrix product, with the same bits on every machine.
//!
//! An element's terms are taken in groups of [`DEPTH`]. Each group is summed in order by fused
//! multiply-adds, starting from zero, and then added to the element. Tiles, vectors and threads only
//! decide which elements are computed together. Matrix libraries promise no order, and round twice on
//! a CPU that cannot fuse; here that CPU fuses in software.

use std::ops::Range;

use super::allocation;
use super::cpu::{share, vectorized};
use super::tile::{COLUMNS, Float, Panels, ROWS};

/// So many products of two differences of bytes sum to less than 2^24, which is exact in `f32`.
const DEPTH: usize = 256;
/// With up to so many rows, tiles would be mostly empty.
const FEW_ROWS: usize = 3;

/// One thread's access to the matrices of a batch of products. The right one need not be stored.
pub(super) trait Factors<'a, T> {
    /// Turns to one product of the batch, and gives its left matrix.
    fn select(&mut self, product: usize) -> &'a [T];
    /// Copies part of a row of the right matrix.
    fn read_right(&mut self, row: usize, first_column: usize, to: &mut [T]);
}

/// The sizes of a product of `rows × depth` and `depth × columns` matrices.
#[derive(Clone, Copy)]
pub(super) struct Gemm {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// Whether the factors are differences of bytes, and the result holds the bits of `i32`s.
    pub is_integer: bool,
}

/// A rectangle of one result.
struct Task<'a, T> {
    product: usize,
    first_row: usize,
    columns: Range<usize>,
    rows: Vec<&'a mut [T]>,
}

/// The size of the parts of `size`: a multiple of `unit`, about `most` at most, and such that their
/// number is even, for two threads to share.
fn part_size(size: usize, most: usize, unit: usize) -> usize {
    let parts = if size <= most { 1 } else { size.div_ceil(most).next_multiple_of(2) };
    size.div_ceil(parts).next_multiple_of(unit)
}

impl Gemm {
    /// Adds each product of the batch to its matrix in `out`.
    pub fn add_to<'a, 'o, T: Float>(
        self,
        out: &'o mut [T],
        factors: &(dyn Fn() -> Box<dyn Factors<'a, T> + 'a> + Sync),
    ) {
        let Self { rows, depth, columns, .. } = self;
        if out.is_empty() || depth == 0 {
            return;
        }
        // A task's part of the right matrix stays in the second cache, or a row of it in the first.
        let most_columns =
            if rows <= FEW_ROWS { 4096 } else { 128 * DEPTH / depth.clamp(64, DEPTH) };
        let (height, width) =
            (part_size(rows, 288, ROWS), part_size(columns, most_columns, COLUMNS));
        let cycles = (out.len() / rows).saturating_mul(depth).saturating_mul(rows + 16) / 16;
        let bands = out.chunks_mut(rows * columns).enumerate().flat_map(|(product, matrix)| {
            matrix.chunks_mut(height * columns).enumerate().map(move |band| (product, band))
        });
        let mut tasks = bands.flat_map(|(product, (index, band))| {
            let mut rests: Vec<_> = band.chunks_mut(columns).collect();
            (0..columns).step_by(width).map(move |first| {
                let count = width.min(columns - first);
                let split =
                    |rest: &mut &'o mut [T]| rest.split_off_mut(..count).unwrap_or_default();
                let rows = rests.iter_mut().map(split).collect();
                Task { product, first_row: index * height, columns: first..first + count, rows }
            })
        });
        share(cycles, &mut tasks, &|tasks| {
            const CACHE_LINE: usize = 64;
            let held = if rows <= FEW_ROWS { rows + 1 } else { depth.min(DEPTH) };
            let (mut factors, mut room) = (factors(), allocation::zeroed(held * width + COLUMNS));
            let aligned = <*const T>::align_offset(room.as_ptr(), CACHE_LINE).min(COLUMNS);
            let room = &mut room[aligned..][..held * width];
            tasks.for_each(|mut task| self.run(&mut task, &mut *factors, room, width));
        });
    }

    /// `room` has rows of `width` elements.
    fn run<T: Float>(
        self,
        task: &mut Task<'_, T>,
        factors: &mut dyn Factors<'_, T>,
        room: &mut [T],
        width: usize,
    ) {
        let left = &factors.select(task.product)[task.first_row * self.depth..];
        let Range { start, end } = task.columns;
        for first in (0..self.depth).step_by(DEPTH) {
            let group = first..self.depth.min(first + DEPTH);
            if self.rows <= FEW_ROWS {
                let (right, sums) = room.split_at_mut(width);
                sums.fill(T::zeroed());
                for term in group {
                    factors.read_right(term, start, &mut right[..end - start]);
                    for (row, sums) in sums.chunks_mut(width).enumerate() {
                        add_multiple(sums, left[row * self.depth + term], right);
                    }
                }
                self.add_sums(&mut task.rows, 0, sums, width);
                continue;
            }
            for (term, row) in group.clone().zip(room.chunks_mut(width)) {
                factors.read_right(term, start, &mut row[..end - start]);
            }
            let (left, right) = (&left[first..], &room[..group.len() * width]);
            self.add_tiles(&mut task.rows, left, right, width);
        }
    }

    fn add_tiles<T: Float>(self, out: &mut [&mut [T]], left: &[T], right: &[T], width: usize) {
        let (terms, (right, _)) = (right.len() / width, right.as_chunks());
        let mut tile = [[T::zeroed(); COLUMNS]; ROWS];
        for (index, band) in out.chunks_mut(ROWS).enumerate() {
            // A last band that is short repeats a row.
            let left = std::array::from_fn(|row| {
                &left[(index * ROWS + row.min(band.len() - 1)) * self.depth..][..terms]
            });
            for panel in 0..band[0].len().div_ceil(COLUMNS) {
                let panels = Panels { left, right: &right[panel..], stride: width / COLUMNS };
                T::multiply(&panels, &mut tile);
                self.add_sums(band, panel * COLUMNS, tile.as_flattened(), COLUMNS);
            }
        }
    }

    /// Adds rows of `width` sums to `out`, from a column on and as far as it goes.
    fn add_sums<T: Float>(self, out: &mut [&mut [T]], column: usize, sums: &[T], width: usize) {
        vectorized(
            #[inline(always)]
            || {
                for (row, sums) in out.iter_mut().zip(sums.chunks(width)) {
                    let count = width.min(row.len() - column);
                    let (totals, sums) = (&mut row[column..][..count], &sums[..count]);
                    match self.is_integer {
                        true => update(totals, sums, T::add_as_integer),
                        false => update(totals, sums, T::add),
                    }
                }
            },
        );
    }
}

fn add_multiple<T: Float>(sums: &mut [T], factor: T, row: &[T]) {
    vectorized(
        #[inline(always)]
        || update(sums, row, |sum, x| factor.mul_add(x, sum)),
    );
}

/// Goes by the width of a tile, since the compiler's own vector loop leaves short rows to scalar code.
#[inline(always)]
fn update<T: Copy>(totals: &mut [T], terms: &[T], f: impl Fn(T, T) -> T) {
    let ((totals, rest), (terms, last)) =
        (totals.as_chunks_mut::<COLUMNS>(), terms.as_chunks::<COLUMNS>());
    for (totals, &terms) in totals.iter_mut().zip(terms) {
        let mut new = *totals;
        for column in 0..COLUMNS {
            new[column] = f(new[column], terms[column]);
        }
        *totals = new;
    }
    rest.iter_mut().zip(last).for_each(|(total, &term)| *total = f(*total, term));
}
