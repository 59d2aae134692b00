//! Holds `overlap-stages` and `micro-batch` to the interpreter, on random staged programs.

use crate::interp::{Baseline, Limits};
use crate::ir::Module;
use crate::passes::{ALL, PassManager, Pipeline};
use crate::random::{Mix, Placing, program, seeds};

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };

fn passes(module: &Module, passes: &str) -> Option<Module> {
    let mut module = module.clone();
    Pipeline::parse(passes, ALL).unwrap().run(&mut module).ok().map(|_| module)
}

/// Runs a pass that must succeed, and checks it by the relation that it declares. `None` if the
/// input has no run to compare with.
fn checked(before: &Module, pass: &str, seed: u64) -> Result<Option<Module>, String> {
    let Ok(mut baseline) = Baseline::record_within(before, seed, LIMITS) else { return Ok(None) };
    let (mut after, pipeline) = (before.clone(), Pipeline::parse(pass, ALL).unwrap());
    let report = PassManager::new(false).run_guarded(&pipeline.steps()[0], &mut after);
    let report = report.map_err(|crash| crash.headline(pass))?;
    if report.has_failed() {
        return Err(report.diagnostics[0].message.clone());
    }
    match baseline.follow(before, &after, report.relation) {
        Ok(()) => {}
        Err((_, error)) if error.message.contains("nothing to compare") => return Ok(None),
        Err((_, error)) => return Err(error.message),
    }
    let text = after.to_string();
    if text.parse::<Module>().map(|module| module.to_string()).ok() != Some(text) {
        return Err("the output does not round-trip".to_owned());
    }
    if passes(before, "verify-alias").is_some() && passes(&after, "verify-alias").is_none() {
        return Err("the output fails verify-alias".to_owned());
    }
    Ok(Some(after))
}

/// Says whether the pass had anything to do.
fn check_overlap(before: &Module, seed: u64) -> Result<bool, String> {
    let Some(after) = checked(before, "overlap-stages", seed)? else { return Ok(false) };
    let has_changed = after.to_string() != before.to_string();
    let main = after.body(after.function_named("main").expect("it is the entry"));
    if has_changed && after.walk(main).any(|op| after.placement(op).stage.is_some()) {
        return Err("a stage is left".to_owned());
    }
    if crate::onnx::export(before).is_ok() {
        crate::onnx::export(&after).map_err(|error| format!("no export: {}", error.message))?;
    }
    Ok(has_changed)
}

/// Checks what the passes from `prepare` make of random programs, and says how many counted.
fn for_pipelines(
    count: u64,
    placement: Placing,
    prepare: impl Fn(u64) -> String,
    check: impl Fn(&Module, u64) -> Result<bool, String>,
) -> usize {
    let (mut counted, mut failures) = (0, Vec::new());
    for seed in seeds(count) {
        // Only a program without effects can be exported.
        let mix = Mix { placement, effects: seed % 3 != 0, ..Mix::EVERYTHING };
        let original: Module = program(seed, &mix).to_string().parse().unwrap();
        let Some(piped) = passes(&original, &prepare(seed)) else { continue };
        match check(&piped, seed) {
            Ok(counts) => counted += usize::from(counts),
            Err(why) => failures.push((format!("seed {seed}: {why}"), piped.to_string())),
        }
    }
    let shortest = failures.iter().min_by_key(|(_, text)| text.len());
    if let Some((why, text)) = shortest {
        let all: Vec<_> = failures.iter().map(|(why, _)| why).collect();
        panic!("{all:#?}\nThe shortest is {why}\n{text}");
    }
    println!("{counted} programs counted");
    counted
}

#[test]
fn every_finished_loop_is_overlapped_and_keeps_its_run() {
    let prepare = |seed| ["pipeline", "pipeline,inplace"][seed as usize % 2].to_owned();
    assert!(for_pipelines(200, Placing::StagedLoop, prepare, check_overlap) > 60);
}

#[test]
fn every_split_model_is_batched_and_overlapped() {
    let prepare = |seed| {
        let split = format!("auto-shard{{ipus={}}}", 2 + seed % 3);
        let batch = format!("micro-batch{{count={}}}", 1 + seed % 5);
        [format!("{batch},{split},pipeline"), format!("{split},{batch},pipeline")]
            [seed as usize % 2]
            .clone()
    };
    assert!(for_pipelines(150, Placing::Never, prepare, check_overlap) > 30);
}

#[test]
fn micro_batch_leaves_a_finished_pipeline_finished() {
    let check = |before: &Module, seed: u64| {
        let after = match checked(before, &format!("micro-batch{{count={}}}", 1 + seed % 4), seed) {
            // The stages now overlap, so those that share a variable or a stream may meet.
            Err(why) if why.starts_with("hazard") => return Ok(false),
            // A count that is overwritten elsewhere is now a row, which lives where its loop begins.
            Err(why) if why.starts_with("write across IPUs") => return Ok(false),
            outcome => outcome?,
        };
        let Some(after) = after else { return Ok(false) };
        passes(&after, "verify-pipeline").ok_or("the output is not finished")?;
        check_overlap(&after, seed)
    };
    let prepare = |_| "pipeline".to_owned();
    assert!(for_pipelines(150, Placing::InStages, prepare, check) > 10);
    assert!(for_pipelines(40, Placing::StagedLoop, prepare, check) > 10);
}

/// With no copies between the stages, views and writes cross them freely.
#[test]
fn an_unfinished_loop_is_refused_or_overlapped_rightly() {
    let check = |before: &Module, seed: u64| {
        let text =
            before.to_string().replace(", stale", "").replace("{variable", "{variable, stale");
        match check_overlap(&text.parse().expect("it has only gained flags"), seed) {
            Err(why) if why.starts_with("hazard") || why.starts_with("cannot overlap") => Ok(false),
            outcome => outcome,
        }
    };
    let prepare = |seed| format!("micro-batch{{count={}}}", 2 + seed % 5);
    assert!(for_pipelines(150, Placing::InStages, prepare, check) > 20);
    assert!(for_pipelines(100, Placing::StagedLoop, |_| "dce".to_owned(), check) > 20);
}
