//! Padding. The modes that repeat entries become a `gather`.

use super::builder::Builder;
use super::elementwise::float_for;
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::{Node, resolve_axes};
use super::refusal::{Outcome, invalid, required};
use crate::dialect::rearranging::{HIGH, LOW, VALUE};
use crate::ir::{Attr, Dense, ElemType, OpKind, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::tensor::Number;

pub(super) fn import_pad(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, pads) = (node.input(0)?, required("pads", node.list(build, "pads", (11, 1))?)?);
    let rank = build.rank(x);
    let axes = node.list(build, "axes", (18, 3))?.unwrap_or_else(|| (0..rank as i64).collect());
    if pads.len() != 2 * axes.len() {
        return invalid("`pads` needs two entries for each axis");
    }
    let (mut low, mut high) = (vec![0; rank], vec![0; rank]);
    for (index, axis) in resolve_axes(&axes, rank)?.into_iter().enumerate() {
        (low[axis], high[axis]) = (pads[index], pads[axes.len() + index]);
    }
    let source: fn(i64, i64) -> i64 = match node.string("mode")?.unwrap_or(b"constant") {
        b"constant" => return pad_with_constant(build, node, low, high),
        b"edge" => |at, size| at.clamp(0, size - 1),
        b"wrap" => i64::rem_euclid,
        b"reflect" => |at, size| {
            let (last, at) = (size - 1, at.rem_euclid((2 * (size - 1)).max(1)));
            last - (at - last).abs()
        },
        _ => return invalid("its `mode` is unknown"),
    };
    (0..rank).filter(|&axis| (low[axis], high[axis]) != (0, 0)).try_fold(x, |x, axis| {
        // A negative amount removes entries first, and they are not repeated.
        let (size, low, high) = (build.ty(x).shape()[axis] as i64, low[axis], high[axis]);
        let kept = (size + low.min(0)).saturating_add(high.min(0));
        if kept <= 0 {
            return invalid(format!("axis {axis} has no entry to repeat"));
        }
        let length = kept.saturating_add(low.max(0)).saturating_add(high.max(0)) as usize;
        let entry = |at| i128::from(source(at as i64 - low.max(0), kept) - low.min(0));
        let indices = build.generate(ElemType::I64, length, entry)?;
        build.op_with(OpKind::Gather, &[x, indices], [("axis", Attr::Int(axis as i64))])
    })
}

fn pad_with_constant(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    low: Vec<i64>,
    high: Vec<i64>,
) -> Outcome<ValueId> {
    let (x, amounts) = (node.input(0)?, [("low", Attr::ints(low)), ("high", Attr::ints(high))]);
    let elem = build.elem(x);
    let as_attr = |filler| match elem.is_float() {
        true => Some(float_for(elem, build.known_number(filler)?)),
        false => Some(Attr::Int(build.known_number::<i128>(filler)?.try_into().ok()?)),
    };
    let value = match node.optional_input(2).map(|filler| (filler, as_attr(filler))) {
        None => node.float("value")?.map(|value| float_for(elem, value.into())),
        Some((_, value @ Some(_))) => value,
        Some((filler, None)) => {
            let everywhere = Dense::splat(Type::new(ElemType::I1, build.ty(x).shape())?, 1);
            let everywhere = build.dense(everywhere)?;
            let is_inside = build.op_with(OpKind::Pad, &[everywhere], amounts.clone())?;
            let padded = build.op_with(OpKind::Pad, &[x], amounts)?;
            let filler = build.convert(filler, &Type::scalar(elem))?;
            return build.op(OpKind::Select, &[is_inside, padded, filler]);
        }
    };
    build.op_with(OpKind::Pad, &[x], amounts.into_iter().chain(value.map(|value| ("value", value))))
}

pub(super) fn export_pad(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let filler = op.get(VALUE);
    if op.types[0].element_count() == 0 {
        return Ok(out.filled(op.result, filler));
    }
    let pads = [op.get(LOW), op.get(HIGH)].concat();
    pad(out, op.x(), &pads, filler)
}

/// `pads` has the low amounts and then the high ones, and `filler` is an element's bits.
pub(super) fn pad(out: &mut Emitter, x: &Wire, pads: &[i64], filler: u64) -> Emitted {
    if pads.iter().all(|&amount| amount == 0) {
        return Ok(x.clone());
    }
    let value = f64::decode(x.elem, filler);
    if out.opset < 11 && (f64::from(value as f32) == value || value.is_nan()) {
        let attributes =
            [Attribute::ints("pads", pads.to_vec()), Attribute::float("value", value as f32)];
        return out.compute("Pad", &[x], attributes);
    }
    out.need(11, "padding with this value");
    let (pads, filler) = (out.ints(pads), out.filled(&Type::scalar(x.elem), filler));
    out.compute("Pad", &[x, &pads, &filler], [])
}
