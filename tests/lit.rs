//! Runs each file under `test-files/` as a test of its own, through `graph-check --run`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{fs, io};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

const EXTENSIONS: [&str; 3] = ["gir", "mlir", "test"];
/// How `graph-check --run` exits when the test needs something that is not installed.
const SKIPPED: i32 = 77;

fn main() -> io::Result<ExitCode> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("test-files");
    let mut paths = Vec::new();
    collect_tests(&root, &mut paths)?;
    assert!(!paths.is_empty(), "no tests in {}", root.display());
    paths.sort();
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap_or(&path).display().to_string();
        Trial::ignorable_test(name, move || run(&path))
    };
    let trials = paths.into_iter().map(trial).collect();
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn collect_tests(folder: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        if name == "Inputs" || name.to_string_lossy().starts_with('.') {
            continue;
        }
        if path.is_dir() {
            collect_tests(&path, paths)?;
        } else if EXTENSIONS.iter().any(|extension| path.extension() == Some(extension.as_ref())) {
            paths.push(path);
        }
    }
    Ok(())
}

/// `graph-check` puts its own folder, which holds all of the package's programs, on `PATH`.
fn run(test: &Path) -> Result<Completion, Failed> {
    let output = Command::new(env!("CARGO_BIN_EXE_graph-check")).arg("--run").arg(test).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => Ok(Completion::Completed),
        Some(SKIPPED) => Ok(Completion::ignored_with(log.trim().rsplit(": ").next().unwrap_or(""))),
        _ => Err(format!("{}{log}", String::from_utf8_lossy(&output.stdout)).into()),
    }
}
