//! Times whole processes on generated programs, beside their peers. `cargo bench` runs the
//! comparisons with mlir-opt; `cargo bench -- NAME...` runs the suites in [`SUITES`].

mod editing;
mod interpreter;
mod measure;
mod peers;
mod programs;
mod rules;
mod scaling;
mod suites;

use std::error::Error;

use measure::Bench;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Suite = fn(&Bench) -> Outcome;

/// They run in this order. A child's peak memory is never reported as less than this process's own,
/// so the suite that takes much memory to generate comes last.
const SUITES: &[(&str, Suite)] = &[
    ("mlir-opt", peers::against_mlir_opt),
    ("onnx", peers::against_onnxslim),
    ("interpreter", interpreter::against_onnxruntime),
    ("lit", suites::against_lit),
    ("lsp", editing::against_mlir_lsp_server),
    ("passes", scaling::costly_passes),
    ("rules", rules::testing_and_applying),
    ("scaling", scaling::every_pass),
    ("pipelines", scaling::pipelined_loops),
    ("ten-million", scaling::ten_million),
];

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, but without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let mut names: Vec<&str> =
        arguments.iter().map(String::as_str).filter(|name| *name != "--bench").collect();
    names.extend(names.is_empty().then_some("mlir-opt"));
    if let Some(name) = names.iter().find(|name| SUITES.iter().all(|(known, _)| known != *name)) {
        let known = SUITES.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        return Err(format!("no suite `{name}`; there are {known}").into());
    }
    let bench = Bench::new()?;
    SUITES.iter().filter(|(name, _)| names.contains(name)).try_for_each(|(_, suite)| suite(&bench))
}
