//! Which op may overwrite a value, and when: what a rewrite must ask before it moves a read, or
//! lets two values share storage.
//!
//! Every answer covers nested regions, callees, and arguments that alias at some call. The op
//! that it names is the in-place op or the call that writes, which may be in a caller. Each takes
//! O(log n), plus the depth of nesting.

use smallvec::SmallVec;

use super::write_log::Write;
use crate::analysis::alias::positions::Positions;
use crate::analysis::{AliasAnalysis, Effects};
use crate::base::Diagnostic;
use crate::ir::{Def, Module, OpId, OpKind, Owner, ValueId};

/// Why a rewrite is not safe.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Overwritten {
    pub value: ValueId,
    /// `None` when the value, or an op asked about, is newer than the analysis.
    pub writer: Option<OpId>,
}

impl Overwritten {
    /// A remark at `op`: ``{what}: `%x` may be overwritten``, with a note at the writer.
    pub fn remark(self, module: &Module, op: OpId, what: &str) -> Diagnostic {
        let name = module.name(self.value);
        let remark = module.remark(op, format!("{what}: `%{name}` may be overwritten"));
        match self.writer {
            Some(writer) => {
                remark.with_note(module.span(writer), format!("by {}", module.describe(writer)))
            }
            None => remark,
        }
    }
}

impl Effects {
    /// Searches between two positions, which `window` works out from the storage's birth.
    fn unwritten(
        &self,
        value: ValueId,
        ops: &[OpId],
        window: impl Fn(&Positions, u32) -> (u32, u32),
    ) -> Result<(), Overwritten> {
        let Some((aliases, log)) = &self.storage else { return Ok(()) };
        let AliasAnalysis { positions, roots, .. } = aliases;
        let known =
            aliases.elements[value].as_ref().filter(|_| ops.iter().all(|&op| positions.knows(op)));
        let elements = known.ok_or(Overwritten { value, writer: None })?;
        match log.first_within(aliases, elements, |site| window(positions, roots.info(site).born)) {
            None => Ok(()),
            writer => Err(Overwritten { value, writer }),
        }
    }

    /// Whether any op of the module is in-place.
    pub fn has_writes(&self) -> bool {
        self.storage.is_some()
    }

    /// No op ever overwrites `value`, nor does a caller that it is returned to. Then it may become
    /// a constant.
    pub fn never_written(&self, value: ValueId) -> Result<(), Overwritten> {
        self.unwritten(value, &[], |_, _| (0, u32::MAX))
    }

    /// Neither `op` nor an op inside it overwrites `value`.
    pub fn unwritten_inside(&self, value: ValueId, op: OpId) -> Result<(), Overwritten> {
        self.unwritten(value, &[op], |positions, _| (positions.of(op).first, positions.of(op).last))
    }

    /// `value` holds the same when `later` starts as it did when `earlier` last ended. Writes in
    /// any iteration of a loop around only one of the two count.
    pub fn unwritten_between(
        &self,
        module: &Module,
        value: ValueId,
        earlier: OpId,
        later: OpId,
    ) -> Result<(), Overwritten> {
        self.unwritten(value, &[earlier, later], |positions, _| {
            let (from, to) = (positions.of(earlier), positions.of(later));
            let loops =
                module.ancestors(earlier).skip(1).filter(|&op| module.kind(op) == OpKind::Loop);
            let left =
                loops.map(|op| positions.of(op)).take_while(|extent| extent.last < to.first).last();
            let entered = positions.outermost_loop_after(module, later, from.first);
            (
                left.map_or(from.last + 1, |left| left.first),
                entered.map_or(to.first - 1, |entered| entered.last),
            )
        })
    }

    /// Nothing later in the text than `op` overwrites `value`, nor does a caller that it is
    /// returned to. So it keeps its contents for as long as a result of `op` is visible. The next
    /// iteration of a loop around `op` does not count: see [`Self::unwritten_inside`].
    pub fn unwritten_after(&self, value: ValueId, op: OpId) -> Result<(), Overwritten> {
        self.unwritten(value, &[op], |positions, _| (positions.of(op).last + 1, u32::MAX))
    }

    /// Whether the uses of `fresh` may become uses of `existing`, which holds the same contents
    /// when the op that defines `fresh` starts. On success the caller may go ahead, and later
    /// answers allow for it.
    ///
    /// Neither may be overwritten from that op on. As the merged storage is then never written
    /// again, no order is needed among its readers, and any number of merges stay sound.
    pub fn give_way(
        &mut self,
        module: &Module,
        fresh: ValueId,
        existing: ValueId,
    ) -> Result<(), Overwritten> {
        let maker = match module.def(fresh) {
            Def::Result(op, _) => Some(op),
            Def::Argument(region, _) => match module.owner(region) {
                Owner::Op(op) => Some(op),
                Owner::Function(_) => None,
            },
        };
        let onward =
            |positions: &Positions, _| (maker.map_or(0, |op| positions.of(op).first), u32::MAX);
        self.unwritten(fresh, maker.as_slice(), onward)?;
        self.unwritten(existing, maker.as_slice(), onward)?;

        let Some((aliases, log)) = &mut self.storage else { return Ok(()) };
        let escapes = |&root: &_| log.escaping.contains(&aliases.roots.site(root));
        if aliases.elements(fresh).roots().iter().any(escapes) {
            if let writer @ Some(_) = log.writer_after_return(aliases, aliases.elements(existing)) {
                return Err(Overwritten { value: existing, writer });
            }
            log.note_escape(aliases, aliases.elements(existing));
        }
        Ok(())
    }

    /// For each part of `value`, the last op before `reader` in the text that may overwrite it,
    /// latest first. Two ops of one region read the same contents if the first entries agree.
    pub fn last_writers(&self, value: ValueId, reader: OpId) -> SmallVec<[OpId; 2]> {
        self.nearest_writers(value, |positions, writes| {
            let position = positions.of(reader).first;
            writes[..writes.partition_point(|write| write.position < position)].last().copied()
        })
    }

    /// For each part of `value`, the next op of its function after `reader` that may overwrite it.
    pub fn next_writers(&self, value: ValueId, reader: OpId) -> SmallVec<[OpId; 2]> {
        self.nearest_writers(value, |positions, writes| {
            let position = positions.of(reader).last;
            let next = writes.get(writes.partition_point(|write| write.position <= position));
            next.copied().filter(|write| positions.of(write.op).first == write.position)
        })
    }

    fn nearest_writers(
        &self,
        value: ValueId,
        nearest: impl Fn(&Positions, &[Write]) -> Option<Write>,
    ) -> SmallVec<[OpId; 2]> {
        let Some((aliases, log)) = &self.storage else { return SmallVec::new() };
        let sets = aliases.roots.reach(aliases.elements(value));
        let lists = sets.into_iter().flat_map(|set| log.lists_for(&set));
        let mut writes: SmallVec<[Write; 2]> =
            lists.filter_map(|list| nearest(&aliases.positions, log.from(list, 0))).collect();
        writes.sort_unstable_by_key(|write| std::cmp::Reverse(write.position));
        writes.dedup_by_key(|write| write.position);
        writes.into_iter().map(|write| write.op).collect()
    }

    /// Whether a call may return the storage of `operand`, in a module where a write could tell.
    /// It says yes for a very wide call, so that asking about every operand stays cheap.
    pub fn may_hand_back(&self, module: &Module, call: OpId, operand: ValueId) -> bool {
        const MOST_RESULTS: usize = 64;
        let results = module.results(call);
        self.storage.as_ref().is_some_and(|(aliases, _)| {
            results.len() > MOST_RESULTS
                || results.iter().any(|&result| aliases.may_alias(result, operand))
        })
    }
}
