//! The types of a tensor's elements.

use std::fmt;
use std::ops::RangeInclusive;

/// The type of a tensor's elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is its own spelling")]
pub enum ElemType {
    I1,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

use ElemType::*;

impl ElemType {
    pub(crate) const ALL: [Self; 13] =
        [I1, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64];

    /// Its spelling in a `.gir` file.
    pub fn name(self) -> &'static str {
        match self {
            I1 => "i1",
            I8 => "i8",
            I16 => "i16",
            I32 => "i32",
            I64 => "i64",
            U8 => "ui8",
            U16 => "ui16",
            U32 => "ui32",
            U64 => "ui64",
            F16 => "f16",
            BF16 => "bf16",
            F32 => "f32",
            F64 => "f64",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|elem| elem.name() == name)
    }

    /// The bytes that one element takes. An `i1` takes a whole byte.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            I1 | I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        }
    }

    /// Whether it is `f16`, `bf16`, `f32` or `f64`.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    /// Whether it is a signed or an unsigned integer. `i1` is neither.
    pub fn is_integer(self) -> bool {
        self != I1 && !self.is_float()
    }

    #[inline]
    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    /// The values of an integer type, or of `i1`.
    #[inline]
    pub(crate) fn range(self) -> RangeInclusive<i128> {
        let bits = if self == I1 { 1 } else { 8 * self.size() };
        if self.is_signed_integer() {
            -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
        } else {
            0..=(1 << bits) - 1
        }
    }
}

impl fmt::Display for ElemType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
