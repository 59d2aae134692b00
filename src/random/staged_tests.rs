//! Holds `verify-pipeline` and the passes to the interpreter's overlapped run.

use super::pass_tests::{Tally, check, check_every_pass};
use super::tests::{LIMITS, parse};
use super::{Mix, Placing, program, seeds};
use crate::analysis::{Analyses, Hazards};
use crate::interp::Baseline;

#[test]
fn a_finished_pipeline_runs_the_same_both_ways_and_stays_so() {
    let (mut tally, mut accepted, mut hazardous, mut looked_sound) = (Tally::default(), 0, 0, 0);
    let (mut tried, mut stale, mut unfinished) = (0, 0, 0);
    for seed in seeds(150) {
        let original = parse(
            &program(seed, &Mix { placement: Placing::StagedLoop, ..Mix::EVERYTHING }).to_string(),
        );
        let Ok(of_original) = Baseline::record_within(&original, seed, LIMITS) else { continue };
        tried += 1;
        let mut piped = original.clone();
        let verdict = check("pipeline", &mut piped);
        let baseline = Baseline::record_within(&piped, seed, LIMITS).expect("it ran before");
        let agree = baseline.runs_agree(&piped);
        match verdict {
            Ok(()) => {
                let is_stale = piped.to_string().contains("stale");
                assert!(agree == Some(true) || is_stale && agree.is_some(), "seed {seed}\n{piped}");
                (accepted, stale) = (accepted + 1, stale + usize::from(agree == Some(false)));
                // The passes get it as written too, where no copy stands between the stages.
                if seed.is_multiple_of(3) {
                    check_every_pass(seed, &original, &of_original, &mut tally);
                } else {
                    check_every_pass(seed, &parse(&piped.to_string()), &baseline, &mut tally);
                }
            }
            Err(error) if error.message.starts_with("hazard") => {
                hazardous += 1;
                looked_sound += usize::from(agree == Some(true));
                check_every_pass(seed, &parse(&piped.to_string()), &baseline, &mut tally);
            }
            Err(_) => unfinished += 1,
        }
    }
    let Tally { changes, undone, .. } = tally;
    let summary = format!(
        "of {tried}, {accepted} were accepted ({stale} stale), {unfinished} could not be finished, and \
         {hazardous} had hazards ({looked_sound} unseen in any run); {undone} passes were undone, \
         and {changes} kept"
    );
    println!("{summary}");
    assert!(accepted * 2 > tried && (hazardous - looked_sound) * 50 > tried, "{summary}");
    assert!(undone * 20 < changes, "{summary}");
}

/// Few random programs have both a hazard and an overlapped run that ends, and they are the hardest
/// for the pass manager to judge. Small ones have it most often.
#[test]
fn a_program_with_hazards_keeps_its_overlapped_run() {
    let (mut tally, mut tried) = (Tally::default(), 0);
    for seed in seeds(1000) {
        let mix = Mix { statements: 6 + seed as usize % 8, ..Mix::EVERYTHING };
        let module = parse(&program(seed, &mix).to_string());
        if !Analyses::default().get::<Hazards>(&module).errors.is_empty()
            && let Ok(baseline) = Baseline::record_within(&module, seed, LIMITS)
            && baseline.runs_agree(&module).is_some()
        {
            tried += 1;
            check_every_pass(seed, &module, &baseline, &mut tally);
        }
    }
    println!("{tried} programs had hazards; {} passes were undone", tally.undone);
    assert!(tally.undone > 0 && tally.changes > tally.undone);
}
