//! The small values that describe ops.

use super::{Dense, FuncId, OpId, RegionId, ValueId};

/// Where an op's result lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Storage {
    /// In storage of its own.
    #[default]
    Fresh,
    /// `{view}`: it is its operands' own elements.
    View,
    /// `{inplace = k}`: it overwrites operand `k`.
    InPlace(u8),
}

/// One entry of `after(...)`: the op must stay later than the op that defines `value`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct After {
    /// A result of an earlier op of the same region. This is not a use.
    pub value: ValueId,
    /// Whether the two should also stay close.
    pub tied: bool,
}

/// What defines a value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Def {
    /// An op, as the result with this index.
    Result(OpId, usize),
    /// A region, as the argument with this index.
    Argument(RegionId, usize),
}

/// What holds a region.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Owner {
    /// It is a function's body.
    Function(FuncId),
    /// It belongs to a `loop` or an `if`.
    Op(OpId),
}

/// A place for an op.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Point {
    /// Just before an op.
    Before(OpId),
    /// Just after an op that is not a terminator.
    After(OpId),
    /// First in a region.
    Start(RegionId),
    /// Last in a region, but before its terminator.
    End(RegionId),
}

/// The contents of a `constant`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ConstantValue<'m> {
    /// Written in the text.
    Dense(&'m Dense),
    /// Little-endian bytes in a file.
    File {
        /// The file, relative to the `.gir`.
        path: &'m str,
        /// Where the bytes start.
        offset: u64,
    },
}
