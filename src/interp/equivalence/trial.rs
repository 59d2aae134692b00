//! One input for one entry, with what its two runs gave.

use std::rc::Rc;

use super::Relation;
use super::compare::{Aspect, Comparison, Difference, EventOrder, Observed, observe};
use crate::base::Diagnostic;
use crate::interp::feed::Feed;
use crate::interp::run::{Interpreter, Limit, Limits, Order, Stop};
use crate::ir::FuncId;

#[derive(Clone)]
pub(super) struct Trial {
    pub entry: Rc<str>,
    pub feed: Rc<Feed>,
    pub steps: u64,
    /// By replica.
    pub sequential: Vec<Observed>,
    pub overlapped: Overlapped,
}

#[derive(Clone)]
pub(super) enum Overlapped {
    NoStages,
    Failed(Rc<Diagnostic>),
    Finished(Vec<Observed>),
}

impl Trial {
    /// A pass may fairly add work, as when it lowers a scan, but not without end.
    pub fn limits(&self, first: Limits) -> Limits {
        Limits {
            steps: self.steps.saturating_mul(16).max(first.steps),
            memory: first.memory.saturating_mul(2),
        }
    }

    pub fn run(
        &self,
        interpreter: &Interpreter<'_>,
        entry: FuncId,
        limits: Limits,
        order: Order,
    ) -> Result<Vec<Observed>, Box<Stop>> {
        let limits = self.limits(limits);
        let run = interpreter.run(entry, &self.feed, limits, order)?;
        Ok(observe(run.outputs))
    }

    /// The overlapped run of a version that has none to be compared with.
    pub fn overlap(
        &self,
        interpreter: &Interpreter<'_>,
        entry: FuncId,
        limits: Limits,
    ) -> Overlapped {
        if !interpreter.is_staged(entry) {
            return Overlapped::NoStages;
        }
        let outputs = self.run(interpreter, entry, limits, Order::Overlapped);
        outputs.map_or_else(|stop| Overlapped::Failed(Rc::new(stop.error)), Overlapped::Finished)
    }

    /// The same trial of a version that must do the same.
    pub fn repeat(
        &self,
        interpreter: &Interpreter<'_>,
        comparison: &Comparison<'_>,
        limits: Limits,
        relation: Relation,
    ) -> Result<Self, Difference> {
        let entry = comparison.entry;
        let run_and_compare = |order, expected, events| {
            let outputs = self.run(interpreter, entry, limits, order).map_err(now_fails)?;
            comparison.runs(expected, &outputs, events).map(|()| outputs)
        };
        let which = match self.overlapped {
            Overlapped::NoStages => "",
            _ => "in the sequential run, ",
        };
        let sequential = run_and_compare(Order::Sequential, &self.sequential, EventOrder::All)
            .map_err(|(aspect, error)| (aspect, error.prefixed(which)))?;
        let is_building = relation == Relation::MayRemoveHazards;
        // A pass that gives a program stages is not blamed for their hazards.
        let Overlapped::Finished(expected) = &self.overlapped else {
            return Ok(self.with(sequential, self.overlap(interpreter, entry, limits)));
        };
        let outputs = match run_and_compare(Order::Overlapped, expected, EventOrder::WithinStreams)
        {
            Err((Aspect::Running, error)) if is_building => {
                return Ok(self.with(sequential, Overlapped::Failed(Rc::new(error))));
            }
            Err(difference @ (Aspect::Unchecked, _)) => return Err(difference),
            outcome => outcome.map_err(|(_, error)| {
                (Aspect::Overlap, error.prefixed("in the overlapped run, "))
            })?,
        };
        let is_staged = interpreter.is_staged(entry);
        Ok(self.with(
            sequential,
            if is_staged { Overlapped::Finished(outputs) } else { Overlapped::NoStages },
        ))
    }

    /// The trial of a version whose sequential run must give `expected`, which took `steps`.
    pub fn restart(
        &self,
        interpreter: &Interpreter<'_>,
        comparison: &Comparison<'_>,
        limits: Limits,
        (steps, expected, events): (u64, Vec<Observed>, EventOrder),
    ) -> Result<Self, Difference> {
        let trial = Self { steps, ..self.with(expected, Overlapped::NoStages) };
        let sequential = trial
            .run(interpreter, comparison.entry, limits, Order::Sequential)
            .map_err(now_fails)?;
        comparison.runs(&trial.sequential, &sequential, events)?;
        Ok(trial.with(sequential, trial.overlap(interpreter, comparison.entry, limits)))
    }

    pub fn with(&self, sequential: Vec<Observed>, overlapped: Overlapped) -> Self {
        let (entry, feed) = (self.entry.clone(), self.feed.clone());
        Self { entry, feed, steps: self.steps, sequential, overlapped }
    }
}

#[expect(clippy::boxed_local, reason = "it is given the errors of runs")]
pub(super) fn now_fails(stop: Box<Stop>) -> Difference {
    match stop.limit {
        Some(Limit::SystemMemory) => (Aspect::Unchecked, stop.error),
        _ => (Aspect::Running, stop.error.prefixed("it now fails: ")),
    }
}
