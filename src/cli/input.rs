//! The program that a tool is given, whatever its format.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::terminal::Terminal;
use super::weights::{DataFiles, DataFolders, WeightReader, checksum, checksums, file_names};
use super::{Failure, files};
use crate::base::{Diagnostic, Source, cannot};
use crate::ir::Module;
use crate::onnx::{self, ImportOptions};
use crate::text::{DEFAULT_ERROR_LIMIT, parse_range};

const STANDARD_INPUT: &str = "/dev/stdin";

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
    external_data: Arc<WeightReader>,
}

/// Without a telling extension, a model is known by its first byte: the tag of its version.
fn is_onnx(path: &Path, bytes: &[u8]) -> bool {
    match files::extension(path).as_str() {
        "onnx" => true,
        "gir" | "mlir" => false,
        _ => bytes.starts_with(&[8]),
    }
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
    /// The files that its constants name, in the parts that have been loaded.
    data_names: RefCell<BTreeSet<String>>,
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
            let external_data = WeightReader::new(folders.clone(), Default::default());
            let model = Model { bytes: bytes.into(), file_name, dims, external_data };
            (Source::new(name, ""), Some(model))
        } else {
            (Source::from_bytes(&name, bytes), None)
        };
        let path = if files::is_standard_stream(path) { Path::new(STANDARD_INPUT) } else { path };
        let (source, data_names) = (Arc::new(source), RefCell::default());
        Ok(Self { path: path.to_owned(), source, folders, model, data_names })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new(STANDARD_INPUT)
    }

    /// Whether writing to `output` would replace this input. Text that came through a pipe is
    /// known only by its contents.
    pub fn is_replaced_by(&self, output: &Path) -> bool {
        let has_same_text = || {
            let text = self.source.text();
            let most = 2 * text.len() as u64 + 4;
            !text.is_empty()
                && fs::metadata(output).is_ok_and(|file| file.len() <= most)
                && files::read_source(output).is_ok_and(|old| old.text() == text)
        };
        !files::is_stream(output)
            && (files::is_same_file(output, &self.path) || !self.path.is_file() && has_same_text())
    }

    pub fn is_onnx(&self) -> bool {
        self.model.is_some()
    }

    /// What `file` constants call an ONNX model whose bytes are in memory.
    fn model_name(&self) -> Option<&str> {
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

    /// The files besides itself that it takes weights from, even if a pass then erased those.
    pub fn data_files(&self) -> DataFiles {
        let external = self.model.iter().flat_map(|model| model.external_data.names());
        self.folders.locate(self.data_names.borrow().iter().cloned().chain(external))
    }

    /// The checksum of a file that its constants name.
    pub fn checksum(&self, name: &str) -> Result<String, Diagnostic> {
        match &self.model {
            Some(model) if self.model_name() == Some(name) => checksum(&model.bytes[..]),
            _ => File::open(self.folders.resolve(name).map_err(Diagnostic::error)?)
                .and_then(checksum),
        }
        .map_err(|error| cannot(&format!("read `{name}`"), &error))
    }

    /// Reads the weights of a module, or of any that is made from it.
    pub fn weight_reader(&self, module: &Module) -> Arc<WeightReader> {
        WeightReader::new(self.folders.clone(), checksums(module))
    }

    pub fn load(&self) -> Result<Module, Vec<Diagnostic>> {
        self.load_part(0..self.source.text().len(), DEFAULT_ERROR_LIMIT)
    }

    pub fn load_part(
        &self,
        part: Range<usize>,
        error_limit: usize,
    ) -> Result<Module, Vec<Diagnostic>> {
        if let Some(Model { bytes, dims, external_data, .. }) = &self.model {
            let options = ImportOptions {
                dims,
                file_name: self.model_name(),
                files: Some(external_data.clone()),
            };
            return onnx::import(bytes.clone(), &options).map_err(|error| {
                vec![Diagnostic {
                    message: format!("{}: {}", self.source.name(), error.message),
                    ..error
                }]
            });
        }
        let mut module = parse_range(&self.source, part, error_limit)?;
        module.set_weight_files(self.weight_reader(&module));
        self.data_names.borrow_mut().extend(file_names(&module).into_iter().map(str::to_owned));
        Ok(module)
    }
}
