//! Puts the body of a call, a branch or a loop in the op's place.

use crate::ir::{Attr, Dense, Module, OpId, OpKind, Placement, Point, RegionId, Type, ValueId};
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
