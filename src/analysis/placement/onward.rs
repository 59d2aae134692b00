//! Follows a copy that is only yielded or returned to the op that uses it. One sweep, callers first.

use super::{Placements, Usage};
use crate::base::Table;
use crate::ir::{FuncId, Module, OpId, OpKind, ValueId};

impl Placements {
    /// Says whether any copy gained a receiver.
    pub(super) fn follow_copies_out(&mut self, module: &Module) -> bool {
        let is_lost = |&value: &ValueId| {
            module.copy_of(value).is_some() && !self.receivers.contains_key(&value)
        };
        let mut terminators = module.live_ops().filter(|&op| module.kind(op).is_terminator());
        if !terminators.any(|op| module.operands(op).iter().any(is_lost)) {
            return false;
        }
        // Where each value is first used, under its own name or that of a result that it becomes.
        let mut onward = self.first_uses.clone();
        let mut of_results = Table::<FuncId, Vec<Option<Usage>>>::default();
        let mut lost = Vec::new();
        for &function in self.callees_first.iter().rev() {
            let ops: Vec<OpId> = module.walk(module.body(function)).collect();
            for &op in ops.iter().rev().filter(|&&op| module.kind(op).is_terminator()) {
                let uses: Vec<Option<Usage>> = match module.parent(op) {
                    Some(parent) => {
                        module.results(parent).iter().map(|&each| onward[each]).collect()
                    }
                    None => std::mem::take(&mut of_results[function]),
                };
                for (&value, usage) in module.operands(op).iter().zip(uses) {
                    onward[value] = Usage::sooner(usage, onward[value]);
                    lost.extend(Some((function, value)).filter(|(_, value)| is_lost(value)));
                }
            }
            for &call in ops.iter().filter(|&&op| module.kind(op) == OpKind::Call) {
                let Some(callee) = module.callee(call) else { continue };
                of_results[callee].resize(module.results(call).len(), None);
                for (known, &result) in of_results[callee].iter_mut().zip(module.results(call)) {
                    *known = Usage::sooner(*known, onward[result]);
                }
            }
        }
        let known = self.receivers.len();
        for (function, value) in lost {
            let Some((copy, usage)) = module.copy_of(value).zip(onward[value]) else { continue };
            let (dst, sent) = (Some(module.copy_destination(copy)), self.of(copy).stage);
            // A copy to the next stage's IPU arrives there, and waits for its user.
            let next = sent.and_then(|sent| self.numbering(function).ipu(sent.checked_add(1)?));
            if usage.at.ipu == dst && usage.at.stage > sent && next != dst {
                self.receivers.insert(value, usage);
            }
        }
        self.receivers.len() > known
    }
}
