//! `graph-check`: compares text with the directives of a test, and runs and updates tests.

mod flags;
mod run;
mod sandbox;
mod update;

use std::path::PathBuf;
use std::process::ExitCode;

use self::flags::Flags;
use super::terminal::Terminal;
use super::{Failure, arguments, exit_code, files, watch};
use crate::base::{Diagnostic, Source};
use crate::check::{self, Rejection};

/// How a run ends, from best to worst. Whatever went wrong has already been shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// The test needs something that is not installed.
    Skipped,
    Passed,
    Failed,
    /// Nothing could be compared, which FileCheck also tells from a mismatch.
    Unusable,
}

/// Runs `graph-check` with the process's arguments.
pub fn main() -> ExitCode {
    arguments::with_flags(&[], execute)
}

fn execute(flags: &Flags) -> ExitCode {
    let terminal = Terminal::new(flags.color);
    let verdict = if flags.run || flags.update || flags.lint {
        Ok(each_test(flags, terminal))
    } else {
        compare(flags, terminal)
    };
    let verdict = verdict.unwrap_or_else(|error| {
        terminal.fail(&error);
        Verdict::Unusable
    });
    if watch::is_interrupted() {
        return exit_code(Err(Failure::Interrupted));
    }
    ExitCode::from(match verdict {
        Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Unusable => 2,
        Verdict::Skipped => 77,
    })
}

/// `--run`, `--update` or `--lint`. Gives the worst verdict.
fn each_test(flags: &Flags, terminal: Terminal) -> Verdict {
    let _catching = (!flags.lint).then(watch::catch_interrupts);
    let verdict = |path: &PathBuf| {
        let outcome = if flags.run {
            run::run(path, flags.timeout, terminal)
        } else if flags.update {
            update::update(path, flags, terminal)
        } else {
            run::lint(path, terminal)
        };
        outcome.unwrap_or_else(|error| {
            terminal.fail(&error);
            Verdict::Failed
        })
    };
    let tests = flags.files.iter().take_while(|_| !watch::is_interrupted());
    tests.map(verdict).max().unwrap_or(Verdict::Passed)
}

fn compare(flags: &Flags, terminal: Terminal) -> Result<Verdict, Diagnostic> {
    let options = flags.options()?;
    if let Some(stem) = &flags.record {
        return update::record(stem, &flags.input_file);
    }
    let checks = files::read_source(flags.check_file()?)?;
    let input = files::read_source(&flags.input_file)?;
    Ok(match check::check(&checks, &input, &options) {
        Ok(()) => Verdict::Passed,
        Err(rejection) => show_rejection(terminal, &rejection, &checks, &input),
    })
}

fn show_rejection(
    terminal: Terminal,
    rejection: &Rejection,
    checks: &Source,
    input: &Source,
) -> Verdict {
    match rejection {
        Rejection::Malformed(errors) => {
            errors.iter().for_each(|error| terminal.show(checks, error));
            Verdict::Unusable
        }
        Rejection::Mismatched(mismatches) => {
            for mismatch in mismatches {
                terminal.show(checks, &mismatch.error);
                mismatch.note.iter().for_each(|note| terminal.show_note(input, note));
                terminal.show_diff(&mismatch.diff);
            }
            Verdict::Failed
        }
    }
}
