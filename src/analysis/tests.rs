//! What the storage analyses promise, checked on random programs against the interpreter.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{AliasAnalysis, Analyses, Dependences, Sharing};
use crate::base::{Budget, Table};
use crate::dialect::Inputs;
use crate::interp::{Baseline, Limits};
use crate::ir::{ElemType, Module, OpId, OpKind, Point, Storage, Tensor, Type, ValueId};
use crate::passes::{ALL, Pipeline};
use crate::random::{Mix, program, seeds};

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };

fn run(passes: &str, module: &mut Module, seed: u64) {
    let before = module.to_string();
    if let Err(errors) = Pipeline::parse(passes, ALL).unwrap().run(module) {
        panic!("seed {seed}, -p {passes}: {}\n{before}", errors[0]);
    }
}

fn assert_same_results(baseline: &Baseline, module: &Module, seed: u64) {
    if let Err(difference) = baseline.compare(module) {
        panic!("seed {seed}: {}\n{module}", difference.message);
    }
}

fn runnable(
    seeds: std::ops::Range<u64>,
    mix: Mix,
) -> impl Iterator<Item = (u64, Module, Baseline)> {
    seeds.filter_map(move |seed| {
        let module = program(seed, &mix);
        Baseline::record_within(&module, seed, LIMITS).ok().map(|baseline| (seed, module, baseline))
    })
}

fn all_values(module: &Module) -> Vec<ValueId> {
    module.functions().flat_map(|function| module.values_of(function)).collect()
}

/// Gives each fresh element a number, and runs the kernels of views on those numbers.
fn addresses(module: &Module) -> Table<ValueId, Option<Tensor>> {
    let mut addresses = Table::<ValueId, Option<Tensor>>::default();
    let mut unused = 0i128..;
    for value in all_values(module) {
        let ty = Type::new(ElemType::I64, module.ty(value).shape()).unwrap();
        let maker = module.producer(value);
        let operands = maker.map_or(&[][..], |op| module.operands(op));
        let operands: Vec<&Tensor> =
            operands.iter().flat_map(|&operand| &addresses[operand]).collect();
        addresses[value] = Some(match maker.map(|op| (op, module.storage(op))) {
            Some((op, Storage::View)) => {
                let inputs = Inputs { operands: &operands, attrs: module.attrs(op) };
                module.kind(op).def().run(&inputs, &ty).unwrap().unwrap()
            }
            Some((_, Storage::InPlace(target))) => operands[usize::from(target)].clone(),
            _ => {
                let mut fresh = Tensor::zeros(ty);
                fresh.fill(&mut unused);
                fresh
            }
        });
    }
    addresses
}

#[test]
fn straight_line_answers_match_explicit_addresses() {
    let mut partial_overlaps = 0;
    for seed in seeds(150) {
        let mut module =
            program(seed, &Mix { control: false, calls: false, statements: 40, ..Mix::EVERYTHING });
        run("inplace", &mut module, seed);
        let (analysis, addresses, values) =
            (AliasAnalysis::new(&module), addresses(&module), all_values(&module));
        let set =
            |&value: &ValueId| addresses[value].iter().flat_map(Tensor::numbers::<i128>).collect();
        let sets: Vec<BTreeSet<i128>> = values.iter().map(set).collect();
        for (&a, ours) in values.iter().zip(&sets) {
            let sharing = values
                .iter()
                .zip(&sets)
                .filter(|&(&b, theirs)| b != a && !ours.is_disjoint(theirs));
            assert!(analysis.aliases(&module, a).iter().eq(sharing.map(|(b, _)| b)), "seed {seed}");
            assert!(
                !analysis.is_writable(a) || ours.len() == module.ty(a).element_count(),
                "seed {seed}"
            );
            for (&b, theirs) in values.iter().zip(&sets) {
                assert_eq!(analysis.may_alias(a, b), !ours.is_disjoint(theirs), "seed {seed}");
                assert_eq!(analysis.contains(a, b), ours.is_superset(theirs), "seed {seed}");
                partial_overlaps +=
                    usize::from(analysis.may_alias(a, b) && !analysis.contains(a, b));
            }
        }
    }
    assert!(partial_overlaps > 100, "only {partial_overlaps} pairs overlap in part");
}

#[test]
fn running_out_of_pieces_only_adds_aliases() {
    let mut added = 0;
    for seed in seeds(150) {
        let mut module = program(seed, &Mix::EVERYTHING);
        run("inplace", &mut module, seed);
        let exact = AliasAnalysis::new(&module);
        let vague = AliasAnalysis::within(&module, Budget::of(1), Budget::of(0));
        for value in all_values(&module) {
            let (few, many) = (exact.aliases(&module, value), vague.aliases(&module, value));
            assert!(few.iter().all(|alias| many.contains(alias)), "seed {seed}");
            assert!(exact.is_writable(value) || !vague.is_writable(value), "seed {seed}");
            added += many.len() - few.len();
        }
    }
    assert!(added > 0, "no view was ever too intricate");
}

#[test]
fn pure_programs_pass_verify_alias_after_inplace_and_keep_passing() {
    let mut writes = 0;
    for (seed, mut module, baseline) in
        runnable(seeds(400), Mix { writes: false, ..Mix::EVERYTHING })
    {
        run("inplace,verify-alias", &mut module, seed);
        writes += module
            .walk_all()
            .filter(|&op| matches!(module.storage(op), Storage::InPlace(_)))
            .count();
        for pass in ["transpose-to-identity", "cse", "dce", "inplace"] {
            run(&format!("{pass},verify-alias"), &mut module, seed);
        }
        assert_same_results(&baseline, &module, seed);
    }
    assert!(writes > 400, "only {writes} ops were put in place");
}

#[test]
fn any_order_that_respects_the_dependences_keeps_results() {
    for (seed, mut module, baseline) in runnable(seeds(400), Mix::EVERYTHING) {
        let dependences = Analyses::default().get::<Dependences>(&module);
        let mut random = Rng::with_seed(seed);
        module.rewrite(|module| {
            for op in
                module.walk_all().filter(|&op| !module.kind(op).is_terminator()).collect::<Vec<_>>()
            {
                let earlier =
                    std::iter::successors(module.previous_op(op), |&op| module.previous_op(op));
                let passable: Vec<OpId> = earlier
                    .take_while(|&other| dependences.predecessors(op).all(|needed| needed != other))
                    .collect();
                if let Some(next) = random.choice(passable) {
                    module.move_op(op, Point::Before(next));
                }
            }
        });
        assert_same_results(&baseline, &module, seed);
    }
}

#[test]
fn each_op_that_could_share_storage_can_alone() {
    let mut granted = 0;
    for (seed, module, baseline) in runnable(seeds(100), Mix::EVERYTHING) {
        let mut sharing = Sharing::new(&module);
        let rank = |op| module.walk_all().position(|other| other == op);
        let forms = [Storage::View, Storage::InPlace(0), Storage::InPlace(1)];
        for (op, storage) in module.walk_all().flat_map(|op| forms.map(|storage| (op, storage))) {
            let answer = sharing.check(&module, op, storage);
            assert_eq!(sharing.check(&module, op, storage), answer, "seed {seed}");
            let needs_move = |order: &super::Precedence| rank(order.earlier) > rank(order.later);
            let has_type = |index: u8| {
                module.ty(module.operands(op)[usize::from(index)]) == module.ty(module.result(op))
            };
            if answer.is_ok_and(|orders| !orders.iter().any(needs_move))
                && !matches!(storage, Storage::InPlace(index) if !has_type(index))
            {
                let mut changed = module.clone();
                changed.rewrite(|changed| changed.set_storage(op, storage));
                assert_same_results(&baseline, &changed, seed);
                granted += 1;
            }
        }
    }
    assert!(granted > 100, "only {granted} candidates were granted");
}

#[test]
fn reads_and_writes_are_inferred_from_bodies() {
    let text = "func private @negate_low(%v: tensor<4xf32>, %unread: tensor<4xf32>) {
          %low = slice(%v) {starts = [0], ends = [2], view}
          %negated = neg(%low) {inplace = 0}
          return %unread
        }
        func @main(%c: tensor<i1>, %x: tensor<4xf32>, %y: tensor<4xf32>, %z: tensor<4xf32>) {
          %high = slice(%x) {starts = [2], ends = [4], view}
          %last = loop %i to 2 carry(%a = %z) {
            if %c {
              %same = call @negate_low(%x, %y)
              yield
            }
            %next = neg(%a) {inplace = 0}
            yield %next
          }
          return %last, %high
        }";
    let module: Module = text.parse().unwrap();
    let analysis = AliasAnalysis::new(&module);
    let find = |kind| module.walk_all().find(|&op| module.kind(op) == kind).unwrap();
    let names =
        |values: Vec<ValueId>| values.iter().map(|&value| module.name(value)).collect::<Vec<_>>();
    for (kind, read) in
        [(OpKind::Call, &["x"][..]), (OpKind::If, &["c", "x"]), (OpKind::Loop, &["z", "c", "x"])]
    {
        assert_eq!(names(analysis.values_read(&module, find(kind))), read);
        assert_eq!(names(analysis.values_overwritten(&module, find(kind))), ["x"]);
    }
    let high = all_values(&module).into_iter().find(|&value| module.name(value) == "high").unwrap();
    assert!(!analysis.may_read(&module, find(OpKind::Loop), high));
    assert!(!analysis.may_overwrite(&module, find(OpKind::Loop), high));
    assert!(analysis.may_read(&module, module.walk_all().last().unwrap(), high));
}
