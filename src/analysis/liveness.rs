//! Finds the ops and values that something needs.
//!
//! A needed op needs its operands, the loops and
//! branches around it, and the writes that it may see. Time is near-linear.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::writes::UnseenWrites;
use super::{Analyses, Effects, Writes};
use crate::base::Table;
use crate::ir::{Def, FuncId, Loop, Module, OpId, OpKind, RegionId, Trips, ValueId};

/// What may be found dead.
#[derive(Clone, Copy, PartialEq, Default)]
pub(crate) enum Scope {
    /// Any op or private function. A needed loop needs all that it carries, captures and scans.
    #[default]
    Ops,
    /// Only loops, the ops in them, and each thing that they carry, capture or scan.
    Loops,
}

/// A value, and the op that reads it, if any does.
type Need = (ValueId, Option<OpId>);

#[derive(Default)]
pub(crate) struct Liveness {
    scope: Scope,
    functions: Table<FuncId, bool>,
    ops: Table<OpId, bool>,
    values: Table<ValueId, bool>,
    pending_ops: Vec<OpId>,
    pending_values: Vec<ValueId>,
    /// What each argument and result of a loop comes from, when its parts count on their own.
    sources: FxHashMap<ValueId, SmallVec<[Need; 2]>>,
}

impl Liveness {
    pub fn new(module: &Module, analyses: &mut Analyses, scope: Scope) -> Self {
        let (effects, writes) = (analyses.get::<Effects>(module), analyses.get::<Writes>(module));
        let mut writes = UnseenWrites::new(module, &writes);
        let mut liveness = Self { scope, ..Self::default() };
        if scope == Scope::Loops {
            module
                .walk_all()
                .filter_map(|op| module.as_loop(op))
                .for_each(|parts| liveness.note_sources(module, &parts));
        }
        for function in module.call_order().callees_first.into_iter().rev() {
            liveness.functions[function] |= !module.is_private(function) || scope == Scope::Loops;
            if !liveness.functions[function] {
                continue;
            }
            let is_seen_outside = |&op: &OpId| {
                module.kind(op) == OpKind::Return
                    || effects.has_side_effects(module, op)
                    || writes.outlives_function(op)
            };
            liveness.pending_ops.extend(module.walk(module.body(function)).filter(is_seen_outside));
            if scope == Scope::Loops {
                liveness.keep_outside_loops(module, module.body(function));
            }
            while let Some(op) = liveness.pending_ops.pop() {
                liveness.mark_op(module, op, &mut writes);
                while let Some(value) = liveness.pending_values.pop() {
                    liveness.mark_value(module, value, &mut writes);
                }
            }
        }
        liveness
    }

    pub fn has_function(&self, function: FuncId) -> bool {
        self.functions[function]
    }

    pub fn has_op(&self, op: OpId) -> bool {
        self.ops[op]
    }

    pub fn has_value(&self, value: ValueId) -> bool {
        self.values[value]
    }

    pub fn scope(&self) -> Scope {
        self.scope
    }

    fn keep_outside_loops(&mut self, module: &Module, region: RegionId) {
        for op in module.ops(region).filter(|&op| module.kind(op) != OpKind::Loop) {
            self.pending_ops.push(op);
            self.pending_values.extend(module.results(op));
            module.regions(op).iter().for_each(|&branch| self.keep_outside_loops(module, branch));
        }
    }

    fn note_sources(&mut self, module: &Module, parts: &Loop) {
        let (start, end) = (Some(parts.op), Some(module.terminator(parts.body)));
        for carried in &parts.carried {
            self.sources.insert(
                carried.argument,
                smallvec![(carried.initial, start), (carried.yielded, end)],
            );
            self.sources.insert(carried.result, smallvec![(carried.argument, None)]);
        }
        self.sources.extend(
            parts
                .captures
                .iter()
                .map(|capture| (capture.argument, smallvec![(capture.outer, None)])),
        );
        self.sources
            .extend(parts.scans.iter().map(|scan| (scan.result, smallvec![(scan.yielded, end)])));
    }

    fn need(&mut self, (value, reader): Need, writes: &mut UnseenWrites<'_>) {
        self.pending_values.push(value);
        if let Some(reader) = reader {
            writes.take_seen_through(reader, value, &mut self.pending_ops);
        }
    }

    fn mark_op(&mut self, module: &Module, op: OpId, writes: &mut UnseenWrites<'_>) {
        if std::mem::replace(&mut self.ops[op], true) {
            return;
        }
        let parent = module.parent(op);
        self.pending_ops.extend(parent);
        self.pending_ops.extend(module.regions(op).iter().map(|&region| module.terminator(region)));
        if let Some(callee) = module.callee(op) {
            self.functions[callee] = true;
        }
        let ended =
            parent.filter(|_| module.kind(op) == OpKind::Yield).map(|parent| module.kind(parent));
        if self.scope == Scope::Loops && ended.unwrap_or(module.kind(op)) == OpKind::Loop {
            return module
                .as_loop(op)
                .into_iter()
                .for_each(|parts| self.need_control(module, &parts, writes));
        }
        if ended != Some(OpKind::If) {
            self.pending_values.extend(module.operands(op));
        }
        writes.take_seen_by(op, &mut self.pending_ops);
    }

    /// What decides how often a loop runs.
    fn need_control(&mut self, module: &Module, parts: &Loop, writes: &mut UnseenWrites<'_>) {
        if let Trips::Value(count) = parts.trips {
            self.need((count, Some(parts.op)), writes);
        }
        if let Some(condition) = parts.condition {
            self.need((condition.initial, Some(parts.op)), writes);
            self.need((condition.yielded, Some(module.terminator(parts.body))), writes);
        }
    }

    fn mark_value(&mut self, module: &Module, value: ValueId, writes: &mut UnseenWrites<'_>) {
        if std::mem::replace(&mut self.values[value], true) {
            return;
        }
        for source in self.sources.remove(&value).unwrap_or_default() {
            self.need(source, writes);
        }
        if let Def::Result(op, index) = module.def(value) {
            self.pending_ops.push(op);
            if module.kind(op) == OpKind::If {
                self.pending_values
                    .extend(module.regions(op).iter().map(|&region| module.yielded(region)[index]));
            }
        }
    }
}
