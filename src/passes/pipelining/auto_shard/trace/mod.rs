//! An entry as one line of ops, with the data that flows between them.
//!
//! The line runs through loops, branches, and the private functions that have one call. Any other
//! call is a single item. A capture or a parameter is the same datum as the value that it is bound
//! to. Each op is visited once, with no recursion.

mod bodies;

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::analysis::{During, EffectChains, Effects, Ipus, Placements, Writes};
use crate::base::{Diagnostic, Table};
use crate::ir::{Attr, FuncId, Module, OpId, OpKind, RegionId, Storage, ValueId};
use crate::passes::Context;

/// An op that needs an IPU, or has one.
pub(super) struct Item {
    pub op: OpId,
    pub is_unplaced: bool,
    pub stage: Option<u16>,
    /// The IPUs that written placement leaves open to it.
    pub allowed: RangeInclusive<u16>,
}

/// A value, under all its names.
#[derive(Clone, Copy)]
pub(super) struct Datum {
    pub value: Option<ValueId>,
    pub bytes: u128,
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
    /// Those of the uses that overwrite the datum.
    pub writes: Vec<(usize, usize)>,
    /// Pairs of data that share storage.
    pub aliases: Vec<(usize, usize)>,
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

/// What the traces of all entries share.
pub(super) struct Program {
    placements: Rc<Placements>,
    effects: Rc<Effects>,
    writes: Rc<Writes>,
    calls: Table<FuncId, usize>,
    summaries: Table<FuncId, Summary>,
    datum_of: Table<ValueId, usize>,
}

/// A function and all that it calls.
#[derive(Clone, Copy, Default)]
struct Summary {
    ipus: Ipus,
    has_unplaced: bool,
    weight_bytes: u64,
}

impl Program {
    pub fn new(module: &Module, context: &mut Context<'_>) -> Self {
        let (placements, mut calls) = (context.analysis::<Placements>(module), Table::default());
        for function in module.functions().filter(|&function| placements.is_reached(function)) {
            let callees = module.walk(module.body(function)).filter_map(|op| module.callee(op));
            callees.for_each(|callee| calls[callee] += 1);
        }
        let (summaries, datum_of) = Default::default();
        let (effects, writes) = (context.analysis(module), context.analysis(module));
        Self { placements, effects, writes, calls, summaries, datum_of }
    }

    /// Call this for each function, callees first, once it has been placed if it is an entry.
    pub fn summarize(&mut self, module: &Module, function: FuncId) {
        let mut summary = Summary::default();
        for op in module.walk(module.body(function)) {
            let (kind, ipu) = (module.kind(op), module.effective_placement(op).ipu);
            let mut own =
                module.callee(op).map(|callee| self.summaries[callee]).unwrap_or_default();
            if kind == OpKind::Constant && module.is_weight(module.result(op)) {
                own.weight_bytes = module.ty(module.result(op)).byte_count() as u64;
            }
            own.has_unplaced |= !kind.has_body() && kind.is_work();
            summary.has_unplaced |= own.has_unplaced && ipu.is_none();
            summary.weight_bytes = summary.weight_bytes.saturating_add(own.weight_bytes);
            summary.ipus.add_all(own.ipus);
            module.placement(op).ipu.into_iter().for_each(|ipu| summary.ipus.add(ipu, op));
        }
        self.summaries[function] = summary;
    }
}

enum Task {
    Visit(OpId),
    /// The body of this op, which began at this item, has been visited.
    Leave(OpId, usize),
}

struct Tracer<'a> {
    module: &'a Module,
    program: &'a mut Program,
    trace: Trace,
    tasks: Vec<Task>,
    /// The datum that stands for the constants of a function with several calls.
    callee_weights: FxHashMap<FuncId, usize>,
    /// Data that a loop yields before anything has used them, each with that result.
    handed_on: Vec<[usize; 2]>,
    chains: EffectChains<usize>,
    /// The outermost open loop, and the last item in it to use each stream.
    in_loop: Option<(OpId, FxHashMap<Option<&'a Attr>, usize>)>,
    /// The outermost open op whose items keep the order of the text, and the first of them.
    in_text_order: Option<(OpId, usize)>,
}

impl Trace {
    pub fn of(module: &Module, program: &mut Program, entry: FuncId) -> Result<Self, Diagnostic> {
        let (items, data, uses, writes, aliases, bonds) = Default::default();
        let (precedences, anchored, unplaced_bodies) = Default::default();
        let trace = Self {
            entry,
            items,
            data,
            uses,
            writes,
            aliases,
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
            callee_weights: FxHashMap::default(),
            handed_on: Vec::new(),
            chains: EffectChains::default(),
            in_loop: None,
            in_text_order: None,
        };
        for &argument in module.arguments(module.body(entry)) {
            tracer.define_placed(argument);
        }
        tracer.enter(module.body(entry));
        while let Some(task) = tracer.tasks.pop() {
            match task {
                Task::Visit(op) => tracer.visit(op)?,
                Task::Leave(op, first_item) => tracer.leave(op, first_item),
            }
        }
        tracer.bond_handed_on();
        Ok(tracer.trace)
    }

    /// Pairs of a datum and an item that makes or uses it.
    pub fn touches(&self) -> impl Iterator<Item = (usize, usize)> {
        let data = self.data.iter().enumerate();
        data.filter_map(|(index, datum)| Some((index, datum.maker?)))
            .chain(self.uses.iter().copied())
    }

    /// For each datum, one that stands for all that it shares storage with.
    pub fn buffers(&self) -> Vec<usize> {
        let mut buffers = UnionFind::new(self.data.len());
        self.aliases.iter().for_each(|&(one, other)| _ = buffers.union(one, other));
        buffers.into_labeling()
    }
}

impl Tracer<'_> {
    fn enter(&mut self, region: RegionId) {
        self.tasks.extend(self.module.first_op(region).map(Task::Visit));
    }

    fn visit(&mut self, op: OpId) -> Result<(), Diagnostic> {
        let module = self.module;
        self.tasks.extend(module.next_op(op).map(Task::Visit));
        for constraint in module.after(op) {
            let pair = self.datum(constraint.value).maker.zip(Some(self.trace.items.len()));
            self.trace.precedences.extend(pair);
        }
        let is_entered =
            |&callee: &FuncId| module.is_private(callee) && self.program.calls[callee] == 1;
        let entered = module.callee(op).filter(is_entered).map(|callee| module.body(callee));
        if entered.is_some() || !module.regions(op).is_empty() {
            // All inside waits for the op's condition and its `after`, by way of the first item.
            if module.kind(op) == OpKind::If || !module.after(op).is_empty() {
                self.in_text_order.get_or_insert((op, self.trace.items.len()));
            }
            self.tasks.push(Task::Leave(op, self.trace.items.len()));
            module.regions(op).iter().rev().chain(&entered).for_each(|&region| self.enter(region));
        }
        match (module.kind(op), entered, module.callee(op)) {
            (_, Some(body), _) => self.bind(module.arguments(body), module.operands(op)),
            (_, None, Some(callee)) => self.whole_call(op, callee)?,
            (OpKind::Loop, ..) => {
                module.as_loop(op).iter().for_each(|parts| self.enter_loop(parts))
            }
            (OpKind::Constant, ..) => {
                self.define_placed(module.result(op)).is_everywhere = module.is_placeless(op)
            }
            (OpKind::IpuCopy, ..) => self.copy(op),
            (OpKind::Yield | OpKind::Return, ..) => {}
            _ => self.plain_op(op),
        }
        Ok(())
    }

    fn plain_op(&mut self, op: OpId) {
        let (module, item) = (self.module, self.add_item(op));
        let operands = module.operands(op);
        let shared = match module.storage(op) {
            Storage::Fresh => &[],
            Storage::View => operands,
            Storage::InPlace(target) => {
                self.overwrite(operands[usize::from(target)], item);
                std::slice::from_ref(&operands[usize::from(target)])
            }
        };
        shared.iter().for_each(|&operand| self.alias(module.result(op), operand));
    }

    fn whole_call(&mut self, call: OpId, callee: FuncId) -> Result<(), Diagnostic> {
        let (module, summary) = (self.module, self.program.summaries[callee]);
        let item = self.add_item(call);
        if summary.ipus.iter().count() > 1 {
            let message = format!(
                "cannot place this call: `{}` spans IPUs, and is also run from elsewhere",
                module.symbol(callee)
            );
            if self.trace.items[item].is_unplaced && summary.has_unplaced {
                return Err(module.error(call, message).with_help("run `inline` first"));
            }
            self.trace.items[item].is_unplaced = false;
        } else if let Some(ipu) = summary.ipus.only() {
            self.trace.items[item].is_unplaced &= summary.has_unplaced;
            self.restrict(item, ipu..=ipu);
        }
        for &operand in module.operands(call) {
            if self.program.writes.check(module, operand, During::Inside(call)).is_err() {
                self.overwrite(operand, item);
            }
            if self.program.writes.may_return(module, call, operand) {
                self.alias(module.result(call), operand);
            }
        }
        if self.program.writes.exist() {
            let shared = module.results(call).windows(2);
            shared.for_each(|pair| self.alias(pair[0], pair[1]));
        }
        let weights = *self.callee_weights.entry(callee).or_insert(self.trace.data.len());
        if weights == self.trace.data.len() {
            let datum = Datum::new(None, summary.weight_bytes.into(), None);
            self.trace.data.push(Datum { is_weight: true, is_everywhere: true, ..datum });
        }
        self.trace.uses.push((weights, item));
        Ok(())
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

    /// Adds an item that reads the operands of an op and makes its results.
    fn add_item(&mut self, op: OpId) -> usize {
        let (item, at) = (self.trace.items.len(), self.program.placements.of(op));
        let allowed = at.ipu.map_or(0..=u16::MAX, |ipu| ipu..=ipu);
        self.trace.items.push(Item { op, is_unplaced: at.ipu.is_none(), stage: at.stage, allowed });
        self.chains.add(self.module, &self.program.effects, op, item, &mut self.trace.precedences);
        if let Some((_, streams)) =
            self.in_loop.as_mut().filter(|_| self.module.has_side_effect(op))
        {
            let last = streams.insert(self.module.stream(op), item);
            self.trace.bonds.extend(last.map(|last| (last, item, Bond::Stream)));
        }
        if self.in_text_order.is_some_and(|(_, first)| first < item) {
            self.trace.precedences.push((item - 1, item));
        }
        self.module.operands(op).iter().for_each(|&operand| self.read(operand, item));
        self.module.results(op).iter().for_each(|&result| _ = self.define(result, Some(item)));
        item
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
        self.trace.writes.push((self.program.datum_of[value], item));
        if let Some(ipu) = self.datum(value).ipu {
            self.restrict(item, ipu..=ipu);
        }
    }

    fn restrict(&mut self, item: usize, ipus: RangeInclusive<u16>) {
        let allowed = &mut self.trace.items[item].allowed;
        *allowed = *allowed.start().max(ipus.start())..=*allowed.end().min(ipus.end());
    }

    fn alias(&mut self, one: ValueId, other: ValueId) {
        self.trace.aliases.push((self.program.datum_of[one], self.program.datum_of[other]));
    }

    fn bind(&mut self, names: &[ValueId], values: &[ValueId]) {
        for (&name, &value) in names.iter().zip(values) {
            self.program.datum_of[name] = self.program.datum_of[value];
        }
    }

    fn define(&mut self, value: ValueId, maker: Option<usize>) -> &mut Datum {
        let (index, bytes) = (self.trace.data.len(), self.module.ty(value).byte_count() as u128);
        self.program.datum_of[value] = index;
        let datum = Datum::new(Some(value), bytes, maker);
        self.trace.data.push(Datum { is_weight: self.module.is_weight(value), ..datum });
        &mut self.trace.data[index]
    }

    /// Defines an argument, a constant or a copy, which is wherever the text says.
    fn define_placed(&mut self, value: ValueId) -> &mut Datum {
        let ipu = self.module.producing_ipu(value);
        let datum = self.define(value, None);
        datum.ipu = ipu;
        datum
    }

    fn datum(&self, value: ValueId) -> Datum {
        self.trace.data[self.program.datum_of[value]]
    }
}

impl Datum {
    fn new(value: Option<ValueId>, bytes: u128, maker: Option<usize>) -> Self {
        Self {
            value,
            bytes,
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
