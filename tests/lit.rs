//! Shows each test under `test-files/` to cargo as a test of its own. `graph-check` finds and runs them.

use std::io;
use std::process::{Command, ExitCode, Output};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// How `graph-check --run` exits when the test needs something that is not installed.
const SKIPPED: i32 = 77;

fn main() -> io::Result<ExitCode> {
    let list = graph_check_run(&["test-files", "--show-tests"])?;
    assert!(list.status.success(), "{}", String::from_utf8_lossy(&list.stderr));
    let trial = |line: &str| {
        let name = line.split_once(":: test-files/")?.1.to_owned();
        Some(Trial::ignorable_test(name.clone(), move || run(&name)))
    };
    let trials: Vec<_> = String::from_utf8_lossy(&list.stdout).lines().filter_map(trial).collect();
    assert!(!trials.is_empty());
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// `graph-check` puts its own folder, which holds all of the package's programs, on `PATH`.
fn graph_check_run(arguments: &[&str]) -> io::Result<Output> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_graph-check"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).arg("--run").args(arguments).output()
}

fn run(name: &str) -> Result<Completion, Failed> {
    let output = graph_check_run(&[&format!("test-files/{name}"), "--quiet"])?;
    let log = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => Ok(Completion::Completed),
        Some(SKIPPED) => Ok(Completion::ignored_with(log.trim().rsplit(": ").next().unwrap_or(""))),
        _ => Err(format!("{}{log}", String::from_utf8_lossy(&output.stdout)).into()),
    }
}
