//! When two tensors count as the same.

use super::{ElemType, Tensor};

/// How far the floats of a tensor may be from those that were expected. Integers never may.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Tolerance {
    /// The same bits, except that any NaN equals any other.
    Exact,
    /// This fraction of the tensor's largest finite magnitude, or of 1 if that is more. Anything
    /// may stand for an infinity or a NaN, since rounding decides what overflows.
    Within(f64),
}

impl Tolerance {
    /// For a computation on these element types, of which the coarsest float decides.
    pub fn of_rounding(elems: impl IntoIterator<Item = ElemType>) -> Self {
        let fraction = |elem| match elem {
            ElemType::BF16 => 1e-1,
            ElemType::F16 => 1e-2,
            ElemType::F32 => 1e-4,
            _ => 1e-6,
        };
        Self::Within(elems.into_iter().map(fraction).fold(0.0, f64::max))
    }

    /// The index of the first element that is too far off. The two have one type.
    pub fn first_difference(self, expected: &Tensor, actual: &Tensor) -> Option<usize> {
        let allowed = match self {
            _ if expected == actual => return None,
            Self::Within(fraction) if expected.elem().is_float() => {
                let finite = expected.numbers::<f64>().filter(|each| each.is_finite());
                Some(fraction * finite.map(f64::abs).fold(1.0, f64::max))
            }
            _ => None,
        };
        (0..expected.len()).find(|&index| {
            let (old, new) = (expected.get::<f64>(index), actual.get::<f64>(index));
            let is_close = match allowed {
                Some(allowed) => !old.is_finite() || (old - new).abs() <= allowed,
                None => expected.bits(index) == actual.bits(index) || old.is_nan() && new.is_nan(),
            };
            !is_close
        })
    }
}
