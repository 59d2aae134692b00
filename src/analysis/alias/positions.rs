//! Numbers ops in the order of the text, so that "before" and "inside" take constant time.

use crate::base::Table;
use crate::ir::{Module, OpId, OpKind};

/// The numbers of an op and of the last op nested in it. Zero means that the op has none.
#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct Extent {
    pub first: u32,
    pub last: u32,
}

/// The ops of one function have consecutive numbers.
#[derive(Default, Debug)]
pub(crate) struct Positions {
    extents: Table<OpId, Extent>,
    count: u32,
}

impl Positions {
    /// The number that the next op will get.
    pub fn next(&self) -> u32 {
        self.count + 1
    }

    /// Numbers an op, ahead of those nested in it.
    pub fn open(&mut self, op: OpId) {
        self.count += 1;
        self.extents[op] = Extent { first: self.count, last: self.count };
    }

    pub fn close(&mut self, op: OpId) {
        self.extents[op].last = self.count;
    }

    pub fn knows(&self, op: OpId) -> bool {
        self.extents[op].first != 0
    }

    pub fn of(&self, op: OpId) -> Extent {
        self.extents[op]
    }

    /// Whether `inner` is `outer`, or is nested in it.
    pub fn holds(&self, outer: OpId, inner: OpId) -> bool {
        (self.of(outer).first..=self.of(outer).last).contains(&self.of(inner).first)
    }

    /// The outermost loop around `op` that starts after `position`.
    pub fn outermost_loop_after(&self, module: &Module, op: OpId, position: u32) -> Option<OpId> {
        let around = module.ancestors(op).skip(1).filter(|&op| module.kind(op) == OpKind::Loop);
        around.take_while(|&op| self.of(op).first > position).last()
    }

    /// The two ops of one region that are or hold `a` and `b`. There are none when one holds the
    /// other, or when they are in different branches of an `if`.
    pub fn siblings(&self, module: &Module, a: OpId, b: OpId) -> Option<(OpId, OpId)> {
        if module.region_of(a) == module.region_of(b) {
            return (a != b).then_some((a, b));
        }
        let b = module.ancestors(b).take_while(|&op| !self.holds(op, a)).last()?;
        Some((module.ancestor_in(a, module.region_of(b))?, b))
    }
}
