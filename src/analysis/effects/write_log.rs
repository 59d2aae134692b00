//! Every write of a module, filed by the elements that it changes and sorted by position.
//!
//! A search costs a binary search for each distinct set of written elements that the probe
//! overlaps. When those are too many, all writes to the same root count.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::alias::Access;
use crate::analysis::{AliasAnalysis, Effects};
use crate::base::{Arena, Table, define_id};
use crate::elements::{Elements, Root, SetId, SetIndex, Strided};
use crate::ir::{FuncId, Module, OpId, Storage, ValueId};

const MOST_STEPS: usize = 128;

define_id!(pub(crate) ListId);

#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub position: u32,
    /// At the position of a `return`, this is an op of a caller that overwrites the result.
    pub op: OpId,
}

#[derive(Default)]
pub(crate) struct WriteLog {
    lists: Arena<ListId, SmallVec<[Write; 2]>>,
    index: SetIndex,
    of_set: Table<SetId, Option<ListId>>,
    of_site: Table<Root, Option<ListId>>,
    /// For the site of an argument, an op of a caller that may overwrite it after the call.
    pub after_return: FxHashMap<Root, OpId>,
    /// The sites that are returned to a caller, or passed to a callee that might return them.
    pub escaping: FxHashSet<Root>,
}

impl WriteLog {
    pub fn new(module: &Module, aliases: &AliasAnalysis) -> Self {
        let mut log = Self::default();
        let mut result_writers = Table::<FuncId, Vec<Option<OpId>>>::default();
        for &function in aliases.callees_first.iter().rev() {
            let body = module.body(function);
            for op in module.walk(body).filter(|&op| {
                aliases.calls.contains_key(&op) || module.storage(op) != Storage::Fresh
            }) {
                let write = Write { position: aliases.positions.of(op).first, op };
                aliases.for_each_access(module, op, |access, elements| {
                    if access == Access::Write {
                        log.add(aliases, elements, write);
                    }
                });
            }
            let position = aliases.positions.of(module.terminator(body)).first;
            for (&value, &writer) in module.yielded(body).iter().zip(&result_writers[function]) {
                log.note_escape(aliases, aliases.elements(value));
                if let Some(op) = writer {
                    log.add(aliases, aliases.elements(value), Write { position, op });
                }
            }
            for &call in &aliases.calls_in[function] {
                if let Some(callee) = module.callee(call) {
                    log.pass_down(module, aliases, call, callee, &mut result_writers[callee]);
                }
            }
        }
        log
    }

    fn add(&mut self, aliases: &AliasAnalysis, elements: &Elements, write: Write) {
        for set in aliases.roots.footprint(elements) {
            let id = self.index.intern(&set);
            for list in [&mut self.of_set[id], &mut self.of_site[set.root()]] {
                let list = *list.get_or_insert_with(|| self.lists.push(SmallVec::new()));
                self.lists[list].push(write);
            }
        }
    }

    pub fn note_escape(&mut self, aliases: &AliasAnalysis, elements: &Elements) {
        self.escaping.extend(elements.roots().into_iter().map(|root| aliases.roots.site(root)));
    }

    /// Tells a callee which of its arguments and results are overwritten after this call.
    fn pass_down(
        &mut self,
        module: &Module,
        aliases: &AliasAnalysis,
        call: OpId,
        callee: FuncId,
        result_writers: &mut Vec<Option<OpId>>,
    ) {
        let next = aliases.positions.of(call).first + 1;
        result_writers.resize(module.results(call).len(), None);
        for (&result, writer) in module.results(call).iter().zip(result_writers) {
            *writer = writer.or_else(|| {
                self.first_within(aliases, aliases.elements(result), |_| (next, u32::MAX))
            });
        }
        for (&operand, &argument) in
            module.operands(call).iter().zip(module.arguments(module.body(callee)))
        {
            let elements = aliases.elements(operand);
            self.note_escape(aliases, elements);
            let writer = self.first_within(aliases, elements, |_| (next, u32::MAX));
            let writer = writer.or_else(|| self.writer_after_return(aliases, elements));
            if let (Some(writer), Some(root)) = (writer, aliases.elements(argument).as_whole()) {
                self.after_return.entry(aliases.roots.site(root)).or_insert(writer);
            }
        }
    }

    pub fn writer_after_return(
        &self,
        aliases: &AliasAnalysis,
        elements: &Elements,
    ) -> Option<OpId> {
        elements
            .roots()
            .iter()
            .find_map(|&root| self.after_return.get(&aliases.roots.site(root)).copied())
    }

    /// The lists that between them hold every write that may overlap `set`.
    pub fn lists_for(&self, set: &Strided) -> SmallVec<[ListId; 4]> {
        match self.index.overlapping(set, &mut { MOST_STEPS }) {
            Some(sets) => sets.into_iter().filter_map(|set| self.of_set[set]).collect(),
            None => self.of_site[set.root()].into_iter().collect(),
        }
    }

    /// The writes of a list from a position on.
    pub fn from(&self, list: ListId, position: u32) -> &[Write] {
        let writes = &self.lists[list];
        &writes[writes.partition_point(|write| write.position < position)..]
    }

    /// The first op that may overwrite `elements`, from the first to the last position that
    /// `window` gives for each of their sites.
    pub fn first_within(
        &self,
        aliases: &AliasAnalysis,
        elements: &Elements,
        window: impl Fn(Root) -> (u32, u32),
    ) -> Option<OpId> {
        let firsts = aliases.roots.reach(elements).into_iter().flat_map(|set| {
            let (first, last) = window(set.root());
            let heads = self
                .lists_for(&set)
                .into_iter()
                .filter_map(move |list| self.from(list, first).first());
            heads.filter(move |write| write.position <= last)
        });
        firsts.min_by_key(|write| write.position).map(|write| write.op)
    }
}

/// Finds the writes that matter, given the ops that do. Each write is handed out a few times at
/// most, so asking about every op takes near-linear time. Use it before editing the module.
pub(crate) struct UnseenWrites<'a> {
    effects: &'a Effects,
    handed_out: Table<ListId, usize>,
}

impl<'a> UnseenWrites<'a> {
    pub fn new(effects: &'a Effects) -> Self {
        Self { effects, handed_out: Table::default() }
    }

    /// Whether `op` itself, or its callee, may overwrite a variable or a caller's storage.
    pub fn outlives_function(&self, module: &Module, op: OpId) -> bool {
        let Some((aliases, _)) = &self.effects.storage else { return false };
        let mut outlives = false;
        aliases.for_each_access(module, op, |access, elements| {
            let is_kept = |&root: &Root| aliases.roots.behind(root).outlives_function;
            outlives |= access == Access::Write && elements.roots().iter().any(is_kept);
        });
        outlives
    }

    /// Adds to `writers` the ops whose writes `reader` itself may see, unless an earlier reader
    /// has seen them.
    pub fn take_seen_by(&mut self, module: &Module, reader: OpId, writers: &mut Vec<OpId>) {
        let Some((aliases, _)) = &self.effects.storage else { return };
        aliases.for_each_access(module, reader, |_, elements| {
            self.take_seen(module, reader, elements, writers)
        });
    }

    /// As [`Self::take_seen_by`], for just one of the values that `reader` reads.
    pub fn take_seen_through(
        &mut self,
        module: &Module,
        reader: OpId,
        value: ValueId,
        writers: &mut Vec<OpId>,
    ) {
        let Some((aliases, _)) = &self.effects.storage else { return };
        self.take_seen(module, reader, aliases.elements(value), writers);
    }

    fn take_seen(
        &mut self,
        module: &Module,
        reader: OpId,
        elements: &Elements,
        writers: &mut Vec<OpId>,
    ) {
        let Some((aliases, log)) = &self.effects.storage else { return };
        for set in aliases.roots.reach(elements) {
            let born = aliases.roots.info(set.root()).born;
            let repeated = aliases.positions.outermost_loop_after(module, reader, born);
            let end = repeated.map_or(aliases.positions.of(reader).first, |extent| extent.last);
            for list in log.lists_for(&set) {
                let unseen = &log.lists[list][self.handed_out[list]..];
                let seen = &unseen[..unseen.partition_point(|write| write.position < end)];
                writers.extend(seen.iter().map(|write| write.op));
                self.handed_out[list] += seen.len();
            }
        }
    }
}
