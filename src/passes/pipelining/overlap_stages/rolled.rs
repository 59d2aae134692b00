//! The fill and the flush as loops, for a count that is not known.
//!
//! Each has one trip fewer than there are stages, and in it a stage runs only if its iteration
//! exists. With too few iterations the steady loop has no trips, and the flush starts in the cycle
//! after the fill.

use super::cycles::{Cycle, Cycles, Guard, MOST_TRIPS};
use super::outline::StageFunction;
use crate::ir::{Attr, Dense, ElemType, OpId, OpKind, Point, Trips, Type, ValueId};
use crate::rewrite::NewOp;

impl Cycles<'_, '_> {
    pub fn roll(&mut self) {
        let (depth, count) = (self.depth(), self.count());
        let rounds = Trips::Literal(depth as u64);
        self.repeat(
            rounds,
            0..depth,
            false,
            |_| "filled".into(),
            |_, cycle| (Cycle::Counted(cycle, 0), Guard::Fill(count)),
        );
        let last = self.number(depth as i64);
        let trips = match (self.module.constant_trips(self.plan.parts.op), count) {
            (Some(trips), _) => Trips::Literal(trips.saturating_sub(depth as u64)),
            (None, Some(count)) => {
                let end = self.binary(0, OpKind::Max, [count, last], "steady.end");
                Trips::Value(self.binary(0, OpKind::Sub, [end, last], "steady.trips"))
            }
            (None, None) => Trips::Unbounded,
        };
        self.steady(trips, |_| "steady".into());
        let started = self.started().or(count).expect("a loop has a count or a condition");
        let start = self.binary(0, OpKind::Max, [started, last], "flush.start");
        self.repeat(
            rounds,
            1..depth + 1,
            false,
            |_| "flushed".into(),
            |this, round| {
                let cycle = this.binary(0, OpKind::Add, [start, round], "cycle");
                (Cycle::Counted(cycle, 0), Guard::Flush(started))
            },
        );
    }

    /// The loop's count as an `i64` scalar that nothing overwrites.
    fn count(&mut self) -> Option<ValueId> {
        if let Some(trips) = self.module.constant_trips(self.plan.parts.op) {
            return Some(self.number(trips.min(MOST_TRIPS) as i64));
        }
        let Trips::Value(mut count) = self.plan.parts.trips else { return None };
        if self.module.ty(count).rank() > 0 {
            count = self.insert(0, NewOp::reshape(count, &[]), "count.scalar");
        }
        if self.module.ty(count).elem() == ElemType::U64 {
            let most = NewOp::constant(Dense::splat(Type::scalar(ElemType::U64), MOST_TRIPS));
            let most = self.module.insert_value(self.at, most.named("count.most"));
            count = self.binary(0, OpKind::Min, [count, most], "count.clamped");
        }
        let cast = NewOp::new(OpKind::Cast, &[count]).attr("dtype", Attr::Elem(ElemType::I64));
        Some(self.insert(0, cast, "count"))
    }

    /// With a `while`, how many iterations have started so far.
    fn started(&self) -> Option<ValueId> {
        self.plan.started.map(|slot| self.held(slot))
    }

    pub fn call_if_due(
        &mut self,
        function: &StageFunction,
        stage: usize,
        cycle: Cycle,
        guard: Guard,
    ) -> OpId {
        let iteration = self.iteration(cycle, stage);
        let is_due = self.is_due(stage, iteration, guard);
        let op = self.module.insert_if(self.at, is_due);
        let inside = Point::End(self.module.regions(op)[0]);
        let outside = std::mem::replace(&mut self.at, inside);
        let call = self.call(function, stage, |_| iteration);
        self.at = outside;
        let mut pairs = Vec::new();
        for (position, &slot) in self.plan.stages[stage].outputs.iter().enumerate() {
            let result = self.module.results(call)[position];
            self.module.set_name(result, &self.name(slot, "next"));
            let is_sent = self.plan.slots[slot].is_in_flight();
            pairs.push([result, if is_sent { self.zeros(slot) } else { self.held(slot) }]);
        }
        self.module.set_branch_results(op, &pairs);
        op
    }

    fn is_due(&mut self, stage: usize, iteration: ValueId, guard: Guard) -> ValueId {
        let name = |what| format!("stage{}.{what}", self.plan.stages[stage].number);
        let [begun, in_range, due] = ["begun", "in_range", "due"].map(name);
        let (first_test, end) = match guard {
            Guard::Fill(count) if stage == 0 => (self.condition().map(|it| self.held(it)), count),
            Guard::Fill(count) => {
                let before = self.number(-1);
                let has_begun = self.binary(stage, OpKind::Greater, [iteration, before], &begun);
                (Some(has_begun), self.started().or(count))
            }
            Guard::Flush(started) => (None, Some(started)),
            Guard::All => (None, None),
        };
        match (first_test, end) {
            (Some(test), Some(end)) => {
                let is_in_range = self.binary(stage, OpKind::Less, [iteration, end], &in_range);
                self.binary(stage, OpKind::And, [test, is_in_range], &due)
            }
            (None, Some(end)) => self.binary(stage, OpKind::Less, [iteration, end], &due),
            (test, None) => test.expect("a loop has a count or a condition"),
        }
    }
}
