//! Which stages each region spans, with all that it holds and calls.

use crate::base::Table;
use crate::ir::{Module, OpId, OpKind, RegionId, ValueId};

/// The lowest and the highest of some stages.
type Range = Option<(u16, u16)>;

fn join(a: Range, b: Range) -> Range {
    match (a, b) {
        (Some(a), Some(b)) => Some((a.0.min(b.0), a.1.max(b.1))),
        _ => a.or(b),
    }
}

/// The stages of some ops. Constants and terminators have none.
///
/// A function's ops may inherit another stage from each call, so this leaves that open.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub range: Range,
    /// Whether they hold a loop of several stages.
    pub has_pipelined_loop: bool,
    /// Whether any has yet to inherit its stage.
    inherits: bool,
    /// The stages of the loops that have one stage so far, and also ops that inherit theirs.
    open_loops: Range,
}

impl Summary {
    /// The same ops inside a loop, a branch or a call that has this stage.
    pub fn inheriting(self, stage: Option<u16>) -> Self {
        let Some(only) = stage.map(|stage| (stage, stage)) else { return self };
        Self {
            range: join(self.range, self.inherits.then_some(only)),
            has_pipelined_loop: self.has_pipelined_loop
                || self.open_loops.is_some_and(|range| range != only),
            inherits: false,
            open_loops: None,
        }
    }

    pub fn first(self) -> Option<u16> {
        self.range.map(|(first, _)| first)
    }

    pub fn has_several_stages(self) -> bool {
        self.range.is_some_and(|(first, last)| first < last)
    }

    fn and(self, other: Self) -> Self {
        Self {
            range: join(self.range, other.range),
            has_pipelined_loop: self.has_pipelined_loop || other.has_pipelined_loop,
            inherits: self.inherits || other.inherits,
            open_loops: join(self.open_loops, other.open_loops),
        }
    }
}

pub(super) struct Stages {
    regions: Table<RegionId, Summary>,
    /// Whether a value is an `optimizer` argument or a copy of one, at every call.
    is_optimizer: Table<ValueId, Option<bool>>,
    pub op_count: usize,
}

impl Stages {
    pub fn new(module: &Module) -> Self {
        let is_optimizer = optimizer_values(module);
        let mut stages = Self { regions: Table::default(), is_optimizer, op_count: 0 };
        for function in module.call_order().callees_first {
            let ops: Vec<OpId> = module.walk(module.body(function)).collect();
            stages.op_count += ops.len();
            for &op in ops.iter().rev() {
                let region = module.region_of(op);
                stages.regions[region] = stages.regions[region].and(stages.of_op(module, op));
            }
        }
        stages
    }

    pub fn is_optimizer_copy(&self, module: &Module, op: OpId) -> bool {
        module.kind(op) == OpKind::IpuCopy
            && module.operands(op).iter().all(|&value| self.is_optimizer[value] == Some(true))
    }

    pub fn of_region(&self, region: RegionId) -> Summary {
        self.regions[region]
    }

    /// Of the ops in the regions or the callee of `op`, before they inherit its stage.
    pub fn inside(&self, module: &Module, op: OpId) -> Summary {
        let callee = module.callee(op).map(|callee| module.body(callee));
        let regions = module.regions(op).iter().copied().chain(callee);
        regions.map(|region| self.regions[region]).fold(Summary::default(), Summary::and)
    }

    fn of_op(&self, module: &Module, op: OpId) -> Summary {
        let kind = module.kind(op);
        if kind == OpKind::Constant || kind.is_terminator() {
            return Summary::default();
        }
        let mut summary = self.inside(module, op);
        summary.inherits |= summary.range.is_none();
        if kind == OpKind::Loop {
            summary.has_pipelined_loop |= summary.has_several_stages();
            summary.open_loops =
                join(summary.open_loops, summary.range.filter(|_| summary.inherits));
        }
        summary.inheriting(module.placement(op).stage)
    }
}

fn optimizer_values(module: &Module) -> Table<ValueId, Option<bool>> {
    let mut is_optimizer = Table::<ValueId, Option<bool>>::default();
    for function in module.call_order().callees_first.into_iter().rev() {
        let body = module.body(function);
        for &argument in module.arguments(body).iter().filter(|_| !module.is_private(function)) {
            is_optimizer[argument] = Some(module.argument_attrs(argument).has("optimizer"));
        }
        for op in module.walk(body) {
            let receivers = match (module.kind(op), module.callee(op)) {
                (_, Some(callee)) => module.arguments(module.body(callee)),
                (OpKind::IpuCopy, _) => module.results(op),
                (OpKind::Loop, _) => {
                    let arguments = module.arguments(module.regions(op)[0]);
                    &arguments[arguments.len() - module.capture_count(op)..]
                }
                _ => continue,
            };
            // A loop's captures are its last operands.
            for (&from, &to) in module.operands(op).iter().rev().zip(receivers.iter().rev()) {
                let is = is_optimizer[from] == Some(true) && is_optimizer[to] != Some(false);
                is_optimizer[to] = Some(is);
            }
        }
    }
    is_optimizer
}
