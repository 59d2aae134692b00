//! `--run` and `--lint`: one test, with no need for lit.

use std::path::Path;
use std::time::Duration;

use super::Verdict;
use super::sandbox::{Echo, Sandbox, has_feature};
use crate::base::{Diagnostic, Source};
use crate::check::{self, Script};
use crate::cli::files;
use crate::cli::terminal::Terminal;

pub(super) fn lint(path: &Path, terminal: Terminal) -> Result<Verdict, Diagnostic> {
    let test = files::read_source(path)?;
    Ok(if audited_script(&test, terminal).is_some() { Verdict::Passed } else { Verdict::Failed })
}

pub(super) fn run(path: &Path, limit: Duration, terminal: Terminal) -> Result<Verdict, Diagnostic> {
    let test = files::read_source(path)?;
    let Some(script) = audited_script(&test, terminal) else { return Ok(Verdict::Failed) };
    if let Some(error) = &script.needs_lit {
        terminal.show(&test, error);
        return Ok(Verdict::Failed);
    }
    if let Some(reason) = script.reason_to_skip(has_feature) {
        terminal.print(&format!("skipped {}: {reason}\n", test.name()));
        return Ok(Verdict::Skipped);
    }
    let failure = Sandbox::new(path, limit)?.run(&script.commands, Echo::Commands);
    let error = match (failure, script.is_expected_to_fail(has_feature)) {
        (Ok(None), false) | (Ok(Some(_)), true) => return Ok(Verdict::Passed),
        (Ok(Some(error)), false) | (Err(error), _) => error,
        (Ok(None), true) => {
            Diagnostic::error(format!("`{}` passes, despite its XFAIL", test.name()))
        }
    };
    terminal.show(&test, &error);
    Ok(Verdict::Failed)
}

/// The test's script, unless something is wrong with the test as a whole, which is then shown.
fn audited_script(test: &Source, terminal: Terminal) -> Option<Script> {
    let script = Script::parse(test.text()).map_err(|error| terminal.show(test, &error)).ok()?;
    let errors = check::audit(test, &script);
    errors.iter().for_each(|error| terminal.show(test, error));
    errors.is_empty().then_some(script)
}
