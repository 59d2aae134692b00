//! `--run` and `--lint` for one test, with no need for lit.

use std::path::Path;
use std::time::Duration;

use super::Verdict;
use super::discovery::Test;
use super::log::Log;
use super::sandbox::{Sandbox, Stop};
use super::toolbox::Toolbox;
use crate::base::{Diagnostic, Source};
use crate::check::{self, Script};
use crate::cli::files;
use crate::cli::terminal::Terminal;

/// lit's result codes, in the order of its summary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Code {
    Excluded,
    Skipped,
    Unsupported,
    Pass,
    FlakyPass,
    XFail,
    Unresolved,
    Timeout,
    Fail,
    XPass,
}

impl Code {
    /// What lit calls it on a test's line, and in the summary.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Excluded => ("EXCLUDED", "Excluded"),
            Self::Skipped => ("SKIPPED", "Skipped"),
            Self::Unsupported => ("UNSUPPORTED", "Unsupported"),
            Self::Pass => ("PASS", "Passed"),
            Self::FlakyPass => ("FLAKYPASS", "Passed With Retry"),
            Self::XFail => ("XFAIL", "Expectedly Failed"),
            Self::Unresolved => ("UNRESOLVED", "Unresolved"),
            Self::Timeout => ("TIMEOUT", "Timed Out"),
            Self::Fail => ("FAIL", "Failed"),
            Self::XPass => ("XPASS", "Unexpectedly Passed"),
        }
    }

    pub fn verdict(self) -> Verdict {
        match self {
            Self::Excluded | Self::Skipped | Self::Unsupported => Verdict::Skipped,
            Self::Pass | Self::FlakyPass | Self::XFail => Verdict::Passed,
            Self::Unresolved | Self::Timeout | Self::Fail | Self::XPass => Verdict::Failed,
        }
    }
}

/// How a test ended.
pub(super) struct Outcome {
    pub code: Code,
    /// What the errors point into.
    pub source: Source,
    pub errors: Vec<Diagnostic>,
    pub reason_to_skip: Option<String>,
}

impl Outcome {
    fn of(code: Code, errors: impl IntoIterator<Item = Diagnostic>) -> Self {
        let errors = errors.into_iter().collect();
        Self { code, source: Source::default(), errors, reason_to_skip: None }
    }

    pub fn unresolved(error: Diagnostic) -> Self {
        Self::of(Code::Unresolved, [error])
    }
}

pub(super) fn lint(path: &Path, terminal: Terminal) -> Result<Verdict, Diagnostic> {
    let source = files::read_source(path)?;
    let errors = audited_script(&source).err().map_or(Vec::new(), |outcome| outcome.errors);
    errors.iter().for_each(|error| terminal.show(&source, error));
    Ok(if errors.is_empty() { Verdict::Passed } else { Verdict::Failed })
}

pub(super) fn run(test: &Test, toolbox: &Toolbox, limit: Duration, log: &Log) -> Outcome {
    if let Some(config) = &test.local_config {
        let error = Diagnostic::error(format!("only lit can read `{}`", config.display()));
        return Outcome::unresolved(error.with_help("to run a test without it, name its file"));
    }
    let source = match files::read_source(&test.path) {
        Ok(source) => source,
        Err(error) => return Outcome::unresolved(error),
    };
    let outcome = match audited_script(&source) {
        Ok(script) => run_script(&script, test, toolbox, limit, log),
        Err(outcome) => *outcome,
    };
    Outcome { source, ..outcome }
}

/// The test's script, unless something is wrong with the test as a whole.
fn audited_script(source: &Source) -> Result<Script, Box<Outcome>> {
    let script = Script::parse(source.text()).map_err(Outcome::unresolved)?;
    if let Some(error) = check::missing_run_line(source, &script) {
        return Err(Outcome::unresolved(error).into());
    }
    let errors = check::audit(source, &script);
    if errors.is_empty() { Ok(script) } else { Err(Outcome::of(Code::Fail, errors).into()) }
}

fn run_script(
    script: &Script,
    test: &Test,
    toolbox: &Toolbox,
    limit: Duration,
    log: &Log,
) -> Outcome {
    if let reason_to_skip @ Some(_) = script.reason_to_skip(&toolbox.features) {
        return Outcome { reason_to_skip, ..Outcome::of(Code::Unsupported, None) };
    }
    let sandbox = match Sandbox::new(toolbox, test, limit) {
        Ok(sandbox) => sandbox,
        Err(error) => return Outcome::unresolved(error),
    };
    let commands = script.commands(&toolbox.features);
    let (mut result, mut retries) = (sandbox.run(&commands, log), 0);
    while matches!(result, Err(Stop::Failed(_))) && retries < script.retries.unwrap_or(0) {
        (result, retries) = (sandbox.run(&commands, log), retries + 1);
    }
    match (result, script.is_expected_to_fail(&toolbox.features)) {
        (Ok(()), false) if retries > 0 => Outcome::of(Code::FlakyPass, None),
        (Ok(()), false) => Outcome::of(Code::Pass, None),
        (Ok(()), true) => {
            let message = format!("`{}` passes, despite its XFAIL", test.path.display());
            Outcome::of(Code::XPass, [Diagnostic::error(message)])
        }
        (Err(Stop::Failed(_)), true) => Outcome::of(Code::XFail, None),
        (Err(Stop::Failed(error)), false) => Outcome::of(Code::Fail, [error]),
        (Err(Stop::TimedOut(error)), _) => Outcome::of(Code::Timeout, [error]),
        (Err(Stop::Interrupted(error)), _) => Outcome::of(Code::Skipped, [error]),
        (Err(Stop::CannotRun(error)), _) => Outcome::unresolved(error),
    }
}
