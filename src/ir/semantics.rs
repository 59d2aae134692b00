//! Asks an op's definition about one op of a verified module. Regions and callees do not count.

use super::{Attr, Module, OpId, Storage};
use crate::dialect::{Agreement, AttrDef, Cost, Effect, MayFail, TypedOp, View};

impl Module {
    /// The value of one of the op's own attributes, or its default.
    ///
    /// # Panics
    /// It may, if the op's definition does not list the attribute.
    pub fn attr<T>(&self, op: OpId, attr: AttrDef<T>) -> T {
        attr.read(self.attrs(op), self.operands(op).first().map(|&first| self.ty(first)))
    }

    /// An estimate of what it takes to run and to compile.
    pub fn cost(&self, op: OpId) -> Cost {
        match self.storage(op) {
            Storage::View => Cost::FREE,
            Storage::Fresh | Storage::InPlace(_) => (self.kind(op).def().cost)(&self.typed(op)),
        }
    }

    pub(crate) fn typed(&self, op: OpId) -> TypedOp<'_> {
        TypedOp {
            operands: self.operands(op).iter().map(|&value| self.ty(value)).collect(),
            results: self.results(op).iter().map(|&value| self.ty(value)).collect(),
            attrs: self.attrs(op),
        }
    }

    /// How it rearranges its operands, if it is a view or could be one.
    pub(crate) fn view(&self, op: OpId) -> Option<View> {
        self.kind(op).def().view_of(&self.typed(op))
    }

    /// Whether its result holds just what its only operand does.
    pub(crate) fn is_identity(&self, op: OpId) -> bool {
        let (&[operand], &[result]) = (self.operands(op), self.results(op)) else { return false };
        let def = self.kind(op).def();
        (def.may_be_view || def.identity_if.is_some())
            && def.effect == Effect::None
            && self.type_id(operand) == self.type_id(result)
            && def.is_identity(&self.typed(op))
    }

    /// Whether it does something that is seen outside the program.
    pub(crate) fn has_side_effect(&self, op: OpId) -> bool {
        self.kind(op).def().has_side_effect(self.attrs(op))
    }

    /// Whether every replica must reach it, and in the same order.
    pub(crate) fn is_collective(&self, op: OpId) -> bool {
        self.kind(op).def().effect == Effect::Collective
    }

    /// The name of the host stream that it uses.
    pub(crate) fn stream(&self, op: OpId) -> Option<&Attr> {
        self.kind(op).def().stream(self.attrs(op))
    }

    /// Whether the contents of its operands can make it stop a run with an error.
    pub(crate) fn may_fail(&self, op: OpId) -> bool {
        match self.kind(op).def().may_fail {
            MayFail::Never => false,
            MayFail::OnZeroDivisor => {
                let divisor = self.operands(op)[1];
                !self.ty(divisor).elem().is_float()
                    && self.constant_integer(divisor).is_none_or(|divisor| divisor == 0)
            }
            MayFail::Checked(_) | MayFail::Unknown => true,
        }
    }

    /// When its results are the same on every replica.
    pub(crate) fn agreement(&self, op: OpId) -> Agreement {
        (self.kind(op).def().agreement)(self.attrs(op), self.replicas())
    }
}
