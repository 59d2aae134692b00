//! Hazards: whatever can make a program's overlapped run differ from its sequential run.
//!
//! | Job | File |
//! |---|---|
//! | Inline the calls whose ops must be seen one by one, in a copy of the module | `flatten` |
//! | List the streams that the other calls use | `streams` |
//! | Work out when each op runs, and compare that with the order of the text | `timeline` |
//! | Say whether an edit has kept the hazards as they were | `signature` |
//! | Put a hazard into words | `explain` |
//!
//! Nothing here is shared with the interpreter, whose overlapped run is the judge of it.

mod explain;
mod flatten;
mod signature;
mod streams;
mod timeline;

use rustc_hash::FxHashSet;

use self::signature::Signature;
use super::{Access, Analyses, Analysis, Placements, StageRange};
use crate::base::{Diagnostic, Span, Table};
use crate::ir::{Attr, FuncId, Module, OpId, RegionId, ValueId};

/// An unsound program may have a hazard at every op.
const MOST_EXPLAINED: usize = 32;

/// The hazards of a module.
#[derive(Default)]
pub(crate) struct Hazards {
    /// The first few, apart from those that `stale` asks for.
    pub errors: Vec<Diagnostic>,
    /// The first and last stage of each hazard, in the entries that have a `stale` variable. Their
    /// overlapped run is what the user means.
    pub stale: FxHashSet<(FuncId, u16, u16)>,
    pub signature: Signature,
    /// The loops whose iterations meet.
    loops: FxHashSet<Option<Span>>,
}

/// Two ops whose order the stages change.
#[derive(Clone, Copy)]
struct Hazard<'m> {
    subject: Subject<'m>,
    /// In the order of the text.
    events: [Event; 2],
    /// The pipelined loop in which they meet across iterations, and its first stage.
    across: Option<(OpId, u16)>,
}

/// What ties two ops together.
#[derive(Clone, Copy)]
enum Subject<'m> {
    /// Elements of the buffer that is named after this value.
    Storage(ValueId, [Access; 2]),
    /// `None` stands for all side effects that name no stream.
    Stream(Option<&'m Attr>),
    /// The first op makes it, and the second uses it.
    Data(ValueId),
    /// The first op uses this argument, and the second gives it for the next iteration.
    Carried(ValueId),
    /// The second op makes the next `while` condition.
    Condition(ValueId),
    Constraint,
}

/// An op, and when it runs. Each pipelined loop is a segment, as is each stretch between two.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Event {
    op: OpId,
    /// The op itself, or the loop or branch that it runs as a part of.
    whole: OpId,
    segment: u32,
    stage: u16,
}

impl Analysis for Hazards {
    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        let mut hazards = Self::default();
        if !module.is_staged() {
            return hazards;
        }
        match flatten::flatten(module, &analyses.get(module)) {
            Ok(None) => timeline::check(module, analyses, &mut hazards),
            Ok(Some(flat)) => timeline::check(&flat, &mut Analyses::default(), &mut hazards),
            Err(error) => hazards.errors.push(error),
        }
        let has_stale = |&entry: &FuncId| {
            module.arguments(module.body(entry)).iter().any(|&value| is_stale(module, value))
        };
        let entries: FxHashSet<FuncId> = module.functions().filter(has_stale).collect();
        hazards.stale.retain(|(entry, ..)| entries.contains(entry));
        if module.has_constraints() {
            hazards.check_constraints(module, &analyses.get(module));
        }
        hazards
    }
}

impl Hazards {
    /// Whether the overlapped run of this loop may differ from its sequential run.
    pub fn are_in(&self, module: &Module, op: OpId) -> bool {
        self.loops.contains(&module.span(op))
    }

    fn add(&mut self, module: &Module, entry: FuncId, hazard: Hazard<'_>, is_live: bool) {
        let [first, second] = hazard.events;
        let (low, high) = (first.stage.min(second.stage), first.stage.max(second.stage));
        self.signature.add(module, hazard, is_live);
        if matches!(hazard.subject, Subject::Storage(..) | Subject::Stream(_)) {
            self.stale.insert((entry, low, high));
            self.loops.extend(hazard.across.map(|(op, _)| module.span(op)));
        }
        let is_asked_for = matches!(hazard.subject, Subject::Storage(value, _) if is_stale(module, value))
            && hazard.reads_early();
        if !is_asked_for && self.errors.len() < MOST_EXPLAINED {
            let error = hazard.explain(module);
            if self.errors.iter().all(|known| known.span.is_none() || known.span != error.span) {
                self.errors.push(error);
            }
        }
    }

    /// An `after` on or of an op that spans stages is reversed only if all of it is.
    fn check_constraints(&mut self, module: &Module, placements: &Placements) {
        let (mut segments, mut segment_of) = (Table::<RegionId, u32>::default(), Table::default());
        for function in module.functions().filter(|&function| placements.is_reached(function)) {
            for op in module.walk(module.body(function)) {
                let (segment, is_alone) =
                    (&mut segments[module.region_of(op)], placements.holds_pipeline(op));
                segment_of[op] = *segment + u32::from(is_alone);
                *segment += 2 * u32::from(is_alone);
                let event = |op: OpId, end: fn(StageRange) -> u16| {
                    let range = placements.stages(op).filter(|_| module.constant(op).is_none())?;
                    Some(Event { op, whole: op, segment: segment_of[op], stage: end(range) })
                };
                for earlier in
                    module.after(op).iter().filter_map(|each| module.producer(each.value))
                {
                    if let Some((first, second)) =
                        event(earlier, |it| it.first).zip(event(op, |it| it.last))
                        && first.runs_after(second)
                    {
                        let events = [first, second];
                        let hazard = Hazard { subject: Subject::Constraint, events, across: None };
                        self.add(module, function, hazard, true);
                    }
                }
            }
        }
    }
}

fn is_stale(module: &Module, value: ValueId) -> bool {
    module.argument_attrs(value).has("stale")
}

impl Event {
    fn runs_after(self, other: Self) -> bool {
        self.segment == other.segment && self.stage > other.stage
    }
}

impl Hazard<'_> {
    /// Whether it is a read in an earlier stage than a write.
    fn reads_early(&self) -> bool {
        let earlier = usize::from(self.events[1].stage < self.events[0].stage);
        matches!(self.subject, Subject::Storage(_, accesses) if accesses[earlier] == Access::Read)
    }
}
