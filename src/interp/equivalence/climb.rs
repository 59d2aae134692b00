//! Changes the inputs of an attempt, a little at a time, until it meets a goal.
//!
//! There are two kinds of move. One gives inputs another range. The other shifts inputs, and solves
//! for the shift that brings a distance of the trace to zero, which is exact wherever a condition
//! is linear in an input.

use std::ops::ControlFlow::{self, Break, Continue};

use super::attempt::Attempt;
use super::inputs::Preset;
use super::trace::{Target, Trace};
use crate::interp::feed::{Distribution, Feed, Input, Spread};
use crate::ir::ElemType;

/// The inputs that are also changed one by one, of those that are nearest to the goal.
const MOST_SINGLE_INPUTS: usize = 6;
/// The elements of an input that are also shifted one by one.
const MOST_SINGLE_ELEMENTS: usize = 8;

pub(super) struct Climb<'a> {
    /// Runs a feed, unless the budget is used up.
    pub probe: &'a mut dyn FnMut(Feed) -> Option<Attempt>,
    /// Lower is better, and zero meets the goal.
    pub score: &'a dyn Fn(&Attempt) -> f64,
    /// The targets whose distances show the way.
    pub guides: &'a [Target],
    /// What may be changed, nearest first, each with its number of elements.
    pub inputs: &'a [(Input, usize)],
    pub best: Attempt,
}

/// Inputs or single elements that are shifted together, each with its sign.
type Direction<'a> = Vec<(&'a Input, Option<usize>, f64)>;

/// The distances of the guides in one run.
type Distances = Vec<Option<f64>>;

/// How far a trace is from some targets. Meeting one counts for more than nearing another.
pub(super) fn remoteness(trace: &Trace, targets: &[Target]) -> f64 {
    const NOT_RUN: f64 = 1000.0;
    let of_target = |target: &Target| match trace.distances.get(target) {
        Some(0.0) => 0.0,
        Some(distance) => distance.ln_1p() + f64::from(!trace.reached.contains(target)),
        None if trace.reached.contains(target) => 0.0,
        None => NOT_RUN,
    };
    targets.iter().map(of_target).sum()
}

impl Climb<'_> {
    /// Breaks when the goal is met or the budget is used up.
    fn attempt(&mut self, feed: Feed) -> ControlFlow<(), Distances> {
        let Some(attempt) = (self.probe)(feed) else { return Break(()) };
        let (score, distances) = ((self.score)(&attempt), self.distances(&attempt));
        if score < (self.score)(&self.best) {
            self.best = attempt;
        }
        if score == 0.0 { Break(()) } else { Continue(distances) }
    }

    fn distances(&self, attempt: &Attempt) -> Distances {
        self.guides.iter().map(|guide| attempt.trace.distances.get(guide).copied()).collect()
    }

    /// Tries each range for the nearest inputs, and for all of them at once.
    pub fn try_ranges(&mut self, ranges: &[Preset]) -> ControlFlow<()> {
        let all = self.inputs;
        let singles = all.chunks(1).take(MOST_SINGLE_INPUTS);
        let groups: Vec<_> = singles.chain((all.len() > 1).then_some(all)).collect();
        let mut tried = Vec::new();
        for range in ranges {
            for (number, group) in groups.iter().enumerate() {
                let spread_of = |((_, elem), _): &(Input, usize)| match (elem, range.spread(*elem))
                {
                    (ElemType::I1, Spread::Uniform(low, high)) => {
                        Spread::Uniform(low.clamp(0.0, 1.0), high.clamp(0.0, 1.0))
                    }
                    (_, spread) => spread,
                };
                let choice = (number, group.iter().map(spread_of).collect::<Vec<_>>());
                if tried.contains(&choice) {
                    continue;
                }
                let mut feed = Feed::clone(&self.best.feed);
                let inputs = group.iter().map(|(input, _)| input.clone());
                feed.distributions.extend(inputs.zip(choice.1.iter().map(|&spread| spread.into())));
                tried.push(choice);
                self.attempt(feed)?;
            }
        }
        Continue(())
    }

    /// Shifts inputs and their elements for as long as that helps.
    pub fn try_shifts(&mut self) -> ControlFlow<()> {
        const MOST_SWEEPS: usize = 6;
        let directions = if self.guides.is_empty() { Vec::new() } else { directions(self.inputs) };
        for _ in 0..MOST_SWEEPS {
            let before = (self.score)(&self.best);
            directions.iter().try_for_each(|direction| self.descend(direction))?;
            if (self.score)(&self.best) >= before {
                break;
            }
        }
        Continue(())
    }

    fn descend(&mut self, direction: &Direction<'_>) -> ControlFlow<()> {
        const MOST_STEPS: usize = 10;
        // Larger ones get off a plateau, as of an integer division. The last stay in a narrow branch.
        const PROBES: [f64; 8] = [1.0, -1.0, 256.0, -256.0, 1e6, -1e6, 1e-3, -1e-3];
        let elems = || direction.iter().map(|((_, elem), ..)| *elem);
        let probes = match elems().any(ElemType::is_float) {
            _ if elems().all(|elem| elem == ElemType::I1) => &PROBES[..2],
            true => &PROBES[..],
            false => &PROBES[..6],
        };
        for _ in 0..MOST_STEPS {
            let before = (self.score)(&self.best);
            let (origin, here) = (self.best.feed.clone(), self.distances(&self.best));
            // Two probes that move a distance are one in each sense, and larger ones add nothing.
            let mut probes_left: Vec<u8> =
                here.iter().map(|&each| if each > Some(0.0) { 2 } else { 0 }).collect();
            for &probe in probes {
                for guide in self.step((&origin, &here), direction, probe)? {
                    probes_left[guide] = probes_left[guide].saturating_sub(1);
                }
                if (self.score)(&self.best) < before || probes_left.iter().all(|&left| left == 0) {
                    break;
                }
            }
            if (self.score)(&self.best) >= before {
                break;
            }
        }
        Continue(())
    }

    /// Measures the slope of the distances over a shift of `probe` from a feed, and tries their
    /// roots. Gives the guides that had a slope.
    fn step(
        &mut self,
        (origin, here): (&Feed, &Distances),
        direction: &Direction<'_>,
        probe: f64,
    ) -> ControlFlow<(), Vec<usize>> {
        const MOST_ROOTS: usize = 2;
        let there = self.attempt(shifted(origin, direction, probe))?;
        let slope = |guide: usize| {
            let (near, far) = (here[guide].filter(|&near| near > 0.0)?, there[guide]?);
            (near != far).then_some((guide, near, (far - near) / probe))
        };
        let slopes: Vec<_> = (0..here.len()).filter_map(slope).take(MOST_ROOTS).collect();
        for &(guide, near, slope) in &slopes {
            let root = -near / slope;
            let at_root = shifted(origin, direction, root);
            let landed = self.attempt(at_root.clone())?;
            // A long move toward one target may have left another, which a short one can regain.
            let is_lost = |(&old, &new)| old == Some(0.0) && new > Some(0.0);
            if probe.abs() > 1.0 && here.iter().zip(&landed).any(is_lost) {
                self.step((&at_root, &landed), direction, 1.0)?;
            }
            // Past the lowest point, the distance rises as steeply as it fell. If it rose faster,
            // it is a curve, and a shorter step may do.
            if let Some(far) = landed[guide].filter(|&far| far >= near / 2.0) {
                let share = if far <= near {
                    0.5 + (near - far) / (2.0 * near)
                } else {
                    (near / far).sqrt() / 2.0
                };
                self.attempt(shifted(origin, direction, root * share))?;
            }
        }
        Continue(slopes.into_iter().map(|(guide, ..)| guide).collect())
    }
}

/// Each near input, all together, and the nearest two against each other; then single elements.
fn directions(inputs: &[(Input, usize)]) -> Vec<Direction<'_>> {
    let near = &inputs[..inputs.len().min(MOST_SINGLE_INPUTS)];
    let mut wholes: Vec<Direction> =
        near.iter().map(|(input, _)| vec![(input, None, 1.0)]).collect();
    if let [(first, _), (second, _), ..] = inputs {
        wholes.push(inputs.iter().map(|(input, _)| (input, None, 1.0)).collect());
        wholes.push(vec![(first, None, 1.0), (second, None, -1.0)]);
    }
    let elements =
        near.iter().filter(|(_, elements)| *elements > 1).flat_map(|(input, elements)| {
            (0..MOST_SINGLE_ELEMENTS.min(*elements)).map(move |at| vec![(input, Some(at), 1.0)])
        });
    wholes.into_iter().chain(elements).collect()
}

fn shifted(feed: &Feed, direction: &Direction<'_>, amount: f64) -> Feed {
    let mut feed = feed.clone();
    for &(input @ (_, elem), element, sign) in direction {
        // Only booleans start with no distribution.
        let booleans = || Distribution::from(Spread::Uniform(0.0, 1.0));
        let distribution = feed.distributions.entry(input.clone()).or_insert_with(booleans);
        let amount =
            if elem.is_float() { amount } else { amount.abs().round().max(1.0).copysign(amount) };
        distribution.shifts.push((element, sign * amount));
    }
    feed
}
