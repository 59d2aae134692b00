//! A node as a rule sees it: its operands looked up, its attributes typed, and its opset.

use super::builder::Builder;
use super::refusal::{Outcome, invalid, no_equivalent, required};
use crate::ir::{Attr, ElemType, Placement, Tensor, Type, ValueId};
use crate::onnx::proto::{self, Attribute};
use crate::onnx::tensors::elem_type;
use crate::onnx::{IPU_ATTRIBUTE, STAGE_ATTRIBUTE};

/// Gives the elements of a tensor in an attribute, which may be external data.
pub(crate) type TensorReader<'a> = &'a dyn Fn(&proto::Tensor) -> Result<Tensor, String>;

pub(crate) struct Node<'a> {
    pub proto: &'a proto::Node,
    /// The version of its domain.
    pub opset: i64,
    pub inputs: Vec<Option<ValueId>>,
    pub read_tensor: TensorReader<'a>,
    /// The type of its first result, if it was an `opaque` op that is now lowered to be run.
    pub lowered_type: Option<Type>,
}

impl<'a> Node<'a> {
    pub fn optional_input(&self, index: usize) -> Option<ValueId> {
        *self.inputs.get(index)?
    }

    pub fn input(&self, index: usize) -> Outcome<ValueId> {
        self.optional_input(index).map_or_else(|| invalid(format!("input {index} is missing")), Ok)
    }

    /// The inputs from `first` on, of which none may be missing.
    pub fn inputs_from(&self, first: usize) -> Outcome<Vec<ValueId>> {
        (first..self.inputs.len()).map(|index| self.input(index)).collect()
    }

    pub fn has_output(&self, index: usize) -> bool {
        self.proto.output.get(index).is_some_and(|name| !name.is_empty())
    }

    pub fn has_outputs_after_first(&self) -> bool {
        self.proto.output.iter().skip(1).any(|name| !name.is_empty())
    }

    /// An attribute, which must be of `kind` if it is there.
    pub fn attribute(&self, name: &str, kind: i32) -> Outcome<Option<&'a Attribute>> {
        match self.proto.attribute.iter().find(|attribute| attribute.name == name) {
            Some(attribute) if attribute.kind != kind => {
                invalid(format!("the attribute `{name}` has the wrong type"))
            }
            found => Ok(found),
        }
    }

    pub fn int(&self, name: &str) -> Outcome<Option<i64>> {
        Ok(self.attribute(name, Attribute::INT)?.map(Attribute::i))
    }

    pub fn flag(&self, name: &str) -> Outcome<bool> {
        Ok(self.int(name)?.is_some_and(|value| value != 0))
    }

    pub fn float(&self, name: &str) -> Outcome<Option<f32>> {
        Ok(self.attribute(name, Attribute::FLOAT)?.map(Attribute::f))
    }

    /// A float attribute, or its default.
    pub fn number(&self, name: &str, default: f32) -> Outcome<f64> {
        Ok(self.float(name)?.unwrap_or(default).into())
    }

    /// An integer attribute that must be positive. With no default, it must be there.
    pub fn count(&self, name: &str, default: Option<i64>) -> Outcome<usize> {
        match usize::try_from(required(name, self.int(name)?.or(default))?) {
            Ok(count @ 1..) => Ok(count),
            _ => invalid(format!("`{name}` must be at least 1")),
        }
    }

    /// An attribute that names an element type. To ONNX, 0 is none.
    pub fn elem(&self, name: &str) -> Outcome<Option<ElemType>> {
        Ok(self.int(name)?.filter(|&number| number != 0).map(elem_type).transpose()?)
    }

    /// A string attribute that must be one of `words`, and by default is the first.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Outcome<&'static str> {
        let Some(written) = self.string(name)? else { return Ok(words[0]) };
        let found = words.iter().copied().find(|word| word.as_bytes() == written);
        found.map_or_else(|| invalid(format!("`{name}` must be one of {words:?}")), Ok)
    }

    pub fn floats(&self, name: &str) -> Outcome<Option<Vec<f32>>> {
        Ok(self.attribute(name, Attribute::FLOATS)?.map(|attribute| attribute.floats.clone()))
    }

    pub fn ints(&self, name: &str) -> Outcome<Option<Vec<i64>>> {
        Ok(self.attribute(name, Attribute::INTS)?.map(|attribute| attribute.ints.clone()))
    }

    pub fn string(&self, name: &str) -> Outcome<Option<&'a [u8]>> {
        Ok(self.attribute(name, Attribute::STRING)?.map(Attribute::s))
    }

    pub fn tensor(&self, name: &str) -> Outcome<Option<&'a proto::Tensor>> {
        Ok(self.attribute(name, Attribute::TENSOR)?.and_then(|attribute| attribute.t.as_deref()))
    }

    pub fn graph(&self, name: &str) -> Outcome<&'a proto::Graph> {
        required(name, self.attribute(name, Attribute::GRAPH)?.and_then(|a| a.g.as_deref()))
    }

    /// The attribute `axis`, counted from the start.
    pub fn axis(&self, rank: usize, default: i64) -> Outcome<usize> {
        resolve_axis(self.int("axis")?.unwrap_or(default), rank)
    }

    /// Notes that the rule counts an axis from the end, and so builds in the rank of the first input.
    pub fn require_rank_if(&self, build: &Builder<'_, '_>, counts_from_end: bool) -> Outcome<()> {
        if counts_from_end {
            build.require_sizes(self.input(0)?);
        }
        Ok(())
    }

    /// A list that is the attribute `name` before opset `since`, and input `index` from then on.
    pub fn list(
        &self,
        build: &Builder<'_, '_>,
        name: &str,
        (since, index): (i64, usize),
    ) -> Outcome<Option<Vec<i64>>> {
        let (as_attribute, as_input) = (self.ints(name)?, self.optional_input(index));
        match (as_attribute, as_input) {
            (list, None) if self.opset < since || list.is_none() => Ok(list),
            (None, Some(_)) if self.opset >= since => match self.known(build, name, index)? {
                Some(list) if list.elem().is_integer() => {
                    Ok(Some(list.numbers::<i128>().map(|entry| entry as i64).collect()))
                }
                _ => invalid(format!("`{name}` must hold integers")),
            },
            _ => invalid(format!("opset {} does not take `{name}` in this form", self.opset)),
        }
    }

    /// The contents of an input that the rule needs to know, unless it is left out.
    pub fn known<'b>(
        &self,
        build: &'b Builder<'_, '_>,
        name: &str,
        index: usize,
    ) -> Outcome<Option<&'b Tensor>> {
        match self.optional_input(index).map(|value| build.require(value)) {
            Some(None) => no_equivalent(format!("its input `{name}` is not a constant")),
            contents => Ok(contents.flatten()),
        }
    }

    /// Likewise, for an input that holds one size.
    pub fn known_size(
        &self,
        build: &Builder<'_, '_>,
        name: &str,
        index: usize,
    ) -> Outcome<Option<usize>> {
        let Some(contents) = self.known(build, name, index)? else { return Ok(None) };
        match (contents.len() == 1).then(|| contents.get::<f64>(0)) {
            Some(size @ 0.0..) => Ok(Some((size as i64) as usize)),
            _ => invalid(format!("`{name}` must be one number that is not negative")),
        }
    }

    pub fn placement(&self) -> Outcome<Placement> {
        let read = |name| match self.int(name)?.map(u16::try_from).transpose() {
            Ok(number) => Ok(number),
            Err(_) => invalid(format!("`{name}` must be from 0 to {}", u16::MAX)),
        };
        Ok(Placement { ipu: read(IPU_ATTRIBUTE)?, stage: read(STAGE_ATTRIBUTE)? })
    }
}

pub(crate) fn resolve_axis(axis: i64, rank: usize) -> Outcome<usize> {
    Ok(crate::dialect::resolve_axis(axis, rank)?)
}

/// Axes counted from the start, of which none may repeat.
pub(super) fn resolve_axes(axes: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    let mut is_listed = vec![false; rank];
    let resolve = |&axis: &i64| match resolve_axis(axis, rank)? {
        axis if std::mem::replace(&mut is_listed[axis], true) => {
            invalid(format!("axis {axis} is listed twice"))
        }
        axis => Ok(axis),
    };
    axes.iter().map(resolve).collect()
}

/// One of our flags, if it is set.
pub(super) fn flag_if(name: &'static str, is_set: bool) -> Option<(&'static str, Attr)> {
    is_set.then_some((name, Attr::Flag))
}
