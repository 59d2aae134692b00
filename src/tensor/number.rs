//! The two kinds of number that kernels compute with: `f64` for floats, `i128` for all the rest.
//!
//! An `f64` has more than twice the precision of the narrower floats, so rounding its sum,
//! product, quotient or square root to one of them gives the correctly rounded answer.

use half::{bf16, f16};

use super::ElemType;

/// What a kernel computes with: `f64` for floats, and `i128` for integers and `i1`.
pub trait Number: Copy + PartialOrd + Default {
    /// The exact value of an element's bits.
    fn decode(elem: ElemType, bits: u64) -> Self;
    /// The bits of an element. Floats round to nearest, ties to even; integers wrap.
    fn encode(self, elem: ElemType) -> u64;
}

impl Number for f64 {
    #[inline]
    fn decode(elem: ElemType, bits: u64) -> Self {
        match elem {
            ElemType::F32 => f32::from_bits(bits as u32).into(),
            ElemType::F16 => f16::from_bits(bits as u16).into(),
            ElemType::BF16 => bf16::from_bits(bits as u16).into(),
            ElemType::F64 => Self::from_bits(bits),
            ElemType::U64 => bits as Self,
            // By way of `i64`, which the hardware converts.
            _ => i128::decode(elem, bits) as i64 as Self,
        }
    }

    /// To an integer, this rounds toward zero and saturates, and NaN gives 0.
    #[inline]
    fn encode(self, elem: ElemType) -> u64 {
        match elem {
            ElemType::F32 => (self as f32).to_bits().into(),
            ElemType::F16 => f16::from_f32(narrow_to_odd(self)).to_bits().into(),
            ElemType::BF16 => bf16::from_f32(narrow_to_odd(self)).to_bits().into(),
            ElemType::F64 => self.to_bits(),
            ElemType::I1 => (self != 0.0).into(),
            ElemType::U64 => self as u64,
            _ => i128::from(self as i64)
                .clamp(*elem.range().start(), *elem.range().end())
                .encode(elem),
        }
    }
}

impl Number for i128 {
    #[inline]
    fn decode(elem: ElemType, bits: u64) -> Self {
        let unused = 64 - 8 * elem.size();
        if elem.is_signed_integer() {
            ((bits << unused) as i64 >> unused).into()
        } else {
            bits.into()
        }
    }

    #[inline]
    fn encode(self, elem: ElemType) -> u64 {
        match elem {
            ElemType::I1 => (self != 0).into(),
            ElemType::F64 => (self as f64).to_bits(),
            _ if elem.is_float() => widen_to_odd(self).encode(elem),
            _ => self as u64 & u64::MAX >> (64 - 8 * elem.size()),
        }
    }
}

/// Rounds to the neighbour with an odd last bit when inexact. That bit remembers the loss, so a
/// second rounding to fewer bits gives what one direct rounding would.
fn narrow_to_odd(wide: f64) -> f32 {
    let near = wide as f32;
    if !near.is_finite() || f64::from(near) == wide || near.to_bits() & 1 == 1 {
        near
    } else if f64::from(near) < wide {
        near.next_up()
    } else {
        near.next_down()
    }
}

/// As [`narrow_to_odd`], for an integer of more than 53 bits.
fn widen_to_odd(whole: i128) -> f64 {
    let near = whole as f64;
    if near as i128 == whole || near.to_bits() & 1 == 1 {
        near
    } else if (near as i128) < whole {
        near.next_up()
    } else {
        near.next_down()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_once() {
        // Each is just above a tie, which an intermediate rounding would turn into the tie.
        assert_eq!((1.0 + 2f64.powi(-11) + 2f64.powi(-40)).encode(ElemType::F16), 0x3c01);
        assert_eq!((1.0 + 2f64.powi(-8) + 2f64.powi(-40)).encode(ElemType::BF16), 0x3f81);
        let above_tie = (1i128 << 60) + (1 << 36) + 1;
        assert_eq!(above_tie.encode(ElemType::F32), u64::from((above_tie as f32).to_bits()));
    }
}
