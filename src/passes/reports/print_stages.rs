//! Reports each stage's IPU, ops, weights and traffic.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::analysis::{Numbering, Placements};
use crate::base::{Diagnostic, Table, count};
use crate::ir::{FuncId, Module, OpKind, ValueId};
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass = Pass::inspecting(
    "print-stages",
    "Report each stage's IPU, ops, weight bytes and bytes sent on",
    run,
)
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A line for each stage of each entry, and one for the ops that have none. Entries that call the
same staged function are reported together.

| Figure | What it counts |
|---|---|
| ops | All but constants, copies and terminators. A loop's body counts once, and a callee with \
  no stages once for each call. |
| weight bytes | Each `variable` in the first stage that uses it, and each constant of 1 KiB or \
  more in every stage that does |
| bytes sent | The operands of the stage's copies |";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x8xf32>, %w: tensor<8x8xf32> {variable}) {
  %h = matmul(%x, %w) {ipu = 0, stage = 0}
  %h.on1 = ipu_copy(%h) {src = 0, dst = 1, stage = 0}
  %y = relu(%h.on1) {ipu = 1, stage = 1}
  return %y
}";

#[derive(Clone, Copy, Default, PartialEq)]
struct Load {
    ops: usize,
    weight_bytes: u128,
    sent_bytes: u128,
}

impl Load {
    /// Calls of calls multiply, so the sums have no bound.
    fn add(&mut self, other: Self) {
        self.ops = self.ops.saturating_add(other.ops);
        self.weight_bytes = self.weight_bytes.saturating_add(other.weight_bytes);
        self.sent_bytes = self.sent_bytes.saturating_add(other.sent_bytes);
    }
}

/// Under `None` is what has no stage, or takes it from a call.
type Loads = BTreeMap<Option<u16>, Load>;

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let placements = context.analysis::<Placements>(module);
    let mut loads = Table::<FuncId, Loads>::default();
    for function in module.call_order().callees_first {
        loads[function] = loads_of(module, &placements, function, &loads);
    }
    for numbering in placements.numberings() {
        let entries = numbering.functions.iter().filter(|&&function| !module.is_private(function));
        let names: Vec<String> = entries.map(|&entry| module.symbol(entry).to_string()).collect();
        let mut total = Loads::new();
        for &function in
            numbering.functions.iter().filter(|&&function| placements.is_reached(function))
        {
            let own = loads[function]
                .iter()
                .filter(|(stage, _)| stage.is_some() || !module.is_private(function));
            own.for_each(|(&stage, &load)| total.entry(stage).or_default().add(load));
        }
        if !names.is_empty() {
            report(&names.join(", "), numbering, &total, context);
        }
    }
    Ok(())
}

fn loads_of(
    module: &Module,
    placements: &Placements,
    function: FuncId,
    of_callees: &Table<FuncId, Loads>,
) -> Loads {
    let has_stages = !placements.numbering(function).stages.is_empty();
    let bytes = |value: ValueId| module.ty(value).byte_count() as u128;
    let (mut loads, mut counted) = (Loads::new(), FxHashSet::default());
    for op in module.walk(module.body(function)) {
        let load = loads.entry(placements.of(op).stage.filter(|_| has_stages)).or_default();
        if module.kind(op) == OpKind::IpuCopy {
            load.sent_bytes += module.operands(op).iter().map(|&value| bytes(value)).sum::<u128>();
        }
        load.add(Load { ops: module.kind(op).is_work().into(), ..Load::default() });
        let floating = module.callee(op).and_then(|callee| of_callees[callee].get(&None));
        load.add(floating.copied().unwrap_or_default());
        for need in placements.needs(module, op).iter().filter(|need| module.is_weight(need.value))
        {
            let first_use =
                placements.first_use(need.value).filter(|_| module.producer(need.value).is_none());
            let stage = first_use.map_or(need.at, |usage| usage.at).stage.filter(|_| has_stages);
            if counted.insert((need.value, stage)) {
                loads
                    .entry(stage)
                    .or_default()
                    .add(Load { weight_bytes: bytes(need.value), ..Load::default() });
            }
        }
    }
    loads
}

fn report(entries: &str, numbering: &Numbering, loads: &Loads, context: &mut Context<'_>) {
    let figures = |Load { ops, weight_bytes, sent_bytes }| {
        format!("{}, {weight_bytes} weight bytes, {sent_bytes} bytes sent", count(ops, "op"))
    };
    for (&number, stage) in &numbering.stages {
        let ipu = match (stage.ipu(), stage.ipus.iter().next()) {
            (Some(ipu), _) => format!("ipu {ipu}"),
            (None, Some(_)) => "several ipus".to_owned(),
            (None, None) => "no ipu".to_owned(),
        };
        let load = loads.get(&Some(number)).copied().unwrap_or_default();
        context.report(format_args!("{entries} stage {number}: {ipu}, {}", figures(load)));
    }
    if let Some(&load) = loads.get(&None).filter(|&&load| load != Load::default()) {
        context.report(format_args!("{entries} no stage: {}", figures(load)));
    }
}
