//! Puts a region's ops in the order of the overlapped run.
//!
//! Calls and branches whose ops have stages are unfolded, since their ops mix with those around
//! them. A function may be unfolded many times, so each instance of a value gets a slot.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::stages::Stages;
use crate::base::Budget;
use crate::ir::{FuncId, Module, OpId, OpKind, Owner, RegionId, ValueId};

/// How the ops inside a loop, a branch or a function run. A stage is the one that they inherit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::interp) enum BodyOrder {
    Text,
    Stages(Option<u16>),
    /// Those of a pipelined loop.
    Cycles(Option<u16>),
}

/// An index into [`Plan::slots`].
pub(super) type Slot = usize;

/// Numbers the branches of the unfolded `if`s: the two of one are `n` and `n + 1`.
pub(super) type Branch = usize;

/// When a step runs. An op that is or holds a pipelined loop has a segment to itself, between
/// those of the ops before it and after it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time {
    segment: usize,
    pub stage: u16,
}

pub(super) struct Step {
    pub op: OpId,
    pub time: Time,
    /// It is skipped unless this branch was taken.
    pub guard: Option<Branch>,
    /// What it needs before it can run.
    pub inputs: SmallVec<[(ValueId, Slot); 2]>,
    pub results: SmallVec<[Slot; 1]>,
    pub action: Action,
}

pub(super) enum Action {
    /// The machine runs the op, with all that it holds.
    Run(BodyOrder),
    /// An unfolded `if` reads its condition. Its results are what the chosen branch yields.
    Choose { first: Branch, yields: Box<[Vec<Slot>; 2]> },
}

pub(super) struct SlotInfo {
    pub value: ValueId,
    pub made: Time,
    /// The last step that uses it.
    pub last_use: Option<usize>,
}

#[derive(Default)]
pub(in crate::interp) struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) slots: Vec<SlotInfo>,
    /// The slots of the region's arguments, and of the values from around it.
    pub(super) imports: FxHashMap<ValueId, Slot>,
    /// What the region yields. For a pipelined loop: the carried values, the condition, the scans.
    pub(super) exports: Vec<(ValueId, Slot)>,
    pub(super) first_stage: u16,
}

impl Step {
    /// The slots that must outlive the steps before it.
    pub fn uses(&self) -> impl Iterator<Item = Slot> {
        let yields = match &self.action {
            Action::Run(_) => &[][..],
            Action::Choose { yields, .. } => &yields[..],
        };
        self.inputs.iter().map(|&(_, slot)| slot).chain(yields.iter().flatten().copied())
    }
}

/// Makes each plan of a module when it is first needed.
#[derive(Default)]
pub(in crate::interp) struct Planner {
    stages: OnceCell<Stages>,
    plans: RefCell<FxHashMap<(RegionId, BodyOrder), Rc<Plan>>>,
}

impl Planner {
    fn stages(&self, module: &Module) -> &Stages {
        self.stages.get_or_init(|| Stages::new(module))
    }

    pub fn is_staged(&self, module: &Module, function: FuncId) -> bool {
        self.stages(module).of_region(module.body(function)).range.is_some()
    }

    /// `None` for the order of the text.
    pub fn plan(
        &self,
        module: &Module,
        region: RegionId,
        order: BodyOrder,
    ) -> Result<Option<Rc<Plan>>, String> {
        let (BodyOrder::Stages(stage) | BodyOrder::Cycles(stage)) = order else { return Ok(None) };
        if let Some(known) = self.plans.borrow().get(&(region, order)) {
            return Ok(Some(known.clone()));
        }
        let pipelined = match (order, module.owner(region)) {
            (BodyOrder::Cycles(_), Owner::Op(op)) => module.as_loop(op),
            _ => None,
        };
        let exports = match pipelined {
            None => module.yielded(region).to_vec(),
            Some(parts) => (parts.carried.iter().map(|carried| carried.yielded))
                .chain(parts.condition.map(|condition| condition.yielded))
                .chain(parts.scans.iter().map(|scan| scan.yielded))
                .collect(),
        };
        let builder = Builder {
            module,
            stages: self.stages(module),
            plan: Plan::default(),
            slots: FxHashMap::default(),
            segment: 0,
        };
        let plan = Rc::new(builder.build(region, stage, &exports)?);
        self.plans.borrow_mut().insert((region, order), plan.clone());
        Ok(Some(plan))
    }
}

/// A region that is being unfolded.
#[derive(Clone, Copy)]
struct Scope {
    next: Option<OpId>,
    opener: Opener,
    inherited: Option<u16>,
    guard: Option<Branch>,
    /// No op of it runs in an earlier stage.
    earliest: u16,
}

#[derive(Clone, Copy)]
enum Opener {
    /// It is the region of the plan.
    None,
    Call(OpId),
    /// The step that chooses it, and which of the two it is.
    If(usize, usize),
}

struct Builder<'a> {
    module: &'a Module,
    stages: &'a Stages,
    plan: Plan,
    /// For each value, its latest instance.
    slots: FxHashMap<ValueId, Slot>,
    segment: usize,
}

impl Builder<'_> {
    fn build(
        mut self,
        region: RegionId,
        inherited: Option<u16>,
        exports: &[ValueId],
    ) -> Result<Plan, String> {
        const MOST_REPEATED_OPS: usize = Budget::UNFOLDING.left();
        let earliest = self.stages.of_region(region).inheriting(inherited).first().unwrap_or(0);
        let next = self.module.first_op(region);
        let mut scopes =
            vec![Scope { next, opener: Opener::None, inherited, guard: None, earliest }];
        let mut unfolded = 0;
        while let Some(scope) = scopes.pop() {
            let Some(op) = scope.next else { continue };
            unfolded += 1;
            if unfolded > self.stages.op_count + MOST_REPEATED_OPS {
                return Err(format!(
                    "cannot overlap this: its calls repeat more than {MOST_REPEATED_OPS} ops"
                ));
            }
            if self.module.kind(op).is_terminator() {
                scopes.extend(self.close(op, scope));
            } else {
                scopes.push(Scope { next: self.module.next_op(op), ..scope });
                scopes.extend(self.add(op, scope));
            }
        }
        let exports = exports.iter().map(|&value| (value, self.slot(value))).collect();
        let mut plan = Plan { exports, first_stage: earliest, ..self.plan };
        plan.steps.sort_by_key(|step| step.time);
        for (index, step) in plan.steps.iter().enumerate() {
            step.uses().for_each(|slot| plan.slots[slot].last_use = Some(index));
        }
        Ok(plan)
    }

    /// Adds the step for an op, or gives the scope that it unfolds into.
    fn add(&mut self, op: OpId, scope: Scope) -> Option<Scope> {
        let (module, kind) = (self.module, self.module.kind(op));
        let inherited = module.placement(op).stage.or(scope.inherited);
        let written = self.stages.inside(module, op);
        let inside = written.inheriting(inherited);
        if let (Some(callee), Some(_)) = (module.callee(op), written.range) {
            let body = module.body(callee);
            for (&argument, &operand) in module.arguments(body).iter().zip(module.operands(op)) {
                let slot = self.slot(operand);
                self.slots.insert(argument, slot);
            }
            let (next, opener) = (module.first_op(body), Opener::Call(op));
            return Some(Scope { next, opener, inherited, ..scope });
        }
        match (kind, inside.first()) {
            _ if inside.has_pipelined_loop => self.add_alone(op, BodyOrder::Stages(inherited)),
            (OpKind::Loop, _) if inside.has_several_stages() => {
                self.add_alone(op, BodyOrder::Cycles(inherited));
            }
            (OpKind::If, Some(first)) if written.range.is_some() => {
                return Some(self.add_choice(op, Scope { inherited, earliest: first, ..scope }));
            }
            (OpKind::Constant, _) => self.add_run(op, Some(scope.earliest), scope),
            _ if self.stages.is_optimizer_copy(module, op) => {
                let made = module.operands(op).iter().filter_map(|value| self.slots.get(value));
                let made = made.map(|&slot| self.plan.slots[slot].made);
                let stages = made.filter(|made| made.segment == self.segment).map(|it| it.stage);
                self.add_run(op, Some(stages.fold(scope.earliest, u16::max)), scope);
            }
            (_, first) => self.add_run(op, first.or(inherited), scope),
        }
        None
    }

    /// An op with no stage runs as soon as what it uses and follows has been made.
    fn add_run(&mut self, op: OpId, stage: Option<u16>, scope: Scope) {
        let inputs = self.inputs(self.module.inputs(op));
        let mut time = Time { segment: self.segment, stage: stage.unwrap_or(scope.earliest) };
        if stage.is_none() {
            let followed =
                self.module.after(op).iter().filter_map(|after| self.slots.get(&after.value));
            let awaited = inputs.iter().map(|(_, slot)| slot).chain(followed);
            time = awaited.map(|&slot| self.plan.slots[slot].made).fold(time, Time::max);
        }
        let (results, action) = (self.results(op, time), Action::Run(BodyOrder::Text));
        self.plan.steps.push(Step { op, time, guard: scope.guard, inputs, results, action });
    }

    /// Adds an op in a segment of its own. No unfolded `if` holds one.
    fn add_alone(&mut self, op: OpId, order: BodyOrder) {
        let time = Time { segment: self.segment + 1, stage: 0 };
        self.segment += 2;
        let (inputs, results) = (self.inputs(self.module.inputs(op)), self.results(op, time));
        let action = Action::Run(order);
        self.plan.steps.push(Step { op, time, guard: None, inputs, results, action });
    }

    /// Adds the step of an `if`, and gives the scope of its first branch.
    fn add_choice(&mut self, op: OpId, scope: Scope) -> Scope {
        let (step, first) = (self.plan.steps.len(), 2 * self.plan.steps.len());
        let inputs = self.inputs(self.module.operands(op).to_vec());
        self.plan.steps.push(Step {
            op,
            time: Time { segment: self.segment, stage: scope.earliest },
            guard: scope.guard,
            inputs,
            results: SmallVec::new(),
            action: Action::Choose { first, yields: Box::default() },
        });
        let next = self.module.first_op(self.module.regions(op)[0]);
        Scope { next, opener: Opener::If(step, 0), guard: Some(first), ..scope }
    }

    /// Ends a scope at its terminator. After the first branch of an `if`, gives the second.
    fn close(&mut self, terminator: OpId, scope: Scope) -> Option<Scope> {
        let module = self.module;
        let yielded: Vec<Slot> =
            module.operands(terminator).iter().map(|&value| self.slot(value)).collect();
        match scope.opener {
            Opener::None => {}
            Opener::Call(call) => {
                self.slots.extend(module.results(call).iter().copied().zip(yielded))
            }
            Opener::If(step, branch) => {
                let Step { op, time, action: Action::Choose { first, ref mut yields }, .. } =
                    self.plan.steps[step]
                else {
                    unreachable!("an `if` has this action")
                };
                yields[branch] = yielded;
                if branch == 0 {
                    let (next, opener) =
                        (module.first_op(module.regions(op)[1]), Opener::If(step, 1));
                    return Some(Scope { next, opener, guard: Some(first + 1), ..scope });
                }
                let made = |slot: &Slot| self.plan.slots[*slot].made;
                let pairs = yields[0].iter().zip(&yields[1]);
                let times: Vec<Time> = pairs.map(|(a, b)| time.max(made(a)).max(made(b))).collect();
                let results = module.results(op).iter().zip(times);
                self.plan.steps[step].results =
                    results.map(|(&result, made)| self.new_slot(result, made)).collect();
            }
        }
        None
    }

    fn inputs(&mut self, values: Vec<ValueId>) -> SmallVec<[(ValueId, Slot); 2]> {
        values.into_iter().map(|value| (value, self.slot(value))).collect()
    }

    fn results(&mut self, op: OpId, made: Time) -> SmallVec<[Slot; 1]> {
        self.module.results(op).iter().map(|&result| self.new_slot(result, made)).collect()
    }

    /// A value that has no slot yet is an import.
    fn slot(&mut self, value: ValueId) -> Slot {
        self.slots.get(&value).copied().unwrap_or_else(|| {
            let slot = self.new_slot(value, Time::default());
            self.plan.imports.insert(value, slot);
            slot
        })
    }

    fn new_slot(&mut self, value: ValueId, made: Time) -> Slot {
        self.slots.insert(value, self.plan.slots.len());
        self.plan.slots.push(SlotInfo { value, made, last_use: None });
        self.plan.slots.len() - 1
    }
}
