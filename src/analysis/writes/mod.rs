//! Which op may overwrite a value, and when: what a rewrite must ask before it moves a read, or
//! lets one value stand for another.

mod index;
mod overwritten_reads;
mod replacer;
mod unseen;

pub use replacer::Replacer;
pub(super) use unseen::UnseenWrites;

use smallvec::SmallVec;

use self::index::WriteIndex;
use super::alias::Positions;
use super::{AliasAnalysis, Analyses, Analysis};
use crate::base::{Budget, Diagnostic};
use crate::ir::{Edit, Module, OpId, OpKind, ValueId};
use crate::views::Elements;

/// Which op may overwrite a value, and when.
///
/// Answers cover nested regions, callees, callers, and arguments that alias at some call. Each takes
/// O(log n), plus the depth of nesting. They stay true while a pass erases ops, redefines them in
/// place, and replaces values as a [`Replacer`] allows. A value or an op made later gets the
/// cautious answer, unless the module has no write at all.
pub struct Writes {
    /// Absent when no op is in-place.
    index: Option<WriteIndex>,
}

/// A stretch of a run.
#[derive(Clone, Copy, Debug)]
pub enum During {
    /// All of it, and after a `return` too. A value that is never overwritten may become a constant.
    Always,
    /// While an op runs, with the ops inside it.
    Inside(OpId),
    /// From when the first op last ended until the second starts. Every iteration of a loop around
    /// only one of the two counts. So does the next iteration of a loop around both, if they are in
    /// different stages, since that may start in between.
    ///
    /// If the second comes first in the text, it is what the first would cross in moving up to just
    /// before it.
    Between(OpId, OpId),
    /// For as long as the op's results are visible, also to a caller. The next iteration of a loop
    /// around it does not count.
    After(OpId),
}

/// Why a rewrite is not safe.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Overwritten {
    /// The value that may change.
    pub value: ValueId,
    /// The in-place op or the call that changes it, which may be in a caller. `None` when the
    /// value, or an op asked about, is newer than the analysis.
    pub writer: Option<OpId>,
}

impl Overwritten {
    /// A remark at `op`: ``{what}: `%x` may be overwritten``, with a note at the writer.
    pub fn remark(self, module: &Module, op: OpId, what: &str) -> Diagnostic {
        let name = module.name(self.value);
        let remark = module.remark(op, format!("{what}: `%{name}` may be overwritten"));
        self.writer.into_iter().fold(remark, |remark, writer| {
            remark.with_note(module.span(writer), format!("by {}", module.describe(writer)))
        })
    }
}

impl Analysis for Writes {
    const SPOILED_BY: &[Edit] = &[Edit::Structure, Edit::Placement];

    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        let index = module.has_writes().then(|| {
            let placements = module.is_staged().then(|| analyses.get(module));
            WriteIndex::new(module, analyses.get(module), placements)
        });
        Self { index }
    }
}

impl Writes {
    /// Whether any op of the module is in-place.
    pub fn exist(&self) -> bool {
        self.index.is_some()
    }

    /// The alias analysis behind it, which it has only when some op is in-place.
    pub(crate) fn aliases(&self) -> Option<&AliasAnalysis> {
        self.index.as_ref().map(|index| &*index.aliases)
    }

    /// Fails if `value` may be overwritten during that time.
    #[inline]
    pub fn check(
        &self,
        module: &Module,
        value: ValueId,
        during: During,
    ) -> Result<(), Overwritten> {
        let Some(index) = &self.index else { return Ok(()) };
        let known = index.aliases.elements[value].as_ref();
        let (elements, window) = known
            .zip(during.window(module, &index.aliases.positions))
            .ok_or(Overwritten { value, writer: None })?;
        let overlapping =
            || index.next_iteration_writer(module, elements, during.later_stage(index)?);
        match index.first_within(elements, |_| window).or_else(overlapping) {
            None => Ok(()),
            writer => Err(Overwritten { value, writer }),
        }
    }

    /// If `op` copies `elements` for `readers`, an op that could tell the copy from a view once
    /// stages overlap. A reader that may hand the copy on counts as being in a later stage.
    pub(super) fn snapshot_breaker(
        &self,
        module: &Module,
        elements: &Elements,
        op: OpId,
        mut readers: impl Iterator<Item = OpId>,
    ) -> Option<OpId> {
        let index = self.index.as_ref()?;
        let writer = index.next_iteration_writer(module, elements, op)?;
        let hands_on = |reader| matches!(module.kind(reader), OpKind::Call | OpKind::Return);
        readers
            .any(|reader| hands_on(reader) || index.only_stage(reader) != index.only_stage(op))
            .then_some(writer)
    }

    /// For each part of `value`, the last op before `reader` in the text that may overwrite it,
    /// latest first. Two ops of one region read the same contents if the first entries agree.
    pub(crate) fn last_writers(&self, value: ValueId, reader: OpId) -> SmallVec<[OpId; 2]> {
        self.nearest_writers(value, |index, writers| {
            index.split_at(writers, index.position(reader)).0.last().copied()
        })
    }

    /// For each part of `value`, the next op of its function after `reader` that may overwrite it.
    pub(crate) fn next_writers(
        &self,
        module: &Module,
        value: ValueId,
        reader: OpId,
    ) -> SmallVec<[OpId; 2]> {
        self.nearest_writers(value, |index, writers| {
            let (_, later) = index.split_at(writers, index.aliases.positions.of(reader).last + 1);
            later.first().copied().filter(|&op| module.kind(op) != OpKind::Return)
        })
    }

    fn nearest_writers(
        &self,
        value: ValueId,
        nearest: impl Fn(&WriteIndex, &[OpId]) -> Option<OpId>,
    ) -> SmallVec<[OpId; 2]> {
        let Some(index) = &self.index else { return SmallVec::new() };
        let sets = index.aliases.roots().read_sets(index.aliases.elements(value));
        let lists = sets.iter().flat_map(|set| index.log.writers_near(set));
        let mut writers: SmallVec<[OpId; 2]> =
            lists.filter_map(|(_, list)| nearest(index, list)).collect();
        writers.sort_unstable_by_key(|&op| std::cmp::Reverse(index.position(op)));
        writers.dedup();
        writers
    }

    /// Whether a call may return the storage of `operand`, in a module where a write could tell.
    /// It says yes for a very wide call, so that asking about every operand stays cheap.
    pub(crate) fn may_return(&self, module: &Module, call: OpId, operand: ValueId) -> bool {
        let results = module.results(call);
        self.aliases().is_some_and(|aliases| {
            !Budget::SEARCH.covers(results.len())
                || results.iter().any(|&result| aliases.may_alias(result, operand))
        })
    }
}

impl During {
    /// The op that it ends at, if that is in another stage than the one that it starts at.
    fn later_stage(self, index: &WriteIndex) -> Option<OpId> {
        let Self::Between(earlier, later) = self else { return None };
        (index.only_stage(earlier) != index.only_stage(later)).then_some(later)
    }

    /// Its first and last position in the text, unless one of its ops has none.
    fn window(self, module: &Module, positions: &Positions) -> Option<(u32, u32)> {
        let of = |op| positions.knows(op).then(|| positions.of(op));
        Some(match self {
            Self::Always => (0, u32::MAX),
            Self::Inside(op) => (of(op)?.first, of(op)?.last),
            Self::After(op) => (of(op)?.last + 1, u32::MAX),
            Self::Between(op, target) if of(target)?.last < of(op)?.first => {
                let (first, last) = Self::Between(target, op).window(module, positions)?;
                (first.min(of(target)?.first), last)
            }
            Self::Between(earlier, later) => {
                let (from, to) = (of(earlier)?, of(later)?);
                let around = module.ancestors(earlier).skip(1);
                let loops = around.filter(|&op| module.kind(op) == OpKind::Loop);
                let left = loops.map(|op| positions.of(op)).take_while(|it| it.last < to.first);
                let entered = positions.outermost_loop_after(module, later, from.first);
                (
                    left.last().map_or(from.last + 1, |left| left.first),
                    entered.map_or(to.first - 1, |entered| positions.of(entered).last),
                )
            }
        })
    }
}
