//! The program that a tool is given, whatever its format.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::data_folders::DataFolders;
use super::terminal::Terminal;
use super::{Failure, files};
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

/// A name by which `file` constants find the input: that of a link, or else of its target.
fn name_in(folders: &DataFolders, path: &Path) -> Option<String> {
    let real = path.canonicalize().ok().filter(|_| !files::is_standard_stream(path))?;
    let mut names = [path, &real].into_iter().filter_map(|path| path.file_name()?.to_str());
    names.find(|name| folders.resolve(name).as_ref() == Ok(&real)).map(str::to_owned)
}

pub(super) struct Input {
    path: PathBuf,
    source: Arc<Source>,
    folders: Arc<DataFolders>,
    model: Option<Model>,
}

impl Input {
    /// Reads the file, and shows whatever is wrong with it or with the flags.
    pub fn open(path: &Path, flags: &InputFlags, terminal: Terminal) -> Result<Self, Failure> {
        let input = Self::read(path, flags).map_err(|error| terminal.fail(&error))?;
        if !flags.dim.is_empty() && !input.is_onnx() {
            let name = input.source.name();
            let message = format!("`--dim` has no effect, since `{name}` is not an ONNX model");
            terminal.warn(&message, "only an ONNX model has symbolic sizes");
        }
        Ok(input)
    }

    fn read(path: &Path, flags: &InputFlags) -> Result<Self, Diagnostic> {
        let folders = Arc::new(DataFolders::new(path, &flags.data_dir)?);
        let (name, bytes) = (files::display_name(path), files::read_bytes(path)?);
        let (source, model) = if is_onnx(path, &bytes) {
            let (file_name, dims) = (name_in(&folders, path), flags.dim.clone());
            (Source::new(name, ""), Some(Model { bytes: bytes.into(), file_name, dims }))
        } else {
            (Source::from_bytes(&name, bytes)?, None)
        };
        Ok(Self { path: path.to_owned(), source: Arc::new(source), folders, model })
    }

    /// Whether writing to `output` would replace this input.
    pub fn is_replaced_by(&self, output: &Path) -> bool {
        files::replaces(output, &self.path)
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
