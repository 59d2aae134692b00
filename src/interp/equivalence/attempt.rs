//! Runs an entry on the inputs that the search proposes, within a budget.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::compare::{Observed, observe};
use super::flow::{Flow, control_of};
use super::trace::{Recorder, Trace, count_non_finite};
use crate::base::Budget;
use crate::interp::feed::Feed;
use crate::interp::run::{Interpreter, Limit, Limits, Stop, Usage};
use crate::ir::{FuncId, OpId, OpKind, ValueId};

const SEARCH_WORK: u64 = Budget::INPUT_SEARCH.left() as u64;
const OPTIONAL_WORK: u64 = Budget::OPTIONAL_INPUTS.left() as u64;

/// Roughly in proportion to the time that a run took.
fn work(usage: Usage) -> u64 {
    usage.steps.saturating_mul(128).saturating_add(usage.bytes as u64)
}

/// A sequential run that finished, and its inputs.
#[derive(Clone)]
pub(super) struct Finished {
    pub feed: Rc<Feed>,
    pub steps: u64,
    /// By replica.
    pub outputs: Vec<Observed>,
}

pub(super) struct Attempt {
    pub feed: Rc<Feed>,
    pub trace: Rc<Trace>,
    pub outcome: Result<Finished, Box<Stop>>,
    /// The origins of NaN, and those of infinity if an output is not finite, that inputs influence.
    pub culprits: Vec<OpId>,
}

impl Attempt {
    /// Lower is better. A failure is worse than any NaN, and the worse the earlier it comes.
    pub fn harm(&self) -> f64 {
        const FAILURE: f64 = 1e9;
        match &self.outcome {
            Err(stop) if stop.limit.is_some() => 2.0 * FAILURE,
            Err(stop) => FAILURE + FAILURE / (2.0 + stop.usage.steps as f64),
            Ok(_) if self.culprits.is_empty() => 0.0,
            Ok(_) => self.trace.non_finite,
        }
    }

    pub fn ran_out_of_steps(&self) -> bool {
        self.outcome.as_ref().is_err_and(|stop| stop.limit == Some(Limit::Steps))
    }
}

/// How much a goal of the search matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    Needed,
    Optional,
}

pub(super) struct Runner<'a> {
    interpreter: &'a Interpreter<'a>,
    entry: FuncId,
    flow: &'a Flow,
    limits: Limits,
    /// The controls of the loops whose trips depend on the inputs, and so may never end.
    pub open_loops: Vec<ValueId>,
    /// The steps that an attempt may take, once there is reason to fear an endless loop.
    patience: u64,
    /// The runs that had more than that, and did not end.
    endless_runs: u32,
    /// Of all runs, and of the one that took most.
    work: u64,
    most_work: u64,
    optional_work: u64,
    spare_runs: usize,
    /// The runs that finished, while their inputs may be proposed again.
    known: Vec<Known>,
}

type Outcome = Result<(Usage, Vec<Observed>), Box<Stop>>;

struct Known {
    feed: Weak<Feed>,
    trace: Rc<Trace>,
    usage: Usage,
    outputs: Vec<Observed>,
}

impl<'a> Runner<'a> {
    pub fn new(
        interpreter: &'a Interpreter<'a>,
        entry: FuncId,
        flow: &'a Flow,
        limits: Limits,
    ) -> Self {
        let module = interpreter.module;
        let loops = flow.ops.iter().filter(|&&op| module.kind(op) == OpKind::Loop);
        let open_loops: Vec<_> = loops
            .map(|&op| control_of(module, op))
            .filter(|&control| flow.varies(control))
            .collect();
        let patience = (5000 + 16 * flow.ops.len() as u64) * module.replicas() as u64;
        Self {
            interpreter,
            entry,
            flow,
            limits,
            open_loops,
            patience,
            endless_runs: 0,
            work: 0,
            most_work: 0,
            optional_work: 0,
            spare_runs: Budget::SPARE_RUNS.left(),
            known: Vec::new(),
        }
    }

    /// Whether runs are so costly that a few must do.
    pub fn is_large(&self) -> bool {
        self.most_work > SEARCH_WORK / 8
    }

    /// The most runs that the next goal may take.
    pub fn allowance(&self, priority: Priority) -> usize {
        match priority {
            Priority::Optional if self.optional_work > OPTIONAL_WORK || self.is_large() => 0,
            Priority::Optional => 64,
            Priority::Needed if self.work > SEARCH_WORK || self.is_large() => {
                self.spare_runs.div_ceil(2)
            }
            Priority::Needed => 600,
        }
    }

    /// As [`Self::run`], unless the budget is used up.
    pub fn probe(&mut self, feed: Rc<Feed>, priority: Priority) -> Option<Attempt> {
        if self.allowance(priority) == 0 {
            return None;
        }
        let before = self.work;
        let attempt = self.run(feed);
        match priority {
            Priority::Optional => self.optional_work += self.work - before,
            Priority::Needed if before > SEARCH_WORK || self.is_large() => {
                self.spare_runs -= 1;
            }
            Priority::Needed => {}
        }
        Some(attempt)
    }

    pub fn run(&mut self, feed: Rc<Feed>) -> Attempt {
        let may_be_endless = !self.open_loops.is_empty() || self.endless_runs > 0;
        let steps = if may_be_endless { self.patience } else { self.limits.steps };
        self.run_for(feed, steps.min(self.limits.steps))
    }

    /// Gives an attempt that ran out of steps the full limit. It may well loop for ever, so only a
    /// few get another chance, and each less of one.
    pub fn persist(&mut self, attempt: Attempt) -> Attempt {
        let steps = self.limits.steps >> (3 * self.endless_runs).min(63);
        let has_had_more = attempt.outcome.as_ref().is_err_and(|stop| stop.usage.steps > steps);
        if attempt.ran_out_of_steps() && !has_had_more {
            self.run_for(attempt.feed, steps)
        } else {
            attempt
        }
    }

    /// Runs the entry, unless it has finished on this very feed. The budget pays either way.
    fn trace(&mut self, feed: &Rc<Feed>, steps: u64) -> (Rc<Trace>, Outcome) {
        /// Each holds a trace, which is as large as the program.
        const MOST_KNOWN: usize = 16;
        self.known.retain(|known| known.feed.strong_count() > 0);
        if self.known.len() > MOST_KNOWN {
            // The first are the presets, from which most climbs start.
            self.known.remove(MOST_KNOWN / 2);
        }
        let is_same = |known: &&Known| known.feed.as_ptr() == Rc::as_ptr(feed);
        if let Some(known) = self.known.iter().find(is_same).filter(|it| it.usage.steps <= steps) {
            return (known.trace.clone(), Ok((known.usage, known.outputs.clone())));
        }
        let recorder = RefCell::new(Recorder::new(self.interpreter.module));
        let limits = Limits { steps, ..self.limits };
        let outcome = self.interpreter.trace(self.entry, feed, limits, &recorder);
        let trace = Rc::new(recorder.into_inner().trace);
        let outcome = outcome.map(|run| (run.usage, observe(run.outputs)));
        if let Ok((usage, outputs)) = &outcome {
            let (feed, trace) = (Rc::downgrade(feed), trace.clone());
            self.known.push(Known { feed, trace, usage: *usage, outputs: outputs.clone() });
        }
        (trace, outcome)
    }

    fn run_for(&mut self, feed: Rc<Feed>, steps: u64) -> Attempt {
        let module = self.interpreter.module;
        let (trace, outcome) = self.trace(&feed, steps);
        let done = work(outcome.as_ref().map_or_else(|stop| stop.usage, |run| run.0));
        self.work = self.work.saturating_add(done);
        let is_endless = outcome.as_ref().is_err_and(|stop| stop.limit == Some(Limit::Steps));
        self.endless_runs += u32::from(is_endless && steps > self.patience);
        let outcome = outcome.map(|(usage, outputs)| {
            self.most_work = self.most_work.max(done);
            if steps > self.patience {
                self.patience = self.patience.max(2 * usage.steps);
            }
            Finished { feed: feed.clone(), steps: usage.steps, outputs }
        });
        let is_harmed =
            std::cell::LazyCell::new(|| outcome.as_ref().is_ok_and(has_non_finite_output));
        let origins = trace.origins.iter().filter(|origin| origin.made_nan || *is_harmed);
        let culprits = origins
            .map(|origin| origin.op)
            .filter(|&op| self.flow.varies(module.result(op)))
            .collect();
        Attempt { feed, trace, outcome, culprits }
    }
}

fn has_non_finite_output(run: &Finished) -> bool {
    run.outputs.iter().any(|outputs| {
        let written = outputs.variables.iter().filter_map(|variable| variable.written.as_ref());
        let stored = outputs.events.iter().flat_map(|event| &event.operands);
        outputs
            .results
            .iter()
            .chain(written)
            .chain(stored)
            .any(|each| count_non_finite(each) != (0, 0))
    })
}
