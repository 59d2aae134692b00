//! Which stages there are, and which IPU each is on.
//!
//! One numbering covers an entry and all that it calls. Entries that call the same function share
//! a numbering only if that function names a stage. The cost does not depend on stage numbers.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ipus, Placements};
use crate::base::{Diagnostic, Table};
use crate::ir::{FuncId, Module, OpId, OpKind};

/// The stages of some functions.
#[derive(Default)]
pub struct Numbering {
    /// In the order of the text.
    pub(crate) functions: Vec<FuncId>,
    /// By number.
    pub stages: BTreeMap<u16, Stage>,
    /// Pairs of an IPU and a stage that is on it alone.
    by_ipu: BTreeSet<(u16, u16)>,
}

/// A stage that has an op, other than an unplaced constant or a copy of `optimizer` arguments.
#[derive(Clone, Copy)]
pub struct Stage {
    /// One of its ops.
    pub(crate) witness: OpId,
    /// The `ipu` of its ops.
    pub ipus: Ipus,
    /// The `src` of its copies, but for those of `optimizer` arguments.
    pub(crate) senders: Ipus,
}

impl Stage {
    /// The IPU of its ops, or else the one that its copies leave.
    pub fn ipu(&self) -> Option<u16> {
        if self.ipus.iter().next().is_some() { self.ipus.only() } else { self.senders.only() }
    }

    /// Fails if its ops are on two IPUs.
    pub(crate) fn check_one_ipu(&self, module: &Module, number: u16) -> Result<(), Diagnostic> {
        let [Some((first, one)), Some((second, other))] = self.ipus.0 else { return Ok(()) };
        let number = module.stage_as_written(other, number);
        Err(module
            .error(other, format!("stage {number} is on two IPUs, {first} and {second}"))
            .with_note(module.span(one), format!("{} is on IPU {first}", module.describe(one)))
            .with_help("give the ops of each IPU a stage of their own"))
    }
}

impl Numbering {
    /// The IPU of a stage, if it has exactly one.
    pub fn ipu(&self, stage: u16) -> Option<u16> {
        self.stages.get(&stage)?.ipu()
    }

    /// The latest stage on `ipu` that is earlier than `stage`.
    pub(crate) fn previous_on(&self, ipu: u16, stage: u16) -> Option<u16> {
        self.by_ipu.range((ipu, 0)..(ipu, stage)).next_back().map(|&(_, stage)| stage)
    }

    /// The earliest stage on `ipu` that is later than `stage`.
    pub(crate) fn next_on(&self, ipu: u16, stage: u16) -> Option<u16> {
        let later = (ipu, stage.checked_add(1)?)..=(ipu, u16::MAX);
        self.by_ipu.range(later).next().map(|&(_, stage)| stage)
    }
}

impl Placements {
    /// The numbering that a function's stages belong to.
    pub fn numbering(&self, function: FuncId) -> &Numbering {
        &self.numberings[self.numbering_of[function]]
    }

    /// Every numbering, in the order of their first functions.
    pub(crate) fn numberings(&self) -> &[Numbering] {
        &self.numberings
    }

    pub(super) fn map_stages(&mut self, module: &Module) {
        let names_stage = self.group_functions(module);
        // The IPUs of the ops that take their stage from a call.
        let mut floating = Table::<FuncId, Ipus>::default();
        for function in self.callees_first.clone() {
            for op in module.walk(module.body(function)) {
                if module.is_placeless(op) || self.is_optimizer_copy(module, op) {
                    continue;
                }
                let (mut ipus, senders) = self.ipus_of(module, function, op);
                if let Some(callee) = module.callee(op) {
                    ipus.add_all(floating[callee]);
                }
                let Some(stage) = self.of(op).stage.filter(|_| names_stage[function]) else {
                    floating[function].add_all(ipus);
                    continue;
                };
                let stages = &mut self.numberings[self.numbering_of[function]].stages;
                let stage = stages.entry(stage).or_insert(Stage { witness: op, ipus, senders });
                stage.ipus.add_all(ipus);
                stage.senders.add_all(senders);
            }
        }
        for Numbering { stages, by_ipu, .. } in &mut self.numberings {
            by_ipu
                .extend(stages.iter().filter_map(|(&number, stage)| Some((stage.ipu()?, number))));
        }
    }

    /// The IPUs that an op runs on, and those that it sends from.
    fn ipus_of(&self, module: &Module, function: FuncId, op: OpId) -> (Ipus, Ipus) {
        let (mut ipus, mut senders) = (Ipus::default(), Ipus::default());
        if module.kind(op) == OpKind::IpuCopy {
            let operands = module.operands(op).iter().enumerate();
            let piped = operands.filter(|&(_, &value)| !self.is_optimizer(value));
            for source in piped.map(|(index, _)| module.copy_source(op, index)) {
                senders.add(source, op);
            }
        } else if let Some(ipu) = self.of(op).ipu {
            ipus.add(ipu, op);
        } else if self.of(op).stage.is_some() {
            ipus = self.calling_ipus(function);
        }
        (ipus, senders)
    }

    /// Gives each function its numbering, and says which name a stage, if only in a callee.
    fn group_functions(&mut self, module: &Module) -> Table<FuncId, bool> {
        let mut names_stage = Table::<FuncId, bool>::default();
        let mut neighbours = Table::<FuncId, Vec<FuncId>>::default();
        for &function in &self.callees_first {
            for op in module.walk(module.body(function)) {
                names_stage[function] |= module.placement(op).stage.is_some();
                if let Some(callee) = module.callee(op).filter(|&callee| names_stage[callee]) {
                    names_stage[function] = true;
                    neighbours[function].push(callee);
                    neighbours[callee].push(function);
                }
            }
        }
        let mut is_grouped = Table::<FuncId, bool>::default();
        for first in module.functions() {
            let (mut functions, mut pending) = (Vec::new(), vec![first]);
            while let Some(function) = pending.pop() {
                if !std::mem::replace(&mut is_grouped[function], true) {
                    self.numbering_of[function] = self.numberings.len();
                    functions.push(function);
                    pending.extend(&neighbours[function]);
                }
            }
            if !functions.is_empty() {
                functions.sort_unstable();
                self.numberings.push(Numbering { functions, ..Numbering::default() });
            }
        }
        names_stage
    }
}
