//! Where each value lives, and where each operand must be. One sweep, forwards.
//!
//! A result lives where it is made. An argument of a function or of a loop lives where it is first
//! used, so that is where the operand that is bound to it must be.

use smallvec::SmallVec;

use super::{Numbering, Placements, Usage};
use crate::ir::{
    Condition, FuncId, Loop, Module, OpId, OpKind, Placement, RegionId, Storage, ValueId,
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Residence {
    /// A constant with no `ipu`, or an input that nothing uses.
    #[default]
    Anywhere,
    At(Placement),
    /// Wherever the caller keeps this operand, which the function only hands back.
    OfOperand(u32),
}

impl Residence {
    fn or(self, other: Self) -> Self {
        if self == Self::Anywhere { other } else { self }
    }
}

/// Where an op must have one of its operands.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub index: usize,
    pub value: ValueId,
    /// The op itself, or the one that takes the value from it.
    pub user: OpId,
    pub at: Placement,
    pub passing: Passing,
}

/// What an op does with an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Read,
    Overwritten,
    /// It hands on the storage: as a view, a capture, a call's argument or a branch's result.
    ByReference,
    /// It is a `yield`, which keeps the value for the next iteration.
    Carried,
}

impl Placements {
    /// The IPU that holds a value and the stage that can send it on; `None` if any IPU can use it.
    pub fn home(&self, value: ValueId) -> Option<Placement> {
        match self.residences[value] {
            Residence::At(placement) => Some(placement),
            _ => None,
        }
    }

    /// Whether an op's own `ipu` or `stage` takes its first operand elsewhere, so that the op matters
    /// even if it computes nothing. For an argument it may, as that lives where it is first used.
    pub fn moves_operand(&self, module: &Module, op: OpId) -> bool {
        let operand = module.operands(op)[0];
        let there = match module.producer(operand) {
            Some(_) => self.home(operand).unwrap_or_default(),
            None => Placement { ipu: module.producing_ipu(operand), stage: None },
        };
        module.placement(op).or(there) != there
    }

    /// Where an op must have its operands. Those that may be anywhere are left out.
    pub(crate) fn needs(&self, module: &Module, op: OpId) -> SmallVec<[Need; 4]> {
        let operands = module.operands(op);
        let uses = match module.kind(op) {
            OpKind::Return | OpKind::Yield => self.yield_uses(module, op),
            _ => self.operand_uses(module, op),
        };
        let captures = module.capture_count(op);
        let passing = |index: usize| match (module.kind(op), module.storage(op)) {
            (_, Storage::InPlace(target)) if index == usize::from(target) => Passing::Overwritten,
            (OpKind::Call, _) | (_, Storage::View) => Passing::ByReference,
            (OpKind::Yield, _) => match module.parent(op).map(|parent| module.kind(parent)) {
                Some(OpKind::Loop) => Passing::Carried,
                _ => Passing::ByReference,
            },
            _ if index + captures >= operands.len() => Passing::ByReference,
            _ => Passing::Read,
        };
        let need = |(index, (&value, usage)): (usize, (&ValueId, Option<Usage>))| {
            let Usage { op: user, at } = usage?;
            Some(Need { index, value, user, at, passing: passing(index) })
        };
        operands.iter().zip(uses).enumerate().filter_map(need).collect()
    }

    /// Whether an operand is not on the IPU that needs it, at some call of `function`.
    pub(crate) fn crosses_ipus(&self, function: FuncId, need: &Need) -> bool {
        self.home(need.value).is_some_and(|home| {
            let are_known = home.ipu.and(need.at.ipu).is_some() || self.calls_give_ipu(function);
            are_known && home.ipu != need.at.ipu
        })
    }

    /// The stage that makes or sends an operand, if that is later than the stage that needs it.
    pub(crate) fn made_too_late(&self, module: &Module, need: &Need) -> Option<u16> {
        let made = match module.copy_of(need.value) {
            Some(copy) => self.of(copy).stage?,
            None => self.home(need.value)?.stage?,
        };
        (need.at.stage? < made && !self.is_optimizer(need.value)).then_some(made)
    }

    fn yield_uses(&self, module: &Module, op: OpId) -> SmallVec<[Option<Usage>; 4]> {
        let Some(parent) = module.parent(op) else { return SmallVec::new() };
        let taken = |value| self.taken_by_yield(module, module.region_of(op), value);
        let Some(parts) = module.as_loop(parent) else {
            let of_result = |(&result, &value)| {
                Some(Usage { at: self.home(result)?, ..self.first_use(result).or(taken(value))? })
            };
            return module.results(parent).iter().zip(module.operands(op)).map(of_result).collect();
        };
        let carried =
            parts.carried.iter().map(|each| self.first_use(each.argument).or(taken(each.yielded)));
        // The body's condition is always true, so the next one need not go to where that is used.
        let condition = parts.condition.map(|_| None);
        carried.chain(parts.scans.iter().map(|scan| taken(scan.yielded))).chain(condition).collect()
    }

    pub(super) fn find_residences(&mut self, module: &Module, function: FuncId) {
        let body = module.body(function);
        for (index, &argument) in (0..).zip(module.arguments(body)) {
            self.residences[argument] = match module.producing_ipu(argument) {
                Some(ipu) => self.waiting_on(ipu, self.numbering(function), argument),
                None => self.where_used(argument).or(Residence::OfOperand(index)),
            };
        }
        self.settle_region(module, function, body);
    }

    fn settle_region(&mut self, module: &Module, function: FuncId, region: RegionId) {
        for op in module.ops(region) {
            if let Some(parts) = module.as_loop(op) {
                self.settle_loop(module, function, &parts);
                continue;
            }
            module
                .regions(op)
                .iter()
                .for_each(|&inner| self.settle_region(module, function, inner));
            for (index, &result) in module.results(op).iter().enumerate() {
                self.residences[result] = self.of_result(module, function, op, index);
            }
        }
    }

    fn settle_loop(&mut self, module: &Module, function: FuncId, parts: &Loop) {
        self.residences[parts.index] = self.where_used(parts.index);
        for (operand, argument) in module.loop_bindings(parts.op) {
            self.residences[argument] = self.where_used(argument).or(self.residences[operand]);
        }
        if let Some(Condition { argument, .. }) = parts.condition {
            self.residences[argument] = self.where_used(argument).or(self.if_placed(parts.op));
        }
        for capture in &parts.captures {
            if self.residences[capture.outer] == Residence::Anywhere {
                self.residences[capture.argument] = Residence::Anywhere;
            }
        }
        self.settle_region(module, function, parts.body);
        for (index, &result) in module.results(parts.op).iter().enumerate() {
            self.residences[result] =
                self.of_yielded(module, parts.body, index).or(self.if_placed(parts.op));
        }
        // A value that is copied for the next iteration leaves the loop from where it arrives.
        for need in self.needs(module, module.terminator(parts.body)) {
            if let Some(carried) = parts.carried.get(need.index)
                && self.crosses_ipus(function, &need)
                && self.made_too_late(module, &need).is_none()
            {
                self.residences[carried.result] = Residence::At(need.at);
            }
        }
    }

    fn of_result(&self, module: &Module, function: FuncId, op: OpId, index: usize) -> Residence {
        let (own, result) = (self.of(op), module.results(op)[index]);
        if let Some(callee) = module.callee(op) {
            return match self.residences[module.yielded(module.body(callee))[index]] {
                Residence::Anywhere => self.if_placed(op),
                Residence::At(inner) => Residence::At(inner.or(own)),
                Residence::OfOperand(index) => self.residences[module.operands(op)[index as usize]],
            };
        }
        let is_unplaced = own.ipu.is_none() && !self.calls_give_ipu(function);
        match (module.kind(op), module.storage(op)) {
            (OpKind::If, _) => self.of_branches(module, op, index).or(self.if_placed(op)),
            (OpKind::IpuCopy, _) => self.of_copy(module, self.numbering(function), op, result),
            (OpKind::Constant, _) => match (module.placement(op).ipu, own.stage) {
                (None, _) => Residence::Anywhere,
                (Some(ipu), None) => self.waiting_on(ipu, self.numbering(function), result),
                _ => Residence::At(own),
            },
            (_, Storage::View) if is_unplaced => self.residences[module.operands(op)[0]],
            (_, Storage::InPlace(target)) if is_unplaced => {
                self.residences[module.operands(op)[usize::from(target)]]
            }
            _ => Residence::At(own),
        }
    }

    /// Where the value that a region yields at some index lives as it leaves the region.
    fn of_yielded(&self, module: &Module, region: RegionId, index: usize) -> Residence {
        let value = module.yielded(region)[index];
        match self.taken_by_yield(module, region, value) {
            Some(usage) if self.residences[value] != Residence::Anywhere => Residence::At(usage.at),
            _ => self.residences[value],
        }
    }

    /// Branches that yield on different IPUs must both deliver to where the result is used.
    fn of_branches(&self, module: &Module, op: OpId, index: usize) -> Residence {
        let of_branch = |branch: usize| self.of_yielded(module, module.regions(op)[branch], index);
        match (of_branch(0), of_branch(1)) {
            (Residence::At(one), Residence::At(other)) => {
                let later = Residence::At(if other.stage > one.stage { other } else { one });
                let used = self.where_used(module.results(op)[index]);
                if one.ipu == other.ipu { later } else { used.or(later) }
            }
            (_, placed @ Residence::At(_)) => placed,
            (one, other) => one.or(other),
        }
    }

    /// A copy is on hand when it arrives, or else in the next stage on its `dst`.
    fn of_copy(
        &self,
        module: &Module,
        numbering: &Numbering,
        copy: OpId,
        result: ValueId,
    ) -> Residence {
        let dst = module.copy_destination(copy);
        let arrival = self.arrival(result).map(|(stage, _)| stage);
        let stage = arrival.filter(|&stage| numbering.ipu(stage).is_none_or(|ipu| ipu == dst));
        let next = |sent: u16| numbering.next_on(dst, sent).unwrap_or(sent.saturating_add(1));
        Residence::At(Placement { ipu: Some(dst), stage: stage.or(self.of(copy).stage.map(next)) })
    }

    /// A value with an IPU and no stage is sent from its first user's stage if that is on the IPU,
    /// and otherwise from the latest earlier one that is.
    fn waiting_on(&self, ipu: u16, numbering: &Numbering, value: ValueId) -> Residence {
        let stage = self.first_use(value).and_then(|Usage { at, .. }| match at.ipu {
            Some(other) if other != ipu => numbering.previous_on(ipu, at.stage?),
            _ => at.stage,
        });
        Residence::At(Placement { ipu: Some(ipu), stage })
    }

    fn where_used(&self, value: ValueId) -> Residence {
        self.first_use(value).map_or(Residence::Anywhere, |usage| Residence::At(usage.at))
    }

    fn if_placed(&self, op: OpId) -> Residence {
        self.of(op).ipu.map_or(Residence::Anywhere, |_| Residence::At(self.of(op)))
    }
}
