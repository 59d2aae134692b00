//! Values that are only handed on, and the writes that can tell a copy from its source.
//!
//! A pass that merges storage goes wrong only when several rare things meet, as here. Chance alone
//! almost never lines them up.
//!
//! ```text
//! func private @f(%x) { %copy = identity(%x)  %view = transpose(%copy) {view}  return ... }
//! %r = call @f(%x)
//! %w = neg(%x) {inplace = 0}
//! ```

use super::{Generator, Placing};
use crate::ir::{After, Attr, ElemType, OpId, OpKind, Point, Storage, Trips, ValueId};
use crate::rewrite::NewOp;

impl Generator<'_, '_> {
    /// A chain of `value` with the same type, in which copies and views mostly take turns.
    pub(super) fn hand_on(&mut self, mut value: ValueId) -> ValueId {
        let mut wants_copy = self.chance(70);
        for _ in 0..self.random.usize(1..=5) {
            let link = if wants_copy { self.copy_of(value) } else { self.view_of(value) };
            value = link.unwrap_or(value);
            wants_copy ^= self.chance(80);
        }
        value
    }

    /// A copy in one of the forms that some pass may remove.
    pub(super) fn copy_of(&mut self, value: ValueId) -> Option<ValueId> {
        let new = match self.random.u32(..8) {
            0 | 1 if self.mix.control && self.depth < 3 => {
                return Some(self.carried_through_loop(value));
            }
            2 => {
                let turned = self.rearranged(NewOp::new(OpKind::Transpose, &[value]))?;
                return self.rearranged(NewOp::new(OpKind::Transpose, &[turned]));
            }
            3..6 if matches!(self.mix.placement, Placing::InStages | Placing::Anyhow) => {
                let ipu = Attr::Int(self.module.producing_ipu(value).unwrap_or(0).into());
                NewOp::new(OpKind::IpuCopy, &[value]).attr("src", ipu.clone()).attr("dst", ipu)
            }
            _ => NewOp::new(OpKind::Identity, &[value]),
        };
        self.add(new).map(|op| self.module.result(op))
    }

    fn view_of(&mut self, value: ValueId) -> Option<ValueId> {
        let axes = Attr::ints((0..self.module.ty(value).rank().min(1)).map(|_| 0));
        let op = self.add(NewOp::new(OpKind::Reverse, &[value]).attr("axes", axes))?;
        if self.mix.views {
            self.make_view(op);
        }
        Some(self.module.result(op))
    }

    fn carried_through_loop(&mut self, value: ValueId) -> ValueId {
        let trips = Trips::Literal(self.random.u64(..=3));
        let op = self.module.insert_loop(Point::End(self.region), trips);
        let carried = self.module.edit_loop(op, |edit| edit.insert_carried(0, value));
        let next = self.inside(self.module.regions(op)[0], |this| match this.random.bool() {
            true => this.hand_on(carried.argument),
            false => carried.argument,
        });
        self.module.edit_loop(op, |edit| edit.replace_carried(0, value, next));
        self.place_holder(op);
        carried.result
    }

    /// Calls a function that hands on its argument, overwrites the operand or else the result, and
    /// sees to it that the other is looked at afterwards.
    pub(super) fn overwrite_after_call(&mut self) {
        let operand = self.any_value();
        let callee = self.new_callee(&[operand], |this| {
            let argument = this.any_value();
            let result = this.hand_on(argument);
            this.module.set_operands(this.module.terminator(this.region), &[result]);
        });
        let call = self.insert_call(callee, &[operand]);
        let mut values = [operand, self.module.result(call)];
        if self.chance(25) {
            values.reverse();
        }
        if self.mix.writes {
            self.overwrite(values[0], None);
        }
        self.to_return.push(values[1]);
    }

    /// A read and a write of one value that only a constraint on a constant orders.
    pub(super) fn order_through_constant(&mut self) -> Option<()> {
        let target = self.any_value();
        let reader = self.add(NewOp::new(OpKind::Identity, &[target]))?;
        let constant = self.any_constant(self.module.ty(target).clone());
        let constraint = After { value: self.module.result(reader), tied: false };
        self.module.add_after(self.module.producer(constant)?, constraint);
        if self.mix.control && self.random.bool() {
            let op = self.module.insert_loop(Point::End(self.region), Trips::Literal(2));
            let carried = self.module.edit_loop(op, |edit| edit.insert_carried(0, target));
            self.inside(self.module.regions(op)[0], |this| this.overwrite(target, Some(constant)));
            self.to_return.push(carried.result);
            self.place_holder(op);
        } else {
            self.overwrite(target, Some(constant));
        }
        Some(())
    }

    /// Changes `target` in place if it can be written, by adding `amount` or else itself.
    pub(super) fn overwrite(&mut self, target: ValueId, amount: Option<ValueId>) -> Option<OpId> {
        let new = match self.module.ty(target).elem() {
            _ if self.is_read_only[target] => return None,
            ElemType::I1 => NewOp::new(OpKind::Not, &[target]),
            _ => NewOp::new(OpKind::Add, &[target, amount.unwrap_or(target)]),
        };
        self.add(new.storage(Storage::InPlace(0)))
    }
}
