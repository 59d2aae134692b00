//! One replica's state, and how it runs an op that has no body.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::addresses::AddressCache;
use super::feed::{Feed, Source};
use super::frame::Frame;
use super::lifetimes::Lifetimes;
use super::memory::{Charge, Memory};
use super::observer::{Moment, Observer, Tracer};
use super::outputs::{Event, Outputs, Variable};
use super::overlap::{BodyOrder, Plan, Planner};
use super::storage::{Value, Values};
use super::weight_cache::WeightCache;
use crate::base::{Diagnostic, count};
use crate::dialect::placed::{BROADCAST, STREAM};
use crate::dialect::structure::OPAQUE_NAME;
use crate::dialect::{Inputs, is_hint};
use crate::ir::{
    Attr, ElemType, FuncId, Module, OpId, OpKind, RegionId, Storage, Tensor, Type, ValueId,
};

/// What all replicas of a run have in common.
pub(super) struct Shared<'m> {
    pub module: &'m Module,
    pub memory: Rc<Memory>,
    pub steps: u64,
    pub max_steps: u64,
    pub lifetimes: &'m Lifetimes,
    pub planner: &'m Planner,
    pub feed: &'m Feed,
    pub weights: &'m WeightCache,
    pub observer: Option<Observer<'m>>,
    pub tracer: Option<&'m RefCell<dyn Tracer + 'm>>,
    pub addresses: RefCell<AddressCache>,
    /// Constants that may be reached again, and may have come from a file.
    pub constants: FxHashMap<OpId, Value>,
}

impl Shared<'_> {
    /// The plan for a region, unless it runs in the order of the text.
    pub fn plan(&self, region: RegionId, order: BodyOrder) -> Result<Option<Rc<Plan>>, String> {
        self.planner.plan(self.module, region, order)
    }
}

#[derive(Default)]
pub(super) struct Replica {
    pub id: usize,
    /// The op to run next; `None` once the entry has returned, or when a plan is to choose it.
    pub next: Option<OpId>,
    /// Calls may nest as deeply as the file is long, so they are not on the machine's stack.
    pub frames: Vec<Frame>,
    /// Which frame is a pipelined loop. No such loop holds another.
    pub pipelined_frame: Option<usize>,
    pub values: Values,
    /// Live constants that have not been loaded, and so are not among `values`.
    pub deferred: FxHashMap<ValueId, (OpId, Charge)>,
    pub outputs: Outputs,
    variables: Vec<(ValueId, Value)>,
    items_loaded: FxHashMap<Attr, usize>,
    /// For the tensors that `outputs` keeps.
    charges: Vec<Charge>,
}

impl Replica {
    /// The replicas of a run, with the entry's arguments defined.
    pub fn start_all(shared: &Shared<'_>, entry: FuncId) -> Result<Vec<Self>, Diagnostic> {
        let (module, feed, body) = (shared.module, shared.feed, shared.module.body(entry));
        let start = |id| Self { id, ..Self::default() };
        let mut replicas: Vec<Self> = (0..module.replicas()).map(start).collect();
        for (index, &argument) in module.arguments(body).iter().enumerate() {
            let (flags, ty) = (module.argument_attrs(argument), module.ty(argument));
            let mut common = None;
            for replica in &mut replicas {
                let error = |why| Diagnostic::error(why).at(module.value_span(argument));
                let charge = shared.memory.charge(ty).map_err(error)?;
                let contents = || match feed.given(argument, replica.id, ty) {
                    Some(given) => given,
                    None if module.starts_equal(argument) => {
                        common.get_or_insert_with(|| feed.argument(index, 0, ty)).clone()
                    }
                    None => feed.argument(index, replica.id, ty),
                };
                let contents = shared.memory.guard(contents).map_err(error)?;
                let value = Value::fresh(
                    contents,
                    charge,
                    flags.has("optimizer").then_some("an `optimizer` argument"),
                );
                replica.variables.extend(flags.has("variable").then(|| (argument, value.clone())));
                replica.values.insert(argument, value);
            }
        }
        Ok(replicas)
    }

    pub fn into_outputs(self) -> Outputs {
        let read = |(argument, value): (ValueId, Value)| Variable {
            argument,
            contents: value.read(),
            was_written: value.was_written(),
        };
        Outputs { variables: self.variables.into_iter().map(read).collect(), ..self.outputs }
    }

    /// An error at an op, with notes on how the replica got there.
    pub fn error(&self, module: &Module, op: OpId, why: String) -> Diagnostic {
        self.locate(module, module.error(op, why))
    }

    /// Adds the replica and the innermost calls and loops to an error.
    pub fn locate(&self, module: &Module, mut error: Diagnostic) -> Diagnostic {
        const MOST_NOTES: usize = 4;
        if module.replicas() > 1 {
            error.message += &format!(" (on replica {})", self.id);
        }
        let places = self.frames.iter().rev().filter_map(Frame::describe).take(MOST_NOTES);
        places.fold(error, |error, (op, place)| error.with_note(module.span(op), place))
    }

    /// Moves on from an op whose results are set.
    pub fn finish(&mut self, shared: &Shared<'_>, op: OpId) {
        if let Some(observer) = shared.observer {
            shared.module.results(op).iter().for_each(|&result| self.show(observer, result, None));
        }
        if self.frames.last().is_some_and(Frame::has_plan) {
            self.next = None;
        } else {
            self.release(shared, op);
            self.next = shared.module.next_op(op);
        }
    }

    /// Drops the values that no op after this one needs.
    pub fn release(&mut self, shared: &Shared<'_>, op: OpId) {
        for value in shared.lifetimes.ending_at(op) {
            if self.values.remove(&value).is_none() {
                self.deferred.remove(&value);
            }
        }
    }

    /// Shows the operands of an op that is about to run, and the arguments of a region it opens.
    pub fn show_start(&self, shared: &Shared<'_>, op: OpId) {
        let (module, Some(observer)) = (shared.module, shared.observer) else { return };
        if module.previous_op(op).is_none() {
            for &argument in module.arguments(module.region_of(op)) {
                self.show(observer, argument, None);
            }
        }
        for (index, &operand) in module.operands(op).iter().enumerate() {
            self.show(observer, operand, Some((op, index)));
        }
    }

    fn show(&self, observer: Observer<'_>, value: ValueId, user: Option<(OpId, usize)>) {
        let frames = self.frames.iter().map(Frame::position).collect();
        observer(self.id, Moment { value, user, frames }, self.read(value));
    }

    pub fn get(&self, values: &[ValueId]) -> SmallVec<[Value; 3]> {
        values.iter().map(|value| self.values[value].clone()).collect()
    }

    pub fn read(&self, value: ValueId) -> Rc<Tensor> {
        self.values[&value].read()
    }

    /// Gives a value fresh storage.
    pub fn define(
        &mut self,
        shared: &Shared<'_>,
        value: ValueId,
        contents: Rc<Tensor>,
    ) -> Result<(), String> {
        self.values.insert(value, Value::holding(contents, &shared.memory)?);
        Ok(())
    }

    /// Gives an op's one result its contents, in fresh storage or over an operand.
    pub fn deliver(
        &mut self,
        shared: &Shared<'_>,
        op: OpId,
        contents: Rc<Tensor>,
    ) -> Result<(), String> {
        let module = shared.module;
        let Storage::InPlace(index) = module.storage(op) else {
            return self.define(shared, module.result(op), contents);
        };
        let target = module.operands(op)[usize::from(index)];
        self.overwrite(shared, op, target, |target| target.write(contents))
    }

    /// Lets an in-place op write to an operand, which becomes its result.
    pub fn overwrite(
        &mut self,
        shared: &Shared<'_>,
        op: OpId,
        operand: ValueId,
        write: impl FnOnce(&Value) -> Result<(), String>,
    ) -> Result<(), String> {
        let (module, target) = (shared.module, self.values[&operand].clone());
        write(&target)?;
        if let Some(Frame::Pipelined(pipeline)) =
            self.pipelined_frame.map(|at| &mut self.frames[at])
            && module.ty(operand).element_count() > 0
        {
            pipeline.note_write(module, &target)?;
        }
        self.values.insert(module.result(op), target);
        Ok(())
    }

    pub fn plain_op(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let (module, kind) = (shared.module, shared.module.kind(op));
        let evaluate = |operands: &[&Tensor], results: &[&Type]| {
            let inputs = Inputs { operands, attrs: module.attrs(op) };
            kind.def().run_kernel(&inputs, results).map_err(|error| error.message)
        };
        if module.storage(op) == Storage::View {
            let view = Value::view(
                ((kind, module.attrs_id(op)), &mut shared.addresses.borrow_mut()),
                &self.get(module.operands(op)),
                module.ty(module.result(op)),
                &shared.memory,
                |addresses, ty| Ok(evaluate(addresses, &[ty])?.remove(0)),
            )?;
            self.values.insert(module.result(op), view);
            return Ok(());
        }
        // For so few items, pushes take a third of the time of `collect`.
        let mut operands = SmallVec::<[Rc<Tensor>; 3]>::new();
        module.operands(op).iter().for_each(|&value| operands.push(self.read(value)));
        match kind {
            OpKind::IpuCopy => module
                .results(op)
                .iter()
                .zip(operands)
                .try_for_each(|(&result, contents)| self.define(shared, result, contents)),
            OpKind::ReplicaId => {
                self.deliver(shared, op, Tensor::scalar(ElemType::I32, self.id as i128).into())
            }
            OpKind::HostStore => self.record(shared, op, STREAM.name(), &operands).map(drop),
            OpKind::HostLoad => self.host_load(shared, op),
            OpKind::Opaque => self.opaque(shared, op, &operands),
            _ => {
                if module.has_side_effect(op) {
                    self.record(shared, op, STREAM.name(), &operands)?;
                }
                let types = module.typed(op).results;
                shared.memory.check_room_for_all(&types)?;
                let mut tensors = SmallVec::<[&Tensor; 3]>::new();
                operands.iter().for_each(|operand| tensors.push(operand));
                let mut contents = evaluate(&tensors, &types)?.into_iter().map(Rc::new);
                match module.results(op) {
                    [_] => contents.try_for_each(|only| self.deliver(shared, op, only)),
                    results => results
                        .iter()
                        .zip(contents)
                        .try_for_each(|(&result, each)| self.define(shared, result, each)),
                }
            }
        }
    }

    /// Notes a side effect, and gives the value of the attribute that names its channel.
    fn record(
        &mut self,
        shared: &Shared<'_>,
        op: OpId,
        attr: &str,
        operands: &[Rc<Tensor>],
    ) -> Result<Attr, String> {
        for operand in operands {
            self.charges.push(shared.memory.charge(operand.ty())?);
        }
        let channel = shared.module.attrs(op).get(attr).cloned().unwrap_or(Attr::Flag);
        self.outputs.events.push(Event {
            op,
            channel: channel.clone(),
            is_on_stream: shared.module.stream(op).is_some(),
            operands: operands.to_vec(),
        });
        Ok(channel)
    }

    fn host_load(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let (module, stream) = (shared.module, self.record(shared, op, STREAM.name(), &[])?);
        let ty = module.ty(module.result(op));
        let loaded = self
            .items_loaded
            .entry(stream.clone())
            .or_insert_with(|| shared.feed.first_item(&stream, self.id));
        let item = std::mem::replace(loaded, *loaded + 1);
        shared.memory.check_room(ty)?;
        let contents = match shared.feed.streams.get(&stream).map(|items| items.get(item)) {
            None => {
                let replica = if module.attr(op, BROADCAST) { 0 } else { self.id };
                shared.feed.item(stream, item, replica, ty)
            }
            Some(None) => {
                let items = count(item, "item");
                return Err(format!("the stream {stream} has run out after {items}"));
            }
            Some(Some(given)) if given.ty() != ty => {
                return Err(format!("the stream {stream} holds {}, not {ty}", given.ty()));
            }
            Some(Some(given)) => given.clone(),
        };
        self.deliver(shared, op, contents)
    }

    fn opaque(
        &mut self,
        shared: &Shared<'_>,
        op: OpId,
        operands: &[Rc<Tensor>],
    ) -> Result<(), String> {
        let (module, attrs) = (shared.module, shared.module.attrs(op));
        if !shared.feed.runs_opaque_ops {
            return Err(format!(
                "cannot run the opaque op {}: its meaning is unknown",
                OPAQUE_NAME.written(attrs).unwrap_or(&Attr::Flag)
            ));
        }
        let meaning = attrs.filtered(|name| !is_hint(name) && !OpKind::Opaque.takes_as_note(name));
        // Any NaN equals any other, so each must give the same.
        let plain = |operand: &Rc<Tensor>| {
            let mut operand = Tensor::clone(operand);
            operand.normalize_nans();
            operand
        };
        let call =
            FxBuildHasher.hash_one((meaning, operands.iter().map(plain).collect::<Vec<_>>()));
        if module.has_side_effect(op) {
            self.record(shared, op, OPAQUE_NAME.name(), operands)?;
        }
        for (index, &result) in module.results(op).iter().enumerate() {
            shared.memory.check_room(module.ty(result))?;
            let source = Source::of_opaque(module, op);
            let contents = shared.feed.generate(source, (call, index), 0, module.ty(result));
            self.define(shared, result, contents)?;
        }
        Ok(())
    }
}
