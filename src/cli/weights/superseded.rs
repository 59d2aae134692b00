//! Which weights files go when a program is replaced.
//!
//! A file goes only if it was written for that program, is unchanged since, and no file near it
//! names it. Otherwise it may be someone's only copy.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use memchr::memmem;

use super::checksums::{checksum, entry};
use crate::cli::files;
use crate::ir::Attr;

/// `r.weights`, `r.2.weights` and so on, for the program `r.gir`.
pub(super) fn weights_name(program: &Path, number: usize) -> String {
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    if number == 1 { format!("{stem}.weights") } else { format!("{stem}.{number}.weights") }
}

/// The names of the weights files that belong to `program` alone.
pub(super) fn superseded_with(program: &Path) -> BTreeSet<String> {
    let folder = files::folder_of(program);
    let Some(old) = program.is_file().then(|| searchable(program)).flatten() else {
        return BTreeSet::new();
    };
    let is_named_for_it = |name: &String| {
        let number = name.rsplit('.').nth(1).and_then(|number| number.parse().ok());
        [1].into_iter().chain(number).any(|number| *name == weights_name(program, number))
    };
    let is_its_own = |name: &String| {
        let path = folder.join(name);
        let is_plain = fs::symlink_metadata(&path)
            .is_ok_and(|file| file.is_file() && !file.permissions().readonly());
        let is_as_recorded = || {
            let sum = File::open(&path).and_then(checksum);
            sum.is_ok_and(|sum| holds(&old, &entry(name, &sum).to_string()))
        };
        is_plain && names(program, &old, name) && (is_model(program) || is_as_recorded())
    };
    let siblings = entries(folder).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    let mut own: BTreeSet<String> = siblings.filter(is_named_for_it).filter(is_its_own).collect();

    // A copy of the program may have any name, and one in a subfolder may reach up to its weights.
    let is_program = |path: &PathBuf| matches!(files::extension(path).as_str(), "gir" | "mlir");
    let below = entries(folder).flat_map(|path| entries(&path)).filter(is_program);
    for other in entries(folder).chain(below) {
        if own.is_empty() {
            break;
        } else if other.is_symlink() {
            own.retain(|name| !files::is_same_file(&other, &folder.join(name)));
        }
        if other.is_file() && files::real_path(&other) != files::real_path(program) {
            let contents = searchable(&other);
            own.retain(|name| contents.as_ref().is_some_and(|all| !names(&other, all, name)));
        }
    }
    own
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_model(path: &Path) -> bool {
    files::extension(path) == "onnx"
}

/// A file's bytes, with text as UTF-8, or `None` if it cannot be read. A large file that is no
/// program by its name is taken to be data, and counts as empty.
fn searchable(path: &Path) -> Option<Vec<u8>> {
    const LARGE: u64 = 1 << 24;
    let is_large = fs::metadata(path).ok()?.len() > LARGE;
    match files::extension(path).as_str() {
        "onnx" if !is_large => fs::read(path).ok(),
        extension if extension == "gir" || extension == "mlir" || !is_large => {
            Some(UTF_8.decode(&fs::read(path).ok()?).0.into_owned().into())
        }
        _ => Some(Vec::new()),
    }
}

/// Whether a model holds the name, or a text has a string that is the name or a path to it.
fn names(path: &Path, contents: &[u8], name: &str) -> bool {
    let quoted = Attr::string(name).to_string();
    match is_model(path) {
        true => holds(contents, name),
        false => holds(contents, &quoted) || holds(contents, &quoted.replacen('"', "/", 1)),
    }
}

fn holds(contents: &[u8], text: &str) -> bool {
    memmem::find(contents, text.as_bytes()).is_some()
}
