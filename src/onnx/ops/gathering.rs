//! The gathers and scatters that have an index for each element, or a tuple for each slice.

use super::composer::{Composer, Term};
use super::emitter::{Emitted, Emitter, Op};
use super::refusal::Outcome;
use crate::dialect::indexing::GATHER_AXIS;
use crate::dialect::scattering::{BATCH_DIMS, REDUCTION};
use crate::ir::{Attr, ElemType, OpKind};
use crate::onnx::proto::Attribute;

pub(super) fn import_gather_elements(node: Composer<'_>) -> Outcome<Term<'_>> {
    let [data, indices] = node.operands();
    Ok(data.gather_elements(node.axis(data.rank(), 0)?, indices))
}

pub(super) fn import_gather_nd(node: Composer<'_>) -> Outcome<Term<'_>> {
    let batch_dims = node.int("batch_dims")?.filter(|&count| count != 0);
    let attrs = batch_dims.map(|count| ("batch_dims", Attr::Int(count)));
    Ok(node.op(OpKind::GatherNd, &node.operands::<2>(), attrs))
}

pub(super) fn import_scatter(node: Composer<'_>, kind: OpKind) -> Outcome<Term<'_>> {
    let [data, indices, updates] = node.operands();
    let axis = (kind == OpKind::ScatterElements).then(|| node.axis(data.rank(), 0)).transpose()?;
    let scatter = |data, updates, reduction: &str| {
        let axis = axis.map(|axis| ("axis", Attr::Int(axis as i64)));
        let reduction = (reduction != "none").then(|| ("reduction", Attr::string(reduction)));
        node.op(kind, &[data, indices, updates], axis.into_iter().chain(reduction))
    };
    let reduction = node.word("reduction", &["none", "add", "mul", "max", "min", "mean"])?;
    if reduction != "mean" {
        return Ok(scatter(data, updates, reduction));
    }
    let wide = if data.elem().is_float() { ElemType::F64 } else { ElemType::I64 };
    let [ones, more_ones] = [data, updates].map(|x| node.filled(wide, &x.shape(), 1.0));
    let sum = scatter(data.cast(wide), updates.cast(wide), "add");
    let count = scatter(ones, more_ones, "add");
    // The mean of integers rounds down, where `div` rounds toward zero.
    let sum = if wide.is_float() { sum } else { sum - sum % count };
    Ok((sum / count).cast(data.elem()))
}

pub(super) fn export(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let has_tuples = matches!(op.kind, OpKind::GatherNd | OpKind::ScatterNd);
    let mut attributes =
        Vec::from_iter((!has_tuples).then(|| Attribute::axis(op.get(GATHER_AXIS))));
    if op.get(BATCH_DIMS) != 0 {
        out.need(12, "`batch_dims`");
        attributes.push(Attribute::int("batch_dims", op.get(BATCH_DIMS)));
    }
    if let reduction @ ("add" | "mul" | "max" | "min") = op.get(REDUCTION) {
        let since = if matches!(reduction, "add" | "mul") { 16 } else { 18 };
        out.need(since, format_args!("a scatter with `{reduction}`"));
        attributes.push(Attribute::string("reduction", reduction));
    }
    let stays_narrow = !has_tuples && op.inputs[1].elem == ElemType::I32;
    let indices = out.cast(op.inputs[1], if stays_narrow { ElemType::I32 } else { ElemType::I64 });
    let mut inputs = op.inputs.to_vec();
    inputs[1] = &indices;
    Ok(out.node(op.op_type, &inputs, attributes))
}
