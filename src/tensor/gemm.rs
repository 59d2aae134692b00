//! The matrix product, with the same bits on every machine.
//!
//! An element's terms are taken in groups of [`DEPTH`]. Each group is summed in order by fused
//! multiply-adds, starting from zero, and then added to the element. Tiles, vectors and threads only
//! decide which elements are computed together. Matrix libraries promise no order, and round twice on
//! a CPU that cannot fuse; here that CPU fuses in software.

use std::ops::{Add, Range};

use bytemuck::Pod;

use super::allocation;
use super::cpu::{share, vectorized};

/// So many products of two differences of bytes sum to less than 2^24, which is exact in `f32`.
const DEPTH: usize = 256;
/// The columns of a tile.
const PANEL: usize = 16;
/// With up to so many rows, tiles would be mostly empty.
const FEW_ROWS: usize = 3;

pub(super) trait Float: Pod + Add<Output = Self> + Send + Sync {
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// Takes `self` for the bits of an `i32`, and adds a whole number below 2^24 to that.
    fn add_as_integer(self, whole: Self) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    #[inline(always)]
    fn add_as_integer(self, whole: Self) -> Self {
        let low_bits = (f64::from(whole) + super::blocks::WHOLE_NUMBER_SHIFT).to_bits() as u32;
        Self::from_bits(self.to_bits().wrapping_add(low_bits))
    }
}

impl Float for f64 {
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    fn add_as_integer(self, _: Self) -> Self {
        unreachable!("integers are multiplied as `f32`")
    }
}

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
    pub fn add_to<'a, T: Float>(
        self,
        out: &mut [T],
        factors: &(dyn Fn() -> Box<dyn Factors<'a, T> + 'a> + Sync),
    ) {
        let Self { rows, depth, columns, .. } = self;
        if out.is_empty() || depth == 0 {
            return;
        }
        // A task's part of the right matrix stays in the second cache, or a row of it in the first.
        let most_columns =
            if rows <= FEW_ROWS { 1024 } else { 128 * DEPTH / depth.clamp(64, DEPTH) };
        let (height, width) = (part_size(rows, 288, 6), part_size(columns, most_columns, PANEL));
        let cycles = (out.len() / rows).saturating_mul(depth).saturating_mul(rows + 16) / 16;
        let bands = out.chunks_mut(rows * columns).enumerate().flat_map(|(product, matrix)| {
            matrix.chunks_mut(height * columns).enumerate().map(move |band| (product, band))
        });
        let mut tasks = bands.flat_map(|(product, (index, band))| {
            let mut rests: Vec<_> = band.chunks_mut(columns).collect();
            (0..columns).step_by(width).map(move |first| {
                let count = width.min(columns - first);
                let rows = rests.iter_mut().flat_map(|rest| rest.split_off_mut(..count)).collect();
                Task { product, first_row: index * height, columns: first..first + count, rows }
            })
        });
        share(cycles, &mut tasks, &|tasks| {
            const CACHE_LINE: usize = 64;
            let held = if rows <= FEW_ROWS { rows + 1 } else { depth.min(DEPTH) };
            let (mut factors, mut room) = (factors(), allocation::zeroed(held * width + PANEL));
            let aligned = <*const T>::align_offset(room.as_ptr(), CACHE_LINE).min(PANEL);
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
                let rows = task.rows.iter_mut().zip(sums.chunks(width));
                rows.for_each(|(row, sums)| self.add_sums(row, sums));
                continue;
            }
            for (term, row) in group.clone().zip(room.chunks_mut(width)) {
                factors.read_right(term, start, &mut row[..end - start]);
            }
            let (left, right) = (&left[first..], &room[..group.len() * width]);
            // Twelve vectors of sums leave four of the sixteen registers for the factors.
            if const { size_of::<T>() == 4 } {
                self.add_tiles::<T, 6>(&mut task.rows, left, right, width);
            } else {
                self.add_tiles::<T, 3>(&mut task.rows, left, right, width);
            }
        }
    }

    fn add_tiles<T: Float, const ROWS: usize>(
        self,
        out: &mut [&mut [T]],
        left: &[T],
        right: &[T],
        width: usize,
    ) {
        let (terms, (right, _)) = (right.len() / width, right.as_chunks::<PANEL>());
        for (index, band) in out.chunks_mut(ROWS).enumerate() {
            // A last band that is short repeats a row.
            let left: [&[T]; ROWS] = std::array::from_fn(|row| {
                &left[(index * ROWS + row.min(band.len() - 1)) * self.depth..][..terms]
            });
            vectorized(
                #[inline(always)]
                || {
                    for panel in 0..band[0].len().div_ceil(PANEL) {
                        let sums = tile(left, right, width / PANEL, panel);
                        for (row, sums) in band.iter_mut().zip(&sums) {
                            match row[panel * PANEL..].first_chunk_mut::<PANEL>() {
                                Some(whole) => self.add_sums_inline(whole, sums),
                                None => self.add_sums(&mut row[panel * PANEL..], sums),
                            }
                        }
                    }
                },
            );
        }
    }

    #[inline(never)]
    fn add_sums<T: Float>(self, row: &mut [T], sums: &[T]) {
        self.add_sums_inline(row, sums);
    }

    #[inline(always)]
    fn add_sums_inline<T: Float>(self, row: &mut [T], sums: &[T]) {
        let pairs = row.iter_mut().zip(sums);
        match self.is_integer {
            true => pairs.for_each(|(total, &sum)| *total = total.add_as_integer(sum)),
            false => pairs.for_each(|(total, &sum)| *total = *total + sum),
        }
    }
}

/// The product of some rows with one of the `panels` of the right matrix. It stays in registers.
#[inline(always)]
fn tile<T: Float, const ROWS: usize>(
    left: [&[T]; ROWS],
    right: &[[T; PANEL]],
    panels: usize,
    panel: usize,
) -> [[T; PANEL]; ROWS] {
    let (mut sums, terms) = ([[T::zeroed(); PANEL]; ROWS], left[0].len());
    let mut left = left;
    for row in &mut left {
        *row = &row[..terms];
    }
    for term in 0..terms {
        let right = right[term * panels + panel];
        for row in 0..ROWS {
            let factor = left[row][term];
            for column in 0..PANEL {
                sums[row][column] = factor.mul_add(right[column], sums[row][column]);
            }
        }
    }
    sums
}

fn add_multiple<T: Float>(sums: &mut [T], factor: T, row: &[T]) {
    vectorized(
        #[inline(always)]
        || {
            for (sums, row) in sums.as_chunks_mut::<PANEL>().0.iter_mut().zip(row.as_chunks().0) {
                let (old, row): ([T; PANEL], [T; PANEL]) = (*sums, *row);
                *sums = std::array::from_fn(|column| factor.mul_add(row[column], old[column]));
            }
        },
    );
}
