//! Tries several lines through an entry, and keeps the best way to cut any of them.

use super::blocks::Line;
use super::fold::Folder;
use super::partition::{Problem, Times};
use super::room::Room;
use super::trace::{Bond, Trace};
use super::{order, prices};
use crate::base::{Diagnostic, Target};
use crate::ir::{Module, OpId};

/// A way back adds stages, and so latency. It must make the slowest IPU this much quicker.
const WORTH_RETURNING: f64 = 0.98;

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub ipus: usize,
    pub target: Target,
    /// What the estimate of an IPU's memory must stay within.
    pub memory: u128,
    pub may_return: bool,
    /// How many pairs of cuts to compare at a time.
    pub pairs: usize,
}

pub(super) struct Split<'a> {
    pub line: Line<'a>,
    pub times: Times,
    /// The starts that written placement allows.
    pub allowed: Vec<[usize; 2]>,
    /// The block that each IPU starts at, and then the number of blocks.
    pub starts: Vec<usize>,
    /// By IPU. If no split meets the goal's memory, the highest of these is as low as can be.
    pub bytes: Vec<u128>,
    /// In that case, the number of IPUs that would, or a block that is too large for one, and its bytes.
    pub shortage: Option<Result<usize, (usize, u128)>>,
}

/// Which bonds hold.
type Strictness = fn(Bond) -> bool;

const USUAL: Strictness = |bond| !matches!(bond, Bond::Constant(_));
const LOOSE: Strictness = |bond| !matches!(bond, Bond::Constant(_) | Bond::Rearranged(_));
const FRUGAL: Strictness = |_| true;

impl<'a> Split<'a> {
    /// If no line can be cut, the error is for the order of the text.
    pub fn best(module: &'a Module, trace: &'a Trace, goal: Goal) -> Result<Self, Diagnostic> {
        let has = |test: fn(&Bond) -> bool| trace.bonds.iter().any(|(_, _, bond)| test(bond));
        let mut best = Self::best_under(module, trace, goal, USUAL);
        if best.is_err() && has(|bond| matches!(bond, Bond::Rearranged(_))) {
            best = Self::best_under(module, trace, goal, LOOSE);
        }
        if best.as_ref().is_ok_and(|best| best.shortage.is_some())
            && has(|bond| matches!(bond, Bond::Constant(_)))
        {
            best = better(best, Self::best_under(module, trace, goal, FRUGAL));
        }
        best
    }

    fn best_under(
        module: &'a Module,
        trace: &'a Trace,
        goal: Goal,
        hold: Strictness,
    ) -> Result<Self, Diagnostic> {
        let cut = |order| Self::of(Line::new(module, trace, order, hold), goal);
        let (as_written, by_need) = (order::as_written(trace), order::by_need(trace, hold));
        let mut best = cut((as_written.clone(), Vec::new()));
        if by_need != as_written {
            best = better(best, cut((by_need, Vec::new())));
        }
        let comes_back =
            trace.bonds.iter().any(|&(_, _, bond)| hold(bond) && bond.weight().is_some());
        if goal.may_return && goal.ipus > 1 && comes_back {
            let mut orders =
                vec![as_written, order::by_need(trace, |bond| bond.weight().is_none())];
            orders.dedup();
            for folder in orders.iter().map(|items| Folder::new(trace, items, hold)) {
                best = folder
                    .turns()
                    .into_iter()
                    .fold(best, |best, turn| better(best, cut(folder.fold(turn))));
            }
        }
        best
    }

    fn of(line: Line<'a>, goal: Goal) -> Result<Self, Diagnostic> {
        let allowed = line.allowed_starts(goal.ipus)?;
        let (times, room) = (prices::times(&line, goal.target), prices::room(&line));
        let within = |limit| Problem {
            times: &times,
            starts: &allowed,
            reaches: room.reaches(goal.ipus, limit),
        };
        let fitting = within(goal.memory).best_cuts(goal.pairs);
        let shortage = fitting.is_none().then(|| room.fewest_parts(goal.target.memory()));
        let starts = fitting.unwrap_or_else(|| {
            let least =
                least_memory(&room, &allowed, goal.memory, |limit| within(limit).is_feasible());
            within(least).best_cuts(goal.pairs).expect("it is feasible")
        });
        Ok(Self { bytes: room.needs(&starts), line, times, allowed, starts, shortage })
    }

    /// The first of the slowest IPUs, and its time.
    pub fn slowest(&self) -> (usize, f64) {
        let times = self.starts.windows(2).map(|part| self.times.of_part(part[0], part[1]));
        times.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is an IPU")
    }

    /// Whether some op runs on the way back.
    pub fn returns(&self) -> bool {
        !self.line.goes_back.is_empty()
    }

    /// The IPU of each op that has none.
    pub fn placements(&self) -> Vec<(OpId, u16)> {
        let trace = self.line.trace;
        let ipu_of = |item| {
            (self.starts.partition_point(|&start| start <= self.line.block_of(item)) - 1) as u16
        };
        let ipus: Vec<u16> = (0..trace.items.len()).map(ipu_of).collect();
        let items = trace.items.iter().zip(&ipus).filter(|(item, _)| item.is_unplaced);
        let mut placed: Vec<(OpId, u16)> = items.map(|(item, &ipu)| (item.op, ipu)).collect();

        // A loop or a call gets an IPU only if all its ops are on that one.
        let mut run_ends = vec![ipus.len(); ipus.len()];
        for item in (1..ipus.len()).rev() {
            run_ends[item - 1] = if ipus[item - 1] == ipus[item] { run_ends[item] } else { item };
        }
        let whole =
            trace.unplaced_bodies.iter().filter(|(_, items)| items.end <= run_ends[items.start]);
        placed.extend(whole.map(|(op, items)| (*op, ipus[items.start])));
        placed
    }

    /// Lower is better: first what it lacks in memory, and then its time.
    fn rank(&self) -> (Option<(usize, u128)>, f64) {
        let fullest = self.bytes.iter().copied().max().unwrap_or(0);
        let handicap = if self.returns() { 1.0 } else { WORTH_RETURNING };
        (
            self.shortage.map(|ipus| (ipus.unwrap_or(usize::MAX), fullest)),
            self.slowest().1 * handicap,
        )
    }
}

/// The first wins a tie.
fn better<'a>(
    first: Result<Split<'a>, Diagnostic>,
    second: Result<Split<'a>, Diagnostic>,
) -> Result<Split<'a>, Diagnostic> {
    match (first, second) {
        (Ok(first), Ok(second)) => {
            let ((old_lack, old_time), (new_lack, new_time)) = (first.rank(), second.rank());
            Ok(if (new_lack, new_time * (1.0 + 1e-9)) < (old_lack, old_time) {
                second
            } else {
                first
            })
        }
        (Err(_), Ok(second)) => Ok(second),
        (first, Err(_)) => first,
    }
}

/// To a hundredth, the least limit that `fits`. `too_low` does not.
fn least_memory(
    room: &Room,
    allowed: &[[usize; 2]],
    mut too_low: u128,
    fits: impl Fn(u128) -> bool,
) -> u128 {
    let earliest: Vec<usize> = allowed.iter().map(|[lowest, _]| *lowest).collect();
    let mut enough = room.needs(&earliest).into_iter().max().unwrap_or(0).max(too_low + 1);
    while !fits(enough) {
        enough *= 2;
    }
    while enough - too_low > (enough / 100).max(1) {
        let limit = too_low.midpoint(enough);
        if fits(limit) { enough = limit } else { too_low = limit }
    }
    enough
}
