//! `ArgMax`, `ArgMin` and `TopK`.

use super::composer::{Composer, Term};
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::flag_if;
use super::refusal::{Outcome, invalid};
use crate::dialect::contracting::{AXIS, KEEPDIMS};
use crate::dialect::ordering::{K, LAST, SMALLEST};
use crate::ir::{Attr, ElemType, OpKind};
use crate::onnx::proto::Attribute;

/// The opset from which `k` is an input, and no attribute.
const K_INPUT_SINCE: i64 = 10;

pub(super) fn import_index(node: Composer<'_>, kind: OpKind) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    let attrs = [
        Some(("axis", Attr::Int(node.axis(x.rank(), 0)? as i64))),
        flag_if("keepdims", node.int("keepdims")? != Some(0)),
        flag_if("last", node.flag("select_last_index")?),
    ];
    Ok(node.op(kind, &[x], attrs.into_iter().flatten()))
}

pub(super) fn export_index(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let mut attributes =
        vec![Attribute::axis(op.get(AXIS)), Attribute::int("keepdims", op.get(KEEPDIMS).into())];
    if op.get(LAST) {
        out.need(12, "`last`");
        attributes.push(Attribute::int("select_last_index", 1));
    }
    out.compute(op.op_type, op.inputs, attributes)
}

pub(super) fn import_top_k(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    let x = node.operand(0);
    let k = match node.opset < K_INPUT_SINCE {
        true => node.int("k")?,
        false => node.size_at("K", 1)?.map(|k| k as i64),
    };
    let Some(k) = k else { return invalid("`k` is missing") };
    if node.int("sorted")? == Some(0) {
        // Any order is right then, and a runtime has its own.
        node.keep();
    }
    let attrs = [("k", Attr::Int(k)), ("axis", Attr::Int(node.axis(x.rank(), -1)? as i64))];
    let smallest = flag_if("smallest", node.int("largest")? == Some(0));
    node.op_results(OpKind::TopK, &[x], attrs.into_iter().chain(smallest))
}

pub(super) fn export_top_k(out: &mut Emitter, op: &Op<'_>) -> Result<Vec<Wire>, String> {
    let (mut inputs, mut attributes) =
        (out.widen("TopK", op.inputs)?, vec![Attribute::axis(op.get(AXIS))]);
    match out.opset < K_INPUT_SINCE {
        true => attributes.push(Attribute::int("k", op.get(K))),
        false => inputs.push(out.ints(&[op.get(K)])),
    }
    if op.get(SMALLEST) {
        out.need(11, "`smallest`");
        attributes.push(Attribute::int("largest", 0));
    }
    let (elems, inputs) = ([inputs[0].elem, ElemType::I64], inputs.iter().collect::<Vec<_>>());
    let [values, indices] = out.node_giving(elems, "TopK", &inputs, attributes);
    Ok(vec![out.cast(&values, op.x().elem), indices])
}
