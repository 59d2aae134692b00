//! One way through a plan: how far it has got, and the values that it holds.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::{Action, Branch, Plan, Slot, Step};
use crate::base::Diagnostic;
use crate::interp::storage::{Value, Values};
use crate::ir::{Module, OpId};

pub(super) struct Progress {
    plan: Rc<Plan>,
    /// The next step.
    pub cursor: usize,
    /// Whether the machine is running the step before that.
    is_running: bool,
    values: FxHashMap<Slot, Value>,
    taken: FxHashSet<Branch>,
    /// Results of an `if` and exports stand for other slots, which may be filled stages later.
    /// These give the link in each direction until then. Exports are numbered after the slots.
    stands_for: FxHashMap<Slot, Slot>,
    waiting: FxHashMap<Slot, Vec<Slot>>,
    /// The exports that have been made, by position, for the owner to take.
    pub exported: Vec<(usize, Value)>,
}

/// Where [`Progress::advance`] stopped.
pub(super) enum Pause {
    /// The machine is to run this op, whose inputs it has been given.
    Run(OpId),
    /// The next step needs a slot that is empty.
    Missing(Slot),
    /// The next step is in this later stage.
    Stage(u16),
    End,
}

impl Progress {
    pub fn new(plan: Rc<Plan>) -> Self {
        let (values, taken, stands_for, waiting, exported) = Default::default();
        let mut progress = Self {
            plan: plan.clone(),
            cursor: 0,
            is_running: false,
            values,
            taken,
            stands_for,
            waiting,
            exported,
        };
        for (position, &(_, slot)) in plan.exports.iter().enumerate() {
            progress.link(plan.slots.len() + position, slot);
        }
        progress
    }

    /// Gives a slot its value, and so all that stand for it.
    pub fn fill(&mut self, slot: Slot, value: &Value) {
        let mut pending: smallvec::SmallVec<[Slot; 2]> = smallvec::smallvec![slot];
        while let Some(slot) = pending.pop() {
            self.stands_for.remove(&slot);
            pending.extend(self.waiting.remove(&slot).unwrap_or_default());
            match self.plan.slots.get(slot) {
                None => self.exported.push((slot - self.plan.slots.len(), value.clone())),
                Some(info) if info.last_use >= Some(self.cursor) => {
                    self.values.insert(slot, value.clone());
                }
                Some(_) => {}
            }
        }
    }

    fn link(&mut self, alias: Slot, slot: Slot) {
        if let Some(value) = self.values.get(&slot).cloned() {
            return self.fill(alias, &value);
        }
        self.stands_for.insert(alias, slot);
        self.waiting.entry(slot).or_default().push(alias);
    }

    /// The slot that an empty one is waiting for in the end.
    fn awaited(&self, mut slot: Slot) -> Slot {
        while let Some(&other) = self.stands_for.get(&slot) {
            slot = other;
        }
        slot
    }

    /// The slot that an export is waiting for.
    pub fn awaited_by_export(&self, position: usize) -> Slot {
        self.awaited(self.plan.slots.len() + position)
    }

    /// Takes the results of the last op from the machine's `values`, and goes on to the next op
    /// whose stage is at most `stage`.
    pub fn advance(&mut self, module: &Module, stage: u16, values: &mut Values) -> Pause {
        let plan = self.plan.clone();
        if std::mem::take(&mut self.is_running) {
            let (step, made) = (&plan.steps[self.cursor - 1], std::mem::take(values));
            for (result, &slot) in module.results(step.op).iter().zip(&step.results) {
                self.fill(slot, &made[result]);
            }
        }
        while let Some(step) = plan.steps.get(self.cursor) {
            if step.time.stage > stage {
                return Pause::Stage(step.time.stage);
            }
            if step.guard.is_none_or(|branch| self.taken.contains(&branch)) {
                let missing = step.inputs.iter().find(|(_, slot)| !self.values.contains_key(slot));
                if let Some(&(_, slot)) = missing {
                    return Pause::Missing(self.awaited(slot));
                }
                self.start(step, values);
            }
            for slot in step.uses().filter(|&slot| plan.slots[slot].last_use == Some(self.cursor)) {
                self.values.remove(&slot);
            }
            self.cursor += 1;
            if self.is_running {
                return Pause::Run(step.op);
            }
        }
        Pause::End
    }

    fn start(&mut self, step: &Step, values: &mut Values) {
        match &step.action {
            Action::Run(_) => {
                values
                    .extend(step.inputs.iter().map(|(id, slot)| (*id, self.values[slot].clone())));
                self.is_running = true;
            }
            Action::Choose { first, yields } => {
                let branch = usize::from(self.values[&step.inputs[0].1].read().bits(0) == 0);
                self.taken.insert(first + branch);
                for (&result, &yielded) in step.results.iter().zip(&yields[branch]) {
                    self.link(result, yielded);
                }
            }
        }
    }

    /// The error for a next step that needs `slot` too early. `whose` follows the value's name.
    pub fn too_early(&self, module: &Module, slot: Slot, whose: &str) -> Diagnostic {
        let (step, missing) = (&self.plan.steps[self.cursor], &self.plan.slots[slot]);
        let (name, made) = (module.name(missing.value), missing.made.stage);
        let message = format!(
            "stage {} needs `%{name}`{whose}, which stage {made} has not made yet",
            step.time.stage
        );
        module
            .error(step.op, message)
            .with_note(module.value_span(missing.value), "it is made here")
    }
}
