//! Puts the body of a call, a branch or a loop in the op's place.

use crate::analysis::Effects;
use crate::ir::{
    Attr, Dense, ElemType, Loop, Module, OpId, OpKind, Placement, Point, RegionId, Tensor, Type,
    ValueId,
};
use crate::rewrite::{NewOp, Rewriter, ValueMap};

/// How many ops a pass may add by copying bodies.
pub(super) fn growth_budget(module: &Module) -> usize {
    const FOR_ANY_MODULE: usize = 1_000_000;
    FOR_ANY_MODULE + 8 * module.op_count()
}

/// Inserts copies of a region's ops before `holder`, and gives them.
pub(super) fn copy_out(
    module: &mut Rewriter<'_>,
    region: RegionId,
    holder: OpId,
    map: &mut ValueMap,
) -> Vec<OpId> {
    let ops = module.clone_ops(region, Point::Before(holder), map);
    inherit_placement(module, &ops, holder);
    ops
}

/// Moves a region's ops to before `holder`, and gives them.
pub(super) fn move_out(module: &mut Rewriter<'_>, region: RegionId, holder: OpId) -> Vec<OpId> {
    let ops: Vec<OpId> =
        module.ops(region).filter(|&op| !module.kind(op).is_terminator()).collect();
    ops.iter().for_each(|&op| module.move_op(op, Point::Before(holder)));
    inherit_placement(module, &ops, holder);
    ops
}

fn inherit_placement(module: &mut Rewriter<'_>, ops: &[OpId], holder: OpId) {
    let outer = module.placement(holder);
    ops.iter().for_each(|&op| place_within(module, op, outer));
}

/// Writes on an op what it has from `outer`. A constant with no IPU stays available everywhere.
pub(super) fn place_within(module: &mut Rewriter<'_>, op: OpId, outer: Placement) {
    let inherited = match module.kind(op) {
        OpKind::Constant if module.placement(op).ipu.is_none() => Placement::NONE,
        OpKind::IpuCopy => Placement { ipu: None, ..outer },
        _ => outer,
    };
    module.set_placement(op, module.placement(op).or(inherited));
}

pub(super) fn zeros(ty: &Type) -> NewOp {
    NewOp::constant(Dense::splat(ty.clone(), 0))
}

/// A reshape of `row` with a new first axis of size 1.
pub(super) fn as_one_row(module: &Module, row: ValueId) -> NewOp {
    let shape = [&[1], module.ty(row).shape()].concat();
    NewOp::new(OpKind::Reshape, &[row])
        .attr("shape", Attr::sizes(&shape))
        .named(format!("{}.row", module.name(row)))
}

/// Replaces loops by their iterations.
///
/// A loop copies what it carries. Where the module has writes, so does the unrolled code at first,
/// and [`Self::finish`] then drops each copy that no write can tell from its source.
pub(super) struct Unroller {
    has_writes: bool,
    copies: Vec<OpId>,
}

impl Unroller {
    pub fn new(module: &Module) -> Self {
        let has_writes = module.has_writes();
        Self { has_writes, copies: Vec::new() }
    }

    /// Replaces a loop that runs exactly `trips` times, and gives the ops that stand in its place.
    /// Its scans must have that many rows, unless it never runs.
    pub fn unroll(&mut self, module: &mut Rewriter<'_>, parts: &Loop, trips: u64) -> Vec<OpId> {
        let before = module.previous_op(parts.op);
        parts
            .captures
            .iter()
            .for_each(|capture| module.replace_uses(capture.argument, capture.outer));
        let mut carried: Vec<ValueId> =
            parts.carried.iter().map(|carried| carried.initial).collect();
        let mut rows = vec![Vec::new(); parts.scans.len()];
        for index in 0..trips {
            let bindings = self.bind_arguments(module, parts, index, &carried);
            let mut map = ValueMap::default();
            // The last iteration is the body itself, so that a nest of single trips is never
            // copied.
            if index + 1 == trips {
                bindings
                    .into_iter()
                    .for_each(|(argument, value)| module.replace_uses(argument, value));
                move_out(module, parts.body, parts.op);
            } else {
                bindings.into_iter().for_each(|(argument, value)| map.insert(argument, value));
                copy_out(module, parts.body, parts.op, &mut map);
            }
            let now = module.as_loop(parts.op).expect("the op is a loop");
            carried = now.carried.iter().map(|carried| map.get(carried.yielded)).collect();
            for (rows, scan) in rows.iter_mut().zip(&now.scans) {
                let row = as_one_row(module, map.get(scan.yielded)).like(parts.op);
                rows.push(module.insert_value(Point::Before(parts.op), row));
            }
        }
        let mut results: Vec<ValueId> =
            carried.into_iter().map(|value| self.copy(module, parts.op, value)).collect();
        for (scan, rows) in parts.scans.iter().zip(rows) {
            results.push(match rows[..] {
                [] => self.writable(module, parts.op, zeros(module.ty(scan.result))),
                [only] => only,
                _ => {
                    let stack = NewOp::new(OpKind::Concat, &rows).attr("axis", Attr::Int(0));
                    module.insert_value(Point::Before(parts.op), stack.like(parts.op))
                }
            });
        }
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
            bindings.push((parts.index, self.writable(module, parts.op, constant)));
        }
        if let Some(argument) = parts
            .condition
            .map(|condition| condition.argument)
            .filter(|&argument| !module.is_unused(argument))
        {
            let constant = NewOp::constant(Dense::splat(module.ty(argument).clone(), 1))
                .named(module.name(argument));
            bindings.push((argument, self.writable(module, parts.op, constant)));
        }
        for (each, &value) in parts.carried.iter().zip(carried) {
            let copy = self.copy(module, parts.op, value);
            if copy != value {
                let name = module.name(each.argument).to_owned();
                module.set_name(copy, &name);
            }
            bindings.push((each.argument, copy));
        }
        bindings
    }

    fn writable(&mut self, module: &mut Rewriter<'_>, holder: OpId, constant: NewOp) -> ValueId {
        let value = module
            .insert_value(Point::Before(holder), constant.like(holder).placement(Placement::NONE));
        self.copy(module, holder, value)
    }

    fn copy(&mut self, module: &mut Rewriter<'_>, holder: OpId, value: ValueId) -> ValueId {
        if !self.has_writes {
            return value;
        }
        let copy = NewOp::new(OpKind::Identity, &[value]).like(holder).named(module.name(value));
        let copy = module.insert(Point::Before(holder), copy);
        self.copies.push(copy);
        module.result(copy)
    }

    pub fn finish(self, module: &mut Rewriter<'_>) {
        if self.copies.is_empty() {
            return;
        }
        let mut effects = Effects::new(module);
        for copy in self.copies {
            let (source, result) = (module.operands(copy)[0], module.result(copy));
            if !module.is_erased(copy) && effects.give_way(module, result, source).is_ok() {
                module.pass_name_back(result, source);
                module.replace(copy, &[], &[source]);
            }
        }
    }
}
