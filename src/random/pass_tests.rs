//! The properties that hold for every registered pass.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use fastrand::Rng;

use super::tests::{LIMITS, parse};
use super::{Mix, program, seeds};
use crate::analysis::Analyses;
use crate::base::{Diagnostic, Severity};
use crate::interp::Baseline;
use crate::ir::{Module, OpId};
use crate::passes::{
    ALL, Crash, OptionKind, Pass, PassManager, Pipeline, Relation, check_relation, is_finished,
};

/// The passes that are meant to refuse some valid programs, with a part of each error that they may
/// give. Any other error is a fault.
const REFUSALS: &[(&str, &[&str])] = &[
    ("auto-shard", &["cannot split", "cannot place this call", "but the split puts it on"]),
    ("contiguate-ipucopy", &["this copy "]),
    ("extract", &["share storage"]),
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

const STALE_REQUESTS: [&str; 8] = [
    "there is no ",
    "no op is in stage",
    "no one function",
    "several values",
    "not in the same body",
    "is used by no op",
    "is not computed",
    "does not depend",
];

/// For `rewrite`: one for each way in which a match is replaced, on ops that are common.
static RULES: LazyLock<Module> = LazyLock::new(|| parse(include_str!("rules.gir")));

fn is_refusal(pass: &str, error: &Diagnostic) -> bool {
    let allowed = REFUSALS.iter().filter(|(name, _)| *name == pass).flat_map(|(_, parts)| *parts);
    // An earlier pass may have removed what `extract` was to keep.
    let is_stale = |part| pass == "extract" && error.message.contains(part);
    STALE_REQUESTS.into_iter().any(is_stale)
        || error.span.is_some() && allowed.into_iter().any(|part| error.message.contains(part))
}

pub(super) fn check(verifier: &str, module: &mut Module) -> Result<(), Diagnostic> {
    let outcome = Pipeline::parse(verifier, ALL).unwrap().run(module);
    outcome.map(drop).map_err(|mut errors| errors.remove(0))
}

/// A pass as `-p` spells it, with each option at its default, at its least or at a small value.
fn with_random_options(pass: &Pass, module: &Module, random: &mut Rng) -> String {
    if pass.name() == "extract" {
        return random_piece(module, random);
    }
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

/// Keeps the stage of some op, or what lies between values of its region.
fn random_piece(module: &Module, random: &mut Rng) -> String {
    let computes = |&op: &OpId| !module.results(op).is_empty() && !module.operands(op).is_empty();
    let Some(last) = random.choice(module.walk_all().filter(computes).collect::<Vec<_>>()) else {
        return String::new();
    };
    let (region, mut first) = (module.region_of(last), module.result(last));
    while let Some(op) = module.producer(first)
        && let Some(&earlier) = random.choice(module.operands(op))
        && module.defining_region(earlier) == region
        && (op == last || random.usize(..4) > 0)
    {
        first = earlier;
    }
    let (from, to) = (module.name(first), module.name(module.result(last)));
    let options = match (random.usize(..5), module.placement(last).stage) {
        (0 | 1, Some(stage)) => format!("stage={stage}"),
        (choice, _) if choice == 0 || from == to => format!("to={to}"),
        (1 | 2, _) => format!("from={from}"),
        _ => format!("from={from} to={to}"),
    };
    format!("extract{{{options} function={}}}", module.function_name(module.function_of(region)))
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
    for step in Pipeline::parse(passes, ALL).unwrap().with_rules(RULES.rules()).steps() {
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
            && matches!(
                report.relation,
                Relation::Same | Relation::Rounds | Relation::MayRemoveHazards
            );
        let verifiers = ["verify-alias", "verify-pipeline"];
        let stays_finished = keeps_stages && is_finished(&before, &mut Analyses::default());
        for verifier in &verifiers[..if stays_finished { 2 } else { 1 }] {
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
        ALL.iter().map(|pass| with_random_options(pass, module, random)).collect();
    for _ in 0..3 {
        let mut draw = |()| with_random_options(ALL[random.usize(..ALL.len())], module, random);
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
