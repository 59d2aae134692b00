//! The ops, each defined once, and what it takes to define another.
//!
//! An [`OpDef`] holds all that is known about an op: its operands, its typed attributes, its
//! result types, its kernel or [`View`], its effects, its simplifications and its [`Cost`]. The
//! parser, the verifier, the interpreter and the passes ask the definition, which knows nothing of
//! the IR: it sees types and tensors only.
//!
//! ```
//! use graph_opt::Module;
//! use graph_opt::dialect::{AttrDef, Elems, OpDef};
//! use graph_opt::passes::{self, Pipeline};
//!
//! const ALPHA: AttrDef<f64> = AttrDef::float("alpha").or(0.01);
//!
//! static LEAKY: OpDef = OpDef::pure("my.leaky", &["x"], "`x`, times `alpha` where it is negative.")
//!     .attrs(&[ALPHA.spec])
//!     .infer(|op| op.operand(0, Elems::Floats).cloned())
//!     .evaluate(|op, out| {
//!         let alpha = op.get(ALPHA);
//!         out.fill(op.operands[0].numbers().map(|x: f64| if x < 0.0 { alpha * x } else { x }));
//!     })
//!     .in_place();
//!
//! LEAKY.register();
//! let mut module: Module = "
//!     func @main() {
//!       %x = constant dense<[-4, 4]> : tensor<2xf32>
//!       %y = my.leaky(%x) {alpha = 0.5}
//!       return %y
//!     }"
//! .parse()?;
//! let pipeline = Pipeline::parse("canonicalize", passes::ALL)?;
//! pipeline.run(&mut module).map_err(|mut errors| errors.remove(0))?;
//! assert!(module.to_string().contains("%y = constant dense<[-2.0, 4.0]>"));
//! # Ok::<(), graph_opt::Diagnostic>(())
//! ```

// Attributes and their values.
mod attr_def;
mod attr_spec;
mod attribute;
mod attrs;
mod dense;
mod plausible;

// Definitions.
mod apply;
mod definition;
mod op_error;
mod registry;
mod signature;
#[cfg(test)]
pub(crate) mod tests;
mod view;

// The families of ops.
pub(crate) mod broadcasting;
pub(crate) mod contracting;
pub(crate) mod convolving;
pub(crate) mod indexing;
pub(crate) mod integer_products;
pub(crate) mod normalizing;
pub(crate) mod ordering;
pub(crate) mod placed;
pub(crate) mod quantizing;
pub(crate) mod rearranging;
pub(crate) mod resampling;
pub(crate) mod sampling;
pub(crate) mod scattering;
pub(crate) mod structure;
pub(crate) mod unary;
pub(crate) mod windowed;

use std::fmt;

pub use attr_def::{AttrDef, Axes};
pub(crate) use attr_def::{resolve_axis, to_element};
pub use attr_spec::AttrSpec;
use attr_spec::HINTS;
pub(crate) use attr_spec::{AttrDefault, AttrKind, COST_US, FIELDS, INPLACE_PRIORITY, is_hint};
pub use attribute::Attr;
pub(crate) use attribute::write_string;
pub use attrs::Attrs;
pub(crate) use definition::{
    Agreement, Compose, Effect, Exchange, Infer, Kernel, MayFail, Results,
};
pub use definition::{Cost, OpDef};
pub use dense::Dense;
pub use op_error::OpError;
pub(crate) use op_error::{Part, VERIFIED};
pub(crate) use placed::{MAX_PLACEMENT, STREAM, copy_destination, copy_source, group_size};
#[cfg(test)]
pub(crate) use plausible::{permutation, shape_near};
pub(crate) use rearranging::slices;
pub use signature::{Elems, Inputs, Signature, TypedOp};
pub(crate) use structure::SIDE_EFFECT;
pub use view::View;
pub(crate) use windowed::pool_slides;

pub use crate::tensor::Number;
pub use crate::views::AxisSlice;

/// Which op an op is: one of the constants here, or what [`OpDef::register`] gave.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpKind(u8);

macro_rules! ops {
    ($($kind:ident = $definition:path,)*) => {
        enum Position {
            $($kind,)*
        }

        #[allow(non_upper_case_globals, reason = "they serve as the variants of an open enum")]
        #[allow(missing_docs, reason = "the manual's op reference documents each")]
        impl OpKind {
            $(pub const $kind: Self = Self(Position::$kind as u8);)*

            /// Every built-in op, family by family.
            pub(crate) const ALL: &[Self] = &[$(Self::$kind,)*];
        }

        static DEFINITIONS: [OpDef; OpKind::ALL.len()] = [$($definition,)*];
    };
}

ops! {
    Identity = unary::IDENTITY,
    Neg = unary::NEG,
    Abs = unary::ABS,
    Exp = unary::EXP,
    Log = unary::LOG,
    Expm1 = unary::EXPM1,
    Log1p = unary::LOG1P,
    Sqrt = unary::SQRT,
    Sin = unary::SIN,
    Cos = unary::COS,
    Tan = unary::TAN,
    Asin = unary::ASIN,
    Acos = unary::ACOS,
    Atan = unary::ATAN,
    Sinh = unary::SINH,
    Cosh = unary::COSH,
    Tanh = unary::TANH,
    Asinh = unary::ASINH,
    Acosh = unary::ACOSH,
    Atanh = unary::ATANH,
    Erf = unary::ERF,
    Floor = unary::FLOOR,
    Ceil = unary::CEIL,
    Round = unary::ROUND,
    Relu = unary::RELU,
    Sigmoid = unary::SIGMOID,
    Gelu = unary::GELU,
    Not = unary::NOT,
    Scale = unary::SCALE,
    Cast = unary::CAST,

    Add = broadcasting::ADD,
    Sub = broadcasting::SUB,
    Mul = broadcasting::MUL,
    Div = broadcasting::DIV,
    Mod = broadcasting::MOD,
    Pow = broadcasting::POW,
    Max = broadcasting::MAX,
    Min = broadcasting::MIN,
    Equal = broadcasting::EQUAL,
    Less = broadcasting::LESS,
    Greater = broadcasting::GREATER,
    And = broadcasting::AND,
    Or = broadcasting::OR,
    ShiftLeft = broadcasting::SHIFT_LEFT,
    ShiftRight = broadcasting::SHIFT_RIGHT,
    Select = broadcasting::SELECT,

    Matmul = contracting::MATMUL,
    Softmax = contracting::SOFTMAX,
    LogSoftmax = contracting::LOG_SOFTMAX,
    ReduceSum = contracting::REDUCE_SUM,
    ReduceMean = contracting::REDUCE_MEAN,
    ReduceMax = contracting::REDUCE_MAX,
    ReduceMin = contracting::REDUCE_MIN,
    ReduceProd = contracting::REDUCE_PROD,
    Cumsum = contracting::CUMSUM,
    Cumprod = contracting::CUMPROD,

    Argmax = ordering::ARGMAX,
    Argmin = ordering::ARGMIN,
    TopK = ordering::TOP_K,

    Conv = convolving::CONV,
    ConvTranspose = convolving::CONV_TRANSPOSE,
    MaxPool = windowed::MAX_POOL,
    AveragePool = windowed::AVERAGE_POOL,
    GlobalMaxPool = windowed::GLOBAL_MAX_POOL,
    GlobalAveragePool = windowed::GLOBAL_AVERAGE_POOL,
    Resize = resampling::RESIZE,
    GridSample = sampling::GRID_SAMPLE,

    BatchNorm = normalizing::BATCH_NORM,
    LayerNorm = normalizing::LAYER_NORM,
    RmsNorm = normalizing::RMS_NORM,

    Quantize = quantizing::QUANTIZE,
    Dequantize = quantizing::DEQUANTIZE,
    DynamicQuantize = quantizing::DYNAMIC_QUANTIZE,
    IntegerMatmul = integer_products::INTEGER_MATMUL,
    IntegerConv = integer_products::INTEGER_CONV,
    QuantizedConv = integer_products::QUANTIZED_CONV,

    Reshape = rearranging::RESHAPE,
    Transpose = rearranging::TRANSPOSE,
    Slice = rearranging::SLICE,
    Reverse = rearranging::REVERSE,
    Expand = rearranging::EXPAND,
    Concat = rearranging::CONCAT,
    Pad = rearranging::PAD,

    Gather = indexing::GATHER,
    DynamicSlice = indexing::DYNAMIC_SLICE,
    DynamicUpdate = indexing::DYNAMIC_UPDATE,
    GatherElements = scattering::GATHER_ELEMENTS,
    GatherNd = scattering::GATHER_ND,
    ScatterElements = scattering::SCATTER_ELEMENTS,
    ScatterNd = scattering::SCATTER_ND,

    IpuCopy = placed::IPU_COPY,
    HostLoad = placed::HOST_LOAD,
    HostStore = placed::HOST_STORE,
    ReplicaId = placed::REPLICA_ID,
    AllReduce = placed::ALL_REDUCE,
    AllGather = placed::ALL_GATHER,
    ReduceScatter = placed::REDUCE_SCATTER,

    Constant = structure::CONSTANT,
    Call = structure::CALL,
    Loop = structure::LOOP,
    If = structure::IF,
    Yield = structure::YIELD,
    Return = structure::RETURN,
    Opaque = structure::OPAQUE,
}

impl OpKind {
    #[inline]
    pub(crate) fn def(self) -> &'static OpDef {
        DEFINITIONS.get(self.index()).unwrap_or_else(|| self.added_def())
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// Its spelling in a `.gir` file.
    pub fn name(self) -> &'static str {
        self.def().name
    }

    /// Whether it is `yield` or `return`.
    pub fn is_terminator(self) -> bool {
        matches!(self, Self::Yield | Self::Return)
    }

    /// Whether it runs other ops: `call`, `loop` or `if`.
    pub fn has_body(self) -> bool {
        matches!(self, Self::Call | Self::Loop | Self::If)
    }

    /// Whether a finished pipeline must place it. An op with a body runs where that body does.
    pub(crate) fn needs_placement(self) -> bool {
        !self.has_body() && !self.is_terminator() && self != Self::Constant
    }

    /// Whether it keeps an IPU busy, as all ops do but constants, copies and terminators.
    pub(crate) fn is_work(self) -> bool {
        !self.is_terminator() && !matches!(self, Self::Constant | Self::IpuCopy)
    }

    /// Whether an attribute is the user's own and says nothing of what such an op means. On an
    /// `opaque`, any but ONNX metadata might.
    pub(crate) fn takes_as_note(self, name: &str) -> bool {
        if self == Self::Opaque { Attrs::is_onnx_metadata(name) } else { Attrs::is_users(name) }
    }
}

impl fmt::Display for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
