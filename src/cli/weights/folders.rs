//! Which files a `file` constant may be read from.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::{Diagnostic, cannot};
use crate::cli::files::{self, is_stream};

/// The input's folder and each `--data-dir`. Nothing outside them is read, so someone else's repro
/// cannot reach private files.
#[derive(Debug)]
pub(in crate::cli) struct DataFolders {
    /// The folder of the input, or of its target if it is a symbolic link. All are canonical.
    own: PathBuf,
    /// The folder of that link. Caches and build systems put links to the weights there too.
    of_link: Option<PathBuf>,
    others: Vec<PathBuf>,
}

impl DataFolders {
    pub fn new(input: &Path, others: &[PathBuf]) -> Result<Self, Diagnostic> {
        // If the input's folder is missing, reading the input says so.
        let canonical = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let named = canonical(files::folder_of(input));
        let is_link = !files::is_standard_stream(input) && input.is_symlink() && input.is_file();
        let (own, of_link) = match is_link {
            true => (canonical(files::folder_of(&files::target_of(input))), Some(named)),
            false => (named, None),
        };
        let others = others.iter().map(|folder| data_dir(folder)).collect::<Result<_, _>>()?;
        Ok(Self { own, of_link, others })
    }

    /// In the order in which they are searched.
    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.own].into_iter().chain(&self.of_link).chain(&self.others)
    }

    /// Whether a file, once links are followed, is in the input's own folder.
    pub fn is_beside_input(&self, path: &Path) -> bool {
        files::real_path(path).is_some_and(|path| path.parent() == Some(&self.own))
    }

    /// Whether a name is found only because the input was reached through a link.
    pub fn needs_link(&self, name: &str) -> bool {
        let holds_it = |folder: &PathBuf| folder.join(name).exists();
        self.of_link.as_ref().is_some_and(|of_link| holds_it(of_link) && !holds_it(&self.own))
    }

    /// Where some names lead. A file in the input's own folder would hide any other of that name.
    pub fn locate(&self, names: impl Iterator<Item = String>) -> DataFiles {
        let located = |name: String| {
            let paths = [self.resolve(&name).ok(), files::real_path(&self.own.join(&name))];
            paths.into_iter().flatten().map(move |path| (path, name.clone()))
        };
        DataFiles(names.flat_map(located).collect())
    }

    /// Each `--data-dir`, unless writing to `output` puts the weights beside it.
    pub fn still_needed_by(&self, output: &Path) -> &[PathBuf] {
        if is_stream(output) || self.is_beside_input(output) { &self.others } else { &[] }
    }

    /// The file that a name stands for. Links are followed first, so that none leads outside.
    pub fn resolve(&self, name: &str) -> Result<PathBuf, String> {
        let mut candidates =
            self.all().filter_map(|folder| folder.join(name).canonicalize().ok()).peekable();
        if candidates.peek().is_none() {
            return Err(format!(
                "cannot read `{name}`: there is no such file beside the input or in a `--data-dir`"
            ));
        }
        match candidates.find(|path| self.all().any(|folder| path.starts_with(folder))) {
            Some(path) if path.is_file() => Ok(path),
            Some(_) => Err(format!("cannot read `{name}`: it is not a regular file")),
            None => Err(format!(
                "`{name}` is outside the input's folder; to allow that, name its folder with \
                 `--data-dir`"
            )),
        }
    }
}

fn data_dir(folder: &Path) -> Result<PathBuf, Diagnostic> {
    let found = folder.canonicalize().and_then(|found| match found.is_dir() {
        true => Ok(found),
        false => Err(io::Error::other("it is not a folder")),
    });
    found.map_err(|error| cannot(&format!("use `--data-dir {}`", folder.display()), &error))
}

/// The files that an input reads weights from: their canonical paths, and its names for them.
pub(in crate::cli) struct DataFiles(BTreeMap<PathBuf, String>);

impl DataFiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// Refuses an output that would replace one of them.
    pub fn protect(&self, output: &Path) -> Result<(), Diagnostic> {
        match files::real_path(output).and_then(|path| self.0.get(&path)) {
            Some(name) => Err(Diagnostic::error(format!(
                "will not write over `{name}`, which holds this program's weights"
            ))),
            None => Ok(()),
        }
    }
}
