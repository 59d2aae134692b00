//! Works out when each op runs in the overlapped run, in one walk of the text.
//!
//! Two ops that must keep their order are a hazard when they are in one segment and the first has
//! the later stage. In a pipelined loop, what the iterations share makes a hazard of any two stages.
//! Each op is compared only with the last that it must follow, which is enough: if some pair is out
//! of order, then so is a link in the chain between them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flatten::PIPED;
use super::signature::History;
use super::streams::StreamUsers;
use super::{Event, Hazard, Hazards, Subject};
use crate::analysis::order::ConflictScan;
use crate::analysis::{Access, AliasAnalysis, Analyses, Liveness, Placements, Scope};
use crate::base::{Budget, Table};
use crate::ir::{Attr, FuncId, Loop, Module, OpId, OpKind, RegionId, ValueId};
use crate::views::Root;

pub(super) fn check(module: &Module, analyses: &mut Analyses, hazards: &mut Hazards) {
    let aliases = module.has_writes().then(|| analyses.get::<AliasAnalysis>(module));
    let budget = Budget::ALL_SEARCHES.for_ops(module.op_id_count());
    let mut entries =
        module.functions().filter(|&function| !module.is_private(function)).peekable();
    let Some(&entry) = entries.peek() else { return };
    let stream_users = match StreamUsers::new(module) {
        Ok(users) => users,
        Err(error) => return hazards.errors.push(error),
    };
    let mut timeline = Timeline {
        module,
        placements: &analyses.get(module),
        analyses,
        liveness: None,
        storage: aliases
            .as_deref()
            .map(|aliases| (aliases, ConflictScan::new(module, aliases, budget))),
        hazards,
        entry,
        segment: 0,
        pipelined: None,
        made: Table::default(),
        first_uses: FxHashMap::default(),
        uses: Vec::new(),
        handed_on: Vec::new(),
        stream_users: &stream_users,
        streams: FxHashMap::default(),
        histories: Table::default(),
    };
    for entry in entries {
        timeline.entry = entry;
        timeline.own_segment(module.body(entry));
    }
    let Timeline { hazards: Hazards { signature, .. }, segment, histories, streams, .. } = timeline;
    signature.segments = segment;
    let of_streams = streams.values().map(|(_, history)| history);
    histories.values().chain(of_streams).for_each(|history| signature.add_history(history));
}

/// A constant is there in every stage, and a terminator belongs to the op around it.
fn has_time(module: &Module, op: OpId) -> bool {
    module.kind(op) != OpKind::Constant && !module.kind(op).is_terminator()
}

struct Timeline<'a> {
    module: &'a Module,
    placements: &'a Placements,
    analyses: &'a mut Analyses,
    /// Built at the first hazard.
    liveness: Option<Liveness>,
    storage: Option<(&'a AliasAnalysis, ConflictScan<'a, Event>)>,
    hazards: &'a mut Hazards,
    entry: FuncId,
    segment: u32,
    /// The loop in hand and its first stage, if its iterations overlap.
    pipelined: Option<(OpId, u16)>,
    made: Table<ValueId, Option<Event>>,
    /// In that loop, of arguments and of the results of `if`s.
    first_uses: FxHashMap<ValueId, Event>,
    /// All those uses.
    uses: Vec<Event>,
    /// In that loop, each result of an `if` with a value that it may be.
    handed_on: Vec<(ValueId, ValueId)>,
    stream_users: &'a StreamUsers,
    /// The last op to use each stream, and those before it.
    streams: FxHashMap<Option<&'a Attr>, (Event, History)>,
    histories: Table<Root, History>,
}

impl<'a> Timeline<'a> {
    fn event(&self, op: OpId, stage: u16) -> Event {
        Event { op, whole: op, segment: self.segment, stage }
    }

    /// When a value is made, if that is in this segment.
    fn made(&self, value: ValueId) -> Option<Event> {
        self.made[value].filter(|made| made.segment == self.segment)
    }

    fn report(&mut self, subject: Subject<'_>, events: [Event; 2], across: Option<(OpId, u16)>) {
        let liveness = (self.liveness)
            .get_or_insert_with(|| Liveness::new(self.module, self.analyses, Scope::Ops));
        let is_live = events.iter().all(|event| liveness.has_op(event.op));
        self.hazards.add(self.module, self.entry, Hazard { subject, events, across }, is_live);
    }

    fn own_segment(&mut self, region: RegionId) {
        self.segment += 1;
        let Self { module, placements, .. } = *self;
        let ops = module.ops(region).filter(|&op| has_time(module, op));
        let first = ops.filter_map(|op| placements.stages(op)).map(|stages| stages.first).min();
        self.region(region, first.unwrap_or(0));
        self.end_segment(region);
    }

    /// The terminator can have no hazard here, but a history must show what it reads.
    fn end_segment(&mut self, region: RegionId) {
        self.segment += 1;
        self.run(self.event(self.module.terminator(region), 0));
    }

    /// An op with no stage runs in `earliest`, or as soon after as its operands are made.
    fn region(&mut self, region: RegionId, earliest: u16) {
        let Self { module, placements, .. } = *self;
        for op in module.ops(region) {
            let kind = module.kind(op);
            if !has_time(module, op) {
                continue;
            }
            let is_staged =
                |inner| has_time(module, inner) && module.placement(inner).stage.is_some();
            let is_piped = !placements.is_optimizer_copy(module, op) || module.attrs(op).has(PIPED);
            match placements.stages(op).filter(|_| is_piped) {
                Some(stages) if placements.is_pipelined(op) => {
                    self.pipelined_loop(op, stages.first)
                }
                _ if placements.holds_pipeline(op) => {
                    module.regions(op).iter().for_each(|&inner| self.own_segment(inner));
                }
                Some(stages)
                    if kind == OpKind::If && module.walk_from(op).skip(1).any(is_staged) =>
                {
                    self.branch(self.event(op, stages.first))
                }
                Some(stages) => self.whole_op(self.event(op, stages.first)),
                None => {
                    let operands = module.walk_from(op).flat_map(|inner| module.operands(inner));
                    let followed = module.after(op).iter().filter(|_| is_piped);
                    let awaited = operands.chain(followed.map(|each| &each.value));
                    let made = awaited.filter_map(|&value| self.made(value));
                    let stage = made.fold(earliest, |stage, made| stage.max(made.stage));
                    if is_piped && self.pipelined.is_some() {
                        self.hazards.signature.floating.insert((module.span(op), stage));
                    }
                    self.whole_op(self.event(op, stage));
                }
            }
        }
    }

    /// An op that runs in one stage, with all that it holds.
    fn whole_op(&mut self, event: Event) {
        self.module.walk_from(event.op).for_each(|op| self.run(Event { op, ..event }));
        self.module.results(event.op).iter().for_each(|&result| self.made[result] = Some(event));
    }

    fn branch(&mut self, event: Event) {
        let module = self.module;
        self.run(event);
        self.hazards.signature.pinned.insert((module.span(event.op), event.stage));
        for &region in module.regions(event.op) {
            self.region(region, event.stage);
            for (&yielded, &result) in module.yielded(region).iter().zip(module.results(event.op)) {
                let made =
                    [self.made(yielded), self.made(result), Some(event)].into_iter().flatten();
                self.made[result] = made.max_by_key(|made| made.stage);
                self.handed_on.extend(self.pipelined.map(|_| (result, yielded)));
            }
        }
    }

    fn run(&mut self, event: Event) {
        let (module, op) = (self.module, event.op);
        for &value in module.operands(op) {
            if let Some(made) = self.made(value).filter(|made| made.runs_after(event)) {
                self.report(Subject::Data(value), [made, event], None);
            }
            if self.pipelined.is_some()
                && module.producer(value).is_none_or(|op| module.kind(op) == OpKind::If)
            {
                self.note_use(value, event);
                self.uses.push(event);
            }
        }
        for op in self.stream_users.of(module, op) {
            let (stream, event) = (module.stream(op), Event { op, ..event });
            let (last, history) = self.streams.entry(stream).or_insert((event, History::default()));
            let last = std::mem::replace(last, event);
            history.add(module, [last, event]);
            let is_across = self.pipelined.is_some();
            history.is_reversed |= !is_across && last.runs_after(event);
            self.compare(Subject::Stream(stream), [last, event], true);
        }
        let Some((aliases, scan)) = &mut self.storage else { return };
        let mut pairs = SmallVec::<[_; 2]>::new();
        aliases.for_each_access(module, op, |access, elements| {
            scan.add(event, access, elements, |(last, how), site| {
                self.histories[site].add(module, [last, event]);
                let is_apart = last.segment == event.segment && last.stage != event.stage;
                pairs.extend(is_apart.then_some((last, [how, access], site)));
            });
        });
        for (last, accesses, site) in pairs {
            let (buffer, is_shared) = self.buffer(site);
            self.histories[site].is_reversed |= !is_shared && last.runs_after(event);
            self.compare(Subject::Storage(buffer, accesses), [last, event], is_shared);
        }
    }

    /// Says whether this use is the first so far.
    fn note_use(&mut self, value: ValueId, event: Event) -> bool {
        let is_first = self.first_uses.get(&value).is_none_or(|first| event.stage < first.stage);
        if is_first {
            self.first_uses.insert(value, event);
        }
        is_first
    }

    /// The value that a site is named after, and whether the iterations in hand share it.
    fn buffer(&self, site: Root) -> (ValueId, bool) {
        let (aliases, _) = self.storage.as_ref().expect("a site comes from the alias analysis");
        let is_shared = self.pipelined.is_some_and(|(op, _)| aliases.is_from_before(site, op));
        (aliases.roots().info(site).value, is_shared)
    }

    fn compare(
        &mut self,
        subject: Subject<'_>,
        events @ [first, second]: [Event; 2],
        is_shared: bool,
    ) {
        let across = self.pipelined.filter(|_| is_shared && first.segment == second.segment);
        if first.runs_after(second) || across.is_some() && first.stage != second.stage {
            self.report(subject, events, across);
        }
    }

    fn pipelined_loop(&mut self, op: OpId, first_stage: u16) {
        let parts = self.module.as_loop(op).expect("only a loop is pipelined");
        let overlaps = self.module.constant_trips(op).is_none_or(|trips| trips > 1);
        self.segment += 1;
        self.pipelined = overlaps.then_some((op, first_stage));
        self.region(parts.body, first_stage);
        if overlaps {
            self.check_yield(&parts, first_stage);
        }
        self.pipelined = None;
        self.end_segment(parts.body);
    }

    fn check_yield(&mut self, parts: &Loop, first_stage: u16) {
        let start = self.event(self.module.terminator(parts.body), first_stage);
        parts.scans.iter().for_each(|scan| _ = self.copied(scan.yielded, start));
        let mut yielded_for: FxHashMap<ValueId, SmallVec<[ValueId; 2]>> = FxHashMap::default();
        let carried = parts.carried.iter().map(|each| (each.argument, each.yielded));
        for (value, source) in std::mem::take(&mut self.handed_on).into_iter().chain(carried) {
            yielded_for.entry(value).or_default().push(source);
        }
        if let Some(condition) = parts.condition {
            self.note_use(condition.yielded, start);
            let copied = self.copied(condition.yielded, start);
            if copied.stage > first_stage {
                self.report(Subject::Condition(condition.yielded), [start, copied], self.pipelined);
            }
        }
        // A value that is only handed on is needed when what it becomes is. Earliest goes first.
        let mut pending: Vec<(ValueId, Event)> =
            self.first_uses.iter().map(|(&v, &e)| (v, e)).collect();
        pending.sort_unstable_by_key(|&(value, event)| std::cmp::Reverse((event.stage, value)));
        while let Some((value, event)) = pending.pop() {
            let sources = yielded_for.remove(&value).unwrap_or_default().into_iter();
            pending.extend(
                sources.filter(|&each| self.note_use(each, event)).map(|each| (each, event)),
            );
        }
        let first_uses = std::mem::take(&mut self.first_uses);
        for carried in &parts.carried {
            let copied = self.copied(carried.yielded, start);
            if let Some(&used) =
                first_uses.get(&carried.argument).filter(|&&used| copied.runs_after(used))
            {
                self.report(Subject::Carried(carried.argument), [used, copied], self.pipelined);
                let uses = self.uses.drain(..).map(|it| (self.module.span(it.op), it.stage));
                self.hazards.signature.pinned.extend(uses);
            }
        }
        self.uses.clear();
    }

    /// The op after whose stage the `yield` last copies a value: that which makes or overwrites it.
    fn copied(&mut self, value: ValueId, start: Event) -> Event {
        let (module, made) = (self.module, self.made(value).unwrap_or(start));
        let Some((aliases, scan)) = &mut self.storage else { return made };
        let mut writers = Vec::new();
        scan.add(start, Access::Read, aliases.elements(value), |(writer, _), site| {
            writers.extend((writer.segment == start.segment).then_some((writer, site)));
        });
        let last = writers
            .iter()
            .fold(made, |last, &(writer, _)| if writer.runs_after(last) { writer } else { last });
        for (writer, site) in writers {
            let (buffer, is_shared) = self.buffer(site);
            // If the write does not happen, the copy from when the value was made stands.
            let surely_runs = module.region_of(writer.op) == module.region_of(start.op)
                && module.callee(writer.op).is_none();
            let stage =
                if writer.stage == last.stage && !surely_runs { made.stage } else { last.stage };
            if is_shared {
                let subject = Subject::Storage(buffer, [Access::Write, Access::Read]);
                self.compare(subject, [writer, Event { stage, ..start }], true);
            }
        }
        last
    }
}
