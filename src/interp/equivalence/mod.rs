//! Checks by running that two versions of a program do the same.
//!
//! [`search`] finds inputs for the first version, and [`gaps`] says what they leave unchecked. Each
//! input is a trial, which is repeated after every pass.

mod attempt;
mod batches;
mod climb;
mod compare;
mod flow;
mod gaps;
mod guides;
mod inputs;
#[cfg(any(test, fuzzing))]
mod quick;
mod search;
#[cfg(test)]
mod tests;
mod trace;

use std::rc::Rc;

pub(crate) use compare::Aspect;

use self::attempt::Finished;
use self::compare::{Comparison, Difference, EventOrder, Observed, observe};
use self::gaps::Gaps;
use super::feed::Feed;
use super::run::{Interpreter, Limits, Order};
use crate::base::{Diagnostic, Severity};
use crate::ir::{FuncId, Module};

/// How what a pass's output computes follows from what its input does.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Relation {
    /// The sequential runs are the same, and so are the overlapped runs if the input has stages.
    #[default]
    Same,
    /// As `Same`, but if the input has a hazard, its overlapped run may change. If that no longer
    /// finishes, it is for `verify-pipeline` to explain.
    MayRemoveHazards,
    /// The output's sequential run is the input's overlapped run.
    OverlapMadeExplicit,
    /// Each entry does what so many runs of it did, which share variables and streams. Its results
    /// have gained a leading axis of that size, as have the arguments that differ between the runs.
    MicroBatches(usize),
}

/// What the entries of a program do on some inputs.
#[derive(Clone)]
pub(crate) struct Baseline {
    trials: Vec<Trial>,
    limits: Limits,
}

#[derive(Clone)]
struct Trial {
    entry: Rc<str>,
    feed: Rc<Feed>,
    steps: u64,
    /// By replica.
    sequential: Vec<Observed>,
    overlapped: Overlapped,
}

#[derive(Clone)]
enum Overlapped {
    NoStages,
    Failed(Rc<Diagnostic>),
    Finished(Vec<Observed>),
}

impl Baseline {
    /// Searches for inputs, and records what they give. Also gives a warning or an error for each
    /// part of the program that they leave unchecked.
    ///
    /// Fails unless there is an entry and each runs on some input.
    pub fn record(
        module: &Module,
        seed: u64,
        limits: Limits,
    ) -> Result<(Self, Vec<Diagnostic>), Diagnostic> {
        let mut gaps = Gaps::default();
        let baseline = Self::record_with(module, limits, |interpreter, entry| {
            search::find_inputs(interpreter, entry, seed, limits, &mut gaps)
        })?;
        let mut diagnostics = gaps.into_diagnostics();
        diagnostics.extend(baseline.failed_overlaps());
        Ok((baseline, diagnostics))
    }

    /// A warning for each entry with stages whose overlapped run never finished.
    fn failed_overlaps(&self) -> impl Iterator<Item = Diagnostic> {
        self.trials.chunk_by(|a, b| a.entry == b.entry).filter_map(|trials| {
            let mut errors = trials.iter().map(|trial| match &trial.overlapped {
                Overlapped::Failed(error) => Some(error),
                _ => None,
            });
            let error = Diagnostic::clone(errors.try_fold(None, |_, each| each.map(Some))??);
            let why = format!("the overlapped run of `@{}` is unchecked: ", trials[0].entry);
            Some(Diagnostic { severity: Severity::Warning, ..error.prefixed(&why) })
        })
    }

    fn record_with(
        module: &Module,
        limits: Limits,
        mut find_inputs: impl FnMut(&Interpreter<'_>, FuncId) -> Result<Vec<Finished>, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let interpreter = Interpreter::new(module);
        let mut baseline = Self { trials: Vec::new(), limits };
        for entry in module.functions().filter(|&function| !module.is_private(function)) {
            let found = find_inputs(&interpreter, entry).map_err(|error| {
                let symbol = module.symbol(entry);
                let why = format!(
                    "cannot check equivalence, since `{symbol}` runs on none of the inputs tried"
                );
                error.prefixed(&format!("{why}: "))
            })?;
            for Finished { feed, steps, outputs } in found {
                let (name, overlapped) = (module.function_name(entry).into(), Overlapped::NoStages);
                let mut trial = Trial { entry: name, feed, steps, sequential: outputs, overlapped };
                trial.overlapped = trial.overlap(&interpreter, entry, limits);
                baseline.trials.push(trial);
            }
        }
        if baseline.trials.is_empty() {
            let first =
                module.functions().next().and_then(|function| module.function_span(function));
            let error =
                Diagnostic::error("cannot check equivalence, since there is no entry to run");
            return Err(error.at(first).with_help("an entry is a function that is not `private`"));
        }
        Ok(baseline)
    }

    /// The most ops that one of its runs took.
    pub fn most_steps(&self) -> u64 {
        self.trials.iter().map(|trial| trial.steps).max().unwrap_or(0)
    }

    /// Lets the next pass change the overlapped runs.
    pub fn forget_overlapped_runs(&mut self) {
        self.trials.iter_mut().for_each(|trial| trial.overlapped = Overlapped::NoStages);
    }

    /// Checks a pass that made `after` from `before`, the version that this describes, and gives
    /// the first difference. If there is none, this goes on to describe `after`.
    pub fn follow(
        &mut self,
        before: &Module,
        after: &Module,
        relation: Relation,
    ) -> Result<(), Difference> {
        let (interpreter, limits) = (Interpreter::new(after), self.limits);
        let original = std::cell::LazyCell::new(|| Interpreter::new(before));
        let mut followed = Vec::new();
        for trials in self.trials.chunk_by(|a, b| a.entry == b.entry) {
            let (name, so_far) = (&trials[0].entry, followed.len());
            let gone = || Diagnostic::error(format!("the entry `@{name}` is gone"));
            let entry = after.function_named(name).filter(|&entry| !after.is_private(entry));
            let entry = entry.ok_or_else(|| (Aspect::Interface, gone()))?;
            let relation = if after.holds_defaults(entry) { Relation::Same } else { relation };
            for trial in trials {
                let comparison = Comparison { module: after, entry, feed: &trial.feed };
                let expected = match (relation, &trial.overlapped) {
                    (Relation::Same | Relation::MayRemoveHazards, _)
                    | (Relation::OverlapMadeExplicit, Overlapped::NoStages) => {
                        followed.push(trial.repeat(&interpreter, entry, limits, relation)?);
                        continue;
                    }
                    (Relation::OverlapMadeExplicit, Overlapped::Failed(_)) => continue,
                    (Relation::OverlapMadeExplicit, Overlapped::Finished(outputs)) => {
                        (trial.steps, outputs.clone(), EventOrder::WithinStreams)
                    }
                    (Relation::MicroBatches(count), _) => {
                        match batches::run_one_by_one(&original, &comparison, count, limits)? {
                            Some((steps, outputs)) => (steps, outputs, EventOrder::All),
                            None => continue,
                        }
                    }
                };
                followed.push(trial.restart(&interpreter, entry, limits, expected)?);
            }
            if followed.len() == so_far {
                let message = format!(
                    "there is nothing to compare `@{name}` with: the run that it replaces fails on every input tried"
                );
                return Err((
                    Aspect::Running,
                    Diagnostic::error(message).at(after.function_span(entry)),
                ));
            }
        }
        self.trials = followed;
        Ok(())
    }
}

impl Trial {
    /// A pass may fairly add work, as when it lowers a scan, but not without end.
    fn run(
        &self,
        interpreter: &Interpreter<'_>,
        entry: FuncId,
        limits: Limits,
        order: Order,
    ) -> Result<Vec<Observed>, Diagnostic> {
        let limits = Limits {
            steps: self.steps.saturating_mul(16).max(limits.steps),
            memory: limits.memory.saturating_mul(2),
        };
        let run = interpreter.run(entry, &self.feed, limits, order).map_err(|stop| stop.error)?;
        Ok(observe(run.outputs))
    }

    /// The overlapped run of a version that has none to be compared with.
    fn overlap(&self, interpreter: &Interpreter<'_>, entry: FuncId, limits: Limits) -> Overlapped {
        if !interpreter.is_staged(entry) {
            return Overlapped::NoStages;
        }
        let outputs = self.run(interpreter, entry, limits, Order::Overlapped);
        outputs.map_or_else(|error| Overlapped::Failed(Rc::new(error)), Overlapped::Finished)
    }

    /// The same trial of a version that must do the same.
    fn repeat(
        &self,
        interpreter: &Interpreter<'_>,
        entry: FuncId,
        limits: Limits,
        relation: Relation,
    ) -> Result<Self, Difference> {
        let comparison = Comparison { module: interpreter.module, entry, feed: &self.feed };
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
    fn restart(
        &self,
        interpreter: &Interpreter<'_>,
        entry: FuncId,
        limits: Limits,
        (steps, expected, events): (u64, Vec<Observed>, EventOrder),
    ) -> Result<Self, Difference> {
        let trial = Self { steps, ..self.with(expected, Overlapped::NoStages) };
        let sequential =
            trial.run(interpreter, entry, limits, Order::Sequential).map_err(now_fails)?;
        let comparison = Comparison { module: interpreter.module, entry, feed: &self.feed };
        comparison.runs(&trial.sequential, &sequential, events)?;
        Ok(trial.with(sequential, trial.overlap(interpreter, entry, limits)))
    }

    fn with(&self, sequential: Vec<Observed>, overlapped: Overlapped) -> Self {
        let (entry, feed) = (self.entry.clone(), self.feed.clone());
        Self { entry, feed, steps: self.steps, sequential, overlapped }
    }
}

fn now_fails(error: Diagnostic) -> Difference {
    (Aspect::Running, error.prefixed("it now fails: "))
}
