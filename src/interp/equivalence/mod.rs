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
mod piece;
#[cfg(any(test, fuzzing))]
mod quick;
mod search;
#[cfg(test)]
mod tests;
mod trace;
mod trial;

use std::rc::Rc;

pub(crate) use compare::Aspect;

use self::attempt::Finished;
use self::compare::{Comparison, Difference, EventOrder};
use self::gaps::Gaps;
use self::piece::Piece;
use self::trial::{Overlapped, Trial, now_fails};
use super::run::{Interpreter, Limits, Order};
use super::weight_cache::WeightCache;
use crate::base::{Budget, Diagnostic, Severity};
use crate::ir::{FuncId, Module};
use crate::tensor::Tolerance;
use crate::tensor::allocation::catch_out_of_memory;

/// How what a pass's output computes follows from what its input does.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Relation {
    /// The sequential runs are the same, and so are the overlapped runs if the input has stages.
    #[default]
    Same,
    /// As `Same`, but floats may round differently, and are compared within a tolerance.
    Rounds,
    /// As `Same`, but if the input has a hazard, its overlapped run may change. If that no longer
    /// finishes, it is for `verify-pipeline` to explain.
    MayRemoveHazards,
    /// The output's sequential run is the input's overlapped run.
    OverlapMadeExplicit,
    /// Each entry does what so many runs of it did, which share variables and streams. Its results
    /// have gained a leading axis of that size, as have the arguments that differ between the runs.
    MicroBatches(usize),
    /// The entry that nothing calls holds some ops of one region of the input, which were moved and
    /// not copied. Given what they got there, they give what they did.
    Piece,
}

impl Relation {
    fn tolerance(self, before: &Module) -> Tolerance {
        let values = before.functions().flat_map(|function| before.values_of(function));
        match self {
            Self::Rounds => Tolerance::of_rounding(values.map(|value| before.ty(value).elem())),
            _ => Tolerance::Exact,
        }
    }
}

/// What the entries of a program do on some inputs.
#[derive(Clone)]
pub(crate) struct Baseline {
    trials: Vec<Trial>,
    limits: Limits,
    weights: Rc<WeightCache>,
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
        let weights = Rc::new(WeightCache::with_room(limits.memory));
        let interpreter = Interpreter::with_weights(module, weights.clone());
        let mut baseline = Self { trials: Vec::new(), limits, weights };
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
        catch_out_of_memory(|| self.repeat_trials(before, after, relation)).unwrap_or_else(
            |failure| {
                let entry = after.functions().find(|&function| !after.is_private(function));
                let span = entry.and_then(|entry| after.function_span(entry));
                Err((Aspect::Unchecked, Diagnostic::error(failure.to_string()).at(span)))
            },
        )
    }

    fn repeat_trials(
        &mut self,
        before: &Module,
        after: &Module,
        relation: Relation,
    ) -> Result<(), Difference> {
        let (weights, limits) = (self.weights.clone(), self.limits);
        let interpreter = Interpreter::with_weights(after, weights.clone());
        match relation {
            Relation::Piece => return self.follow_piece(before, &interpreter),
            Relation::MicroBatches(_) => self.generate_streams(),
            _ => {}
        }
        let original = std::cell::LazyCell::new(|| Interpreter::with_weights(before, weights));
        let (mut followed, tolerance) = (Vec::new(), relation.tolerance(before));
        for trials in self.trials.chunk_by(|a, b| a.entry == b.entry) {
            let (name, so_far) = (&trials[0].entry, followed.len());
            let gone = || Diagnostic::error(format!("the entry `@{name}` is gone"));
            let entry = after.function_named(name).filter(|&entry| !after.is_private(entry));
            let entry = entry.ok_or_else(|| (Aspect::Interface, gone()))?;
            let relation = if after.holds_defaults(entry) { Relation::Same } else { relation };
            for trial in trials {
                let comparison = Comparison { module: after, entry, feed: &trial.feed, tolerance };
                let expected = match (relation, &trial.overlapped) {
                    (
                        Relation::Same
                        | Relation::Rounds
                        | Relation::MayRemoveHazards
                        | Relation::Piece,
                        _,
                    )
                    | (Relation::OverlapMadeExplicit, Overlapped::NoStages) => {
                        followed.push(trial.repeat(&interpreter, &comparison, limits, relation)?);
                        continue;
                    }
                    (Relation::OverlapMadeExplicit, Overlapped::Failed(_)) => continue,
                    (Relation::OverlapMadeExplicit, Overlapped::Finished(outputs)) => {
                        (trial.steps, outputs.clone(), EventOrder::WithinStreams)
                    }
                    (Relation::MicroBatches(count), _) => {
                        // The other micro-batches may have trip counts of any size, and once one
                        // trial has been followed, it does not pay to wait for those.
                        let patience =
                            trial.steps.saturating_mul(16).max(Budget::MICRO_BATCHES.left() as u64);
                        let steps = if followed.len() > so_far { patience } else { u64::MAX };
                        let limits = Limits { steps: limits.steps.min(steps), ..limits };
                        match batches::run_one_by_one(&original, &comparison, count, limits)? {
                            Some((steps, outputs)) => (steps, outputs, EventOrder::All),
                            None => continue,
                        }
                    }
                };
                followed.push(trial.restart(&interpreter, &comparison, limits, expected)?);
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

    /// Goes back to streams without end, since those that were recorded for a piece last one run.
    fn generate_streams(&mut self) {
        for trial in self.trials.iter_mut().filter(|trial| !trial.feed.streams.is_empty()) {
            Rc::make_mut(&mut trial.feed).streams.clear();
        }
    }

    /// Makes a trial of the piece from each trial of the whole that reaches it.
    fn follow_piece(
        &mut self,
        whole: &Module,
        interpreter: &Interpreter<'_>,
    ) -> Result<(), Difference> {
        let (module, limits) = (interpreter.module, self.limits);
        let lost =
            || (Aspect::Interface, Diagnostic::error("no entry holds a piece of the original"));
        let piece = Piece::find(whole, module).ok_or_else(lost)?;
        let (entry, span) = (piece.entry, module.function_span(piece.entry));
        let (mut followed, mut of_callees) = (Vec::new(), Vec::new());
        for trial in &self.trials {
            let kept = module.function_named(&trial.entry);
            if let Some(callee) = kept.filter(|&it| it != entry && !module.holds_defaults(it)) {
                let (module, tolerance) = (interpreter.module, Tolerance::Exact);
                let comparison = Comparison { module, entry: callee, feed: &trial.feed, tolerance };
                of_callees.push(trial.repeat(interpreter, &comparison, limits, Relation::Same)?);
            }
            let original =
                whole.function_named(&trial.entry).expect("the trial is of this version");
            let Some(recordings) = piece.record(original, &trial.feed, trial.limits(limits)) else {
                continue;
            };
            let feed = Rc::new(piece::feed_for(&recordings, &trial.feed));
            let name = module.function_name(entry).into();
            let trial = Trial { entry: name, feed, ..trial.with(Vec::new(), Overlapped::NoStages) };
            let actual =
                trial.run(interpreter, entry, limits, Order::Sequential).map_err(now_fails)?;
            let expected =
                recordings.iter().zip(&actual).map(|(old, new)| piece.expected(old, new));
            let other =
                || Diagnostic::error("the piece gives other values than its ops did").at(span);
            let expected: Vec<_> =
                expected.collect::<Option<_>>().ok_or_else(|| (Aspect::Interface, other()))?;
            Comparison { module, entry, feed: &trial.feed, tolerance: Tolerance::Exact }.runs(
                &expected,
                &actual,
                EventOrder::All,
            )?;
            followed.push(trial.with(actual, trial.overlap(interpreter, entry, limits)));
        }
        if followed.is_empty() {
            let message = "there is nothing to compare the piece with: no input tried reaches it";
            return Err((Aspect::Running, Diagnostic::error(message).at(span)));
        }
        self.trials = [followed, of_callees].concat();
        Ok(())
    }
}
