//! Ops that find the largest or the smallest elements along an axis. NaN counts as the largest.

use std::cmp::Ordering;

use super::contracting::{AXIS, KEEPDIMS};
use super::{Attr, AttrDef, Cost, Elems, Inputs, OpDef, Part};
use crate::tensor::kernels::lanes;
use crate::tensor::{ElemType, Number, Shape, Tensor, Type, allocation};

pub(crate) const LAST: AttrDef<bool> = AttrDef::flag("last");
pub(crate) const K: AttrDef<i64> = AttrDef::int("k");
pub(crate) const SMALLEST: AttrDef<bool> = AttrDef::flag("smallest");

const fn index_of_extreme(name: &'static str, summary: &'static str) -> OpDef {
    OpDef::pure(name, &["x"], summary)
        .attrs(&[AXIS.spec, KEEPDIMS.spec, LAST.spec])
        .infer(|op| {
            let mut shape = Shape::from_slice(op.operand(0, Elems::Numbers)?.shape());
            let axis = op.get(AXIS)?;
            if shape.remove(axis) == 0 {
                return Err(Part::Operand(0).error(format!("axis {axis} has no entry to choose")));
            } else if op.get(KEEPDIMS)? {
                shape.insert(axis, 1);
            }
            Ok(Type::new(ElemType::I64, &shape)?)
        })
        .cost(|op| Cost::per_element(op.operands[0], 1))
}

pub(super) const ARGMAX: OpDef = index_of_extreme(
    "argmax",
    "The index of the largest element along `axis`, as `i64`. Of equal ones it is the first, or \
     the `last`. NaN is the largest.",
)
.evaluate(|op, out| find_extremes(op, out, false));

pub(super) const ARGMIN: OpDef =
    index_of_extreme("argmin", "The index of the smallest element, otherwise as `argmax`.")
        .evaluate(|op, out| find_extremes(op, out, true));

pub(super) const TOP_K: OpDef = OpDef::pure(
    "top_k",
    &["x"],
    "Two results: the `k` largest or `smallest` elements along `axis`, the most extreme first, and \
     their indices. Equal ones keep their order, and NaN is the largest.",
)
.attrs(&[K.spec, AXIS.spec, SMALLEST.spec])
.infer_several(|op| {
    let (x, axis, k) = (op.operand(0, Elems::Numbers)?, op.get(AXIS)?, op.get(K)?);
    let mut shape = Shape::from_slice(x.shape());
    let size = shape[axis];
    shape[axis] = usize::try_from(k)
        .ok()
        .filter(|&k| k <= size)
        .ok_or_else(|| K.error(format!("`k` is {k}, but axis {axis} has size {size}")))?;
    Ok(vec![Type::new(x.elem(), &shape)?, Type::new(ElemType::I64, &shape)?])
})
.evaluate_several(|op, outs| {
    let (x, axis, k) = (op.operands[0], op.get(AXIS), op.get(K) as usize);
    let (_, size, inner) = x.ty().around_axis(axis);
    let (order, mut offsets) =
        (extremes_first(x, op.get(SMALLEST)), allocation::with_capacity(size));
    for (from, to) in lanes(x.ty(), axis).zip(lanes(outs[0].ty(), axis)) {
        let order = |a: &usize, b: &usize| order(*a, *b).then(a.cmp(b));
        offsets.clear();
        offsets.extend(from);
        offsets.select_nth_unstable_by(k - 1, order);
        offsets[..k].sort_unstable_by(order);
        for (to, &from) in to.zip(&offsets) {
            outs[0].set_bits(to, x.bits(from));
            outs[1].set_bits(to, (from / inner % size) as u64);
        }
    }
})
.cost(|op| {
    let heap_depth = op.get(K).max(1).ilog2() as usize + 1;
    Cost::per_element(op.operands[0], heap_depth).heavy()
})
.resizes(|op, resize| op.attrs_with(K, Attr::Int(resize(op.get(K) as usize) as i64)));

/// Compares the elements at two offsets, so that the largest, or else the smallest, sorts first.
fn extremes_first(x: &Tensor, wants_smallest: bool) -> impl Fn(usize, usize) -> Ordering {
    fn compare<N: Number>(a: N, b: N) -> Ordering {
        let is_nan = |number: N| number.partial_cmp(&number).is_none();
        a.partial_cmp(&b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
    }
    move |a, b| {
        let (a, b) = if wants_smallest { (a, b) } else { (b, a) };
        match x.elem().is_float() {
            true => compare::<f64>(x.get(a), x.get(b)),
            false => compare::<i128>(x.get(a), x.get(b)),
        }
    }
}

fn find_extremes(op: &Inputs<'_>, out: &mut Tensor, wants_smallest: bool) {
    let (x, wants_last) = (op.operands[0], op.get(LAST));
    let order = extremes_first(x, wants_smallest);
    out.fill_bits(lanes(x.ty(), op.get(AXIS)).filter_map(|lane| {
        let order = |a: &(usize, usize), b: &(usize, usize)| order(a.1, b.1);
        let entries = lane.enumerate();
        let best = if wants_last { entries.rev().min_by(order) } else { entries.min_by(order) };
        best.map(|(index, _)| index as u64)
    }));
}
