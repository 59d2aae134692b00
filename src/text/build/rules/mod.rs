//! Rules. They are few and small, so each is first collected as it is written, and then checked.

mod check;
mod draft;
mod expressions;

use std::mem::take;
use std::sync::Arc;

pub(super) use self::draft::Draft;
use self::draft::{DraftOp, DraftSide};
use super::{Builder, top};
use crate::base::{Diagnostic, Span, did_you_mean};
use crate::ir::{Attr, OpKind};
use crate::rules::{Expression, Term, VALUE};
use crate::text::literal;
use crate::text::source_map::StatementKind;
use crate::text::token::Lexeme;

impl Builder<'_> {
    pub fn begin_rule(&mut self, keyword: Lexeme, name: Lexeme) {
        self.mark(|marks| marks.statement(keyword, name, StatementKind::Rule));
        let (start, name, earlier_errors) = (keyword.span.start, name.span, self.errors.len());
        *self.rule = Draft { start, name, earlier_errors, ..Draft::default() };
    }

    pub fn rule_argument(&mut self, name: Lexeme, ty: Option<Lexeme>) {
        self.mark(|marks| marks.definition(name, None, 1));
        let ty = ty.and_then(|ty| self.type_pattern(ty));
        self.rule.arguments.push((name.span, ty));
    }

    pub fn rule_conditions(&mut self) {
        self.rule.conditions = take(&mut self.rule.expressions);
    }

    pub fn rule_flag(&mut self, flag: Lexeme) {
        match flag.text(self.text) {
            "rounds" => self.rule.rounds = true,
            "commutes" => self.rule.commutes = true,
            other => {
                let hint = did_you_mean("", other, ["rounds", "commutes"]);
                self.error(flag.span, format!("a rule has no attribute `{other}`{hint}"));
            }
        }
    }

    /// A result or an operand.
    pub fn rule_name(&mut self, name: Lexeme) {
        self.rule.names.push(name);
    }

    pub fn rule_type(&mut self, ty: Lexeme) {
        self.rule.types.push(ty);
    }

    pub fn rule_attr(&mut self, name: Lexeme, has_value: bool) {
        let flag = Expression { span: name.span, term: Term::Literal(Attr::Flag) };
        let value = self.rule.expressions.pop_if(|_| has_value).unwrap_or(flag);
        if let Some(text) = self.or_report(literal::name(self.text, name.range())) {
            self.rule.attrs.push((text, name.span, value));
        }
    }

    pub fn rule_op(&mut self, results: u32, name: Lexeme) {
        let kind = self.op_kind(name.text(self.text), name);
        self.finish_rule_op(results, name, kind);
    }

    pub fn rule_constant(&mut self, results: u32, name: Lexeme, dense: Lexeme) {
        if let Some(value) = self.constant_pattern(dense, self.rule.types.first().copied()) {
            self.rule.attrs.push((VALUE.to_owned(), dense.span, value));
        }
        self.finish_rule_op(results, name, Some(OpKind::Constant));
    }

    pub fn broken_rule_op(&mut self, results: u32, name: Lexeme) {
        self.rule.is_broken = true;
        self.finish_rule_op(results, name, None);
    }

    fn finish_rule_op(&mut self, results: u32, name: Lexeme, kind: Option<OpKind>) {
        let names = take(&mut self.rule.names);
        let (results, operands) = names.split_at(results as usize);
        self.mark(|marks| {
            marks.statement(*results.first().unwrap_or(&name), name, StatementKind::InRule);
            results.iter().for_each(|&result| marks.definition(result, None, 1));
        });
        let types = take(&mut self.rule.types);
        let types = types.into_iter().filter_map(|ty| self.type_pattern(ty)).collect();
        let [results, operands] = [results, operands].map(spans);
        let attrs = take(&mut self.rule.attrs);
        self.rule.ops.push(DraftOp { kind, name: name.span, results, operands, attrs, types });
    }

    pub fn rule_side(&mut self, braces: [Lexeme; 2], end: Option<(Lexeme, u32)>) {
        let (keyword, returned) = end.unwrap_or((braces[1], 0));
        self.mark(|marks| {
            marks.block(braces);
            end.inspect(|_| marks.statement(keyword, keyword, StatementKind::InRule));
        });
        if end.is_none() && !self.rule.is_broken {
            self.error(braces[1].span, "each side of a rule ends in `return`");
        }
        let returned = spans(&self.rule.names.split_off(top(&self.rule.names, returned)));
        let side = DraftSide { ops: take(&mut self.rule.ops), returned, end: keyword.span };
        self.rule.sides.push(side);
        self.rule.end = braces[1].span.end;
    }

    pub fn end_rule(&mut self) {
        let draft = take(&mut *self.rule);
        let name = &self.text[draft.name.range()];
        if let Some(first) = self.rule_names.insert(name, draft.name) {
            let error = Diagnostic::error(format!("the rule `{name}` is defined twice"));
            self.report(error.at(draft.name).with_note(first, "first defined here"));
        }
        // What is missing from a rule with a mistake in it would be blamed again. Past the limit,
        // mistakes are not counted.
        if draft.is_broken || self.errors.len() > draft.earlier_errors || self.is_over_error_limit()
        {
            return;
        }
        match check::resolve(draft, self.module.shared_source()) {
            Ok(rule) => self.module.raw_push_rule(Arc::new(rule)),
            Err(errors) => errors.into_iter().for_each(|error| self.report(error)),
        }
    }
}

fn spans(lexemes: &[Lexeme]) -> Vec<Span> {
    lexemes.iter().map(|lexeme| lexeme.span).collect()
}
