//! The command line of `graph-reduce`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, ColorChoice, Parser};

use crate::base::Diagnostic;
use crate::cli::arguments::seconds;
use crate::cli::input::InputFlags;
use crate::cli::rule_files::RuleFlags;

const EXAMPLES: &str = "\
Examples:
  graph-reduce model.gir --test 'grep -q erf'
  graph-reduce model.gir -p cse,inplace --miscompile -o test.gir
  graph-reduce model.gir -p infer-stages --error 'earlier stage'";

/// Shrinks a tensor graph for as long as it fails in the same way.
#[derive(Parser)]
#[command(name = "graph-reduce", version, after_help = EXAMPLES)]
#[command(override_usage = "graph-reduce FILE --test SCRIPT [OPTIONS]\n       graph-reduce FILE \
                            -p PASS,... (--error TEXT | --miscompile) [OPTIONS]")]
#[command(group = ArgGroup::new("goal").args(["test", "error", "miscompile"]))]
pub(super) struct Flags {
    /// The program; `-` is standard input
    #[arg(default_value = "-", hide_default_value = true)]
    pub file: PathBuf,
    /// A script or command that is given a path, and exits with 0 if it is still interesting
    #[arg(long, value_name = "SCRIPT", conflicts_with = "pass")]
    pub test: Option<OsString>,
    /// An argument for the script, ahead of the path; may repeat
    #[arg(long, value_name = "ARG", requires = "test", allow_hyphen_values = true)]
    pub test_arg: Vec<OsString>,
    /// Passes to run, as for graph-opt
    #[arg(short, long, value_name = "LIST", aliases = ["passes", "pass-pipeline"])]
    pub pass: Vec<String>,
    #[command(flatten)]
    pub rules: RuleFlags,
    /// The machine that the passes assume, as for graph-opt
    #[arg(long, value_name = "NAME,KEY=VALUE", default_value = "gc200")]
    pub target: String,
    /// Keep a pass's error, panic or invalid IR, whose message holds TEXT
    #[arg(long, value_name = "TEXT", requires = "pass")]
    pub error: Option<String>,
    /// Keep a pass changing the program's results
    #[arg(long, requires = "pass")]
    pub miscompile: bool,
    /// Seeds the inputs of --miscompile
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Replace FILE with the result, instead of printing it
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    pub output: PathBuf,
    /// Give up on a test after this long [default: by how long the original takes]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The program that the result's RUN line calls
    #[arg(long, value_name = "NAME", default_value = "graph-opt")]
    pub tool: String,
    #[command(flatten)]
    pub input: InputFlags,
    /// Show no progress and no summary
    #[arg(short, long)]
    pub quiet: bool,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

impl Flags {
    /// clap could require one of the three, but would then want it even with `--completions`.
    pub fn check_goal(&self) -> Result<(), Diagnostic> {
        if self.test.is_some() || self.error.is_some() || self.miscompile {
            return Ok(());
        }
        let help = "give `--test SCRIPT`, or `-p PASSES` with `--error TEXT` or `--miscompile`";
        Err(Diagnostic::error("nothing says which failure to keep").with_help(help))
    }
}
