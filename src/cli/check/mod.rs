//! `graph-check`: compares text with the directives of a test, and runs and updates tests.

mod flags;
mod run;
mod sandbox;
mod update;

use std::path::Path;
use std::process::ExitCode;

use self::flags::Flags;
use super::terminal::Terminal;
use super::{arguments, files};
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
    let flags: Flags = arguments::parse();
    let terminal = Terminal::new(flags.color);
    let each_file = |action: &dyn Fn(&Path) -> Result<Verdict, Diagnostic>| {
        let verdict = |path| {
            action(path).unwrap_or_else(|error| {
                terminal.fail(&error);
                Verdict::Failed
            })
        };
        flags.files.iter().map(|path| verdict(path.as_path())).max().unwrap_or(Verdict::Passed)
    };
    let verdict = if flags.run {
        each_file(&|path| run::run(path, terminal))
    } else if flags.update {
        each_file(&|path| update::update(path, flags.overwrite, terminal))
    } else if flags.lint {
        each_file(&|path| run::lint(path, terminal))
    } else {
        compare(&flags, terminal).unwrap_or_else(|error| {
            terminal.fail(&error);
            Verdict::Unusable
        })
    };
    ExitCode::from(match verdict {
        Verdict::Passed => 0,
        Verdict::Failed => 1,
        Verdict::Unusable => 2,
        Verdict::Skipped => 77,
    })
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
