//! Writes modules in the format that was asked for.

use std::path::Path;

use super::input::Input;
use super::{files, weights};
use crate::base::Diagnostic;
use crate::ir::Module;
use crate::text::{print, print_generic};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Gir,
    Generic,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Self {
        match path
            .extension()
            .and_then(|extension| extension.to_str())
            .map(str::to_lowercase)
            .as_deref()
        {
            Some("mlir") => Self::Generic,
            _ => Self::Gir,
        }
    }
}

/// What came of one part of the input.
#[derive(Default)]
pub(super) struct Document {
    /// Whole comment lines, which go ahead of the module.
    pub comments: String,
    pub module: Option<Module>,
}

/// Writes the documents with `// -----` between them, and their weights beside them if need be.
pub(super) fn write_documents(
    documents: &mut [Document],
    input: &Input,
    format: Format,
    path: &Path,
) -> Result<(), Diagnostic> {
    let mut modules: Vec<&mut Module> =
        documents.iter_mut().filter_map(|document| document.module.as_mut()).collect();
    let new_weights = weights::keep_reachable(&mut modules, input.folders(), path)?;
    files::write_output(path, |out| {
        for (index, Document { comments, module }) in documents.iter().enumerate() {
            out.write_all(if index > 0 { b"// -----\n" } else { b"" })?;
            out.write_all(comments.as_bytes())?;
            match (module, format) {
                (None, _) => {}
                (Some(module), Format::Gir) => print(module, out)?,
                (Some(module), Format::Generic) => print_generic(module, out)?,
            }
        }
        Ok(())
    })
    .inspect_err(|_| new_weights.iter().for_each(|unused| drop(std::fs::remove_file(unused))))
}
