//! The program that a tool is given, whatever its format.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files;
use super::weights::DataFolders;
use crate::base::{Diagnostic, Source};
use crate::ir::Module;
use crate::text::{DEFAULT_ERROR_LIMIT, parse_range};

/// The flags of every tool that reads a program.
#[derive(clap::Args)]
pub(super) struct InputFlags {
    /// Let `file` constants be read from DIR too
    #[arg(long, value_name = "DIR")]
    data_dir: Vec<PathBuf>,
}

pub(super) struct Input {
    source: Arc<Source>,
    folders: Arc<DataFolders>,
}

impl Input {
    pub fn read(path: &Path, flags: &InputFlags) -> Result<Self, Diagnostic> {
        let folders = Arc::new(DataFolders::new(files::folder_of(path), &flags.data_dir)?);
        Ok(Self { source: Arc::new(files::read_source(path)?), folders })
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
        let mut module = parse_range(&self.source, part, error_limit)?;
        module.set_weight_files(self.folders.clone());
        Ok(module)
    }
}
