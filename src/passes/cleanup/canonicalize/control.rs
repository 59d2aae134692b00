//! Branches and loops whose course is known.

use super::fold::known_contents;
use super::{Outcome, Sweep};
use crate::analysis::During;
use crate::ir::{Loop, Module, OpId, Trips, ValueId};

fn known_integer(module: &Module, value: ValueId) -> Option<i128> {
    known_contents(module, value)?.uniform_integer()
}

impl Sweep<'_, '_, '_> {
    pub(super) fn branch(&mut self, op: OpId) -> Outcome {
        let (condition, regions) = (self.module.operands(op)[0], self.module.regions(op).to_vec());
        let Some(truth) = known_integer(self.module, condition) else {
            regions.into_iter().for_each(|region| self.region(region));
            return Outcome::Unchanged;
        };
        let taken = regions[usize::from(truth == 0)];
        let ops = self.module.move_out(taken, op);
        let results = self.module.yielded(taken).to_vec();
        self.module.replace(op, &ops, &results);
        self.context.count("branches resolved", 1);
        self.has_reshaped_control = true;
        self.erase_if_unused(&[condition]);
        Outcome::Replaced(ops)
    }

    pub(super) fn loop_op(&mut self, op: OpId) -> Outcome {
        let parts = self.make_count_literal(op);
        let starts = parts
            .condition
            .map_or(Some(1), |condition| known_integer(self.module, condition.initial));
        let trips = match (parts.trips, starts) {
            (Trips::Literal(0), _) | (_, Some(0)) => 0,
            (Trips::Literal(1), Some(_)) => 1,
            _ => {
                self.region(parts.body);
                self.drop_true_condition(op);
                return Outcome::Unchanged;
            }
        };
        let operands = self.module.operands(op).to_vec();
        let ops = self.unroller.unroll(self.module, self.context, &parts, trips);
        self.context.count("loops resolved", 1);
        self.has_reshaped_control = true;
        self.erase_if_unused(&operands);
        Outcome::Replaced(ops)
    }

    fn make_count_literal(&mut self, op: OpId) -> Loop {
        if let Trips::Value(count) = self.module.trips(op)
            && let Some(trips) = known_integer(self.module, count).map(|trips| trips.max(0) as u64)
            && self.module.scans_have_rows(op, trips)
        {
            self.module.edit_loop(op, |edit| edit.set_trips(Trips::Literal(trips)));
            self.erase_if_unused(&[count]);
            self.context.count("counts made literal", 1);
        }
        self.module.as_loop(op).expect("the op is a loop")
    }

    fn drop_true_condition(&mut self, op: OpId) {
        let parts = self.module.as_loop(op).expect("the op is a loop");
        let Some(condition) = parts.condition.filter(|_| parts.trips != Trips::Unbounded) else {
            return;
        };
        let is_true = |value| known_integer(self.module, value) == Some(1);
        let stays_true = condition.yielded == condition.argument || is_true(condition.yielded);
        if is_true(condition.initial)
            && stays_true
            && self.replacer.check(self.module, condition.argument, During::Always).is_ok()
        {
            // The body now sees a constant, which is worth another sweep if it looks.
            self.module.edit_loop(op, |edit| edit.remove_condition());
            self.has_reshaped_control |= !self.module.is_unused(condition.argument);
            self.module.replace_uses(condition.argument, condition.initial);
            self.erase_if_unused(&[condition.initial, condition.yielded]);
            self.context.count("conditions dropped", 1);
        }
    }
}
