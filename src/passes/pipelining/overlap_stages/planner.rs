//! Decides how each value of a sorted loop reaches the stages that use it. It changes nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::SortedLoop;
use super::plan::{Plan, Slot, SlotKind, Stage, Written};
use super::storage::{
    Aliases, first_version, is_own_buffer, too_many_views, trace_back, writing_stage,
};
use crate::analysis::{During, Numbering, Placements, Writes};
use crate::base::{Budget, Diagnostic};
use crate::ir::{Module, OpId, OpKind, Storage, ValueId};

/// One `carry` or the `while` of the loop.
struct BackEdge {
    initial: ValueId,
    argument: ValueId,
    yielded: ValueId,
    result: Option<ValueId>,
}

pub(super) struct Planner<'a> {
    module: &'a Module,
    writes: &'a Writes,
    aliases: &'a Aliases,
    plan: Plan,
    /// For each stage, an op that comes after all its writes, and before those of later stages.
    ends: Vec<OpId>,
    /// The stage that makes each value, or that takes it from the iteration before.
    made: FxHashMap<ValueId, usize>,
    /// The stage that later stages get a value from, once that is not the one that made it.
    holders: FxHashMap<ValueId, usize>,
    /// Views that are the same whichever stage makes them.
    invariant: FxHashSet<ValueId>,
    on_hand: FxHashSet<(ValueId, usize)>,
    stashes: FxHashMap<(ValueId, usize), usize>,
}

impl<'a> Planner<'a> {
    pub fn new(
        module: &'a Module,
        writes: &'a Writes,
        aliases: &'a Aliases,
        sorted: &SortedLoop,
        numbering: &Numbering,
    ) -> Self {
        let parts = module.as_loop(sorted.op).expect("the op is a loop");
        let stage = |number| Stage { number, ipu: numbering.ipu(number), ..Stage::default() };
        let stages = (sorted.stages.first..=sorted.stages.last).map(stage).collect();
        let plan = Plan { parts, stages, slots: Vec::new(), started: None, hoisted: Vec::new() };
        let (ends, made, holders, invariant, on_hand, stashes) = Default::default();
        Self { module, writes, aliases, plan, ends, made, holders, invariant, on_hand, stashes }
    }

    pub fn plan(
        mut self,
        placements: &Placements,
        growth: &mut Budget,
    ) -> Result<Plan, Diagnostic> {
        let module = self.module;
        growth.spend(self.plan.stages.len()).map_err(|_| {
            let message = "cannot overlap this loop: it and those before it have too many stages";
            module.error(self.plan.parts.op, message).with_help("`fuse-stages` closes gaps")
        })?;
        self.assign_ops(placements);
        self.add_carried()?;
        for scan in self.plan.parts.scans.clone() {
            let stage = self.final_stage(scan.yielded);
            self.add_slot(SlotKind::Rows { result: scan.result }, scan.yielded, stage);
        }
        if self.plan.parts.condition.is_some() {
            self.plan.started = Some(self.add_slot(SlotKind::Started, self.plan.parts.index, 0));
        }
        for stage in 0..self.plan.stages.len() {
            let Stage { ops, outputs, .. } = &self.plan.stages[stage];
            let read = ops.iter().flat_map(|&op| module.inputs(op));
            let yielded = outputs.iter().map(|&slot| self.plan.slots[slot].value);
            for value in read.chain(yielded).collect::<Vec<_>>() {
                self.bring(value, stage);
            }
            let remade = self.plan.stages[stage].remade.len();
            growth.spend(remade).map_err(|_| too_many_views(module, self.plan.parts.op))?;
        }
        (0..self.plan.stages.len()).for_each(|stage| self.mark_copies(stage));
        for slot in &self.plan.slots {
            slot.ty(module).map_err(|why| {
                let message = format!("cannot stash `%{}`: {why}", module.name(slot.value));
                Diagnostic::error(message).at(module.value_span(slot.value))
            })?;
        }
        Ok(self.plan)
    }

    fn index_of(&self, stage: u16) -> usize {
        usize::from(stage - self.plan.stages[0].number)
    }

    fn overlaps(&self) -> bool {
        self.module.constant_trips(self.plan.parts.op).is_none_or(|trips| trips > 1)
    }

    fn is_written(&self, value: ValueId, during: During) -> bool {
        self.writes.check(self.module, value, during).is_err()
    }

    /// Whether the loop overwrites a value in a way that a copy of it would hide.
    fn is_tracked(&self, value: ValueId) -> bool {
        self.aliases.are_observed && self.is_written(value, During::Inside(self.plan.parts.op))
    }

    fn assign_ops(&mut self, placements: &Placements) {
        let (module, body) = (self.module, self.plan.parts.body);
        self.made.extend(module.arguments(body)[1..].iter().map(|&argument| (argument, 0)));
        for op in module.ops_before_terminator(body) {
            let (operands, results) = (module.operands(op), module.results(op));
            if module.kind(op) == OpKind::Constant {
                self.plan.hoisted.extend(module.is_weight(results[0]).then_some(op));
                continue;
            }
            if placements.is_optimizer_copy(module, op)
                && operands.iter().all(|value| !self.made.contains_key(value))
                && results.iter().all(|&value| !self.is_written(value, During::Always))
            {
                self.plan.hoisted.push(op);
                continue;
            }
            let stage = self.index_of(module.placement(op).stage.expect("the body is sorted"));
            self.ends.resize(self.ends.len().max(stage), op);
            self.plan.stages[stage].ops.push(op);
            self.made.extend(results.iter().map(|&result| (result, stage)));
            let is_invariant =
                |it: &ValueId| !self.made.contains_key(it) || self.invariant.contains(it);
            if module.storage(op) == Storage::View && operands.iter().all(is_invariant) {
                self.invariant.insert(results[0]);
            }
        }
        self.ends.resize(self.plan.stages.len(), module.terminator(body));
    }

    /// The stage at whose end the `yield` copies a value: it makes it, or last overwrites it.
    fn final_stage(&self, value: ValueId) -> usize {
        let end = self.module.terminator(self.plan.parts.body);
        let written = writing_stage(self.module, self.writes, value, end);
        let made = self.made.get(&value).copied();
        made.max(written.map(|stage| self.index_of(stage))).unwrap_or(0)
    }

    fn add_slot(&mut self, kind: SlotKind, value: ValueId, stage: usize) -> usize {
        self.plan.stages[stage].outputs.push(self.plan.slots.len());
        self.plan.slots.push(Slot { kind, value, stage, needs_copy: false });
        self.plan.slots.len() - 1
    }

    /// The stage that first uses a carried value keeps it between iterations.
    fn add_carried(&mut self) -> Result<(), Diagnostic> {
        let parts = &self.plan.parts;
        let condition = parts.condition.map(|it| (it.initial, it.argument, it.yielded, None));
        let carried =
            parts.carried.iter().map(|it| (it.initial, it.argument, it.yielded, Some(it.result)));
        let edge =
            |(initial, argument, yielded, result)| BackEdge { initial, argument, yielded, result };
        let edges: Vec<BackEdge> = condition.into_iter().chain(carried).map(edge).collect();
        self.place_arguments(&edges);
        for BackEdge { initial, argument, yielded, result } in edges {
            let (stage, made) = (self.made[&argument], self.final_stage(yielded));
            if made > stage && self.overlaps() {
                return Err(self.too_late(yielded, result.is_none(), made, stage));
            }
            let is_written = |value| self.is_written(value, During::Always);
            let written = Written {
                initial: is_written(initial),
                argument: is_written(argument),
                result: result.is_some_and(is_written),
            };
            let kind = |result| SlotKind::Carried { initial, argument, result, written };
            // With no second iteration, the argument and the result can each have a slot.
            let slot = match made > stage {
                true => self.add_slot(kind(None), initial, stage),
                false => self.add_slot(kind(result), yielded, stage),
            };
            if made > stage && result.is_some() {
                self.add_slot(kind(result), yielded, made);
            }
            self.plan.stages[stage].inputs.push((argument, slot));
        }
        Ok(())
    }

    fn place_arguments(&mut self, edges: &[BackEdge]) {
        let module = self.module;
        let yielded: FxHashMap<_, _> = edges.iter().map(|it| (it.argument, it.yielded)).collect();
        let mut first_uses = FxHashMap::default();
        let condition = self.plan.parts.condition.map(|condition| (condition.argument, 0));
        let uses = self.plan.stages.iter().enumerate().flat_map(|(index, stage)| {
            stage.ops.iter().flat_map(|&op| module.inputs(op)).map(move |value| (value, index))
        });
        for (mut value, stage) in condition.into_iter().chain(uses) {
            // An argument that is yielded is needed where the one that it becomes is.
            while let Some(&source) =
                yielded.get(&value).filter(|_| !first_uses.contains_key(&value))
            {
                first_uses.insert(value, stage);
                value = source;
            }
        }
        for edge in edges {
            let stage = first_uses.get(&edge.argument).copied().unwrap_or_else(|| {
                match yielded.contains_key(&edge.yielded) {
                    true => self.plan.stages.len() - 1,
                    false => self.final_stage(edge.yielded),
                }
            });
            self.made.insert(edge.argument, stage);
        }
    }

    fn too_late(&self, value: ValueId, is_condition: bool, made: usize, used: usize) -> Diagnostic {
        let module = self.module;
        let [made, used] = [made, used].map(|stage| self.plan.stages[stage].number);
        let what = if is_condition { "condition" } else { "carried value" };
        let message = format!(
            "cannot overlap this loop: the next iteration needs the {what} `%{}` in stage {used}, \
             but it is not ready until stage {made}",
            module.name(value)
        );
        module
            .error(module.terminator(self.plan.parts.body), message)
            .with_note(module.value_span(value), "it is made here")
            .with_help(format!("make it in stage {used}, and do not overwrite it in a later one"))
    }

    /// Sees to it that a stage has a value.
    fn bring(&mut self, value: ValueId, stage: usize) {
        let module = self.module;
        let remade = trace_back(module, value, |value| {
            let made = self.made.get(&value).copied();
            if made == Some(stage) || !self.on_hand.insert((value, stage)) {
                return None;
            }
            if made.is_some() {
                let is_remade = self.invariant.contains(&value) || self.is_tracked(value);
                let sources = self.aliases.sources(module, value).filter(|_| is_remade);
                if sources.is_none() {
                    self.receive(value, stage);
                }
                return sources;
            }
            let is_constant =
                module.producer(value).is_some_and(|op| module.constant(op).is_some());
            if is_constant && !module.is_weight(value) {
                return Some(Default::default());
            } else if value == self.plan.parts.index {
                self.plan.stages[stage].uses_index = true;
            } else {
                self.plan.stages[stage].shared.push(value);
            }
            None
        });
        self.plan.stages[stage].remade.extend(remade);
    }

    fn receive(&mut self, value: ValueId, stage: usize) {
        let made = self.made[&value];
        let ipu = |stage: usize| self.plan.stages[stage].ipu;
        let is_sent = self.module.copy_of(value).is_some()
            || ipu(made) != ipu(stage) && ipu(made + 1) == ipu(stage);
        if is_sent && !self.holders.contains_key(&value) {
            let slot = self.add_slot(SlotKind::InFlight, value, made);
            self.plan.stages[made + 1].inputs.push((value, slot));
            self.on_hand.insert((value, made + 1));
            self.holders.insert(value, made + 1);
        }
        let holder = self.holders.get(&value).copied().unwrap_or(made);
        if holder == stage {
            return;
        }
        let kind = SlotKind::Stash { size: stage - holder + 1 };
        let known = self.stashes.get(&(value, holder)).copied();
        let slot = known.unwrap_or_else(|| self.add_slot(kind, value, holder));
        self.stashes.insert((value, holder), slot);
        self.plan.slots[slot].kind = kind;
        self.plan.stages[stage].inputs.push((value, slot));
        let written = || writing_stage(self.module, self.writes, value, self.ends[stage]);
        if self.is_tracked(value) && written() == Some(self.plan.stages[stage].number) {
            self.holders.insert(value, stage);
        }
    }

    /// A call hands on storage, where a `yield` would copy. That is only the same if nothing is
    /// overwritten, or if the stage gives away a buffer that nothing else will see again.
    fn mark_copies(&mut self, stage: usize) {
        let (module, body) = (self.module, self.plan.parts.body);
        let Some(aliases) = self.writes.aliases() else { return };
        let mut handed = self.plan.stages[stage].outputs.clone();
        handed.retain(|&slot| {
            matches!(self.plan.slots[slot].kind, SlotKind::Carried { .. } | SlotKind::InFlight)
        });
        let mut counts = FxHashMap::<_, usize>::default();
        for &slot in &handed {
            for root in aliases.elements(self.plan.slots[slot].value).roots() {
                *counts.entry(root).or_default() += 1;
            }
        }
        for slot in handed {
            let Slot { kind, value, .. } = self.plan.slots[slot];
            let is_written = |value| self.is_written(value, During::Always);
            let will_be_written =
                matches!(kind, SlotKind::Carried { written, .. } if written.argument);
            let buffer = first_version(module, value);
            let is_given_away = is_own_buffer(module, body, buffer)
                && self.made.get(&buffer) == Some(&stage)
                && (module.producer(buffer).is_some() || is_written(buffer))
                && aliases.elements(value).roots().iter().all(|root| counts[root] == 1);
            self.plan.slots[slot].needs_copy =
                (will_be_written || is_written(value)) && !is_given_away;
        }
    }
}
