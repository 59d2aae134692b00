//! The logic of `graph-check`, `--verify-diagnostics` and the test suite: text in, verdicts out.
//!
//! [`check`] follows LLVM's FileCheck, but refuses checks that would pass without checking.
//! `docs/testing.md` lists the differences.

mod audit;
mod checker;
mod directive;
mod expectation;
mod expected;
mod generate;
mod input;
mod keyword;
mod layout;
mod matcher;
mod pattern;
mod posix;
mod prefilter;
mod report;
mod script;
mod search;
mod shell;
#[cfg(test)]
mod tests;
mod typos;
mod update;
mod vacuous;

pub(crate) use audit::{audit, is_for_tools, missing_run_line};
pub(crate) use expectation::ExpectationReader;
pub(crate) use expected::Expectations;
pub(crate) use generate::{SEPARATOR, TestPaths};
pub(crate) use report::Mismatch;
pub(crate) use script::{Command, Script, mentions_lit_keyword};
pub(crate) use shell::quoted;
pub(crate) use update::{Capture, Edit, add_checkers, apply, regenerate};

use crate::base::{Diagnostic, Source};

/// The prefix of directives when none is named.
pub(crate) const DEFAULT_PREFIX: &str = "CHECK";

/// The most mistakes or mismatches that one run reports.
const MOST_ERRORS: usize = 20;

/// What FileCheck's flags of the same names say.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub prefixes: Vec<String>,
    pub comment_prefixes: Vec<String>,
    pub implicit_check_not: Vec<String>,
    pub definitions: Vec<(String, String)>,
    pub match_full_lines: bool,
    pub strict_whitespace: bool,
    pub allow_empty: bool,
    pub allow_unused_prefixes: bool,
    pub enable_var_scope: bool,
}

impl Options {
    /// Whether the blanks around a pattern are part of it.
    fn keeps_margins(&self) -> bool {
        self.match_full_lines && self.strict_whitespace
    }
}

/// Why a check did not pass.
#[derive(Debug)]
pub(crate) enum Rejection {
    /// Nothing was compared. The diagnostics point into the check file.
    Malformed(Vec<Diagnostic>),
    /// The input is not what the directives describe.
    Mismatched(Vec<Mismatch>),
}

/// Compares `input` with the directives in `checks`.
pub(crate) fn check(checks: &Source, input: &Source, options: &Options) -> Result<(), Rejection> {
    let directives = directive::parse(checks, options).map_err(Rejection::Malformed)?;
    let errors = vacuous::errors(&directives, input, options);
    if !errors.is_empty() {
        return Err(Rejection::Malformed(errors));
    }
    let input = input::CheckedText::new(input, options.strict_whitespace);
    let mismatches = matcher::run(&directives, &input, options);
    if mismatches.is_empty() { Ok(()) } else { Err(Rejection::Mismatched(mismatches)) }
}

/// Whether a name can be a prefix of directives.
pub(crate) fn is_prefix(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(keyword::is_word_byte)
}

/// Whether a name can be that of a variable.
pub(crate) fn is_variable(name: &str) -> bool {
    let name = name.strip_prefix('$').unwrap_or(name);
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
