//! Where each value is first used, looking into loops and callees. One sweep, backwards.
//!
//! "First" means in the lowest stage, and then in the order of the text.

use smallvec::SmallVec;

use super::Placements;
use super::residence::Residence;
use crate::ir::{
    Def, FuncId, Loop, Module, OpId, OpKind, Owner, Placement, RegionId, Trips, ValueId,
};

/// An op that uses a value, and where it does.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub op: OpId,
    pub at: Placement,
}

impl Usage {
    pub(super) fn sooner(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first.map(|first| first.or_sooner(second)).or(second)
    }

    /// Chooses between this and a use that is later in the text.
    fn or_sooner(self, later: Option<Self>) -> Self {
        let rank =
            |usage: &Self| (usage.at.stage.is_none(), usage.at.stage, usage.at.ipu.is_none());
        later.filter(|later| rank(later) < rank(&self)).unwrap_or(self)
    }
}

impl Placements {
    /// Where a value is first used. Being returned is not a use. Nor is being scanned, except
    /// for a function's argument.
    pub(crate) fn first_use(&self, value: ValueId) -> Option<Usage> {
        self.first_uses[value]
    }

    /// The stage in which a result of a copy arrives, which is the lowest among its users, and the
    /// user that shows it.
    ///
    /// A loop or a call counts with its own stage if the copy can arrive there. Otherwise, as when
    /// a loop's operands live on several IPUs, the use inside counts.
    pub fn arrival(&self, result: ValueId) -> Option<(u16, OpId)> {
        let usage = self.receivers.get(&result)?;
        Some((usage.at.stage?, usage.op))
    }

    /// Whether a stage is later than a copy's and on its `dst`, as far as those are known.
    fn can_arrive(&self, module: &Module, copy: OpId, stage: u16) -> bool {
        let ipu = self.numbering(module.function_of(module.region_of(copy))).ipu(stage);
        self.of(copy).stage < Some(stage)
            && ipu.is_none_or(|ipu| ipu == module.copy_destination(copy))
    }

    /// Where an op that is not a terminator first uses each of its operands.
    pub(super) fn operand_uses(&self, module: &Module, op: OpId) -> SmallVec<[Option<Usage>; 4]> {
        let own = Usage { op, at: self.of(op) };
        if let Some(callee) = module.callee(op) {
            let of_parameter = |&parameter: &ValueId| {
                let inner = self.first_use(parameter)?;
                let placed = Placement { ipu: module.producing_ipu(parameter), stage: None };
                Some(Usage { at: placed.or(inner.at).or(own.at), ..inner })
            };
            return module.arguments(module.body(callee)).iter().map(of_parameter).collect();
        }
        if let Some(parts) = module.as_loop(op) {
            let count = matches!(parts.trips, Trips::Value(_)).then_some(parts.index);
            let control = count.into_iter().chain(parts.condition.map(|each| each.argument));
            let carried = parts.carried.iter().map(|carried| carried.argument);
            let data = carried.chain(parts.captures.iter().map(|capture| capture.argument));
            // These decide whether the first stage runs, so they cannot wait for a later one.
            let first_stage = self.stages(op).map(|stages| stages.first);
            let is_in_time = |usage: &Usage| own.at.ipu.is_some() || usage.at.stage <= first_stage;
            let control = control.map(|each| self.first_use(each).filter(is_in_time).or(Some(own)));
            return control.chain(data.map(|argument| self.first_use(argument))).collect();
        }
        let of_operand = |index| match module.kind(op) {
            OpKind::IpuCopy => {
                Usage { op, at: Placement { ipu: Some(module.copy_source(op, index)), ..own.at } }
            }
            _ => own,
        };
        (0..module.operands(op).len()).map(of_operand).map(Some).collect()
    }

    pub(super) fn find_first_uses(&mut self, module: &Module, region: RegionId) {
        let before = |&op: &OpId| module.previous_op(op);
        for op in std::iter::successors(before(&module.terminator(region)), before) {
            for &inner in module.regions(op).iter().rev() {
                for &value in module.yielded(inner) {
                    if let usage @ Some(_) = self.taken_by_yield(module, inner, value) {
                        self.note_receiver(module, value, module.terminator(inner), usage);
                        self.note_use(value, usage);
                    }
                }
                self.find_first_uses(module, inner);
                if module.kind(op) == OpKind::If {
                    self.note_branch_results(module, op, inner);
                }
            }
            if let Some(parts) = module.as_loop(op) {
                self.note_back_edges(module, &parts);
                self.note_loop_results(module, &parts);
            } else if let Some(callee) = module.callee(op) {
                self.note_call_results(module, op, callee);
            }
            for (&operand, usage) in module.operands(op).iter().zip(self.operand_uses(module, op)) {
                self.note_receiver(module, operand, op, usage);
                self.note_use(operand, usage);
            }
        }
    }

    /// A loop or a branch within one stage is an op of that stage, and so uses there whatever it
    /// yields without having made it.
    pub(super) fn taken_by_yield(
        &self,
        module: &Module,
        region: RegionId,
        value: ValueId,
    ) -> Option<Usage> {
        let op = module.terminator(region);
        let stages = self.stages(module.parent(op)?).filter(|it| it.first == it.last)?;
        if module.producer(value).is_some_and(|maker| module.region_of(maker) == region) {
            return None;
        }
        let ipu = self.numbering(module.function_of(region)).ipu(stages.first)?;
        Some(Usage { op, at: Placement { ipu: Some(ipu), stage: Some(stages.first) } })
    }

    fn note_use(&mut self, value: ValueId, usage: Option<Usage>) {
        if let Some(usage) = usage {
            self.first_uses[value] = Some(usage.or_sooner(self.first_uses[value]));
        }
    }

    fn note_receiver(&mut self, module: &Module, value: ValueId, op: OpId, usage: Option<Usage>) {
        let Some(copy) = module.copy_of(value) else { return };
        let entered = module.ancestors(op).take_while(|&op| Some(op) != module.parent(copy));
        let staged = entered.filter(|&op| {
            matches!(module.kind(op), OpKind::Loop | OpKind::Call)
                && module
                    .placement(op)
                    .stage
                    .is_some_and(|stage| self.can_arrive(module, copy, stage))
        });
        if let Some(usage) = staged.last().map(|op| Usage { op, at: self.of(op) }).or(usage) {
            self.receivers.insert(value, usage.or_sooner(self.receivers.get(&value).copied()));
        }
    }

    /// In `carry(%a = ...) { ... yield %v }`, `%v` is next used where `%a` is. That counts as a use
    /// of `%v` if it is an argument, or a copy that is on its way there.
    fn note_yield(&mut self, module: &Module, yielded: ValueId, next_use: Option<Usage>) {
        if module.producer(yielded).is_none() {
            return self.note_use(yielded, next_use);
        }
        let (Some(copy), Some(usage)) = (module.copy_of(yielded), next_use) else { return };
        let dst = module.copy_destination(copy);
        if usage.at.ipu == Some(dst) && usage.at.stage > self.of(copy).stage {
            self.note_receiver(module, yielded, copy, next_use);
            self.note_use(yielded, next_use);
        }
    }

    /// `op` gives `yielded` as its `result`. With an IPU of its own, it takes an argument there.
    fn note_handed_on(&mut self, module: &Module, op: OpId, yielded: ValueId, result: ValueId) {
        let own = Usage { op, at: self.of(op) };
        let is_taken_here = own.at.ipu.is_some() && module.producer(yielded).is_none();
        self.note_yield(
            module,
            yielded,
            if is_taken_here { Some(own) } else { self.first_use(result) },
        );
    }

    fn note_branch_results(&mut self, module: &Module, op: OpId, region: RegionId) {
        for (&yielded, &result) in module.yielded(region).iter().zip(module.results(op)) {
            self.note_handed_on(module, op, yielded, result);
        }
    }

    /// A function's argument that reaches a result of a loop untouched is used where that is.
    fn note_loop_results(&mut self, module: &Module, parts: &Loop) {
        let untouched = parts.carried.iter().filter(|each| self.first_use(each.argument).is_none());
        let scans = parts.scans.iter().map(|scan| (scan.yielded, scan.result));
        let given: SmallVec<[_; 4]> =
            untouched.map(|each| (each.yielded, each.result)).chain(scans).collect();
        for (yielded, result) in given {
            let source = match module.def(yielded) {
                Def::Argument(region, _) if region != parts.body => Some(yielded),
                Def::Argument(_, index) if self.first_use(yielded).is_none() => {
                    module.loop_operand_for(parts.op, index)
                }
                _ => None,
            };
            if let Some(source) = source.filter(|&value| is_of_function(module, value)) {
                self.note_handed_on(module, parts.op, source, result);
            }
        }
    }

    /// An operand that the callee only hands back is used where that result is.
    fn note_call_results(&mut self, module: &Module, call: OpId, callee: FuncId) {
        let returned = module.yielded(module.body(callee));
        for (&returned, &result) in returned.iter().zip(module.results(call)) {
            if let Residence::OfOperand(index) = self.residences[returned] {
                let operand = module.operands(call)[index as usize];
                self.note_yield(module, operand, self.first_use(result));
            }
        }
    }

    fn note_back_edges(&mut self, module: &Module, parts: &Loop) {
        let carried = parts.carried.iter().map(|carried| (carried.argument, carried.yielded));
        let condition = parts.condition.map(|each| (each.argument, each.yielded));
        let edges: Vec<(ValueId, ValueId)> = condition.into_iter().chain(carried).collect();
        // The arguments follow the index in this same order.
        let edge_into = |value| match module.def(value) {
            Def::Argument(region, index) if region == parts.body => {
                edges.get(index.checked_sub(1)?)
            }
            _ => None,
        };
        for &(argument, mut yielded) in &edges {
            let Some(usage) = self.first_use(argument) else { continue };
            // An argument that is only handed on to another waits where that one is used.
            while let Some(&(_, next)) = edge_into(yielded)
                && self.first_use(yielded).is_none()
            {
                self.first_uses[yielded] = Some(usage);
                yielded = next;
            }
            if edge_into(yielded).is_none() {
                self.note_yield(module, yielded, Some(usage));
            }
        }
    }
}

fn is_of_function(module: &Module, value: ValueId) -> bool {
    let owner = module.owner(module.defining_region(value));
    module.producer(value).is_none() && matches!(owner, Owner::Function(_))
}
