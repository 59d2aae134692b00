//! The command line of `graph-check`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgGroup, ColorChoice, Parser};

use crate::base::Diagnostic;
use crate::check::{self, DEFAULT_PREFIX, Options};
use crate::cli::{arguments, files};

const EXAMPLES: &str = "\
Directives: CHECK: CHECK-NEXT: -SAME: -EMPTY: -NOT: -DAG: -LABEL: -COUNT-n: CHECK{LITERAL}: COM:
Patterns:   text, {{regex}}, [[NAME:regex]], [[NAME]], [[@LINE+1]]

Examples:
  graph-opt test.gir -p dce | graph-check test.gir
  graph-check --update test.gir";

/// Checks that a text matches the CHECK lines of a file, as LLVM's FileCheck does.
#[derive(Parser)]
#[command(name = "graph-check", version, after_help = EXAMPLES, group(ArgGroup::new("mode")))]
#[command(args_override_self = true)]
pub(super) struct Flags {
    /// The file with the directives; for --run, --update and --lint, any number of tests
    #[arg(value_name = "FILE", required = true)]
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
    /// Define a variable
    #[arg(short = 'D', value_name = "NAME=TEXT", value_parser = definition)]
    #[arg(conflicts_with = "mode")]
    definitions: Vec<(String, String)>,
    /// Make each pattern match a whole line
    #[arg(long, conflicts_with = "mode")]
    match_full_lines: bool,
    /// Tell one space from several, and from tabs
    #[arg(long, conflicts_with = "mode")]
    strict_whitespace: bool,
    /// Forget variables at each label, except those named $NAME
    #[arg(long, conflicts_with = "mode")]
    enable_var_scope: bool,
    /// Accept an empty input
    #[arg(long, conflicts_with = "mode")]
    allow_empty: bool,
    /// Accept a prefix that no directive has
    #[arg(long, conflicts_with = "mode")]
    allow_unused_prefixes: bool,
    /// Colour messages: auto, always or never
    #[arg(long, value_name = "WHEN", default_value = "auto", hide_possible_values = true)]
    #[arg(hide_default_value = true)]
    pub color: ColorChoice,

    /// How `--update` learns what a RUN line's checker is given.
    #[arg(long, hide = true)]
    pub record: Option<PathBuf>,
    /// Accepted for FileCheck's sake: it changes no verdict.
    #[arg(long, hide = true, value_parser = ["always", "fail", "never"])]
    dump_input: Option<String>,
}

impl Flags {
    pub fn check_file(&self) -> Result<&Path, Diagnostic> {
        let help = "name the text to check with `--input-file`";
        match &self.files[..] {
            [file] if !files::is_standard_stream(file) => Ok(file),
            [file] if !files::is_standard_stream(&self.input_file) => Ok(file),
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
        })
    }
}

fn prefix(text: &str) -> Result<String, &'static str> {
    check::is_prefix(text)
        .then(|| text.to_owned())
        .ok_or("a prefix is letters, digits, `-` and `_`")
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        _ if text.starts_with('#') => Err("numeric variables are not supported"),
        Some((name, value)) if check::is_variable(name) => Ok((name.to_owned(), value.to_owned())),
        Some(_) => Err("a name is letters, digits and `_`, and starts with no digit"),
        None => Err("expected NAME=TEXT"),
    }
}
