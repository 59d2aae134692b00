//! Runs a pipelined loop: stage `s` of iteration `n` in cycle `n + s`, and lower stages first.
//!
//! The `yield` copies each value at the end of the stage that makes it, and again at the end of any
//! later stage of the iteration that overwrites it. The next iteration takes a carried value when
//! it first needs it. If that is before the last copy, the run fails.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::plan::{Plan, Slot};
use super::progress::{Pause, Progress};
use crate::base::Diagnostic;
use crate::interp::loops::RunningLoop;
use crate::interp::memory::Memory;
use crate::interp::storage::{BufferId, Value, Values, WeakValue};
use crate::ir::{Module, OpId, Tensor};

pub(in crate::interp) struct PipelinedLoop {
    running: RunningLoop,
    plan: Rc<Plan>,
    /// The machine's values, set aside until the loop ends. All iterations share them.
    outer: Values,
    /// The position of each carried argument, by its slot.
    carried: FxHashMap<Slot, usize>,
    /// The last iteration that has ended, and then those under way. At first, the one that has
    /// ended is a stand-in that yields the initial values.
    iterations: VecDeque<Iteration>,
    ended: u64,
    /// The turn of each iteration's next stage, and that of the next iteration's first.
    agenda: BinaryHeap<Reverse<Turn>>,
    now: Turn,
    is_mid_stage: bool,
}

/// One stage of one iteration. These sort in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    /// The iteration plus the stage.
    cycle: u64,
    stage: u16,
}

impl Turn {
    fn new(iteration: u64, stage: u16) -> Self {
        Self { cycle: iteration + u64::from(stage), stage }
    }

    fn iteration(self) -> u64 {
        self.cycle - u64::from(self.stage)
    }
}

struct Iteration {
    progress: Progress,
    /// One for each of the plan's exports.
    yields: Vec<Yield>,
    /// The yielded values that have been copied, by position, under each of their buffers.
    watched: FxHashMap<BufferId, Vec<(usize, WeakValue)>>,
    /// Those of them that this stage has overwritten.
    overwritten: FxHashMap<usize, Value>,
}

#[derive(Clone)]
enum Yield {
    NotYet,
    Copied(Rc<Tensor>),
    /// By the next iteration.
    Taken,
}

/// Why a carried value or a condition cannot be taken.
enum Lack {
    /// It is, or is a copy of, this slot of an earlier iteration, which is still empty.
    NotMade(Slot),
    Memory(String),
}

impl Iteration {
    fn new(plan: &Rc<Plan>, yields: Vec<Yield>) -> Self {
        let (watched, overwritten) = Default::default();
        Self { progress: Progress::new(plan.clone()), yields, watched, overwritten }
    }

    /// Copies the yielded values that have been made or overwritten since the last call.
    fn copy_yields(&mut self) {
        for (position, value) in self.progress.exported.drain(..) {
            for buffer in value.buffers() {
                self.watched.entry(buffer).or_default().push((position, value.downgrade()));
            }
            self.yields[position] = Yield::Copied(value.read());
        }
        for (position, value) in self.overwritten.drain() {
            self.yields[position] = Yield::Copied(value.read());
        }
    }

    fn take(&mut self, position: usize) -> Option<Rc<Tensor>> {
        let Yield::Copied(contents) = self.yields[position].clone() else { return None };
        self.yields[position] = Yield::Taken;
        Some(contents)
    }
}

impl PipelinedLoop {
    pub fn new(
        running: RunningLoop,
        plan: Rc<Plan>,
        outer: Values,
        initial: Vec<Rc<Tensor>>,
        condition: Option<Rc<Tensor>>,
    ) -> Self {
        let slots = running.parts.carried.iter().map(|carried| plan.imports.get(&carried.argument));
        let carried = slots.enumerate().filter_map(|(at, slot)| Some((*slot?, at))).collect();
        let initial = initial.into_iter().chain(condition).map(Yield::Copied).collect();
        let now = Turn::new(0, plan.first_stage);
        Self {
            iterations: [Iteration::new(&plan, initial)].into(),
            running,
            plan,
            outer,
            carried,
            ended: 0,
            agenda: [Reverse(now)].into(),
            now,
            is_mid_stage: false,
        }
    }

    /// Where an iteration is in `iterations`.
    fn place(&self, iteration: u64) -> usize {
        (iteration - self.ended) as usize + 1
    }

    pub fn position(&self) -> (OpId, u64) {
        let iteration = self.now.iteration();
        let step = self.iterations[self.place(iteration)].progress.cursor;
        (self.running.parts.op, iteration * (self.plan.steps.len() as u64 + 1) + step as u64)
    }

    /// A note for an error inside it.
    pub fn describe(&self) -> (OpId, String) {
        let cycle = self.now.cycle - u64::from(self.plan.first_stage);
        let note = format!("in iteration {} of this loop, in cycle {cycle}", self.now.iteration());
        (self.running.parts.op, note)
    }

    /// Gives the next op, and puts its inputs in `values`. `None` when the loop has ended.
    pub fn advance(
        &mut self,
        module: &Module,
        memory: &Rc<Memory>,
        values: &mut Values,
    ) -> Result<Option<OpId>, Diagnostic> {
        loop {
            if !self.is_mid_stage {
                let Some(Reverse(turn)) = self.agenda.pop() else { return Ok(None) };
                self.now = turn;
                self.is_mid_stage =
                    turn.stage > self.plan.first_stage || self.start(module, memory)?;
                continue;
            }
            let place = self.place(self.now.iteration());
            match self.iterations[place].progress.advance(module, self.now.stage, values) {
                Pause::Run(op) => return Ok(Some(op)),
                Pause::Missing(slot) if !self.carried.contains_key(&slot) => {
                    return Err(self.iterations[place].progress.too_early(module, slot, ""));
                }
                Pause::Missing(slot) => self.receive(place, slot, memory).map_err(|lack| {
                    let progress = &self.iterations[place].progress;
                    self.explain(module, lack, |slot| {
                        progress.too_early(module, slot, " of an earlier iteration")
                    })
                })?,
                Pause::Stage(next) => {
                    self.iterations[place].copy_yields();
                    self.agenda.push(Reverse(Turn::new(self.now.iteration(), next)));
                    self.is_mid_stage = false;
                }
                Pause::End => {
                    self.end_oldest(module, memory)?;
                    self.is_mid_stage = false;
                }
            }
        }
    }

    /// Starts the iteration whose turn it is, unless the loop's count or condition says not to.
    fn start(&mut self, module: &Module, memory: &Rc<Memory>) -> Result<bool, Diagnostic> {
        let index = self.now.iteration();
        if !self.running.reaches(index) || !self.condition_holds(module, memory)? {
            return Ok(false);
        }
        let mut iteration =
            Iteration::new(&self.plan, vec![Yield::NotYet; self.plan.exports.len()]);
        let arguments = self.running.arguments(module, index, &self.outer, memory);
        let arguments = arguments.map_err(|why| module.error(self.running.parts.op, why))?;
        let arguments: Values = arguments.into_iter().collect();
        for (id, &slot) in &self.plan.imports {
            if let Some(value) = arguments.get(id).or(self.outer.get(id)) {
                iteration.progress.fill(slot, value);
            }
        }
        self.iterations.push_back(iteration);
        self.agenda.push(Reverse(Turn::new(index + 1, self.plan.first_stage)));
        Ok(true)
    }

    /// Whether the newest iteration asks for another.
    fn condition_holds(
        &mut self,
        module: &Module,
        memory: &Rc<Memory>,
    ) -> Result<bool, Diagnostic> {
        if self.running.parts.condition.is_none() {
            return Ok(true);
        }
        let (newest, position) = (self.iterations.len() - 1, self.running.parts.carried.len());
        let condition = self.take(newest, position, memory).map_err(|lack| {
            self.explain(module, lack, |slot| {
                let late = &self.plan.slots[slot];
                let message = format!(
                    "the next iteration needs its condition `%{}`, which stage {} has not made yet",
                    module.name(late.value),
                    late.made.stage
                );
                let error = module.error(module.terminator(self.running.parts.body), message);
                error.with_note(module.value_span(late.value), "it is made here")
            })
        })?;
        Ok(condition.bits(0) == 1)
    }

    /// Fills a carried argument of the iteration at `place` from the one before it.
    fn receive(&mut self, place: usize, slot: Slot, memory: &Rc<Memory>) -> Result<(), Lack> {
        let contents = self.take(place - 1, self.carried[&slot], memory)?;
        let value = Value::holding(contents, memory).map_err(Lack::Memory)?;
        self.iterations[place].progress.fill(slot, &value);
        Ok(())
    }

    /// Takes what the iteration at `place` yields at `position`.
    ///
    /// That may be a carried argument that it has not received yet, as in `yield %b, %a`, and so
    /// on back through the iterations. Those receive theirs first, from the oldest on.
    fn take(
        &mut self,
        place: usize,
        position: usize,
        memory: &Rc<Memory>,
    ) -> Result<Rc<Tensor>, Lack> {
        let (mut passers, mut oldest) = (Vec::new(), (place, position));
        while let Yield::NotYet = self.iterations[oldest.0].yields[oldest.1] {
            let slot = self.iterations[oldest.0].progress.awaited_by_export(oldest.1);
            passers.push((oldest.0, slot));
            oldest = (oldest.0 - 1, *self.carried.get(&slot).ok_or(Lack::NotMade(slot))?);
        }
        for (passer, slot) in passers.into_iter().rev() {
            self.receive(passer, slot, memory)?;
            self.iterations[passer].copy_yields();
        }
        Ok(self.iterations[place].take(position).expect("each yield is taken once"))
    }

    fn explain(
        &self,
        module: &Module,
        lack: Lack,
        not_made: impl FnOnce(Slot) -> Diagnostic,
    ) -> Diagnostic {
        match lack {
            Lack::NotMade(slot) => not_made(slot),
            Lack::Memory(why) => module.error(self.running.parts.op, why),
        }
    }

    /// Iterations end in order, since all have the same last stage.
    fn end_oldest(&mut self, module: &Module, memory: &Rc<Memory>) -> Result<(), Diagnostic> {
        self.iterations[1].copy_yields();
        for position in 0..self.plan.exports.len() {
            if let Yield::NotYet = self.iterations[1].yields[position] {
                let slot = self.iterations[1].progress.awaited_by_export(position);
                self.receive(1, slot, memory).map_err(|lack| {
                    self.explain(module, lack, |_| unreachable!("the one before has ended"))
                })?;
                self.iterations[1].copy_yields();
            }
        }
        self.iterations.pop_front();
        let (ended, exports) = (&mut self.iterations[0], self.plan.exports.len());
        ended.watched.clear();
        let scans = exports - self.running.parts.scans.len()..exports;
        self.running
            .store_rows(self.ended, scans.filter_map(|position| ended.take(position)))
            .map_err(|why| module.error(module.terminator(self.running.parts.body), why))?;
        self.ended += 1;
        Ok(())
    }

    /// Is told of each write that an op of the loop makes.
    pub fn note_write(&mut self, module: &Module, target: &Value) -> Result<(), String> {
        let place = self.place(self.now.iteration());
        let Iteration { yields, watched, overwritten, .. } = &mut self.iterations[place];
        for (position, value) in target.buffers().iter().filter_map(|id| watched.get(id)).flatten()
        {
            let Some(value) = value.upgrade().filter(|value| value.shares_an_element(target))
            else {
                continue;
            };
            if let Yield::Taken = yields[*position] {
                return Err(format!(
                    "stage {} overwrites the yielded `%{}`, which the next iteration has already used",
                    self.now.stage,
                    module.name(self.plan.exports[*position].0)
                ));
            }
            overwritten.insert(*position, value);
        }
        Ok(())
    }

    /// Restores the machine's `values`, and gives the last carried values.
    pub fn end(mut self, values: &mut Values) -> (RunningLoop, Vec<Rc<Tensor>>) {
        *values = self.outer;
        let positions = 0..self.running.parts.carried.len();
        let carried = positions.filter_map(|position| self.iterations[0].take(position)).collect();
        (self.running, carried)
    }
}
