//! Finds the elements of every value, in one walk of each function, callees first.

use smallvec::SmallVec;

use super::CallAccesses;
use super::roots::{Origin, RootInfo};
use crate::analysis::AliasAnalysis;
use crate::base::{Budget, Id, Table};
use crate::dialect::View;
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId, Storage, ValueId};
use crate::views::{Elements, Root};

pub(super) struct Inference<'m> {
    pub module: &'m Module,
    pub analysis: AliasAnalysis,
    /// What each function that is called does to its arguments.
    pub summaries: Table<FuncId, CallAccesses>,
    /// The pieces that any value may have, and those that all share beyond that. These keep memory
    /// linear however intricate the views are.
    own_pieces: Budget,
    spare_pieces: Budget,
    /// Counted only if some view is very wide.
    use_counts: Option<Table<ValueId, usize>>,
}

impl AliasAnalysis {
    /// Analyses a verified module, in time near-linear in its size.
    pub fn new(module: &Module) -> Self {
        Self::within(module, Budget::FEW_PIECES, Budget::ALL_PIECES.for_ops(module.value_count()))
    }

    pub(crate) fn within(module: &Module, own_pieces: Budget, spare_pieces: Budget) -> Self {
        let mut inference = Inference {
            module,
            analysis: Self::default(),
            summaries: Table::default(),
            own_pieces,
            spare_pieces,
            use_counts: None,
        };
        let mut is_called = Table::<FuncId, bool>::default();
        for op in module.live_ops() {
            if let Some(callee) = module.callee(op) {
                is_called[callee] = true;
            }
        }
        let callees_first = module.call_order().callees_first;
        for &function in &callees_first {
            inference.function(function, is_called[function]);
        }
        inference.analysis.callees_first = callees_first;
        inference.analysis.pass_arguments_down(module);
        inference.analysis
    }
}

impl Inference<'_> {
    fn function(&mut self, function: FuncId, is_called: bool) {
        let (module, body) = (self.module, self.module.body(function));
        let has_caller = is_called || module.is_private(function);
        for &argument in module.arguments(body) {
            let flags = module.argument_attrs(argument);
            let origin = match (flags.has("optimizer"), flags.has("variable")) {
                (true, _) => Origin::Optimizer,
                (_, true) => Origin::Variable,
                _ if has_caller => Origin::Parameter,
                _ => Origin::Input,
            };
            let len = module.ty(argument).element_count();
            let info = RootInfo::new(origin, argument, len, self.analysis.positions.next() - 1);
            let outlives_function = has_caller || origin == Origin::Variable;
            let elements =
                self.analysis.roots.add(RootInfo { is_argument: true, outlives_function, ..info });
            self.analysis.elements[argument] = Some(elements);
        }
        self.region(function, body);
        if is_called {
            self.summaries[function] = self.summarize(function);
        }
    }

    fn region(&mut self, function: FuncId, region: RegionId) {
        let module = self.module;
        for op in module.ops(region) {
            self.analysis.positions.open(op);
            match (module.kind(op), module.storage(op)) {
                (OpKind::Call, _) => {
                    self.analysis.calls_in[function].push(op);
                    self.call(op);
                }
                (OpKind::Loop, _) => self.loop_op(function, op),
                (OpKind::If, _) => self.branch(function, op),
                (_, Storage::View) => {
                    let view = view_of(module, op, |value| self.analysis.elements(value).clone());
                    self.define(module.result(op), view);
                }
                (_, Storage::InPlace(target)) => {
                    self.share(module.result(op), module.operands(op)[usize::from(target)]);
                }
                (OpKind::Slice, Storage::Fresh) => {
                    let copied = view_of(module, op, |value| self.analysis.elements(value).clone());
                    self.analysis.sliced[op] = Some(self.within_budget(copied, None));
                    self.allocate(module.results(op), Origin::Fresh, op);
                }
                (OpKind::Constant, _) => self.allocate(module.results(op), Origin::Constant, op),
                (_, Storage::Fresh) => self.allocate(module.results(op), Origin::Fresh, op),
            }
        }
    }

    fn loop_op(&mut self, function: FuncId, op: OpId) {
        let Some(parts) = self.module.as_loop(op) else { return };
        self.allocate(&[parts.index], Origin::LoopControl, op);
        let condition = parts.condition.map(|condition| condition.argument);
        self.allocate(condition.as_slice(), Origin::LoopControl, op);
        parts
            .carried
            .iter()
            .for_each(|carried| self.allocate(&[carried.argument], Origin::Fresh, op));
        parts.captures.iter().for_each(|capture| self.share(capture.argument, capture.outer));
        self.region(function, parts.body);
        self.analysis.positions.close(op);
        self.allocate(self.module.results(op), Origin::Fresh, op);
    }

    fn branch(&mut self, function: FuncId, op: OpId) {
        let module = self.module;
        module.regions(op).iter().for_each(|&region| self.region(function, region));
        self.analysis.positions.close(op);
        for (index, &result) in module.results(op).iter().enumerate() {
            let yielded =
                |&region: &RegionId| self.analysis.elements(module.yielded(region)[index]).clone();
            let options: SmallVec<[Elements; 2]> = module.regions(op).iter().map(yielded).collect();
            self.define(result, Elements::either(&options));
        }
    }

    fn allocate(&mut self, values: &[ValueId], origin: Origin, maker: OpId) {
        let born = self.analysis.positions.of(maker).first;
        for &value in values {
            let info = RootInfo::new(origin, value, self.module.ty(value).element_count(), born);
            self.analysis.elements[value] = Some(self.analysis.roots.add(info));
        }
    }

    fn share(&mut self, value: ValueId, with: ValueId) {
        let elements = self.analysis.elements(with).clone();
        // The pieces are kept only once, so just the cost of following them counts.
        let is_wide = !Budget::PIECES.covers(elements.piece_count());
        self.analysis.elements[value] =
            Some(if is_wide { self.within_budget(elements, Some(value)) } else { elements });
    }

    fn define(&mut self, value: ValueId, elements: Elements) {
        self.analysis.elements[value] = Some(self.within_budget(elements, Some(value)));
    }

    /// Each use of a view of very many roots has to visit them all, so `value` pays for each.
    pub fn within_budget(&mut self, elements: Elements, value: Option<ValueId>) -> Elements {
        let mut cost = elements.piece_count().saturating_sub(self.own_pieces.left());
        if let Some(value) = value.filter(|_| !Budget::PIECES.covers(elements.piece_count())) {
            cost *= 1 + self.use_counts.get_or_insert_with(|| use_counts(self.module))[value];
        }
        match self.spare_pieces.spend(cost) {
            Ok(()) => elements,
            Err(_) => self.analysis.roots.tangle(&elements.roots()),
        }
    }
}

fn use_counts(module: &Module) -> Table<ValueId, usize> {
    let mut counts = Table::default();
    module.walk_all().flat_map(|op| module.operands(op)).for_each(|&value| counts[value] += 1);
    counts
}

/// The elements that `op` shows if it is a view, given those of its operands.
pub(crate) fn view_of(
    module: &Module,
    op: OpId,
    mut elements: impl FnMut(ValueId) -> Elements,
) -> Elements {
    let operands = module.operands(op);
    let (from, to) = (module.ty(operands[0]).shape(), module.ty(module.result(op)).shape());
    let first = elements(operands[0]);
    match module.view(op).expect("the op can be a view") {
        View::Reshape => first,
        View::Transpose(perm) => first.transpose(from, &perm),
        View::Reverse(axes) => first.reverse(from, &axes),
        View::Expand => first.expand(from, to),
        View::Slice(slices) => first.slice(from, &slices),
        View::Concat(axis) => {
            let parts: Vec<Elements> = operands.iter().map(|&value| elements(value)).collect();
            let sizes = operands.iter().map(|&value| module.ty(value).shape()[axis]);
            Elements::concat(to, axis, &parts.iter().zip(sizes).collect::<Vec<_>>())
        }
    }
}

/// Whether some ops that could be views, such as transposes, leave elements in their first order.
/// Each is taken to rearrange what the one before gave, whatever its operands are.
///
/// # Panics
/// If one of them could not be a view.
pub fn restores_order(module: &Module, ops: &[OpId]) -> bool {
    let Some(&first) = ops.first() else { return true };
    let count = module.ty(module.operands(first)[0]).element_count();
    let source = Elements::whole(Root::from_index(0), count);
    let last = ops.iter().fold(source.clone(), |given, &op| view_of(module, op, |_| given.clone()));
    last.is_same_view(&source)
}
