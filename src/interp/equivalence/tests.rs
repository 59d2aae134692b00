//! The relations that passes may declare, on pairs of programs.

use super::{Baseline, Relation};
use crate::interp::Limits;
use crate::ir::Module;

/// The first difference along a chain of versions, each with its relation to the one before.
fn difference(first: &str, later: &[(Relation, &str)]) -> Option<String> {
    let mut before: Module = first.parse().unwrap();
    let (mut baseline, _) = Baseline::record(&before, 0, Limits::default()).unwrap();
    later.iter().find_map(|&(relation, text)| {
        let after: Module = text.parse().unwrap();
        let outcome = baseline.follow(&before, &after, relation);
        before = after;
        Some(outcome.err()?.1.message)
    })
}

fn assert_differs(first: &str, later: &[(Relation, &str)], expected: &str) {
    let message = difference(first, later).unwrap_or_default();
    assert!(message.contains(expected), "{message}");
}

/// Overlapped, both iterations read `%w` before either writes it, and so triple it.
const STALE: &str = r#"func @main(%w: tensor<f32> {variable}) {
  loop %i to 2 {
    %h = identity(%w) {stage = 0}
    host_store(%i) {stream = "early", stage = 0}
    host_store(%i) {stream = "late", stage = 1}
    %n = add(%w, %h) {inplace = 0, stage = 1}
    yield
  }
  return
}"#;

const EXPLICIT: &str = r#"func @main(%w: tensor<f32> {variable}) {
  %h = identity(%w)
  loop %i to 2 {
    host_store(%i) {stream = "late"}
    %n = add(%w, %h) {inplace = 0}
    host_store(%i) {stream = "early"}
    yield
  }
  return
}"#;

#[test]
fn an_explicit_overlap_is_the_overlapped_run_from_then_on() {
    let explicit = (Relation::OverlapMadeExplicit, EXPLICIT);
    assert_eq!(difference(STALE, &[explicit, (Relation::Same, EXPLICIT)]), None);
    assert_differs(STALE, &[(Relation::Same, EXPLICIT)], "the variable `%w` differs");
    assert_differs(STALE, &[(Relation::OverlapMadeExplicit, STALE)], "the variable `%w` differs");
    assert_differs(STALE, &[explicit, (Relation::Same, STALE)], "the variable `%w` differs");
}

#[test]
fn an_overlap_that_fails_cannot_be_made_explicit() {
    let backwards = "func @main(%x: tensor<f32>) {
      %a = neg(%x) {stage = 1}
      %b = neg(%a) {stage = 0}
      return %b
    }";
    assert_differs(backwards, &[(Relation::OverlapMadeExplicit, backwards)], "nothing to compare");
}

const ONE_BATCH: &str = r#"module attributes {replicas = 2} {
func @main(%x: tensor<2xf32>, %w: tensor<2xf32> {variable}, %rate: tensor<f32> {optimizer}) {
  %item = host_load() {stream = "in"} : tensor<2xf32>
  %step = mul(%item, %rate)
  %new = add(%w, %step) {inplace = 0}
  %y = mul(%x, %new)
  return %y
}}"#;

const THREE_BATCHES: &str = r#"module attributes {replicas = 2} {
func @main(%xs: tensor<3x2xf32>, %w: tensor<2xf32> {variable}, %rate: tensor<f32> {optimizer}) {
  %zero = constant dense<0> : tensor<i64>
  %ys = loop %i to 3 {
    %x = gather(%xs, %i)
    %item = host_load() {stream = "in"} : tensor<2xf32>
    %step = mul(%item, %rate)
    %new = add(%w, %step) {inplace = 0}
    %y = mul(%x, %new)
    yield scan(%y)
  }
  return %ys
}}"#;

#[test]
fn micro_batches_are_runs_that_share_variables_and_streams() {
    let three = Relation::MicroBatches(3);
    assert_eq!(
        difference(ONE_BATCH, &[(three, THREE_BATCHES), (Relation::Same, THREE_BATCHES)]),
        None
    );
    let one_slice = THREE_BATCHES.replace("%xs, %i", "%xs, %zero");
    assert_differs(
        ONE_BATCH,
        &[(three, &one_slice)],
        "result 0 of `@main` differs at element [1, 0]",
    );
    let unshared = THREE_BATCHES.replace("{inplace = 0}", "");
    assert_differs(ONE_BATCH, &[(three, &unshared)], "differs");
    assert_differs(
        ONE_BATCH,
        &[(Relation::MicroBatches(4), THREE_BATCHES)],
        "`%xs` was tensor<2xf32>",
    );
}

/// The first ops and values of two parsed programs have the same ids, as those of a piece do.
#[test]
fn a_piece_must_give_and_store_what_its_ops_did() {
    let program = |op: &str, stored: &str, rest: &str| {
        let store = format!(r#"host_store({stored}) {{stream = "s"}}"#);
        format!("func @main(%x: tensor<4xf32>) {{ %a = {op}(%x) {store} {rest} }}")
    };
    let whole = program("exp", "%a", "%b = neg(%a) return %b");
    let [right, other_op, other_store] = [("exp", "%a"), ("tanh", "%a"), ("exp", "%x")]
        .map(|(op, stored)| program(op, stored, "return %a"));
    assert_eq!(difference(&whole, &[(Relation::Piece, &right), (Relation::Same, &right)]), None);
    assert_differs(&whole, &[(Relation::Piece, &other_op)], "result 0 of `@main` differs");
    assert_differs(&whole, &[(Relation::Piece, &other_store)], "side effect 0");
}

#[test]
fn weights_are_read_once_for_all_trials_and_versions() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[derive(Debug, Default)]
    struct Counted(AtomicUsize);

    impl crate::ir::WeightFiles for Counted {
        fn read(&self, _: &str, _: u64, bytes: &mut [u8]) -> Result<(), String> {
            self.0.fetch_add(bytes.len(), Relaxed);
            Ok(())
        }
    }

    let text = r#"func @main(%x: tensor<f32>) {
      %small = constant file<"w", 0> : tensor<2x1xf32>
      %large = constant file<"w", 8> : tensor<5000xf32>
      %sum = add(%small, %large)
      %y = add(%sum, %x)
      return %y
    }"#;
    let (mut module, files): (Module, _) = (text.parse().unwrap(), Arc::new(Counted::default()));
    module.set_weight_files(files.clone());
    let (mut baseline, _) = Baseline::record(&module, 0, Limits::default()).unwrap();
    assert!(baseline.trials.len() > 1);
    assert!(baseline.follow(&module, &module.clone(), Relation::Same).is_ok());
    assert_eq!(files.0.load(Relaxed), 4 * 5002);
}
