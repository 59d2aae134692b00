//! `graph-fmt`: formats files in place, or standard input to standard output.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ColorChoice, Parser};
use walkdir::{DirEntry, WalkDir};

use super::terminal::Terminal;
use super::{Failure, arguments, exit_code, files, watch};
use crate::base::{Diagnostic, Source, cannot, count, unified_diff};
use crate::format::{Formatted, format};

/// Formats .gir files in place, and keeps their comments.
#[derive(Parser)]
#[command(name = "graph-fmt", version)]
struct Flags {
    /// Files, and folders to search for .gir files; `-` is standard input to standard output
    #[arg(value_name = "PATH", default_value = "-")]
    paths: Vec<PathBuf>,
    /// Change nothing: print a diff, and exit 1 if there is one
    #[arg(long)]
    check: bool,
    /// When to colour errors
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

/// Runs `graph-fmt` on the process's arguments.
pub fn main() -> ExitCode {
    arguments::with_flags(&[], |flags| exit_code(run(flags)))
}

/// A file that fails does not stop the others.
fn run(flags: &Flags) -> Result<(), Failure> {
    let terminal = Terminal::new(flags.color);
    let files = flags.paths.iter().flat_map(|path| files_under(path));
    let outcomes = files.take_while(|_| !watch::is_interrupted()).map(|file| {
        format_file(&file.map_err(|error| terminal.fail(&error))?, flags.check, terminal)
    });
    outcomes.fold(Ok(()), Result::and)
}

/// A file itself, or the `.gir` files in a folder. Hidden entries and links in it are passed over.
fn files_under(path: &Path) -> Vec<Result<PathBuf, Diagnostic>> {
    if files::is_standard_stream(path) || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown);
    let found = entries.filter_map(|entry| match entry {
        Ok(entry) => (entry.file_type().is_file() && files::extension(entry.path()) == "gir")
            .then(|| Ok(entry.into_path())),
        Err(error) => {
            let what = format!("read `{}`", error.path().unwrap_or(path).display());
            Some(Err(cannot(&what, &error.into_io_error()?)))
        }
    });
    found.collect()
}

fn format_file(path: &Path, only_checks: bool, terminal: Terminal) -> Result<(), Failure> {
    let fail = |error| terminal.fail(&error);
    let (name, old) = (files::display_name(path), files::read_bytes(path).map_err(fail)?);
    let source = Arc::new(Source::from_bytes(&name, old.clone()));
    let Formatted { bytes, errors, expected_failures } = format(&source);
    errors.iter().for_each(|error| terminal.show(&source, error));
    if expected_failures > 0 {
        let parts = count(expected_failures, "part");
        terminal.print(&format!("{name}: left {parts} with expected syntax errors untouched\n"));
    }
    let (is_changed, standard_output) = (bytes != old, Path::new("-"));
    if only_checks {
        let diff = unified_diff(source.text(), Source::from_bytes("", bytes).text(), &name, &name);
        files::write_output(standard_output, |out| out.write_all(diff.as_bytes())).map_err(fail)?;
    } else if files::is_stream(path) {
        files::write_output(standard_output, |out| out.write_all(&bytes)).map_err(fail)?;
    } else if is_changed {
        files::write_output(path, |out| out.write_all(&bytes)).map_err(fail)?;
    }
    if !errors.is_empty() || only_checks && is_changed { Err(Failure::Input) } else { Ok(()) }
}
