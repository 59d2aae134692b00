//! `graph-run`: execute a program.

mod inputs;
mod outputs;
mod targets;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ColorChoice, Parser};
use rustc_hash::FxHashSet;

use super::given::Given;
use super::input::{Input, InputFlags};
use super::terminal::Terminal;
use super::{Failure, arguments, exit_code, progress};
use crate::base::{Diagnostic, did_you_mean};
use crate::interp::{Interpreter, Limit, Limits, Order};
use crate::ir::{FuncId, Module};
use crate::onnx;

/// Runs a tensor graph (.gir or .onnx) and prints its results.
#[derive(Parser)]
#[command(name = "graph-run", version)]
#[command(after_help = "Example: graph-run model.gir --input x='dense<[1, 2]>' --input w=@w.npy")]
struct Flags {
    /// The program; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The function to run
    #[arg(long, value_name = "NAME", default_value = "main")]
    entry: String,
    /// An argument or a stream's next item: x='dense<[1, 2]>' or x=@x.npy
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = Given::parse)]
    inputs: Vec<Given>,
    /// Seeds the inputs that are not given
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run stage by stage, and pipelined loops in cycle order
    #[arg(long)]
    overlap: bool,
    /// Also save each result there, as result0.npy and so on
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Stop after running this many ops
    #[arg(long, value_name = "N", default_value_t = Limits::default().steps)]
    max_steps: u64,
    /// Stop if live tensors pass this size, in bytes or with K, M or G
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = byte_count)]
    max_memory: usize,
    #[command(flatten)]
    input: InputFlags,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

/// Runs `graph-run` on the process's arguments.
pub fn main() -> ExitCode {
    arguments::with_flags(&[], |flags| exit_code(run(flags)))
}

fn run(flags: &Flags) -> Result<(), Failure> {
    let terminal = Terminal::new(flags.color);
    let input = Input::open_to_run(&flags.file, &flags.input, terminal)?;
    let fail = |errors: &[Diagnostic]| terminal.fail_in(input.source(), errors);
    let mut module = input.load().map_err(|errors| fail(&errors))?;
    execute(flags, &input, &mut module).map_err(|error| fail(&[error]))
}

fn execute(flags: &Flags, input: &Input, module: &mut Module) -> Result<(), Diagnostic> {
    let entry = find_entry(module, flags.entry.trim_start_matches('@'))?;
    let limits = Limits { steps: flags.max_steps, memory: flags.max_memory };
    let feed = inputs::feed(module, entry, &flags.inputs, flags.seed, limits.memory)?;
    let given: FxHashSet<_> = feed.arguments.keys().map(|&(argument, _)| argument).collect();
    onnx::prepare_to_run(module, entry, |argument| given.contains(&argument))?;
    let order = if flags.overlap { Order::Overlapped } else { Order::Sequential };
    let run = || Interpreter::new(module).run(entry, &feed, limits, order);
    let run = progress::during("running", run).map_err(|stop| match stop.limit {
        Some(Limit::Steps) => stop.error.with_help("`--max-steps` allows more"),
        Some(Limit::Memory) => stop.error.with_help("`--max-memory` allows more"),
        Some(Limit::SystemMemory) | None => stop.error,
    })?;
    if let Some(folder) = &flags.output_dir {
        outputs::save(input, module, &run.outputs, folder)?;
    }
    outputs::print(module, &run.outputs)
}

fn find_entry(module: &Module, name: &str) -> Result<FuncId, Diagnostic> {
    module.function_named(name).ok_or_else(|| {
        let entries = || {
            module
                .functions()
                .filter(|&function| !module.is_private(function))
                .map(|entry| module.function_name(entry))
        };
        let error = Diagnostic::error(format!(
            "there is no function `@{name}`{}",
            did_you_mean("@", name, entries())
        ));
        match entries().next() {
            Some(entry) => error.with_help(format!("choose an entry, as in `--entry {entry}`")),
            None => error,
        }
    })
}

fn byte_count(text: &str) -> Result<usize, String> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_uppercase().trim_end_matches("IB").trim_end_matches('B') {
        "" => Some(0),
        "K" => Some(10),
        "M" => Some(20),
        "G" => Some(30),
        _ => None,
    };
    let bytes = digits
        .parse::<usize>()
        .ok()
        .zip(shift)
        .map(|(count, shift)| count.saturating_mul(1 << shift));
    bytes.ok_or_else(|| "expected a size such as 1000000, 512M or 4G".to_owned())
}
