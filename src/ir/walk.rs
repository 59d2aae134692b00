//! Walks over ops. None allocates or recurses. To edit while walking, collect the ids first.

use std::iter::successors;

use super::{FuncId, MAX_NESTING, Module, OpId, Owner, RegionId, Storage, ValueId};
use crate::base::Diagnostic;

impl Module {
    #[inline]
    pub(crate) fn first_op(&self, region: RegionId) -> Option<OpId> {
        self.regions[region].first
    }

    #[inline]
    pub(crate) fn last_op(&self, region: RegionId) -> Option<OpId> {
        self.regions[region].last
    }

    /// The op after this one in its region.
    #[inline]
    pub fn next_op(&self, op: OpId) -> Option<OpId> {
        self.ops[op].next
    }

    /// The op before this one in its region.
    #[inline]
    pub fn previous_op(&self, op: OpId) -> Option<OpId> {
        self.ops[op].previous
    }

    /// The ops of a region in order, with its terminator.
    pub fn ops(&self, region: RegionId) -> impl Iterator<Item = OpId> {
        successors(self.first_op(region), |&op| self.next_op(op))
    }

    /// A list to go through while editing.
    pub(crate) fn ops_before_terminator(&self, region: RegionId) -> Vec<OpId> {
        self.ops(region).filter(|&op| !self.kind(op).is_terminator()).collect()
    }

    /// The ops of a region and of the regions nested in it, in the order of the text.
    pub fn walk(&self, region: RegionId) -> impl Iterator<Item = OpId> {
        successors(self.first_op(region), move |&op| self.next_in_text(op, region))
    }

    /// Every op of every function, in the order of the text.
    pub fn walk_all(&self) -> impl Iterator<Item = OpId> {
        self.functions().flat_map(|function| self.walk(self.body(function)))
    }

    /// An op, and then all that are nested in it.
    pub(crate) fn walk_from(&self, op: OpId) -> impl Iterator<Item = OpId> {
        std::iter::once(op).chain(self.regions(op).iter().flat_map(|&region| self.walk(region)))
    }

    #[inline]
    fn next_in_text(&self, mut op: OpId, root: RegionId) -> Option<OpId> {
        if let Some(inner) = self.regions(op).iter().find_map(|&region| self.first_op(region)) {
            return Some(inner);
        }
        loop {
            if let Some(next) = self.next_op(op) {
                return Some(next);
            }
            let region = self.region_of(op);
            op = self.parent(op).filter(|_| region != root)?;
            let mut later = self.regions(op).iter().skip_while(|&&other| other != region).skip(1);
            if let Some(first) = later.find_map(|&region| self.first_op(region)) {
                return Some(first);
            }
        }
    }

    /// The op itself, and then the loops and branches around it, from the inside out.
    pub fn ancestors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        successors(Some(op), |&op| self.parent(op))
    }

    /// Fails if a pass has put a loop or a branch, at or inside `op`, past the limit on nesting.
    pub(crate) fn check_nesting(&self, op: OpId) -> Result<(), Diagnostic> {
        let mut holders = self.walk_from(op).filter(|&op| !self.regions(op).is_empty());
        let Some(deep) = holders.find(|&op| self.ancestors(op).count() > MAX_NESTING) else {
            return Ok(());
        };
        let message = format!("regions would nest too deeply: the limit is {MAX_NESTING} levels");
        Err(self.error(deep, message))
    }

    /// The op of `region` that is `op` or holds it.
    pub fn ancestor_in(&self, op: OpId, region: RegionId) -> Option<OpId> {
        self.ancestors(op).find(|&ancestor| self.region_of(ancestor) == region)
    }

    /// The function that holds a region, at any depth.
    pub fn function_of(&self, mut region: RegionId) -> FuncId {
        loop {
            match self.owner(region) {
                Owner::Function(function) => return function,
                Owner::Op(op) => region = self.region_of(op),
            }
        }
    }

    /// Every value of a function in the order of the text, where the results of a loop come ahead
    /// of its body.
    pub fn values_of(&self, function: FuncId) -> impl Iterator<Item = ValueId> {
        let body = self.body(function);
        let defined = self.walk(body).flat_map(|op| {
            let arguments = self.regions(op).iter().flat_map(|&region| self.arguments(region));
            self.results(op).iter().chain(arguments)
        });
        self.arguments(body).iter().chain(defined).copied()
    }

    /// The values from outside `op` that it and the ops inside it use, in order of first use.
    pub(crate) fn inputs(&self, op: OpId) -> Vec<ValueId> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut inputs = Vec::new();
        for inner in self.walk_from(op) {
            inputs.extend(self.operands(inner).iter().filter(|&&value| seen.insert(value)));
            seen.extend(self.results(inner));
            seen.extend(self.regions(inner).iter().flat_map(|&region| self.arguments(region)));
        }
        inputs
    }

    /// Whether any op is in-place.
    pub(crate) fn has_writes(&self) -> bool {
        self.op_ids()
            .any(|op| matches!(self.storage(op), Storage::InPlace(_)) && !self.is_erased(op))
    }

    /// The number of ops, without terminators.
    pub fn op_count(&self) -> usize {
        self.walk_all().filter(|&op| !self.kind(op).is_terminator()).count()
    }
}
