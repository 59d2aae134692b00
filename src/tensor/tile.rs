//! The innermost loop of a matrix product: a tile of sums that stays in registers.

use std::ops::Add;

use bytemuck::Pod;
use multiversion::multiversion;
use multiversion::target::match_target;

use super::blocks::WHOLE_NUMBER_SHIFT;
use super::cpu::{is_plain, vectorized};

/// Twelve vectors of sums leave four of AVX2's sixteen registers for the factors.
pub(super) const ROWS: usize = 6;
pub(super) const COLUMNS: usize = 16;

pub(super) type Tile<T> = [[T; COLUMNS]; ROWS];

/// The factors of a tile. There is a term for each element of a left row.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a, T> {
    pub left: [&'a [T]; ROWS],
    /// The rows of the right factor are the first and every `stride`th after it.
    pub right: &'a [[T; COLUMNS]],
    pub stride: usize,
}

pub(super) trait Float: Pod + Add<Output = Self> + Send + Sync {
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// Takes `self` for the bits of an `i32`, and adds a whole number below 2^24 to that.
    fn add_as_integer(self, whole: Self) -> Self;

    /// Sums each element's terms in order, by fused multiply-adds.
    fn multiply(panels: &Panels<'_, Self>, tile: &mut Tile<Self>) {
        multiply_anywhere(panels, tile);
    }
}

impl Float for f32 {
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    #[inline(always)]
    fn add_as_integer(self, whole: Self) -> Self {
        let low_bits = (f64::from(whole) + WHOLE_NUMBER_SHIFT).to_bits() as u32;
        Self::from_bits(self.to_bits().wrapping_add(low_bits))
    }

    fn multiply(panels: &Panels<'_, Self>, tile: &mut Tile<Self>) {
        if is_plain() { multiply_anywhere(panels, tile) } else { multiply_f32(panels, tile) }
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

#[multiversion(targets("x86_64+avx2+fma"))]
fn multiply_f32(panels: &Panels<'_, f32>, tile: &mut Tile<f32>) {
    match_target! {
        "x86_64+avx2+fma" => multiply_avx2(panels, tile),
        _ => multiply_anywhere(panels, tile),
    }
}

/// Left to find these instructions itself, the compiler spills the sums, at half the speed.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn multiply_avx2(panels: &Panels<'_, f32>, tile: &mut Tile<f32>) {
    use std::arch::x86_64::{__m256, _mm256_fmadd_ps, _mm256_set1_ps, _mm256_setzero_ps};

    let [a, b, c, d, e, f] = panels.left;
    let terms = a.len();
    let (b, c, d, e, f) = (&b[..terms], &c[..terms], &d[..terms], &e[..terms], &f[..terms]);
    let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
    for term in 0..terms {
        let [low, high]: [__m256; 2] = bytemuck::cast(panels.right[term * panels.stride]);
        let add = |sums: [__m256; 2], row: &[f32]| {
            let factor = _mm256_set1_ps(row[term]);
            [_mm256_fmadd_ps(factor, low, sums[0]), _mm256_fmadd_ps(factor, high, sums[1])]
        };
        let [p, q, r, s, t, u] = sums;
        sums = [add(p, a), add(q, b), add(r, c), add(s, d), add(t, e), add(u, f)];
    }
    *tile = bytemuck::cast(sums);
}

fn multiply_anywhere<T: Float>(panels: &Panels<'_, T>, tile: &mut Tile<T>) {
    for (left, out) in panels.left.as_chunks::<3>().0.iter().zip(tile.as_chunks_mut::<3>().0) {
        vectorized(
            #[inline(always)]
            || {
                let [mut p, mut q, mut r] = [[T::zeroed(); COLUMNS]; 3];
                let factors = left[0].iter().zip(left[1]).zip(left[2]);
                for (((&a, &b), &c), rows) in factors.zip(panels.right.chunks(panels.stride)) {
                    let right = rows[0];
                    for column in 0..COLUMNS {
                        p[column] = a.mul_add(right[column], p[column]);
                        q[column] = b.mul_add(right[column], q[column]);
                        r[column] = c.mul_add(right[column], r[column]);
                    }
                }
                *out = [p, q, r];
            },
        );
    }
}
