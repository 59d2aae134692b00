//! The properties that hold for every program.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Mix, program, seeds};
use crate::base::Table;
use crate::interp::{Baseline, Limits};
use crate::ir::{Located, Location, Module, OpId, OpKind};
use crate::text::{ShownLocations, check_round_trip, in_memory, print_generic};

pub(super) const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };

pub(super) fn parse(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn generic(module: &Module) -> String {
    in_memory(|sink| print_generic(module, ShownLocations::None, sink))
}

#[test]
fn printing_round_trips_in_both_forms() {
    for seed in seeds(500) {
        let module = program(seed, &Mix::EVERYTHING);
        let text = module.to_string();
        assert_eq!(parse(&text).to_string(), text, "seed {seed}");
        assert_eq!(parse(&generic(&module)).to_string(), text, "seed {seed}");
        assert_eq!(check_round_trip(&with_locations(module)), Ok(()), "seed {seed}");
    }
}

/// A tab before each `=` keeps the lexer from joining tokens, and moves nothing.
#[test]
fn joined_tokens_give_the_same_program_and_the_same_errors() {
    let outcome = |text: String| match Module::parse(crate::Source::new("random", text)) {
        Ok(module) => Ok(module.to_string()),
        Err(errors) => Err(Vec::from_iter(errors.into_iter().map(|it| (it.message, it.span)))),
    };
    for seed in seeds(100) {
        let (whole, mut random) =
            (program(seed, &Mix::EVERYTHING).to_string(), fastrand::Rng::with_seed(seed));
        let marks = Vec::from_iter(whole.match_indices(['(', ',', ')', ':', '\n']).map(|it| it.0));
        for _ in 0..10 {
            let (mut text, at) = (whole.clone(), marks[random.usize(..marks.len())]);
            let slip = ["", " ", " ", ",", ", ", "(", ")", " : ", " = ", "%", "#1", "\n", "{", "t"];
            text.replace_range(at..at + random.usize(..2), slip[random.usize(..slip.len())]);
            assert_eq!(outcome(text.replace(" = ", "\t= ")), outcome(text.clone()), "{text}");
        }
    }
}

/// Each op gets a location of its own.
pub(super) fn with_locations(mut module: Module) -> Module {
    let ops: Vec<OpId> = module.walk_all().collect();
    module.rewrite(|rewriter| {
        for (index, op) in ops.into_iter().enumerate() {
            rewriter.set_location(Located::Op(op), Location::named(&format!("op {index}")));
        }
    });
    module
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
    let modules: Vec<Module> = modules.into_iter().map(with_locations).collect();
    let print = |module| in_memory(|sink| print_generic(module, ShownLocations::All, sink));
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input
        .write_all(modules.iter().map(print).collect::<Vec<_>>().join("// -----\n").as_bytes())
        .unwrap();
    let [generic, located] = ["--mlir-print-op-generic", "--mlir-print-debuginfo"];
    for flags in [
        &[][..],
        &[generic, "--mlir-print-elementsattrs-with-hex-if-larger=1"],
        &[located, "--mlir-print-local-scope"],
        &[generic, located],
    ] {
        let mut mlir_opt = Command::new("mlir-opt-22");
        mlir_opt.args(["--allow-unregistered-dialect", "--split-input-file"]).args(flags);
        let output = mlir_opt.arg(input.path()).stderr(Stdio::inherit()).output();
        let output = output.expect("mlir-opt-22 is installed");
        assert!(output.status.success());
        let printed = String::from_utf8(output.stdout).unwrap();
        let parts: Vec<&str> = printed.split("\n// -----\n").collect();
        assert_eq!(parts.len(), modules.len());
        for (module, part) in modules.iter().zip(parts) {
            let again = parse(part);
            if flags.contains(&located) {
                assert_eq!(locations(&again), locations(module));
            }
            assert_eq!(without_names(again), without_names(module.clone()));
        }
    }
}

fn locations(module: &Module) -> Vec<Option<String>> {
    module.walk_all().map(|op| module.location(op)).collect()
}
