//! An entry as one line of ops, with the data that flows between them.
//!
//! The line runs through loops, branches, and the private functions that have one call, to a given
//! depth. Any other is a single item, as is one with no ops. A capture or a parameter is the same datum as the value that it is bound
//! to. Each op is visited once, with no recursion.

mod bodies;
mod program;
mod storage;
mod whole;

pub(super) use program::Program;

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;

use crate::analysis::{EffectChains, Repeats};
use crate::base::Diagnostic;
use crate::ir::{Attr, FuncId, Module, OpId, OpKind, RegionId, Storage, ValueId};

/// An op that needs an IPU, or has one.
pub(super) struct Item {
    pub op: OpId,
    pub is_unplaced: bool,
    pub stage: Option<u16>,
    /// Of all its runs.
    pub seconds: f64,
    /// The IPUs that written placement leaves open to it.
    pub allowed: RangeInclusive<u16>,
}

/// A value, under all its names.
#[derive(Clone, Copy)]
pub(super) struct Datum {
    pub value: Option<ValueId>,
    pub bytes: u128,
    /// How often it is made, and so sent. That is zero for what takes no time on the link.
    pub runs: f64,
    /// Whether it has no storage of its own, as a view.
    pub is_shared: bool,
    /// Whether its own IPU keeps it for long, as an input, a result or a carried value.
    pub is_kept: bool,
    pub is_in_loop: bool,
    pub is_weight: bool,
    /// Whether it is on every IPU without being copied.
    pub is_everywhere: bool,
    /// The IPU that written placement puts it on.
    ipu: Option<u16>,
    pub maker: Option<usize>,
    first_user: Option<usize>,
}

/// Why two items must be on one IPU.
#[derive(Clone, Copy)]
pub(super) enum Bond {
    Variable(ValueId),
    /// One uses a rearranged copy of this variable, which is too large to send in each cycle.
    Rearranged(ValueId),
    /// Both use this large constant, and there may be no room for two of it.
    Constant(ValueId),
    Overwritten(ValueId),
    Carried(ValueId),
    HandedOn(ValueId),
    Condition(ValueId),
    Stream,
    Stage(u16),
    Branch,
}

/// Items and data are known by their indices.
pub(super) struct Trace {
    pub entry: FuncId,
    pub items: Vec<Item>,
    pub data: Vec<Datum>,
    /// Pairs of a datum and an item that uses it, in the order of the text but for loops' back
    /// edges.
    pub uses: Vec<(usize, usize)>,
    /// For each datum, one that stands for all that it shares storage with.
    pub buffer_of: Vec<usize>,
    pub bonds: Vec<(usize, usize, Bond)>,
    /// Pairs of an earlier and a later item, for reasons other than data. The later may be one past
    /// the last item.
    pub precedences: Vec<(usize, usize)>,
    /// Data that a body takes or gives, and so must keep their first user. With each is a number of
    /// items: its users among those must stay where it lives.
    pub anchored: Vec<(usize, usize)>,
    /// Loops and calls with no IPU, and the items inside each.
    pub unplaced_bodies: Vec<(OpId, Range<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stream<'a> {
    /// `None` stands for the side effects that name no stream.
    Named(Option<&'a Attr>),
    /// Whichever the ops inside a single item use.
    Any,
}

enum Task {
    Visit(OpId, Repeats),
    /// The body of this op, which began at this item, has been visited.
    Leave(OpId, Repeats, usize),
}

struct Tracer<'a> {
    module: &'a Module,
    program: &'a mut Program,
    trace: Trace,
    tasks: Vec<Task>,
    /// Of the op in hand.
    repeats: Repeats,
    /// How many more bodies may be entered, one inside another.
    depth_left: isize,
    /// Those of the uses that overwrite the datum.
    writes: Vec<(usize, usize)>,
    /// Pairs of data that share storage.
    aliases: Vec<(usize, usize)>,
    /// For each datum that only rearranges a weight, that weight.
    rearranged: FxHashMap<usize, usize>,
    /// The datum that stands for the constants of a function with several calls.
    callee_weights: FxHashMap<FuncId, usize>,
    /// Data that a loop yields before anything has used them, each with that result.
    handed_on: Vec<[usize; 2]>,
    chains: EffectChains<usize>,
    /// The outermost open loop, and the last item in it to use each stream.
    in_loop: Option<(OpId, FxHashMap<Stream<'a>, usize>)>,
    /// The outermost open op whose items keep the order of the text, and the first of them.
    in_text_order: Option<(OpId, usize)>,
}

impl Trace {
    pub fn of(
        module: &Module,
        program: &mut Program,
        entry: FuncId,
        depth: isize,
    ) -> Result<Self, Diagnostic> {
        let (items, data, uses, buffer_of, bonds, precedences, anchored, unplaced_bodies) =
            Default::default();
        let trace = Self {
            entry,
            items,
            data,
            uses,
            buffer_of,
            bonds,
            precedences,
            anchored,
            unplaced_bodies,
        };
        let mut tracer = Tracer {
            module,
            program,
            trace,
            tasks: Vec::new(),
            repeats: Repeats::ONCE,
            depth_left: depth,
            writes: Vec::new(),
            aliases: Vec::new(),
            rearranged: FxHashMap::default(),
            callee_weights: FxHashMap::default(),
            handed_on: Vec::new(),
            chains: EffectChains::default(),
            in_loop: None,
            in_text_order: None,
        };
        for &argument in module.arguments(module.body(entry)) {
            tracer.define_placed(argument).is_kept = true;
        }
        tracer.enter(module.body(entry), Repeats::ONCE);
        while let Some(task) = tracer.tasks.pop() {
            match task {
                Task::Visit(op, repeats) => tracer.visit(op, repeats)?,
                Task::Leave(op, repeats, first_item) => tracer.leave(op, repeats, first_item),
            }
        }
        tracer.keep(module.yielded(module.body(entry)));
        tracer.bond_handed_on();
        tracer.bond_storage();
        Ok(tracer.trace)
    }

    /// Pairs of a datum and an item that makes or uses it.
    pub fn touches(&self) -> impl Iterator<Item = (usize, usize)> {
        let data = self.data.iter().enumerate();
        data.filter_map(|(index, datum)| Some((index, datum.maker?)))
            .chain(self.uses.iter().copied())
    }
}

impl<'a> Tracer<'a> {
    fn enter(&mut self, region: RegionId, repeats: Repeats) {
        self.tasks.extend(self.module.first_op(region).map(|op| Task::Visit(op, repeats)));
    }

    fn visit(&mut self, op: OpId, repeats: Repeats) -> Result<(), Diagnostic> {
        let module = self.module;
        self.repeats = repeats;
        self.tasks.extend(module.next_op(op).map(|next| Task::Visit(next, repeats)));
        for constraint in module.after(op) {
            let pair = self.datum(constraint.value).maker.zip(Some(self.trace.items.len()));
            self.trace.precedences.extend(pair);
        }
        let entered = module.callee(op).map(|callee| module.body(callee));
        if module.kind(op).has_body() {
            if !self.enters(op) {
                return self.whole_op(op);
            }
            self.depth_left -= 1;
            // All inside waits for the op's condition and its `after`, by way of the first item.
            if module.kind(op) == OpKind::If || !module.after(op).is_empty() {
                self.in_text_order.get_or_insert((op, self.trace.items.len()));
            }
            self.tasks.push(Task::Leave(op, repeats, self.trace.items.len()));
            for &body in module.regions(op).iter().rev().chain(&entered) {
                self.enter(body, repeats * self.program.costs.repeats(module, op, body));
            }
        }
        match (module.kind(op), entered) {
            (_, Some(body)) => self.bind(module.arguments(body), module.operands(op)),
            (OpKind::Loop, _) => module.as_loop(op).iter().for_each(|parts| self.enter_loop(parts)),
            (OpKind::Constant, _) => {
                self.define_placed(module.result(op)).is_everywhere = module.is_placeless(op)
            }
            (OpKind::IpuCopy, _) => self.copy(op),
            (OpKind::Yield | OpKind::Return, _) => {}
            _ => self.plain_op(op),
        }
        Ok(())
    }

    fn plain_op(&mut self, op: OpId) {
        let (module, operands) = (self.module, self.module.operands(op));
        // The ops of an `if` are items of their own.
        let seconds =
            if module.kind(op) == OpKind::If { 0.0 } else { self.program.costs.of(op).seconds };
        let item = self.add_item(op, operands, seconds);
        let shared = match module.storage(op) {
            Storage::Fresh => &[],
            Storage::View => operands,
            Storage::InPlace(target) => {
                self.overwrite(operands[usize::from(target)], item);
                std::slice::from_ref(&operands[usize::from(target)])
            }
        };
        for &operand in shared {
            self.alias(module.result(op), operand);
            self.trace.data[self.program.datum_of[module.result(op)]].is_shared = true;
        }
        self.note_rearranging(op);
    }

    /// A written copy fixes the IPU of the op that feeds it.
    fn copy(&mut self, copy: OpId) {
        let module = self.module;
        for (index, &operand) in module.operands(copy).iter().enumerate() {
            if let Some(maker) = self.datum(operand).maker {
                let src = module.copy_source(copy, index);
                self.restrict(maker, src..=src);
            }
            self.define_placed(module.results(copy)[index]);
        }
    }

    /// Adds an item that makes the results of an op, and takes `seconds` each time.
    fn add_item(&mut self, op: OpId, inputs: &[ValueId], seconds: f64) -> usize {
        let (module, item, at) =
            (self.module, self.trace.items.len(), self.program.placements.of(op));
        let allowed = at.ipu.map_or(0..=u16::MAX, |ipu| ipu..=ipu);
        let seconds = seconds * self.repeats.timed_runs;
        self.trace.items.push(Item {
            op,
            is_unplaced: at.ipu.is_none(),
            stage: at.stage,
            seconds,
            allowed,
        });
        self.chains.add(self.module, &self.program.effects, op, item, &mut self.trace.precedences);
        if module.has_side_effect(op) {
            self.use_stream(Stream::Named(module.stream(op)), item);
        }
        if self.in_text_order.is_some_and(|(_, first)| first < item) {
            self.trace.precedences.push((item - 1, item));
        }
        inputs.iter().for_each(|&input| self.read(input, item));
        self.module.results(op).iter().for_each(|&result| _ = self.define(result, Some(item)));
        item
    }

    /// The iterations of a loop would meet on a stream that two of its stages used.
    fn use_stream(&mut self, stream: Stream<'a>, item: usize) {
        let Some((_, last_users)) = &mut self.in_loop else { return };
        let earlier: Vec<usize> = match stream {
            Stream::Any => last_users.drain().map(|(_, user)| user).collect(),
            Stream::Named(_) => {
                [stream, Stream::Any].iter().filter_map(|it| last_users.get(it).copied()).collect()
            }
        };
        last_users.insert(stream, item);
        self.trace.bonds.extend(earlier.into_iter().map(|user| (user, item, Bond::Stream)));
    }

    fn read(&mut self, value: ValueId, item: usize) {
        let index = self.program.datum_of[value];
        self.trace.uses.push((index, item));
        let datum = &mut self.trace.data[index];
        datum.first_user.get_or_insert(item);
        let is_variable = datum.variable(self.module).is_some();
        if let Some(ipu) = datum.ipu.filter(|_| !self.program.placements.is_optimizer(value)) {
            self.restrict(item, ipu..=if is_variable { ipu } else { u16::MAX });
        }
    }

    fn overwrite(&mut self, value: ValueId, item: usize) {
        self.writes.push((self.program.datum_of[value], item));
        if let Some(ipu) = self.datum(value).ipu {
            self.restrict(item, ipu..=ipu);
        }
    }

    fn restrict(&mut self, item: usize, ipus: RangeInclusive<u16>) {
        let allowed = &mut self.trace.items[item].allowed;
        *allowed = *allowed.start().max(ipus.start())..=*allowed.end().min(ipus.end());
    }

    fn alias(&mut self, one: ValueId, other: ValueId) {
        self.aliases.push((self.program.datum_of[one], self.program.datum_of[other]));
    }

    fn bind(&mut self, names: &[ValueId], values: &[ValueId]) {
        for (&name, &value) in names.iter().zip(values) {
            self.program.datum_of[name] = self.program.datum_of[value];
        }
    }

    fn define(&mut self, value: ValueId, maker: Option<usize>) -> &mut Datum {
        let (index, bytes) = (self.trace.data.len(), self.module.ty(value).byte_count() as u128);
        self.program.datum_of[value] = index;
        self.trace.data.push(Datum {
            runs: if self.program.placements.is_optimizer(value) { 0.0 } else { self.repeats.runs },
            is_in_loop: self.in_loop.is_some(),
            is_weight: self.module.is_weight(value),
            ..Datum::new(Some(value), bytes, maker)
        });
        &mut self.trace.data[index]
    }

    /// Defines an argument, a constant or a copy, which is wherever the text says.
    fn define_placed(&mut self, value: ValueId) -> &mut Datum {
        let ipu = self.module.producing_ipu(value);
        let datum = self.define(value, None);
        datum.ipu = ipu;
        datum
    }

    fn keep(&mut self, values: &[ValueId]) {
        values
            .iter()
            .for_each(|&value| self.trace.data[self.program.datum_of[value]].is_kept = true);
    }

    fn datum(&self, value: ValueId) -> Datum {
        self.trace.data[self.program.datum_of[value]]
    }
}

impl Bond {
    /// The weight that it is for, if the two items may be in different stages.
    pub fn weight(self) -> Option<ValueId> {
        match self {
            Self::Variable(weight) | Self::Rearranged(weight) | Self::Constant(weight) => {
                Some(weight)
            }
            _ => None,
        }
    }
}

impl Datum {
    fn new(value: Option<ValueId>, bytes: u128, maker: Option<usize>) -> Self {
        Self {
            value,
            bytes,
            runs: 0.0,
            is_shared: false,
            is_kept: false,
            is_in_loop: false,
            is_weight: false,
            is_everywhere: false,
            ipu: None,
            maker,
            first_user: None,
        }
    }

    /// The `variable` argument that it is, if any.
    pub fn variable(self, module: &Module) -> Option<ValueId> {
        self.value.filter(|&value| self.is_weight && module.producer(value).is_none())
    }

    /// The item that it lives with.
    pub fn start(self) -> Option<usize> {
        self.maker.or(self.first_user).filter(|_| !self.is_everywhere)
    }
}
