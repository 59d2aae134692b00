//! Follows data into and out of loops, branches and calls.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Bond, Tracer};
use crate::analysis::Repeats;
use crate::ir::{Loop, OpId, OpKind, RegionId, Trips};

impl Tracer<'_> {
    pub(super) fn enter_loop(&mut self, parts: &Loop) {
        self.in_loop.get_or_insert_with(|| (parts.op, FxHashMap::default()));
        self.repeats = self.repeats * self.program.costs.repeats(self.module, parts.op, parts.body);
        for &argument in self.module.arguments(parts.body) {
            self.define(argument, None).is_kept = true;
        }
        for capture in &parts.captures {
            self.bind(&[capture.argument], &[capture.outer]);
        }
    }

    pub(super) fn leave(&mut self, op: OpId, repeats: Repeats, first_item: usize) {
        let module = self.module;
        (self.repeats, self.depth_left) = (repeats, self.depth_left + 1);
        if let Some(first) = self.trace.items.get_mut(first_item) {
            first.seconds += (self.program.costs.beyond_body(module, op) * repeats).seconds;
        }
        self.in_text_order.take_if(|(open, _)| *open == op);
        self.in_loop.take_if(|(open, _)| *open == op);
        let items = first_item..self.trace.items.len();
        if module.kind(op) == OpKind::If {
            return self.leave_branch(op, items);
        }
        match (module.as_loop(op), module.callee(op)) {
            (Some(parts), _) => self.leave_loop(&parts, items.clone()),
            (_, Some(callee)) => {
                self.anchor_yielded(module.body(callee), &items);
                self.bind(module.results(op), module.yielded(module.body(callee)));
            }
            _ => {}
        }
        if !items.is_empty() && self.program.placements.of(op).ipu.is_none() {
            self.trace.unplaced_bodies.push((op, items));
        }
    }

    fn leave_branch(&mut self, branch: OpId, items: Range<usize>) {
        let module = self.module;
        // Where the user has placed its ops, they need not stay together.
        if self.trace.items[items.clone()].iter().all(|item| item.is_unplaced) {
            self.trace.bonds.push((items.start, items.end - 1, Bond::Branch));
        }
        for &region in module.regions(branch) {
            for (&yielded, &result) in module.yielded(region).iter().zip(module.results(branch)) {
                self.read(yielded, items.end - 1);
                self.alias(result, yielded);
                self.trace.data[self.program.datum_of[result]].maker = Some(items.end - 1);
            }
        }
    }

    fn leave_loop(&mut self, parts: &Loop, items: Range<usize>) {
        let module = self.module;
        let arguments = module.arguments(parts.body).iter();
        self.trace.anchored.extend(arguments.map(|&value| (self.program.datum_of[value], 0)));
        self.keep(module.yielded(parts.body));
        self.close_back_edges(parts);
        // The next iteration starts as soon as this one has left the first stage.
        if let Some(next) = parts.condition.map(|condition| condition.yielded)
            && let Some(maker) = self.datum(next).maker.filter(|maker| items.contains(maker))
        {
            self.trace.bonds.push((items.start, maker, Bond::Condition(next)));
            self.trace
                .precedences
                .extend((items.start + 1..items.end).map(|item| (items.start, item)));
        }
        // Each op waits for what decides whether the loop runs.
        let controls =
            module.controls(parts.op).iter().filter_map(|&value| self.datum(value).maker);
        let waits: Vec<_> =
            controls.flat_map(|maker| items.clone().map(move |item| (maker, item))).collect();
        self.trace.precedences.extend(waits);
        let count = if let Trips::Value(count) = parts.trips { Some(count) } else { None };
        let condition = parts.condition.map(|each| (each.initial, each.argument));
        for (operand, argument) in
            count.map(|count| (count, parts.index)).into_iter().chain(condition)
        {
            if let Some(user) = self.datum(argument).first_user.or(items.clone().next()) {
                self.read(operand, user);
            }
        }
        for carried in &parts.carried {
            if self.datum(carried.argument).first_user.is_none() {
                // An inner loop may have handed it on under its own name.
                let maker = self.datum(carried.initial).start();
                self.trace.data[self.program.datum_of[carried.argument]].maker = maker;
                self.bind(&[carried.argument], &[carried.initial]);
            }
        }
        self.anchor_yielded(parts.body, &items);
        for (&yielded, &result) in module.yielded(parts.body).iter().zip(module.results(parts.op)) {
            // What comes from before the loop leaves it no sooner than its last op.
            let start = self.datum(yielded).start();
            let is_outer = start.is_some_and(|start| start < items.start);
            let last = items.clone().next_back();
            last.filter(|_| is_outer).into_iter().for_each(|last| self.read(yielded, last));
            self.define(result, if is_outer { last.or(start) } else { start.or(last) });
            if start.is_none() {
                self.handed_on.push([yielded, result].map(|value| self.program.datum_of[value]));
            }
        }
        parts.scans.iter().for_each(|scan| self.keep(&[scan.result]));
    }

    /// What comes from outside a body leaves it from where the body uses it.
    fn anchor_yielded(&mut self, body: RegionId, items: &Range<usize>) {
        for &yielded in self.module.yielded(body) {
            let is_outer = self.datum(yielded).start().is_some_and(|start| start < items.start);
            let end = if is_outer { items.end } else { 0 };
            self.trace.anchored.push((self.program.datum_of[yielded], end));
        }
    }

    /// An input lives with its first user, and so does the result of an earlier loop that yields
    /// it.
    pub(super) fn bond_handed_on(&mut self) {
        for pair in &self.handed_on {
            let [input, result] = pair.map(|datum| self.trace.data[datum]);
            if let (Some(one), Some(other), Some(value)) =
                (result.start(), input.start(), input.value)
            {
                self.trace.bonds.push((one, other, Bond::HandedOn(value)));
            }
        }
    }

    /// What a carried value starts as, and what it becomes, are both needed by its first user.
    fn close_back_edges(&mut self, parts: &Loop) {
        let carried =
            parts.carried.iter().map(|each| (each.argument, (each.initial, each.yielded)));
        let condition = parts.condition.map(|each| (each.argument, (each.initial, each.yielded)));
        let mut open: FxHashMap<_, _> = carried.chain(condition).collect();
        for &start in self.module.arguments(parts.body) {
            // An argument that is only handed on to another gets its first user from that one.
            let mut argument = start;
            while let Some(user) = self.datum(argument).first_user
                && let Some((initial, yielded)) = open.remove(&argument)
            {
                self.read(initial, user);
                match self.datum(yielded).start().filter(|&maker| maker >= user) {
                    Some(maker) => self.trace.bonds.push((user, maker, Bond::Carried(argument))),
                    None => self.read(yielded, user),
                }
                argument = self.datum(yielded).value.unwrap_or(yielded);
            }
        }
    }
}
