//! The command line of `graph-check`.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgGroup, Args, ColorChoice, CommandFactory, FromArgMatches, Parser, ValueEnum};
use regex::Regex;

use crate::base::Diagnostic;
use crate::check::{self, DEFAULT_PREFIX, DumpFilter, Options, Verbosity};
use crate::cli::{arguments, files, spellings};

const EXAMPLES: &str = "\
Directives: CHECK: CHECK-NEXT: -SAME: -EMPTY: -NOT: -DAG: -LABEL: -COUNT-n: CHECK{LITERAL}: COM:
Patterns:   text, {{regex}}, [[NAME:regex]], [[NAME]], [[#N:]], [[#N+1]], [[#%x,N]], [[#@LINE+1]]

Examples:
  graph-opt test.gir -p dce | graph-check test.gir
  graph-check --update test.gir
  graph-check --run test-files --filter dce

A comparison also takes the flags in FILECHECK_OPTS.";

/// Checks that a text matches the CHECK lines of a file, as LLVM's FileCheck does.
#[derive(Parser)]
#[command(name = "graph-check", version, after_help = EXAMPLES, group(ArgGroup::new("mode")))]
#[command(args_override_self = true)]
pub(super) struct Flags {
    /// The file with the directives; for --run, --update and --lint, tests and folders of tests
    #[arg(value_name = "FILE", required_unless_present = "dump_input")]
    pub files: Vec<PathBuf>,

    /// Run each test's RUN lines, as lit would
    #[arg(long, group = "mode")]
    pub run: bool,
    /// Rerun each test, and write or rewrite its generated directives
    #[arg(long, group = "mode")]
    pub update: bool,
    /// With --update, replace hand-written directives too
    #[arg(long, requires = "update")]
    pub overwrite: bool,
    /// With --run or --update, fail a test whose RUN lines take longer
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = arguments::seconds)]
    #[arg(requires = "mode", conflicts_with = "lint")]
    pub timeout: Duration,
    /// Fail a test that has no RUN line, or directives that no RUN line uses
    #[arg(long, group = "mode")]
    pub lint: bool,

    /// Check this file, not standard input
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    #[arg(conflicts_with = "mode")]
    pub input_file: PathBuf,
    /// Read directives with these prefixes, not CHECK
    #[arg(long, alias = "check-prefix", value_name = "A,B", value_delimiter = ',')]
    #[arg(value_parser = prefix, conflicts_with = "mode")]
    check_prefixes: Vec<String>,
    /// Ignore lines with these prefixes, not COM and RUN
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "COM,RUN")]
    #[arg(value_parser = prefix, hide_default_value = true, conflicts_with = "mode")]
    comment_prefixes: Vec<String>,
    /// Forbid a pattern wherever no directive matches
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true, conflicts_with = "mode")]
    implicit_check_not: Vec<String>,
    /// Define a variable; -D#N=1 defines a numeric one
    #[arg(short = 'D', value_name = "NAME=TEXT", value_parser = definition)]
    #[arg(conflicts_with = "mode")]
    definitions: Vec<(String, String)>,
    /// Make each pattern match a whole line
    #[arg(long, conflicts_with = "mode")]
    match_full_lines: bool,
    /// Tell one space from several, and from tabs
    #[arg(long, conflicts_with = "mode")]
    strict_whitespace: bool,
    /// Take ASCII letters in either case
    #[arg(long, conflicts_with = "mode")]
    ignore_case: bool,
    /// Let the matches of a -DAG group overlap
    #[arg(long, conflicts_with = "mode")]
    allow_deprecated_dag_overlap: bool,
    /// Forget variables at each label, except those named $NAME
    #[arg(long, conflicts_with = "mode")]
    enable_var_scope: bool,
    /// Accept an empty input
    #[arg(long, conflicts_with = "mode")]
    allow_empty: bool,
    /// Accept a prefix that no directive has
    #[arg(long, conflicts_with = "mode")]
    allow_unused_prefixes: bool,
    /// Show what each directive matched
    #[arg(short, long, alias = "v")]
    verbose: bool,
    /// As -v, and also show absent -NOT patterns and the matches that -DAG passes over
    #[arg(long = "vv")]
    very_verbose: bool,
    /// Colour messages: auto, always or never
    #[arg(long, value_name = "WHEN", default_value = "auto", hide_possible_values = true)]
    #[arg(hide_default_value = true, value_parser = color)]
    pub color: ColorChoice,

    /// How `--update` learns what a RUN line's checker is given.
    #[arg(long, hide = true)]
    pub record: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Dumping the input")]
    pub dump: DumpFlags,
    #[command(flatten, next_help_heading = "Running many tests")]
    pub suite: SuiteFlags,
}

/// Of several values, the one that shows the most counts, as in FileCheck.
#[derive(Args)]
pub(super) struct DumpFlags {
    /// When to show the input, with the matches marked
    #[arg(long, value_name = "WHEN", conflicts_with = "mode")]
    dump_input: Vec<Dump>,
    /// The lines to show [default: all with --dump-input=always, or else error]
    #[arg(long, value_name = "LINES", conflicts_with = "mode")]
    dump_input_filter: Vec<DumpFilter>,
    /// How many more to show on each side of those [default: 5]
    #[arg(long, value_name = "N", conflicts_with = "mode")]
    dump_input_context: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Dump {
    Help,
    Always,
    Fail,
    Never,
}

impl ValueEnum for DumpFilter {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::All, Self::Annotated, Self::AnnotationStarts, Self::ErrorStarts]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(clap::builder::PossibleValue::new(match self {
            Self::All => "all",
            Self::Annotated => "annotation-full",
            Self::AnnotationStarts => "annotation",
            Self::ErrorStarts => "error",
        }))
    }
}

impl DumpFlags {
    /// A mismatch comes with a diff, so there is no dump unless a flag speaks of one.
    pub fn when(&self) -> Dump {
        let is_shaped = !self.dump_input_filter.is_empty() || !self.dump_input_context.is_empty();
        let unsaid = if is_shaped { Dump::Fail } else { Dump::Never };
        self.dump_input.iter().copied().min().unwrap_or(unsaid)
    }

    pub fn filter(&self) -> DumpFilter {
        let unsaid =
            if self.when() == Dump::Always { DumpFilter::All } else { DumpFilter::ErrorStarts };
        self.dump_input_filter.iter().copied().min().unwrap_or(unsaid)
    }

    pub fn context(&self) -> usize {
        self.dump_input_context.iter().copied().max().unwrap_or(5)
    }
}

#[derive(Args)]
pub(super) struct SuiteFlags {
    /// Run this many tests at once [default: one for each core]
    #[arg(short = 'j', long, alias = "threads", value_name = "N", requires = "run")]
    pub workers: Option<NonZero<usize>>,
    /// Take only the tests whose names match
    #[arg(long, value_name = "REGEX", requires = "mode")]
    filter: Option<Regex>,
    /// Leave out the tests whose names match
    #[arg(long, value_name = "REGEX", requires = "mode")]
    filter_out: Option<Regex>,
    /// List the tests, and run none
    #[arg(long, requires = "mode")]
    pub show_tests: bool,
    /// Show the commands and output of every test, not just of failures
    #[arg(short = 'a', long, requires = "run")]
    pub show_all: bool,
    /// Print no line for a test that passes
    #[arg(short, long, requires = "run")]
    pub succinct: bool,
    /// As -s, and only name the failures
    #[arg(short, long, requires = "run")]
    pub quiet: bool,
}

impl SuiteFlags {
    pub fn selects(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|wanted| wanted.is_match(name))
            && !self.filter_out.as_ref().is_some_and(|unwanted| unwanted.is_match(name))
    }
}

/// A command line with the words of `FILECHECK_OPTS` put first, if there are any.
pub(super) fn with_environment(
    words: impl Iterator<Item = OsString>,
) -> Result<Vec<OsString>, Diagnostic> {
    let text = env::var_os("FILECHECK_OPTS").unwrap_or_default();
    let more = text.to_str().and_then(shlex::split);
    let more = more.ok_or_else(|| Diagnostic::error("cannot split `FILECHECK_OPTS` into words"))?;
    let mut words: Vec<OsString> = words.collect();
    let after_program = words.len().min(1);
    words.splice(after_program..after_program, more.into_iter().map(Into::into));
    Ok(words)
}

impl Flags {
    /// Reads a command line, which starts with the program.
    pub fn of_command(words: Vec<OsString>) -> Result<Self, Diagnostic> {
        let mut command = Self::command();
        command.build();
        let words = spellings::standardize(&command, &[], words.into_iter())?;
        let flags = command.try_get_matches_from(words).and_then(|it| Self::from_arg_matches(&it));
        flags.map_err(|error| {
            let text = error.to_string();
            Diagnostic::error(text.lines().next().unwrap_or("").trim_start_matches("error: "))
        })
    }

    /// Whether it takes tests, and not directives and an input.
    pub fn takes_tests(&self) -> bool {
        self.run || self.update || self.lint
    }

    /// Whether it compares standard input, and prints nothing if that passes.
    pub fn is_plain_check(&self) -> bool {
        !self.takes_tests()
            && self.record.is_none()
            && files::is_standard_stream(&self.input_file)
            && self.verbosity() <= Verbosity::Errors
            && self.dump.when() >= Dump::Fail
    }

    pub fn verbosity(&self) -> Verbosity {
        match (self.very_verbose, self.verbose, self.dump.when()) {
            (true, ..) => Verbosity::Searches,
            (_, true, _) => Verbosity::Matches,
            (.., Dump::Never) => Verbosity::Nothing,
            _ => Verbosity::Errors,
        }
    }

    pub fn check_file(&self) -> Result<&Path, Diagnostic> {
        let help = "name the text to check with `--input-file`";
        match &self.files[..] {
            [file] if !files::is_standard_stream(file) => Ok(file),
            [file] if !files::is_standard_stream(&self.input_file) => Ok(file),
            [] => Err(Diagnostic::error("name the file that holds the directives")),
            [_] => Err(Diagnostic::error("standard input cannot be both files").with_help(help)),
            _ => Err(Diagnostic::error("only one file can hold the directives").with_help(help)),
        }
    }

    pub fn options(&self) -> Result<Options, Diagnostic> {
        let mut prefixes = self.check_prefixes.clone();
        if prefixes.is_empty() {
            prefixes.push(DEFAULT_PREFIX.to_owned());
        }
        let mut seen = BTreeSet::new();
        if let Some(twice) =
            prefixes.iter().chain(&self.comment_prefixes).find(|&p| !seen.insert(p))
        {
            let message = format!("`{twice}` is among the check and comment prefixes twice");
            return Err(Diagnostic::error(message));
        }
        Ok(Options {
            prefixes,
            comment_prefixes: self.comment_prefixes.clone(),
            implicit_check_not: self.implicit_check_not.clone(),
            definitions: self.definitions.clone(),
            match_full_lines: self.match_full_lines,
            strict_whitespace: self.strict_whitespace,
            allow_empty: self.allow_empty,
            allow_unused_prefixes: self.allow_unused_prefixes,
            enable_var_scope: self.enable_var_scope,
            ignore_case: self.ignore_case,
            allow_deprecated_dag_overlap: self.allow_deprecated_dag_overlap,
        })
    }
}

fn prefix(text: &str) -> Result<String, &'static str> {
    check::is_prefix(text)
        .then(|| text.to_owned())
        .ok_or("a prefix is letters, digits, `-` and `_`")
}

/// FileCheck's `--color` is a boolean.
fn color(text: &str) -> Result<ColorChoice, String> {
    match spellings::truth(text) {
        Some(is_on) => Ok(if is_on { ColorChoice::Always } else { ColorChoice::Never }),
        None => ValueEnum::from_str(text, false),
    }
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if name.starts_with('#') || check::is_variable(name) => {
            Ok((name.to_owned(), value.to_owned()))
        }
        Some(_) => Err("a name is letters, digits and `_`, and starts with no digit"),
        None => Err("expected NAME=TEXT"),
    }
}
