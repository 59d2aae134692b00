//! The names of attributes, and their values as MLIR reads them.

use std::fmt::Write as _;

use crate::dialect::write_string;
use crate::ir::{Attr, ElemType};
use crate::tensor::{Number, write_element};

/// Writes the name of an attribute, in quotes if it needs them.
pub(super) fn write_attr_name(out: &mut String, name: &str) {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    if is_word {
        out.push_str(name);
    } else {
        let _ = write_string(out, name.as_bytes());
    }
}

pub(super) fn write_mlir_attr(out: &mut String, value: &Attr) {
    match value {
        Attr::Float(float) => {
            write_mlir_element(out, ElemType::F64, float.to_bits());
            out.push_str(" : f64");
        }
        Attr::List(entries) => {
            out.push('[');
            for (index, entry) in entries.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                write_mlir_attr(out, entry);
            }
            out.push(']');
        }
        Attr::Dense(dense) => {
            out.push_str("dense<");
            dense.stored().write_elements(out, None, write_mlir_element);
            let _ = write!(out, "> : {}", dense.ty());
        }
        Attr::Symbol(name) => {
            out.push('@');
            write_attr_name(out, name);
        }
        _ => _ = write!(out, "{value}"),
    }
}

/// MLIR wants a point in every float, has no words for infinity and NaN, and reads a decimal as
/// an `f64` first. What would not survive that is written as bits.
fn write_mlir_element(out: &mut String, elem: ElemType, bits: u64) {
    let start = out.len();
    write_element(out, elem, bits);
    if !elem.is_float() {
        return;
    }
    let text = &out[start..];
    if !text.parse().is_ok_and(|wide: f64| wide.is_finite() && wide.encode(elem) == bits) {
        out.truncate(start);
        let _ = write!(out, "0x{bits:X}");
    } else if let Some(exponent) = text.find('e').filter(|_| !text.contains('.')) {
        out.insert_str(start + exponent, ".0");
    }
}
