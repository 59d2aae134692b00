//! Checks the definitions, and defines an op with several results for the property tests.

use super::{AttrDef, Elems, OpDef, OpKind};
use crate::interp::{Baseline, Limits};
use crate::ir::{ElemType, Module, Type};
use crate::passes::{ALL, Pipeline};
use crate::random::{Mix, program};
use crate::tensor::cpu::on_each_machine;

const LIMITS: Limits = Limits { steps: 20_000, memory: 1 << 24 };
const LIMIT: AttrDef<f64> = AttrDef::float("limit").or(1.0);

pub(crate) static SATURATE: OpDef =
    OpDef::pure("test.saturate", &["x"], "`x` with no element above `limit`, and which were.")
        .attrs(&[LIMIT.spec])
        .infer_several(|op| {
            let x = op.operand(0, Elems::Numbers)?;
            Ok(vec![x.clone(), Type::new(ElemType::I1, x.shape())?])
        })
        .evaluate_several(|op, outs| {
            let (x, limit) = (op.operands[0], op.get(LIMIT));
            outs[0].fill(x.numbers().map(|x: f64| x.min(limit)));
            outs[1].fill(x.numbers().map(|x: f64| i128::from(x > limit)));
        });

#[test]
fn built_in_definitions_are_consistent() {
    for kind in OpKind::ALL {
        assert_eq!(kind.def().contradiction(), None, "{kind}");
        assert_eq!(OpKind::ALL.iter().filter(|other| other.name() == kind.name()).count(), 1);
    }
}

/// So every pass is checked on an op with several results, and on one that a driver added.
#[test]
fn random_programs_run_and_fold_the_op_with_several_results() {
    let count = |module: &Module| {
        module.walk_all().filter(|&op| module.kind(op) == SATURATE.register()).count()
    };
    let canonicalize = Pipeline::parse("canonicalize", ALL).unwrap();
    let mut folded = 0;
    for seed in 0..1000 {
        let mut module = program(seed, &Mix { control: false, ..Mix::EVERYTHING });
        let before = count(&module);
        if before > 0
            && let Ok(baseline) = Baseline::record_within(&module, seed, LIMITS)
        {
            canonicalize.run(&mut module).unwrap();
            baseline.compare(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            folded += before - count(&module);
        }
    }
    assert!(folded > 0);
}

/// Its tensors are large enough to be cut into several tasks.
#[test]
fn runs_and_folds_give_the_same_bits_on_every_machine() {
    let text = "func @main() {
      %one = constant dense<0.37> : tensor<72000xf32>
      %ramp = cumsum(%one)
      %wave = sin(%ramp)
      %x = reshape(%wave) {shape = [240, 300]}
      %t = transpose(%x) {perm = [1, 0]}
      %top = slice(%x) {starts = [0, 0], ends = [7, 300]}
      %product = matmul(%top, %t)
      %row = reduce_mean(%x) {axes = [0]}
      %sum = add(%x, %row)
      %normal = layer_norm(%sum, %row, %row)
      %gated = gelu(%normal)
      %curved = tanh(%gated)
      %weights = softmax(%curved) {axis = 0}
      %image = reshape(%curved) {shape = [1, 8, 90, 100]}
      %some = slice(%wave) {starts = [0], ends = [72]}
      %w = reshape(%some) {shape = [8, 1, 3, 3]}
      %filtered = conv(%image, %w) {groups = 8, low = [1, 1], high = [1, 1]}
      %pooled = average_pool(%filtered) {window = [3, 3], strides = [2, 2]}
      return %product, %weights, %pooled
    }";
    let module: Module = text.parse().unwrap();
    let fold = Pipeline::parse("canonicalize{max-fold-bytes=1000000},dce", ALL).unwrap();
    let baseline = Baseline::record(&module, 0, LIMITS).unwrap().0;
    on_each_machine(|| {
        let mut folded = module.clone();
        fold.run(&mut folded).unwrap();
        assert_eq!(folded.walk_all().count(), 4, "three constants and a `return`");
        baseline.compare(&folded).unwrap();
    });
}
