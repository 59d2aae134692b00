//! NumPy's `.npy` files: a header that is a Python dictionary, and then the elements. NumPy has no
//! `bf16`, so such tensors travel as `f32`.

use std::io::{self, Write};

use regex::Regex;

use crate::ir::{ElemType, Tensor, Type};
use crate::tensor::{Shape, Strided, kernels};

const MAGIC: &[u8] = b"\x93NUMPY";

/// Each type, and the spellings that NumPy reads for it. The first is the one that it writes.
const DTYPES: [(ElemType, &[&str]); 12] = [
    (ElemType::I1, &["b1", "?", "bool"]),
    (ElemType::I8, &["i1", "b", "int8"]),
    (ElemType::I16, &["i2", "h", "int16"]),
    (ElemType::I32, &["i4", "i", "int32"]),
    (ElemType::I64, &["i8", "l", "q", "int64"]),
    (ElemType::U8, &["u1", "B", "uint8"]),
    (ElemType::U16, &["u2", "H", "uint16"]),
    (ElemType::U32, &["u4", "I", "uint32"]),
    (ElemType::U64, &["u8", "L", "Q", "uint64"]),
    (ElemType::F16, &["f2", "e", "float16"]),
    (ElemType::F32, &["f4", "f", "float32"]),
    (ElemType::F64, &["f8", "d", "float64"]),
];

/// The type in which NumPy holds an element type, and its spellings.
fn dtype(elem: ElemType) -> (ElemType, &'static [&'static str]) {
    let stored = if elem == ElemType::BF16 { ElemType::F32 } else { elem };
    DTYPES.into_iter().find(|&(own, _)| own == stored).expect("NumPy has every other type")
}

struct Header<'a> {
    descr: &'a str,
    is_by_columns: bool,
    shape: Vec<usize>,
}

/// The header, and the bytes after it.
fn split(file: &[u8]) -> Option<(Header<'_>, &[u8])> {
    let (length, rest) = match *file.strip_prefix(MAGIC)? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let (text, data) = rest.split_at_checked(length as usize)?;
    let text = str::from_utf8(text).ok()?;
    let field = |key: &str, value: &str| {
        let regex = Regex::new(&format!(r#"(?-u)['"]{key}['"]\s*:\s*{value}"#)).ok()?;
        Some(regex.captures(text)?.get(1)?.as_str())
    };
    // Python 2 wrote `3L`.
    let sizes = field("shape", r"\(([\d\sL,]*)\)")?.split([',', 'L']).map(str::trim);
    let header = Header {
        descr: field("descr", r#"['"]([\w<>=|?\[\]]+)['"]"#)?,
        is_by_columns: field("fortran_order", "(True|False)")? == "True",
        shape: sizes
            .filter(|size| !size.is_empty())
            .map(|n| n.parse().ok())
            .collect::<Option<_>>()?,
    };
    Some((header, data))
}

/// Reads a file that must hold a `ty`. An error is the end of a sentence about the file.
pub(crate) fn read(file: &[u8], ty: &Type) -> Result<Tensor, String> {
    let (Header { descr, is_by_columns, shape }, data) =
        split(file).ok_or("is not a .npy file of numbers")?;
    let (stored, spellings) = dtype(ty.elem());
    if !spellings.contains(&descr.trim_start_matches(['<', '>', '=', '|'])) {
        let wanted = spellings[0];
        return Err(format!(
            "holds `{descr}`, but {ty} is expected; convert it with `.astype('{wanted}')`"
        ));
    }
    if shape != ty.shape() {
        return Err(format!("has shape {shape:?}, but {ty} is expected"));
    }
    let mut raw = Tensor::from_bytes(Type::new(stored, &shape)?, data)
        .ok_or("is not as long as its header says")?;
    if descr.starts_with('>') {
        raw.as_slice_mut::<u8>().chunks_mut(stored.size()).for_each(<[u8]>::reverse);
    }
    if is_by_columns {
        let reversed_axes: Shape = (0..ty.rank()).rev().collect();
        let reversed_shape: Shape = shape.iter().rev().copied().collect();
        let layout = Strided::over(&reversed_shape).permuted(&reversed_axes);
        let by_columns = raw.clone();
        kernels::take(&mut raw, &by_columns, layout);
    }
    let mut tensor = Tensor::zeros(ty.clone());
    kernels::convert(&mut tensor, &raw);
    Ok(tensor)
}

pub(super) fn write(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let (stored, spellings) = dtype(tensor.elem());
    let descr = format!("{}{}", if stored.size() == 1 { '|' } else { '<' }, spellings[0]);
    let shape: String = tensor.shape().iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The elements start at a multiple of 64.
    let length = (10 + header.len() + 1).next_multiple_of(64) - 10;
    out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    out.write_all(format!("{header:0$}\n", length - 1).as_bytes())?;
    if stored == tensor.elem() {
        return out.write_all(tensor.bytes());
    }
    let widened = tensor.bytes().chunks(2).flat_map(|half| [0, 0, half[0], half[1]]);
    out.write_all(&widened.collect::<Vec<_>>())
}
