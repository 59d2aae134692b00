//! A value with the operations of a formula. Those that would change nothing add no op.

use std::ops::{self, Range};

use super::Composer;
use crate::ir::{Attr, ElemType, OpKind, Type, ValueId};
use crate::onnx::ops::refusal::{Outcome, invalid};
use crate::tensor::Shape;

#[derive(Clone, Copy)]
pub(in crate::onnx::ops) struct Term<'c> {
    pub(super) node: Composer<'c>,
    /// None once an operation has failed.
    pub(super) value: Option<ValueId>,
}

/// A term, or a number, which takes the element type of the term beside it.
pub(in crate::onnx::ops) trait Operand<'c> {
    fn beside(self, other: Term<'c>) -> Term<'c>;
}

impl<'c> Operand<'c> for Term<'c> {
    fn beside(self, _: Term<'c>) -> Term<'c> {
        self
    }
}

impl<'c> Operand<'c> for f64 {
    fn beside(self, other: Term<'c>) -> Term<'c> {
        other.like(self)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $kind:ident,)*) => {$(
        impl<'c, T: Operand<'c>> ops::$operator<T> for Term<'c> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(OpKind::$kind, other)
            }
        }
    )*};
}

operators! { Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Mod, BitAnd bitand And, BitOr bitor Or, }

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(OpKind::Neg)
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(OpKind::Not)
    }
}

macro_rules! methods {
    (unary: $($unary:ident $unary_kind:ident),*; binary: $($binary:ident $binary_kind:ident),*) => {
        impl<'c> Term<'c> {
            $(pub fn $unary(self) -> Self {
                self.unary(OpKind::$unary_kind)
            })*

            $(pub fn $binary(self, other: impl Operand<'c>) -> Self {
                self.binary(OpKind::$binary_kind, other)
            })*
        }
    };
}

methods! {
    unary: abs Abs, exp Exp, log Log, sqrt Sqrt, tanh Tanh, sigmoid Sigmoid, relu Relu;
    binary: max Max, min Min, pow Pow, equal Equal, less Less, greater Greater, matmul Matmul
}

impl<'c> Term<'c> {
    /// Notes that the rule builds in its sizes.
    pub fn ty(self) -> Type {
        let ty = |value| {
            self.node.with(|build| {
                build.require_sizes(value);
                build.ty(value)
            })
        };
        self.value.map_or(Type::scalar(ElemType::F32), ty)
    }

    pub fn elem(self) -> ElemType {
        self.value.map_or(ElemType::F32, |value| self.node.with(|build| build.elem(value)))
    }

    pub fn shape(self) -> Shape {
        self.ty().shape().into()
    }

    pub fn rank(self) -> usize {
        self.ty().rank()
    }

    /// Its shape, which must have `N` axes.
    pub fn dims<const N: usize>(self) -> Outcome<[usize; N]> {
        let ty = self.ty();
        ty.shape().try_into().or_else(|_| invalid(format!("{ty} must have rank {N}")))
    }

    /// Its first `N` sizes, and the others.
    pub fn leading_dims<const N: usize>(self) -> Outcome<([usize; N], Shape)> {
        match self.shape().split_first_chunk() {
            Some((&first, others)) => Ok((first, others.into())),
            None => invalid(format!("{} must have rank {N} or more", self.ty())),
        }
    }

    /// A scalar with its element type.
    pub fn like(self, number: f64) -> Self {
        self.node.filled(self.elem(), &[], number)
    }

    pub fn unary(self, kind: OpKind) -> Self {
        self.node.op(kind, &[self], [])
    }

    pub fn binary(self, kind: OpKind, other: impl Operand<'c>) -> Self {
        self.node.op(kind, &[self, other.beside(self)], [])
    }

    pub fn gelu(self, is_approximate: bool) -> Self {
        self.node.op(OpKind::Gelu, &[self], is_approximate.then_some(("approximate", Attr::Flag)))
    }

    /// `a` where it is true, and `b` elsewhere.
    pub fn select(self, a: Self, b: impl Operand<'c>) -> Self {
        self.node.op(OpKind::Select, &[self, a, b.beside(a)], [])
    }

    /// It, times a factor that is often 1.
    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 { self } else { self * factor }
    }

    /// It, plus a term that is often left out.
    pub fn plus(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| self + other)
    }

    pub fn cast(self, elem: ElemType) -> Self {
        self.value.map_or(self, |value| self.node.make(|build| build.cast(value, elem)))
    }

    /// As `f32`, if it holds narrower floats.
    pub fn widened(self) -> Self {
        match self.elem() {
            ElemType::F16 | ElemType::BF16 => self.cast(ElemType::F32),
            _ => self,
        }
    }

    /// Applies a formula in `f32` at least, or in `f64` to integers, and converts back.
    pub fn in_floats(self, formula: impl FnOnce(Self) -> Self) -> Self {
        let wide = if self.elem().is_float() { self.widened() } else { self.cast(ElemType::F64) };
        formula(wide).cast(self.elem())
    }

    /// Reduces along `axes`, which stay if `keeps_axes`.
    pub fn reduce(self, kind: OpKind, axes: &[usize], keeps_axes: bool) -> Self {
        if axes.is_empty() {
            return self;
        }
        let keepdims = keeps_axes.then_some(("keepdims", Attr::Flag));
        self.node.op(kind, &[self], [("axes", Attr::sizes(axes))].into_iter().chain(keepdims))
    }

    pub fn reshape(self, shape: &[usize]) -> Self {
        let ty = self.ty();
        let Some(value) = self.value.filter(|_| ty.shape() != shape) else { return self };
        self.node.make(|build| {
            Type::new(ty.elem(), shape)?;
            build.reshape(value, shape)
        })
    }

    /// Adds an axis of size 1, which is the last if `axis` is too large.
    pub fn unsqueeze(self, axis: usize) -> Self {
        let mut shape = self.shape();
        shape.insert(axis.min(shape.len()), 1);
        self.reshape(&shape)
    }

    /// A vector, with axes of size 1 added to make it broadcast along `axis` of `rank` axes.
    pub fn along(self, axis: usize, rank: usize) -> Self {
        let mut shape = Shape::from_elem(1, rank.saturating_sub(axis + 1));
        shape.insert(0, self.ty().element_count());
        self.reshape(&shape)
    }

    pub fn transpose(self, perm: &[usize]) -> Self {
        if perm.is_sorted() {
            return self;
        }
        self.node.op(OpKind::Transpose, &[self], [("perm", Attr::sizes(perm))])
    }

    /// Moves one axis, and keeps the order of the others.
    pub fn move_axis(self, from: usize, to: usize) -> Self {
        let rank = self.rank().max(from + 1).max(to + 1);
        let mut perm: Shape = (0..rank).filter(|&axis| axis != from).collect();
        perm.insert(to, from);
        self.transpose(&perm)
    }

    pub fn expand(self, shape: &[usize]) -> Self {
        if *self.shape() == *shape {
            return self;
        }
        self.node.op(OpKind::Expand, &[self], [("shape", Attr::sizes(shape))])
    }

    pub fn reverse(self, axis: usize) -> Self {
        self.node.op(OpKind::Reverse, &[self], [("axes", Attr::sizes(&[axis]))])
    }

    /// Its entries in `range` along `axis`, which must all be there.
    pub fn slice(self, axis: usize, range: Range<usize>) -> Self {
        let (ty, mut ends) = (self.ty(), self.shape());
        let mut starts = Shape::from_elem(0, ends.len());
        match ends.get(axis) {
            Some(&size) if range == (0..size) => self,
            Some(&size) if range.end <= size => {
                (starts[axis], ends[axis]) = (range.start, range.end);
                let bounds = [("starts", Attr::sizes(&starts)), ("ends", Attr::sizes(&ends))];
                self.node.op(OpKind::Slice, &[self], bounds)
            }
            _ => self.node.make(|_| invalid(format!("{ty} is too small along axis {axis}"))),
        }
    }

    /// Adds entries before and after one axis, or removes them.
    pub fn pad(self, axis: usize, [low, high]: [i64; 2], filler: f64) -> Self {
        if [low, high] == [0, 0] {
            return self;
        }
        let rank = self.rank();
        let list = |amount| Attr::ints((0..rank).map(|each| if each == axis { amount } else { 0 }));
        let attrs = [("low", list(low)), ("high", list(high)), ("value", Attr::Float(filler))];
        self.node.op(OpKind::Pad, &[self], attrs)
    }

    pub fn gather(self, axis: usize, indices: Self) -> Self {
        self.node.op(OpKind::Gather, &[self, indices], [("axis", Attr::Int(axis as i64))])
    }

    pub fn gather_elements(self, axis: usize, indices: Self) -> Self {
        self.node.op(OpKind::GatherElements, &[self, indices], [("axis", Attr::Int(axis as i64))])
    }

    /// For each entry of the first axis, the rows that its own `indices` select.
    pub fn gather_rows(self, indices: Self) -> Self {
        let tuples = indices.unsqueeze(usize::MAX);
        self.node.op(OpKind::GatherNd, &[self, tuples], [("batch_dims", Attr::Int(1))])
    }
}
