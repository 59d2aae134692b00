//! Matrix products, softmax and the reductions.

use super::builder::Builder;
use super::composer::{Composer, Term};
use super::elementwise::scale;
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::{Node, flag_if, resolve_axis};
use super::refusal::{Outcome, Refusal, invalid};
use crate::dialect::Inputs;
use crate::dialect::contracting::{AXES, AXIS, BACKWARD, EXCLUSIVE, KEEPDIMS};
use crate::ir::{Attr, Attrs, ElemType, OpKind, Tensor, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;

pub(super) fn export_matmul(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    reduced_nothing(out, op, OpKind::ReduceSum)
        .map_or_else(|| out.compute("MatMul", op.inputs, []), Ok)
}

pub(super) fn import_gemm(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let mut factors = [node.input(0)?, node.input(1)?];
    for (factor, flag) in factors.iter_mut().zip(["transA", "transB"]) {
        let rank = build.rank(*factor);
        if node.flag(flag)? && rank >= 2 {
            let mut perm: Vec<usize> = (0..rank).collect();
            perm.swap(rank - 2, rank - 1);
            *factor =
                build.op_with(OpKind::Transpose, &[*factor], [("perm", Attr::sizes(&perm))])?;
        }
    }
    let product = build.op(OpKind::Matmul, &factors)?;
    let product = scale(build, product, node.float("alpha")?.unwrap_or(1.0))?;
    let beta = node.float("beta")?.unwrap_or(1.0);
    let Some(bias) = node.optional_input(2).filter(|_| beta != 0.0) else { return Ok(product) };
    let bias = scale(build, bias, beta)?;
    build.op(OpKind::Add, &[product, bias])
}

/// Applies a function along the node's axis. Before opset 13, all the axes from `axis` on count as one.
pub(super) fn along_rows<'c>(
    node: Composer<'c>,
    function: impl FnOnce(Term<'c>, usize) -> Term<'c>,
) -> Outcome<Term<'c>> {
    let (x, flattens) = (node.operand(0), node.opset < 13);
    let (ty, axis) = (x.ty(), node.axis(x.rank(), if flattens { 1 } else { -1 })?);
    let (rows, size, inner) = ty.around_axis(axis);
    if !flattens || inner == 1 {
        return Ok(function(x, axis));
    }
    Ok(function(x.reshape(&[rows, size * inner]), 1).reshape(ty.shape()))
}

pub(super) fn import_softmax(node: Composer<'_>, kind: OpKind) -> Outcome<Term<'_>> {
    along_rows(node, |x, axis| node.op(kind, &[x], [("axis", Attr::Int(axis as i64))]))
}

pub(super) fn export_softmax(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let axis = op.get(AXIS);
    if op.result.around_axis(axis).2 > 1 {
        out.need(13, "a softmax along an inner axis");
    }
    out.compute(op.op_type, op.inputs, [Attribute::axis(axis)])
}

/// The opset from which `axes` is an input, and no attribute.
fn axes_input_since(op_type: &str) -> i64 {
    if op_type == "ReduceSum" { 13 } else { 18 }
}

/// The axes as the node lists them, or `None` for all.
pub(super) fn listed_axes(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Option<Vec<i64>>> {
    let since = axes_input_since(&node.proto.op_type);
    let axes = node.list(build, "axes", (since, 1))?.unwrap_or_default();
    Ok((!axes.is_empty() || node.flag("noop_with_empty_axes")?).then_some(axes))
}

pub(super) fn import(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    kind: OpKind,
) -> Outcome<ValueId> {
    let x = node.input(0)?;
    // The mean of no elements is NaN here, and 0 in ONNX Runtime.
    build.keeps_node |= kind == OpKind::ReduceMean && build.ty(x).element_count() == 0;
    let axes = listed_axes(build, node)?;
    node.require_rank_if(
        build,
        axes.as_ref().is_none_or(|axes| axes.iter().any(|&axis| axis < 0)),
    )?;
    let axes = axes.map(|axes| ("axes", Attr::ints(axes)));
    let keepdims = (node.int("keepdims")? != Some(0)).then_some(("keepdims", Attr::Flag));
    build.op_with(kind, &[x], axes.into_iter().chain(keepdims))
}

pub(super) fn export(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let axes = signed(&op.get(AXES));
    let keepdims = Attribute::int("keepdims", op.get(KEEPDIMS).into());
    if let Some(constant) = reduced_nothing(out, op, op.kind) {
        Ok(constant)
    } else if axes.is_empty() {
        Ok(op.x().clone())
    } else if out.opset < axes_input_since(op.op_type) {
        out.compute(op.op_type, &[op.x()], [Attribute::ints("axes", axes), keepdims])
    } else {
        let axes = out.ints(&axes);
        out.compute(op.op_type, &[op.x(), &axes], [keepdims])
    }
}

/// If `op` reduces an empty tensor, on which runtimes disagree, its result as a constant.
pub(super) fn reduced_nothing(out: &mut Emitter, op: &Op<'_>, reduction: OpKind) -> Option<Wire> {
    if op.types[0].element_count() > 0 {
        return None;
    }
    let elem = op.result.elem();
    let nothing = Tensor::zeros(Type::new(elem, &[0]).ok()?);
    let inputs = Inputs { operands: &[&nothing], attrs: &Attrs::new() };
    let neutral = reduction.def().run(&inputs, &Type::scalar(elem))?.ok()?;
    Some(out.filled(op.result, neutral.bits(0)))
}

pub(super) fn import_cumulative(node: Composer<'_>, kind: OpKind) -> Outcome<Term<'_>> {
    let [x, axis] = node.operands();
    let flags = [("exclusive", node.flag("exclusive")?), ("reverse", node.flag("reverse")?)];
    let along = |axis: usize| {
        let flags = flags.iter().filter_map(|&(name, is_set)| flag_if(name, is_set));
        node.op(kind, &[x], flags.chain([("axis", Attr::Int(axis as i64))]))
    };
    match node.known_list("axis", (0, 1)).as_ref().map(Option::as_deref) {
        Ok(Some(&[axis])) => Ok(along(resolve_axis(axis, x.rank())?)),
        Err(Refusal::NoEquivalent(_)) => {
            // Attributes are static, so a run chooses among the results along every axis.
            node.keep();
            let results: Vec<Term<'_>> =
                (0..x.rank()).map(|axis| along(axis).unsqueeze(0)).collect();
            Ok(node.concat(&results, 0).gather(0, axis.reshape(&[])))
        }
        _ => invalid("`axis` must be one integer"),
    }
}

pub(super) fn export_cumulative(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.x().elem == ElemType::F16 {
        out.need(14, format_args!("{} on f16", op.op_type));
    }
    let axis = out.scalar(ElemType::I64, op.get(AXIS) as i128);
    let flags = [EXCLUSIVE, BACKWARD].into_iter().map(|flag| (flag.name(), op.get(flag)));
    let flags = flags.filter(|&(_, is_set)| is_set).map(|(name, _)| Attribute::int(name, 1));
    out.compute(op.op_type, &[op.x(), &axis], flags)
}
