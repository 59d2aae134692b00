//! The properties that hold for every program and every registered pass.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use super::{Mix, program, seeds};
use crate::base::{Severity, Table};
use crate::interp::{Baseline, Limits};
use crate::ir::{Module, OpKind};
use crate::passes::{ALL, Crash, Pipeline};
use crate::text::print_generic;

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };

fn parse(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn generic(module: &Module) -> String {
    let mut bytes = Vec::new();
    print_generic(module, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn printing_round_trips_in_both_forms() {
    for seed in seeds(500) {
        let module = program(seed, &Mix::EVERYTHING);
        let text = module.to_string();
        assert_eq!(parse(&text).to_string(), text, "seed {seed}");
        assert_eq!(parse(&generic(&module)).to_string(), text, "seed {seed}");
    }
}

#[test]
fn most_programs_run_and_every_op_appears() {
    const PROGRAMS: usize = 1500;
    let (mut missing, mut runnable) = (OpKind::ALL.to_vec(), 0);
    for seed in 0..PROGRAMS as u64 {
        let module = program(seed, &Mix::EVERYTHING);
        if Baseline::record_within(&module, seed, LIMITS).is_ok() {
            runnable += 1;
            module.walk_all().for_each(|op| missing.retain(|&kind| kind != module.kind(op)));
        }
    }
    assert_eq!(missing, []);
    assert!(runnable > PROGRAMS * 3 / 4, "only {runnable} of {PROGRAMS} run");
}

/// Runs each pass, checks all that it must keep, and notes those that did anything.
fn check_pipeline(
    seed: u64,
    original: &Module,
    baseline: &Baseline,
    passes: &str,
    fired: &mut BTreeSet<&'static str>,
) {
    let fail = |why: String| panic!("seed {seed}, -p '{passes}': {why}\n{original}");
    let mut module = original.clone();
    for step in Pipeline::parse(passes, ALL).unwrap().steps() {
        let report = match step.run_guarded(&mut module, true) {
            Ok(report) => report,
            Err(Crash::Panicked(message)) => fail(format!("{step} panicked: {message}")),
            Err(Crash::BrokeTheIr(errors)) => fail(format!("{step} broke the IR: {}", errors[0])),
        };
        let objected = report.has_failed() && step.pass().name().starts_with("verify-");
        if objected || !report.has_failed() && (report.changed || !report.comments.is_empty()) {
            fired.insert(step.pass().name());
        }
        if let Some(error) =
            report.diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error)
        {
            assert!(error.span.is_some(), "seed {seed}, -p '{passes}': {error} has no location");
            return;
        }
        if report.changed
            && let Err(difference) = baseline.compare(&module)
        {
            fail(format!("after {step}, {}", difference.message));
        }
    }
    let text = module.to_string();
    if text != original.source().text() && parse(&text).to_string() != text {
        fail("the result does not round-trip".to_owned());
    }
}

#[test]
fn every_pass_keeps_results_alone_and_in_random_pipelines() {
    let spellings: Vec<String> = ALL.iter().map(|pass| pass.example_spelling()).collect();
    let mut fired = BTreeSet::new();
    for seed in seeds(250) {
        let module = parse(&program(seed, &Mix::EVERYTHING).to_string());
        let Ok(baseline) = Baseline::record_within(&module, seed, LIMITS) else { continue };
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = || spellings[random.usize(..spellings.len())].as_str();
        let pipelines: Vec<String> = (0..3).map(|_| [(); 5].map(|()| draw()).join(",")).collect();
        for passes in spellings.iter().chain(&pipelines) {
            check_pipeline(seed, &module, &baseline, passes, &mut fired);
        }
    }
    let everything = Pipeline::parse(&spellings.join(","), ALL).unwrap();
    let idle: Vec<&str> = everything
        .steps()
        .iter()
        .map(|step| step.pass().name())
        .filter(|name| !fired.contains(name))
        .collect();
    assert!(idle.is_empty(), "no random program gave these passes anything to do: {idle:?}");
}

#[test]
fn passes_give_the_same_output_on_every_run() {
    for seed in seeds(40) {
        let text = program(seed, &Mix::EVERYTHING).to_string();
        for pass in ALL {
            let pipeline = Pipeline::parse(&pass.example_spelling(), ALL).unwrap();
            let run = || {
                let mut module = parse(&text);
                pipeline.run(&mut module).map(|_| module.to_string())
            };
            assert_eq!(run(), run(), "seed {seed}, {pipeline}");
        }
    }
}

/// The text with every value numbered in order of definition.
fn without_names(mut module: Module) -> String {
    let blank = module.intern_name("v");
    module.value_ids().for_each(|value| module.raw_set_name(value, blank));
    crate::rewrite::settle_names(&mut module, &Table::default());
    module.to_string()
}

fn valid_test_files() -> Vec<Module> {
    let mut pending = vec![
        concat!(env!("CARGO_MANIFEST_DIR"), "/test-files").into(),
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples").into(),
    ];
    let mut modules = Vec::new();
    while let Some(path) = pending.pop() {
        let path: std::path::PathBuf = path;
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path
            .extension()
            .is_some_and(|extension| extension == "gir" || extension == "mlir")
        {
            let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
            modules.extend(text.split("// -----").filter_map(|part| part.parse().ok()));
        }
    }
    modules
}

#[test]
#[ignore = "needs mlir-opt-22"]
fn programs_survive_a_trip_through_mlir_opt() {
    let mut modules = valid_test_files();
    assert!(modules.len() > 100, "only {} test files were found", modules.len());
    modules.extend(seeds(1000).map(|seed| program(seed, &Mix::EVERYTHING)));
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input
        .write_all(modules.iter().map(generic).collect::<Vec<_>>().join("// -----\n").as_bytes())
        .unwrap();
    let mut mlir_opt = Command::new("mlir-opt-22");
    mlir_opt
        .args(["--allow-unregistered-dialect", "--split-input-file"])
        .arg(input.path())
        .stderr(Stdio::inherit());
    let output = mlir_opt.output().expect("mlir-opt-22 is installed");
    assert!(output.status.success());
    let printed = String::from_utf8(output.stdout).unwrap();
    let parts: Vec<&str> = printed.split("\n// -----\n").collect();
    assert_eq!(parts.len(), modules.len());
    for (module, part) in modules.into_iter().zip(parts) {
        assert_eq!(without_names(parse(part)), without_names(module));
    }
}
