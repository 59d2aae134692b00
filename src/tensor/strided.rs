//! Walks a row-major tensor in another order: the one loop behind every rearranging kernel.

use smallvec::{SmallVec, smallvec};

/// Yields, for each position of a shape in row-major order, an offset into some tensor.
#[derive(Debug)]
pub(crate) struct Strided {
    offset: isize,
    axes: SmallVec<[Axis; 4]>,
    is_done: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Axis {
    size: usize,
    stride: isize,
    position: usize,
}

impl Clone for Strided {
    /// Several times as fast as the derived one, which matters for tiny tensors.
    #[inline]
    fn clone(&self) -> Self {
        Self { axes: SmallVec::from_slice(&self.axes), ..*self }
    }
}

impl Strided {
    /// The offsets from 0 to `count`.
    #[inline]
    pub fn up_to(count: usize) -> Self {
        let axis = Axis { size: count, stride: 1, position: 0 };
        Self { offset: 0, axes: SmallVec::from_buf_and_len([axis; 4], 1), is_done: count == 0 }
    }

    /// Every element of `shape`, in order.
    pub fn over(shape: &[usize]) -> Self {
        let mut axes: SmallVec<[Axis; 4]> = smallvec![Axis::default(); shape.len()];
        let mut stride = 1;
        for (axis, &size) in axes.iter_mut().zip(shape).rev() {
            *axis = Axis { size, stride, position: 0 };
            stride *= size as isize;
        }
        Self { offset: 0, axes, is_done: shape.contains(&0) }
    }

    /// Axis `i` becomes what was axis `perm[i]`.
    pub fn permuted(mut self, perm: &[usize]) -> Self {
        let old = self.clone().axes;
        self.axes.iter_mut().zip(perm).for_each(|(axis, &from)| *axis = old[from]);
        self
    }

    /// Keeps `count` entries of an axis, `step` apart from `start`.
    pub fn sliced(mut self, axis: usize, start: usize, count: usize, step: usize) -> Self {
        let axis = &mut self.axes[axis];
        if count > 0 {
            self.offset += axis.stride * start as isize;
        }
        if count > 1 {
            axis.stride *= step as isize;
        }
        axis.size = count;
        self.is_done |= count == 0;
        self
    }

    pub fn reversed(mut self, axis: usize) -> Self {
        let axis = &mut self.axes[axis];
        self.offset += axis.stride * axis.size.saturating_sub(1) as isize;
        axis.stride = -axis.stride;
        self
    }

    /// Repeats along axes of size 1 and new leading axes, to fill `shape`.
    pub fn broadcast_to(mut self, shape: &[usize]) -> Self {
        while self.axes.len() < shape.len() {
            self.axes.insert(0, Axis::default());
        }
        for (axis, &size) in self.axes.iter_mut().zip(shape) {
            if axis.size != size {
                *axis = Axis { size, ..Axis::default() };
            }
        }
        self.is_done = shape.contains(&0);
        self
    }

    /// The same offsets over as few axes as possible, so that runs are as long as possible.
    pub fn coalesced(mut self) -> Self {
        let (axes, mut kept) = (&mut self.axes[..], 0usize);
        for index in 0..axes.len() {
            let inner = axes[index];
            let span = inner.stride.checked_mul(inner.size as isize);
            match axes[..kept].last_mut() {
                _ if inner.size == 1 => {}
                Some(outer) if span == Some(outer.stride) => {
                    *outer = Axis { size: outer.size * inner.size, ..inner };
                }
                _ => (axes[kept], kept) = (inner, kept + 1),
            }
        }
        self.axes.truncate(kept);
        self
    }

    /// Skips so many offsets, before any has been taken.
    #[inline]
    pub fn starting_at(mut self, mut position: usize) -> Self {
        for axis in self.axes.iter_mut().rev() {
            if position == 0 {
                break;
            }
            (axis.position, position) = (position % axis.size, position / axis.size);
            self.offset += axis.stride * axis.position as isize;
        }
        self
    }

    /// Takes the rest of the last axis, or `most` offsets if that is less. There must be some.
    #[inline]
    pub fn next_run(&mut self, most: usize) -> Run {
        let mut run = Run { start: self.offset as usize, count: 1, stride: 0 };
        if let Some(axis) = self.axes.last_mut() {
            (run.count, run.stride) = (most.min(axis.size - axis.position), axis.stride);
            axis.position += run.count - 1;
            self.offset += axis.stride * (run.count - 1) as isize;
        }
        self.next();
        run
    }

    /// The length of a run, and how many from here on start at consecutive offsets, as in a
    /// transposed matrix.
    pub fn adjacent_runs(&self) -> (usize, usize) {
        match self.axes[..] {
            [.., rows, last] if rows.stride == 1 && last.position == 0 => {
                (last.size, rows.size - rows.position)
            }
            _ => (0, 0),
        }
    }
}

/// Offsets that are evenly spaced.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub start: usize,
    pub count: usize,
    pub stride: isize,
}

impl Run {
    #[inline]
    pub fn offsets(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |at| self.start.wrapping_add_signed(at as isize * self.stride))
    }
}

impl Iterator for Strided {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.is_done {
            return None;
        }
        let current = self.offset as usize;
        for axis in self.axes.iter_mut().rev() {
            if axis.position + 1 < axis.size {
                axis.position += 1;
                self.offset += axis.stride;
                return Some(current);
            }
            self.offset -= axis.stride * axis.position as isize;
            axis.position = 0;
        }
        self.is_done = true;
        Some(current)
    }
}
