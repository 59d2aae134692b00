//! What passes look for, and chance alone would seldom make.

use super::Generator;
use crate::ir::{Attr, OpId, OpKind, Point, ValueId};
use crate::rewrite::{NewOp, ValueMap};

impl Generator<'_, '_> {
    /// Copies the last few ops, as they are or on another input.
    pub(super) fn repeat_recent_ops(&mut self) {
        let ops: Vec<OpId> = self
            .module
            .ops(self.region)
            .filter(|&op| !self.module.kind(op).is_terminator())
            .collect();
        let recent = &ops[ops.len().saturating_sub(self.random.usize(1..=5))..];
        let mut map = ValueMap::default();
        if let Some(&input) = recent
            .iter()
            .find_map(|&op| self.module.operands(op).first())
            .filter(|_| self.random.bool())
        {
            let other = self.value_of_type(&self.module.ty(input).clone());
            if !self.is_read_only[other] || self.is_read_only[input] {
                map.insert(input, other);
            }
        }
        for &op in recent {
            let copy = self.module.clone_op(op, Point::End(self.region), &mut map);
            for (&old, &new) in self.module.results(op).iter().zip(self.module.results(copy)) {
                self.is_read_only[new] = self.is_read_only[old];
                self.visible.push(new);
            }
        }
    }

    /// Two transposes that often cancel, with reshapes, identities and writes between.
    pub(super) fn transposes(&mut self) -> Option<()> {
        let source = self.value_where(|ty| ty.rank() >= 2)?;
        let perm = self.permutation(self.module.ty(source).rank());
        let mut tip = self.rearranged(
            NewOp::new(OpKind::Transpose, &[source]).attr("perm", Attr::sizes(&perm)),
        )?;
        while self.chance(40) {
            let ty = self.module.ty(tip).clone();
            let shape = self.shape_near(ty.shape());
            match self.random.u32(..3) {
                0 => tip = self.rearranged(NewOp::new(OpKind::Identity, &[tip]))?,
                1 if self.mix.writes => self.write(),
                _ => {
                    tip = self
                        .rearranged(
                            NewOp::new(OpKind::Reshape, &[tip]).attr("shape", Attr::sizes(&shape)),
                        )
                        .unwrap_or(tip)
                }
            }
        }
        let mut back = self.permutation(self.module.ty(tip).rank());
        if back.len() == perm.len() && self.chance(60) {
            back.sort_by_key(|&axis| perm[axis]);
        }
        self.rearranged(NewOp::new(OpKind::Transpose, &[tip]).attr("perm", Attr::sizes(&back)))
            .map(drop)
    }

    pub(super) fn rearranged(&mut self, new: NewOp) -> Option<ValueId> {
        let op = self.add(new)?;
        if self.mix.views && self.random.bool() {
            self.make_view(op);
        }
        Some(self.module.result(op))
    }

    pub(super) fn copy(&mut self) {
        let values: Vec<ValueId> =
            (0..self.random.usize(1..=2)).map(|_| self.any_value()).collect();
        // The rewriter corrects `src` where the operand is placed.
        let (src, dst) = (Attr::Int(0), Attr::Int(self.random.i64(0..4)));
        self.add(NewOp::new(OpKind::IpuCopy, &values).attr("src", src).attr("dst", dst));
    }
}
