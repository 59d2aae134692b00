//! What may influence each value of an entry and of the functions that it calls.
//!
//! It tells the search which inputs are worth changing, so it errs on the side of influence.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::interp::feed::{Input, Source};
use crate::ir::{FuncId, Module, OpId, OpKind, Storage, Trips, ValueId};

type Edges<T> = FxHashMap<ValueId, SmallVec<[T; 2]>>;

/// How one value comes from another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    /// The same storage and contents, as for a view or the argument of a call.
    Alias,
    /// Its elements, in other storage.
    Copy,
    Computed,
}

#[derive(Default)]
pub(super) struct Flow {
    /// The ops of the entry, and then those of each function that it reaches.
    pub ops: Vec<OpId>,
    /// The values that come from outside, in that order.
    pub inputs: Vec<(ValueId, Input)>,
    input_of: FxHashMap<ValueId, Input>,
    sources: Edges<(ValueId, Link)>,
    users: Edges<ValueId>,
    calls: FxHashMap<FuncId, Vec<OpId>>,
    /// The values that an input may influence.
    varying: FxHashSet<ValueId>,
}

impl Flow {
    pub fn new(module: &Module, entry: FuncId) -> Self {
        let mut flow = Self::default();
        for (index, &argument) in module.arguments(module.body(entry)).iter().enumerate() {
            flow.add_input(module, argument, Source::Argument(index));
        }
        let mut functions = vec![entry];
        while let Some(function) = functions.pop() {
            for op in module.walk(module.body(function)) {
                if let Some(callee) = module.callee(op) {
                    let calls = flow.calls.entry(callee).or_default();
                    functions.extend(calls.is_empty().then_some(callee));
                    calls.push(op);
                }
                flow.ops.push(op);
                flow.add_op(module, op);
            }
        }
        flow.add_writes(module);
        flow.varying = flow.downstream(flow.inputs.iter().map(|&(value, _)| value));
        flow
    }

    fn add_input(&mut self, module: &Module, value: ValueId, source: Source) {
        let input = (source, module.ty(value).elem());
        self.input_of.insert(value, input.clone());
        self.inputs.push((value, input));
    }

    fn link(&mut self, from: ValueId, to: ValueId, link: Link) {
        self.sources.entry(to).or_default().push((from, link));
        self.users.entry(from).or_default().push(to);
    }

    fn link_pairs(&mut self, from: &[ValueId], to: &[ValueId], link: Link) {
        from.iter().zip(to).for_each(|(&from, &to)| self.link(from, to, link));
    }

    fn add_op(&mut self, module: &Module, op: OpId) {
        let (kind, operands, results) = (module.kind(op), module.operands(op), module.results(op));
        if let Some(body) = module.callee(op).map(|callee| module.body(callee)) {
            self.link_pairs(operands, module.arguments(body), Link::Alias);
            return self.link_pairs(module.yielded(body), results, Link::Alias);
        }
        match kind {
            OpKind::Loop => return self.add_loop(module, op),
            OpKind::IpuCopy => return self.link_pairs(operands, results, Link::Copy),
            OpKind::If => {
                for &branch in module.regions(op) {
                    self.link_pairs(module.yielded(branch), results, Link::Alias);
                }
            }
            OpKind::Opaque => {
                for &result in results {
                    self.add_input(module, result, Source::of_opaque(module, op));
                }
            }
            _ => {}
        }
        let Some((&first, others)) = results.split_first() else { return };
        if let Some(stream) = module.stream(op) {
            self.add_input(module, first, Source::Stream(stream.clone()));
        }
        for (index, &operand) in operands.iter().enumerate() {
            let link = match kind {
                _ if module.storage(op) == Storage::View => Link::Alias,
                _ if kind.def().may_be_view => Link::Copy,
                OpKind::Gather | OpKind::DynamicSlice if index == 0 => Link::Copy,
                _ => Link::Computed,
            };
            self.link(operand, first, link);
        }
        // Through the first result, so that the links stay linear in number.
        others.iter().for_each(|&result| self.link(first, result, Link::Computed));
    }

    /// The loop's index stands for its number of trips.
    fn add_loop(&mut self, module: &Module, op: OpId) {
        let Some(parts) = module.as_loop(op) else { return };
        if let Trips::Value(trips) = parts.trips {
            self.link(trips, parts.index, Link::Computed);
        }
        if let Some(condition) = parts.condition {
            self.link(condition.initial, parts.index, Link::Computed);
            self.link(condition.yielded, parts.index, Link::Computed);
        }
        for carried in &parts.carried {
            self.link_pairs(
                &[carried.initial, carried.yielded],
                &[carried.argument; 2],
                Link::Copy,
            );
            self.link(carried.argument, carried.result, Link::Copy);
        }
        parts.captures.iter().for_each(|each| self.link(each.outer, each.argument, Link::Alias));
        parts.scans.iter().for_each(|scan| self.link(scan.yielded, scan.result, Link::Copy));
        module
            .results(op)
            .iter()
            .for_each(|&result| self.link(parts.index, result, Link::Computed));
    }

    /// A write also changes the values whose storage it goes to, if its branch or loop runs.
    fn add_writes(&mut self, module: &Module) {
        let target_of = |value| {
            let op = module.producer(value)?;
            let Storage::InPlace(index) = module.storage(op) else { return None };
            Some(module.operands(op)[usize::from(index)])
        };
        let results = self.ops.iter().filter_map(|&op| Some((op, *module.results(op).first()?)));
        let writes: Vec<_> = results.filter(|&(_, result)| target_of(result).is_some()).collect();
        let (mut pending, mut seen) = (Vec::new(), FxHashSet::default());
        for (op, result) in writes {
            if let Some(control) = module.parent(op).map(|parent| control_of(module, parent)) {
                self.link(control, result, Link::Computed);
            }
            pending.push(result);
        }
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                let aliases = self.linked(value).filter(|&(_, link)| link == Link::Alias);
                let owners: Vec<_> =
                    aliases.map(|(owner, _)| owner).chain(target_of(value)).collect();
                owners.iter().for_each(|&owner| self.link(value, owner, Link::Computed));
                pending.extend(owners);
            }
        }
    }

    fn linked(&self, value: ValueId) -> impl Iterator<Item = (ValueId, Link)> {
        self.sources.get(&value).into_iter().flatten().copied()
    }

    /// The values that it is made from.
    pub fn sources(&self, value: ValueId) -> impl Iterator<Item = ValueId> {
        self.linked(value).map(|(source, _)| source)
    }

    /// Those of its sources whose elements it holds unchanged.
    pub fn originals(&self, value: ValueId) -> impl Iterator<Item = ValueId> {
        self.linked(value).filter(|&(_, link)| link != Link::Computed).map(|(source, _)| source)
    }

    pub fn input_of(&self, value: ValueId) -> Option<&Input> {
        self.input_of.get(&value)
    }

    /// Whether an input may influence it.
    pub fn varies(&self, value: ValueId) -> bool {
        self.varying.contains(&value)
    }

    /// The controls of the loops and branches around an op, and around the calls that lead to it.
    pub fn guards(&self, module: &Module, op: OpId) -> Vec<ValueId> {
        let (mut guards, mut pending, mut seen) = (Vec::new(), vec![op], FxHashSet::default());
        while let Some(op) = pending.pop() {
            guards.extend(module.ancestors(op).skip(1).map(|owner| control_of(module, owner)));
            let function = module.function_of(module.region_of(op));
            if seen.insert(function) {
                pending.extend(self.calls.get(&function).into_iter().flatten());
            }
        }
        guards
    }

    /// Some values and all that may influence them, nearest first.
    pub fn upstream(&self, values: &[ValueId]) -> Vec<ValueId> {
        let mut seen = FxHashSet::default();
        let mut found: Vec<_> =
            values.iter().copied().filter(|&value| seen.insert(value)).collect();
        let mut next = 0;
        while let Some(&value) = found.get(next) {
            found.extend(self.sources(value).filter(|&source| seen.insert(source)));
            next += 1;
        }
        found
    }

    /// Some values and all that they may influence.
    pub fn downstream(&self, values: impl IntoIterator<Item = ValueId>) -> FxHashSet<ValueId> {
        let (mut pending, mut found) = (Vec::from_iter(values), FxHashSet::default());
        while let Some(value) = pending.pop() {
            if found.insert(value) {
                pending.extend(self.users.get(&value).into_iter().flatten());
            }
        }
        found
    }
}

/// The value that stands for whether and how often the regions of a loop or an `if` run.
pub(super) fn control_of(module: &Module, op: OpId) -> ValueId {
    let index = module.arguments(module.regions(op)[0]).first().copied();
    index.unwrap_or_else(|| module.operands(op)[0])
}
