//! Finds the tests in files and folders, and names them as lit does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Diagnostic, cannot};
use crate::cli::files;

/// As in `lit.cfg`.
const EXTENSIONS: [&str; 3] = ["gir", "mlir", "test"];
const EXCLUDED: [&str; 3] = ["Inputs", "Output", "target"];

pub(super) struct Test {
    pub path: PathBuf,
    /// `graph-opt :: dce/loops.gir`, with the path from the folder of `lit.cfg` if there is one.
    pub name: String,
    /// A `lit.local.cfg` in a folder that was searched for it.
    pub local_config: Option<PathBuf>,
}

/// Each file, and the tests under each folder in the order of their names. None comes twice.
pub(super) fn find_tests(paths: &[PathBuf]) -> Result<Vec<Test>, Diagnostic> {
    let mut search = Search::default();
    for path in paths {
        search.visit(path, &path_in_suite(path).unwrap_or_else(|| path.clone()), None)?;
    }
    if search.tests.is_empty() {
        let help =
            "tests end in `.gir`, `.mlir` or `.test`, and are not in a folder named `Inputs`";
        return Err(Diagnostic::error("found no tests").with_help(help));
    }
    Ok(search.tests)
}

fn path_in_suite(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let is_root =
        |folder: &&Path| ["lit.cfg", "lit.cfg.py"].iter().any(|it| folder.join(it).exists());
    Some(path.strip_prefix(path.ancestors().find(is_root)?).ok()?.to_owned())
}

#[derive(Default)]
struct Search {
    tests: Vec<Test>,
    /// Also keeps links from leading in a circle.
    seen: BTreeSet<PathBuf>,
}

impl Search {
    fn visit(&mut self, path: &Path, name: &Path, config: Option<&Path>) -> Result<(), Diagnostic> {
        if !path.is_dir() {
            if self.seen.insert(path.to_owned()) {
                let (name, local_config) =
                    (format!("graph-opt :: {}", name.display()), config.map(Path::to_owned));
                self.tests.push(Test { path: path.to_owned(), name, local_config });
            }
            return Ok(());
        }
        let failed = |error| cannot(&format!("read `{}`", path.display()), &error);
        if !self.seen.insert(path.canonicalize().map_err(failed)?) {
            return Ok(());
        }
        let entries = fs::read_dir(path).map_err(failed)?.map(|entry| Ok(entry?.file_name()));
        let entries: BTreeSet<_> = entries.collect::<Result<_, _>>().map_err(failed)?;
        let own_config = Some(path.join("lit.local.cfg")).filter(|file| file.exists());
        for entry in entries {
            let (inner, text) = (path.join(&entry), entry.to_string_lossy());
            let is_wanted = EXTENSIONS.contains(&&*files::extension(&inner)) || inner.is_dir();
            if is_wanted && !text.starts_with('.') && !EXCLUDED.contains(&&*text) {
                self.visit(&inner, &name.join(&entry), own_config.as_deref().or(config))?;
            }
        }
        Ok(())
    }
}
