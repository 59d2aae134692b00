//! What makes one case smaller than another.

use super::{Case, attributes};
use crate::ir::{ConstantValue, Trips};

/// Counts, compared in the order of the fields. No sequence of them falls for ever.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) struct Size {
    passes: usize,
    regions: usize,
    ops: usize,
    /// Arguments, operands and results.
    values: usize,
    attributes: usize,
    /// Sizes of axes, trip counts and replicas.
    extents: u128,
    constant_elements: usize,
}

impl Size {
    pub fn of(Case { module, pipeline, .. }: &Case) -> Self {
        let mut size = Self {
            passes: pipeline.steps().len(),
            attributes: attributes::optional_attributes(module).len(),
            extents: module.replicas() as u128,
            ..Self::default()
        };
        for function in module.functions() {
            size.regions += 1;
            for value in module.values_of(function) {
                size.values += 1;
                size.extents += module.ty(value).shape().iter().map(|&n| n as u128).sum::<u128>();
            }
        }
        for op in module.walk_all() {
            size.ops += 1;
            size.regions += module.regions(op).len();
            size.values += module.operands(op).len();
            if let Some(Trips::Literal(trips)) = module.as_loop(op).map(|parts| parts.trips) {
                size.extents += u128::from(trips);
            }
            size.constant_elements += match module.constant(op) {
                Some(ConstantValue::Dense(dense)) => dense.stored().len(),
                Some(ConstantValue::File { .. }) => attributes::MOST_INLINED_ELEMENTS + 1,
                None => 0,
            };
        }
        size
    }
}
