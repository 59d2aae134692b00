//! The analyses, and the summaries of functions, that tracing an entry draws on.

use std::rc::Rc;

use crate::analysis::{Costs, Effects, Ipus, Placements, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, OpKind, Placement, RegionId, ValueId};
use crate::passes::Context;

/// What the traces of all entries share.
pub(in super::super) struct Program {
    pub(super) placements: Rc<Placements>,
    pub(super) effects: Rc<Effects>,
    pub(super) writes: Rc<Writes>,
    pub(super) costs: Costs,
    pub(super) calls: Table<FuncId, usize>,
    summaries: Table<RegionId, Summary>,
    pub(super) datum_of: Table<ValueId, usize>,
}

/// Some ops, with all that they hold and call.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub(super) ipus: Ipus,
    pub(super) has_work: bool,
    pub(super) has_unplaced: bool,
    /// Whether any has an `ipu` or a `stage`, or is a copy.
    pub(super) has_placement: bool,
    pub(super) weight_bytes: u64,
}

impl Program {
    pub fn new(module: &Module, context: &mut Context<'_>) -> Result<Self, Diagnostic> {
        let (placements, mut calls) = (context.analysis::<Placements>(module), Table::default());
        for function in module.functions().filter(|&function| placements.is_reached(function)) {
            let callees = module.walk(module.body(function)).filter_map(|op| module.callee(op));
            callees.for_each(|callee| calls[callee] += 1);
        }
        let (summaries, datum_of) = Default::default();
        let (effects, writes) = (context.analysis(module), context.analysis(module));
        let costs = Costs::new(module, &placements, context.target())?;
        Ok(Self { placements, effects, writes, costs, calls, summaries, datum_of })
    }

    /// Call this for each function, callees first, and again for an entry once it has been placed.
    pub fn summarize(&mut self, module: &Module, function: FuncId) {
        self.summarize_region(module, module.body(function));
    }

    fn summarize_region(&mut self, module: &Module, region: RegionId) {
        let mut summary = Summary::default();
        for op in module.ops(region) {
            module.regions(op).iter().for_each(|&inner| self.summarize_region(module, inner));
            let (kind, placement, mut own) =
                (module.kind(op), module.placement(op), self.inside(module, op));
            if kind == OpKind::Constant && module.is_weight(module.result(op)) {
                own.weight_bytes = module.ty(module.result(op)).byte_count() as u64;
            }
            let is_work = !kind.has_body() && kind.is_work();
            own.has_work |= is_work;
            own.has_unplaced = (own.has_unplaced || is_work) && placement.ipu.is_none();
            own.has_placement |= placement != Placement::NONE || kind == OpKind::IpuCopy;
            placement.ipu.into_iter().for_each(|ipu| own.ipus.add(ipu, op));
            summary = summary.and(own);
        }
        self.summaries[region] = summary;
    }

    /// Of the regions or the callee of an op.
    pub(super) fn inside(&self, module: &Module, op: OpId) -> Summary {
        let callee = module.callee(op).map(|callee| module.body(callee));
        let bodies = module.regions(op).iter().chain(&callee);
        bodies.map(|&body| self.summaries[body]).fold(Summary::default(), Summary::and)
    }
}

impl Summary {
    fn and(mut self, other: Self) -> Self {
        self.ipus.add_all(other.ipus);
        Self {
            ipus: self.ipus,
            has_work: self.has_work || other.has_work,
            has_unplaced: self.has_unplaced || other.has_unplaced,
            has_placement: self.has_placement || other.has_placement,
            weight_bytes: self.weight_bytes.saturating_add(other.weight_bytes),
        }
    }
}
