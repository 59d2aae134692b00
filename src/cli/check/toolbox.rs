//! What all the tests of a run share: programs, features and the environment. `lit.cfg` sets up the
//! same for lit. Keep the two in step.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use crate::base::{Diagnostic, cannot};
use crate::check::Features;
use crate::cli::files;

/// Succeeds if its command fails cleanly. A panic (101), a command that could not be started (126,
/// 127) and a signal (from 128) are no such failure. With `--crash` it wants a panic or a signal.
const NOT: &str = r#"#!/bin/sh
if [ "$1" = --crash ]; then
  shift
  "$@"
  status=$?
  [ $status -eq 101 ] || [ $status -gt 128 ]
  exit
fi
"$@"
status=$?
[ $status -eq 0 ] && exit 1
[ $status -ne 101 ] && [ $status -lt 126 ] && exit 0
echo "not: $1 crashed or could not start (status $status)" >&2
exit $status
"#;

/// Debian installs these with a version in their names: `mlir-opt-22`.
const VERSIONED_TOOLS: [&str; 3] = ["mlir-opt", "count", "split-file"];
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 18..=40;

/// The variables that lit hands on to a test on Unix, besides `PATH` and those of [`SANITIZERS`].
const INHERITED: &str = "ADB ADB_SERVER_SOCKET ANDROID_SERIAL AVRLIT_BOARD AVRLIT_PORT CLANG \
                         CLANG_TOOLCHAIN_PROGRAM_TIMEOUT DFLTCC FILECHECK_OPTS GTEST_FILTER HOME \
                         LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH LLDB LLVM_PROFILE_FILE \
                         LLVM_SYMBOLIZER_PATH QEMU_CPU QEMU_LD_PREFIX SOURCE_DATE_EPOCH \
                         SSH_AUTH_SOCK TEMP TEMPDIR TERM TMP TMPDIR";
const SANITIZERS: [&str; 7] = ["ASAN", "HWASAN", "LSAN", "MSAN", "RTSAN", "TSAN", "UBSAN"];

/// Its folder, which also holds each test's scratch files, is removed when it is dropped.
pub(super) struct Toolbox {
    pub folder: TempDir,
    /// This program.
    pub checker: PathBuf,
    /// The programs on the tests' `PATH`, and the name of the system: `system-linux`.
    pub features: Features,
    programs: BTreeMap<String, PathBuf>,
    environment: Vec<(String, OsString)>,
}

impl Toolbox {
    pub fn new() -> Result<Self, Diagnostic> {
        Self::create().map_err(|error| cannot("set up a folder for the tests", &error))
    }

    fn create() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("graph-check-").tempdir()?;
        let (tools, checker) = (folder.path().join("bin"), env::current_exe()?);
        // Tests run in another folder, so each part is made absolute.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).flat_map(std::path::absolute);
        let mut path = vec![files::folder_of(&checker).to_owned()];
        path.extend(inherited);
        let mut programs = programs_in(&path);

        fs::create_dir(&tools)?;
        add_tools(&tools, &checker, &programs)?;
        programs.extend(programs_in(std::slice::from_ref(&tools)));
        path.insert(0, tools);

        let system = if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS };
        let mut features: Features = programs.keys().cloned().collect();
        features.extend(["shell".to_owned(), format!("system-{system}")]);
        features.remove("false");
        let environment = environment(env::join_paths(path).map_err(io::Error::other)?);
        Ok(Self { folder, checker, features, programs, environment })
    }

    /// A command with the tests' environment and no other.
    pub fn command(&self, program: &str) -> Command {
        // With a whole path, a process starts without a fork of this one.
        let path = self.programs.get(program).map_or(Path::new(program), PathBuf::as_path);
        let mut command = Command::new(path);
        command.env_clear().envs(self.environment.iter().map(|(name, value)| (name, value)));
        command
    }
}

/// By name. The first folder that has a name wins.
fn programs_in(folders: &[PathBuf]) -> BTreeMap<String, PathBuf> {
    let entries = folders.iter().rev().flat_map(fs::read_dir).flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
    files.filter_map(|file| Some((file.file_name().into_string().ok()?, file.path()))).collect()
}

#[cfg(unix)]
fn add_tools(tools: &Path, checker: &Path, programs: &BTreeMap<String, PathBuf>) -> io::Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};

    fs::write(tools.join("not"), NOT)?;
    fs::set_permissions(tools.join("not"), PermissionsExt::from_mode(0o755))?;
    symlink(checker, tools.join("FileCheck"))?;
    for name in VERSIONED_TOOLS.into_iter().filter(|&name| !programs.contains_key(name)) {
        let newest = LLVM_VERSIONS.rev().find_map(|it| programs.get(&format!("{name}-{it}")));
        newest.map(|program| symlink(program, tools.join(name))).transpose()?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn add_tools(_: &Path, _: &Path, _: &BTreeMap<String, PathBuf>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn environment(path: OsString) -> Vec<(String, OsString)> {
    let for_sanitizer = |name| [format!("{name}_OPTIONS"), format!("{name}_SYMBOLIZER_PATH")];
    let names =
        INHERITED.split(' ').map(str::to_owned).chain(SANITIZERS.map(for_sanitizer).concat());
    let set = |name: String| Some((name.clone(), env::var_os(name).filter(|it| !it.is_empty())?));
    let own = [("PATH".to_owned(), path), ("LLVM_DISABLE_CRASH_REPORT".to_owned(), "1".into())];
    names.filter_map(set).chain(own).collect()
}
