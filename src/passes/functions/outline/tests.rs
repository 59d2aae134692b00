//! Random programs, made rich in repeats, keep all that outlining promises.

use fastrand::Rng;

use crate::analysis::{Analyses, Dependences};
use crate::interp::{Baseline, Limits};
use crate::ir::{After, Attr, Module, OpId, OpKind, Point, ValueId};
use crate::passes::{ALL, Pipeline};
use crate::random::{Mix, Placing, program, seeds};
use crate::rewrite::{Rewriter, ValueMap};

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };

fn repetitive_program(seed: u64, mix: &Mix) -> Module {
    let (mut module, mut random) = (program(seed, mix), Rng::with_seed(seed));
    for _ in 0..random.usize(1..5) {
        module.rewrite(|module| repeat_a_run(module, &mut random));
    }
    if random.bool() {
        module.rewrite(|module| interleave(module, &mut random));
    }
    module.to_string().parse().unwrap_or_else(|error| panic!("seed {seed}: {error}\n{module}"))
}

/// Copies a run of ops after itself, a little differently each time, and puts the copies to use.
fn repeat_a_run(module: &mut Rewriter<'_>, random: &mut Rng) {
    let first = random.choice(module.walk_all().collect::<Vec<_>>()).unwrap();
    let run = std::iter::successors(Some(first), |&op| module.next_op(op));
    let run: Vec<OpId> =
        run.take(random.usize(2..10)).filter(|&op| !module.kind(op).is_terminator()).collect();
    let Some(next) = run.last().and_then(|&last| module.next_op(last)) else { return };
    let results: Vec<ValueId> = run.iter().flat_map(|&op| module.results(op)).copied().collect();
    for _ in 0..random.usize(1..4) {
        let mut map = ValueMap::default();
        let input = random.choice(module.inputs(first));
        if let Some((input, &other)) = input.zip(random.choice(&results))
            && module.ty(input) == module.ty(other)
        {
            map.insert(input, other);
        }
        for &op in &run {
            let copy = module.clone_op(op, Point::Before(next), &mut map);
            let value = random.choice(&results).map(|&value| map.get(value));
            match (random.u32(..16), value) {
                (0, Some(value)) if module.producer(value) != Some(copy) => {
                    module.add_after(copy, After { value, tied: random.bool() });
                }
                (1, _) if module.kind(copy) != OpKind::Constant => {
                    let note = Attr::Int(random.i64(..));
                    module.set_attrs(copy, module.attrs(copy).clone().with("my.mark", note));
                }
                _ => {}
            }
        }
        if let Some(&value) = random.choice(&results) {
            let (region, heir) = (module.region_of(next), map.get(value));
            module.replace_uses_if(value, heir, |module, each| {
                module.ancestor_in(each.op, region) == Some(module.terminator(region))
            });
        }
    }
}

/// Swaps neighbours that do not depend on each other.
fn interleave(module: &mut Rewriter<'_>, random: &mut Rng) {
    let dependences = Analyses::default().get::<Dependences>(module);
    let ops: Vec<OpId> = module.walk_all().filter(|&op| !module.kind(op).is_terminator()).collect();
    for _ in 0..ops.len() {
        let op = ops[random.usize(..ops.len())];
        if let Some(previous) = module.previous_op(op)
            && dependences.predecessors(op).all(|earlier| earlier != previous)
        {
            module.move_op(op, Point::Before(previous));
        }
    }
}

fn after(passes: &str, module: &Module) -> Result<Module, String> {
    let mut module = module.clone();
    let outcome = Pipeline::parse(passes, ALL).unwrap().run(&mut module);
    outcome.map(|_| module).map_err(|errors| errors[0].to_string())
}

fn marks(module: &Module) -> std::collections::BTreeSet<i64> {
    let attrs = module.walk_all().flat_map(|op| module.attrs(op).iter());
    attrs
        .filter(|(name, _)| name.ends_with("my.mark"))
        .filter_map(|(_, mark)| mark.as_int())
        .collect()
}

fn outline(seed: u64) -> &'static str {
    ["outline{threshold=0}", "outline{threshold=0.25}", "outline"][seed as usize % 3]
}

#[test]
fn results_are_kept_and_nothing_of_the_users_is_lost() {
    let mut outlined_count = 0;
    for seed in seeds(300) {
        let module = repetitive_program(seed, &Mix::EVERYTHING);
        let fail = |why: String| -> Module { panic!("seed {seed}: {why}\n{module}") };
        let outlined = after(outline(seed), &module).unwrap_or_else(fail);
        assert!(outlined.op_count() <= module.op_count(), "seed {seed}");
        assert_eq!(marks(&outlined), marks(&module), "seed {seed}");
        if outlined.functions().count() == module.functions().count() {
            assert_eq!(outlined.to_string(), module.to_string(), "seed {seed}");
            continue;
        }
        let outlined =
            outlined.to_string().parse().unwrap_or_else(|error| fail(format!("{error}")));
        let Ok(baseline) = Baseline::record_within(&module, seed, LIMITS) else { continue };
        outlined_count += 1;
        for next in ["dce", "inplace", "inline", outline(seed)] {
            if let Err(difference) = baseline.compare(&after(next, &outlined).unwrap_or_else(fail))
            {
                fail(format!("after {next}, {}", difference.message));
            }
        }
    }
    assert!(outlined_count > 50, "only {outlined_count} programs were outlined");
}

/// Checks that outlining keeps `check` passing, on programs that `prepare` makes pass it.
fn keeps_passing(check: &str, prepare: &str, mix: &Mix) {
    let mut outlined_count = 0;
    for seed in seeds(300) {
        let module = repetitive_program(seed, mix);
        let Ok(module) = after(&format!("{prepare},{check}"), &module) else { continue };
        let outlined = after(&format!("{},{check}", outline(seed)), &module);
        let outlined = outlined.unwrap_or_else(|why| panic!("seed {seed}: {why}\n{module}"));
        outlined_count += usize::from(outlined.functions().count() > module.functions().count());
    }
    assert!(outlined_count > 20, "only {outlined_count} programs were outlined");
}

#[test]
fn verify_alias_still_passes() {
    keeps_passing("verify-alias", "verify-alias", &Mix::EVERYTHING);
    keeps_passing("verify-alias", "inplace", &Mix::EVERYTHING);
}

#[test]
fn verify_pipeline_still_passes() {
    keeps_passing(
        "verify-pipeline",
        "pipeline",
        &Mix { placement: Placing::InStages, ..Mix::EVERYTHING },
    );
}
