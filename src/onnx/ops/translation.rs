//! Applies the table to one node, or to one op.

use super::builder::{Builder, Mark};
use super::emitter::{Emitter, Op, Wire};
use super::entry::{Entry, Export};
use super::node::Node;
use super::refusal::Outcome;
use super::table::{entry_for, schema_of};
use crate::ir::{ElemType, Module, OpId, ValueId};

/// Appends the ops that a node becomes, and gives its results. An export keeps the model's opset, so
/// a node whose ops would need a later one is kept.
pub(crate) fn import_node(
    entry: &Entry,
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
) -> Outcome<Vec<ValueId>> {
    let mark = build.mark();
    let results = entry.import(build, node)?;
    build.keeps_node |= entry.is_composed() && !can_export(build, mark, node.opset);
    Ok(results)
}

/// Whether an opset can express the ops since `mark`, which a trial export shows.
fn can_export(build: &Builder<'_, '_>, mark: Mark, opset: i64) -> bool {
    let (module, mut out) = (&**build.ir, Emitter::new(opset, schema_of));
    out.is_imported = true;
    let mut ops = build.ops_since(mark).flat_map(|op| {
        module.regions(op).iter().flat_map(|&region| module.walk(region)).chain([op])
    });
    ops.all(|op| {
        let wires = module.operands(op).iter().map(|&x| Wire::new("x", module.ty(x).elem()));
        export_op(&mut out, module, op, &wires.collect::<Vec<_>>()).is_none_or(|it| it.is_ok())
    }) && out.shortfall.is_none()
}

/// Appends the nodes of an op, if it is in the table, and gives a wire for each result. The error
/// says why ONNX cannot express it.
pub(crate) fn export_op(
    out: &mut Emitter,
    module: &Module,
    op: OpId,
    operands: &[Wire],
) -> Option<Result<Vec<Wire>, String>> {
    let entry = entry_for(module.kind(op))?;
    let ((kind, rule), typed) = (entry.export?, module.typed(op));
    if typed.operands.iter().chain(&typed.results).any(|ty| ty.elem() == ElemType::BF16) {
        out.need(13, "bf16");
    }
    if typed.results.iter().all(|ty| ty.element_count() == 0) {
        // Runtimes disagree on ops with empty results, and ONNX spells some of them differently.
        return Some(Ok(typed.results.iter().map(|ty| out.filled(ty, 0)).collect()));
    }
    let (attrs, inputs) = (module.attrs(op), &operands.iter().collect::<Vec<_>>());
    let (op_type, types, result) = (entry.op_type, &typed.operands, typed.result());
    let op = Op { kind, op_type, attrs, inputs, types, result };
    Some(match rule {
        Export::One(rule) => rule(out, &op).map(|wire| vec![wire]),
        Export::Several(rule) => rule(out, &op),
    })
}
