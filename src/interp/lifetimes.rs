//! When each value is last needed, so that a long program runs in the memory of its live values.

use crate::base::Table;
use crate::ir::{Module, OpId, RegionId, ValueId};

/// A linked list of values for each op, which spares a `Vec` for each.
pub(super) struct Lifetimes {
    first: Table<OpId, Option<ValueId>>,
    next: Table<ValueId, Option<ValueId>>,
    /// The op that is a value's last need, unless that op's body also uses or captures it.
    last_reader: Table<ValueId, Option<OpId>>,
}

impl Lifetimes {
    pub fn new(module: &Module) -> Self {
        // A use inside a loop or a branch lasts until that op of the defining region is done.
        let mut current = Table::<RegionId, Option<OpId>>::default();
        let mut last_need = Table::<ValueId, Option<OpId>>::default();
        let mut last_reader = Table::<ValueId, Option<OpId>>::default();
        for op in module.walk_all() {
            let region = module.region_of(op);
            let opens_region = current[region].replace(op).is_none();
            if opens_region {
                for &argument in module.arguments(region) {
                    last_need[argument] = Some(op);
                }
            }
            for &value in module.operands(op).iter().chain(module.results(op)) {
                last_need[value] = current[module.defining_region(value)];
                last_reader[value] = last_need[value].filter(|&need| need == op);
            }
            for capture in module.as_loop(op).into_iter().flat_map(|parts| parts.captures) {
                last_reader[capture.outer] = None;
            }
        }
        let mut lifetimes = Self { first: Table::default(), next: Table::default(), last_reader };
        for (value, op) in module.value_ids().filter_map(|value| Some((value, last_need[value]?))) {
            lifetimes.next[value] = lifetimes.first[op].replace(value);
        }
        lifetimes
    }

    /// Whether nothing needs an operand once `op` has read it, not even the body of `op`.
    pub fn ends_on_entering(&self, operand: ValueId, op: OpId) -> bool {
        self.last_reader[operand] == Some(op)
    }

    /// The values that nothing needs once `op` is done.
    pub fn ending_at(&self, op: OpId) -> impl Iterator<Item = ValueId> {
        std::iter::successors(self.first[op], |&value| self.next[value])
    }
}
