//! The comments that make a program a lit test of some passes.

use std::sync::Arc;

use crate::base::Target;
use crate::check::{mentions_lit_keyword, quoted};
use crate::passes::Step;
use crate::rules::Rule;
use crate::text::bare_text;

/// `TOOL %s -p PASSES FLAGS...`, with each word safe from the shell and from lit's substitutions.
pub(super) fn command(tool: &str, steps: &[Step], flags: &[String]) -> String {
    let word = |text: &str| quoted(text).replace('%', "%%").replace(['\n', '\r'], " ");
    let passes = steps.iter().map(Step::to_string).collect::<Vec<_>>().join(",");
    let target =
        steps.first().map(|step| step.target).filter(|target| *target != Target::default());
    let target = target.map(|target| format!("--target={target}"));
    let flags: String = target.iter().chain(flags).map(|flag| format!(" {}", word(flag))).collect();
    format!("{} %s -p {}{flags}", word(tool), word(&passes))
}

/// A RUN line, and then `comments`. lit would obey a `RUN:` even inside one of the program's
/// strings, so then it is told where to stop reading.
pub(super) fn header(command: &str, comments: &str, program: &str) -> String {
    let needs_end = mentions_lit_keyword(comments) || mentions_lit_keyword(program);
    format!("// RUN: {command}\n{}{comments}\n", if needs_end { "// END.\n" } else { "" })
}

/// The rules that some passes apply, to stand in their test. `own` are those of the program.
pub(super) fn rules(steps: &[Step], own: &[Arc<Rule>]) -> String {
    let Some(step) = steps.iter().find(|step| step.applies_rules()) else { return String::new() };
    own.iter().chain(&step.rules).map(|rule| format!("{}\n\n", bare_text(rule))).collect()
}
