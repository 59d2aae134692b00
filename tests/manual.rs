//! Runs the manual's examples.
//!
//! Each page has a scratch folder that holds a copy of `examples/`. A block fenced as `mlir` must
//! parse if it is a whole program, and is saved there if its fence names a file. In a block fenced
//! as `console`, each `$` line runs, and must print the lines after it; `...` stands for any lines.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match (expected, actual) {
        (["...", rest @ ..], _) => {
            (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..]))
        }
        ([wanted, rest @ ..], [line, others @ ..]) => wanted == line && matches(rest, others),
        _ => expected.is_empty() && actual.is_empty(),
    }
}

fn run_console(block: &str, folder: &Path, page: &Path) {
    let programs = Path::new(env!("CARGO_BIN_EXE_graph-opt")).parent().unwrap();
    let search_path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    for session in format!("\n{block}").split("\n$ ").skip(1) {
        let (command, expected) = session.split_once('\n').unwrap_or((session, ""));
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", &format!("exec 2>&1; {command}")])
            .current_dir(folder)
            .env("PATH", &search_path)
            .output();
        let actual = String::from_utf8(output.unwrap().stdout).unwrap();
        let lines = |text| {
            str::lines(text).map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>()
        };
        assert!(
            matches(&lines(expected), &lines(&actual)),
            "{}: `{command}` printed:\n{actual}",
            page.display()
        );
    }
}

#[test]
fn the_examples_in_the_manual_work() {
    let pages =
        files_in("docs").filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut commands = 0;
    for page in pages.chain([Path::new(ROOT).join("README.md")]) {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("examples")).unwrap();
        for example in files_in("examples").filter(|path| path.is_file()) {
            fs::copy(&example, folder.path().join("examples").join(example.file_name().unwrap()))
                .unwrap();
        }
        for fenced in fs::read_to_string(&page).unwrap().split("\n```").skip(1).step_by(2) {
            let (fence, block) = fenced.split_once('\n').unwrap_or((fenced, ""));
            match fence.split_once(' ').unwrap_or((fence, "")) {
                ("console", _) => {
                    run_console(block, folder.path(), &page);
                    commands += 1;
                }
                ("mlir", "")
                    if block
                        .lines()
                        .any(|line| line.starts_with("func ") || line.starts_with("module ")) =>
                {
                    let parsed = block.parse::<graph_opt::Module>();
                    parsed.unwrap_or_else(|error| panic!("{}: {error}\n{block}", page.display()));
                }
                ("mlir", name) if !name.is_empty() => {
                    fs::write(folder.path().join(name), format!("{block}\n")).unwrap()
                }
                _ => {}
            }
        }
    }
    assert!(commands >= 5, "only {commands} console blocks were found");
}
