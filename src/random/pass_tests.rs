//! The properties that hold for every registered pass.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::tests::{LIMITS, parse};
use super::{Mix, program, seeds};
use crate::base::{Diagnostic, Severity};
use crate::interp::Baseline;
use crate::ir::Module;
use crate::passes::{
    ALL, Crash, OptionKind, Pass, PassManager, Pipeline, Relation, check_relation,
};

/// The passes that are meant to refuse some valid programs, with a part of each error that they may
/// give. Any other error is a fault.
const REFUSALS: &[(&str, &[&str])] = &[
    ("auto-shard", &["cannot split", "cannot place this call", "but the split puts it on"]),
    ("contiguate-ipucopy", &["this copy "]),
    ("fuse-stages", &["is on two IPUs"]),
    ("infer-stages", &["in an earlier stage than it is made", "no one stage will do"]),
    (
        "insert-ipucopy",
        &["write across IPUs", "cannot copy the variable", "no one copy of", "no stage earlier"],
    ),
    ("micro-batch", &["hazard", "no stage earlier", "cannot be pipelined", "write across IPUs"]),
    ("overlap-stages", &["hazard", "cannot overlap", "which is made in stage"]),
    ("verify-alias", &[""]),
    ("verify-pipeline", &[""]),
];

fn is_refusal(pass: &str, error: &Diagnostic) -> bool {
    let allowed = REFUSALS.iter().filter(|(name, _)| *name == pass).flat_map(|(_, parts)| *parts);
    error.span.is_some() && allowed.into_iter().any(|part| error.message.contains(part))
}

pub(super) fn check(verifier: &str, module: &mut Module) -> Result<(), Diagnostic> {
    let outcome = Pipeline::parse(verifier, ALL).unwrap().run(module);
    outcome.map(drop).map_err(|mut errors| errors.remove(0))
}

/// A pass as `-p` spells it, with each option at its default, at its least or at a small value.
fn with_random_options(pass: &Pass, random: &mut Rng) -> String {
    let options = pass.options.iter().map(|option| {
        let value = match option.kind {
            OptionKind::Integer { lowest, highest } if random.bool() => {
                (lowest + [0, 1, 2, 3, 16][random.usize(..5)]).min(highest).to_string()
            }
            OptionKind::Number if random.bool() => {
                ["-1", "0", "0.25", "1500", "inf"][random.usize(..5)].to_owned()
            }
            _ => option.example.to_owned(),
        };
        format!("{}={value}", option.name)
    });
    format!("{}{{{}}}", pass.name(), options.collect::<Vec<_>>().join(" "))
}

/// What passes did, over all programs.
#[derive(Default)]
pub(super) struct Tally {
    /// The passes that did anything.
    pub fired: BTreeSet<&'static str>,
    /// How often a pass changed a program, and how often the pass manager undid that.
    pub changes: usize,
    pub undone: usize,
}

/// Runs each pass, and checks all that it must keep.
fn check_pipeline(
    seed: u64,
    original: &Module,
    baseline: &Baseline,
    passes: &str,
    tally: &mut Tally,
) {
    let fail = |why: String| -> ! { panic!("seed {seed}, -p '{passes}': {why}\n{original}") };
    let (mut module, mut baseline) = (original.clone(), baseline.clone());
    let mut manager = PassManager::new(true);
    for step in Pipeline::parse(passes, ALL).unwrap().steps() {
        let (name, mut before) = (step.pass().name(), module.clone());
        let report = match manager.run_guarded(step, &mut module) {
            Ok(report) => report,
            Err(Crash::Panicked(message)) => fail(format!("{step} panicked: {message}")),
            Err(Crash::BrokeTheIr(errors)) => fail(format!("{step} broke the IR: {}", errors[0])),
        };
        let objected = report.has_failed() && name.starts_with("verify-");
        if objected || !report.has_failed() && (report.changed || !report.comments.is_empty()) {
            tally.fired.insert(name);
        }
        tally.undone +=
            report.diagnostics.iter().filter(|each| each.message.contains("was undone")).count();
        let mut errors = report.diagnostics.iter().filter(|each| each.severity == Severity::Error);
        if let Some(error) = errors.find(|error| !is_refusal(name, error)) {
            fail(format!("{step} gave {error}"));
        } else if report.has_failed() {
            return;
        } else if !report.changed {
            continue;
        }
        tally.changes += 1;
        // An op's place in the source is also the key to its location.
        if let Some(op) = module.walk_all().find(|&op| module.span(op).is_none()) {
            fail(format!("after {step}, {} has no location", module.describe(op)));
        }
        if let Err((_, difference)) =
            check_relation(&mut baseline, &before, &module, report.relation)
        {
            // One of many micro-batches may well have inputs that the program fails on.
            if report.relation != Relation::Same
                && difference.message.contains("nothing to compare")
            {
                return;
            }
            fail(format!("after {step}, {}", difference.message));
        }
        let keeps_stages = !step.is_in_sequence
            && matches!(report.relation, Relation::Same | Relation::MayRemoveHazards);
        let verifiers = ["verify-alias", "verify-pipeline"];
        for verifier in &verifiers[..if keeps_stages && before.is_staged() { 2 } else { 1 }] {
            if let Err(error) = check(verifier, &mut module)
                && check(verifier, &mut before).is_ok()
            {
                fail(format!("after {step}, {error}"));
            }
        }
    }
    let text = module.to_string();
    if text != original.source().text() && parse(&text).to_string() != text {
        fail("the result does not round-trip".to_owned());
    }
}

/// Checks each pass alone, and a few random lists of them.
pub(super) fn check_every_pass(seed: u64, module: &Module, baseline: &Baseline, tally: &mut Tally) {
    let random = &mut Rng::with_seed(seed);
    let mut pipelines: Vec<String> =
        ALL.iter().map(|pass| with_random_options(pass, random)).collect();
    for _ in 0..3 {
        let mut draw = |()| with_random_options(ALL[random.usize(..ALL.len())], random);
        pipelines.push([(); 5].map(&mut draw).join(","));
    }
    pipelines.iter().for_each(|passes| check_pipeline(seed, module, baseline, passes, tally));
}

#[test]
fn every_pass_keeps_results_alone_and_in_random_pipelines() {
    let mut tally = Tally::default();
    for seed in seeds(250) {
        let module = parse(&program(seed, &Mix::EVERYTHING).to_string());
        if let Ok(baseline) = Baseline::record_within(&module, seed, LIMITS) {
            check_every_pass(seed, &module, &baseline, &mut tally);
        }
    }
    let spellings: Vec<String> = ALL.iter().map(|pass| pass.example_spelling()).collect();
    let everything = Pipeline::parse(&spellings.join(","), ALL).unwrap();
    let names = everything.steps().iter().map(|step| step.pass().name());
    let idle: Vec<&str> = names.filter(|name| !tally.fired.contains(name)).collect();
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
