//! Matrix products and convolutions, of any element type, by way of [`Gemm`].

use std::ops::Range;

use super::gemm::{Factors, Gemm};
use super::kernels::{convert, copy_strided};
use super::tile::Float;
use super::window::{Slide, Tap};
use super::{ElemType, Strided, Tensor, Type, allocation};

/// A kernel that adds products of two tensors to a third.
trait Bilinear {
    fn add_to<T: Float>(&self, out: &mut [T], a: &Tensor, b: &Tensor, is_integer: bool);

    /// The factors of an `i32` result are differences of bytes, as `f32`.
    fn run(&self, out: &mut Tensor, a: &Tensor, b: &Tensor) {
        match out.elem() {
            ElemType::F32 => self.add_to::<f32>(out.as_slice_mut(), a, b, false),
            ElemType::I32 => self.add_to::<f32>(out.as_slice_mut(), a, b, true),
            ElemType::F64 => self.add_to::<f64>(out.as_slice_mut(), a, b, false),
            _ => {
                let mut sums = widened(out);
                self.run(&mut sums, &widened(a), &widened(b));
                convert(out, &sums);
            }
        }
    }
}

fn widened(input: &Tensor) -> Tensor {
    let mut wide = input.zeros_like(ElemType::F32);
    convert(&mut wide, input);
    wide
}

/// The sizes of a batch of products of `rows × depth` and `depth × columns` matrices.
pub(crate) struct Products<'a> {
    pub batch: &'a [usize],
    pub left_batch: &'a [usize],
    pub right_batch: &'a [usize],
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
}

/// Adds the products to `out`. If that is `i32`, the factors may be differences of bytes, as `f32`.
pub(crate) fn matmul(out: &mut Tensor, left: &Tensor, right: &Tensor, products: &Products<'_>) {
    if left.elem().is_float() {
        products.run(out, left, right);
    } else {
        products.multiply_integers(out, left, right);
    }
}

impl Products<'_> {
    /// Where the left and the right matrix of a product start.
    fn starts(&self, product: usize) -> (usize, usize) {
        if product == 0 {
            return (0, 0);
        }
        let matrix = |batch| {
            Strided::over(batch).broadcast_to(self.batch).starting_at(product).next().unwrap_or(0)
        };
        let (left, right) = (matrix(self.left_batch), matrix(self.right_batch));
        (left * self.rows * self.depth, right * self.depth * self.columns)
    }

    fn multiply_integers(&self, out: &mut Tensor, left: &Tensor, right: &Tensor) {
        let Self { rows, depth, columns, .. } = *self;
        for product in 0..self.batch.iter().product() {
            let (a, b) = self.starts(product);
            for row in 0..rows {
                for column in 0..columns {
                    // The low bits of a sum of products depend only on the low bits of the factors.
                    let term = |k| {
                        left.bits(a + row * depth + k)
                            .wrapping_mul(right.bits(b + k * columns + column))
                    };
                    let sum = (0..depth).map(term).fold(0, u64::wrapping_add);
                    out.set_bits((product * rows + row) * columns + column, sum);
                }
            }
        }
    }
}

impl Bilinear for Products<'_> {
    fn add_to<T: Float>(&self, out: &mut [T], a: &Tensor, b: &Tensor, is_integer: bool) {
        let Self { mut rows, depth, columns, .. } = *self;
        // With one right matrix for all, the left ones are the rows of one.
        if b.len() == depth * columns {
            rows = out.len() / columns;
        }
        let (left, right) = (a.as_slice(), b.as_slice());
        let factors = || Box::new(Matrices { products: self, left, right, start: 0 }) as _;
        Gemm { rows, depth, columns, is_integer }.add_to(out, &factors);
    }
}

struct Matrices<'a, T> {
    products: &'a Products<'a>,
    left: &'a [T],
    right: &'a [T],
    /// Of the selected right matrix.
    start: usize,
}

impl<'a, T: Copy> Factors<'a, T> for Matrices<'a, T> {
    fn select(&mut self, product: usize) -> &'a [T] {
        let (left, right) = self.products.starts(product);
        self.start = right;
        &self.left[left..]
    }

    fn read_right(&mut self, row: usize, first_column: usize, to: &mut [T]) {
        let first = self.start + row * self.products.columns + first_column;
        to.copy_from_slice(&self.right[first..][..to.len()]);
    }
}

/// The sizes of a convolution.
pub(crate) struct Convolution<'a> {
    pub slides: &'a [Slide],
    pub groups: usize,
    /// Of the input, in each group.
    pub channels: usize,
    /// In each group.
    pub filters: usize,
    /// Whether the window slides over the result, once for each element of the input.
    pub is_transposed: bool,
}

/// Adds the convolution of `x` with `w` to `out`. Its types are those of [`matmul`].
pub(crate) fn convolve(out: &mut Tensor, x: &Tensor, w: &Tensor, sizes: &Convolution<'_>) {
    if x.len() > 0 {
        sizes.run(out, x, w);
    }
}

impl Bilinear for Convolution<'_> {
    /// Each group of each image is the product of its filters with its [`Patches`].
    fn add_to<T: Float>(&self, out: &mut [T], x: &Tensor, w: &Tensor, is_integer: bool) {
        if self.is_transposed {
            return self.spread(out, x.as_slice(), w);
        }
        let [plane, window, positions] = self.volumes();
        let (x, w) = (x.as_slice(), w.as_slice());
        let factors = || {
            let taps = Taps::new(self.slides, window);
            Box::new(Patches { sizes: self, x, w, plane, window, channels: x, taps }) as _
        };
        let depth = self.channels * window;
        Gemm { rows: self.filters, depth, columns: positions, is_integer }.add_to(out, &factors);
    }
}

impl Convolution<'_> {
    /// The elements of the channel that the window slides over, those of the window, and the number
    /// of its positions.
    fn volumes(&self) -> [usize; 3] {
        let product = |size: fn(&Slide) -> usize| self.slides.iter().map(size).product();
        [product(|s| s.size), product(|s| s.window), product(|s| s.count)]
    }

    /// The transposed convolution: a product gives the patches, which are added to `out`.
    fn spread<T: Float>(&self, out: &mut [T], x: &[T], w: &Tensor) {
        const PATCH_ELEMENTS: usize = 1 << 18;
        let [plane, window, positions] = self.volumes();
        let (rows, depth) = (self.filters * window, self.channels);
        let mut transposed = Tensor::zeros(Type::clone(w.ty()));
        let offsets = Strided::over(&[self.groups, depth, rows]).permuted(&[0, 2, 1]);
        copy_strided(&mut transposed, w, offsets);
        let at_once = (PATCH_ELEMENTS / rows).max(64).min(positions);
        let (mut room, mut taps) =
            (allocation::zeroed(rows * at_once), Taps::new(self.slides, window));
        let products = Products {
            batch: &[],
            left_batch: &[],
            right_batch: &[],
            rows,
            depth,
            columns: positions,
        };
        let blocks = out.chunks_mut(self.filters * plane).zip(x.chunks(depth * positions));
        for ((out, x), left) in blocks.zip(transposed.as_slice().chunks(rows * depth).cycle()) {
            for first in (0..positions).step_by(at_once) {
                let columns = at_once.min(positions - first);
                let (patches, right) = (&mut room[..rows * columns], &x[first..]);
                patches.fill(T::zeroed());
                let factors =
                    || Box::new(Matrices { products: &products, left, right, start: 0 }) as _;
                Gemm { rows, depth, columns, is_integer: false }.add_to(patches, &factors);
                for (row, patch) in patches.chunks_mut(columns).enumerate() {
                    let channel = &mut out[row / window * plane..][..plane];
                    taps.get(row % window, first..first + columns).scatter(patch, channel);
                }
            }
        }
    }
}

/// The matrix that `im2col` would make: a row for each channel and entry of the window, and a column
/// for each position. Its rows are read straight from the image.
struct Patches<'a, T> {
    sizes: &'a Convolution<'a>,
    x: &'a [T],
    w: &'a [T],
    plane: usize,
    window: usize,
    /// Those of the selected group and image.
    channels: &'a [T],
    taps: Taps<'a>,
}

impl<'a, T: Float> Factors<'a, T> for Patches<'a, T> {
    fn select(&mut self, product: usize) -> &'a [T] {
        let Convolution { groups, channels, filters, .. } = *self.sizes;
        self.channels = &self.x[product * channels * self.plane..];
        &self.w[product % groups * filters * channels * self.window..]
    }

    fn read_right(&mut self, row: usize, first_column: usize, to: &mut [T]) {
        let channel = &self.channels[row / self.window * self.plane..][..self.plane];
        self.taps.get(row % self.window, first_column..first_column + to.len()).gather(channel, to);
    }
}

/// A cache of taps, since every channel needs the same ones.
struct Taps<'a> {
    slides: &'a [Slide],
    slots: Vec<((usize, Range<usize>), Tap)>,
}

impl<'a> Taps<'a> {
    const MOST_SLOTS: usize = 1024;

    fn new(slides: &'a [Slide], window: usize) -> Self {
        Self { slides, slots: vec![Default::default(); window.min(Self::MOST_SLOTS)] }
    }

    fn get(&mut self, entry: usize, positions: Range<usize>) -> &Tap {
        let (key, tap) = &mut self.slots[entry % Self::MOST_SLOTS];
        if *key != (entry, positions.clone()) {
            tap.place(self.slides, entry, positions.clone());
            *key = (entry, positions);
        }
        tap
    }
}
