//! Strategies that shrink tensors.
//!
//! Axes that must agree have the same size, so the main strategies change a size wherever it
//! appears: in the types that are written, and in the attributes that spell a shape. All other
//! types are then inferred again.

use super::strategy::Edit;
use crate::dialect::Results;
use crate::ir::{Attr, ConstantValue, Dense, Module, OpId, Tensor, Type, ValueId};
use crate::rewrite::Rewriter;
use crate::tensor::{Shape, Strided, kernels};

pub(super) const TO_ONE: Edit<usize> = shrink_to::<1>();
pub(super) const TO_TWO: Edit<usize> = shrink_to::<2>();
pub(super) const TO_THREE: Edit<usize> = shrink_to::<3>();

pub(super) const HALVE: Edit<usize> = Edit {
    name: "shrinking shapes",
    sites: sizes_above::<4>,
    apply: |rewriter, sizes| resize(rewriter, sizes, |size| size.div_ceil(2)),
};

/// Gives one axis of one input size 1, for sizes that are equal only by chance.
pub(super) const FLATTEN_AXES: Edit<(ValueId, usize)> = Edit {
    name: "shrinking shapes",
    sites: |module| {
        let long_axes = |value| {
            let axes = module.ty(value).shape().iter().enumerate();
            axes.filter(|&(_, &size)| size > 1).map(move |(axis, _)| (value, axis))
        };
        sources(module).into_iter().flat_map(long_axes).collect()
    },
    apply: |rewriter, sites| {
        for &(value, axis) in sites {
            let mut shape = Shape::from_slice(rewriter.ty(value).shape());
            shape[axis] = 1;
            set_shape(rewriter, value, &shape);
        }
    },
};

/// Drops a first axis of size 1, which broadcasting puts back where it is needed.
pub(super) const DROP_AXES: Edit<ValueId> = Edit {
    name: "dropping axes",
    sites: |module| {
        let starts_with_one = |&value: &ValueId| module.ty(value).shape().first() == Some(&1);
        sources(module).into_iter().filter(starts_with_one).collect()
    },
    apply: |rewriter, values| {
        for &value in values {
            set_shape(rewriter, value, &Shape::from_slice(&rewriter.ty(value).shape()[1..]));
        }
    },
};

const fn shrink_to<const SIZE: usize>() -> Edit<usize> {
    Edit {
        name: "shrinking shapes",
        sites: sizes_above::<SIZE>,
        apply: |rewriter, sizes| resize(rewriter, sizes, |_| SIZE),
    }
}

/// In increasing order.
fn sizes_above<const LEAST: usize>(module: &Module) -> Vec<usize> {
    let values = module.functions().flat_map(|function| module.values_of(function));
    let sizes = values.flat_map(|value| module.ty(value).shape()).filter(|&&size| size > LEAST);
    sizes.copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The values whose types nothing else decides.
fn sources(module: &Module) -> Vec<ValueId> {
    let arguments = module.functions().flat_map(|function| module.arguments(module.body(function)));
    let is_source = |&op: &OpId| {
        matches!(module.kind(op).def().results, Results::Written | Results::AnyWritten)
    };
    let results = module.walk_all().filter(is_source).flat_map(|op| module.results(op));
    arguments.chain(results).copied().collect()
}

fn resize(rewriter: &mut Rewriter<'_>, sizes: &[usize], smaller: fn(usize) -> usize) {
    let map = |size| if sizes.binary_search(&size).is_ok() { smaller(size) } else { size };
    let mapped = |ty: &Type| ty.shape().iter().copied().map(map).collect::<Shape>();
    let mut shapes: Vec<(ValueId, Shape)> =
        sources(rewriter).into_iter().map(|value| (value, mapped(rewriter.ty(value)))).collect();
    for op in rewriter.walk_all().collect::<Vec<_>>() {
        if let Some(resize) = rewriter.kind(op).def().resize {
            let attrs = resize(&rewriter.typed(op), &map);
            rewriter.set_attrs(op, attrs);
        }
        for scan in rewriter.as_loop(op).into_iter().flat_map(|parts| parts.scans) {
            shapes.push((scan.result, mapped(rewriter.ty(scan.result))));
        }
    }
    shapes.into_iter().for_each(|(value, shape)| set_shape(rewriter, value, &shape));
}

/// `shape` is no larger than the value's own, and may lack its first axes.
fn set_shape(rewriter: &mut Rewriter<'_>, value: ValueId, shape: &[usize]) {
    let Ok(ty) = Type::new(rewriter.ty(value).elem(), shape) else { return };
    if let Some(op) = rewriter.producer(value)
        && let Some(ConstantValue::Dense(dense)) = rewriter.constant(op)
    {
        let cropped = Attr::Dense(cropped(dense, ty.clone()));
        rewriter.set_attrs(op, rewriter.attrs(op).clone().with("value", cropped));
    }
    rewriter.set_type(value, ty);
}

/// The first corner of a constant.
fn cropped(dense: &Dense, ty: Type) -> Dense {
    if dense.is_splat() {
        return Dense::splat(ty, dense.stored().bits(0));
    }
    let lost_axes = dense.ty().rank() - ty.rank();
    let whole = Strided::over(&dense.ty().shape()[lost_axes..]);
    let axes = ty.shape().iter().enumerate();
    let corner = axes.fold(whole, |corner, (axis, &size)| corner.sliced(axis, 0, size, 1));
    let mut tensor = Tensor::zeros(ty);
    if tensor.len() > 0 {
        kernels::take(&mut tensor, dense.stored(), corner);
    }
    Dense::new(tensor)
}
