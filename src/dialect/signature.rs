//! An op as the hooks of its definition see it, and the checks that they share.

use smallvec::SmallVec;

use super::{Attr, AttrDef, Attrs, OpError, Part};
use crate::tensor::{ElemType, Tensor, Type};

/// A set of element types.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Elems {
    /// All.
    Any,
    /// Integers and floats.
    Numbers,
    /// `f16`, `bf16`, `f32` and `f64`.
    Floats,
    /// Signed and unsigned integers, but not `i1`.
    Integers,
    /// `i1`.
    Booleans,
    /// Integers and `i1`.
    Bits,
}

/// A verified op, with the types of its operands and results.
pub struct TypedOp<'a> {
    /// The types of its operands.
    pub operands: SmallVec<[&'a Type; 4]>,
    /// The types of its results.
    pub results: SmallVec<[&'a Type; 2]>,
    pub(crate) attrs: &'a Attrs,
}

impl<'a> TypedOp<'a> {
    /// The type of its first result.
    pub fn result(&self) -> &'a Type {
        self.results[0]
    }

    /// The value of one of its own attributes.
    pub fn get<T>(&self, attr: AttrDef<T>) -> T {
        attr.read(self.attrs, self.operands.first().copied())
    }

    /// Its attributes, with another value for one of them.
    pub fn attrs_with<T>(&self, attr: AttrDef<T>, value: Attr) -> Attrs {
        self.attrs.clone().with(attr.name(), value)
    }
}

/// A verified op, with the contents of its operands.
pub struct Inputs<'a> {
    /// The contents of its operands.
    pub operands: &'a [&'a Tensor],
    pub(crate) attrs: &'a Attrs,
}

impl Inputs<'_> {
    /// The value of one of its own attributes.
    pub fn get<T>(&self, attr: AttrDef<T>) -> T {
        attr.read(self.attrs, self.operands.first().map(|first| first.ty()))
    }
}

/// An op as inference sees it. Its number of operands and the form of its attributes are right.
pub struct Signature<'a> {
    pub(crate) name: &'static str,
    /// The types of its operands.
    pub operands: &'a [&'a Type],
    pub(crate) attrs: &'a Attrs,
    pub(crate) replicas: usize,
}

impl Signature<'_> {
    /// The value of one of its own attributes, unless that does not fit the first operand.
    pub fn get<T>(&self, attr: AttrDef<T>) -> Result<T, OpError> {
        attr.try_read(self.attrs, self.operands.first().copied())
    }

    /// The type of an operand whose elements must be among `elems`.
    pub fn operand(&self, index: usize, elems: Elems) -> Result<&Type, OpError> {
        let ty = self.operands[index];
        let wanted = match elems {
            Elems::Numbers if ty.elem() == ElemType::I1 => "integer or float",
            Elems::Floats if !ty.elem().is_float() => "float",
            Elems::Integers if !ty.elem().is_integer() => "integer",
            Elems::Booleans if ty.elem() != ElemType::I1 => "i1",
            Elems::Bits if ty.elem().is_float() => "i1 or integer",
            _ => return Ok(ty),
        };
        Err(Part::Operand(index)
            .error(format!("`{}` needs {wanted} elements here, but this is {ty}", self.name)))
    }

    /// The element type that some operands share, which must be among `elems`.
    pub fn shared_elem(
        &self,
        indices: impl IntoIterator<Item = usize>,
        elems: Elems,
    ) -> Result<ElemType, OpError> {
        let mut indices = indices.into_iter();
        let first = self.operand(indices.next().unwrap_or(0), elems)?.elem();
        match indices.find(|&index| self.operands[index].elem() != first) {
            None => Ok(first),
            Some(index) => Err(Part::Operand(index).error(format!(
                "the operands of `{}` must share an element type, but are {first} and {}; convert \
                 one with `cast`",
                self.name,
                self.operands[index].elem()
            ))),
        }
    }
}
