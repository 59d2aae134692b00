//! Keeps values that share storage sharing it, from one stage to the next.
//!
//! A value travels between stages as a copy, which only a read of overwritten contents can notice.
//! If the program has such a read, then of the values that the loop overwrites only whole buffers
//! travel, and each stage makes its views of them again:
//!
//! ```text
//! %a = exp(%x) {stage = 0}
//! %row = slice(%a) {view, ..., stage = 0}
//! %n = neg(%row) {inplace = 0, stage = 1}    // Stage 1 receives `%a`, and slices it again,
//! %y = relu(%a) {stage = 1}                  // so that this sees the write.
//! ```

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use crate::analysis::Writes;
use crate::base::Diagnostic;
use crate::ir::{Def, Module, OpId, OpKind, Point, RegionId, Storage, ValueId};
use crate::rewrite::{Rewriter, ValueMap};

type Sources = SmallVec<[ValueId; 4]>;

/// Which ops only give new names to storage.
pub(super) struct Aliases {
    /// Whether some op can tell a value from a copy of it.
    pub are_observed: bool,
    /// `if`s that do nothing but yield one of two values.
    pub selectors: FxHashSet<OpId>,
}

impl Aliases {
    /// What it takes to make a value again, if it has no storage of its own.
    pub fn sources(&self, module: &Module, value: ValueId) -> Option<Sources> {
        let op = module.producer(value)?;
        match module.storage(op) {
            Storage::View => Some(module.operands(op).into()),
            Storage::InPlace(target) => Some(smallvec![module.operands(op)[usize::from(target)]]),
            Storage::Fresh => self.selectors.contains(&op).then(|| module.inputs(op).into()),
        }
    }
}

/// Goes back from `value` through the sources that `visit` gives, which it must do only once for
/// each value. Returns the ops that were crossed, each after those that it uses.
pub(super) fn trace_back(
    module: &Module,
    value: ValueId,
    mut visit: impl FnMut(ValueId) -> Option<Sources>,
) -> Vec<OpId> {
    let mut crossed = Vec::new();
    let mut pending: SmallVec<[(ValueId, bool); 4]> = smallvec![(value, false)];
    while let Some((value, has_sources)) = pending.pop() {
        if has_sources {
            crossed.extend(module.producer(value));
        } else if let Some(sources) = visit(value) {
            pending.push((value, true));
            pending.extend(sources.into_iter().rev().map(|source| (source, false)));
        }
    }
    crossed
}

/// Adds to `map` what the result of an op that [`trace_back`] crossed is at another point. Gives
/// the copy of the op, unless it is in-place, and so needs none.
pub(super) fn make_again(
    module: &mut Rewriter<'_>,
    op: OpId,
    at: Point,
    map: &mut ValueMap,
) -> Option<OpId> {
    if let Storage::InPlace(target) = module.storage(op) {
        map.insert(module.result(op), map.get(module.operands(op)[usize::from(target)]));
        return None;
    }
    let copy = module.clone_op(op, at, map);
    module.set_after(copy, &[]);
    Some(copy)
}

/// The value that a chain of in-place ops started from.
pub(super) fn first_version(module: &Module, mut value: ValueId) -> ValueId {
    while let Some(op) = module.producer(value)
        && let Storage::InPlace(target) = module.storage(op)
    {
        value = module.operands(op)[usize::from(target)];
    }
    value
}

/// Whether a value is all of a buffer that each iteration of `body` has to itself.
pub(super) fn is_own_buffer(module: &Module, body: RegionId, value: ValueId) -> bool {
    match module.def(value) {
        Def::Argument(region, _) => region == body,
        Def::Result(op, _) => {
            module.region_of(op) == body
                && module.storage(op) == Storage::Fresh
                && !matches!(module.kind(op), OpKind::Call | OpKind::If | OpKind::Constant)
        }
    }
}

/// The stage of the op of a sorted `body` that makes a value.
pub(super) fn making_stage(module: &Module, body: RegionId, value: ValueId) -> Option<u16> {
    let op = module.producer(value).filter(|&op| module.region_of(op) == body)?;
    module.placement(op).stage.filter(|_| module.kind(op) != OpKind::Constant)
}

/// The stage of the last op of a sorted body that may overwrite a value before `reader` runs.
pub(super) fn writing_stage(
    module: &Module,
    writes: &Writes,
    value: ValueId,
    reader: OpId,
) -> Option<u16> {
    let writers = writes.last_writers(value, reader).into_iter();
    let beside = writers.filter_map(|writer| module.ancestor_in(writer, module.region_of(reader)));
    beside.filter_map(|op| module.placement(op).stage).max()
}

pub(super) fn too_many_views(module: &Module, op: OpId) -> Diagnostic {
    module
        .error(op, "cannot overlap this: making its views again would add too many ops")
        .with_help("make each view in the stage that uses it")
}
