//! Every write of a module, by the elements that it changes and in the order of the text.
//!
//! Functions are indexed callers first, so that each learns what its callers overwrite once it has
//! returned. Such a write to a result is filed as a write by the `return`.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::accesses::AccessLog;
use crate::analysis::{AliasAnalysis, Placements};
use crate::base::Table;
use crate::ir::{FuncId, Module, OpId, OpKind, Storage};
use crate::views::{Elements, Root};

pub(super) struct WriteIndex {
    pub aliases: Rc<AliasAnalysis>,
    /// Absent when no op has a stage.
    pub placements: Option<Rc<Placements>>,
    pub log: AccessLog,
    /// For a `return` and a site that it returns, the op of a caller that overwrites it.
    result_writers: FxHashMap<(OpId, Root), OpId>,
    /// For the site of an argument, an op of a caller that may overwrite it after the call.
    pub argument_writers: FxHashMap<Root, OpId>,
    /// For the site of an argument, an op that overwrites it in the loop around a call.
    next_iteration_writers: FxHashMap<Root, OpId>,
    /// The sites that are returned to a caller, or passed to a callee that might return them.
    pub escaping: FxHashSet<Root>,
}

impl WriteIndex {
    pub fn new(
        module: &Module,
        aliases: Rc<AliasAnalysis>,
        placements: Option<Rc<Placements>>,
    ) -> Self {
        let (log, result_writers, argument_writers, next_iteration_writers, escaping) =
            Default::default();
        let mut index = Self {
            aliases: aliases.clone(),
            placements,
            log,
            result_writers,
            argument_writers,
            next_iteration_writers,
            escaping,
        };
        let mut of_results = Table::<FuncId, Vec<Option<OpId>>>::default();
        for &function in aliases.callees_first.iter().rev() {
            let (body, roots) = (module.body(function), aliases.roots());
            let may_write =
                |op: &OpId| aliases.calls.contains_key(op) || module.storage(*op) != Storage::Fresh;
            for op in module.walk(body).filter(may_write) {
                aliases
                    .for_each_write(module, op, |target| index.log.add_writer(roots, op, target));
            }
            let end = module.terminator(body);
            for (&value, &writer) in module.yielded(body).iter().zip(&of_results[function]) {
                let elements = aliases.elements(value);
                index.escaping.extend(roots.sites(elements));
                if let Some(writer) = writer {
                    index.log.add_writer(roots, end, elements);
                    index
                        .result_writers
                        .extend(roots.sites(elements).map(|site| ((end, site), writer)));
                }
            }
            for &call in &aliases.calls_in[function] {
                if let Some(callee) = module.callee(call) {
                    index.tell_callee(module, call, callee, &mut of_results[callee]);
                }
            }
        }
        index
    }

    /// Tells a callee which of its arguments and results are overwritten after this call.
    fn tell_callee(
        &mut self,
        module: &Module,
        call: OpId,
        callee: FuncId,
        of_results: &mut Vec<Option<OpId>>,
    ) {
        let aliases = self.aliases.clone();
        let later = |_| (aliases.positions.of(call).first + 1, u32::MAX);
        of_results.resize(module.results(call).len(), None);
        for (&result, writer) in module.results(call).iter().zip(of_results) {
            *writer = writer.or_else(|| self.first_within(aliases.elements(result), later));
        }
        let arguments = module.arguments(module.body(callee));
        for (&operand, &argument) in module.operands(call).iter().zip(arguments) {
            let (elements, roots) = (aliases.elements(operand), aliases.roots());
            self.escaping.extend(roots.sites(elements));
            let writer = self.first_within(elements, later).or_else(|| {
                roots.sites(elements).find_map(|site| self.argument_writers.get(&site).copied())
            });
            let in_next_iteration = self.next_iteration_writer(module, elements, call);
            let Some(site) = aliases.elements(argument).as_whole().map(|root| roots.site(root))
            else {
                continue;
            };
            if let Some(writer) = writer {
                self.argument_writers.entry(site).or_insert(writer);
            }
            if let Some(in_next_iteration) = in_next_iteration {
                self.next_iteration_writers.entry(site).or_insert(in_next_iteration);
            }
        }
    }

    /// An op that may overwrite `elements` for the next iteration while a later stage than that of
    /// `op` is still at work on this one. The loop is the one around `op`, or around its callers.
    pub fn next_iteration_writer(
        &self,
        module: &Module,
        elements: &Elements,
        op: OpId,
    ) -> Option<OpId> {
        let (placements, roots) = (self.placements.as_ref()?, self.aliases.roots());
        match module.ancestors(op).skip(1).find(|&outer| module.kind(outer) == OpKind::Loop) {
            Some(outer) if placements.holds_pipeline(outer) && !placements.is_pipelined(outer) => {
                None
            }
            Some(outer) => {
                let body = self.aliases.positions.of(outer);
                let is_shared = |site| roots.info(site).born < body.first;
                self.first_within(elements, |site| {
                    (body.first, if is_shared(site) { body.last } else { 0 })
                })
            }
            None => roots
                .sites(elements)
                .find_map(|site| self.next_iteration_writers.get(&site).copied()),
        }
    }

    /// The one stage that an op runs in; `None` if it has none, or several.
    pub fn only_stage(&self, op: OpId) -> Option<u16> {
        let stages = self.placements.as_ref()?.stages(op)?;
        (stages.first == stages.last).then_some(stages.first)
    }

    pub fn position(&self, op: OpId) -> u32 {
        self.aliases.positions.of(op).first
    }

    /// Divides writers into those before a position and the rest.
    pub fn split_at<'a>(&self, writers: &'a [OpId], position: u32) -> (&'a [OpId], &'a [OpId]) {
        writers.split_at(writers.partition_point(|&op| self.position(op) < position))
    }

    /// The first op that may overwrite `elements`, from the first to the last position that
    /// `window` gives for each of their sites.
    pub fn first_within(
        &self,
        elements: &Elements,
        window: impl Fn(Root) -> (u32, u32),
    ) -> Option<OpId> {
        let firsts = self.aliases.roots().read_sets(elements).into_iter().flat_map(|set| {
            let (site, (first, last)) = (set.root(), window(set.root()));
            let lists = self.log.writers_near(&set).into_iter();
            let heads = lists.filter_map(move |(_, list)| self.split_at(list, first).1.first());
            heads.filter(move |&&op| self.position(op) <= last).map(move |&op| (op, site))
        });
        let first = firsts.min_by_key(|&(op, _)| self.position(op))?;
        Some(self.result_writers.get(&first).copied().unwrap_or(first.0))
    }
}
