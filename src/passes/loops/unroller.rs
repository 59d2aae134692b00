//! Replaces loops by their iterations, for `unroll-loops` and `canonicalize`.

use super::value_placer::ValuePlacer;
use crate::analysis::Replacer;
use crate::ir::{
    Attr, Condition, Def, Dense, ElemType, Loop, Module, OpId, OpKind, Placement, Point, Tensor,
    ValueId,
};
use crate::passes::Context;
use crate::rewrite::{NewOp, Rewriter, ValueMap};

/// A loop copies what it carries. Where the module has writes, so does the unrolled code at first,
/// and [`Self::finish`] then drops each copy that no write can tell from its source.
pub(crate) struct Unroller {
    has_writes: bool,
    copies: Vec<OpId>,
    /// Found for the first loop, since most sweeps of `canonicalize` unroll none.
    placer: Option<ValuePlacer>,
}

impl Unroller {
    pub fn new(module: &Module) -> Self {
        Self { has_writes: module.has_writes(), copies: Vec::new(), placer: None }
    }

    /// Replaces a loop that runs exactly `trips` times, and gives the ops that stand in its place.
    /// Its scans must have that many rows, unless it never runs.
    pub fn unroll(
        &mut self,
        module: &mut Rewriter<'_>,
        context: &mut Context<'_>,
        parts: &Loop,
        trips: u64,
    ) -> Vec<OpId> {
        self.placer.get_or_insert_with(|| ValuePlacer::new(module, context));
        let before = module.previous_op(parts.op);
        for capture in &parts.captures {
            module.replace_uses(capture.argument, capture.outer);
        }
        let mut carried: Vec<ValueId> = parts.carried.iter().map(|each| each.initial).collect();
        let mut rows = vec![Vec::new(); parts.scans.len()];
        for index in 0..trips {
            let bindings = self.bind_arguments(module, parts, index, &carried);
            let map = self.iteration(module, parts, bindings, index + 1 == trips);
            let now = module.as_loop(parts.op).expect("the op is a loop");
            carried = now.carried.iter().map(|each| map.get(each.yielded)).collect();
            for (rows, scan) in rows.iter_mut().zip(&now.scans) {
                let row = NewOp::one_row(module, map.get(scan.yielded));
                rows.push(self.stand_in(module, parts.op, scan.result, row));
            }
        }
        let results = self.results(module, parts, carried, rows);
        let first = before.map_or_else(
            || module.first_op(module.region_of(parts.op)),
            |before| module.next_op(before),
        );
        let new_ops: Vec<OpId> = std::iter::successors(first, |&op| module.next_op(op))
            .take_while(|&op| op != parts.op)
            .collect();
        module.replace(parts.op, &new_ops, &results);
        new_ops
    }

    /// Puts one iteration before the loop. The last is the body itself, so that a nest of single
    /// trips is never copied.
    fn iteration(
        &mut self,
        module: &mut Rewriter<'_>,
        parts: &Loop,
        bindings: Vec<(ValueId, ValueId)>,
        is_last: bool,
    ) -> ValueMap {
        let mut map = ValueMap::default();
        if is_last {
            bindings.into_iter().for_each(|(argument, value)| module.replace_uses(argument, value));
            module.move_out(parts.body, parts.op);
        } else {
            bindings.into_iter().for_each(|(argument, value)| map.insert(argument, value));
            module.copy_out(parts.body, parts.op, &mut map);
            let placer = self.placer.as_mut().expect("`unroll` has made them");
            for (value, copy) in map.pairs() {
                let is_bound =
                    matches!(module.def(value), Def::Argument(region, _) if region == parts.body);
                if !is_bound {
                    placer.note_copy(value, copy);
                }
            }
        }
        map
    }

    /// What the loop's results become, given the last carried values and the rows of each scan.
    fn results(
        &mut self,
        module: &mut Rewriter<'_>,
        parts: &Loop,
        carried: Vec<ValueId>,
        rows: Vec<Vec<ValueId>>,
    ) -> Vec<ValueId> {
        let last = parts.carried.iter().zip(carried);
        let mut results: Vec<ValueId> =
            last.map(|(each, value)| self.copy(module, parts.op, each.result, value)).collect();
        for (scan, rows) in parts.scans.iter().zip(rows) {
            results.push(match rows[..] {
                [] => self.writable(
                    module,
                    parts.op,
                    scan.result,
                    NewOp::zeros(module.ty(scan.result)),
                ),
                [only] => only,
                _ => {
                    let stack = NewOp::new(OpKind::Concat, &rows).attr("axis", Attr::Int(0));
                    self.stand_in(module, parts.op, scan.result, stack)
                }
            });
        }
        results
    }

    /// What each of the body's arguments is in one iteration.
    fn bind_arguments(
        &mut self,
        module: &mut Rewriter<'_>,
        parts: &Loop,
        index: u64,
        carried: &[ValueId],
    ) -> Vec<(ValueId, ValueId)> {
        let mut bindings = Vec::new();
        if !module.is_unused(parts.index) {
            let number = Dense::new(Tensor::scalar(ElemType::I64, i128::from(index)));
            let constant = NewOp::constant(number).named(module.name(parts.index));
            bindings.push((parts.index, self.writable(module, parts.op, parts.index, constant)));
        }
        if let Some(Condition { argument, .. }) = parts.condition
            && !module.is_unused(argument)
        {
            let constant = NewOp::constant(Dense::splat(module.ty(argument).clone(), 1))
                .named(module.name(argument));
            bindings.push((argument, self.writable(module, parts.op, argument, constant)));
        }
        for (each, &value) in parts.carried.iter().zip(carried) {
            let copy = self.copy(module, parts.op, each.argument, value);
            if copy != value {
                let name = module.name(each.argument).to_owned();
                module.set_name(copy, &name);
            }
            bindings.push((each.argument, copy));
        }
        bindings
    }

    /// Inserts an op that stands in for `old`, which is an argument or a result of `holder`.
    fn stand_in(
        &self,
        module: &mut Rewriter<'_>,
        holder: OpId,
        old: ValueId,
        new: NewOp,
    ) -> ValueId {
        let placer = self.placer.as_ref().expect("`unroll` has made them");
        module.insert_value(Point::Before(holder), placer.place(module, new, holder, old))
    }

    fn writable(
        &mut self,
        module: &mut Rewriter<'_>,
        holder: OpId,
        old: ValueId,
        constant: NewOp,
    ) -> ValueId {
        let constant = constant.like(holder).placement(Placement::NONE);
        let value = module.insert_value(Point::Before(holder), constant);
        self.copy(module, holder, old, value)
    }

    fn copy(
        &mut self,
        module: &mut Rewriter<'_>,
        holder: OpId,
        old: ValueId,
        value: ValueId,
    ) -> ValueId {
        if !self.has_writes {
            return value;
        }
        let copy = NewOp::new(OpKind::Identity, &[value]).named(module.name(value));
        let copy = self.stand_in(module, holder, old, copy);
        self.copies.extend(module.producer(copy));
        copy
    }

    /// Drops each copy that no write can tell from its source.
    pub fn finish(self, module: &mut Rewriter<'_>, context: &mut Context<'_>) {
        if self.copies.is_empty() {
            return;
        }
        let mut replacer = Replacer::new(module, context.analysis(module));
        for copy in self.copies {
            let (source, result) = (module.operands(copy)[0], module.result(copy));
            if !module.is_erased(copy) && replacer.allow(module, result, source).is_ok() {
                module.pass_name_back(result, source);
                module.replace(copy, &[], &[source]);
            }
        }
    }
}
