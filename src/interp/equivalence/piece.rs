//! What a piece of a program should do: what its ops did in the whole, given what they got there.
//!
//! A piece keeps the ids of its ops and values, so the pass need not say which they are. They may
//! have run many times, in a loop or a callee. The first time counts.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::compare::Observed;
use crate::base::Id;
use crate::interp::feed::{Feed, Source};
use crate::interp::observer::Moment;
use crate::interp::run::{Limits, run_observed};
use crate::ir::{Attr, FuncId, Module, OpId, OpKind, Tensor, ValueId};

pub(super) struct Piece<'a> {
    whole: &'a Module,
    /// The entry that holds it, in the later version.
    pub entry: FuncId,
    /// The ops of its body, but for constants, which may have come from anywhere.
    ops: FxHashSet<OpId>,
    /// For each op and operand that takes an argument, that argument.
    takers: FxHashMap<(OpId, usize), ValueId>,
    /// What it returns, as values of the whole.
    results: Vec<ValueId>,
}

/// What the ops of a piece got and gave on one replica.
#[derive(Default)]
pub(super) struct Recording {
    /// The calls, branches and iterations that were under way around them.
    frames: Option<Vec<(OpId, u64)>>,
    arguments: FxHashMap<ValueId, Rc<Tensor>>,
    loaded: Vec<(Attr, Rc<Tensor>)>,
    /// The operands of the side effects, in order.
    stored: Vec<Rc<Tensor>>,
    results: FxHashMap<ValueId, Option<Rc<Tensor>>>,
}

impl<'a> Piece<'a> {
    /// The piece is the entry that nothing calls.
    pub fn find(whole: &'a Module, after: &Module) -> Option<Self> {
        let callees: FxHashSet<FuncId> =
            after.walk_all().filter_map(|op| after.callee(op)).collect();
        let mut entries = after.functions().filter(|&function| !after.is_private(function));
        let entry = entries.find(|&it| !callees.contains(&it) && !after.holds_defaults(it))?;
        let (body, is_old) = (after.body(entry), |op: &OpId| op.index() < whole.op_id_count());

        let mut ops: FxHashSet<OpId> = after.ops_before_terminator(body).into_iter().collect();
        ops.retain(|op| is_old(op) && after.kind(*op) != OpKind::Constant);
        let arguments: FxHashSet<ValueId> = after.arguments(body).iter().copied().collect();
        let mut takers = FxHashMap::default();
        for op in ops.iter().flat_map(|&op| after.walk_from(op)) {
            let taken = after.operands(op).iter().zip(0..).filter(|(it, _)| arguments.contains(it));
            takers.extend(taken.map(|(&argument, index)| ((op, index), argument)));
        }
        // A new op can only be a copy, which saves a result from being overwritten.
        let original = |&value: &ValueId| match after.producer(value) {
            Some(op) if !is_old(&op) => after.operands(op).first().copied(),
            _ => Some(value),
        };
        let results = after.yielded(body).iter().map(original).collect::<Option<_>>()?;
        Some(Self { whole, entry, ops, takers, results })
    }

    /// Runs an entry of the whole. `None` unless every replica gets to the piece.
    pub fn record(&self, entry: FuncId, feed: &Feed, limits: Limits) -> Option<Vec<Recording>> {
        let wanted = || self.results.iter().map(|&result| (result, None)).collect();
        let empty = |_| Recording { results: wanted(), ..Recording::default() };
        let recordings = RefCell::new((0..self.whole.replicas()).map(empty).collect::<Vec<_>>());
        let observer = |replica: usize, moment: Moment, contents| {
            self.note(&mut recordings.borrow_mut()[replica], &moment, contents);
        };
        run_observed(self.whole, entry, feed, limits, Some(&observer)).ok()?;
        Some(recordings.into_inner()).filter(|all| all.iter().all(|each| each.frames.is_some()))
    }

    fn note(&self, recording: &mut Recording, moment: &Moment, contents: Rc<Tensor>) {
        let (module, Moment { value, user, frames }) = (self.whole, moment);
        let Some(op) = user.map(|(op, _)| op).or(module.producer(*value)) else { return };
        let mut path = frames.iter().map(|&(op, _)| op).chain([op]);
        let Some(depth) = path.position(|op| self.ops.contains(&op)) else { return };
        if *recording.frames.get_or_insert_with(|| frames[..depth].to_vec()) != frames[..depth] {
            return;
        }
        if let Some(user) = user {
            recording.stored.extend(module.has_side_effect(op).then(|| contents.clone()));
            if let Some(&argument) = self.takers.get(user) {
                recording.arguments.entry(argument).or_insert(contents);
            }
            return;
        }
        let stream = module.stream(op).filter(|_| module.kind(op) == OpKind::HostLoad);
        recording.loaded.extend(stream.map(|stream| (stream.clone(), contents.clone())));
        recording.results.entry(*value).and_modify(|result| *result = Some(contents));
    }

    /// `actual`, with the results and the stored values that were recorded. `None` if there are not as
    /// many of those.
    pub fn expected(&self, recording: &Recording, actual: &Observed) -> Option<Observed> {
        let results = self.results.iter().map(|result| recording.results[result].clone());
        let mut expected = Observed { results: results.collect::<Option<_>>()?, ..actual.clone() };
        let mut stored = recording.stored.iter();
        for operand in expected.events.iter_mut().flat_map(|event| &mut event.operands) {
            *operand = stored.next()?.clone();
        }
        stored.next().is_none().then_some(expected)
    }
}

/// A feed that gives each replica of a piece what was recorded in a run on `original`.
pub(super) fn feed_for(recordings: &[Recording], original: &Feed) -> Feed {
    let (arguments, streams, items_taken) = Default::default();
    let mut feed = Feed { arguments, streams, items_taken, ..original.clone() };
    feed.distributions.retain(|(source, _), _| !matches!(source, Source::Argument(_)));
    for (replica, recording) in recordings.iter().enumerate() {
        let given = recording.arguments.iter();
        feed.arguments.extend(given.map(|(&it, contents)| ((it, Some(replica)), contents.clone())));
        // Each replica's items follow those of the one before.
        for (stream, item) in &recording.loaded {
            let items = feed.streams.entry(stream.clone()).or_default();
            feed.items_taken.entry((stream.clone(), replica)).or_insert(items.len());
            items.push(item.clone());
        }
    }
    feed
}
