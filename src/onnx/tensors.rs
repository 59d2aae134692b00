//! Element types, tensor types and tensors, to and from their messages.

use super::proto;
use crate::base::count;
use crate::ir::{ElemType, Tensor, Type};
use crate::tensor::Shape;

/// Its number in `TensorProto.DataType`.
pub(super) fn data_type(elem: ElemType) -> i32 {
    match elem {
        ElemType::F32 => 1,
        ElemType::U8 => 2,
        ElemType::I8 => 3,
        ElemType::U16 => 4,
        ElemType::I16 => 5,
        ElemType::I32 => 6,
        ElemType::I64 => 7,
        ElemType::I1 => 9,
        ElemType::F16 => 10,
        ElemType::F64 => 11,
        ElemType::U32 => 12,
        ElemType::U64 => 13,
        ElemType::BF16 => 16,
    }
}

pub(super) fn elem_type(number: i64) -> Result<ElemType, String> {
    let elem = ElemType::ALL.into_iter().find(|&elem| i64::from(data_type(elem)) == number);
    elem.ok_or_else(|| {
        let what = match number {
            8 => "strings",
            14 | 15 => "complex numbers",
            17..=20 | 23 | 24 | 27 | 28 => "floats of 8 bits or fewer",
            21 | 22 | 25 | 26 => "integers of 4 bits or fewer",
            _ => return format!("unsupported element type: there is no type number {number}"),
        };
        format!("unsupported element type: {what}")
    })
}

/// Sizes as the file gives them, of which none may be negative.
pub(super) fn shape_of(sizes: &[i64]) -> Result<Shape, String> {
    let size = |&size| usize::try_from(size).map_err(|_| format!("a size cannot be {size}"));
    sizes.iter().map(size).collect()
}

pub(super) fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// An `i64` tensor of rank 1.
pub(super) fn vector(entries: &[i64]) -> Tensor {
    let ty = Type::new(ElemType::I64, &[entries.len()]).expect("the entries are in memory");
    Tensor::from_bits(ty, entries.iter().map(|&entry| entry as u64))
}

/// The `f64` with the fewest digits that rounds to `value`: 0.01 and not 0.009999999776482582.
pub(super) fn shortest_f64(value: f32) -> f64 {
    let short = value.to_string().parse().ok().filter(|&short: &f64| short as f32 == value);
    short.unwrap_or(value.into())
}

impl proto::Tensor {
    /// With a type, and no elements yet.
    pub fn header(name: &str, ty: &Type) -> Self {
        let (dims, data_type) = (signed(ty.shape()), data_type(ty.elem()));
        Self { name: name.to_owned(), dims, data_type, ..Self::default() }
    }

    pub fn holding(name: &str, tensor: &Tensor) -> Self {
        Self { raw_data: Some(tensor.bytes().to_vec().into()), ..Self::header(name, tensor.ty()) }
    }

    pub fn ty(&self) -> Result<Type, String> {
        Type::new(elem_type(self.data_type.into())?, &shape_of(&self.dims)?)
    }

    /// The elements, when the message itself holds them.
    pub fn elements(&self) -> Result<Tensor, String> {
        fn fill(ty: Type, bits: impl ExactSizeIterator<Item = u64>) -> Result<Tensor, String> {
            if bits.len() != ty.element_count() {
                return Err(format!("it is {ty}, but holds {}", count(bits.len(), "element")));
            }
            Ok(Tensor::from_bits(ty, bits))
        }
        let ty = self.ty()?;
        if let Some(bytes) = &self.raw_data {
            let mismatch = || format!("it is {ty}, but holds {}", count(bytes.len(), "byte"));
            return Tensor::from_bytes(ty.clone(), bytes).ok_or_else(mismatch);
        }
        match ty.elem() {
            ElemType::F32 => fill(ty, self.float_data.iter().map(|x| x.to_bits().into())),
            ElemType::F64 => fill(ty, self.double_data.iter().map(|x| x.to_bits())),
            ElemType::I64 => fill(ty, self.int64_data.iter().map(|&x| x as u64)),
            ElemType::U32 | ElemType::U64 => fill(ty, self.uint64_data.iter().copied()),
            ElemType::I1 => fill(ty, self.int32_data.iter().map(|&x| (x != 0).into())),
            // The 16-bit floats are stored as their bits.
            _ => fill(ty, self.int32_data.iter().map(|&x| x as u64)),
        }
    }
}

/// Starts the denotation of a size that is left unknown, and is followed by the size that we assume.
const ASSUMED: &str = "assumed:";

impl proto::ValueInfo {
    pub fn new(name: &str, ty: &Type) -> Self {
        let dimension = |size| proto::Dimension { dim_value: Some(size), ..Default::default() };
        let shape = proto::Shape { dim: signed(ty.shape()).into_iter().map(dimension).collect() };
        let tensor_type = proto::TensorType { elem_type: data_type(ty.elem()), shape: Some(shape) };
        let ty = proto::Type { tensor_type: Some(tensor_type), ..Default::default() };
        Self { name: name.to_owned(), ty: Some(ty), ..Self::default() }
    }

    /// Leaves its sizes unknown to a runtime, and keeps them for import to assume.
    pub fn hide_sizes(&mut self) {
        for dimension in self.dimensions_mut() {
            if let Some(size) = dimension.dim_value.take() {
                dimension.denotation = format!("{ASSUMED}{size}");
            }
        }
    }
}

impl proto::Dimension {
    pub fn fixed_size(&self) -> Option<usize> {
        self.dim_value?.try_into().ok()
    }

    /// The size that [`proto::ValueInfo::hide_sizes`] has left.
    pub fn hidden_size(&self) -> Option<usize> {
        self.denotation.strip_prefix(ASSUMED)?.parse().ok()
    }
}
