//! Random loops, branches and calls.

use super::{Generator, Placing};
use crate::ir::{ElemType, FuncId, OpId, OpKind, Point, RegionId, Trips, Type, ValueId};
use crate::rewrite::NewOp;

/// More than any generated integer, so that a scan with this many rows does not run out.
const ENOUGH_ROWS: usize = 6;

impl Generator<'_, '_> {
    /// Fills a region, and lets `finish` choose among what is visible at its end.
    fn fill<R>(&mut self, region: RegionId, finish: impl FnOnce(&mut Self) -> R) -> R {
        self.inside(region, |this| {
            this.statements(5);
            finish(this)
        })
    }

    /// Runs `generate` with new ops going into `region`.
    pub(super) fn inside<R>(
        &mut self,
        region: RegionId,
        generate: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let (outer, visible) = (std::mem::replace(&mut self.region, region), self.visible.len());
        self.visible.extend(self.module.arguments(region));
        self.depth += 1;
        let outcome = generate(self);
        self.depth -= 1;
        self.visible.truncate(visible);
        self.region = outer;
        outcome
    }

    fn condition(&mut self) -> ValueId {
        match self.value_where(|ty| *ty == Type::scalar(ElemType::I1)) {
            Some(value) if self.chance(60) => value,
            _ => {
                let is_true = self.chance(75);
                self.scalar(ElemType::I1, is_true.into())
            }
        }
    }

    pub(super) fn place_holder(&mut self, op: OpId) {
        if self.mix.placement == Placing::Anyhow {
            let placement = self.placement();
            self.module.set_placement(op, placement);
        }
        self.publish(op);
    }

    pub(super) fn loop_op(&mut self) {
        let (count, count_type) =
            (self.random.u64(..=3), self.pick(&[ElemType::I32, ElemType::I64, ElemType::U64]));
        let trips = match self.random.u32(..10) {
            0..5 => Trips::Literal(count),
            5..7 => Trips::Value(self.scalar(count_type, count.into())),
            7..9 => Trips::Value(self.value_of_type(&Type::scalar(ElemType::I32))),
            _ => Trips::Unbounded,
        };
        let go = (trips == Trips::Unbounded || self.chance(25)).then(|| self.condition());
        let initials: Vec<ValueId> =
            (0..self.random.usize(..=3)).map(|_| self.any_value()).collect();
        let captured: Vec<ValueId> =
            (0..self.random.usize(..=2)).map(|_| self.any_value()).collect();
        let op = self.module.insert_loop(Point::End(self.region), trips);
        let parts = self.module.edit_loop(op, |edit| {
            go.map(|go| edit.set_condition(go, go));
            initials.iter().for_each(|&initial| _ = edit.insert_carried(0, initial));
            captured.iter().for_each(|&outer| _ = edit.insert_capture(0, outer));
            edit.parts().clone()
        });
        parts.captures.iter().for_each(|capture| {
            self.is_read_only[capture.argument] = self.is_read_only[capture.outer]
        });
        // Overwriting the index of a loop that it ends could make the loop endless.
        self.is_read_only[parts.index] = trips == Trips::Unbounded;
        let (yields, scans, more) = self.fill(parts.body, |this| {
            let yields: Vec<ValueId> = parts
                .carried
                .iter()
                .map(|carried| this.value_of_type(&this.module.ty(carried.initial).clone()))
                .collect();
            let scans: Vec<ValueId> =
                (0..this.random.usize(..=2)).map(|_| this.any_value()).collect();
            (yields, scans, go.map(|_| this.next_condition(trips, parts.index, count)))
        });
        let rows = self.module.constant_trips(op).map_or(ENOUGH_ROWS, |trips| trips as usize);
        self.module.edit_loop(op, |edit| {
            go.zip(more).map(|(go, more)| edit.set_condition(go, more));
            for (position, (carried, yielded)) in parts.carried.iter().zip(yields).enumerate() {
                edit.replace_carried(position, carried.initial, yielded);
            }
            scans.into_iter().for_each(|row| _ = edit.insert_scan(0, row, rows));
        });
        self.place_holder(op);
    }

    pub(super) fn next_condition(&mut self, trips: Trips, index: ValueId, count: u64) -> ValueId {
        if trips != Trips::Unbounded && self.random.bool() {
            return self.condition();
        }
        let limit = self.scalar(ElemType::I64, count.into());
        let test =
            self.add(NewOp::new(OpKind::Less, &[index, limit])).expect("both are i64 scalars");
        self.module.result(test)
    }

    pub(super) fn branch(&mut self) {
        let condition = self.condition();
        let op = self.module.insert_if(Point::End(self.region), condition);
        let (first, second, results) =
            (self.module.regions(op)[0], self.module.regions(op)[1], self.random.usize(..=2));
        let firsts: Vec<ValueId> =
            self.fill(first, |this| (0..results).map(|_| this.any_value()).collect());
        let pairs: Vec<[ValueId; 2]> = self.fill(second, |this| {
            firsts
                .iter()
                .map(|&value| [value, this.value_of_type(&this.module.ty(value).clone())])
                .collect()
        });
        self.module.set_branch_results(op, &pairs);
        for (&result, pair) in self.module.results(op).iter().zip(&pairs) {
            self.is_read_only[result] = pair.iter().any(|&value| self.is_read_only[value]);
        }
        self.place_holder(op);
    }

    pub(super) fn call(&mut self) {
        let reused = self.random.choice(self.callees.clone()).filter(|_| self.random.bool());
        let reused = reused.and_then(|callee| Some((callee, self.operands_for(callee)?)));
        let (callee, operands) = reused.unwrap_or_else(|| {
            let operands: Vec<ValueId> =
                (0..self.random.usize(1..=3)).map(|_| self.any_value()).collect();
            let callee = self.new_callee(&operands, |this| {
                this.statements(5);
                this.return_some(2);
            });
            (callee, operands)
        });
        self.insert_call(callee, &operands);
    }

    pub(super) fn insert_call(&mut self, callee: FuncId, operands: &[ValueId]) -> OpId {
        let new = NewOp::new(OpKind::Call, operands).attr("callee", self.module.symbol(callee));
        let op = self.module.insert(Point::End(self.region), new);
        for (&result, &returned) in
            self.module.results(op).iter().zip(self.module.yielded(self.module.body(callee)))
        {
            self.is_read_only[result] = self.is_read_only[returned];
        }
        self.place_holder(op);
        op
    }

    fn operands_for(&mut self, callee: FuncId) -> Option<Vec<ValueId>> {
        let arguments = self.module.arguments(self.module.body(callee)).to_vec();
        let operand_for = |argument: ValueId| {
            let operand = self.value_of_type(&self.module.ty(argument).clone());
            (self.is_read_only[argument] || !self.is_read_only[operand]).then_some(operand)
        };
        arguments.into_iter().map(operand_for).collect()
    }

    /// A function that takes values like `operands`, and whose body `generate` fills.
    pub(super) fn new_callee(
        &mut self,
        operands: &[ValueId],
        generate: impl FnOnce(&mut Self),
    ) -> FuncId {
        let callee =
            self.module.add_function(&format!("f{}", self.module.functions().count()), true);
        for &operand in operands {
            let argument = self.module.add_argument(callee, "a", self.module.ty(operand).clone());
            self.is_read_only[argument] = self.is_read_only[operand];
        }
        let callers_values = std::mem::take(&mut self.visible);
        self.inside(self.module.body(callee), generate);
        self.visible = callers_values;
        self.callees.push(callee);
        callee
    }
}
