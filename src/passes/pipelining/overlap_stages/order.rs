//! Sorts ops into the order in which one iteration, or the code around the loops, runs.
//!
//! A pipelined loop runs whole, as does an op that holds one. They divide their region into
//! segments, each of which runs stage by stage. Afterwards every op in the body of a pipelined loop
//! lies within one stage, which is written on it.

use super::branches;
use crate::analysis::{During, Placements, StageRange, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{
    After, Def, FuncId, Module, OpId, OpKind, Owner, Placement, Point, RegionId, ValueId,
};
use crate::passes::Context;
use crate::rewrite::{NewOp, Rewriter};

/// A pipelined loop whose body is sorted. It has no captures, and never overwrites its index.
pub(super) struct SortedLoop {
    pub op: OpId,
    pub stages: StageRange,
}

/// Gives the pipelined loops of the entries, in the order of the text.
pub(super) fn sort_by_stage(
    module: &mut Rewriter<'_>,
    context: &mut Context<'_>,
    entries: &[FuncId],
) -> Result<Vec<SortedLoop>, Diagnostic> {
    let (placements, writes) =
        (&context.analysis::<Placements>(module), &context.analysis::<Writes>(module));
    let (times, made, loops) = Default::default();
    let mut sorter = Sorter { module, placements, writes, segment: 0, times, made, loops };
    entries.iter().try_for_each(|&entry| sorter.sort(sorter.module.body(entry)))?;
    let loops = sorter.loops;
    drop_reversed_constraints(module, entries);
    Ok(loops)
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time {
    /// These rise through the text, into and out of regions.
    segment: usize,
    stage: u16,
}

struct Sorter<'a, 'm> {
    module: &'a mut Rewriter<'m>,
    placements: &'a Placements,
    writes: &'a Writes,
    segment: usize,
    times: Table<OpId, Time>,
    made: Table<ValueId, Time>,
    loops: Vec<SortedLoop>,
}

impl Sorter<'_, '_> {
    fn sort(&mut self, region: RegionId) -> Result<(), Diagnostic> {
        let ranges = self.module.ops(region).filter_map(|op| self.range(op));
        let first = ranges.map(|range| range.first).min().unwrap_or(0);
        self.segment += 1;
        self.time_ops(region, first)?;
        let mut ops = self.module.ops_before_terminator(region);
        ops.sort_by_key(|&op| self.times[op]);
        ops.into_iter().for_each(|op| self.module.move_op(op, Point::End(region)));
        Ok(())
    }

    fn range(&self, op: OpId) -> Option<StageRange> {
        let kind = self.module.kind(op);
        self.placements.stages(op).filter(|_| kind != OpKind::Constant && !kind.is_terminator())
    }

    /// The stage of this segment from which a value is on hand.
    fn made(&self, value: ValueId) -> u16 {
        if self.made[value].segment == self.segment { self.made[value].stage } else { 0 }
    }

    fn set_stage(&mut self, op: OpId, stage: u16) {
        self.times[op] = Time { segment: self.segment, stage };
        self.module.results(op).iter().for_each(|&result| self.made[result] = self.times[op]);
    }

    fn time_ops(&mut self, region: RegionId, first: u16) -> Result<(), Diagnostic> {
        for op in self.module.ops_before_terminator(region) {
            match (self.module.kind(op), self.placements.stages(op)) {
                (_, Some(range)) if self.placements.holds_pipeline(op) => {
                    self.time_whole(op, range)?
                }
                (OpKind::Constant, _) => self.set_stage(op, first),
                _ if self.placements.is_optimizer_copy(self.module, op) => {
                    self.set_stage(op, first)
                }
                (OpKind::If, Some(range)) => self.time_branches(op, range.first)?,
                (_, Some(range)) => {
                    self.check_made(op, &self.module.inputs(op), range.first)?;
                    self.set_stage(op, range.first);
                }
                (_, None) => self.set_stage(op, self.soonest(op).max(first)),
            }
        }
        Ok(())
    }

    /// An op with no stage runs once all that it uses and follows has been made.
    fn soonest(&self, op: OpId) -> u16 {
        let followed = self.module.after(op).iter().map(|constraint| constraint.value);
        let awaited = self.module.inputs(op).into_iter().chain(followed);
        awaited.map(|value| self.made(value)).max().unwrap_or(0)
    }

    fn check_made(&self, op: OpId, inputs: &[ValueId], stage: u16) -> Result<(), Diagnostic> {
        let Some(&late) = inputs.iter().find(|&&value| self.made(value) > stage) else {
            return Ok(());
        };
        let module = &*self.module;
        let (name, made) = (module.name(late), self.made(late));
        let message = format!("stage {stage} needs `%{name}`, which is made in stage {made}");
        Err(module
            .error(op, message)
            .with_note(module.value_span(late), "made here")
            .with_help(format!("move this op to stage {made} or later")))
    }

    fn time_whole(&mut self, op: OpId, stages: StageRange) -> Result<(), Diagnostic> {
        self.segment += 1;
        self.set_stage(op, 0);
        for region in self.module.regions(op).to_vec() {
            self.sort(region)?;
        }
        if self.placements.is_pipelined(op) {
            self.simplify_loop(op, stages.first);
            self.loops.push(SortedLoop { op, stages });
        }
        self.segment += 1;
        Ok(())
    }

    fn simplify_loop(&mut self, op: OpId, first: u16) {
        let parts = self.module.as_loop(op).expect("the op is a loop");
        let module = &mut *self.module;
        parts.captures.iter().for_each(|each| module.replace_uses(each.argument, each.outer));
        module.edit_loop(op, |edit| edit.retain_captures(|_| false));
        if self.writes.check(module, parts.index, During::Always).is_err() {
            let copy = NewOp::new(OpKind::Identity, &[parts.index]).like(op);
            let name = format!("{}.copy", module.name(parts.index));
            let copy = module.insert(Point::Start(parts.body), copy.named(name));
            module.replace_uses_if(parts.index, module.result(copy), |_, each| each.op != copy);
            self.times[copy].stage = first;
        }
        for inner in module.ops_before_terminator(parts.body) {
            module.inherit_placement(inner, module.placement(op));
            let stage = Some(self.times[inner].stage);
            module.set_placement(inner, Placement { stage, ..module.placement(inner) });
        }
    }

    /// Whether a value comes from the iteration before, in a pipelined loop.
    fn is_carried(&self, value: ValueId) -> bool {
        let Def::Argument(body, index) = self.module.def(value) else { return false };
        let form = self.module.loop_form(body);
        matches!(self.module.owner(body), Owner::Op(op) if self.placements.is_pipelined(op))
            && (1..=form.carried).contains(&(index - usize::from(form.has_condition).min(index)))
    }

    /// The first stage that uses a value, if all its users have one.
    fn first_use(&self, value: ValueId) -> Option<u16> {
        self.module.uses(value).map(|each| self.range(each.op).map(|it| it.first)).min()?
    }

    /// An `if` reads its condition in its first stage, and gives a result once both branches have.
    /// A carried value that it only hands on need not be there until the result is used.
    fn time_branches(&mut self, op: OpId, first: u16) -> Result<(), Diagnostic> {
        self.check_made(op, self.module.operands(op), first)?;
        let regions = [0, 1].map(|branch| self.module.regions(op)[branch]);
        regions.iter().try_for_each(|&region| self.time_ops(region, first))?;
        let module = &*self.module;
        let pairs = module.yielded(regions[0]).iter().zip(module.yielded(regions[1]));
        let mut due: Vec<u16> =
            pairs.map(|(&a, &b)| first.max(self.made(a)).max(self.made(b))).collect();
        for (index, due) in due.iter_mut().enumerate() {
            if regions.iter().any(|&region| self.is_carried(module.yielded(region)[index])) {
                *due = self.first_use(module.results(op)[index]).unwrap_or(0).max(*due);
            }
        }
        let inner = regions.iter().flat_map(|&region| module.ops_before_terminator(region));
        let inner: Vec<(OpId, u16)> = inner.map(|op| (op, self.times[op].stage)).collect();
        if inner.iter().map(|(_, stage)| stage).chain(&due).all(|&stage| stage == first) {
            self.set_stage(op, first);
            return Ok(());
        }
        for (&result, &stage) in self.module.results(op).iter().zip(&due) {
            self.made[result] = Time { segment: self.segment, stage };
        }
        for (new, stage) in branches::split(self.module, self.writes, op, first, &inner, &due) {
            self.set_stage(new, stage);
        }
        Ok(())
    }
}

/// An op that spans stages has handed its constraints to all its parts, and some of those now come
/// before what they name.
fn drop_reversed_constraints(module: &mut Rewriter<'_>, entries: &[FuncId]) {
    module.settle_constraints();
    let ops: Vec<OpId> = entries.iter().flat_map(|&f| module.walk(module.body(f))).collect();
    let mut is_earlier = Table::<OpId, bool>::default();
    for op in ops {
        let holds = |module: &Module, constraint: &After| {
            module.producer(constraint.value).is_some_and(|target| is_earlier[target])
        };
        if !module.after(op).iter().all(|constraint| holds(module, constraint)) {
            let kept = module.after(op).iter().filter(|constraint| holds(module, constraint));
            module.set_after(op, &kept.copied().collect::<Vec<_>>());
        }
        is_earlier[op] = true;
    }
}
