//! Copying ops, with their regions.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Rewriter;
use crate::ir::{After, OpId, Point, RegionId, ValueId};

/// What each value becomes in a copy. A value that is not in it stays itself.
#[derive(Default)]
pub(crate) struct ValueMap(FxHashMap<ValueId, ValueId>);

impl ValueMap {
    pub fn insert(&mut self, old: ValueId, new: ValueId) {
        self.0.insert(old, new);
    }

    /// Each value with what it becomes, in no fixed order.
    pub fn pairs(&self) -> impl Iterator<Item = (ValueId, ValueId)> {
        self.0.iter().map(|(&old, &new)| (old, new))
    }

    pub fn get(&self, old: ValueId) -> ValueId {
        self.0.get(&old).copied().unwrap_or(old)
    }
}

impl Rewriter<'_> {
    /// Inserts a copy of an op that uses the values in `map`, and adds its results to `map`.
    /// Constraints are mapped likewise, so they must be settled.
    pub(crate) fn clone_op(&mut self, op: OpId, at: Point, map: &mut ValueMap) -> OpId {
        let (region, next) = self.resolve(at);
        self.clone_into(op, region, Some(next), map)
    }

    fn clone_into(
        &mut self,
        op: OpId,
        region: RegionId,
        next: Option<OpId>,
        map: &mut ValueMap,
    ) -> OpId {
        let operands: SmallVec<[ValueId; 4]> =
            self.operands(op).iter().map(|&value| map.get(value)).collect();
        let results = self.clone_values(self.results(op).into(), map);
        let header = self.header(op);
        let copy = self.edited().raw_op(header, &operands, &results);
        self.module.raw_link(copy, region, next);
        self.uses.add_op(self.module, copy);
        let constraints =
            self.after(op).iter().map(|&entry| After { value: map.get(entry.value), ..entry });
        let constraints = constraints.collect();
        self.module.raw_set_after(copy, constraints);
        for original in SmallVec::<[RegionId; 2]>::from(self.regions(op)) {
            let inner = self.module.raw_region();
            self.module.raw_attach_region(copy, inner);
            self.module.raw_set_loop_form(inner, self.module.loop_form(original));
            let arguments = self.clone_values(self.arguments(original).into(), map);
            self.module.raw_set_arguments(inner, arguments);
            for nested in self.ops(original).collect::<Vec<_>>() {
                self.clone_into(nested, inner, None, map);
            }
        }
        copy
    }

    fn clone_values(
        &mut self,
        mut values: SmallVec<[ValueId; 4]>,
        map: &mut ValueMap,
    ) -> SmallVec<[ValueId; 4]> {
        for value in &mut values {
            let copy = self.value_like(*value);
            map.insert(std::mem::replace(value, copy), copy);
        }
        values
    }
}
