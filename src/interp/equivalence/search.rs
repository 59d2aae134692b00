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
use super::inputs::{ORDINARY, Presets, UNUSUAL, ranges};
use super::trace::{Target, sides};
use crate::base::Diagnostic;
use crate::interp::feed::{Distribution, Feed, Input, Source};
use crate::interp::run::{Interpreter, Limits};
use crate::ir::{ElemType, FuncId, Module, OpId, OpKind, RegionId, ValueId};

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
    is_repair: bool,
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
            let guides = self.guides(op, target);
            let score = |attempt: &Attempt| match is_reached(attempt) {
                true => 0.0,
                false => 1.0 + remoteness(&attempt.trace, &guides),
            };
            let values = &[vec![value], self.flow.guards(module, op)].concat();
            let goal = Goal { values, guides: &guides, score: &score, priority, is_repair: false };
            attempt = self.climb(attempt, &goal);
        }
        if is_reached(&attempt) {
            if priority == Priority::Needed {
                attempt = self.repair(attempt, Some(target));
                attempt = self.runner.persist(attempt);
            }
            self.note(&attempt, true);
        }
    }

    /// The targets that lead to one of an op: the comparisons that its condition is made of.
    fn guides(&self, op: OpId, target: Target) -> Vec<Target> {
        const MOST_VISITS: usize = 256;
        let module = self.module;
        let (mut guides, mut pending) = (Vec::new(), Vec::new());
        match (target, module.as_loop(op)) {
            (Target::Region(region), None) => {
                pending.push((module.operands(op)[0], region == module.regions(op)[0]));
            }
            (_, Some(parts)) => {
                guides.push(target);
                if let Some(condition) = parts.condition {
                    let is_first = target == Target::Region(parts.body);
                    pending.push((condition.initial, true));
                    pending.extend((!is_first).then_some((condition.yielded, true)));
                }
            }
            _ => guides.push(target),
        }
        let mut seen = FxHashSet::default();
        while let Some((value, side)) = pending.pop() {
            if seen.len() == MOST_VISITS || !seen.insert((value, side)) {
                continue;
            }
            let kind = module.producer(value).map(|op| module.kind(op));
            let is_comparison =
                matches!(kind, Some(OpKind::Less | OpKind::Greater | OpKind::Equal));
            let is_boolean = module.ty(value).elem() == ElemType::I1;
            if is_boolean
                && (kind == Some(OpKind::Cast)
                    || is_comparison
                    || self.flow.input_of(value).is_some())
            {
                guides.push(Target::Side(value, side));
            }
            // Booleans that are cast to numbers and counted are wanted true, more often than not.
            let side = side != (kind == Some(OpKind::Not));
            pending.extend(self.flow.sources(value).take(MOST_VISITS).map(|source| (source, side)));
        }
        guides
    }

    /// Looks for other results than those of each output that has been the same in all trials.
    fn vary_outputs(&mut self) {
        let mut outputs = Output::all(self.module, self.entry, &self.trials);
        outputs.retain(|output| self.flow.varies(output.value) && output.is_constant());
        let mut varied = FxHashSet::default();
        for output in &outputs {
            if varied.contains(&output.place) {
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
            let values = &[output.value];
            let goal = Goal {
                values,
                guides: &[],
                score: &score,
                priority: Priority::Needed,
                is_repair: false,
            };
            let attempt = self.climb(attempt, &goal);
            if score(&attempt) == 0.0 {
                varied.extend(changed(&outputs, &attempt));
                self.note(&attempt, true);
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
                (Err(stop), _) => (stop.op, self.deciding_values(stop.op)),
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
            let priority = Priority::Needed;
            attempt = self.climb(
                attempt,
                &Goal {
                    values: &values,
                    guides: &guides,
                    score: &score,
                    priority,
                    is_repair: true,
                },
            );
            if score(&attempt) > 0.0 {
                let (Some(op), Ok(_)) = (culprit, &attempt.outcome) else { break };
                if kept.is_none() { &mut self.hopeless } else { &mut given_up }.insert(op);
            }
        }
        attempt
    }

    /// The values that decide whether an op fails, or any does.
    fn deciding_values(&self, op: Option<OpId>) -> Vec<ValueId> {
        let module = self.module;
        let Some(op) = op else {
            return self.flow.inputs.iter().map(|&(value, _)| value).collect();
        };
        // An index or a divisor is the second operand.
        let operand = module.operands(op).get(1).filter(|_| module.may_fail(op)).copied();
        let owners = self.flow.guards(module, op);
        let values: Vec<_> =
            operand.into_iter().chain(owners).filter(|&value| self.flow.varies(value)).collect();
        if values.is_empty() && module.kind(op) != OpKind::Constant {
            self.deciding_values(None)
        } else {
            values
        }
    }

    fn climb(&mut self, start: Attempt, goal: &Goal<'_>) -> Attempt {
        let (upstream, mut seen) = (self.flow.upstream(goal.values), FxHashSet::default());
        let sized = |&value: &ValueId| {
            let input = self.flow.input_of(value).filter(|&input| seen.insert(input))?;
            let items = if matches!(input.0, Source::Stream(_)) { 4 } else { 1 };
            Some((input.clone(), self.module.ty(value).element_count().saturating_mul(items)))
        };
        let inputs: Vec<_> = upstream.iter().filter_map(sized).collect();
        let ranges = ranges(self.module, &upstream);
        let mut best = start;
        // A range keeps inputs varied, which suits a repair. A shift is quicker to a target.
        for shifts in [!goal.is_repair, goal.is_repair, true] {
            let mut runs = 0..self.runner.allowance(goal.priority).div_ceil(2);
            let mut probe = |feed: Feed| {
                runs.next().and_then(|_| self.runner.probe(feed.into(), goal.priority))
            };
            let before = (goal.score)(&best);
            let mut climb = Climb {
                probe: &mut probe,
                score: goal.score,
                guides: goal.guides,
                inputs: &inputs,
                best,
            };
            let _ = if shifts { climb.try_shifts() } else { climb.try_ranges(&ranges) };
            best = climb.best;
            let after = (goal.score)(&best);
            // The third round is for shifts from where the ranges led.
            if after == 0.0 || shifts == goal.is_repair && (goal.is_repair || after >= before) {
                break;
            }
        }
        best
    }
}
