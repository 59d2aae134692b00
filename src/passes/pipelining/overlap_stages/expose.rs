//! Brings the views that a later stage must make again out of the calls and branches that hide them.
//!
//! A call is inlined. An `if` yields its buffers, and after it come their views, and a selector for
//! each result:
//!
//! ```text
//! %r = if %c { %a = exp(%x)  yield %a }       %a = if %c { %a = exp(%x)  yield %a } else { ... }
//!      else  { %t = reverse(%w) {view}        %t = reverse(%w) {view}
//!              yield %t }                     %r = if %c { yield %a } else { yield %t }
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::SortedLoop;
use super::storage::{
    Aliases, first_version, is_own_buffer, make_again, making_stage, too_many_views, trace_back,
    writing_stage,
};
use super::{branches, calls};
use crate::analysis::{During, Writes};
use crate::base::{Budget, Diagnostic};
use crate::ir::{OpId, OpKind, Placement, Point, RegionId, ValueId};
use crate::passes::Context;
use crate::rewrite::{NewOp, Rewriter, ValueMap};

pub(super) fn expose(
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
    loops: &[SortedLoop],
    growth: &mut Budget,
) -> Result<Aliases, Diagnostic> {
    let writes = context.analysis::<Writes>(module);
    let uncalled: FxHashSet<_> = module.uncalled_functions().into_iter().collect();
    let are_observed = module.functions().any(|function| {
        !uncalled.contains(&function) && writes.first_overwritten_read(module, function).is_some()
    });
    let mut aliases = Aliases { are_observed, selectors: FxHashSet::default() };
    for each in loops.iter().filter(|_| are_observed) {
        let (opened, replaced) = Default::default();
        let (aliases, writes, within) = (&mut aliases, &*writes, each.op);
        Exposer { module, writes, aliases, growth, within, opened, replaced }.run(each)?;
    }
    Ok(aliases)
}

struct Exposer<'a, 'm> {
    module: &'a mut Rewriter<'m>,
    writes: &'a Writes,
    aliases: &'a mut Aliases,
    growth: &'a mut Budget,
    within: OpId,
    /// The `if`s that yield no view of what is overwritten.
    opened: FxHashSet<OpId>,
    replaced: FxHashMap<ValueId, ValueId>,
}

impl Exposer<'_, '_> {
    fn run(mut self, sorted: &SortedLoop) -> Result<(), Diagnostic> {
        let body = self.module.regions(sorted.op)[0];
        let module = &*self.module;
        let mut crossing = Vec::new();
        for op in module.ops(body) {
            let needed = |value| match module.kind(op) {
                OpKind::Yield => writing_stage(module, self.writes, value, op),
                _ => module.placement(op).stage,
            };
            let crosses = |&value: &ValueId| {
                making_stage(module, body, value).is_some_and(|made| Some(made) < needed(value))
            };
            crossing.extend(module.inputs(op).into_iter().filter(crosses));
        }
        self.check_yields(sorted)?;
        self.copy_yields(sorted);
        self.expose(body, crossing)
    }

    fn is_written(&self, value: ValueId) -> bool {
        self.writes.check(self.module, value, During::Inside(self.within)).is_err()
    }

    /// The `yield` copies a value when it is made, and again after a stage that overwrites it. If
    /// that write is skipped, a `stale` variable has meanwhile changed in other iterations.
    fn check_yields(&self, sorted: &SortedLoop) -> Result<(), Diagnostic> {
        let (module, body) = (&*self.module, self.module.regions(sorted.op)[0]);
        let (end, Some(aliases)) = (module.terminator(body), self.writes.aliases()) else {
            return Ok(());
        };
        for &value in module.yielded(body) {
            let made = making_stage(module, body, value).unwrap_or(sorted.stages.first);
            let is_unsure = |&writer: &OpId| {
                module.ancestor_in(writer, body).is_some_and(|op| {
                    module.kind(op).has_body() && module.placement(op).stage > Some(made)
                })
            };
            let mut buffers = aliases.elements(value).roots().into_iter();
            if let Some(writer) = self.writes.last_writers(value, end).into_iter().find(is_unsure)
                && module.constant_trips(sorted.op).is_none_or(|trips| trips > 1)
                && buffers
                    .any(|it| module.argument_attrs(aliases.roots().info(it).value).has("stale"))
            {
                let message = format!(
                    "cannot overlap this loop: it yields `%{}`, which is `stale`, and which a later \
                     stage may or may not overwrite",
                    module.name(value)
                );
                return Err(module
                    .error(end, message)
                    .with_note(module.span(writer), "it may be overwritten here")
                    .with_help("yield an `identity` of it, in the stage whose contents you mean"));
            }
        }
        Ok(())
    }

    /// A carried value may wait some stages for its next iteration to start using it. If it shows
    /// shared storage, other iterations may overwrite that meanwhile.
    fn copy_yields(&mut self, sorted: &SortedLoop) {
        let parts = self.module.as_loop(sorted.op).expect("the op is a loop");
        let end = self.module.terminator(parts.body);
        for (position, carried) in parts.carried.iter().enumerate() {
            let (value, is_written) = (carried.yielded, self.is_written(carried.yielded));
            let module = &mut *self.module;
            if !is_written || is_own_buffer(module, parts.body, first_version(module, value)) {
                continue;
            }
            let made = making_stage(module, parts.body, value).unwrap_or(sorted.stages.first);
            let stage = writing_stage(module, self.writes, value, end).max(Some(made));
            let copy = NewOp::new(OpKind::Identity, &[value]).like(end);
            let copy = copy.named(format!("{}.copy", module.name(value)));
            let at = Placement { ipu: None, stage };
            let copy = module.insert_value(Point::Before(end), copy.placement(at));
            module.set_operand(end, position, copy);
        }
    }

    /// Opens the calls and branches of `region` that the storage of some values passes through.
    fn expose(&mut self, region: RegionId, mut pending: Vec<ValueId>) -> Result<(), Diagnostic> {
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if let Some(&new) = self.replaced.get(&value) {
                pending.push(new);
                continue;
            }
            let Some(op) = self.module.producer(value) else { continue };
            if self.module.region_of(op) != region || !seen.insert(value) || !self.is_written(value)
            {
                continue;
            }
            if let Some(sources) = self.aliases.sources(self.module, value) {
                pending.extend(sources);
            } else if self.module.kind(op) == OpKind::Call {
                let (_, results) = calls::inline(self.module, op, self.growth)?;
                self.replaced.extend(self.module.results(op).iter().copied().zip(results));
                pending.push(value);
            } else if self.module.kind(op) == OpKind::If && self.opened.insert(op) {
                self.open(op)?;
                pending.push(value);
            }
        }
        Ok(())
    }

    fn open(&mut self, op: OpId) -> Result<(), Diagnostic> {
        let results = self.module.results(op).to_vec();
        let (written, plain): (Vec<usize>, Vec<usize>) =
            (0..results.len()).partition(|&index| self.is_written(results[index]));
        let regions = [0, 1].map(|branch| self.module.regions(op)[branch]);
        let (mut views, mut buffers, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        for region in regions {
            let yielded = written.iter().map(|&index| self.module.yielded(region)[index]);
            self.expose(region, yielded.collect())?;
            let module = &*self.module;
            for &index in &written {
                views.extend(trace_back(module, module.yielded(region)[index], |value| {
                    if module.defining_region(value) != region || !seen.insert(value) {
                        return None;
                    }
                    let sources = self.aliases.sources(module, value);
                    let sources = sources.filter(|_| self.is_written(value));
                    buffers.extend(sources.is_none().then_some(value));
                    sources
                }));
            }
        }
        let module = &mut *self.module;
        self.growth.spend(views.len()).map_err(|_| too_many_views(module, op))?;
        let pair = |&index: &usize| regions.map(|region| module.yielded(region)[index]);
        let [choices, kept] =
            [&written, &plain].map(|list| list.iter().map(pair).collect::<Vec<_>>());
        let condition = branches::lasting_condition(module, self.writes, op);
        let exported = branches::set_results(module, self.writes, op, kept, &buffers);
        let mut heirs: Vec<(usize, ValueId)> =
            plain.into_iter().zip(module.results(op).iter().copied()).collect();

        let mut map = ValueMap::default();
        buffers.into_iter().zip(exported).for_each(|(inner, outer)| map.insert(inner, outer));
        let next = Point::Before(module.next_op(op).expect("a terminator follows"));
        let outer = module.placement(op);
        for view in views {
            let Some(copy) = make_again(module, view, next, &mut map) else { continue };
            let ipu = module.placement(view).ipu.or(outer.ipu);
            module.set_placement(copy, Placement { ipu, ..outer });
            self.aliases.selectors.extend((module.kind(copy) == OpKind::If).then_some(copy));
        }
        for (index, choice) in written.into_iter().zip(choices) {
            let selector = module.insert_if(next, condition);
            module.set_placement(selector, outer);
            module.set_branch_results(selector, &[choice.map(|value| map.get(value))]);
            self.aliases.selectors.insert(selector);
            heirs.push((index, module.result(selector)));
        }
        for (index, heir) in heirs {
            module.inherit_name(heir, results[index]);
            module.replace_uses(results[index], heir);
            self.replaced.insert(results[index], heir);
        }
        Ok(())
    }
}
