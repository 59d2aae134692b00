//! Replaces a loop by calls of its stages: stage `s` runs iteration `c - s` in cycle `c`.
//!
//! The steady loop has the cycles in which every stage runs. When the count is known, the fill and
//! the flush are written out. Otherwise they are loops too: see `rolled`.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{Operand, StageFunction};
use super::plan::{Plan, SlotKind};
use crate::base::{Budget, Diagnostic};
use crate::ir::{OpId, OpKind, Placement, Point, Trips, ValueId};
use crate::passes::Context;
use crate::rewrite::{NewOp, Rewriter};

/// No run gets further than the loop's index can count.
pub(super) const MOST_TRIPS: u64 = i64::MAX as u64;

pub(super) fn replace_loop(
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
    plan: &Plan,
    functions: &[Option<StageFunction>],
    budget: &mut Budget,
) -> Result<(), Diagnostic> {
    let op = plan.parts.op;
    let mut known = module.constant_trips(op).filter(|_| plan.parts.condition.is_none());
    if known.is_some_and(|trips| budget.spend(written_out_size(plan, functions, trips)).is_err()) {
        let why = "the fill and the flush are loops, as they would take too many calls";
        context.remark(|| module.remark(op, why));
        known = None;
    }
    let constants_end =
        module.previous_op(op).map_or(Point::Start(module.region_of(op)), Point::After);
    let mut cycles = Cycles {
        module,
        plan,
        functions,
        at: Point::Before(op),
        constants_end,
        contents: vec![None; plan.slots.len()],
        numbers: FxHashMap::default(),
        zeros: FxHashMap::default(),
        loops: Vec::new(),
    };
    cycles.start(known.is_none());
    match known {
        Some(trips) => cycles.write_out(trips.min(MOST_TRIPS)),
        None => cycles.roll(),
    }
    cycles.finish(known.is_none())
}

/// The calls of the fill and the flush, with their operands and results.
fn written_out_size(plan: &Plan, functions: &[Option<StageFunction>], trips: u64) -> usize {
    let operands = functions.iter().flatten().map(|function| function.operands.len());
    let one_iteration = plan.stages.len() + operands.sum::<usize>() + plan.slots.len();
    one_iteration.saturating_mul(trips.min(plan.stages.len() as u64 - 1) as usize)
}

/// A cycle's number.
#[derive(Clone, Copy)]
pub(super) enum Cycle {
    Known(u64),
    /// A value, plus a number.
    Counted(ValueId, usize),
}

/// Which of the stages of a cycle really run.
#[derive(Clone, Copy)]
pub(super) enum Guard {
    All,
    /// Those whose iteration has begun, given the loop's count.
    Fill(Option<ValueId>),
    /// Those whose iteration is below this.
    Flush(ValueId),
}

pub(super) struct Cycles<'a, 'm> {
    pub module: &'a mut Rewriter<'m>,
    pub plan: &'a Plan,
    functions: &'a [Option<StageFunction>],
    pub at: Point,
    /// Where the next constant goes: ahead of all the cycles.
    constants_end: Point,
    /// What each slot holds at that point.
    contents: Vec<Option<ValueId>>,
    numbers: FxHashMap<i64, ValueId>,
    zeros: FxHashMap<usize, ValueId>,
    loops: Vec<OpId>,
}

impl Cycles<'_, '_> {
    pub fn depth(&self) -> usize {
        self.plan.stages.len() - 1
    }

    fn placement(&self, stage: usize) -> Placement {
        Placement { ipu: self.plan.stages[stage].ipu, stage: None }
    }

    pub fn name(&self, slot: usize, suffix: impl std::fmt::Display) -> String {
        format!("{}.{suffix}", self.plan.slots[slot].name(self.module))
    }

    pub fn held(&self, slot: usize) -> ValueId {
        self.contents[slot].expect("a slot is written before it is read")
    }

    pub fn insert(&mut self, stage: usize, new: NewOp, name: impl Into<String>) -> ValueId {
        let new = new.like(self.plan.parts.op).placement(self.placement(stage)).named(name);
        self.module.insert_value(self.at, new)
    }

    pub fn binary(
        &mut self,
        stage: usize,
        kind: OpKind,
        pair: [ValueId; 2],
        name: &str,
    ) -> ValueId {
        self.insert(stage, NewOp::new(kind, &pair), name)
    }

    fn constant(&mut self, new: NewOp) -> ValueId {
        let op = self.module.insert(self.constants_end, new);
        self.constants_end = Point::After(op);
        self.module.result(op)
    }

    pub fn number(&mut self, number: i64) -> ValueId {
        if let Some(&known) = self.numbers.get(&number) {
            return known;
        }
        let constant = self.constant(NewOp::index(number).named(format!("c{number}")));
        *self.numbers.entry(number).or_insert(constant)
    }

    pub fn zeros(&mut self, slot: usize) -> ValueId {
        if let Some(&known) = self.zeros.get(&slot) {
            return known;
        }
        let ty = self.plan.slots[slot].ty(self.module).expect("the plan has checked it");
        let constant = self.constant(NewOp::zeros(&ty).named(self.name(slot, "zeros")));
        *self.zeros.entry(slot).or_insert(constant)
    }

    /// Gives each slot its first contents. A loop copies what it carries, but a call does not.
    fn start(&mut self, is_rolled: bool) {
        for (index, slot) in self.plan.slots.iter().enumerate() {
            let (mut value, needs_copy) = match slot.kind {
                SlotKind::Carried { initial, written, .. } => {
                    (initial, written.initial || written.argument && !is_rolled)
                }
                SlotKind::InFlight if !is_rolled => continue,
                _ => (self.zeros(index), !is_rolled),
            };
            if needs_copy {
                let name = self.name(index, "start");
                value = self.insert(slot.stage, NewOp::new(OpKind::Identity, &[value]), name);
            }
            self.contents[index] = Some(value);
        }
    }

    fn write_out(&mut self, trips: u64) {
        let depth = self.depth() as u64;
        let run = |this: &mut Self, cycles: Range<u64>| {
            for cycle in cycles {
                let stages =
                    (cycle + 1).saturating_sub(trips) as usize..cycle.min(depth) as usize + 1;
                this.cycle(Cycle::Known(cycle), stages, Guard::All);
            }
        };
        run(self, 0..depth);
        if trips > depth {
            self.steady(Trips::Literal(trips - depth), |stage| {
                (trips - 1 - stage as u64).to_string()
            });
        }
        run(self, trips.max(depth)..trips + depth);
    }

    /// The slot of the `while`.
    pub fn condition(&self) -> Option<usize> {
        self.plan.parts.condition.map(|_| 0)
    }

    pub fn steady(&mut self, trips: Trips, suffix: impl Fn(usize) -> String) {
        let depth = self.depth();
        self.repeat(trips, 0..depth + 1, true, suffix, |_, round| {
            (Cycle::Counted(round, depth), Guard::All)
        });
    }

    /// Adds a loop of cycles. `suffix` names its results by their stage, and `describe` says which
    /// cycle a trip is.
    pub fn repeat(
        &mut self,
        trips: Trips,
        stages: Range<usize>,
        is_steady: bool,
        suffix: impl Fn(usize) -> String,
        describe: impl FnOnce(&mut Self, ValueId) -> (Cycle, Guard),
    ) {
        let (slots, old) = (&self.plan.slots, self.plan.parts.op);
        let condition = self.condition().filter(|_| is_steady).map(|slot| (slot, self.held(slot)));
        let is_carried = |&slot: &usize| {
            (stages.contains(&slots[slot].stage) || slots[slot].is_in_flight())
                && condition.is_none_or(|(other, _)| other != slot)
        };
        let carried: Vec<(usize, ValueId)> =
            (0..slots.len()).filter(is_carried).map(|slot| (slot, self.held(slot))).collect();
        let op = self.module.insert_loop(self.at, trips);
        self.module.edit_loop(op, |edit| {
            if let Some((_, initial)) = condition {
                edit.set_condition(initial, initial);
            }
            for (position, &(_, initial)) in carried.iter().enumerate() {
                edit.insert_carried(position, initial);
            }
        });
        let body = self.module.regions(op)[0];
        let arguments = self.module.arguments(body).to_vec();
        self.module.set_name(arguments[0], "round");
        for (&(slot, _), &argument) in condition.iter().chain(&carried).zip(&arguments[1..]) {
            self.module.set_name(argument, &slots[slot].name(self.module));
            self.contents[slot] = Some(argument);
        }

        self.at = Point::End(body);
        let (cycle, guard) = describe(self, arguments[0]);
        self.cycle(cycle, stages.clone(), guard);
        for &(slot, _) in carried.iter().filter(|(slot, _)| !stages.contains(&slots[*slot].stage)) {
            self.contents[slot] = Some(self.zeros(slot));
        }
        self.at = Point::Before(old);

        let contents = &self.contents;
        let held = |slot: usize| contents[slot].expect("the loop has an argument for it");
        self.module.edit_loop(op, |edit| {
            if let Some((slot, initial)) = condition {
                edit.set_condition(initial, held(slot));
            }
            for (position, &(slot, initial)) in carried.iter().enumerate() {
                edit.replace_carried(position, initial, held(slot));
            }
        });
        for (position, (slot, _)) in carried.into_iter().enumerate() {
            let result = self.module.results(op)[position];
            self.module.set_name(result, &self.name(slot, suffix(slots[slot].stage)));
            self.contents[slot] = Some(result);
        }
        self.loops.push(op);
    }

    /// Runs stages in order. What they send arrives when the cycle ends.
    fn cycle(&mut self, cycle: Cycle, stages: Range<usize>, guard: Guard) {
        let mut sent = Vec::new();
        for stage in stages {
            let Some(function) = &self.functions[stage] else { continue };
            let op = match guard {
                Guard::All => self.call(function, stage, |this| this.iteration(cycle, stage)),
                _ => self.call_if_due(function, stage, cycle, guard),
            };
            let suffix = match cycle {
                Cycle::Known(cycle) => (cycle - stage as u64).to_string(),
                Cycle::Counted(..) => "next".to_owned(),
            };
            for (position, &slot) in self.plan.stages[stage].outputs.iter().enumerate() {
                let result = self.module.results(op)[position];
                self.module.set_name(result, &self.name(slot, &suffix));
                match self.plan.slots[slot].is_in_flight() {
                    true => sent.push((slot, result)),
                    false => self.contents[slot] = Some(result),
                }
            }
        }
        sent.into_iter().for_each(|(slot, value)| self.contents[slot] = Some(value));
    }

    pub fn iteration(&mut self, cycle: Cycle, stage: usize) -> ValueId {
        let (base, offset) = match cycle {
            Cycle::Known(cycle) => return self.number((cycle - stage as u64) as i64),
            Cycle::Counted(base, offset) if offset == stage => return base,
            Cycle::Counted(base, offset) => (base, offset),
        };
        let kind = if offset > stage { OpKind::Add } else { OpKind::Sub };
        let distance = self.number(offset.abs_diff(stage) as i64);
        let index = self.module.name(self.plan.parts.index);
        let name = format!("{index}.stage{}", self.plan.stages[stage].number);
        self.binary(stage, kind, [base, distance], &name)
    }

    pub fn call(
        &mut self,
        function: &StageFunction,
        stage: usize,
        iteration: impl Fn(&mut Self) -> ValueId,
    ) -> OpId {
        let value_of = |operand: &Operand| match *operand {
            Operand::Iteration => iteration(self),
            Operand::Shared(value) => value,
            Operand::Slot(slot) => self.held(slot),
        };
        let operands: Vec<ValueId> = function.operands.iter().map(value_of).collect();
        let call = NewOp::new(OpKind::Call, &operands).attr("callee", function.callee.clone());
        self.module.insert(self.at, call.like(self.plan.parts.op).placement(self.placement(stage)))
    }

    /// Puts the slots' last contents in the place of the old loop's results.
    fn finish(mut self, is_rolled: bool) -> Result<(), Diagnostic> {
        let (mut values, mut new_ops) = (Vec::new(), self.loops.clone());
        for (index, slot) in self.plan.slots.iter().enumerate() {
            let mut value = match slot.kind {
                SlotKind::Carried { result: Some(_), .. } | SlotKind::Rows { .. } => {
                    self.held(index)
                }
                _ => continue,
            };
            if let SlotKind::Carried { initial, written, .. } = slot.kind {
                if written.result && !written.argument && !is_rolled {
                    let name = self.name(index, "last");
                    value = self.insert(slot.stage, NewOp::new(OpKind::Identity, &[value]), name);
                }
                new_ops.extend(self.module.producer(value).filter(|_| value != initial));
            } else {
                new_ops.extend(self.module.producer(value));
            }
            values.push(value);
        }
        let mut seen = FxHashSet::default();
        new_ops.retain(|&op| seen.insert(op));
        self.loops.iter().try_for_each(|&op| self.module.check_nesting(op))?;
        self.module.replace(self.plan.parts.op, &new_ops, &values);
        // Each stage has its own copy of the small constants.
        for &op in self.plan.stages.iter().flat_map(|stage| &stage.remade) {
            let is_left = self.module.kind(op) == OpKind::Constant && !self.module.is_erased(op);
            if is_left && self.module.is_unused(self.module.result(op)) {
                self.module.erase(op);
            }
        }
        Ok(())
    }
}
