//! NumPy's `.npy` files. NumPy has no `bf16`, so such tensors travel as `f32`.

use std::io::{self, BufWriter, Write};

use npyz::{
    AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder,
};

use crate::ir::{ElemType, Tensor, Type};
use crate::tensor::{Shape, Strided, kernels};

/// The kind of NumPy type that holds an element type, and that type.
fn numpy_type(elem: ElemType) -> (TypeChar, ElemType) {
    match elem {
        ElemType::I1 => (TypeChar::Bool, elem),
        ElemType::BF16 => (TypeChar::Float, ElemType::F32),
        _ if elem.is_float() => (TypeChar::Float, elem),
        _ if elem.is_signed_integer() => (TypeChar::Int, elem),
        _ => (TypeChar::Uint, elem),
    }
}

/// Reads a file that must hold a `ty`. An error is the end of a sentence about the file.
pub(super) fn read(file: &[u8], ty: &Type) -> Result<Tensor, String> {
    let mut data = file;
    // The header is a Python literal, and its parser recurses on each bracket.
    let header_text =
        file.get(10..).and_then(|rest| rest.split(|&byte| byte == b'}').next()).unwrap_or_default();
    let is_flat = header_text.iter().filter(|byte| b"([{".contains(byte)).count() <= 4
        && header_text.len() < 1 << 12;
    let header = is_flat
        .then(|| NpyHeader::from_reader(&mut data).ok())
        .flatten()
        .ok_or("is not a .npy file of numbers")?;
    let DType::Plain(dtype) = header.dtype() else {
        return Err("holds records, not numbers".to_owned());
    };
    let (kind, stored) = numpy_type(ty.elem());
    if (dtype.type_char(), dtype.size_field()) != (kind, stored.size() as u64) {
        let wanted = format!("{}{}", kind.to_str(), stored.size());
        return Err(format!(
            "holds `{dtype}`, but {ty} is expected; convert it with `.astype('{wanted}')`"
        ));
    }
    if !header.shape().iter().map(|&size| size as usize).eq(ty.shape().iter().copied()) {
        return Err(format!("has shape {:?}, but {ty} is expected", header.shape()));
    }
    let mut raw = Tensor::from_bytes(Type::new(stored, ty.shape())?, data)
        .ok_or("is not as long as its header says")?;
    if dtype.endianness() == Endianness::Big {
        raw.as_slice_mut::<u8>().chunks_mut(stored.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        let reversed_axes: Shape = (0..ty.rank()).rev().collect();
        let reversed_shape: Shape = ty.shape().iter().rev().copied().collect();
        let by_columns = raw.clone();
        kernels::take(
            &mut raw,
            &by_columns,
            Strided::over(&reversed_shape).permuted(&reversed_axes),
        );
    }
    let mut tensor = Tensor::zeros(ty.clone());
    kernels::convert(&mut tensor, &raw);
    Ok(tensor)
}

pub(super) fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let (shape, bits) = (tensor.shape(), (0..tensor.len()).map(|index| tensor.bits(index)));
    match tensor.elem() {
        ElemType::I1 => write_as(out, shape, bits.map(|bits| bits == 1)),
        ElemType::I8 => write_as(out, shape, bits.map(|bits| bits as i8)),
        ElemType::I16 => write_as(out, shape, bits.map(|bits| bits as i16)),
        ElemType::I32 => write_as(out, shape, bits.map(|bits| bits as i32)),
        ElemType::I64 => write_as(out, shape, bits.map(|bits| bits as i64)),
        ElemType::U8 => write_as(out, shape, bits.map(|bits| bits as u8)),
        ElemType::U16 => write_as(out, shape, bits.map(|bits| bits as u16)),
        ElemType::U32 => write_as(out, shape, bits.map(|bits| bits as u32)),
        ElemType::U64 => write_as(out, shape, bits),
        ElemType::F16 => write_as(out, shape, bits.map(|bits| half::f16::from_bits(bits as u16))),
        ElemType::BF16 => {
            write_as(out, shape, bits.map(|bits| f32::from_bits((bits as u32) << 16)))
        }
        ElemType::F32 => write_as(out, shape, bits.map(|bits| f32::from_bits(bits as u32))),
        ElemType::F64 => write_as(out, shape, bits.map(f64::from_bits)),
    }
}

fn write_as<T: AutoSerialize>(
    out: &mut dyn Write,
    shape: &[usize],
    elements: impl Iterator<Item = T>,
) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    let mut writer =
        WriteOptions::new().default_dtype().shape(&shape).writer(BufWriter::new(out)).begin_nd()?;
    writer.extend(elements)?;
    writer.finish()
}
