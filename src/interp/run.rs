//! Runs an entry on every replica.

use std::cell::RefCell;
use std::rc::Rc;

use super::collectives;
use super::feed::Feed;
use super::lifetimes::Lifetimes;
use super::machine::{Replica, Shared};
use super::memory::Memory;
use super::observer::Tracer;
use super::outputs::Outputs;
use super::overlap::{BodyOrder, Planner};
use super::weight_cache::WeightCache;
use crate::base::Diagnostic;
use crate::ir::{FuncId, Module, OpId};

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Ops run, over all replicas.
    pub steps: u64,
    /// Bytes alive at one time, over all replicas.
    pub memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 10_000_000, memory: 4 << 30 }
    }
}

/// One of the [`Limits`], or the system's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Steps,
    Memory,
    SystemMemory,
}

/// Which of a program's two runs to make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// In the order of the text.
    Sequential,
    /// Stage by stage, and pipelined loops cycle by cycle.
    Overlapped,
}

/// What a run took.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub steps: u64,
    /// Of all the tensors that it made.
    pub bytes: usize,
}

pub(crate) struct Run {
    /// By replica.
    pub outputs: Vec<Outputs>,
    pub usage: Usage,
}

/// A run that ended in an error.
pub(crate) struct Stop {
    pub error: Diagnostic,
    /// The limit that it reached, if that is why.
    pub limit: Option<Limit>,
    /// The op that failed, if one replica's did.
    pub op: Option<OpId>,
    pub usage: Usage,
}

/// A module, prepared for any number of runs.
pub(crate) struct Interpreter<'m> {
    pub module: &'m Module,
    lifetimes: Lifetimes,
    planner: Planner,
    weights: Rc<WeightCache>,
}

impl<'m> Interpreter<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self::with_weights(module, Rc::default())
    }

    pub(super) fn with_weights(module: &'m Module, weights: Rc<WeightCache>) -> Self {
        Self { module, lifetimes: Lifetimes::new(module), planner: Planner::default(), weights }
    }

    /// Whether a function, or anything that it calls, has an op with a stage.
    pub fn is_staged(&self, function: FuncId) -> bool {
        self.planner.is_staged(self.module, function)
    }

    pub fn run(
        &self,
        entry: FuncId,
        feed: &Feed,
        limits: Limits,
        order: Order,
    ) -> Result<Run, Box<Stop>> {
        run(self.shared(feed, limits), entry, order)
    }

    /// Makes the sequential run, and tells `tracer` about it.
    pub(super) fn trace(
        &self,
        entry: FuncId,
        feed: &Feed,
        limits: Limits,
        tracer: &RefCell<dyn Tracer + '_>,
    ) -> Result<Run, Box<Stop>> {
        run(Shared { tracer: Some(tracer), ..self.shared(feed, limits) }, entry, Order::Sequential)
    }

    fn shared<'a>(&'a self, feed: &'a Feed, limits: Limits) -> Shared<'a> {
        Shared {
            module: self.module,
            memory: Memory::new(limits.memory),
            steps: 0,
            max_steps: limits.steps,
            lifetimes: &self.lifetimes,
            planner: &self.planner,
            feed,
            weights: &self.weights,
            observer: None,
            tracer: None,
            addresses: RefCell::default(),
            constants: Default::default(),
        }
    }
}

/// Makes the sequential run, and shows `observer` each value as it is defined and as it is used.
pub(crate) fn run_observed<'m>(
    module: &'m Module,
    entry: FuncId,
    feed: &'m Feed,
    limits: Limits,
    observer: Option<super::observer::Observer<'m>>,
) -> Result<Run, Box<Stop>> {
    let interpreter = Interpreter::new(module);
    run(Shared { observer, ..interpreter.shared(feed, limits) }, entry, Order::Sequential)
}

fn run(mut shared: Shared<'_>, entry: FuncId, order: Order) -> Result<Run, Box<Stop>> {
    let outcome = run_replicas(&mut shared, entry, order);
    let usage = Usage { steps: shared.steps, bytes: shared.memory.total() };
    outcome.map(|outputs| Run { outputs, usage }).map_err(|(error, op)| {
        let steps = (shared.steps > shared.max_steps).then_some(Limit::Steps);
        let limit = steps.or(shared.memory.was_exceeded().then_some(Limit::Memory));
        let limit = shared.memory.has_run_out().then_some(Limit::SystemMemory).or(limit);
        Box::new(Stop { error, limit, op, usage })
    })
}

/// Replicas meet only at collectives, so each in turn runs as far as the next one.
fn run_replicas(
    shared: &mut Shared<'_>,
    entry: FuncId,
    order: Order,
) -> Result<Vec<Outputs>, (Diagnostic, Option<OpId>)> {
    let (module, body) = (shared.module, shared.module.body(entry));
    let order = match order {
        Order::Overlapped if shared.planner.is_staged(module, entry) => BodyOrder::Stages(None),
        _ => BodyOrder::Text,
    };
    let plan = shared
        .plan(body, order)
        .map_err(|why| (Diagnostic::error(why).at(module.function_span(entry)), None))?;
    let mut replicas = Replica::start_all(shared, entry).map_err(|error| (error, None))?;
    for replica in &mut replicas {
        replica.start_region(shared, body, 0, plan.clone());
    }
    let memory = shared.memory.clone();
    let error_at = |replica: &Replica, why| match replica.next {
        Some(op) => replica.error(module, op, why),
        None => replica.locate(module, Diagnostic::error(why).at(module.function_span(entry))),
    };
    loop {
        for replica in &mut replicas {
            let outcome = memory.guard(|| replica.run_to_collective(shared));
            let outcome = outcome.unwrap_or_else(|why| Err(error_at(replica, why)));
            outcome.map_err(|error| (error, replica.next))?;
        }
        let outcome = memory.guard(|| collectives::exchange(shared, &mut replicas));
        // Those before the last may have moved on.
        let outcome =
            outcome.unwrap_or_else(|why| Err(error_at(&replicas[replicas.len() - 1], why)));
        if !outcome.map_err(|error| (error, None))? {
            return Ok(replicas.into_iter().map(Replica::into_outputs).collect());
        }
    }
}
