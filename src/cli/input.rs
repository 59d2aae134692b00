//! The program that a tool is given, whatever its format.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::given::Given;
use super::skim::skim;
use super::terminal::Terminal;
use super::weights::{DataFiles, DataFolders, WeightReader, checksum, checksums, file_names};
use super::{Failure, files, progress};
use crate::base::{Diagnostic, Source, cannot};
use crate::ir::{Module, Type};
use crate::onnx::{self, Binding, ImportOptions, Imported};
use crate::text::{DEFAULT_ERROR_LIMIT, parse_range, parse_type};

const STANDARD_INPUT: &str = "/dev/stdin";

/// The flags of every tool that reads a program.
#[derive(clap::Args)]
pub(super) struct InputFlags {
    /// Let `file` constants be read from DIR too
    #[arg(long, value_name = "DIR")]
    data_dir: Vec<PathBuf>,
    #[command(flatten)]
    import: ImportFlags,
}

#[derive(clap::Args, Clone)]
struct ImportFlags {
    /// Bind a symbolic size of an ONNX model
    #[arg(long, value_name = "NAME=SIZE", value_parser = parse_dim)]
    dim: Vec<(String, usize)>,
    /// Make an input of an ONNX model a constant: sr=16000, s='[2, 3]' or x=@x.npy
    #[arg(long, value_name = "NAME=VALUE", value_parser = Given::parse)]
    bind: Vec<Given>,
    /// Give the type of a value that an ONNX model lacks: y=2x3xf32
    #[arg(long = "type", value_name = "NAME=TYPE", value_parser = parse_named_type)]
    types: Vec<(String, Type)>,
}

impl ImportFlags {
    /// Those that are given, each with what it is for.
    fn given(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let flags = [
            (self.dim.len(), "--dim", "only an ONNX model has symbolic sizes"),
            (self.bind.len(), "--bind", "in text, write the input as a `constant`"),
            (self.types.len(), "--type", "only an ONNX model may lack a type"),
        ];
        flags.into_iter().filter(|&(uses, ..)| uses > 0).map(|(_, flag, help)| (flag, help))
    }
}

fn parse_named_type(text: &str) -> Result<(String, Type), String> {
    let (name, ty) = text.rsplit_once('=').ok_or("expected NAME=TYPE, as in y=2x3xf32")?;
    Ok((name.to_owned(), parse_type(ty).map_err(|error| error.message)?))
}

fn parse_dim(text: &str) -> Result<(String, usize), &'static str> {
    let (name, size) = text.rsplit_once('=').ok_or("expected NAME=SIZE, as in batch_size=1")?;
    Ok((name.to_owned(), size.parse().map_err(|_| "the size must be a whole number, 0 or more")?))
}

/// An ONNX model, which has no text.
struct Model {
    bytes: Bytes,
    /// Absent for a pipe, and if `bytes` are not all of the file.
    file_name: Option<String>,
    flags: ImportFlags,
    external_data: Arc<WeightReader>,
}

impl Model {
    fn import(&self) -> Result<Imported, Diagnostic> {
        /// A constant holds its elements, so a huge input would fill the memory.
        const MOST_BOUND_BYTES: usize = 1 << 30;
        let bindings = self.flags.bind.iter().map(|given| {
            let value = |ty: &Type| match ty.byte_count() {
                0..=MOST_BOUND_BYTES => given.tensor("--bind", ty),
                _ => Err(given.error("--bind", &format!("{ty} is over the limit of 1 GiB"))),
            };
            Binding { name: &given.name, value: Box::new(value) }
        });
        let options = ImportOptions {
            dims: &self.flags.dim,
            types: &self.flags.types,
            bindings: &bindings.collect::<Vec<_>>(),
            file_name: self.file_name.as_deref(),
            files: Some(self.external_data.clone()),
        };
        onnx::import(self.bytes.clone(), &options)
    }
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
    terminal: Terminal,
    /// The files that its constants name, in the parts that have been loaded.
    data_names: RefCell<BTreeSet<String>>,
}

impl Input {
    /// Reads the file, and shows whatever is wrong with it or with the flags.
    pub fn open(path: &Path, flags: &InputFlags, terminal: Terminal) -> Result<Self, Failure> {
        Self::open_with(path, flags, terminal, false)
    }

    /// As [`Self::open`], but a model's weights stay in its file. It must not be replaced or exported.
    pub fn open_to_run(
        path: &Path,
        flags: &InputFlags,
        terminal: Terminal,
    ) -> Result<Self, Failure> {
        Self::open_with(path, flags, terminal, true)
    }

    fn open_with(
        path: &Path,
        flags: &InputFlags,
        terminal: Terminal,
        skims: bool,
    ) -> Result<Self, Failure> {
        let input =
            Self::read(path, flags, terminal, skims).map_err(|error| terminal.fail(&error))?;
        for (flag, help) in flags.import.given().filter(|_| !input.is_onnx()) {
            let name = input.source.name();
            let message = format!("`{flag}` has no effect, since `{name}` is not an ONNX model");
            terminal.warn(&message, help);
        }
        Ok(input)
    }

    fn read(
        path: &Path,
        flags: &InputFlags,
        terminal: Terminal,
        skims: bool,
    ) -> Result<Self, Diagnostic> {
        let folders = Arc::new(DataFolders::new(path, &flags.data_dir)?);
        let (name, read) = (files::display_name(path), || files::read_bytes(path));
        let may_skim = skims && files::extension(path) == "onnx";
        let skimmed = may_skim.then(|| skim(path, &name_in(&folders, path)?)).flatten();
        let is_whole = skimmed.is_none();
        let bytes = match skimmed {
            Some(bytes) => bytes,
            None if path.is_file() => progress::during("reading", read)?,
            // Someone may be typing it.
            None => read()?,
        };
        let (source, model) = if is_onnx(path, &bytes) {
            let (file_name, flags) =
                (name_in(&folders, path).filter(|_| is_whole), flags.import.clone());
            let external_data = WeightReader::new(folders.clone(), Default::default());
            let model = Model { bytes: bytes.into(), file_name, flags, external_data };
            (Source::new(name, ""), Some(model))
        } else {
            (Source::from_bytes(&name, bytes), None)
        };
        let path = if files::is_standard_stream(path) { Path::new(STANDARD_INPUT) } else { path };
        let (source, data_names) = (Arc::new(source), RefCell::default());
        Ok(Self { path: path.to_owned(), source, folders, model, terminal, data_names })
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
        if let Some(model) = &self.model {
            let named = |diagnostic: Diagnostic| Diagnostic {
                message: format!("{}: {}", self.source.name(), diagnostic.message),
                ..diagnostic
            };
            let imported = progress::during("importing", || model.import());
            let Imported { module, warning } = imported.map_err(|error| vec![named(error)])?;
            warning.into_iter().for_each(|it| self.terminal.show(&self.source, &named(it)));
            return Ok(module);
        }
        let parse = || parse_range(&self.source, part, error_limit);
        let mut module = progress::during("parsing", parse)?;
        module.set_weight_files(self.weight_reader(&module));
        self.data_names.borrow_mut().extend(file_names(&module).into_iter().map(str::to_owned));
        Ok(module)
    }
}
