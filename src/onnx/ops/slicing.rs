//! Slices, whose bounds may be known only at run time.
//!
//! ONNX clamps such bounds, so the length of `x[i : i + n]` depends on `i`. Unless `i` is a loop's
//! index that stays inside the axis, the length is assumed to be `n`, and the node is kept.

use super::builder::Builder;
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::{Node, resolve_axes};
use super::refusal::{Outcome, invalid, no_equivalent, required};
use crate::dialect::indexing::AXIS;
use crate::dialect::rearranging::AXES;
use crate::dialect::{VERIFIED, slices};
use crate::ir::{Attr, Def, Dense, ElemType, OpKind, Owner, Trips, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;

/// How many ops back a bound is followed.
const MAX_TRACE: usize = 12;

/// The ends that ONNX Runtime reads as "to the far end", also for a negative step.
const OPEN_ENDS: [i64; 2] = [i32::MAX as i64, i64::MAX];

pub(super) fn import_slice(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let list = |name, index| node.list(build, name, (10, index));
    let is_constant = |index| node.optional_input(index).is_none_or(|x| build.require(x).is_some());
    let bounds = match is_constant(1) && is_constant(2) {
        true => {
            Some([required("starts", list("starts", 1)?)?, required("ends", list("ends", 2)?)?])
        }
        false => None,
    };
    let lengths = match &bounds {
        Some(bounds) => bounds.each_ref().map(Vec::len),
        None => [node.input(1)?, node.input(2)?].map(|x| build.ty(x).element_count()),
    };
    let (x, count) = (node.input(0)?, lengths[0]);
    if count > build.rank(x) {
        return invalid("it has more starts than its input has axes");
    }
    let axes = list("axes", 3)?.unwrap_or_else(|| (0..count as i64).collect());
    let steps = list("steps", 4)?.unwrap_or_else(|| vec![1; count]);
    if [lengths[1], axes.len(), steps.len()] != [count; 3] || steps.contains(&0) {
        return invalid("it needs a start, an end and a step other than 0 for each axis");
    }
    let axes = resolve_axes(&axes, build.rank(x))?;
    match (bounds, &node.lowered_type) {
        (Some([starts, ends]), _) => {
            let cut = |at: usize| Cut {
                axis: axes[at],
                start: starts[at],
                end: ends[at],
                step: steps[at],
            };
            constant_slice(build, x, (0..count).map(cut))
        }
        (None, Some(ty)) if ty.rank() == build.rank(x) => (0..count).try_fold(x, |x, at| {
            let bounds = [element(build, node.input(1)?, at)?, element(build, node.input(2)?, at)?];
            checked_slice(build, x, axes[at], bounds, steps[at], ty.shape()[axes[at]])
        }),
        (None, _) => window(build, node, &axes, &steps),
    }
}

/// The bounds of one axis, as ONNX spells them.
struct Cut {
    axis: usize,
    start: i64,
    end: i64,
    step: i64,
}

fn constant_slice(
    build: &mut Builder<'_, '_>,
    mut x: ValueId,
    cuts: impl IntoIterator<Item = Cut>,
) -> Outcome<ValueId> {
    let sizes = signed(build.ty(x).shape());
    let (mut from, mut to, mut by) = (vec![0; sizes.len()], sizes.clone(), vec![1; sizes.len()]);
    let mut reversed = Vec::new();
    for Cut { axis, start, end, step } in cuts {
        let size = sizes[axis];
        let end = if step < 0 && OPEN_ENDS.contains(&end) { i64::MIN } else { end };
        let [start, end] = [start, end].map(|at| if at < 0 { at + size } else { at });
        by[axis] = step.saturating_abs();
        if step > 0 {
            (from[axis], to[axis]) = (start.clamp(0, size), end.clamp(0, size));
        } else if size > 0 {
            let last = size - 1;
            (from[axis], to[axis]) = (last - start.clamp(0, last), last - end.clamp(-1, last));
            reversed.push(axis);
        }
    }
    let has_steps = by.iter().any(|&step| step > 1);
    if !reversed.is_empty() {
        x = build.op_with(OpKind::Reverse, &[x], [("axes", Attr::sizes(&reversed))])?;
        if !has_steps && to == sizes && from.iter().all(|&start| start == 0) {
            return Ok(x);
        }
    }
    let bounds = [("starts", Attr::ints(from)), ("ends", Attr::ints(to))];
    build.op_with(
        OpKind::Slice,
        &[x],
        bounds.into_iter().chain(has_steps.then(|| ("steps", Attr::ints(by)))),
    )
}

/// A slice whose run-time bounds are a constant apart on each axis.
fn window(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    axes: &[usize],
    steps: &[i64],
) -> Outcome<ValueId> {
    let (x, starts, ends) = (node.input(0)?, node.input(1)?, node.input(2)?);
    let mut cuts = Vec::new();
    for (at, (&axis, &step)) in axes.iter().zip(steps).enumerate() {
        let (start, end) = (Bound::trace(build, starts, at), Bound::trace(build, ends, at));
        let (size, distance) = (build.ty(x).shape()[axis] as i128, end.offset - start.offset);
        let [start, end] = match start.base {
            base if base != end.base || base.is_some() && distance.abs() > size => {
                return no_equivalent("one of its bounds is not a constant");
            }
            None => [start.offset, end.offset],
            Some(_) if distance.signum() != step.signum().into() => [0, 0],
            Some(_)
                if (axes.len(), step) == (1, 1) && start.stays_within(build, size - distance) =>
            {
                let attrs =
                    [("axis", Attr::Int(axis as i64)), ("size", Attr::Int(distance as i64))];
                return build.op_with(OpKind::DynamicSlice, &[x, starts], attrs);
            }
            // Any cut of that length gives the type.
            Some(_) if step > 0 => [0, distance],
            Some(_) => [-1, distance - 1],
        };
        cuts.push(Cut { axis, start: start as i64, end: end as i64, step });
    }
    build.assume();
    constant_slice(build, x, cuts)
}

/// One element of a list of bounds, as an element of another value plus a constant.
#[derive(Clone, Copy)]
struct Bound {
    base: Option<(ValueId, usize)>,
    offset: i128,
}

impl Bound {
    fn trace(build: &Builder<'_, '_>, list: ValueId, position: usize) -> Self {
        let start = Self { base: Some((list, position)), offset: 0 };
        std::iter::successors(Some(start), |bound| bound.step_back(build))
            .take(MAX_TRACE)
            .last()
            .unwrap_or(start)
    }

    fn step_back(self, build: &Builder<'_, '_>) -> Option<Self> {
        let (value, mut position) = self.base?;
        if build.rank(value) > 1 {
            return None;
        }
        // An operand with one element is broadcast.
        let index = |x| position.min(build.ty(x).element_count().saturating_sub(1));
        let number = |x| Some(build.require(x).filter(|all| all.len() > 0)?.get::<i128>(index(x)));
        let moved = |base, amount| Some(Self { base, offset: self.offset.checked_add(amount)? });
        if let Some(constant) = build.known(value).and_then(|_| number(value)) {
            return moved(None, constant);
        }
        let op = build.ir.producer(value)?;
        match (build.ir.kind(op), build.ir.operands(op)) {
            (OpKind::Identity | OpKind::Reshape, &[x]) => moved(Some((x, position)), 0),
            (OpKind::Cast, &[x])
                if (build.elem(x), build.elem(value)) == (ElemType::I32, ElemType::I64) =>
            {
                moved(Some((x, position)), 0)
            }
            (OpKind::Sub, &[x, amount]) => moved(Some((x, index(x))), -number(amount)?),
            (OpKind::Add, &[a, b]) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(x, amount)| moved(Some((x, index(x))), number(amount)?)),
            (OpKind::Concat, parts) => parts.iter().find_map(|&part| {
                let Some(rest) = position.checked_sub(build.ty(part).element_count()) else {
                    return moved(Some((part, position)), 0);
                };
                position = rest;
                None
            }),
            _ => None,
        }
    }

    /// Whether it is certain to be from 0 to `most`: its base is a loop's index, or a multiple.
    fn stays_within(self, build: &Builder<'_, '_>, most: i128) -> bool {
        let highest = self.base.and_then(|(base, _)| {
            let Some(op) = build.ir.producer(base).filter(|&op| build.ir.kind(op) == OpKind::Mul)
            else {
                return last_index(build, base);
            };
            let &[a, b] = build.ir.operands(op) else { return None };
            [(a, b), (b, a)].into_iter().find_map(|(x, factor)| {
                let factor = build.known_number::<i128>(factor).filter(|&factor| factor >= 0)?;
                let index = Some(Self::trace(build, x, 0)).filter(|index| index.offset == 0)?;
                last_index(build, index.base?.0)?.checked_mul(factor)
            })
        });
        self.offset >= 0 && highest.is_some_and(|highest| highest <= most - self.offset)
    }
}

/// The last value of `value`, if it is the index of a loop with a literal count.
fn last_index(build: &Builder<'_, '_>, value: ValueId) -> Option<i128> {
    let Def::Argument(body, 0) = build.ir.def(value) else { return None };
    let Owner::Op(op) = build.ir.owner(body) else { return None };
    let Trips::Literal(count) = build.ir.trips(op) else { return None };
    Some(i128::from(count) - 1)
}

/// An element of a list, as an `i64` scalar.
fn element(build: &mut Builder<'_, '_>, list: ValueId, position: usize) -> Outcome<ValueId> {
    let position = build.scalar(ElemType::I64, position as i128)?;
    let element = build.op(OpKind::Gather, &[list, position])?;
    build.cast(element, ElemType::I64)
}

/// Slices one axis as ONNX does, and stops the run unless that gives `length` entries.
fn checked_slice(
    build: &mut Builder<'_, '_>,
    mut x: ValueId,
    axis: usize,
    [start, mut end]: [ValueId; 2],
    step: i64,
    length: usize,
) -> Outcome<ValueId> {
    let (size, stride) = (build.ty(x).shape()[axis] as i128, i128::from(step).abs());
    let with = |build: &mut Builder<'_, '_>, kind, x, number: i128| {
        let number = build.scalar(ElemType::I64, number.min(i64::MAX.into()))?;
        build.op(kind, &[x, number])
    };
    if step < 0 {
        x = build.op_with(OpKind::Reverse, &[x], [("axes", Attr::sizes(&[axis]))])?;
        for open in OPEN_ENDS {
            let is_open = with(build, OpKind::Equal, end, open.into())?;
            let far_end = build.scalar(ElemType::I64, i128::from(i64::MIN))?;
            end = build.op(OpKind::Select, &[is_open, far_end, end])?;
        }
    }
    // Counts a bound from the first entry in the direction of the step, and clamps it.
    let mut position = |bound, most| {
        let is_negative = with(build, OpKind::Less, bound, 0)?;
        let wrapped = with(build, OpKind::Add, bound, size)?;
        let mut at = build.op(OpKind::Select, &[is_negative, wrapped, bound])?;
        if step < 0 {
            at = with(build, OpKind::Max, at, -1)?;
            at = build.op(OpKind::Neg, &[at])?;
            at = with(build, OpKind::Add, at, size - 1)?;
        }
        let at = with(build, OpKind::Min, at, most)?;
        with(build, OpKind::Max, at, 0)
    };
    let (start, end) = (position(start, size - i128::from(step < 0))?, position(end, size)?);
    let span = ((length as i128 - 1) * stride + 1).max(0);
    let distance = build.op(OpKind::Sub, &[end, start])?;
    let distance = with(build, OpKind::Max, distance, 0)?;
    let is_short = with(build, OpKind::Less, distance, span)?;
    let is_long = with(build, OpKind::Greater, distance, length as i128 * stride)?;
    let is_wrong = build.op(OpKind::Or, &[is_short, is_long])?;
    // `dynamic_slice` fails by itself if the window runs off the end. Otherwise a start of -1 does it.
    let fits = with(build, OpKind::Less, start, size - span + 1)?;
    let is_wrong = build.op(OpKind::And, &[is_wrong, fits])?;
    let outside = build.scalar(ElemType::I64, -1)?;
    let start = build.op(OpKind::Select, &[is_wrong, outside, start])?;
    if span == 0 {
        // An op with an empty result is not run, so another has to fail.
        let probe = build.dense(Dense::splat(Type::new(ElemType::I1, &[size as usize + 1])?, 0))?;
        build.op_with(
            OpKind::DynamicSlice,
            &[probe, start],
            [("axis", Attr::Int(0)), ("size", Attr::Int(1))],
        )?;
    }
    let attrs = [("axis", Attr::Int(axis as i64)), ("size", Attr::Int(span.min(size + 1) as i64))];
    let covered = build.op_with(OpKind::DynamicSlice, &[x, start], attrs)?;
    constant_slice(
        build,
        covered,
        [Cut { axis, start: 0, end: i64::MAX, step: step.saturating_abs() }],
    )
}

pub(super) fn export_slice(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let shape = op.types[0].shape();
    let parts = slices(op.attrs, op.types[0]).expect(VERIFIED).into_iter().enumerate();
    let cuts = parts.filter(|&(axis, part)| part.count != shape[axis]).map(|(axis, part)| {
        let end = part.start + (part.count - 1) * part.step + 1;
        [part.start, end, axis, part.step].map(|number| number as i64)
    });
    cut(out, op.x(), &cuts.collect::<Vec<_>>())
}

pub(super) fn export_reverse(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let axes = signed(&op.get(AXES));
    if out.opset < 10 {
        // `Slice` has no steps yet.
        return axes.into_iter().try_fold(op.x().clone(), |x, axis| {
            let size = op.result.shape()[axis as usize];
            let (last, forwards) = (out.scalar(ElemType::I64, size as i128 - 1), out.iota(size));
            let backwards = out.compute("Sub", &[&last, &forwards], [])?;
            Ok(out.node("Gather", &[&x, &backwards], [Attribute::int("axis", axis)]))
        });
    }
    let cuts: Vec<_> = axes.into_iter().map(|axis| [-1, i64::MIN, axis, -1]).collect();
    cut(out, op.x(), &cuts)
}

/// Each cut is a start, an end, an axis and a step.
fn cut(out: &mut Emitter, x: &Wire, cuts: &[[i64; 4]]) -> Emitted {
    if cuts.is_empty() {
        return Ok(x.clone());
    }
    let lists = [0, 1, 2, 3].map(|field| cuts.iter().map(|cut| cut[field]).collect::<Vec<_>>());
    if out.opset < 10 && lists[3].iter().all(|&step| step == 1) {
        let named = ["starts", "ends", "axes"].into_iter().zip(lists);
        return Ok(out.node("Slice", &[x], named.map(|(name, list)| Attribute::ints(name, list))));
    }
    out.need(10, "a slice with steps");
    let [starts, ends, axes, steps] = lists.map(|list| out.ints(&list));
    Ok(out.node("Slice", &[x, &starts, &ends, &axes, &steps], []))
}

/// The start of a dynamic slice or update, as an `i64` scalar.
fn start(out: &mut Emitter, op: &Op<'_>) -> Wire {
    let start = out.cast(op.inputs[1], ElemType::I64);
    out.as_scalar(&start, op.types[1])
}

/// A `Gather`, since the shape of a `Slice` with such bounds would not be static.
pub(super) fn export_dynamic_slice(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let (start, offsets) = (start(out, op), out.iota(op.result.shape()[op.get(AXIS)]));
    let indices = out.compute("Add", &[&offsets, &start], [])?;
    Ok(out.node("Gather", &[op.inputs[0], &indices], [Attribute::axis(op.get(AXIS))]))
}

pub(super) fn export_dynamic_update(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let start = start(out, op);
    overwrite(out, (op.x(), op.types[0]), (op.inputs[2], op.types[2]), &start, op.get(AXIS))
}

/// Appends `part` to `x`, and gathers each entry from the one or the other. Unlike a scatter,
/// this works in every opset and imports as ops that can run.
pub(crate) fn overwrite(
    out: &mut Emitter,
    (x, x_type): (&Wire, &Type),
    (part, part_type): (&Wire, &Type),
    start: &Wire,
    axis: usize,
) -> Emitted {
    let [size, count] = [x_type, part_type].map(|ty| ty.shape()[axis]);
    let in_x = out.iota(size);
    let [before, count, size] =
        [-1, count as i128, size as i128].map(|n| out.scalar(ElemType::I64, n));
    let offset = out.compute("Sub", &[&in_x, start], [])?;
    let has_begun = out.compute("Greater", &[&offset, &before], [])?;
    let has_not_ended = out.compute("Less", &[&offset, &count], [])?;
    let is_replaced = out.compute("And", &[&has_begun, &has_not_ended], [])?;
    let in_part = out.compute("Add", &[&offset, &size], [])?;
    let indices = out.compute("Where", &[&is_replaced, &in_part, &in_x], [])?;
    let axis = Attribute::axis(axis);
    let both = out.node("Concat", &[x, part], [axis.clone()]);
    Ok(out.node("Gather", &[&both, &indices], [axis]))
}
