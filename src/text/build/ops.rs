//! Statements without regions, and what all statements share.

use super::{Builder, Tail, top};
use crate::base::{Id, count};
use crate::ir::{Attr, AttrsId, OpHeader, OpId, OpKind, ValueId};
use crate::text::op_names::{op_named, unknown_op};
use crate::text::source_map::StatementKind;
use crate::text::token::Lexeme;

/// Written operand types are compared in batches: looking up the type of a value defined long ago
/// misses the cache, and the processor overlaps such misses when they come together.
const CLAIMS_AT_ONCE: usize = 256;

impl<'s> Builder<'s> {
    #[inline]
    pub fn op(&mut self, results: u32, name: Lexeme, operands: u32, tail: Tail) {
        match self.op_kind(name.text(self.text), name) {
            Some(kind) => self.finish_op(results, kind, name, operands, tail),
            None => self.finish_op(
                results,
                OpKind::Opaque,
                name,
                operands,
                Tail { attrs: None, ..tail },
            ),
        };
    }

    /// An op with one result, its type, and nothing else. Most of a large file is such ops, so
    /// they skip the stacks.
    pub fn plain_op(&mut self, result: Lexeme, name: Lexeme, operands: u32, ty: Lexeme) {
        let kind = self.ops_by_name.get(name.bytes(self.text)).copied();
        let (Some(kind), Some(ty), None) = (kind, self.familiar_type(ty), &self.marks) else {
            self.push_type(ty);
            return self.single_op(result, name, operands, Tail::of_types(1));
        };
        let value = self.module.raw_value(Some(result.name()), Some(ty));
        self.bind(result, value);
        let (attrs, storage, placement) = self.op_attrs(kind, AttrsId::none());
        let header = OpHeader { kind, attrs, storage, placement, offset: Some(name.span.start) };
        let first_operand = top(&self.operands, operands);
        let op = self.module.raw_op(header, &self.operands[first_operand..], &[value]);
        self.operands.truncate(first_operand);
        self.module.raw_link(op, self.regions.current(), None);
    }

    /// An op with one result.
    pub fn single_op(&mut self, result: Lexeme, name: Lexeme, operands: u32, tail: Tail) {
        let results = self.result_name(result, None);
        self.op(results, name, operands, tail);
    }

    #[inline]
    pub(super) fn op_kind(&mut self, text: &'s str, name: Lexeme) -> Option<OpKind> {
        self.ops_by_name
            .get(text.as_bytes())
            .copied()
            .or_else(|| self.unfamiliar_op_kind(text, name))
    }

    #[cold]
    fn unfamiliar_op_kind(&mut self, text: &'s str, name: Lexeme) -> Option<OpKind> {
        let kind = op_named(text);
        self.ops_by_name.extend(kind.map(|kind| (text.as_bytes(), kind)));
        if kind.is_none() && !self.is_over_error_limit() {
            self.error(name.span, unknown_op(text));
        }
        kind
    }

    pub fn call(&mut self, results: u32, name: Lexeme, callee: Lexeme, operands: u32, tail: Tail) {
        let symbol = self.symbol(callee).map(|callee| Attr::Symbol(callee.into()));
        let attrs = self.with_attr(tail.attrs, "callee", symbol, callee);
        self.finish_op(results, OpKind::Call, name, operands, Tail { attrs, ..tail });
    }

    pub fn broken_op(&mut self, results: u32, name: Lexeme) {
        self.finish_op(results, OpKind::Opaque, name, 0, Tail::BROKEN);
    }

    /// Notes a `: (...) -> ...`, and gives its number of result types.
    pub fn op_signature(&mut self, (operands, results): (u32, u32)) -> u32 {
        self.operand_types = Some(operands);
        results
    }

    #[cold]
    fn check_signature(&mut self, op: OpId, operand_types: u32, lacks_types: bool, name: Lexeme) {
        if lacks_types {
            self.error(name.span, "this op names results, but its type has none");
            self.written.broken_ops.insert(op);
        }
        self.check_operand_types(op, operand_types, name);
    }

    /// Takes an op's parts off the stacks, and appends it to the open region.
    #[inline]
    pub(super) fn finish_op(
        &mut self,
        names: u32,
        kind: OpKind,
        name: Lexeme,
        operands: u32,
        tail: Tail,
    ) -> OpId {
        if let Some(marks) = &mut self.marks {
            let first_result = self.result_names.get(top(&self.result_names, names));
            let first = first_result.map_or(name, |result| result.name);
            marks.statement(first, name, StatementKind::Op(self.module.next_op_id()));
        }
        let has_sound_results = self.make_results(names, tail.types, name);
        let (attrs, storage, placement) =
            self.op_attrs(kind, tail.attrs.unwrap_or(AttrsId::none()));
        let header = OpHeader { kind, attrs, storage, placement, offset: Some(name.span.start) };
        let first_operand = top(&self.operands, operands);
        let op = self.module.raw_op(header, &self.operands[first_operand..], &self.results);
        self.operands.truncate(first_operand);
        self.module.raw_link(op, self.regions.current(), None);
        if tail.after > 0 {
            self.module.raw_set_after(
                op,
                self.constraints.drain(top(&self.constraints, tail.after)..).collect(),
            );
        }
        if let Some(operand_types) = self.operand_types.take() {
            self.check_signature(op, operand_types, names > 0 && tail.types == 0, name);
        }
        if tail.attrs.is_none() || !has_sound_results {
            self.written.broken_ops.insert(op);
        }
        op
    }

    /// Leaves the op's results in `self.results`, and says whether their names and types are sound.
    #[inline]
    fn make_results(&mut self, names: u32, types: u32, name: Lexeme) -> bool {
        self.results.clear();
        let first_name = top(&self.result_names, names);
        for index in first_name..self.result_names.len() {
            let group = self.result_names[index];
            let first = self.define(group).index();
            self.results.extend((first..first + group.size as usize).map(ValueId::from_index));
        }
        self.result_names.truncate(first_name);
        if names == 0 && types > 0 {
            self.results.extend((0..types).map(|_| self.module.raw_value(None, None)));
            self.scopes.needs_names = true;
        }
        let first_type = top(&self.types, types);
        let mut is_sound = types == 0 || types as usize == self.results.len();
        if is_sound {
            for (&result, &ty) in self.results.iter().zip(&self.types[first_type..]) {
                self.module.raw_set_type(result, ty);
                is_sound &= ty.is_some();
            }
        } else {
            let (named, typed) =
                (count(self.results.len(), "result"), count(types as usize, "type"));
            self.error(name.span, format!("this op names {named}, but has {typed}"));
        }
        self.types.truncate(first_type);
        is_sound
    }

    /// Checks the top `types` of the type stack against an op's operands, now or after inference.
    pub(super) fn check_operand_types(&mut self, op: OpId, types: u32, name: Lexeme) {
        let operands = self.module.operands(op);
        let written = self.types.drain(top(&self.types, types)..);
        if operands.len() != types as usize {
            let (has, typed) =
                (count(operands.len(), "operand"), count(types as usize, "operand type"));
            drop(written);
            return self.error(name.span, format!("this op has {has}, but {typed}"));
        }
        let claims = operands.iter().zip(written).enumerate();
        self.operand_claims
            .extend(claims.filter_map(|(index, (&operand, ty))| Some((operand, (op, index, ty?)))));
        if self.operand_claims.len() >= CLAIMS_AT_ONCE {
            self.settle_operand_claims();
        }
    }

    /// Leaves to the verifier the written operand types that are not plainly right.
    pub(super) fn settle_operand_claims(&mut self) {
        for (operand, claim @ (_, _, ty)) in self.operand_claims.drain(..) {
            if self.module.known_type(operand) != Some(ty) {
                self.written.operand_types.push(claim);
            }
        }
    }
}
