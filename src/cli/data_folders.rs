//! Which files a `file` constant may be read from.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::files::{self, is_stream, reason};
use crate::base::Diagnostic;
use crate::ir::WeightFiles;

/// The input's folder and each `--data-dir`. Nothing outside them is read, so someone else's repro
/// cannot reach private files.
#[derive(Debug)]
pub(super) struct DataFolders {
    /// Canonical, with the input's own first.
    folders: Vec<PathBuf>,
    /// The user chose it, so it may be read even if it is a link to another folder.
    input: Option<PathBuf>,
}

impl DataFolders {
    pub fn new(input: &Path, others: &[PathBuf]) -> Result<Self, Diagnostic> {
        let own = files::folder_of(input);
        // If the input's folder is missing, reading the input says so.
        let mut folders = vec![own.canonicalize().unwrap_or_else(|_| own.to_owned())];
        for folder in others {
            let failed = |error| {
                Diagnostic::error(format!(
                    "cannot use `--data-dir {}`: {}",
                    folder.display(),
                    reason(&error)
                ))
            };
            folders.push(folder.canonicalize().map_err(failed)?);
        }
        let input = input.canonicalize().ok().filter(|_| !files::is_standard_stream(input));
        Ok(Self { folders, input })
    }

    /// Whether a file is in the input's own folder.
    pub fn is_beside_input(&self, path: &Path) -> bool {
        files::folder_of(path).canonicalize().is_ok_and(|folder| folder == self.folders[0])
    }

    /// Each `--data-dir`, unless writing to `output` puts the weights beside it.
    pub fn still_needed_by(&self, output: &Path) -> &[PathBuf] {
        if is_stream(output) || self.is_beside_input(output) { &self.folders[1..] } else { &[] }
    }

    /// The file that a name stands for. Links are followed first, so that none leads outside.
    pub fn resolve(&self, name: &str) -> Result<PathBuf, String> {
        let mut candidates = self
            .folders
            .iter()
            .filter_map(|folder| folder.join(name).canonicalize().ok())
            .peekable();
        if candidates.peek().is_none() {
            return Err(format!(
                "cannot read `{name}`: there is no such file beside the input or in a `--data-dir`"
            ));
        }
        let is_inside = |path: &Path| self.folders.iter().any(|folder| path.starts_with(folder));
        match candidates.find(|path| is_inside(path) || Some(path) == self.input.as_ref()) {
            Some(path) if path.is_file() => Ok(path),
            Some(_) => Err(format!("cannot read `{name}`: it is not a regular file")),
            None => Err(format!(
                "`{name}` is outside the input's folder; to allow that, name its folder with \
                 `--data-dir`"
            )),
        }
    }
}

impl WeightFiles for DataFolders {
    fn read(&self, name: &str, offset: u64, bytes: &mut [u8]) -> Result<(), String> {
        let failed = |error| format!("cannot read `{name}`: {}", reason(&error));
        let mut file = File::open(self.resolve(name)?).map_err(failed)?;
        let (size, end) =
            (file.metadata().map_err(failed)?.len(), offset.saturating_add(bytes.len() as u64));
        if end > size {
            return Err(format!(
                "`{name}` has {size} bytes, but this constant needs at least {end}"
            ));
        }
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(bytes)).map_err(failed)
    }
}
