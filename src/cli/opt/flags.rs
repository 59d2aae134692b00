//! The command line of `graph-opt`.

use std::fmt::Write;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{ColorChoice, Parser};

use crate::base::Diagnostic;
use crate::check::quoted;
use crate::cli::document::Format;
use crate::cli::input::{Input, InputFlags};
use crate::cli::rule_files::RuleFlags;
use crate::cli::terminal::Terminal;
use crate::cli::{arguments, files};
use crate::passes::{Pass, Pipeline, Step};
use crate::text::{DEFAULT_ERROR_LIMIT, ShownLocations};

/// Written by hand, so that it fits a screen of 24 by 80. A test checks that it names every flag.
const HELP: &str = "\
Parses a tensor graph (.gir or .onnx), runs passes on it, and prints the result.
Usage:    graph-opt [FILE|-] [-p PASS,...] [-o FILE] [OPTIONS]
Example:  graph-opt model.gir -p 'unroll-loops{max-trips=4},cse,dce' -o out.gir
  -p, --pass LIST        Passes to run: name,name{key=value ...}; or --name
  -o, --output FILE      Replace FILE on success, instead of printing
  --emit FORMAT          gir, generic (MLIR), onnx, dot, overview or timeline
  --target NAME,KEY=N    gc200 or bow, with another memory, flops or link
  --dim NAME=SIZE        Bind a size of an ONNX model; also --bind and --type
  --data-dir DIR         Let `file` constants be read from DIR too
  --print-debuginfo      Print where each op came from, as `loc(...)`
  --rules FILE           Rules for the pass `rewrite`
  --list-passes          Show the passes and their options
Testing:
  --split-input-file     Treat each part between `// -----` lines as a file
  --verify-diagnostics   Check diagnostics against `expected-error` comments
  --verify-equivalence   Check by running that no pass changes a result (--seed)
Looking inside, on standard error:
  --print-ir-diff        What each pass changed
  --print-ir-before PASS, --print-ir-after PASS, --print-ir-before-all,
  --print-ir-after-all, --print-ir-after-change, --print-ir-after-failure
  --remarks              Why passes declined; also --statistics and --timing
Others: --verify-roundtrip, --color WHEN, --error-limit N, --crash-file FILE,
  --completions SHELL, -h, --help, -V, --version. MLIR's spellings work too.
";

#[derive(Parser)]
#[command(name = "graph-opt", version, override_help = HELP)]
#[command(override_usage = "graph-opt [FILE|-] [-p PASS,...] [-o FILE] [OPTIONS]")]
pub(super) struct Flags {
    /// The input; `-` is standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,
    #[command(flatten)]
    pub input: InputFlags,

    /// Passes to run
    #[arg(short, long, value_name = "LIST", aliases = ["passes", "pass-pipeline"])]
    pass: Vec<String>,
    #[command(flatten)]
    pub rules: RuleFlags,
    /// The machine that passes and pictures assume
    #[arg(long, value_name = "NAME,KEY=VALUE", default_value = "gc200")]
    pub target: String,
    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// What to write
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Format>,
    /// Print where each op came from
    #[arg(long, alias = "mlir-print-debuginfo")]
    print_debuginfo: bool,
    /// Show the passes and their options
    #[arg(long)]
    pub list_passes: bool,

    /// Treat each part between `// -----` lines as a file
    #[arg(long)]
    pub split_input_file: bool,
    /// Check diagnostics against `expected-error` comments
    #[arg(long)]
    pub verify_diagnostics: bool,
    /// Check by running that no pass changes a result
    #[arg(long)]
    pub verify_equivalence: bool,
    /// Check that the input and the output read back from their text
    #[arg(long)]
    pub verify_roundtrip: bool,
    /// Seeds the inputs of --verify-equivalence
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Show what each pass changed
    #[arg(long, alias = "mlir-print-ir-diff")]
    pub print_ir_diff: bool,
    /// Show the IR before each pass
    #[arg(long, alias = "mlir-print-ir-before-all")]
    print_ir_before_all: bool,
    /// Show the IR after each pass
    #[arg(long, alias = "mlir-print-ir-after-all")]
    print_ir_after_all: bool,
    /// Show the IR before a pass
    #[arg(long, value_name = "PASS", value_delimiter = ',', alias = "mlir-print-ir-before")]
    print_ir_before: Vec<String>,
    /// Show the IR after a pass
    #[arg(long, value_name = "PASS", value_delimiter = ',', alias = "mlir-print-ir-after")]
    print_ir_after: Vec<String>,
    /// Show the IR after a pass only if that changed it
    #[arg(long, alias = "mlir-print-ir-after-change")]
    print_ir_after_change: bool,
    /// Show the IR after a pass that fails
    #[arg(long, alias = "mlir-print-ir-after-failure")]
    pub print_ir_after_failure: bool,
    /// Show why passes declined
    #[arg(long)]
    pub remarks: bool,
    /// Show what passes counted
    #[arg(long, aliases = ["mlir-pass-statistics", "mlir-statistics", "pass-statistics", "stats"])]
    pub statistics: bool,
    /// Show how long each step took
    #[arg(long, alias = "mlir-timing")]
    pub timing: bool,

    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    /// How many errors to show; 0 shows all
    #[arg(long, value_name = "N")]
    error_limit: Option<usize>,
    /// Where to save the input of a pass that crashes
    #[arg(long, value_name = "FILE", alias = "mlir-pass-pipeline-crash-reproducer")]
    pub crash_file: Option<PathBuf>,

    #[arg(long, hide = true)]
    mlir_print_op_generic: bool,
    /// Flags that RUN lines written for mlir-opt often have, and that ask for what is always so
    #[arg(long, hide = true, aliases = ["mlir-disable-threading", "mlir-print-ir-module-scope"])]
    allow_unregistered_dialect: bool,
    /// Only a location that is very long gets an alias, with or without this
    #[arg(long, hide = true)]
    mlir_print_local_scope: bool,
    /// Passes rely on verified input, so even `false` changes nothing
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    #[arg(value_name = "BOOL", value_parser = BoolishValueParser::new())]
    verify_each: Option<bool>,
}

impl Flags {
    pub fn format(&self, input: &Input) -> Format {
        let as_in_mlir = self.mlir_print_op_generic.then_some(Format::Generic);
        self.emit.or(as_in_mlir).unwrap_or_else(|| Format::for_output(&self.output, input))
    }

    pub fn locations(&self) -> ShownLocations {
        if self.print_debuginfo { ShownLocations::All } else { ShownLocations::None }
    }

    pub fn error_limit(&self) -> usize {
        match self.error_limit {
            None if !self.verify_diagnostics => DEFAULT_ERROR_LIMIT,
            None | Some(0) => usize::MAX,
            Some(limit) => limit,
        }
    }

    pub fn pipeline(&self, known: &[&'static Pass]) -> Result<Pipeline, Diagnostic> {
        for name in self.print_ir_before.iter().chain(&self.print_ir_after) {
            Pass::find(name, known)?;
        }
        arguments::pipeline(&self.pass, known)
    }

    pub fn prints_before(&self, step: &Step) -> bool {
        self.print_ir_before_all || step.starts_any_of(&self.print_ir_before)
    }

    /// `--print-ir-after-change` narrows the passes that are named, or all if none is.
    pub fn prints_after(&self, step: &Step, has_changed: bool) -> bool {
        let is_named = self.print_ir_after_all || step.ends_any_of(&self.print_ir_after);
        match self.print_ir_after_change {
            true => has_changed && (is_named || self.print_ir_after.is_empty()),
            false => is_named,
        }
    }

    /// Warns of flags that are valid, but will not do what they seem to ask for.
    pub fn warn_of_mistakes(&self, pipeline: &Pipeline, terminal: Terminal) {
        for (when, names) in [("before", &self.print_ir_before), ("after", &self.print_ir_after)] {
            for name in names {
                let is_it = |step: &Step| step.starts_any_of(std::slice::from_ref(name));
                if !pipeline.steps().iter().any(is_it) {
                    let message =
                        format!("`--print-ir-{when} {name}` has no effect: that pass does not run");
                    terminal.warn(&message, &format!("add `-p {name}`"));
                }
            }
        }
        let extension = files::extension(&self.output);
        if self.emit.is_none() && ["svg", "png", "pdf", "jpg", "jpeg"].contains(&&*extension) {
            let path = self.output.display().to_string();
            let command = format!("--emit=dot | dot -T{extension} -o {}", quoted(&path));
            let help = format!("to draw the graph, end the command with `{command}`");
            terminal.warn(&format!("`{path}` will hold text, not a picture"), &help);
        }
    }
}

/// What `--list-passes` prints.
pub(super) fn pass_list(known: &[&Pass]) -> String {
    let width = known.iter().map(|pass| pass.name.len()).max().unwrap_or(0) + 2;
    let mut list = String::new();
    for pass in known {
        let _ = writeln!(list, "{:width$}{}", pass.name, pass.summary);
        for option in pass.options {
            let note = option.presence.note();
            let setting = format!("  {}={}", option.name, option.example);
            let _ = writeln!(list, "{setting:width$}  {} ({note})", option.help);
        }
    }
    list
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_help_names_every_flag_and_fits_a_screen() {
        for flag in Flags::command().get_arguments().filter(|flag| !flag.is_hide_set()) {
            assert!(
                flag.get_long().is_none_or(|name| HELP.contains(&format!("--{name}"))),
                "{flag:?}"
            );
        }
        assert!(HELP.lines().count() < 24 && HELP.lines().all(|line| line.len() <= 80));
    }
}
