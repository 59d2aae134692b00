//! Takes repeats greedily: the largest saving first, then the most instances.
//!
//! Each family waits in a queue under a bound on its saving, which costs constant time to find.
//! The one at the front is tried against what has been taken, and goes back if a rival may beat
//! it. Trying is what costs, so the more steps have been spent, the less a winner has to prove;
//! past a budget that is linear in the sequence, the search stops.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::families::{Families, Family};
use super::nest::{BodyId, Contents, Nest, Obstacle};
use super::{Choice, Repeat, Rules, Sequence};
use crate::base::Budget;

/// For this many steps, a winner must beat every rival. For the rest of the budget, it must save
/// half as much as the best rival may. For as many again, the first to be tried wins.
const EXACT_STEPS: usize = Budget::REPEATS.left();

/// Greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    saving: i64,
    instances: u32,
    /// Of the rotations of a stack of layers, this picks one that opens with its weightiest op.
    opening_worth: u32,
    first_start: Reverse<u32>,
}

/// A family, at any of its lengths up to `longest`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    merit: Merit,
    longest: u32,
    family: u32,
}

/// The instances that a candidate has left. The first is the model.
struct Offer {
    length: u32,
    windows: Vec<Contents>,
    merit: Merit,
}

struct Chooser<'a, 'r> {
    sequence: &'a Sequence,
    rules: Rules<'r>,
    /// The worth of all tokens before each position.
    worth_before: Vec<u64>,
    families: Families,
    nest: Nest<'a>,
    queue: BinaryHeap<Candidate>,
    /// The shorter lengths at which families have been queued again.
    retried: FxHashSet<(u32, u32)>,
    /// For each rank, itself, or a later one if its start is gone.
    next_present: Vec<u32>,
    steps: usize,
}

pub(crate) fn choose(sequence: &Sequence, rules: Rules<'_>) -> Choice {
    let mut search = Chooser {
        sequence,
        rules,
        worth_before: running_worth(sequence),
        families: Families::of(sequence),
        nest: Nest::new(sequence),
        queue: BinaryHeap::new(),
        retried: FxHashSet::default(),
        next_present: (0..=sequence.tokens.len() as u32).collect(),
        steps: 0,
    };
    let below_threshold = search.fill_queue();
    let saving = search.take_all();
    Choice {
        saving,
        below_threshold: search.largest_of(below_threshold),
        is_cut_short: !search.queue.is_empty(),
        repeats: search.nest.into_repeats(),
    }
}

impl Chooser<'_, '_> {
    /// Gives the candidates that are worth too little, if any are to be listed.
    fn fill_queue(&mut self) -> BinaryHeap<Candidate> {
        let (mut worthy, mut below_threshold) = (Vec::new(), Vec::new());
        for (family, (first, last)) in (0..).zip(self.families.extremes()) {
            let Family { ref ranks, longest, .. } = self.families.families[family as usize];
            let candidate = self.candidate(family, longest, ranks.len() as u32, first..last);
            let Some(candidate) = candidate else { continue };
            if self.is_worth_enough(first, candidate.longest) {
                worthy.push(candidate);
            } else if self.rules.most_below_threshold > 0 {
                below_threshold.push(candidate);
            }
        }
        self.queue = worthy.into();
        below_threshold.into()
    }

    /// Whether a window would be, with no body nested in it.
    fn is_worth_enough(&self, start: u32, length: u32) -> bool {
        let before = |position: u32| self.worth_before[position as usize];
        before(start + length) - before(start) >= self.rules.least_worth
    }

    /// A family with the most that it could save, given `count` starts from one end of `starts` to
    /// the other.
    fn candidate(
        &self,
        family: u32,
        longest: u32,
        count: u32,
        starts: Range<u32>,
    ) -> Option<Candidate> {
        let shortest = self.families.families[family as usize].shortest.max(2);
        let spread = starts.end - starts.start;
        // Such windows overlap so much that they are periodic, and half of one would save more.
        let is_overlong = shortest / 2 > (spread / (count - 1)).max(spread.isqrt())
            && self.is_worth_enough(starts.start, shortest / 2);
        if longest.min(spread) < shortest || is_overlong {
            return None;
        }
        let longest = self.sequence.whole_length(starts.start, longest.min(spread));
        if longest < shortest {
            return None;
        }
        let fitting = count.min(spread / longest + 1);
        let mut best = (saving(fitting, longest), fitting);
        if fitting < count && spread / fitting >= shortest {
            best = best.max((i64::from(spread) - i64::from(fitting + 1), fitting + 1));
        }
        Some(Candidate { merit: self.merit(best.0, best.1, starts.start), longest, family })
    }

    fn merit(&self, saving: i64, instances: u32, first_start: u32) -> Merit {
        let opening_worth = self.sequence.token(first_start).worth;
        Merit { saving, instances, opening_worth, first_start: Reverse(first_start) }
    }

    /// Gives the total saving.
    fn take_all(&mut self) -> i64 {
        let budget = Budget::REPEATS.for_ops(self.sequence.tokens.len()).left();
        let mut total = 0;
        while self.steps < 2 * budget
            && let Some(candidate) = self.queue.pop()
        {
            let Some(offer) = self.offer(candidate) else { continue };
            let wins = self.queue.peek().is_none_or(|rival| match self.steps {
                steps if steps < EXACT_STEPS => offer.merit >= rival.merit,
                steps if steps < budget => offer.merit.saving >= rival.merit.saving / 2,
                _ => true,
            });
            if wins {
                self.nest.add(&offer.windows, offer.length);
                total += offer.merit.saving;
            } else {
                self.queue.push(Candidate { merit: offer.merit, ..candidate });
            }
        }
        total
    }

    /// The starts of a family that are not gone, in order. Each that is gone is passed only once.
    fn present_starts(&mut self, family: u32) -> Vec<u32> {
        let Range { start: mut rank, end } = self.families.families[family as usize].ranks;
        let mut starts = Vec::new();
        while rank < end {
            let next = self.next_present[rank as usize];
            if next != rank {
                self.next_present[rank as usize] = self.next_present[next as usize];
                rank = next;
                continue;
            }
            match self.families.starts[rank as usize] {
                start if self.nest.is_gone(start) => self.next_present[rank as usize] += 1,
                start => starts.push(start),
            }
            rank += 1;
        }
        self.steps += starts.len();
        starts.sort_unstable();
        starts
    }

    /// The length that saves most. It is the longest, or one at which two windows abut.
    fn best_length(&mut self, candidate: Candidate, starts: &[u32]) -> u32 {
        let shortest = self.families.families[candidate.family as usize].shortest.max(2);
        let merit = |length: u32| {
            let count = disjoint(starts, length).count() as u32;
            (count > 1, saving(count, length), count, length)
        };
        let (mut best, mut length) = (merit(candidate.longest), candidate.longest);
        while let Some(abutting) = next_abutting(starts, length) {
            length = self.sequence.whole_length(starts[0], abutting);
            let could_win = saving(starts.len() as u32, length) >= best.1 || !best.0;
            if length < shortest || !could_win || !self.is_worth_enough(starts[0], length) {
                break;
            }
            self.steps += starts.len();
            best = best.max(merit(length));
        }
        best.3
    }

    fn offer(&mut self, candidate: Candidate) -> Option<Offer> {
        let starts = self.present_starts(candidate.family);
        if starts.len() < 2 {
            return None;
        }
        let length = self.best_length(candidate, &starts);
        let (mut windows, longest_blocked) = self.free_windows(&starts, length);
        self.retry(candidate.family, longest_blocked, &starts);

        let free = windows.len();
        self.spare_hosts(&mut windows);
        self.spare_callees(&mut windows);
        let (model, others) = windows.split_first().filter(|(_, others)| !others.is_empty())?;
        let removed: i64 = others.iter().map(|contents| i64::from(contents.size)).sum();
        let merit = self.merit(removed - windows.len() as i64, windows.len() as u32, model.start);
        // To call some instances and leave others as they are is untidy, so it has to pay.
        let pays = merit.saving >= i64::from(windows.len() < free);
        (pays && model.worth >= self.rules.least_worth).then_some(Offer { length, windows, merit })
    }

    /// The disjoint windows that could be instances, and the longest part of one that could not.
    fn free_windows(&mut self, starts: &[u32], length: u32) -> (Vec<Contents>, u32) {
        let (mut windows, mut longest_blocked, mut free_from) = (Vec::new(), 0, 0);
        for &start in starts {
            if start < free_from {
                continue;
            }
            match self.nest.contents(start..start + length, &mut self.steps) {
                Ok(contents) if contents.size > 1 && (self.rules.admits)(start..start + length) => {
                    windows.push(contents);
                    free_from = start + length;
                }
                Err(Obstacle::Edge(reach)) => longest_blocked = longest_blocked.max(reach),
                Ok(_) | Err(Obstacle::Gone) => {}
            }
        }
        (windows, longest_blocked)
    }

    /// Queues a family again, at a length that stops short of an obstacle.
    fn retry(&mut self, family: u32, longest: u32, starts: &[u32]) {
        let spread = starts[0]..starts[starts.len() - 1];
        if let Some(shorter) = self.candidate(family, longest, starts.len() as u32, spread)
            && self.retried.insert((family, shorter.longest))
        {
            self.queue.push(shorter);
        }
    }

    /// Leaves out the windows that would leave the body around them worth too little.
    fn spare_hosts(&self, windows: &mut Vec<Contents>) {
        let mut worth_left = FxHashMap::<BodyId, u64>::default();
        windows.retain(|contents| {
            let Some(host) = self.nest.host(contents) else { return true };
            let left = worth_left.entry(host).or_insert(self.nest.bodies[host].worth);
            let can_spare = *left - contents.worth >= self.rules.least_worth;
            *left -= if can_spare { contents.worth } else { 0 };
            can_spare
        });
    }

    /// Leaves out the windows whose going would leave a body with only one call.
    fn spare_callees(&self, windows: &mut Vec<Contents>) {
        let mut calls_lost = FxHashMap::<BodyId, usize>::default();
        let model = windows.first().map(|model| model.start);
        windows.retain(|contents| {
            if contents.calls == 0 || Some(contents.start) == model {
                return true;
            }
            let callees = self.nest.callees(contents);
            callees.iter().for_each(|&body| *calls_lost.entry(body).or_default() += 1);
            let can_spare =
                callees.iter().all(|body| self.nest.bodies[*body].calls >= calls_lost[body] + 2);
            if !can_spare {
                callees.iter().for_each(|&body| *calls_lost.entry(body).or_default() -= 1);
            }
            can_spare
        });
    }

    /// The best few of some candidates that overlap neither each other nor what was taken.
    fn largest_of(&mut self, mut candidates: BinaryHeap<Candidate>) -> Vec<Repeat> {
        let mut largest = Vec::new();
        let mut is_listed = vec![false; self.sequence.tokens.len()];
        let budget = self.steps + EXACT_STEPS;
        while largest.len() < self.rules.most_below_threshold
            && self.steps < budget
            && let Some(candidate) = candidates.pop()
        {
            let starts = self.present_starts(candidate.family);
            let length = self.best_length(candidate, &starts);
            let window = |start: u32| start as usize..(start + length) as usize;
            let (mut windows, _) = self.free_windows(&starts, length);
            windows
                .retain(|free| free.calls == 0 && !is_listed[window(free.start)].contains(&true));
            if let [model, _, ..] = windows[..] {
                windows.iter().for_each(|free| is_listed[window(free.start)].fill(true));
                let instances = windows.iter().map(|free| free.start).collect();
                largest.push(Repeat { length, model: model.start, instances });
            }
        }
        largest
    }
}

fn running_worth(sequence: &Sequence) -> Vec<u64> {
    let sums = sequence.tokens.iter().scan(0, |sum, token| {
        *sum += u64::from(token.worth);
        Some(*sum)
    });
    std::iter::once(0).chain(sums).collect()
}

/// Tokens removed, less calls added.
fn saving(instances: u32, length: u32) -> i64 {
    (i64::from(instances) - 1) * i64::from(length) - i64::from(instances)
}

/// As many of the sorted `starts` as have windows that do not overlap.
pub(super) fn disjoint(starts: &[u32], length: u32) -> impl Iterator<Item = u32> {
    let mut free_from = 0;
    starts.iter().copied().filter(move |&start| {
        let is_free = start >= free_from;
        free_from = if is_free { start + length } else { free_from };
        is_free
    })
}

/// The longest length below `length` at which [`disjoint`] gives other starts.
fn next_abutting(starts: &[u32], length: u32) -> Option<u32> {
    let mut taken = *starts.first()?;
    let distances = starts[1..].iter().filter_map(|&start| {
        let distance = start - taken;
        taken = if distance < length { taken } else { start };
        (distance < length).then_some(distance)
    });
    distances.max()
}
