//! Windows that slide over the spatial axes of a `batch × channels × spatial...` tensor, and the
//! kernels that use them. Padding is never stored or visited, so it costs nothing.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, LinalgScalar};

use super::kernels::{convert, widened};
use super::{ElemType, Number, Tensor};

/// How a window moves along one axis. `size + low + high`, `stride` and the span fit an `i64`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slide {
    /// Of the input.
    pub size: usize,
    pub window: usize,
    pub stride: usize,
    pub dilation: usize,
    pub low: usize,
    pub high: usize,
    /// The number of positions that the window takes.
    pub count: usize,
}

impl Slide {
    /// From the window's first entry to its last.
    fn span(&self) -> usize {
        (self.window - 1) * self.dilation + 1
    }

    /// Where the last window ends, counted from the start of the low padding. There must be one.
    pub fn reach(&self) -> usize {
        (self.count - 1) * self.stride + self.span()
    }

    /// Whether the last window ends beyond the high padding.
    pub fn overhangs(&self) -> bool {
        self.count > 0 && self.reach() > self.low + self.size + self.high
    }

    /// The entries of the window at `position` that fall from `start` to `end` of the padded axis.
    fn entries_within(&self, position: usize, start: usize, end: usize) -> std::ops::Range<usize> {
        let entries_before = |bound: usize| {
            bound.saturating_sub(position * self.stride).div_ceil(self.dilation).min(self.window)
        };
        entries_before(start)..entries_before(end)
    }
}

/// The elements of one channel that a window covers.
#[derive(Default)]
struct Footprint {
    /// Each as an offset in the window and an offset in the channel.
    taps: Vec<(usize, usize)>,
    /// Their number, with those of the padding.
    padded_count: f64,
}

impl Footprint {
    /// Moves to a position, counted in row-major order.
    fn place(&mut self, slides: &[Slide], mut position: usize) {
        self.taps.clear();
        self.taps.extend(slides.iter().all(|slide| slide.size > 0).then_some((0, 0)));
        self.padded_count = 1.0;
        let (mut window_stride, mut channel_stride) = (1usize, 1);
        for slide in slides.iter().rev() {
            let here = position % slide.count;
            let inner = self.taps.len();
            let entries = slide.entries_within(here, slide.low, slide.low + slide.size);
            for entry in entries.take_while(|_| inner > 0) {
                let at = here * slide.stride + entry * slide.dilation - slide.low;
                for index in 0..inner {
                    let (tap, offset) = self.taps[index];
                    // A pool's window may be too large to number, but pools ignore this offset.
                    let tap = tap.wrapping_add(entry.wrapping_mul(window_stride));
                    self.taps.push((tap, offset + at * channel_stride));
                }
            }
            self.taps.drain(..inner);
            let padded = slide.entries_within(here, 0, slide.low + slide.size + slide.high);
            self.padded_count *= padded.len() as f64;
            position /= slide.count;
            window_stride = window_stride.wrapping_mul(slide.window);
            channel_stride *= slide.size;
        }
    }
}

/// Folds the elements of each window. `finish` also gets their number, without and with padding.
pub(crate) fn pool<N: Number>(
    out: &mut Tensor,
    (input, slides): (&Tensor, &[Slide]),
    start: N,
    fold: impl Fn(N, N) -> N,
    finish: impl Fn(N, f64, f64) -> N,
) {
    let channels = out.shape()[0] * out.shape()[1];
    let (plane, positions) = (input.len() / channels, out.len() / channels);
    let mut footprint = Footprint::default();
    for position in 0..positions {
        footprint.place(slides, position);
        let Footprint { taps, padded_count } = &footprint;
        for channel in 0..channels {
            let elements = taps.iter().map(|&(_, offset)| input.get(channel * plane + offset));
            let value = finish(elements.fold(start, &fold), taps.len() as f64, *padded_count);
            out.set(channel * positions + position, value);
        }
    }
}

/// The sizes of a convolution.
pub(crate) struct Convolution<'a> {
    pub slides: &'a [Slide],
    pub batch: usize,
    pub groups: usize,
    /// Of the input, in each group.
    pub channels: usize,
    /// In each group.
    pub filters: usize,
    /// Whether the window slides over the result, once for each element of the input.
    pub is_transposed: bool,
}

/// Adds the convolution of `x` with `w` to `out`.
pub(crate) fn convolve(out: &mut Tensor, x: &Tensor, w: &Tensor, sizes: &Convolution<'_>) {
    match out.elem() {
        _ if x.len() == 0 => {}
        ElemType::F32 => sizes.run::<f32>(out.as_slice_mut(), x.as_slice(), w.as_slice()),
        ElemType::F64 => sizes.run::<f64>(out.as_slice_mut(), x.as_slice(), w.as_slice()),
        _ => {
            let mut sum = widened(out);
            convolve(&mut sum, &widened(x), &widened(w), sizes);
            convert(out, &sum);
        }
    }
}

const FITS: &str = "inference checked the shapes";

/// About how many elements of windows are held at once, and the most windows.
const PATCH_ELEMENTS: usize = 1 << 18;
const MAX_PATCHES: usize = 1024;

impl Convolution<'_> {
    /// The elements of the channel that the window slides over, those of the window, and the number
    /// of its positions.
    fn volumes(&self) -> [usize; 3] {
        let product = |size: fn(&Slide) -> usize| self.slides.iter().map(size).product();
        [product(|s| s.size), product(|s| s.window), product(|s| s.count)]
    }

    /// Takes a few positions at a time, whose footprints serve every group of every image.
    fn run<T: LinalgScalar>(&self, out: &mut [T], x: &[T], w: &[T]) {
        let ([_, window, positions], blocks) = (self.volumes(), self.batch * self.groups);
        let patch = window * if self.is_transposed { self.filters } else { self.channels };
        let at_once = (PATCH_ELEMENTS / patch).clamp(1, MAX_PATCHES);
        let (mut footprints, mut patches) = (Vec::new(), Vec::new());
        for first in (0..positions).step_by(at_once) {
            footprints.resize_with(at_once.min(positions - first), Footprint::default);
            footprints.iter_mut().zip(first..).for_each(|(each, at)| each.place(self.slides, at));
            // Every block has its padding in the same places, so those stay zero.
            patches.clear();
            patches.resize(footprints.len() * patch, T::zero());
            let mut chunk = Chunk { first, footprints: &footprints, patches: &mut patches };
            let filters = w.chunks(w.len() / self.groups).cycle();
            let (outs, inputs) = (out.chunks_mut(out.len() / blocks), x.chunks(x.len() / blocks));
            for ((out, x), w) in outs.zip(inputs).zip(filters) {
                match self.is_transposed {
                    true => self.spread(&mut chunk, out, x, w),
                    false => self.collect(&mut chunk, out, x, w),
                }
            }
        }
    }

    /// Copies the windows into the rows of a matrix, and multiplies the filters by it.
    fn collect<T: LinalgScalar>(&self, chunk: &mut Chunk<'_, T>, out: &mut [T], x: &[T], w: &[T]) {
        let [plane, window, positions] = self.volumes();
        let (count, depth) = (chunk.footprints.len(), self.channels * window);
        for (footprint, patch) in chunk.footprints.iter().zip(chunk.patches.chunks_mut(depth)) {
            for (to, from) in patch.chunks_mut(window).zip(x.chunks(plane)) {
                footprint.taps.iter().for_each(|&(tap, offset)| to[tap] = from[offset]);
            }
        }
        let w = ArrayView2::from_shape((self.filters, depth), w).expect(FITS);
        let patches = ArrayView2::from_shape((count, depth), chunk.patches).expect(FITS);
        let mut out = ArrayViewMut2::from_shape((self.filters, positions), out).expect(FITS);
        let mut sums = out.slice_axis_mut(Axis(1), (chunk.first..chunk.first + count).into());
        general_mat_mul(T::one(), &w, &patches.t(), T::one(), &mut sums);
    }

    /// The transpose of [`Self::collect`]: a product gives the windows, which are added to `out`.
    fn spread<T: LinalgScalar>(&self, chunk: &mut Chunk<'_, T>, out: &mut [T], x: &[T], w: &[T]) {
        let [plane, window, positions] = self.volumes();
        let (count, width) = (chunk.footprints.len(), self.filters * window);
        let w = ArrayView2::from_shape((self.channels, width), w).expect(FITS);
        let x = ArrayView2::from_shape((self.channels, positions), x).expect(FITS);
        let columns = x.slice_axis(Axis(1), (chunk.first..chunk.first + count).into());
        let mut patches = ArrayViewMut2::from_shape((count, width), chunk.patches).expect(FITS);
        general_mat_mul(T::one(), &columns.t(), &w, T::zero(), &mut patches);
        for (footprint, patch) in chunk.footprints.iter().zip(chunk.patches.chunks(width)) {
            for (to, from) in out.chunks_mut(plane).zip(patch.chunks(window)) {
                footprint.taps.iter().for_each(|&(tap, at)| to[at] = to[at] + from[tap]);
            }
        }
    }
}

/// Consecutive positions of the window, with room for the elements that it has at each.
struct Chunk<'a, T> {
    first: usize,
    footprints: &'a [Footprint],
    patches: &'a mut [T],
}
