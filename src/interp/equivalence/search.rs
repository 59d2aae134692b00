//! Looks for inputs on which an entry finishes, gives finite results, and runs all of its ops.
//!
//! It starts from presets. Then, for each target that no trial has reached, it climbs from an
//! attempt that came near. An attempt that fails or gives NaN is repaired, by another climb.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::attempt::{Attempt, Finished, Priority, Runner};
use super::climb::{Climb, remoteness};
use super::flow::{Flow, control_of};
use super::gaps::{Coverage, Gaps, Output};
use super::guides::{deciding_values, guides_to, inputs_among};
use super::inputs::{ORDINARY, Presets, UNUSUAL, ranges};
use super::trace::{Target, sides};
use crate::base::Diagnostic;
use crate::interp::feed::{Distribution, Feed, Input};
use crate::interp::run::{Interpreter, Limits};
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId, ValueId};

/// Gives the trials of an entry, and adds what they leave unchecked to `gaps`. If there are none,
/// gives the first error.
pub(super) fn find_inputs(
    interpreter: &Interpreter<'_>,
    entry: FuncId,
    seed: u64,
    limits: Limits,
    gaps: &mut Gaps,
) -> Result<Vec<Finished>, Diagnostic> {
    let module = interpreter.module;
    let flow = Flow::new(module, entry);
    let mut search = Search {
        module,
        entry,
        flow: &flow,
        runner: Runner::new(interpreter, entry, &flow, limits),
        trials: Vec::new(),
        first_error: None,
        coverage: Coverage::default(),
        starts: FxHashMap::default(),
        clean: FxHashSet::default(),
        hopeless: FxHashSet::default(),
        learned: FxHashMap::default(),
    };
    let presets = Presets::new(module, &flow, seed);
    search.try_ordinary_presets(&presets);
    search.reach_regions(gaps);
    if search.trials.is_empty() {
        return Err(search.first_error.expect("an attempt that is no trial has failed"));
    }
    search.vary_outputs();
    search.reach_sides();
    // These seldom give useful results, so they close no gap.
    gaps.add(module, entry, &flow, &search.coverage, &search.trials);
    search.try_unusual_presets(&presets);
    Ok(search.trials)
}

struct Search<'a> {
    module: &'a Module,
    entry: FuncId,
    flow: &'a Flow,
    runner: Runner<'a>,
    trials: Vec<Finished>,
    first_error: Option<Diagnostic>,
    coverage: Coverage,
    /// For each region, inputs that reach it, though perhaps only to fail.
    starts: FxHashMap<RegionId, Rc<Feed>>,
    /// The regions that have run in a trial with nothing to repair.
    clean: FxHashSet<RegionId>,
    /// The origins of NaN or infinity that no input has been found to avoid.
    hopeless: FxHashSet<OpId>,
    /// What the repairs of presets have changed, for the later ones to start from.
    learned: FxHashMap<Input, Distribution>,
}

/// What one climb is for.
struct Goal<'a> {
    /// The inputs that may influence these are changed.
    values: &'a [ValueId],
    guides: &'a [Target],
    score: &'a dyn Fn(&Attempt) -> f64,
    priority: Priority,
    moves: &'a [Moves],
}

#[derive(PartialEq)]
enum Moves {
    Ranges,
    Shifts,
}

impl Search<'_> {
    fn try_ordinary_presets(&mut self, presets: &Presets) {
        const ENOUGH_FOR_LARGE: usize = 3;
        for (number, preset) in ORDINARY.into_iter().enumerate() {
            let mut feed = presets.feed(number, preset, true);
            feed.distributions.extend(self.learned.clone());
            let feed = Rc::new(feed);
            let attempt = self.runner.run(feed.clone());
            // Where it is not NaN, it still tests values that the repair gives up.
            self.note(&attempt, attempt.harm() > 0.0 && !self.runner.is_large());
            let mut repaired = self.repair(attempt, None);
            if self.trials.is_empty() {
                repaired = self.runner.persist(repaired);
            }
            self.note(&repaired, true);
            if let Err(stop) = &repaired.outcome {
                self.first_error.get_or_insert_with(|| stop.error.clone());
            }
            let changed = |(input, new): &(&Input, _)| feed.distributions.get(input) != Some(*new);
            let changes = repaired.feed.distributions.iter().filter(changed);
            self.learned.extend(changes.map(|(input, new)| (input.clone(), new.clone())));
            if self.flow.inputs.is_empty()
                || self.runner.is_large() && self.trials.len() >= ENOUGH_FOR_LARGE
            {
                return;
            }
        }
    }

    fn try_unusual_presets(&mut self, presets: &Presets) {
        if self.flow.inputs.is_empty() || self.runner.is_large() {
            return;
        }
        for (number, preset) in (ORDINARY.len()..).zip(UNUSUAL) {
            let mut feed = presets.feed(number, preset, false);
            let mut outcome = self.runner.run(feed.clone().into()).outcome;
            // Integers are what makes most runs fail.
            if outcome.is_err() {
                let known = self.trials[number % self.trials.len()].feed.distributions.clone();
                feed.distributions
                    .extend(known.into_iter().filter(|((_, elem), _)| !elem.is_float()));
                outcome = self.runner.run(feed.into()).outcome;
            }
            self.trials.extend(outcome.ok());
        }
    }

    /// Records where an attempt got to, and makes it a trial if it finished and `is_kept`.
    fn note(&mut self, attempt: &Attempt, is_kept: bool) {
        let is_clean =
            attempt.outcome.is_ok() && attempt.culprits.iter().all(|op| self.hopeless.contains(op));
        for target in &attempt.trace.reached {
            let &Target::Region(region) = target else { continue };
            if is_clean && is_kept && self.clean.insert(region) {
                self.starts.insert(region, attempt.feed.clone());
            }
            self.starts.entry(region).or_insert_with(|| attempt.feed.clone());
        }
        match &attempt.outcome {
            Err(stop) => self.coverage.note_failure(&attempt.trace, &stop.error),
            Ok(finished) if is_kept => {
                self.coverage.note_trial(attempt);
                if !self.trials.last().is_some_and(|last| Rc::ptr_eq(&last.feed, &finished.feed)) {
                    self.trials.push(finished.clone());
                }
            }
            Ok(_) => {}
        }
    }

    /// Goes on while reaching some regions opens the way to others.
    fn reach_regions(&mut self, gaps: &Gaps) {
        let (module, flow, mut tried) = (self.module, self.flow, FxHashSet::default());
        loop {
            let before = tried.len();
            for &op in &flow.ops {
                for &region in module.regions(op) {
                    let is_next = self.starts.contains_key(&module.region_of(op));
                    if is_next
                        && !self.clean.contains(&region)
                        && !gaps.has_run(region)
                        && tried.insert(region)
                    {
                        self.reach(op, Target::Region(region), Priority::Needed);
                    }
                }
            }
            if tried.len() == before || self.runner.allowance(Priority::Needed) == 0 {
                return;
            }
        }
    }

    fn reach_sides(&mut self) {
        let module = self.module;
        for &op in &self.flow.ops {
            let second_trip = (module.kind(op) == OpKind::Loop)
                .then(|| Target::SecondTrip(module.regions(op)[0]));
            let sides = sides(module, op).iter().map(|&side| Target::Side(module.result(op), side));
            for target in sides.chain(second_trip) {
                if !self.coverage.reached.contains(&target) {
                    self.reach(op, target, Priority::Optional);
                }
            }
        }
    }

    /// Looks for a trial that reaches a target of an op.
    fn reach(&mut self, op: OpId, target: Target, priority: Priority) {
        let module = self.module;
        let (value, own_start) = match target {
            Target::Region(region) => (control_of(module, op), self.starts.get(&region)),
            Target::SecondTrip(_) => (control_of(module, op), None),
            Target::Side(value, _) | Target::Number(value) => (value, None),
        };
        let Some(start) = own_start.or(self.starts.get(&module.region_of(op))).cloned() else {
            return;
        };
        if own_start.is_none() && !self.flow.varies(value) {
            return;
        }
        let Some(mut attempt) = self.runner.probe(start, priority) else { return };
        let is_reached = |attempt: &Attempt| attempt.trace.reached.contains(&target);
        if !is_reached(&attempt) {
            let guides = &guides_to(module, self.flow, op, target);
            let score = |attempt: &Attempt| match is_reached(attempt) {
                true => 0.0,
                false => 1.0 + remoteness(&attempt.trace, guides),
            };
            let values = &[vec![value], self.flow.guards(module, op)].concat();
            let moves = &[Moves::Shifts, Moves::Ranges, Moves::Shifts];
            attempt = self.climb(attempt, &Goal { values, guides, score: &score, priority, moves });
        }
        if is_reached(&attempt) {
            if priority == Priority::Needed {
                attempt = self.repair(attempt, Some(target));
                attempt = self.runner.persist(attempt);
            }
            self.note(&attempt, true);
        }
    }

    /// Looks for other results than those of each output that has been the same in all trials.
    fn vary_outputs(&mut self) {
        // One such as `x - x` never varies, and a program may have any number of them.
        const MOST_FAILURES: usize = 3;
        let mut outputs = Output::all(self.module, self.entry, &self.trials);
        outputs.retain(|output| self.flow.varies(output.value) && output.is_constant());
        let (mut varied, mut failures) = (FxHashSet::default(), 0);
        for output in &outputs {
            if varied.contains(&output.place) || failures == MOST_FAILURES {
                continue;
            }
            let Some(attempt) = self.runner.probe(self.trials[0].feed.clone(), Priority::Needed)
            else {
                return;
            };
            let changed = |outputs, attempt: &Attempt| match &attempt.outcome {
                Ok(run) if attempt.harm() == 0.0 => Output::changed_in(outputs, run),
                _ => Vec::new(),
            };
            let score = |attempt: &Attempt| {
                f64::from(changed(std::slice::from_ref(output), attempt).is_empty())
            };
            let (values, priority, moves) = (&[output.value], Priority::Needed, &[Moves::Ranges]);
            let goal = Goal { values, guides: &[], score: &score, priority, moves };
            let attempt = self.climb(attempt, &goal);
            if score(&attempt) == 0.0 {
                varied.extend(changed(&outputs, &attempt));
                self.note(&attempt, true);
            } else {
                failures += 1;
            }
        }
    }

    /// Changes an attempt so that it finishes and makes no NaN, as far as that can be done while
    /// it still reaches `kept`.
    fn repair(&mut self, mut attempt: Attempt, kept: Option<Target>) -> Attempt {
        let (module, mut given_up) = (self.module, FxHashSet::default());
        while self.runner.allowance(Priority::Needed) > 0 {
            let is_open = |op: &&OpId| !self.hopeless.contains(*op) && !given_up.contains(*op);
            let (culprit, values) = match (&attempt.outcome, attempt.culprits.iter().find(is_open))
            {
                (Ok(_), None) => break,
                (Ok(_), Some(&op)) => (Some(op), module.operands(op).to_vec()),
                (Err(_), _) if attempt.ran_out_of_steps() => (None, self.runner.open_loops.clone()),
                (Err(stop), _) if stop.limit.is_some() => break,
                (Err(stop), _) => (stop.op, deciding_values(module, self.flow, stop.op)),
            };
            let is_to_blame = |attempt: &Attempt| match &attempt.outcome {
                Ok(_) => culprit.is_some_and(|op| attempt.culprits.contains(&op)),
                Err(stop) => stop.limit.is_some() || stop.op == culprit,
            };
            let domain =
                culprit.filter(|&op| matches!(module.kind(op), OpKind::Sqrt | OpKind::Log));
            let guides = Vec::from_iter(domain.map(|op| Target::Side(module.result(op), true)));
            let harm = attempt.harm();
            let score = |attempt: &Attempt| {
                if kept.is_some_and(|target| !attempt.trace.reached.contains(&target)) {
                    f64::INFINITY
                } else if attempt.harm() < harm && !is_to_blame(attempt) {
                    0.0
                } else {
                    1.0 + attempt.harm() + remoteness(&attempt.trace, &guides) / 1024.0
                }
            };
            // A range keeps the inputs varied, so ranges come first.
            let (priority, moves) = (Priority::Needed, &[Moves::Ranges, Moves::Shifts]);
            let goal = Goal { values: &values, guides: &guides, score: &score, priority, moves };
            attempt = self.climb(attempt, &goal);
            if score(&attempt) > 0.0 {
                let (Some(op), Ok(_)) = (culprit, &attempt.outcome) else { break };
                if kept.is_none() { &mut self.hopeless } else { &mut given_up }.insert(op);
            }
        }
        attempt
    }

    fn climb(&mut self, start: Attempt, goal: &Goal<'_>) -> Attempt {
        let upstream = self.flow.upstream(goal.values);
        let inputs = &inputs_among(self.module, self.flow, &upstream);
        let ranges = ranges(self.module, &upstream);
        let mut best = start;
        for moves in goal.moves {
            let mut runs = 0..self.runner.allowance(goal.priority).div_ceil(2);
            let probe = &mut |feed: Feed| {
                runs.next().and_then(|_| self.runner.probe(feed.into(), goal.priority))
            };
            let before = best.feed.clone();
            let mut climb = Climb { probe, score: goal.score, guides: goal.guides, inputs, best };
            let _ = match moves {
                Moves::Ranges => climb.try_ranges(&ranges),
                Moves::Shifts => climb.try_shifts(),
            };
            best = climb.best;
            // Shifts that have been tried are worth trying again only from somewhere else.
            let is_stuck = goal.moves[0] != *moves && Rc::ptr_eq(&before, &best.feed);
            if is_stuck || (goal.score)(&best) == 0.0 {
                break;
            }
        }
        best
    }
}
