//! The command-line tools: the only code that touches files, processes and terminals.

mod arguments;
pub mod check;
mod files;
mod terminal;

use std::process::ExitCode;

/// How a tool ends when it does not succeed. Whatever went wrong has already been shown.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Failure {
    /// The input is wrong, or a check failed: exit 1.
    Input,
    /// The command line is wrong: exit 2.
    Usage,
}

fn exit_code(outcome: Result<(), Failure>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Input) => ExitCode::from(1),
        Err(Failure::Usage) => ExitCode::from(2),
    }
}
