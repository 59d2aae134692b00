//! Writes modules in the format that was asked for.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::files::{self, OwnStream};
use super::input::Input;
use super::weights;
use crate::base::{Diagnostic, count};
use crate::ir::Module;
use crate::onnx;
use crate::text::{print, print_dot, print_generic};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Gir,
    #[value(alias = "mlir")]
    Generic,
    Dot,
    Onnx,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Self {
        match extension(path).as_deref() {
            Some("mlir") => Self::Generic,
            Some("dot" | "gv") => Self::Dot,
            Some("onnx") => Self::Onnx,
            _ => Self::Gir,
        }
    }
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_lowercase())
}

/// The extension, if it is that of a picture which Graphviz can draw.
pub(super) fn picture_extension(path: &Path) -> Option<String> {
    const PICTURES: [&str; 5] = ["svg", "png", "pdf", "jpg", "jpeg"];
    extension(path).filter(|extension| PICTURES.contains(&extension.as_str()))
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
    refuse_loss(documents, input, format, path)?;
    let mut modules: Vec<&mut Module> =
        documents.iter_mut().filter_map(|document| document.module.as_mut()).collect();
    let new_weights = match format {
        Format::Onnx => return write_model(&mut modules, input, path),
        Format::Dot => weights::protect(&modules, input, path).map(|()| None)?,
        Format::Gir | Format::Generic => weights::keep_reachable(&mut modules, input, path)?,
    };
    files::write_output(path, |out| {
        for (index, Document { comments, module }) in documents.iter().enumerate() {
            out.write_all(if index > 0 { b"// -----\n" } else { b"" })?;
            out.write_all(comments.as_bytes())?;
            match (module, format) {
                (None, _) | (_, Format::Onnx) => {}
                (Some(module), Format::Gir) => print(module, out)?,
                (Some(module), Format::Generic) => print_generic(module, out)?,
                (Some(module), Format::Dot) => print_dot(module, out)?,
            }
        }
        Ok(())
    })
    .inspect_err(|_| remove_unused(new_weights))
}

/// A part whose errors were expected has no module, and a drawing cannot be read back. Neither may
/// cost the user the input.
fn refuse_loss(
    documents: &[Document],
    input: &Input,
    format: Format,
    path: &Path,
) -> Result<(), Diagnostic> {
    let missing = documents.iter().filter(|document| document.module.is_none()).count();
    let why = match missing {
        0 if format != Format::Dot => return Ok(()),
        _ if files::is_stream(path) || !input.is_replaced_by(path) => return Ok(()),
        0 => "it is the input, and a drawing cannot be read back".into(),
        _ => format!("it is the input, and would lose {} with errors", count(missing, "part")),
    };
    let help = match missing {
        0 => "name another file with `-o`",
        _ => "to check the diagnostics alone, leave out `-o`",
    };
    Err(Diagnostic::error(format!("will not write `{}`: {why}", path.display())).with_help(help))
}

/// Weights go into the model, unless that would pass the 2 GiB that its readers accept.
fn write_model(modules: &mut [&mut Module], input: &Input, path: &Path) -> Result<(), Diagnostic> {
    match modules.len() {
        0 => return Ok(()),
        1 => {}
        parts => {
            return Err(Diagnostic::error(format!("an ONNX file holds one module, not {parts}")));
        }
    }
    if OwnStream::named_by(path) == Some(OwnStream::Output) && std::io::stdout().is_terminal() {
        return Err(Diagnostic::error("will not write a binary model to a terminal")
            .with_help("name a file with `-o`"));
    }
    weights::protect(modules, input, path)?;
    let model = onnx::export(modules[0])?;
    if model.fits_in_one_file() {
        return files::write_output(path, |out| model.write(out));
    }
    let too_large =
        || Diagnostic::error("the model is too large: the limit is 2 GiB, weights aside");
    if files::is_stream(path) {
        return Err(
            too_large().with_help("with `-o FILE`, the weights go into a file of their own")
        );
    }
    let new_weights = weights::copy_beside(modules, path, onnx::is_large)?;
    onnx::export(modules[0])
        .and_then(|mut model| {
            model.leave_weights_outside();
            model.fits_in_one_file().then_some(()).ok_or_else(too_large)?;
            files::write_output(path, |out| model.write(out))
        })
        .inspect_err(|_| remove_unused(new_weights))
}

/// Weights that were saved for a program that then could not be.
fn remove_unused(new_weights: Option<PathBuf>) {
    if let Some(path) = new_weights {
        let _ = std::fs::remove_file(path);
    }
}
