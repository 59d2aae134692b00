//! Initializers and the nodes that hold a tensor, whether in the model or in external data.

use std::path::{Component, Path};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::ImportOptions;
use crate::ir::{ElemType, Tensor, Type, ValueId, WeightFiles};
use crate::onnx::ops::{Builder, MAX_KNOWN_ELEMENTS, Node, Outcome, no_equivalent};
use crate::onnx::proto::{self, Attribute};
use crate::onnx::tensors::vector;

/// Whether a constant belongs in a file rather than in the text. Integers may be shapes or indices,
/// which import needs to know and people want to see.
pub(crate) fn is_large(ty: &Type) -> bool {
    ty.element_count() > if ty.elem().is_float() { 64 } else { MAX_KNOWN_ELEMENTS }
}

/// The model's own bytes and its external data. The former are served from memory, so they stay
/// right when the model's file is replaced, and need no folder guard when it is a link.
#[derive(Debug)]
pub(super) struct Weights {
    model: Bytes,
    model_name: Option<String>,
    others: Option<Arc<dyn WeightFiles>>,
}

impl WeightFiles for Weights {
    fn read(&self, name: &str, offset: u64, bytes: &mut [u8]) -> Result<(), String> {
        if self.model_name.as_deref() != Some(name) {
            let missing = || format!("cannot read `{name}`: the model is in no folder");
            return self.others.as_ref().ok_or_else(missing)?.read(name, offset, bytes);
        }
        let stored = self.model.get(offset as usize..).and_then(|rest| rest.get(..bytes.len()));
        bytes.copy_from_slice(stored.ok_or_else(|| format!("`{name}` is too short"))?);
        Ok(())
    }
}

impl Weights {
    pub fn new(model: Bytes, options: &ImportOptions<'_>) -> Self {
        let model_name = options.file_name.map(str::to_owned);
        Self { model, model_name, others: options.files.clone() }
    }

    pub fn constant(
        &self,
        build: &mut Builder<'_, '_>,
        tensor: &proto::Tensor,
    ) -> Outcome<ValueId> {
        let ty = tensor.ty()?;
        if is_large(&ty)
            && let Some((file, offset)) = self.external(tensor, &ty)?.or(self.internal(tensor, &ty))
        {
            return build.file_constant(ty, file, offset);
        }
        build.constant(self.elements(tensor)?)
    }

    pub fn elements(&self, tensor: &proto::Tensor) -> Result<Tensor, String> {
        let ty = tensor.ty()?;
        let Some((file, offset)) = self.external(tensor, &ty)? else { return tensor.elements() };
        let mut elements = Tensor::zeros(ty);
        self.read(file, offset as u64, elements.as_slice_mut())?;
        elements.normalize_booleans();
        Ok(elements)
    }

    /// Where the model's own file holds a tensor's bytes.
    fn internal(&self, tensor: &proto::Tensor, ty: &Type) -> Option<(&str, i64)> {
        let bytes = tensor.raw_data.as_ref().filter(|bytes| bytes.len() == ty.byte_count())?;
        let offset = bytes.as_ptr().addr().checked_sub(self.model.as_ptr().addr());
        let offset = offset.filter(|&offset| offset < self.model.len())?;
        Some((self.model_name.as_deref()?, offset as i64))
    }

    /// Where another file does. It may be read, and is long enough.
    fn external<'t>(
        &self,
        tensor: &'t proto::Tensor,
        ty: &Type,
    ) -> Result<Option<(&'t str, i64)>, String> {
        if tensor.data_location != proto::Tensor::EXTERNAL {
            return Ok(None);
        }
        let entry = |key| tensor.external_data.iter().rfind(|entry| entry.key == key);
        let number = |key| {
            let parsed = entry(key).map(|entry| entry.value.parse().ok().filter(|&n: &i64| n >= 0));
            parsed
                .map(|n| n.ok_or(format!("the `{key}` of its external data is no size")))
                .transpose()
        };
        let file = &entry("location").ok_or("its external data has no `location`")?.value;
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(file).components().all(stays_inside) {
            return Err(format!("its external data `{file}` is outside the model's folder"));
        }
        let (offset, needed) = (number("offset")?.unwrap_or(0), ty.byte_count() as u64);
        if let Some(length) = number("length")?.filter(|&length| length as u64 != needed) {
            return Err(format!("it is {ty}, but its external data has {length} bytes"));
        }
        self.read(file, offset as u64 + needed, &mut [])?;
        Ok(Some((file, offset)))
    }

    pub fn constant_node(&self, build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
        if let Some(tensor) = node.tensor("value")? {
            self.constant(build, tensor)
        } else if let Some(value) = node.int("value_int")? {
            build.scalar(ElemType::I64, i128::from(value))
        } else if let Some(value) = node.float("value_float")? {
            build.scalar(ElemType::F32, f64::from(value))
        } else if let Some(entries) = node.ints("value_ints")? {
            build.constant(vector(&entries))
        } else if let Some(list) = node.attribute("value_floats", Attribute::FLOATS)? {
            let ty = Type::new(ElemType::F32, &[list.floats.len()])?;
            build.constant(Tensor::from_bits(ty, list.floats.iter().map(|x| x.to_bits().into())))
        } else {
            no_equivalent("it holds no dense tensor of numbers")
        }
    }
}
