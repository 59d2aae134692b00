//! Filters, and the kernels that resample each axis of a tensor by itself. Those are given, for every
//! axis, the taps of each entry of the result.

use smallvec::{SmallVec, smallvec};

use super::blocks::{Entry, Reader};
use super::{Shape, Tensor, allocation};

/// The entries of an axis that one entry of the result reads, with their weights. With none, it
/// lies outside the input and gets a filler.
pub(crate) type Taps = SmallVec<[(usize, f64); 2]>;

pub(crate) fn copy_of(entry: usize) -> Taps {
    smallvec![(entry, 1.0)]
}

/// A triangle of radius 1, or Keys' cubic of radius 2.
pub(crate) struct Filter {
    pub radius: usize,
    pub cubic_a: f64,
    /// How much wider antialiasing makes it.
    pub stretch: f64,
}

impl Filter {
    fn weight(&self, distance: f64) -> f64 {
        let (a, t) = (self.cubic_a, distance.abs() / self.stretch);
        match self.radius {
            radius if t >= radius as f64 => 0.0,
            1 => 1.0 - t,
            _ if t <= 1.0 => ((a + 2.0) * t - (a + 3.0)) * t * t + 1.0,
            _ => a * (t - 1.0) * (t - 2.0) * (t - 2.0),
        }
    }

    /// Those around `center`. `place` gives the entry that stands for one, which may be outside the
    /// axis, or none to leave it out.
    pub fn taps(&self, center: f64, place: impl Fn(i64) -> Option<usize>) -> Taps {
        let reach = self.radius as f64 * self.stretch;
        ((center - reach).ceil() as i64..=(center + reach).floor() as i64)
            .filter_map(|entry| Some((place(entry)?, self.weight(entry as f64 - center))))
            .filter(|&(_, weight)| weight != 0.0)
            .collect()
    }
}

/// Copies the element at the first tap of every axis, bit for bit.
pub(crate) fn pick(out: &mut Tensor, x: &Tensor, axes: &[Vec<Taps>], filler: u64) {
    let Some((last, others)) = axes.split_last() else { return };
    let inside =
        |outer: Option<usize>, size: usize, taps: &Taps| Some(outer? * size + taps.first()?.0);
    let rows = others.iter().zip(x.shape()).fold(vec![Some(0)], |rows, (entries, &size)| {
        let within = |outer| entries.iter().map(move |taps| inside(outer, size, taps));
        let mut inner = allocation::with_capacity(rows.len() * entries.len());
        inner.extend(rows.into_iter().flat_map(within));
        inner
    });
    let width = x.shape()[others.len()];
    for (first, row) in (0..).step_by(last.len()).zip(rows) {
        for (to, taps) in (first..).zip(last) {
            out.set_bits(to, inside(row, width, taps).map_or(filler, |from| x.bits(from)));
        }
    }
}

/// Takes weighted sums along one axis after another.
pub(crate) fn interpolate(out: &mut Tensor, x: &Tensor, axes: &[Vec<Taps>], filler: f64) {
    let (mut shape, mut numbers) = (Shape::from_slice(x.shape()), allocation::zeroed(x.len()));
    Reader::in_order(x).read::<f64>(&mut numbers);
    let is_copy = |axis: usize| {
        axes[axis].len() == x.shape()[axis]
            && axes[axis].iter().enumerate().all(|(entry, taps)| *taps == copy_of(entry))
    };
    // Axes that shrink go first, so that no step is larger than both the input and the result.
    let mut order: Shape = (0..shape.len()).rev().filter(|&axis| !is_copy(axis)).collect();
    order.sort_by_key(|&axis| axes[axis].len() > shape[axis]);
    for axis in order {
        let (size, entries) = (shape[axis], &axes[axis]);
        let inner: usize = shape[axis + 1..].iter().product();
        let mut sums = allocation::zeroed(numbers.len() / size * entries.len());
        for (to, from) in sums.chunks_mut(entries.len() * inner).zip(numbers.chunks(size * inner)) {
            for (run, taps) in to.chunks_mut(inner).zip(entries) {
                if taps.is_empty() {
                    run.fill(filler);
                }
                for &(entry, weight) in taps {
                    let pairs = run.iter_mut().zip(&from[entry * inner..]);
                    pairs.for_each(|(sum, number)| *sum += weight * number);
                }
            }
        }
        (shape[axis], numbers) = (entries.len(), sums);
    }
    f64::encode_all(out.elem(), &numbers, out.as_slice_mut());
}
