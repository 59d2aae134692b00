//! Where ops run and where values live.

use super::{Def, Module, OpId, OpKind, ValueId};
use crate::dialect::placed::DST;

/// The `ipu` and `stage` of an op.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Placement {
    /// The IPU that runs it. An `ipu_copy` has none.
    pub ipu: Option<u16>,
    /// Its pipeline stage; for an `ipu_copy`, the sending one.
    pub stage: Option<u16>,
}

impl Placement {
    /// Neither an IPU nor a stage.
    pub const NONE: Self = Self { ipu: None, stage: None };

    /// Each part of this, or else that of `outer`.
    #[must_use]
    pub fn or(self, outer: Self) -> Self {
        Self { ipu: self.ipu.or(outer.ipu), stage: self.stage.or(outer.stage) }
    }
}

impl Module {
    /// The placement written on an op.
    #[inline]
    pub fn placement(&self, op: OpId) -> Placement {
        self.ops[op].placement()
    }

    /// An op's own placement, completed by that of the loops and branches around it. What it
    /// inherits from a call differs from call to call, and is left out.
    pub fn effective_placement(&self, op: OpId) -> Placement {
        self.ancestors(op).fold(Placement::NONE, |inner, op| inner.or(self.placement(op)))
    }

    /// Where a value is first available, as far as its own definition says.
    pub(crate) fn placement_of_value(&self, value: ValueId) -> Placement {
        let stage = self.producer(value).and_then(|op| match self.kind(op) {
            OpKind::IpuCopy => self.effective_placement(op).stage?.checked_add(1),
            OpKind::Constant => self.placement(op).stage,
            _ => self.effective_placement(op).stage,
        });
        Placement { ipu: self.producing_ipu(value), stage }
    }

    /// The IPU that a value is certainly made on, which a copy's `src` must agree with.
    pub(crate) fn producing_ipu(&self, value: ValueId) -> Option<u16> {
        let (op, index) = match self.def(value) {
            Def::Result(op, index) => (op, index),
            Def::Argument(..) => return self.argument_attrs(value).int("ipu")?.try_into().ok(),
        };
        match self.kind(op) {
            OpKind::IpuCopy => DST.written(self.attrs(op))?.as_int()?.try_into().ok(),
            OpKind::Constant => self.placement(op).ipu,
            kind if kind.has_body() => {
                // The result is made where it is yielded, which need not be the op's own IPU.
                let ipu = self.effective_placement(op).ipu?;
                let callee_body = self.callee(op).map(|callee| self.body(callee));
                let stays = |region| {
                    let yielded =
                        self.last_op(region).and_then(|end| self.operands(end).get(index));
                    yielded.and_then(|&value| self.producer(value)).is_some_and(|maker| {
                        let is_plain =
                            !self.kind(maker).has_body() && self.kind(maker) != OpKind::IpuCopy;
                        is_plain
                            && self.region_of(maker) == region
                            && self.placement(maker).ipu.is_none_or(|own| own == ipu)
                    })
                };
                self.regions(op).iter().copied().chain(callee_body).all(stays).then_some(ipu)
            }
            _ => self.effective_placement(op).ipu,
        }
    }
}
