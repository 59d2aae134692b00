//! Which values are certain to be the same on every replica.
//!
//! One walk of each function, callees first, states what makes what differ: [`facts`] keeps those
//! claims and settles them, and [`contents`] follows writes through shared storage. Time is
//! near-linear, except that a module with writes is walked again at each level of nesting.

mod contents;
mod facts;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::contents::{Contents, Target};
use self::facts::{Fact, Facts};
use super::{AliasAnalysis, Analyses, Analysis};
use crate::base::Table;
use crate::dialect::Agreement;
use crate::ir::{
    Attr, Edit, FuncId, Loop, Module, OpId, OpKind, RegionId, Storage, Trips, ValueId,
};

/// Which values every replica is certain to hold the same contents of.
///
/// Answers hold through loops, branches, calls, writes and aliases, and on every run of the
/// program, not just the first. Inside a loop or a branch that only some replicas run, they are
/// about those replicas. Build it again after changing the module.
#[derive(Default, Debug)]
pub struct ReplicaEquality {
    differs: Table<ValueId, bool>,
    /// By [`Module::operand_slots`].
    operand_differs: Vec<bool>,
}

impl Analysis for ReplicaEquality {
    const SPOILED_BY: &[Edit] = &[Edit::Structure];

    fn build(module: &Module, analyses: &mut Analyses) -> Self {
        if module.replicas() == 1 {
            return Self::default();
        }
        let aliases = module.has_writes().then(|| analyses.get::<AliasAnalysis>(module));
        let mut walk = Walk {
            module,
            facts: Facts::new(),
            contents: Contents::new(aliases.as_deref()),
            defined: Table::default(),
            read: Vec::new(),
            summaries: Table::default(),
            streams: FxHashMap::default(),
        };
        module.call_order().callees_first.into_iter().for_each(|function| walk.function(function));
        let holds = walk.facts.settle();
        let mut differs = Table::default();
        module.value_ids().for_each(|value| differs[value] = holds[walk.defined[value]]);
        Self { differs, operand_differs: walk.read.iter().map(|&fact| holds[fact]).collect() }
    }
}

impl ReplicaEquality {
    /// Analyses a verified module, in time near-linear in its size.
    pub fn new(module: &Module) -> Self {
        Self::build(module, &mut Analyses::default())
    }

    /// Whether `value` is equal when it is defined. A later write may change that.
    pub fn is_equal(&self, value: ValueId) -> bool {
        !self.differs[value]
    }

    /// Whether an operand of `op` is equal when `op` starts to run.
    ///
    /// # Panics
    /// If `op` has no operand with that index.
    pub fn is_operand_equal(&self, module: &Module, op: OpId, index: usize) -> bool {
        let slot = module.operand_slots(op).nth(index).expect("the op has that operand");
        self.operand_differs.get(slot) != Some(&true)
    }
}

/// What may differ about a value that is passed by reference.
#[derive(Clone, Copy, Default)]
struct Passed {
    contents: Fact,
    /// Which elements it shows.
    choice: Fact,
}

/// All calls of a function share these.
#[derive(Default)]
struct Summary {
    arguments: Vec<Passed>,
    /// What the arguments hold when it returns.
    leaves: Vec<Fact>,
    results: Vec<Passed>,
    /// Whether only some replicas may make a call.
    is_called_unevenly: Fact,
}

/// Whether only some replicas may reach a region.
#[derive(Clone, Copy)]
struct Control {
    /// Because of the loops and branches around it.
    local: Fact,
    /// Because of those around a call of its function.
    of_callers: Fact,
}

struct Walk<'a> {
    module: &'a Module,
    facts: Facts,
    contents: Contents<'a>,
    defined: Table<ValueId, Fact>,
    /// By operand slot.
    read: Vec<Fact>,
    summaries: Table<FuncId, Summary>,
    /// Whether replicas may have taken different numbers of items from a stream.
    streams: FxHashMap<&'a Attr, Fact>,
}

impl Walk<'_> {
    fn define(&mut self, value: ValueId, Passed { contents, choice }: Passed) {
        self.defined[value] = contents;
        self.contents.define(value, contents, choice);
    }

    fn define_fresh(&mut self, value: ValueId, contents: Fact) {
        self.define(value, Passed { contents, choice: Fact::equal() });
    }

    fn now(&mut self, value: ValueId) -> Fact {
        self.contents.read(&mut self.facts, value)
    }

    fn pass(&mut self, value: ValueId) -> Passed {
        Passed { contents: self.now(value), choice: self.contents.choice(value) }
    }

    fn function(&mut self, function: FuncId) {
        let (module, body) = (self.module, self.module.body(function));
        let mut summary = Summary { is_called_unevenly: self.facts.open(), ..Summary::default() };
        for &argument in module.arguments(body) {
            let passed = Passed { contents: self.facts.open(), choice: self.facts.open() };
            if !module.is_private(function) && !module.starts_equal(argument) {
                self.facts.imply(Fact::differs(), passed.contents);
            }
            self.define(argument, passed);
            summary.arguments.push(passed);
        }
        let control = Control { local: Fact::equal(), of_callers: summary.is_called_unevenly };
        summary.results = self.region(body, control);
        for (&argument, passed) in module.arguments(body).iter().zip(&summary.arguments) {
            let left = self.now(argument);
            // The next run starts with what this one leaves.
            if module.argument_attrs(argument).has("variable") {
                self.facts.imply(left, passed.contents);
            }
            summary.leaves.push(left);
        }
        self.summaries[function] = summary;
    }

    /// Gives what the region yields.
    fn region(&mut self, region: RegionId, control: Control) -> Vec<Passed> {
        let module = self.module;
        for op in module.ops(region) {
            let operands = self.read_operands(op);
            if let Some(parts) = module.as_loop(op) {
                self.loop_op(&parts, control);
            } else if let Some(callee) = module.callee(op) {
                self.call(op, callee, control);
            } else if module.kind(op) == OpKind::If {
                self.branch(op, operands[0], control);
            } else {
                self.plain_op(op, &operands, control);
            }
        }
        module.yielded(region).iter().map(|&value| self.pass(value)).collect()
    }

    fn read_operands(&mut self, op: OpId) -> SmallVec<[Fact; 4]> {
        let (module, slots) = (self.module, self.module.operand_slots(op));
        let facts: SmallVec<_> = module.operands(op).iter().map(|&value| self.now(value)).collect();
        self.read.resize(self.read.len().max(slots.end), Fact::equal());
        self.read[slots].copy_from_slice(&facts);
        facts
    }

    fn plain_op(&mut self, op: OpId, operands: &[Fact], control: Control) {
        let module = self.module;
        if module.kind(op) == OpKind::IpuCopy {
            let copies = module.results(op).iter().zip(operands);
            return copies.for_each(|(&result, &operand)| self.define_fresh(result, operand));
        }
        let mut made =
            Passed { contents: self.computed(op, operands, control), ..Passed::default() };
        match module.storage(op) {
            Storage::Fresh => {}
            Storage::View => {
                let choices = module.operands(op).iter().map(|&value| self.contents.choice(value));
                made.choice = self.facts.any(choices);
            }
            Storage::InPlace(index) => {
                let target = self.contents.whole(module.operands(op)[usize::from(index)]);
                made.choice = self.contents.choice(target.value);
                made.contents = self.facts.either(made.contents, control.local);
                self.contents.write(&mut self.facts, target, made.contents);
            }
        }
        module.results(op).iter().for_each(|&result| self.define(result, made));
    }

    fn computed(&mut self, op: OpId, operands: &[Fact], control: Control) -> Fact {
        let mut is_out_of_step = Fact::differs();
        let gives_items = !self.module.results(op).is_empty();
        if let Some(stream) = self.module.stream(op).filter(|_| gives_items) {
            is_out_of_step = *self.streams.entry(stream).or_insert_with(|| self.facts.open());
            self.facts.imply(control.local, is_out_of_step);
            self.facts.imply(control.of_callers, is_out_of_step);
        }
        match self.module.agreement(op) {
            Agreement::Always => Fact::equal(),
            Agreement::IfOperandsAgree => self.facts.any(operands.iter().copied()),
            Agreement::IfStreamIsInStep => is_out_of_step,
            Agreement::Never => Fact::differs(),
        }
    }

    fn call(&mut self, call: OpId, callee: FuncId, control: Control) {
        let module = self.module;
        let summary = std::mem::take(&mut self.summaries[callee]);
        self.facts.imply(control.local, summary.is_called_unevenly);
        self.facts.imply(control.of_callers, summary.is_called_unevenly);
        for (&operand, argument) in module.operands(call).iter().zip(&summary.arguments) {
            let passed = self.pass(operand);
            self.facts.imply(passed.contents, argument.contents);
            self.facts.imply(passed.choice, argument.choice);
        }
        let targets = self.contents.targets(module, call);
        if !targets.is_empty() {
            let leaves: FxHashMap<_, _> =
                module.operands(call).iter().zip(&summary.leaves).collect();
            let left: Vec<Fact> = targets.iter().map(|target| *leaves[&target.value]).collect();
            self.write_all(&targets, &left, control.local);
        }
        for (&result, &returned) in module.results(call).iter().zip(&summary.results) {
            self.define(result, returned);
        }
        self.summaries[callee] = summary;
    }

    fn read_all(&mut self, targets: &[Target]) -> Vec<Fact> {
        targets.iter().map(|target| self.now(target.value)).collect()
    }

    fn write_all(&mut self, targets: &[Target], contents: &[Fact], condition: Fact) {
        for (target, &contents) in targets.iter().zip(contents) {
            let contents = self.facts.either(contents, condition);
            self.contents.write(&mut self.facts, target.clone(), contents);
        }
    }

    fn branch(&mut self, op: OpId, condition: Fact, control: Control) {
        let module = self.module;
        let inside = Control { local: self.facts.either(control.local, condition), ..control };
        let targets = self.contents.targets(module, op);
        let before = self.read_all(&targets);
        let mut after = vec![Fact::equal(); targets.len()];
        let either_side = Passed { contents: condition, choice: condition };
        let mut results = vec![either_side; module.results(op).len()];
        for &region in module.regions(op) {
            // Neither side sees the other's writes.
            self.write_all(&targets, &before, Fact::equal());
            for (result, yielded) in results.iter_mut().zip(self.region(region, inside)) {
                result.contents = self.facts.either(result.contents, yielded.contents);
                result.choice = self.facts.either(result.choice, yielded.choice);
            }
            for (after, left) in after.iter_mut().zip(self.read_all(&targets)) {
                *after = self.facts.either(*after, left);
            }
        }
        self.write_all(&targets, &after, condition);
        module.results(op).iter().zip(results).for_each(|(&value, made)| self.define(value, made));
    }

    /// A fact for what `value` holds now, and at the start of each later iteration.
    fn recurring(&mut self, value: ValueId) -> Fact {
        let (initial, recurring) = (self.now(value), self.facts.open());
        self.facts.imply(initial, recurring);
        recurring
    }

    fn loop_op(&mut self, parts: &Loop, control: Control) {
        let mut trips = match parts.trips {
            Trips::Value(count) => self.now(count),
            Trips::Literal(_) | Trips::Unbounded => Fact::equal(),
        };
        // Each fact that the end of the body feeds, with the value that does.
        let mut back_edges = Vec::new();
        let condition = parts.condition.map(|each| (each.initial, each.argument, each.yielded));
        let carried = parts.carried.iter().map(|each| (each.initial, each.argument, each.yielded));
        for (initial, argument, yielded) in condition.into_iter().chain(carried) {
            let recurring = self.recurring(initial);
            self.define_fresh(argument, recurring);
            back_edges.push((yielded, recurring));
        }
        if let Some(condition) = parts.condition {
            trips = self.facts.either(trips, self.defined[condition.argument]);
        }
        let targets = self.contents.targets(self.module, parts.op);
        let written: Vec<Fact> = targets.iter().map(|each| self.recurring(each.value)).collect();
        back_edges.extend(targets.iter().map(|each| each.value).zip(written.iter().copied()));
        self.write_all(&targets, &written, Fact::equal());
        for capture in &parts.captures {
            let passed = self.pass(capture.outer);
            self.define(capture.argument, passed);
        }

        let local = self.facts.either(control.local, trips);
        self.region(parts.body, Control { local, ..control });
        for (value, recurring) in back_edges {
            let left = self.now(value);
            self.facts.imply(left, recurring);
        }
        let mut results: Vec<Fact> =
            parts.carried.iter().map(|carried| self.defined[carried.argument]).collect();
        results.extend(parts.scans.iter().map(|scan| self.now(scan.yielded)));
        self.write_all(&targets, &written, trips);
        for (result, contents) in parts.results().into_iter().zip(results) {
            let contents = self.facts.either(contents, trips);
            self.define_fresh(result, contents);
        }
    }
}
