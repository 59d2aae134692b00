//! What the fuzz targets run. It exists only in their builds, and is no part of the API.

use std::hash::BuildHasher;

use crate::base::{Diagnostic, Source, Target};
use crate::check::{
    Comparison, DumpFilter, ExpectationReader, Expectations, Features, Options, Script, Verbosity,
    audit, plain_pipeline, split_parts,
};
use crate::interp::{Baseline, Limits};
use crate::ir::{ElemType, Module, Type};
use crate::passes::{ALL, PassManager, Pipeline, Relation};
use crate::text::check_round_trip;

fn source(bytes: &[u8]) -> Source {
    Source::from_bytes("fuzz", bytes.to_vec())
}

fn points_into(source: &Source, error: &Diagnostic) -> bool {
    error.span.is_none_or(|span| source.text().get(span.range()).is_some())
}

fn parse(bytes: &[u8]) -> Option<Module> {
    let source = source(bytes);
    let located = |errors: &Vec<Diagnostic>| {
        assert!(errors[0].span.is_some(), "{} has no location", errors[0]);
        assert!(errors.iter().all(|error| points_into(&source, error)));
    };
    Module::parse(Source::new(source.name(), source.text())).inspect_err(located).ok()
}

fn assert_round_trip(module: &Module) {
    assert_eq!(check_round_trip(module), Ok(()));
}

/// Runs a few passes that the input chooses, and checks that they keep its results.
fn run_passes(mut module: Module, bytes: &[u8]) {
    let mut random = fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one(bytes));
    let passes = [(); 3].map(|()| ALL[random.usize(..ALL.len())].example_spelling()).join(",");
    let limits = Limits { steps: 2000, memory: 1 << 16 };
    let baseline = (module.replicas() <= 8)
        .then(|| Baseline::record_within(&module, 0, limits).ok())
        .flatten();
    let mut manager = PassManager::new(true);
    for step in Pipeline::parse(&passes, ALL).expect("the examples parse").steps() {
        let broke = |errors: Vec<_>| panic!("-p '{passes}': {step} broke the IR: {}", errors[0]);
        let report = manager.run(step, &mut module).unwrap_or_else(broke);
        // The baseline holds only for passes that keep the interface and the sequential run.
        if report.has_failed()
            || !matches!(report.relation, Relation::Same | Relation::MayRemoveHazards)
        {
            return;
        }
        if let Some(Err(difference)) = baseline.as_ref().map(|baseline| baseline.compare(&module)) {
            assert!(
                difference.message.contains("out of memory"),
                "-p '{passes}': {step}: {difference}"
            );
        }
    }
    assert_round_trip(&module);
    let _ = crate::onnx::export(&module);
}

/// Text in either form.
pub fn text(bytes: &[u8]) {
    if let Some(module) = parse(bytes) {
        assert_round_trip(&module);
        run_passes(module, bytes);
    }
}

/// Rules, which are tested and then applied to the functions beside them.
pub fn rules(bytes: &[u8]) {
    if let Some(mut module) = parse(bytes).filter(|module| module.rules().len() <= 4) {
        let rewrite = Pipeline::parse("rewrite", ALL).expect("it is built in");
        let report = PassManager::new(true).run(&rewrite.steps()[0], &mut module);
        if !report.expect("the IR stays valid").has_failed() {
            assert_round_trip(&module);
        }
    }
}

/// Any text, for the formatter.
pub fn format(bytes: &[u8]) {
    crate::format::assert_sound(bytes);
}

/// What flags take: a `.npy` file, a `--target` and a list of passes.
pub fn arguments(bytes: &[u8]) {
    for (elem, shape) in [(ElemType::F32, &[2, 3][..]), (ElemType::I1, &[2]), (ElemType::I64, &[])]
    {
        let ty = Type::new(elem, shape).expect("it is small");
        if let Ok(tensor) = crate::cli::npy::read(bytes, &ty) {
            assert_eq!((tensor.elem(), tensor.shape()), (elem, shape));
        }
    }
    let text = String::from_utf8_lossy(bytes);
    if let Ok(target) = text.parse::<Target>() {
        assert!(target.flops() > 0.0 && target.link() > 0.0);
    }
    let Ok(pipeline) = Pipeline::parse(&text, ALL) else { return };
    let spelling = pipeline.to_string();
    assert_eq!(
        Pipeline::parse(&spelling, ALL).expect("a printed pipeline parses").to_string(),
        spelling
    );
    let mut module: Module =
        include_str!("../test-files/syntax/tour.gir").parse().expect("the tour parses");
    let _ = pipeline.run(&mut module);
}

/// A check file, and after a NUL its input. With no NUL, the file is its own input. A first line
/// of `-D#N=...` stands for that flag.
pub fn check(bytes: &[u8]) {
    let (checks, input) =
        memchr::memchr(0, bytes).map_or((bytes, bytes), |at| (&bytes[..at], &bytes[at + 1..]));
    let (checks, input) = (source(checks), source(input));
    let first_line = checks.text().lines().next().and_then(|line| line.strip_prefix("-D#N="));
    let is_set = |bit: usize| bytes.len() >> bit & 1 == 1;
    let options = Options {
        prefixes: vec!["CHECK".to_owned()],
        comment_prefixes: vec!["COM".to_owned(), "RUN".to_owned()],
        definitions: vec![("#N".to_owned(), first_line.unwrap_or("1").to_owned())],
        allow_empty: true,
        match_full_lines: is_set(0) && is_set(1),
        strict_whitespace: is_set(2),
        enable_var_scope: is_set(3),
        ignore_case: is_set(4),
        allow_deprecated_dag_overlap: is_set(5),
        ..Options::default()
    };
    if let Ok(comparison) = Comparison::new(&checks, &input, &options, Verbosity::Searches) {
        comparison.remarks().for_each(drop);
        comparison.dump(DumpFilter::AnnotationStarts, 1);
    }
}

/// The comments of a test that lit and `--verify-diagnostics` read.
pub fn script(bytes: &[u8]) {
    let test = source(bytes);
    let reader = ExpectationReader::new(&test);
    let parts = split_parts(test.text(), drop);
    let mut errors: Vec<_> =
        parts.iter().flat_map(|part| Expectations::new(&reader, part).finish()).collect();
    match Script::parse(test.text()) {
        Ok(script) => {
            let features = Features::from(["linux".to_owned()]);
            script.reason_to_skip(&features);
            script.is_expected_to_fail(&features);
            errors.extend(audit(&test, &script));
            for command in script.commands(&features) {
                match command.expand(|name| name.starts_with('s').then(|| (1, "a b".to_owned()))) {
                    Ok(line) => drop(plain_pipeline(&line)),
                    Err(error) => errors.push(error),
                }
            }
        }
        Err(error) => errors.push(error),
    }
    assert!(errors.iter().all(|error| points_into(&test, error)));
}

/// An ONNX model.
pub fn onnx(bytes: &[u8]) {
    if let Ok(imported) = crate::onnx::import(bytes.to_vec().into(), &Default::default()) {
        let module = imported.module;
        // A few bytes can ask for a huge constant, which is too slow to print with coverage on.
        let constants = module.walk_all().filter(|&op| module.constant(op).is_some());
        if constants.map(|op| module.ty(module.result(op))).all(|ty| ty.byte_count() < 1 << 20) {
            assert_round_trip(&module);
            run_passes(module, bytes);
        }
    }
}
