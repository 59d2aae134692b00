//! Regions, terminators, loops and branches.

use super::scopes::ResultName;
use super::{Builder, Fatal, Tail, top};
use crate::base::{Diagnostic, Span, count};
use crate::ir::{
    AttrsId, LoopForm, MAX_NESTING, OpHeader, OpId, OpKind, Placement, RegionId, Storage,
    TripsForm, TypeId,
};
use crate::text::literal;
use crate::text::source_map::StatementKind;
use crate::text::token::{Lexeme, Token};

#[derive(Default)]
pub(super) struct Regions {
    open: Vec<OpenRegion>,
    /// Regions whose op is not complete yet.
    pub closed: Vec<ClosedRegion>,
    /// The arguments of the next region to open.
    arguments: Vec<Argument>,
    /// For each open loop: its form, unless that is malformed, and its number of operands.
    loops: Vec<(Option<LoopForm>, u32)>,
}

struct OpenRegion {
    region: RegionId,
    brace: Lexeme,
    scope: usize,
    yielded: Option<Yielded>,
}

#[derive(Clone, Copy)]
pub(super) struct ClosedRegion {
    pub region: RegionId,
    yielded: Option<Yielded>,
}

/// How many of a `yield`'s operands are plain, scanned and the condition.
#[derive(Clone, Copy)]
struct Yielded {
    counts: [u32; 3],
    op: OpId,
    span: Span,
}

struct Argument {
    name: Option<Lexeme>,
    ty: Option<TypeId>,
    attrs: Option<AttrsId>,
}

impl Regions {
    #[inline]
    pub fn current(&self) -> RegionId {
        self.open.last().expect("statements are inside regions").region
    }

    pub fn last_closed(&self) -> RegionId {
        self.closed.last().expect("the grammar closed a region").region
    }

    pub fn take_closed(&mut self) -> ClosedRegion {
        self.closed.pop().expect("the grammar closed a region")
    }
}

impl Builder<'_> {
    pub fn argument(&mut self, name: Lexeme, ty: Option<Lexeme>, attrs: Option<AttrsId>) {
        let ty = ty.and_then(|ty| self.ty(ty));
        self.regions.arguments.push(Argument { name: Some(name), ty, attrs });
    }

    pub fn loop_index(&mut self, name: Option<Lexeme>) {
        self.scopes.needs_names |= name.is_none();
        self.regions.arguments.push(Argument { name, ty: None, attrs: None });
    }

    /// `^bb0(...):` names the arguments of a region in the generic form, and of no other.
    pub fn block_header(&mut self, label: Lexeme, arguments: u32) {
        self.mark(|marks| marks.statement(label, label, StatementKind::Label));
        let first = top(&self.regions.arguments, arguments);
        let has_signature = self.regions.open.is_empty() && !self.function.is_generic();
        let message = if has_signature && !self.regions.arguments.is_empty() {
            "a function's arguments go in its signature, and its body takes no block header"
        } else if first > 0 {
            "this loop's clauses name its arguments, so its body takes no block header"
        } else {
            return;
        };
        self.error(label.span, message);
        for argument in self.regions.arguments.split_off(first) {
            argument.name.into_iter().for_each(|name| self.maybe_defined(name));
        }
    }

    pub fn open_region(&mut self, brace: Lexeme) -> Result<(), Fatal> {
        if self.regions.open.len() > MAX_NESTING {
            let message = format!("regions nest too deeply: the limit is {MAX_NESTING} levels");
            return Err(Diagnostic::error(message).at(brace.span).into());
        }
        let (region, is_function) = (self.module.raw_region(), self.regions.open.is_empty());
        self.regions.open.push(OpenRegion {
            region,
            brace,
            scope: self.scopes.mark(),
            yielded: None,
        });
        for Argument { name, ty, attrs } in std::mem::take(&mut self.regions.arguments) {
            let value = match name {
                Some(name) => self.define(ResultName { name, size: 1 }),
                None => self.module.raw_value(None, None),
            };
            self.module.raw_set_type(value, ty);
            self.module.raw_push_argument(region, value, name.map(|name| name.span.start));
            match attrs {
                Some(attrs) if is_function => {
                    let attrs = self.without_graph_prefix(attrs, name.unwrap_or(brace));
                    self.module.raw_set_argument_attrs(value, attrs);
                }
                Some(_) => self.error(
                    name.unwrap_or(brace).span,
                    "only a function's arguments take attributes",
                ),
                None => {}
            }
        }
        Ok(())
    }

    pub fn close_region(&mut self, closer: Lexeme) {
        if let Some(OpenRegion { region, brace, scope, yielded }) = self.regions.open.pop() {
            self.mark(|marks| marks.block([brace, closer]));
            self.scopes.leave(scope);
            self.regions.closed.push(ClosedRegion { region, yielded });
        }
    }

    /// Closes all that is open when parsing stops early, so that every op is in a function. `end`
    /// is where the text ends.
    pub fn abandon(&mut self, end: usize) {
        let here = Lexeme { token: Token::Broken, span: Span::new(end..end), key: 0 };
        while !self.regions.open.is_empty() {
            let holder = self.finish_op(0, OpKind::Opaque, here, 0, Tail::BROKEN);
            for closed in self.regions.closed.drain(..) {
                self.module.raw_attach_region(holder, closed.region);
            }
            self.close_region(here);
        }
        if !self.regions.closed.is_empty() {
            self.end_function(None);
        }
    }

    pub fn terminator(&mut self, kind: OpKind, name: Lexeme, counts: [u32; 3], types: Option<u32>) {
        let tail = Tail { attrs: Some(AttrsId::none()), after: 0, types: 0 };
        let op = self.finish_op(0, kind, name, counts.iter().sum(), tail);
        if let Some(types) = types {
            self.check_operand_types(op, types, name);
        }
        self.note_yield(op, counts, name);
    }

    pub(super) fn note_yield(&mut self, op: OpId, counts: [u32; 3], name: Lexeme) {
        if let Some(open) =
            self.regions.open.last_mut().filter(|_| self.module.kind(op) == OpKind::Yield)
        {
            open.yielded = Some(Yielded { counts, op, span: name.span });
        }
    }

    /// `trips` is absent with no `to`, and holds the literal if there is one.
    pub fn begin_loop(
        &mut self,
        trips: Option<Option<Lexeme>>,
        has_condition: bool,
        carried: u32,
        captured: u32,
    ) {
        let operands =
            u32::from(trips == Some(None)) + u32::from(has_condition) + carried + captured;
        let trips = match trips {
            None => Some(TripsForm::Unbounded),
            Some(None) => Some(TripsForm::Operand),
            Some(Some(count)) => {
                let complaint = "a trip count must be an integer from 0 to 2^64 - 1";
                self.or_report(literal::integer(self.text, count.range(), complaint))
                    .map(TripsForm::Literal)
            }
        };
        let form = trips.map(|trips| LoopForm { trips, has_condition, carried: carried as usize });
        self.regions.loops.push((form, operands));
    }

    /// Begins a loop whose header could not be parsed.
    pub fn begin_broken_loop(&mut self) {
        self.regions.loops.push((None, 0));
    }

    pub fn end_loop(&mut self, results: u32, name: Lexeme, tail: Tail) {
        let (form, operands) = self.regions.loops.pop().expect("the grammar began a loop");
        let body = self.regions.take_closed();
        let op = self.finish_op(results, OpKind::Loop, name, operands, tail);
        self.attach_body(op, form, operands, body, name);
    }

    pub(super) fn attach_body(
        &mut self,
        op: OpId,
        form: Option<LoopForm>,
        operands: u32,
        body: ClosedRegion,
        name: Lexeme,
    ) {
        self.module.raw_attach_region(op, body.region);
        let Some(form) = form else {
            self.written.broken_ops.insert(op);
            return;
        };
        self.module.raw_set_loop_form(body.region, form);
        let (has, needs) = (
            self.module.arguments(body.region).len(),
            operands as usize + usize::from(form.trips != TripsForm::Operand),
        );
        if has != needs {
            self.error(
                name.span,
                format!("this loop's body has {}, but needs {needs}", count(has, "argument")),
            );
            self.written.broken_ops.insert(op);
        }
        let Some(yielded @ Yielded { counts: [carried, _, condition], .. }) = body.yielded else {
            return;
        };
        if carried as usize != form.carried {
            let (has, needs) = (count(carried as usize, "carried value"), form.carried);
            self.reject_yield(yielded, format!("this yields {has}, but the loop carries {needs}"));
        } else if condition > 0 && !form.has_condition {
            self.reject_yield(
                yielded,
                "this `yield` has a `while`, but its loop has none".to_owned(),
            );
        } else if condition != u32::from(form.has_condition) {
            self.reject_yield(
                yielded,
                "the loop has a `while`, so its `yield` must end in `while(%next)`".to_owned(),
            );
        }
    }

    fn reject_yield(&mut self, yielded: Yielded, message: String) {
        if self.written.broken_ops.insert(yielded.op) {
            self.error(yielded.span, message);
        }
    }

    pub fn branch(&mut self, results: u32, name: Lexeme, has_else: bool, tail: Tail) {
        let second = has_else.then(|| self.regions.take_closed());
        let first = self.regions.take_closed();
        let op = self.finish_op(results, OpKind::If, name, 1, tail);
        self.attach_branches(op, first, second, name);
    }

    pub(super) fn attach_branches(
        &mut self,
        op: OpId,
        first: ClosedRegion,
        second: Option<ClosedRegion>,
        name: Lexeme,
    ) {
        for ClosedRegion { region, yielded } in
            [first, second.unwrap_or_else(|| self.empty_branch(name))]
        {
            self.module.raw_attach_region(op, region);
            if !self.module.arguments(region).is_empty() {
                self.error(name.span, "the regions of an `if` take no arguments");
            }
            if let Some(yielded) = yielded.filter(|yielded| yielded.counts[1..] != [0, 0]) {
                self.reject_yield(
                    yielded,
                    "only a loop's `yield` takes `scan` and `while`".to_owned(),
                );
            }
        }
    }

    /// In the IR an `if` always has two regions.
    fn empty_branch(&mut self, name: Lexeme) -> ClosedRegion {
        let (attrs, storage, placement) = (AttrsId::none(), Storage::Fresh, Placement::NONE);
        let header = OpHeader {
            kind: OpKind::Yield,
            attrs,
            storage,
            placement,
            offset: Some(name.span.start),
        };
        let (region, end) = (self.module.raw_region(), self.module.raw_op(header, &[], &[]));
        self.module.raw_link(end, region, None);
        ClosedRegion { region, yielded: None }
    }
}
