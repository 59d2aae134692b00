//! Which opsets and element types a node can be written with.
//!
//! Where ONNX or ONNX Runtime lacks an op for our element type, it runs in a wider one between
//! casts. `bf16` goes through `f32`, which has more than twice its precision.

use crate::ir::ElemType::{self, BF16, F32, F64, I1, I8, I32, I64, U8, U64};

#[derive(Clone, Copy)]
pub(crate) struct Schema {
    /// The oldest opset in which the op has the form that we read and write.
    pub since: i64,
    pub floats_since: i64,
    pub integers_since: i64,
    pub widening: Widening,
    /// From this opset on, no integer needs widening.
    pub all_integers_since: i64,
    /// An input that keeps its type when the others are widened, such as a list of axes.
    pub fixed_input: Option<usize>,
    /// The element type of its result, if that is not the type that it computes in.
    pub result: Option<ElemType>,
}

/// What becomes of integers other than `i32` and `i64`.
#[derive(Clone, Copy)]
pub(crate) enum Widening {
    None,
    /// They become `i64`. Integers wrap, so the low bits of the result are right.
    Wrapping,
    /// As `Wrapping`, but `ui64` stays, since no other type keeps its order.
    Ordered,
    /// Bytes stay, and all other integers become `f64`, as `MaxPool` needs.
    BytesOrFloats,
}

impl Schema {
    pub const PLAIN: Self = Self {
        since: 1,
        floats_since: 1,
        integers_since: 1,
        widening: Widening::None,
        all_integers_since: i64::MAX,
        fixed_input: None,
        result: None,
    };

    /// The type to compute in, if any gives the right result for `elem`.
    pub fn working_type(&self, elem: ElemType, opset: i64) -> Option<ElemType> {
        Some(match (self.widening, elem) {
            (_, BF16) => F32,
            _ if elem.is_float() || opset >= self.all_integers_since => elem,
            (Widening::BytesOrFloats, I8 | U8) => elem,
            (Widening::BytesOrFloats, I64 | U64) => return None,
            (Widening::BytesOrFloats, _) => F64,
            (_, I1) if self.result == Some(I1) => elem,
            (Widening::None, _) | (_, I32 | I64) | (Widening::Ordered, U64) => elem,
            (Widening::Wrapping | Widening::Ordered, _) => I64,
        })
    }
}
