//! Windows that slide over the spatial axes of a `batch × channels × spatial...` tensor, and
//! pooling. Padding is never stored or visited, so it costs nothing.

use std::ops::Range;

use super::blocks::{Entry, Reader, fill_in_parts, scratch};
use super::cpu::vectorized;
use super::tile::Float;
use super::{Shape, Tensor, allocation};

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
    fn entries_within(&self, position: usize, start: usize, end: usize) -> Range<usize> {
        let entries_before = |bound: usize| {
            bound.saturating_sub(position * self.stride).div_ceil(self.dilation).min(self.window)
        };
        entries_before(start)..entries_before(end)
    }

    /// The positions at which an entry of the window is inside the input.
    fn positions_inside(&self, entry: usize) -> Range<usize> {
        let positions_before = |bound: usize| {
            bound.saturating_sub(entry * self.dilation).div_ceil(self.stride).min(self.count)
        };
        positions_before(self.low)..positions_before(self.low + self.size)
    }

    /// Where in the input an entry of the window is, unless it is in the padding.
    fn locate(&self, position: usize, entry: usize) -> Option<usize> {
        let padded = position * self.stride + entry * self.dilation;
        padded.checked_sub(self.low).filter(|&index| index < self.size)
    }
}

/// The elements of a channel that one entry of the window meets, at consecutive positions.
#[derive(Clone, Default)]
pub(super) struct Tap {
    /// Positions, counted from the first, and the offset that they start at. The rest are padding.
    runs: Vec<(Range<usize>, usize)>,
    /// Of the offsets in a run.
    stride: usize,
    /// Positions in a run that are padding after all. One long copy is faster than one for each row.
    holes: Vec<usize>,
}

impl Tap {
    /// The entry and the positions are counted in row-major order.
    pub fn place(&mut self, slides: &[Slide], entry: usize, positions: Range<usize>) {
        const WIDEST_HOLE: usize = 4;
        let (last, outer) = slides.split_last().expect("there is a spatial axis");
        let (outer_entry, entry) = (entry / last.window, entry % last.window);
        let inside = last.positions_inside(entry);
        self.runs.clear();
        self.holes.clear();
        self.stride = last.stride;
        for row in positions.start / last.count..positions.end.div_ceil(last.count) {
            let origin = row * last.count;
            let start = (origin + inside.start).max(positions.start);
            let end = (origin + inside.end).min(positions.end);
            let Some(line) = locate_line(outer, row, outer_entry).filter(|_| start < end) else {
                continue;
            };
            let offset =
                line * last.size + last.locate(start - origin, entry).expect("it is inside");
            let run = start - positions.start..end - positions.start;
            match self.runs.last_mut() {
                Some((previous, first))
                    if run.start - previous.end <= WIDEST_HOLE
                        && (run.start - previous.start).checked_mul(last.stride)
                            == Some(offset - *first) =>
                {
                    self.holes.extend(previous.end..run.start);
                    previous.end = run.end;
                }
                _ => self.runs.push((run, offset)),
            }
        }
    }

    /// Fills `row`, which has an element for each position.
    pub fn gather<T: Float>(&self, channel: &[T], row: &mut [T]) {
        let mut filled = 0;
        for (run, offset) in &self.runs {
            if filled < run.start {
                row[filled..run.start].fill(T::zeroed());
            }
            let (to, from) = (&mut row[run.clone()], &channel[*offset..]);
            match self.stride {
                1 => to.copy_from_slice(&from[..to.len()]),
                // A stride that the compiler knows is vectorised.
                2 => {
                    let (last, others) = to.split_last_mut().expect("no run is empty");
                    *last = from[2 * others.len()];
                    others
                        .iter_mut()
                        .zip(from.as_chunks::<2>().0)
                        .for_each(|(to, pair)| *to = pair[0]);
                }
                stride => to.iter_mut().enumerate().for_each(|(at, to)| *to = from[at * stride]),
            }
            filled = run.end;
        }
        if filled < row.len() {
            row[filled..].fill(T::zeroed());
        }
        self.holes.iter().for_each(|&hole| row[hole] = T::zeroed());
    }

    /// The transpose of [`Self::gather`]: adds `row` to the channel.
    pub fn scatter<T: Float>(&self, row: &mut [T], channel: &mut [T]) {
        self.holes.iter().for_each(|&hole| row[hole] = T::zeroed());
        for (run, offset) in &self.runs {
            let sums = channel[*offset..].iter_mut().step_by(self.stride);
            sums.zip(&row[run.clone()]).for_each(|(sum, &term)| *sum = *sum + term);
        }
    }
}

/// As [`Slide::locate`], over several axes.
fn locate_line(slides: &[Slide], mut position: usize, mut entry: usize) -> Option<usize> {
    let (mut line, mut stride) = (0, 1);
    for slide in slides.iter().rev() {
        line += stride * slide.locate(position % slide.count, entry % slide.window)?;
        (position, entry) = (position / slide.count, entry / slide.window);
        stride *= slide.size;
    }
    Some(line)
}

/// The number of elements in the window at each position, which may count the padding.
pub(crate) fn window_sizes(slides: &[Slide], counts_padding: bool) -> Vec<f64> {
    slides.iter().fold(vec![1.0], |outer, slide| {
        let end = slide.low + slide.size;
        let (start, end) = if counts_padding { (0, end + slide.high) } else { (slide.low, end) };
        allocation::collect((0..outer.len() * slide.count).map(|at| {
            outer[at / slide.count]
                * slide.entries_within(at % slide.count, start, end).len() as f64
        }))
    })
}

/// Folds the elements of each window, one axis after another. `finish` gets each channel's results.
pub(crate) fn pool<N: Entry>(
    out: &mut Tensor,
    (input, slides): (&Tensor, &[Slide]),
    start: N,
    fold: impl Fn(N, N) -> N + Sync,
    finish: &(dyn Fn(&mut [N]) + Sync),
) {
    let fold_into = |results: &mut [N], from: &[N], stride: usize| {
        vectorized(
            #[inline(always)]
            || match stride {
                1 => results.iter_mut().zip(from).for_each(|(all, &x)| *all = fold(*all, x)),
                _ => (0..results.len())
                    .for_each(|at| results[at] = fold(results[at], from[at * stride])),
            },
        );
    };
    Pool { slides, start, fold_into: &fold_into }.run(out, input, finish);
}

/// Folds an element into each result. The elements are so far apart.
type FoldInto<'a, N> = &'a (dyn Fn(&mut [N], &[N], usize) + Sync);

struct Pool<'a, N> {
    slides: &'a [Slide],
    start: N,
    fold_into: FoldInto<'a, N>,
}

impl<N: Entry> Pool<'_, N> {
    fn run(&self, out: &mut Tensor, input: &Tensor, finish: &(dyn Fn(&mut [N]) + Sync)) {
        let (elem, channels) = (out.elem(), out.shape()[0] * out.shape()[1]);
        let (plane, positions) = (input.len() / channels, out.len() / channels);
        // Axes that shrink go first, so that no step is larger than both the input and the result.
        let mut order: Shape = (0..self.slides.len()).collect();
        order.sort_by_key(|&axis| self.slides[axis].count > self.slides[axis].size);
        fill_in_parts(out, positions, 4 * plane.div_ceil(positions), &|first, bytes| {
            let mut reader = Reader::in_order(input).starting_at(first / positions * plane);
            let mut room = scratch::<N>(2 * plane.max(positions));
            let (mut from, mut to) = room.split_at_mut(plane.max(positions));
            for bytes in bytes.chunks_mut(positions * elem.size()) {
                let mut shape = Shape::from_slice(&input.shape()[2..]);
                if plane == 0 {
                    from.fill(self.start);
                } else {
                    reader.read(&mut from[..plane]);
                    for &axis in &order {
                        shape[axis] = self.slides[axis].count;
                        let inner = shape[axis + 1..].iter().product();
                        let results = &mut to[..shape.iter().product()];
                        self.fold_axis(&self.slides[axis], inner, from, results);
                        std::mem::swap(&mut from, &mut to);
                    }
                }
                finish(&mut from[..positions]);
                N::encode_all(elem, &from[..positions], bytes);
            }
        });
    }

    /// Each entry of the axis has `inner` elements.
    fn fold_axis(&self, slide: &Slide, inner: usize, from: &[N], to: &mut [N]) {
        to.fill(self.start);
        let slabs = to.chunks_mut(slide.count * inner).zip(from.chunks(slide.size * inner));
        let offset = |position, entry| slide.locate(position, entry).expect("it is inside") * inner;
        for (to, from) in slabs {
            // The inner loop is the longer: over the positions, or over what one of them holds.
            if inner == 1 && slide.window < slide.count {
                for entry in 0..slide.window {
                    let inside = slide.positions_inside(entry);
                    if let Some(first) = inside.clone().next() {
                        (self.fold_into)(
                            &mut to[inside],
                            &from[offset(first, entry)..],
                            slide.stride,
                        );
                    }
                }
            } else {
                for (position, to) in to.chunks_mut(inner).enumerate() {
                    for entry in slide.entries_within(position, slide.low, slide.low + slide.size) {
                        (self.fold_into)(to, &from[offset(position, entry)..], 1);
                    }
                }
            }
        }
    }
}
