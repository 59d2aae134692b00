//! Atomic edits of a loop, which keep its operands, arguments, yields and results in step.

use super::Rewriter;
use crate::ir::{
    Capture, Carried, Condition, ElemType, Loop, OpId, OpKind, Point, Scan, Trips, Type, ValueId,
};

/// A loop being edited. Its four lists change together when [`Rewriter::edit_loop`] returns, so any
/// number of edits costs one rewrite of them.
///
/// By the end of the rewrite, nothing may use an argument or a result that was removed.
pub struct LoopEdit<'r, 'm> {
    rewriter: &'r mut Rewriter<'m>,
    parts: Loop,
}

impl<'m> Rewriter<'m> {
    /// Inserts a loop with an empty body and no other clause.
    pub fn insert_loop(&mut self, at: Point, trips: Trips) -> OpId {
        let op = self.link_new(at, self.header_at(OpKind::Loop, at), &[], &[]);
        let body = self.new_region(OpKind::Yield, Some(op));
        self.module.raw_attach_region(op, body);
        let index = self.new_value("i", Type::scalar(ElemType::I64));
        self.module.raw_push_argument(body, index, None);
        self.edit_loop(op, |edit| edit.set_trips(trips));
        op
    }

    /// Edits the clauses of a loop.
    ///
    /// # Panics
    /// If `op` is not a `loop`.
    pub fn edit_loop<R>(&mut self, op: OpId, edit: impl FnOnce(&mut LoopEdit<'_, 'm>) -> R) -> R {
        let before = self.as_loop(op).expect("the op is a loop");
        let mut editor = LoopEdit { parts: before.clone(), rewriter: self };
        let outcome = edit(&mut editor);
        let parts = editor.parts;
        if parts != before {
            self.set_values(op, &parts.operands(), &parts.results());
            self.set_operands(self.terminator(parts.body), &parts.yields());
            self.module.raw_set_arguments(parts.body, parts.arguments());
            self.module.raw_set_loop_form(parts.body, parts.form());
        }
        outcome
    }
}

impl LoopEdit<'_, '_> {
    /// The loop as edited so far.
    pub fn parts(&self) -> &Loop {
        &self.parts
    }

    /// Sets the `to`.
    pub fn set_trips(&mut self, trips: Trips) {
        self.parts.trips = trips;
    }

    /// Adds a `while`, or changes its two sides. Gives its argument.
    pub fn set_condition(&mut self, initial: ValueId, yielded: ValueId) -> ValueId {
        let argument = self
            .parts
            .condition
            .map_or_else(|| self.rewriter.value_like(initial), |old| old.argument);
        self.parts.condition = Some(Condition { initial, argument, yielded });
        argument
    }

    /// Removes the `while`.
    pub fn remove_condition(&mut self) {
        self.parts.condition = None;
    }

    /// Inserts a carried value that the body passes on unchanged.
    pub fn insert_carried(&mut self, position: usize, initial: ValueId) -> Carried {
        let (argument, result) =
            (self.rewriter.value_like(initial), self.rewriter.value_like(initial));
        let carried = Carried { initial, argument, yielded: argument, result };
        self.parts.carried.insert(position, carried);
        carried
    }

    /// Changes what a carried value starts as and what is yielded for it. Its type stays.
    pub fn replace_carried(&mut self, position: usize, initial: ValueId, yielded: ValueId) {
        self.parts.carried[position] = Carried { initial, yielded, ..self.parts.carried[position] };
    }

    /// Removes a carried value.
    pub fn remove_carried(&mut self, position: usize) -> Carried {
        self.parts.carried.remove(position)
    }

    /// Removes, in one sweep, the carried values that fail a test.
    pub fn retain_carried(&mut self, keep: impl FnMut(&Carried) -> bool) {
        self.parts.carried.retain(keep);
    }

    /// Inserts a capture, and gives its argument.
    pub fn insert_capture(&mut self, position: usize, outer: ValueId) -> ValueId {
        let argument = self.rewriter.value_like(outer);
        self.parts.captures.insert(position, Capture { outer, argument });
        argument
    }

    /// Captures another value of the same type in place of one.
    pub fn replace_capture(&mut self, position: usize, outer: ValueId) {
        self.parts.captures[position].outer = outer;
    }

    /// Removes a capture.
    pub fn remove_capture(&mut self, position: usize) -> Capture {
        self.parts.captures.remove(position)
    }

    /// Removes, in one sweep, the captures that fail a test.
    pub fn retain_captures(&mut self, keep: impl FnMut(&Capture) -> bool) {
        self.parts.captures.retain(keep);
    }

    /// Inserts a scan with room for `rows`, and gives its result, unless that is past the limits
    /// of a type.
    pub fn insert_scan(
        &mut self,
        position: usize,
        yielded: ValueId,
        rows: usize,
    ) -> Result<ValueId, String> {
        let name = format!("{}.rows", self.rewriter.name(yielded));
        let result = self.rewriter.new_value(&name, self.rewriter.ty(yielded).stacked(rows)?);
        self.parts.scans.insert(position, Scan { yielded, result });
        Ok(result)
    }

    /// Scans another value of the same type in place of one.
    pub fn replace_scan(&mut self, position: usize, yielded: ValueId) {
        self.parts.scans[position].yielded = yielded;
    }

    /// Removes a scan.
    pub fn remove_scan(&mut self, position: usize) -> Scan {
        self.parts.scans.remove(position)
    }

    /// Removes, in one sweep, the scans that fail a test.
    pub fn retain_scans(&mut self, keep: impl FnMut(&Scan) -> bool) {
        self.parts.scans.retain(keep);
    }
}
