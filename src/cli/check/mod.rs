//! `graph-check`: compares text with the directives of a test, and runs and updates tests.

mod compare;
mod direct;
mod discovery;
mod flags;
mod log;
mod paths;
mod run;
mod sandbox;
mod suite;
mod toolbox;
mod update;

use std::env;
use std::process::ExitCode;

use self::discovery::Test;
use self::flags::Flags;
use self::toolbox::Toolbox;
use super::terminal::Terminal;
use super::{Failure, arguments, exit_code, files, watch};
use crate::base::{Diagnostic, count};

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
    let verdict = if flags.takes_tests() { take_tests(flags, terminal) } else { take_input(flags) };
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
fn take_tests(flags: &Flags, terminal: Terminal) -> Result<Verdict, Diagnostic> {
    let found = discovery::find_tests(&flags.files)?.into_iter();
    let (tests, excluded): (Vec<_>, Vec<_>) = found.partition(|it| flags.suite.selects(&it.name));
    if tests.is_empty() {
        let found = count(excluded.len(), "test");
        return Err(Diagnostic::error(format!("the filter leaves none of the {found}")));
    }
    if flags.suite.show_tests {
        let list: String = tests.iter().map(|test| format!("  {}\n", test.name)).collect();
        files::write_output("-".as_ref(), |out| write!(out, "-- Available Tests --\n{list}"))?;
        return Ok(Verdict::Passed);
    }
    if flags.lint {
        return Ok(in_turn(&tests, terminal, |test| run::lint(&test.path, terminal)));
    }
    let _catching = watch::catch_interrupts();
    if flags.run {
        return suite::run((&tests, &excluded), flags, terminal);
    }
    let toolbox = Toolbox::new()?;
    Ok(in_turn(&tests, terminal, |test| update::update(test, &toolbox, flags, terminal)))
}

fn in_turn(
    tests: &[Test],
    terminal: Terminal,
    work: impl Fn(&Test) -> Result<Verdict, Diagnostic>,
) -> Verdict {
    let verdict = |test| {
        work(test).unwrap_or_else(|error| {
            terminal.fail(&error);
            Verdict::Failed
        })
    };
    let started = tests.iter().take_while(|_| !watch::is_interrupted());
    started.map(verdict).max().unwrap_or(Verdict::Passed)
}

/// A comparison. Only it takes `FILECHECK_OPTS`, so the flags are read again if that has any.
fn take_input(own: &Flags) -> Result<Verdict, Diagnostic> {
    let words = flags::with_environment(env::args_os())?;
    let blame = |error: Diagnostic| error.with_help("this comes from `FILECHECK_OPTS`");
    let extended = (words.len() > env::args_os().len()).then(|| Flags::of_command(words.clone()));
    let extended = extended.transpose().map_err(blame)?;
    let flags = extended.as_ref().unwrap_or(own);
    match &flags.record {
        Some(stem) => flags.options().and_then(|_| update::record(stem, &words, &flags.input_file)),
        None => compare::compare(flags, Terminal::new(flags.color)),
    }
}
