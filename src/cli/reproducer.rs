//! The comments that make a program a lit test of some passes.

use crate::base::Target;
use crate::check::{mentions_lit_keyword, quoted};
use crate::passes::Step;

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
