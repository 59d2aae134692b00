//! Times whole processes on generated programs, beside their peers. `cargo bench` runs the
//! comparisons with mlir-opt; `cargo bench -- NAME...` runs the suites in [`SUITES`].

mod measure;
mod peers;
mod programs;
mod scaling;

use std::error::Error;

use measure::Bench;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type Suite = fn(&Bench) -> Outcome;

const SUITES: &[(&str, Suite)] = &[
    ("mlir-opt", peers::against_mlir_opt),
    ("onnx", peers::against_onnxslim),
    ("passes", scaling::costly_passes),
    ("scaling", scaling::every_pass),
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
    let bench = Bench::new()?;
    for name in names {
        let known = SUITES.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let (_, suite) = SUITES
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or(format!("no suite `{name}`; there are {known}"))?;
        suite(&bench)?;
    }
    Ok(())
}
