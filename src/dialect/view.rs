//! The ways in which an op can rearrange elements.
//!
//! An op's kernel, its aliases and when it is an identity all follow from its [`View`].

use super::{Axes, AxisSlice};
use crate::tensor::kernels::{broadcast_offsets, copy_strided};
use crate::tensor::{Strided, Tensor};

/// Which elements of an op's operands its result shows. All but `Concat` take the first operand.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum View {
    /// The same elements in the same order, in the result's shape.
    Reshape,
    /// Axis `i` is the operand's axis `perm[i]`.
    Transpose(Axes),
    /// The order along these axes is reversed.
    Reverse(Axes),
    /// The operand is broadcast to the result's shape.
    Expand,
    /// A part of each axis.
    Slice(Vec<AxisSlice>),
    /// The operands are joined along this axis.
    Concat(usize),
}

impl View {
    /// Whether it leaves each element in its place, when operand and result both have this shape.
    pub(super) fn keeps_order(&self, shape: &[usize]) -> bool {
        let is_long = |axis: &&usize| shape[**axis] > 1;
        match self {
            Self::Reshape | Self::Expand | Self::Slice(_) | Self::Concat(_) => true,
            Self::Transpose(perm) => perm.iter().filter(is_long).is_sorted(),
            Self::Reverse(axes) => axes.iter().find(is_long).is_none(),
        }
    }

    /// Copies bits of any element type, so the interpreter can run it on addresses to make a view.
    pub(super) fn copy(&self, operands: &[&Tensor], out: &mut Tensor) {
        let x = operands[0];
        let mut offsets = Strided::over(x.shape());
        match self {
            Self::Reshape => return out.copy_run(0, x, 0, x.len()),
            Self::Concat(axis) => return concat(operands, *axis, out),
            Self::Transpose(perm) => offsets = offsets.permuted(perm),
            Self::Reverse(axes) => offsets = axes.iter().copied().fold(offsets, Strided::reversed),
            Self::Expand => offsets = broadcast_offsets(x, out.shape()),
            Self::Slice(slices) => {
                for (axis, slice) in slices.iter().enumerate() {
                    offsets = offsets.sliced(axis, slice.start, slice.count, slice.step);
                }
            }
        }
        copy_strided(out, x, offsets);
    }
}

fn concat(parts: &[&Tensor], axis: usize, out: &mut Tensor) {
    let (outer, size, inner) = out.ty().around_axis(axis);
    let mut start = 0;
    for part in parts {
        let run = part.len() / outer;
        for block in 0..outer {
            out.copy_run(block * size * inner + start, part, block * run, run);
        }
        start += run;
    }
}
