//! Counts the ops, weights and copies of each stage, as the text has them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::analysis::Placements;
use crate::base::Table;
use crate::ir::{FuncId, Module, OpKind, ValueId};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Contents {
    pub ops: usize,
    pub weight_bytes: u128,
    pub sent_bytes: u128,
}

impl Contents {
    /// Calls of calls multiply, so the sums have no bound.
    pub(super) fn add(&mut self, other: Self) {
        self.ops = self.ops.saturating_add(other.ops);
        self.weight_bytes = self.weight_bytes.saturating_add(other.weight_bytes);
        self.sent_bytes = self.sent_bytes.saturating_add(other.sent_bytes);
    }
}

/// Under `None` is what has no stage, or takes it from a call.
type ByStage = BTreeMap<Option<u16>, Contents>;

pub(super) fn of_functions(module: &Module, placements: &Placements) -> Table<FuncId, ByStage> {
    let mut all = Table::default();
    for function in module.call_order().callees_first {
        all[function] = of_function(module, placements, function, &all);
    }
    all
}

fn of_function(
    module: &Module,
    placements: &Placements,
    function: FuncId,
    of_callees: &Table<FuncId, ByStage>,
) -> ByStage {
    let has_stages = !placements.numbering(function).stages.is_empty();
    let bytes = |value: ValueId| module.ty(value).byte_count() as u128;
    let (mut stages, mut counted) = (ByStage::new(), FxHashSet::default());
    for op in module.walk(module.body(function)) {
        let stage = stages.entry(placements.of(op).stage.filter(|_| has_stages)).or_default();
        if module.kind(op) == OpKind::IpuCopy {
            stage.sent_bytes += module.operands(op).iter().map(|&value| bytes(value)).sum::<u128>();
        }
        stage.add(Contents { ops: module.kind(op).is_work().into(), ..Contents::default() });
        let floating = module.callee(op).and_then(|callee| of_callees[callee].get(&None));
        stage.add(floating.copied().unwrap_or_default());
        for need in placements.needs(module, op).iter().filter(|need| module.is_weight(need.value))
        {
            let is_variable = module.producer(need.value).is_none();
            let first_use = placements.first_use(need.value).filter(|_| is_variable);
            let stage = first_use.map_or(need.at, |usage| usage.at).stage.filter(|_| has_stages);
            if (is_variable || !module.is_initial(op, need.index))
                && counted.insert((need.value, stage))
            {
                let weight = Contents { weight_bytes: bytes(need.value), ..Contents::default() };
                stages.entry(stage).or_default().add(weight);
            }
        }
    }
    stages
}
