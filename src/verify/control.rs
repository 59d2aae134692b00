//! The rules for regions, loops, branches and calls.

use super::op::Expected;
use super::{Site, Verifier};
use crate::base::count;
use crate::dialect::Part;
use crate::ir::{
    Attr, ElemType, MAX_NESTING, OpId, OpKind, RegionId, Trips, Type, TypeId, ValueId,
};

impl Verifier<'_> {
    /// Verifies a region's ops, and says whether it ends in a sound `terminator`.
    pub(super) fn region(&mut self, region: RegionId, terminator: OpKind, holder: Site) -> bool {
        let tracks_visibility = self.written.is_none();
        if tracks_visibility {
            self.module.arguments(region).iter().for_each(|&value| self.is_visible[value] = true);
        }
        let mut next = self.module.first_op(region);
        while let Some(op) = next {
            if self.outcome.findings.len() > self.limit {
                return false;
            }
            next = self.module.next_op(op);
            if tracks_visibility {
                self.visible_operands(op);
            }
            if self.module.kind(op).is_terminator() && next.is_some() {
                self.report_op(
                    op,
                    Part::Name,
                    format!("`{}` must come last in its region", self.module.kind(op)),
                );
            }
            self.op(op);
            if tracks_visibility {
                self.module.results(op).iter().for_each(|&value| self.is_visible[value] = true);
            }
        }
        if tracks_visibility {
            let results = self.module.ops(region).flat_map(|op| self.module.results(op));
            results
                .chain(self.module.arguments(region))
                .for_each(|&value| self.is_visible[value] = false);
        }
        self.ending(region, terminator, holder)
    }

    fn visible_operands(&mut self, op: OpId) {
        if let Some(index) =
            self.module.operands(op).iter().position(|&value| !self.is_visible[value])
        {
            let name = self.module.name(self.module.operands(op)[index]);
            self.report_op(
                op,
                Part::Operand(index),
                format!("`%{name}` is used where it is not defined"),
            );
        }
    }

    fn ending(&mut self, region: RegionId, wanted: OpKind, holder: Site) -> bool {
        let what = if wanted == OpKind::Return {
            "a function"
        } else {
            "the region of a `loop` or an `if`"
        };
        match self.module.last_op(region) {
            Some(last) if self.is_broken(last) => {}
            Some(last) if self.module.kind(last) == wanted => return true,
            Some(last) if self.module.kind(last).is_terminator() => {
                self.report_op(
                    last,
                    Part::Name,
                    format!("{what} ends in `{wanted}`, not `{}`", self.module.kind(last)),
                );
            }
            _ => self.report(holder, format!("{what} must end in `{wanted}`").into()),
        }
        false
    }

    /// Whether a region of `op` can be entered without passing the limit on nesting.
    fn may_nest(&mut self, op: OpId) -> bool {
        let is_too_deep = self.written.is_none() && self.module.ancestors(op).count() > MAX_NESTING;
        if is_too_deep {
            self.report_op(
                op,
                Part::Name,
                format!("regions nest too deeply: the limit is {MAX_NESTING} levels"),
            );
        }
        !is_too_deep
    }

    /// Checks that an operand has one element, of one of some types.
    fn one_element(&mut self, op: OpId, index: usize, elems: &[ElemType], what: &str) {
        let Some(ty) =
            self.module.operands(op).get(index).and_then(|&value| self.module.known_type(value))
        else {
            return;
        };
        let ty = self.module.type_by_id(ty);
        if ty.element_count() != 1 || !elems.contains(&ty.elem()) {
            let elems = elems.iter().map(|elem| elem.name()).collect::<Vec<_>>().join(", ");
            let elems = elems
                .rsplit_once(", ")
                .map_or(elems.clone(), |(most, last)| format!("{most} or {last}"));
            self.report_op(
                op,
                Part::Operand(index),
                format!("{what} must be one {elems}, but this is {ty}"),
            );
        }
    }

    pub(super) fn branch_results(&mut self, op: OpId) -> Option<Expected> {
        self.one_element(op, 0, &[ElemType::I1], "a condition");
        let &[first, second] = self.module.regions(op) else { return None };
        if !self.may_nest(op)
            || [first, second]
                .map(|region| self.region(region, OpKind::Yield, Site::Op(op)))
                .contains(&false)
        {
            return None;
        }
        let types = |region| {
            self.module.yielded(region).iter().map(|&value| self.module.known_type(value)).collect()
        };
        let (mut expected, others): (Expected, Expected) = (types(first), types(second));
        let (first_end, end) = (self.module.terminator(first), self.module.terminator(second));
        if expected.len() != others.len() {
            let (these, those) = (count(others.len(), "value"), expected.len());
            if self.module.span(end) == self.module.span(op) {
                self.report_op(op, Part::Name, "an `if` that yields values needs an `else`");
            } else {
                self.report_op(
                    end,
                    Part::Name,
                    format!("this yields {these}, but the first branch yields {those}"),
                );
                self.note(self.module.span(first_end), "the first branch yields here");
            }
            return None;
        }
        for (index, (ty, other)) in expected.iter_mut().zip(others).enumerate() {
            if let Some((first, second)) = self.mismatch(*ty, other) {
                self.report_op(
                    end,
                    Part::Operand(index),
                    format!("this is {second}, but the first branch yields {first}"),
                );
                self.note(self.module.span(first_end), "the first branch yields here");
                *ty = None;
            }
        }
        Some(expected)
    }

    pub(super) fn loop_results(&mut self, op: OpId) -> Option<Expected> {
        let &[body] = self.module.regions(op) else { return None };
        if !self.is_broken(op) {
            self.loop_header(op, body);
        }
        if !self.may_nest(op)
            || !self.region(body, OpKind::Yield, Site::Op(op))
            || self.is_broken(op)
        {
            return None;
        }
        let (form, end) = (self.module.loop_form(body), self.module.terminator(body));
        let outputs = self.module.operands(end).len().checked_sub(form.has_condition.into());
        let Some(outputs) = outputs.filter(|&outputs| outputs >= form.carried) else {
            self.report_op(end, Part::Name, "this yields fewer values than the loop carries");
            return None;
        };
        if form.has_condition {
            self.one_element(end, outputs, &[ElemType::I1], "a condition");
        }
        let first_carried = 1 + usize::from(form.has_condition);
        let mut expected = Expected::new();
        for index in 0..outputs {
            let yielded = self.module.known_type(self.module.operands(end)[index]);
            if index >= form.carried {
                expected.push(yielded.and_then(|row| self.scan_type(op, index, row)));
                continue;
            }
            let argument = self.module.arguments(body)[first_carried + index];
            if let Some((carried, yielded)) =
                self.mismatch(self.module.known_type(argument), yielded)
            {
                let name = self.module.name(argument);
                self.report_op(
                    end,
                    Part::Operand(index),
                    format!("this is {yielded}, but the carried `%{name}` is {carried}"),
                );
            }
            expected.push(self.module.known_type(argument));
        }
        Some(expected)
    }

    fn loop_header(&mut self, op: OpId, body: RegionId) {
        use ElemType::{I1, I32, I64, U32, U64};
        let (trips, has_condition) =
            (self.module.trips(op), self.module.loop_form(body).has_condition);
        let has_count = matches!(trips, Trips::Value(_));
        if has_count {
            self.one_element(op, 0, &[I32, U32, I64, U64], "a trip count");
        }
        if has_condition {
            self.one_element(op, has_count.into(), &[I1], "a condition");
        } else if trips == Trips::Unbounded {
            self.report_op(op, Part::Name, "a loop needs `to`, `while` or both");
        }
        let index_type = self.module.intern_type(Type::scalar(I64));
        self.bind(op, self.module.arguments(body)[0], Some(index_type));
        for (operand, argument) in self.module.loop_bindings(op).collect::<Vec<_>>() {
            self.bind(op, argument, self.module.known_type(operand));
        }
    }

    fn bind(&mut self, op: OpId, argument: ValueId, ty: Option<TypeId>) {
        let written = self.module.known_type(argument);
        match self.mismatch(written, ty) {
            Some((written, ty)) => {
                let name = self.module.name(argument);
                self.report_op(
                    op,
                    Part::Name,
                    format!("the body's `%{name}` is {written}, but the loop gives it {ty}"),
                );
            }
            None => self.module.raw_set_type(argument, written.or(ty)),
        }
    }

    fn scan_type(&mut self, op: OpId, index: usize, row: TypeId) -> Option<TypeId> {
        let written =
            self.module.results(op).get(index).and_then(|&result| self.module.known_type(result));
        let written_rows =
            written.map(|ty| self.module.type_by_id(ty).shape().first().copied().unwrap_or(0));
        let count_is_poisoned = match self.module.trips(op) {
            Trips::Value(count) => self.module.known_type(count).is_none(),
            Trips::Literal(_) | Trips::Unbounded => false,
        };
        let rows = self.module.constant_trips(op).map(|trips| trips as usize).or(written_rows);
        let why = match rows.map(|rows| self.module.type_by_id(row).stacked(rows)) {
            Some(Ok(ty)) => return Some(self.module.intern_type(ty)),
            None if count_is_poisoned => return None,
            Some(Err(why)) => why,
            None => "the number of rows to scan cannot be inferred: write the result types after \
                     the loop"
                .to_owned(),
        };
        let last = self.outcome.findings.last();
        if !last.is_some_and(|last| {
            matches!(last.site, Site::Op(other) if other == op) && last.error.message == why
        }) {
            self.report_op(op, Part::Name, why);
        }
        None
    }

    pub(super) fn call_results(&mut self, op: OpId) -> Option<Expected> {
        let Some(callee) = self.module.callee(op) else {
            let symbol @ Attr::Symbol(name) = self.module.attrs(op).get("callee")? else {
                return None;
            };
            let hint = self.suggester.did_you_mean(
                "@",
                name,
                self.module.functions().map(|other| Some(self.module.function_name(other))),
            );
            self.report_op(
                op,
                Part::attr("callee"),
                format!("there is no function `{symbol}`{hint}"),
            );
            return None;
        };
        let (body, symbol) = (self.module.body(callee), self.module.symbol(callee));
        if self.is_broken_function(callee) {
            return None;
        }
        let (passed, taken) = (self.module.operands(op).len(), self.module.arguments(body).len());
        if passed != taken {
            self.report_op(
                op,
                Part::Name,
                format!("`{symbol}` takes {}, but is given {passed}", count(taken, "argument")),
            );
            self.note(self.module.function_span(callee), format!("`{symbol}` is defined here"));
        }
        for index in (0..taken).filter(|_| passed == taken) {
            let (operand, argument) =
                (self.module.operands(op)[index], self.module.arguments(body)[index]);
            if let Some((given, wanted)) =
                self.mismatch(self.module.known_type(operand), self.module.known_type(argument))
            {
                self.report_op(
                    op,
                    Part::Operand(index),
                    format!("this is {given}, but `{symbol}` takes {wanted}"),
                );
                self.note(self.module.value_span(argument), "the argument is declared here");
            }
        }
        let end = self
            .module
            .last_op(body)
            .filter(|&end| self.module.kind(end) == OpKind::Return && !self.is_broken(end))?;
        let returned: Expected =
            self.module.operands(end).iter().map(|&value| self.module.known_type(value)).collect();
        // A signature that disagrees with the `return` is reported there, and not at every call.
        let signature = self.written.and_then(|written| written.signatures.get(&callee));
        signature.is_none_or(|declared| *declared == *returned).then_some(returned)
    }
}
