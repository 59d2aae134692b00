//! The pattern driver, which serves patterns in Rust and rules in text.
//!
//! It sweeps the text once. Operands are rewritten before their users, and what replaces an op is
//! swept in its turn, so one sweep finds all that it can know about. Only values made during a
//! sweep, of which the analysis of writes knows nothing, are worth another.

use super::sweep::Sweep;
use crate::base::Budget;
use crate::ir::{Module, OpId, RegionId};
use crate::passes::Context;
use crate::rewrite::Rewriter;

/// A pattern has applied. These ops, in order, stand where the old one did, and are swept next.
pub(super) struct Rewritten(pub Vec<OpId>);

pub(super) trait Patterns {
    /// Whether they apply in a function that stands for an ONNX node, which export can write back
    /// only as long as its ops are unchanged.
    const ENTER_NODES: bool = false;

    fn start_sweep(&mut self, _: &Sweep<'_, '_, '_>) {}

    /// Applies the first pattern that matches at `op`. It may erase `op` and ops before it.
    fn apply(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten>;

    /// For a loop or a branch that stays, once its regions have been swept.
    fn leave(&mut self, _: &mut Sweep<'_, '_, '_>, _: OpId) {}

    fn end_sweep(&mut self, _: &mut Sweep<'_, '_, '_>) {}
}

pub(super) fn apply_patterns<P: Patterns>(
    patterns: &mut P,
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
) {
    for round in 0..Budget::SWEEPS.left() {
        let sweep = &mut Sweep::new(module, context, round == 0);
        patterns.start_sweep(sweep);
        for function in sweep.module.functions().collect::<Vec<_>>() {
            let body = sweep.module.body(function);
            if P::ENTER_NODES || !sweep.module.function_attrs(function).has(Module::ONNX_OP) {
                sweep_region(patterns, sweep, body);
            } else {
                let why =
                    "this function stays as it is, to be exported as one node, until `inline`";
                sweep.remark(|module| module.remark(module.terminator(body), why));
            }
        }
        patterns.end_sweep(sweep);
        if !sweep.wants_another {
            return;
        }
        module.settle_constraints();
    }
    if let Some(op) = module.walk_all().next() {
        context.remark(|| {
            module.remark(op, "the sweeps ran out of budget, and another run may do more")
        });
    }
}

fn sweep_region(patterns: &mut impl Patterns, sweep: &mut Sweep<'_, '_, '_>, region: RegionId) {
    let mut next = sweep.module.first_op(region);
    while let Some(op) = next {
        next = sweep.module.next_op(op);
        if let Some(Rewritten(new_ops)) = patterns.apply(sweep, op) {
            next = new_ops.into_iter().find(|&op| !sweep.module.is_erased(op)).or(next);
        } else if !sweep.module.regions(op).is_empty() {
            for inner in sweep.module.regions(op).to_vec() {
                sweep_region(patterns, sweep, inner);
            }
            patterns.leave(sweep, op);
        }
    }
}
