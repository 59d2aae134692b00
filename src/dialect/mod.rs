//! The ops, each defined once: name, documentation, attributes, storage, types and evaluation.
//!
//! The parser, the verifier, the interpreter, the folder, random programs and the op reference
//! all read this table. To add an op, write its [`OpDef`] in the file of its family and add one
//! line to the list below. Nothing here knows the IR: definitions see types and tensors only.

mod attribute;
mod attrs;
mod broadcasting;
mod contracting;
mod definition;
mod dense;
mod indexing;
mod normalizing;
mod placed;
mod rearranging;
mod signature;
mod structure;
mod unary;
mod windowed;

pub use attribute::Attr;
pub(crate) use attribute::write_string;
pub use attrs::Attrs;
pub(crate) use definition::*;
pub use dense::Dense;
pub(crate) use normalizing::epsilon;
pub(crate) use placed::{MAX_PLACEMENT, copy_destination, copy_source, group_size};
pub(crate) use rearranging::{AxisSlice, permutation, slices};
pub(crate) use signature::{Axes, Elems, Inputs, OpError, Part, Signature, resolve_axis};
pub(crate) use windowed::pool_slides;

macro_rules! ops {
    ($($kind:ident = $definition:path,)*) => {
        /// Which op an op is.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the manual's op reference documents each")]
        pub enum OpKind {
            $($kind,)*
        }

        impl OpKind {
            /// Every op, family by family.
            pub(crate) const ALL: &[Self] = &[$(Self::$kind,)*];

            #[inline]
            pub(crate) fn def(self) -> &'static OpDef {
                static DEFINITIONS: &[OpDef] = &[$($definition,)*];
                &DEFINITIONS[self as usize]
            }
        }
    };
}

ops! {
    Identity = unary::IDENTITY,
    Neg = unary::NEG,
    Abs = unary::ABS,
    Exp = unary::EXP,
    Log = unary::LOG,
    Sqrt = unary::SQRT,
    Sin = unary::SIN,
    Cos = unary::COS,
    Tanh = unary::TANH,
    Erf = unary::ERF,
    Relu = unary::RELU,
    Sigmoid = unary::SIGMOID,
    Not = unary::NOT,
    Scale = unary::SCALE,
    Cast = unary::CAST,

    Add = broadcasting::ADD,
    Sub = broadcasting::SUB,
    Mul = broadcasting::MUL,
    Div = broadcasting::DIV,
    Pow = broadcasting::POW,
    Max = broadcasting::MAX,
    Min = broadcasting::MIN,
    Equal = broadcasting::EQUAL,
    Less = broadcasting::LESS,
    Greater = broadcasting::GREATER,
    And = broadcasting::AND,
    Or = broadcasting::OR,
    Select = broadcasting::SELECT,

    Matmul = contracting::MATMUL,
    Softmax = contracting::SOFTMAX,
    ReduceSum = contracting::REDUCE_SUM,
    ReduceMean = contracting::REDUCE_MEAN,
    ReduceMax = contracting::REDUCE_MAX,

    Conv = windowed::CONV,
    MaxPool = windowed::MAX_POOL,
    AveragePool = windowed::AVERAGE_POOL,
    GlobalMaxPool = windowed::GLOBAL_MAX_POOL,
    GlobalAveragePool = windowed::GLOBAL_AVERAGE_POOL,

    BatchNorm = normalizing::BATCH_NORM,
    LayerNorm = normalizing::LAYER_NORM,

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

impl std::fmt::Display for OpKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
