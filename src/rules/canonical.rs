//! One spelling for each meaning of an attribute, so that a rule need not list the others.

use super::functions::as_float;
use crate::dialect::rearranging::{ENDS, STARTS};
use crate::dialect::{Attr, AttrKind, AttrSpec, Dense, OpKind, resolve_axis, to_element};
use crate::tensor::{ElemType, Number, Type, write_element};

/// What a rule sees of a flag that is not set, or of another attribute that is left out and has no
/// default.
pub(super) const ABSENT: Attr = Attr::Bool(false);

/// The meaning of an attribute on an op whose first operand has the type `first`, if it has one.
pub(super) fn attribute(
    kind: OpKind,
    spec: &AttrSpec,
    written: Option<&Attr>,
    first: &Type,
) -> Option<Attr> {
    let value = written.cloned().or_else(|| spec.default_value(first.rank())).unwrap_or(ABSENT);
    let entries = || value.as_list()?.iter().map(Attr::as_int).collect::<Option<Vec<i64>>>();
    let axis = |axis| resolve_axis(axis, first.rank()).ok();
    let axes = || entries()?.into_iter().map(axis).collect::<Option<Vec<usize>>>();
    Some(match spec.kind {
        _ if value == ABSENT => ABSENT,
        AttrKind::Flag if value == Attr::Flag => Attr::Bool(true),
        AttrKind::Axis => Attr::Int(axis(value.as_int()?)? as i64),
        AttrKind::Permutation => Attr::sizes(&axes()?),
        AttrKind::Axes => {
            let mut axes = axes()?;
            axes.sort_unstable();
            Attr::sizes(&axes)
        }
        AttrKind::Float => {
            let elem = spec.held_as.unwrap_or(first.elem());
            number(elem, element(&value, elem)?)?
        }
        _ if kind == OpKind::Reshape => Attr::ints(with_inferred_size(entries()?, first)?),
        _ if kind == OpKind::Slice && [STARTS.name(), ENDS.name()].contains(&spec.name) => {
            let clamp = |(bound, &size): (i64, &usize)| {
                if bound < 0 { bound + size as i64 } else { bound }.clamp(0, size as i64)
            };
            let bounds = entries().filter(|bounds| bounds.len() == first.rank())?;
            Attr::ints(bounds.into_iter().zip(first.shape()).map(clamp))
        }
        _ => value,
    })
}

fn with_inferred_size(mut shape: Vec<i64>, operand: &Type) -> Option<Vec<i64>> {
    if let Some(inferred) = shape.iter().position(|&size| size == -1) {
        shape[inferred] = 1;
        let known = shape.iter().try_fold(1, |all: i64, &size| all.checked_mul(size))?;
        shape[inferred] = (operand.element_count() as i64).checked_div(known)?;
    }
    Some(shape)
}

/// The bits of a number as an element, if it fits.
pub(super) fn element(number: &Attr, elem: ElemType) -> Option<u64> {
    match *number {
        Attr::Bool(truth) => (elem == ElemType::I1).then_some(truth.into()),
        _ => as_float(number).and_then(|_| to_element(number, elem).ok()),
    }
}

/// A float reads as it is printed, so an `f32` of 0.1 equals a rule's `0.1`.
fn number(elem: ElemType, bits: u64) -> Option<Attr> {
    if !elem.is_float() {
        return i128::decode(elem, bits).try_into().ok().map(Attr::Int);
    }
    let mut text = String::new();
    write_element(&mut text, elem, bits);
    let printed = text.parse().ok().filter(|printed: &f64| printed.encode(elem) == bits);
    Some(Attr::Float(printed.unwrap_or_else(|| f64::decode(elem, bits))))
}

/// The number that all the elements of a constant equal, if they do.
pub(super) fn uniform_number(contents: &Dense) -> Option<Attr> {
    let bits = contents.is_splat().then(|| contents.stored().bits(0))?;
    number(contents.ty().elem(), bits)
}

/// The constant that a rule's `dense<...>` stands for, at some type.
pub(super) fn constant(value: &Attr, ty: &Type) -> Option<Dense> {
    match value {
        Attr::Dense(dense) => (dense.ty() == ty).then(|| dense.clone()),
        _ => Some(Dense::splat(ty.clone(), element(value, ty.elem())?)),
    }
}
