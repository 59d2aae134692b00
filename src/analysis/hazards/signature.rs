//! What must be the same before and after an edit, for a program with hazards to keep its overlapped
//! run. Ops are known by their spans, which outlast inlining and rebuilding.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Event, Hazard, Subject};
use crate::base::Span;
use crate::ir::Module;

type Op = Option<Span>;

/// A loop, the name of what its iterations share, and the stages from a write to a read, which are
/// negative if the read is the earlier.
type Overlap = (Op, String, i32);

#[derive(Default)]
pub(crate) struct Signature {
    overlaps: FxHashSet<Overlap>,
    /// Those that can reach a result.
    live_overlaps: FxHashSet<Overlap>,
    /// When each op of a pipelined loop runs that has no stage. An edit near it can move it.
    pub(super) floating: FxHashSet<(Op, u16)>,
    /// The ops that change places within an iteration.
    reversals: FxHashSet<[Op; 2]>,
    /// Of each storage and stream that has a reversal.
    histories: FxHashSet<u64>,
    /// Where an op needs a value that has not been made, which stops the overlapped run. An op that
    /// runs as a whole stops it even if its body is skipped.
    stalls: FxHashSet<([Op; 3], u16)>,
    /// A run escapes a stall in a branch that it does not take. So that it still does, these must not
    /// move: each `if`, and each use of an argument in a loop that yields a value too late.
    pub(super) pinned: FxHashSet<(Op, u16)>,
    /// How many there are. When two merge, the ops that are out of order have more to pass.
    pub(super) segments: u32,
}

impl Signature {
    /// Whether an edit that turned `before` into this has left the overlapped run alone, given that
    /// it kept the sequential one. A stall, or a hazard between iterations, may go with the dead op
    /// that had it.
    pub fn is_kept_from(&self, before: &Self) -> bool {
        let keeps_overlaps = self.overlaps.is_subset(&before.overlaps)
            && self.live_overlaps.is_subset(&before.live_overlaps)
            && before.live_overlaps.is_subset(&self.overlaps)
            && (before.live_overlaps.is_empty() || self.floating == before.floating);
        let keeps_reversals = self.reversals == before.reversals
            && self.histories == before.histories
            && (self.reversals.is_empty() || self.segments == before.segments);
        let keeps_stalls = self.stalls.is_empty()
            || self.stalls.is_subset(&before.stalls)
                && self.pinned.is_subset(&before.pinned)
                && self.segments == before.segments;
        keeps_overlaps && keeps_reversals && keeps_stalls
    }

    pub(super) fn add(&mut self, module: &Module, hazard: Hazard<'_>, is_live: bool) {
        let [first, second] = hazard.events;
        let distance = first.stage.abs_diff(second.stage);
        match (hazard.subject, hazard.across) {
            // An `after` changes no result.
            (Subject::Constraint, _) => {}
            (Subject::Data(_) | Subject::Carried(_) | Subject::Condition(_), _) => {
                let ops = [first.op, second.op, second.whole];
                self.stalls.insert((ops.map(|op| module.span(op)), distance));
            }
            (_, Some((op, _))) => {
                let distance = i32::from(distance) * if hazard.reads_early() { -1 } else { 1 };
                let overlap = (module.span(op), hazard.subject.name(module), distance);
                self.live_overlaps.extend(is_live.then(|| overlap.clone()));
                self.overlaps.insert(overlap);
            }
            (_, None) => _ = self.reversals.insert(hazard.events.map(|it| module.span(it.op))),
        }
    }

    pub(super) fn add_history(&mut self, history: &History) {
        self.histories.extend(history.is_reversed.then_some(history.hash));
    }
}

/// All the ops that meet on one storage or stream. A reversal names only two of them.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    hash: u64,
    /// Whether two of them change places within an iteration.
    pub is_reversed: bool,
}

impl History {
    pub fn add(&mut self, module: &Module, pair: [Event; 2]) {
        let pair = pair.map(|each| (module.span(each.op), each.stage));
        self.hash = self.hash.wrapping_add(FxBuildHasher.hash_one(pair));
    }
}
