//! Runs the commands of one test as `lit.cfg` has lit run them: in one shell, in a scratch folder,
//! with `not` and this program's folder on `PATH`. Keep the two in step.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use tempfile::TempDir;

use crate::base::{Diagnostic, cannot};
use crate::check::{Command, TestPaths, quoted};
use crate::cli::files;
use crate::cli::watch::{self, Unfinished};

/// Succeeds if its command fails cleanly. A panic (101), a command that could not be
/// started (126, 127) and a signal (from 128) are no such failure.
const NOT: &str = r#""$@"
status=$?
[ $status -eq 0 ] && exit 1
[ $status -ne 101 ] && [ $status -lt 126 ] && exit 0
echo "not: $1 crashed or could not start (status $status)" >&2
exit $status"#;

/// Debian installs these with a version in their names: `mlir-opt-22`.
const VERSIONED_TOOLS: [&str; 1] = ["mlir-opt"];
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 18..=40;

/// In the scratch folder: where the commands run, their text, and the number of the latest.
const WORK: &str = "work";
const SCRIPT: &str = "script";
const PROGRESS: &str = "progress";

/// Whether each command and its standard output are shown. Its errors always are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Echo {
    Commands,
    Nothing,
}

/// A scratch folder for one test, removed when this is dropped.
pub(super) struct Sandbox {
    folder: TempDir,
    substitutions: Vec<(String, String)>,
    search_path: OsString,
    /// How long the commands may take together.
    limit: Duration,
    pub paths: TestPaths,
}

impl Sandbox {
    pub fn new(test: &Path, limit: Duration) -> Result<Self, Diagnostic> {
        Self::create(test, limit).map_err(|error| cannot("set up a folder for the test", &error))
    }

    fn create(test: &Path, limit: Duration) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("graph-check-").tempdir()?;
        let (tools, work) = (folder.path().join("bin"), folder.path().join(WORK));
        fs::create_dir(&tools)?;
        fs::create_dir(&work)?;
        let this = env::current_exe()?;
        let forward = |program: &Path| format!("exec {} \"$@\"", word(program));
        write_script(&tools.join("not"), NOT)?;
        write_script(&tools.join("FileCheck"), &forward(&this))?;
        for name in VERSIONED_TOOLS {
            if let Some(program) = find_program(name) {
                write_script(&tools.join(name), &forward(&program))?;
            }
        }
        let ours = [tools, files::folder_of(&this).to_owned()];
        let search_path = env::join_paths(ours.into_iter().chain(search_path()));
        let search_path = search_path.map_err(io::Error::other)?;

        let home = files::folder_of(test).canonicalize()?;
        let name = test.file_name().unwrap_or_default();
        let substitutions = substitutions(&this, &home.join(name), &work.join(name));
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let paths =
            TestPaths { name: text(name.as_ref()), folders: vec![text(&work), text(&home)] };
        Ok(Self { folder, substitutions, search_path, limit, paths })
    }

    /// A path in the scratch folder that the test does not know of.
    pub fn private(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs commands until one fails, and gives an error that points at that one. The outer error
    /// is for a run that did not end, which fails a test even if it has an `XFAIL`.
    pub fn run(&self, commands: &[Command], echo: Echo) -> Result<Option<Diagnostic>, Diagnostic> {
        let script = self.script(commands, echo);
        fs::write(self.private(SCRIPT), script).map_err(|why| cannot("write the script", &why))?;
        let mut shell = process::Command::new("bash");
        shell
            .arg(self.private(SCRIPT))
            .current_dir(self.private(WORK))
            .env("PATH", &self.search_path)
            .stdin(Stdio::null())
            .stdout(if echo == Echo::Commands { Stdio::inherit() } else { Stdio::null() });
        let status = watch::run_shell(&mut shell, self.limit);
        let progress = fs::read_to_string(self.private(PROGRESS)).unwrap_or_default();
        let last = progress.trim().parse().ok().and_then(|index: usize| commands.get(index));
        let at_last = |message: &str| Diagnostic::error(message).at(last.map(|last| last.span));
        match status {
            Ok(status) if status.success() => Ok(None),
            Ok(status) => Ok(Some(at_last(&format!("this RUN line failed ({status})")))),
            Err(Unfinished::TimedOut) => {
                Err(at_last(&format!("the test timed out after {:?}", self.limit))
                    .with_help("`--timeout SECONDS` allows longer"))
            }
            Err(Unfinished::Interrupted) => Err(at_last("the test was interrupted")),
            Err(Unfinished::Failed(error)) => Err(error),
        }
    }

    fn script(&self, commands: &[Command], echo: Echo) -> String {
        let mut script = String::from("set -o pipefail\n");
        for (index, command) in commands.iter().enumerate() {
            let line = command.expand(&self.substitutions);
            let _ = writeln!(script, "echo {index} >{}", word(&self.private(PROGRESS)));
            if echo == Echo::Commands {
                let _ = writeln!(script, "printf '$ %s\\n' {} >&2", quoted(&line));
            }
            let _ = writeln!(script, "{{ :; {line}\n}} || exit");
        }
        script
    }
}

/// What lit replaces each `%name` with, on Unix. `stem` is `%t` without its extension.
fn substitutions(checker: &Path, test: &Path, stem: &Path) -> Vec<(String, String)> {
    let (folder, name) = (files::folder_of(test), Path::new(test.file_name().unwrap_or_default()));
    let scratch = stem.with_added_extension("tmp");
    let mut all = Vec::new();
    let mut add = |names: &str, value: &Path| {
        all.extend(names.split(' ').map(|name| (name.to_owned(), word(value))));
    };
    add("graph-check", checker);
    add("{pathsep}", Path::new(":"));
    add("{fs-sep} {fs-src-root} {fs-tmp-root}", Path::new("/"));
    add("basename_t {s:basename} {t:stem}", name);
    add("/et", &scratch);
    for (letter, path) in [("s", test), ("S", folder), ("p", folder), ("t", &scratch)] {
        let in_regex = path.to_string_lossy().replace('@', "\\@").replace('&', "\\&");
        let real = files::real_path(path).unwrap_or_else(|| path.to_owned());
        add(&format!("{letter} /{letter}"), path);
        add(&format!(":{letter}"), path.strip_prefix("/").unwrap_or(path));
        add(&format!("{{{letter}:real}} {{/{letter}:real}}"), &real);
        add(&format!("{{/{letter}:regex_replacement}}"), Path::new(&in_regex));
    }
    all
}

/// A feature is the name of a program on `PATH`, or of the system: `system-linux`.
pub(super) fn has_feature(name: &str) -> bool {
    let system = if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS };
    name == "shell" || name.strip_prefix("system-") == Some(system) || find_program(name).is_some()
}

fn find_program(name: &str) -> Option<PathBuf> {
    let versions = LLVM_VERSIONS.rev().filter(|_| VERSIONED_TOOLS.contains(&name));
    let names = [name.to_owned()].into_iter().chain(versions.map(|n| format!("{name}-{n}")));
    let mut folders = search_path();
    folders.extend(env::current_exe().ok().map(|this| files::folder_of(&this).to_owned()));
    let mut paths = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    paths.find(|path| path.is_file())
}

/// The folders of `PATH`, made absolute, since tests run in another folder.
fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter_map(|folder| std::path::absolute(folder).ok()).collect()
}

fn write_script(path: &Path, body: &str) -> io::Result<()> {
    fs::write(path, format!("#!/bin/sh\n{body}\n"))?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

/// A path as one word of a command.
pub(super) fn word(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}
