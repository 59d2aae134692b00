//! Holds the analysis against the interpreter: whatever it calls equal must be.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::ReplicaEquality;
use crate::dialect::Effect;
use crate::interp::{Feed, Limits, Moment, run_observed};
use crate::ir::{Attr, Attrs, Module, Tensor};
use crate::random::{Mix, program, seeds};

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };

/// A random program on several replicas, whose inputs are mostly equal so that there are many
/// claims to check.
fn replicated_program(seed: u64) -> Module {
    let mut module = program(seed, &Mix { statements: 24, ..Mix::EVERYTHING });
    let has_collective =
        module.walk_all().any(|op| module.kind(op).def().effect == Effect::Collective);
    let mut random = fastrand::Rng::with_seed(seed);
    module.rewrite(|module| {
        if !has_collective {
            module.set_module_attrs(Attrs::new().with("replicas", Attr::Int(4)));
        }
        let entry = module.body(module.function_named("main").unwrap());
        for argument in module.arguments(entry).to_vec() {
            let flag = ["broadcast", "variable"][random.usize(..2)];
            if module.argument_attrs(argument).is_empty() && random.bool() {
                module.set_argument_attrs(argument, Attrs::new().with(flag, Attr::Flag));
            }
        }
    });
    module.to_string().parse().unwrap()
}

#[test]
fn what_is_called_equal_is_equal_on_every_replica() {
    let (confirmed, seen_to_differ) = (Cell::new(0), Cell::new(0));
    for seed in seeds(600) {
        let module = replicated_program(seed);
        let equality = ReplicaEquality::new(&module);
        let first_seen = RefCell::new(FxHashMap::default());
        let observer = |_, moment: Moment, contents: Rc<Tensor>| {
            let is_claimed = match moment.user {
                Some((op, index)) => equality.is_operand_equal(&module, op, index),
                None => equality.is_equal(moment.value),
            };
            let Some(other) = first_seen.borrow_mut().insert(moment.clone(), contents.clone())
            else {
                return;
            };
            let (name, user) =
                (module.name(moment.value), moment.user.map(|(op, _)| module.describe(op)));
            assert!(!is_claimed || other == contents, "seed {seed}: %{name} at {user:?}\n{module}");
            confirmed.set(confirmed.get() + usize::from(is_claimed));
            seen_to_differ.set(seen_to_differ.get() + usize::from(other != contents));
        };
        let feed = Feed { runs_opaque_ops: true, integers: 0..=2, ..Feed::seeded(seed) };
        let entry = module.function_named("main").unwrap();
        let Ok(run) = run_observed(&module, entry, &feed, LIMITS, Some(&observer)) else {
            continue;
        };
        // The next run starts from these.
        for outputs in &run.outputs {
            for (ours, theirs) in outputs.variables.iter().zip(&run.outputs[0].variables) {
                let is_same = ours.contents == theirs.contents;
                assert!(is_same || !equality.is_equal(ours.argument), "seed {seed}\n{module}");
            }
        }
    }
    assert!(confirmed.get() > 1000 && seen_to_differ.get() > 1000);
}
