//! The command-line tools: the only code that touches files, processes and terminals.

mod arguments;
pub mod check;
mod completions;
mod document;
mod files;
pub mod fmt;
mod given;
mod in_place;
mod input;
pub mod lsp;
pub(crate) mod npy;
pub mod opt;
mod output;
mod progress;
pub mod reduce;
mod reproducer;
mod rule_files;
pub mod run;
mod skim;
mod spellings;
mod terminal;
mod watch;
mod weights;

use std::process::ExitCode;

/// How a tool ends when it does not succeed. Whatever went wrong has already been shown.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Failure {
    /// The input is wrong, or a check failed: exit 1.
    Input,
    /// The command line is wrong: exit 2.
    Usage,
    /// A pass has a bug: exit 101, as for any other panic.
    Crash,
    /// The user pressed Ctrl-C: exit 130, as a shell would report it.
    Interrupted,
}

fn exit_code(outcome: Result<(), Failure>) -> ExitCode {
    match outcome {
        _ if watch::is_interrupted() => ExitCode::from(130),
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Input) => ExitCode::from(1),
        Err(Failure::Usage) => ExitCode::from(2),
        Err(Failure::Crash) => ExitCode::from(101),
        Err(Failure::Interrupted) => ExitCode::from(130),
    }
}
