//! Reduces random programs, to reach each strategy with every kind of op around it.

use std::sync::Arc;

use super::{Case, Judge, Reducer, Stop};
use crate::base::Source;
use crate::ir::{Module, OpKind, WeightFiles};
use crate::passes::Pipeline;
use crate::random::{self, Mix};

#[derive(Debug)]
struct NoFiles;

impl WeightFiles for NoFiles {
    fn read(&self, name: &str, _: u64, _: &mut [u8]) -> Result<(), String> {
        Err(format!("there is no `{name}`"))
    }
}

impl<F: FnMut(&Module) -> bool> Judge for F {
    fn is_interesting(&mut self, candidate: &Case, _: &'static str) -> Result<bool, Stop> {
        Ok(self(&candidate.module))
    }
}

fn reduced(module: &Module, mut judge: impl FnMut(&Module) -> bool) -> Module {
    let mut reducer = Reducer::new(module, Pipeline::default(), Arc::new(NoFiles)).unwrap();
    assert!(reducer.run(&mut judge).is_ok());
    reducer.best.module
}

fn has(module: &Module, kind: OpKind) -> bool {
    module.walk_all().any(|op| module.kind(op) == kind)
}

#[test]
fn any_op_of_a_random_program_ends_up_alone() {
    for seed in random::seeds(60) {
        let module = random::program(seed, &Mix::EVERYTHING);
        let kinds = module.walk_all().map(|op| module.kind(op));
        let Some(kind) = fastrand::Rng::with_seed(seed)
            .choice(kinds.filter(|kind| !kind.is_terminator()).collect::<Vec<_>>())
        else {
            continue;
        };
        let result = reduced(&module, |candidate| has(candidate, kind));
        let functions = if kind == OpKind::Call { 2 } else { 1 };
        let sizes = (result.op_count(), result.functions().count());
        assert_eq!(sizes, (1, functions), "seed {seed}, `{kind}`:\n{result}");
    }
}

/// A judge that seldom agrees leaves large programs for the later strategies.
#[test]
fn the_search_ends_whatever_the_judge_says() {
    for seed in random::seeds(6) {
        let module = random::program(seed, &Mix::EVERYTHING);
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(seed), module.to_string());
        let result = reduced(&module, |candidate| {
            let agrees = candidate.op_count() * 3 >= module.op_count() * 2 && random.bool();
            if agrees {
                accepted = candidate.to_string();
            }
            agrees
        });
        assert_eq!(result.to_string(), accepted, "seed {seed}");
    }
}

#[test]
fn two_ops_far_apart_take_few_tests() {
    let op = |index| match index {
        100 => "sqrt",
        1900 => "erf",
        _ => "neg",
    };
    let chain: String = (0..2000).map(|i| format!("%v{} = {}(%v{i})\n", i + 1, op(i))).collect();
    let text = format!("func @main(%v0: tensor<f32>) {{\n{chain}return %v2000\n}}");
    let mut tests = 0;
    let result = reduced(&Module::parse(Source::new("chain", text)).unwrap(), |module| {
        tests += 1;
        let erf = module.walk_all().find(|&op| module.kind(op) == OpKind::Erf);
        let mut upstream =
            std::iter::successors(erf, |&op| module.producer(module.operands(op)[0]));
        upstream.any(|op| module.kind(op) == OpKind::Sqrt)
    });
    assert_eq!(result.op_count(), 2);
    assert!(tests < 200, "{tests} tests");
}
