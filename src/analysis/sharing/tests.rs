//! Programs that are too large to keep as test files.

use super::{Reason, Sharing};
use crate::base::Budget;
use crate::ir::{Module, OpId, Storage};
use crate::passes::{ALL, Pipeline};

/// A function of `%v0` and `%x` with `count` times the lines that `line` gives, and then `end`.
fn repeated(count: usize, line: impl Fn(usize) -> String, end: &str) -> Module {
    let lines: Vec<String> = (0..count).map(line).collect();
    let text = format!(
        "func @main(%v0: tensor<2xf32>, %x: tensor<2xf32>) {{\n{}\n{end}\n}}",
        lines.join("\n")
    );
    text.parse().unwrap()
}

fn shared_after_inplace(mut module: Module) -> usize {
    Pipeline::parse("inplace,verify-alias", ALL).unwrap().run(&mut module).unwrap();
    module.walk_all().filter(|&op| module.storage(op) != Storage::Fresh).count()
}

#[test]
fn a_growing_chain_of_concats_stays_exact() {
    let grow =
        |i| format!("%new{i} = softmax(%x)\n%v{} = concat(%v{i}, %new{i}) {{axis = 0}}", i + 1);
    let shared = shared_after_inplace(repeated(3000, grow, "%y = relu(%v3000)\nreturn %y"));
    assert!((2950..3001).contains(&shared), "{shared}");
}

#[test]
fn a_view_of_too_many_buffers_is_refused() {
    let parts: Vec<String> = (0..300).map(|i| format!("%e{i}")).collect();
    let end = format!("%all = concat({}) {{axis = 0}}\nreturn %all", parts.join(", "));
    let module = repeated(300, |i| format!("%e{i} = exp(%x)"), &end);
    let concat = module.walk_all().nth(300).unwrap();
    let refusal = Sharing::new(&module).check(&module, concat, Storage::View).unwrap_err();
    assert_eq!(refusal.reason, Reason::TooIntricate);
}

/// Each move lands in the gap that the last one halved, so keys have to be spread out again.
#[test]
fn many_readers_move_into_one_gap() {
    let read = |i| format!("%s{i} = rms_norm(%x)");
    let line = |i| if i == 0 { "%a = rms_norm(%v0)\n%e = exp(%x)".to_owned() } else { read(i) };
    assert_eq!(shared_after_inplace(repeated(500, line, "return %e")), 1);
}

#[test]
fn a_spent_budget_refuses_only_long_searches() {
    // Each link's latest operand is off the chain, so only a search can follow it.
    let line = |i| {
        let side = if i == 499 { "%v0".to_owned() } else { format!("%s{i}") };
        let constant = format!("%s{i} = constant dense<1> : tensor<f32>");
        format!("{constant} %v{} = add(%v{i}, {side})", i + 1)
    };
    let module = repeated(500, line, "return %v500");
    let ops: Vec<OpId> = module.walk_all().filter(|&op| !module.operands(op).is_empty()).collect();
    let mut sharing = Sharing::new(&module);
    let mut reason = |op, steps| {
        sharing.budget = Budget::of(steps);
        sharing.grant(&module, op, Storage::InPlace(0)).err().map(|refusal| refusal.reason)
    };
    assert_eq!(reason(ops[0], 0), Some(Reason::OverBudget));
    assert_eq!(reason(ops[0], 10_000), Some(Reason::Cycle));
    assert_eq!(reason(ops[1], 0), None);
}
