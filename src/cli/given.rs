//! A tensor on the command line, as `--input` and `--bind` take it.

use std::path::Path;

use super::{files, npy};
use crate::base::Diagnostic;
use crate::ir::{Tensor, Type};
use crate::text::parse_dense_literal;

/// One `NAME=VALUE`.
#[derive(Clone)]
pub(super) struct Given {
    pub name: String,
    value: String,
}

impl Given {
    pub fn parse(text: &str) -> Result<Self, String> {
        // A name from an ONNX file may itself hold an `=`.
        let split = text.match_indices('=').find(|&(at, _)| {
            ["dense<", "@"].iter().any(|start| text[at + 1..].trim_start().starts_with(start))
        });
        let (name, value) = match (split, text.rsplit_once('=')) {
            (Some((at, _)), _) => (&text[..at], text[at + 1..].trim().to_owned()),
            (None, Some((name, elements))) if is_elements(elements.trim()) => {
                (name, format!("dense<{elements}>"))
            }
            _ => return Err("expected NAME=NUMBER, NAME='dense<...>' or NAME=@FILE.npy".into()),
        };
        Ok(Self { name: name.trim().to_owned(), value })
    }

    /// `flag` is the one that gave it.
    pub fn tensor(&self, flag: &str, ty: &Type) -> Result<Tensor, Diagnostic> {
        let tensor = match self.value.strip_prefix('@') {
            Some(path) => npy::read(&files::read_bytes(Path::new(path))?, ty)
                .map_err(|why| format!("`{path}` {why}")),
            None => parse_dense_literal(&self.value, ty)
                .map(|dense| dense.to_tensor())
                .map_err(|error| error.message),
        };
        tensor.map_err(|why| self.error(flag, &why))
    }

    pub fn error(&self, flag: &str, why: &str) -> Diagnostic {
        Diagnostic::error(format!("`{flag} {}`: {why}", self.name))
    }
}

/// Whether it is meant as the inside of a `dense<...>`.
fn is_elements(text: &str) -> bool {
    text.starts_with('[') || text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok()
}
