//! The program that a tool is given, whatever its format.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::data_folders::DataFolders;
use super::files;
use crate::base::{Diagnostic, Source};
use crate::ir::Module;
use crate::onnx::{self, ImportOptions};
use crate::text::{DEFAULT_ERROR_LIMIT, parse_range};

/// The flags of every tool that reads a program.
#[derive(clap::Args)]
pub(super) struct InputFlags {
    /// Let `file` constants be read from DIR too
    #[arg(long, value_name = "DIR")]
    data_dir: Vec<PathBuf>,
    /// Bind a symbolic size of an ONNX model
    #[arg(long, value_name = "NAME=SIZE", value_parser = parse_dim)]
    dim: Vec<(String, usize)>,
}

fn parse_dim(text: &str) -> Result<(String, usize), &'static str> {
    let (name, size) = text.rsplit_once('=').ok_or("expected NAME=SIZE, as in batch_size=1")?;
    Ok((name.to_owned(), size.parse().map_err(|_| "the size must be a whole number, 0 or more")?))
}

/// An ONNX model, which has no text.
struct Model {
    bytes: Bytes,
    /// Absent for a pipe.
    file_name: Option<String>,
    dims: Vec<(String, usize)>,
}

/// Without a telling extension, a model is known by its first byte: the tag of its version.
fn is_onnx(path: &Path, bytes: &[u8]) -> bool {
    let has_extension = |name| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(name));
    has_extension("onnx")
        || !has_extension("gir") && !has_extension("mlir") && bytes.starts_with(&[8])
}

pub(super) struct Input {
    source: Arc<Source>,
    folders: Arc<DataFolders>,
    model: Option<Model>,
}

impl Input {
    pub fn read(path: &Path, flags: &InputFlags) -> Result<Self, Diagnostic> {
        let folders = Arc::new(DataFolders::new(path, &flags.data_dir)?);
        let (name, bytes) = (files::display_name(path), files::read_bytes(path)?);
        if !is_onnx(path, &bytes) {
            return Ok(Self {
                source: Arc::new(Source::from_bytes(&name, bytes)?),
                folders,
                model: None,
            });
        }
        let is_file = !files::is_standard_stream(path) && path.is_file();
        let file_name = path.file_name().and_then(|name| name.to_str()).filter(|_| is_file);
        let model = Model {
            bytes: bytes.into(),
            file_name: file_name.map(str::to_owned),
            dims: flags.dim.clone(),
        };
        Ok(Self { source: Arc::new(Source::new(name, "")), folders, model: Some(model) })
    }

    pub fn is_onnx(&self) -> bool {
        self.model.is_some()
    }

    /// What `file` constants call an ONNX model whose bytes are in memory.
    pub fn model_name(&self) -> Option<&str> {
        self.model.as_ref()?.file_name.as_deref()
    }

    /// The text that diagnostics point into.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Where its `file` constants are.
    pub fn folders(&self) -> &Arc<DataFolders> {
        &self.folders
    }

    pub fn load(&self) -> Result<Module, Vec<Diagnostic>> {
        self.load_part(0..self.source.text().len(), DEFAULT_ERROR_LIMIT)
    }

    pub fn load_part(
        &self,
        part: Range<usize>,
        error_limit: usize,
    ) -> Result<Module, Vec<Diagnostic>> {
        if let Some(Model { bytes, dims, .. }) = &self.model {
            let options = ImportOptions {
                dims,
                file_name: self.model_name(),
                files: Some(self.folders.clone()),
            };
            return onnx::import(bytes.clone(), &options).map_err(|error| {
                vec![Diagnostic {
                    message: format!("{}: {}", self.source.name(), error.message),
                    ..error
                }]
            });
        }
        let mut module = parse_range(&self.source, part, error_limit)?;
        module.set_weight_files(self.folders.clone());
        Ok(module)
    }
}
