//! The logic of `graph-check`, `--verify-diagnostics` and the test suite: text in, verdicts out.
//!
//! [`check`] follows LLVM's FileCheck, but refuses checks that would pass without checking.
//! `docs/testing.md` lists the differences.

mod audit;
mod directive;
mod dump;
mod echo;
mod expectation;
mod expected;
mod generate;
mod input;
mod keyword;
mod layout;
mod lit;
mod matcher;
mod numeric;
mod pattern;
mod pattern_parser;
mod posix;
mod prefilter;
mod report;
mod search;
mod split;
#[cfg(test)]
mod tests;
mod trace;
mod typos;
mod update;
mod vacuous;
mod variables;

pub(crate) use audit::{audit, directive_in, is_for_tools, missing_run_line};
pub(crate) use dump::{DUMP_LEGEND, DumpFilter, DumpLine};
pub(crate) use expectation::ExpectationReader;
pub(crate) use expected::Expectations;
pub(crate) use generate::{SEPARATOR, TestPaths};
pub(crate) use lit::{
    Command, Features, PlainStage, Script, mentions_lit_keyword, plain_pipeline, quoted,
};
pub(crate) use report::Mismatch;
pub(crate) use split::split_parts;
pub(crate) use trace::{Mark, Verbosity};
pub(crate) use update::{Capture, Edit, add_checkers, apply, regenerate};

use self::input::{CheckedText, Form};
use self::trace::Trace;
use crate::base::{Diagnostic, Note, Source};

/// The prefix of directives when none is named.
pub(crate) const DEFAULT_PREFIX: &str = "CHECK";

/// The most mistakes or mismatches that one run reports.
const MOST_ERRORS: usize = 20;

/// What FileCheck's flags of the same names say.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub prefixes: Vec<String>,
    pub comment_prefixes: Vec<String>,
    pub implicit_check_not: Vec<String>,
    /// The two sides of each `-D`. The first starts with `#` for a number.
    pub definitions: Vec<(String, String)>,
    pub match_full_lines: bool,
    pub strict_whitespace: bool,
    pub allow_empty: bool,
    pub allow_unused_prefixes: bool,
    pub enable_var_scope: bool,
    pub ignore_case: bool,
    pub allow_deprecated_dag_overlap: bool,
}

impl Options {
    /// Whether the blanks around a pattern are part of it.
    fn keeps_margins(&self) -> bool {
        self.match_full_lines && self.strict_whitespace
    }

    fn form(&self) -> Form {
        Form { keeps_blanks: self.strict_whitespace, folds_case: self.ignore_case }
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
    let comparison = Comparison::new(checks, input, options, Verbosity::Nothing);
    let mismatches = comparison.map_err(Rejection::Malformed)?.mismatches;
    if mismatches.is_empty() { Ok(()) } else { Err(Rejection::Mismatched(mismatches)) }
}

/// A [`check`] that can also tell what each directive matched.
pub(crate) struct Comparison<'a> {
    pub mismatches: Vec<Mismatch>,
    input: CheckedText<'a>,
    trace: Trace,
}

impl<'a> Comparison<'a> {
    /// The errors are those of [`Rejection::Malformed`].
    pub fn new(
        checks: &Source,
        input: &'a Source,
        options: &Options,
        verbosity: Verbosity,
    ) -> Result<Self, Vec<Diagnostic>> {
        let directives = directive::parse(checks, options)?;
        let errors = vacuous::errors(&directives, input, options);
        if !errors.is_empty() {
            return Err(errors);
        }
        let (input, mut trace) = (CheckedText::new(input, options.form()), Trace::new(verbosity));
        let mismatches = matcher::run(&directives, &input, options, &mut trace);
        Ok(Self { mismatches, input, trace })
    }

    /// For all that went well, a remark on the check file and a note on the input.
    pub fn remarks(&self) -> impl Iterator<Item = (Diagnostic, Note)> {
        self.trace.remarks(&self.input)
    }

    pub fn dump(&self, filter: DumpFilter, context: usize) -> Vec<DumpLine> {
        dump::dump(&self.input.in_own_case(), &self.trace, filter, context)
    }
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
