//! Puts the body of a call, a branch or a loop in the op's place.

use super::{Rewriter, ValueMap};
use crate::ir::{OpId, Placement, Point, RegionId, ValueId};

impl Rewriter<'_> {
    /// Inserts copies of a region's ops before `holder`, which runs it, and gives them.
    pub(crate) fn copy_out(
        &mut self,
        region: RegionId,
        holder: OpId,
        map: &mut ValueMap,
    ) -> Vec<OpId> {
        let ops = self.ops_before_terminator(region).into_iter();
        let copies: Vec<OpId> =
            ops.map(|op| self.clone_op(op, Point::Before(holder), map)).collect();
        copies.iter().for_each(|&op| self.inherit_placement(op, self.placement(holder)));
        copies
    }

    /// Replaces a call by a copy of its callee's body, and gives the new ops and results.
    pub(crate) fn inline_call(&mut self, call: OpId) -> (Vec<OpId>, Vec<ValueId>) {
        let body = self.body(self.callee(call).expect("the op is a call"));
        let mut map = ValueMap::default();
        for (&argument, &operand) in self.arguments(body).iter().zip(self.operands(call)) {
            map.insert(argument, operand);
        }
        let ops = self.copy_out(body, call, &mut map);
        self.set_call_site(&ops, call);
        let results: Vec<ValueId> =
            self.yielded(body).iter().map(|&value| map.get(value)).collect();
        self.replace(call, &ops, &results);
        (ops, results)
    }

    /// Moves a region's ops to before `holder`, which runs it, and gives them.
    pub(crate) fn move_out(&mut self, region: RegionId, holder: OpId) -> Vec<OpId> {
        let ops = self.ops_before_terminator(region);
        for &op in &ops {
            self.move_op(op, Point::Before(holder));
            self.inherit_placement(op, self.placement(holder));
        }
        ops
    }

    /// Writes on an op what it had from `outer`. A constant with no IPU stays available everywhere.
    pub(crate) fn inherit_placement(&mut self, op: OpId, outer: Placement) {
        if !self.is_placeless(op) {
            self.set_placement(op, self.placement(op).or(outer));
        }
    }
}
