//! Resolves the names of a rule, and finds the mistakes that show without types.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::draft::{Draft, DraftAttr, DraftOp, DraftSide};
use crate::base::{Diagnostic, Source, Span, count, did_you_mean};
use crate::dialect::{FIELDS, Infer, Part, Results};
use crate::ir::{Attr, OpKind};
use crate::rules::{Expression, Rule, RuleOp, RuleValue, Side, Term, TypePattern, VALUE};
use crate::verify::{check_arity, check_op_attrs};

/// Matching recurses on each op, and may try both orders of each that commutes.
const MOST_OPS: usize = 64;
const MOST_COMMUTING: usize = 10;
const MOST_NAMES: usize = 256;

struct Resolver<'s> {
    text: &'s str,
    rule: Rule,
    /// The values that an op may use. Those of the replacement hide those of the pattern.
    values: FxHashMap<&'s str, usize>,
    /// The first value of the replacement, once that is reached.
    first_new: Option<usize>,
    is_used: Vec<bool>,
    errors: Vec<Diagnostic>,
}

pub(super) fn resolve(draft: Draft, source: &Arc<Source>) -> Result<Rule, Vec<Diagnostic>> {
    let Draft { start, end, name, arguments, mut conditions, rounds, commutes, sides, .. } = draft;
    let Ok([pattern, replacement]) = <[DraftSide; 2]>::try_from(sides) else {
        unreachable!("the grammar parsed two sides")
    };
    let ops = || pattern.ops.iter().chain(&replacement.ops);
    let names = arguments.len() + ops().map(|op| op.results.len()).sum::<usize>();
    if ops().count() > MOST_OPS || names > MOST_NAMES {
        let message =
            format!("this rule is too large: the limit is {MOST_OPS} ops and {MOST_NAMES} values");
        return Err(vec![Diagnostic::error(message).at(name)]);
    }
    let (extent, count) = (Span { start, end }, arguments.len());
    let rule = Rule {
        source: source.clone(),
        name,
        extent,
        arguments: count,
        rounds,
        commutes,
        ..Rule::default()
    };
    let (values, is_used, errors) = Default::default();
    let mut this = Resolver { text: source.text(), rule, values, first_new: None, is_used, errors };
    arguments.into_iter().for_each(|(name, ty)| this.define(name, ty));
    this.rule.pattern = this.side(pattern);
    let is_matched = this.is_used[..count].to_vec();
    conditions.iter_mut().for_each(|condition| this.expression(condition, false));
    this.rule.conditions = conditions;
    this.first_new = Some(this.rule.values.len());
    this.rule.replacement = this.side(replacement);
    if this.errors.is_empty() {
        this.errors.extend(check_structure(&this.rule, &is_matched, &this.is_used).err());
    }
    if this.errors.is_empty() { Ok(this.rule) } else { Err(this.errors) }
}

impl<'s> Resolver<'s> {
    fn text(&self, span: Span) -> &'s str {
        &self.text[span.range()]
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.errors.push(Diagnostic::error(message).at(span));
    }

    fn is_out_of_reach(&self, value: usize) -> bool {
        (self.rule.arguments..self.first_new.unwrap_or(0)).contains(&value)
    }

    fn define(&mut self, name: Span, mut ty: Option<TypePattern>) {
        for part in ty.iter_mut().flat_map(|ty| [&mut ty.shape, &mut ty.elem]) {
            self.expression(part, self.first_new.is_none());
        }
        let earlier = self.values.insert(self.text(name), self.rule.values.len());
        if let Some(earlier) = earlier.filter(|&earlier| !self.is_out_of_reach(earlier)) {
            let error = Diagnostic::error(format!("`{}` is defined twice", self.text(name)));
            let first = self.rule.values[earlier].name;
            self.errors.push(error.at(name).with_note(first, "first defined here"));
        }
        self.rule.values.push(RuleValue { name, ty });
        self.is_used.push(false);
    }

    fn value(&mut self, name: Span) -> Option<usize> {
        let (text, rule) = (self.text(name), &self.rule);
        let found = self.values.get(text).copied();
        if found.is_none() {
            let known = (0..rule.values.len()).map(|value| &rule.value_name(value)[1..]);
            let hint = did_you_mean("%", &text[1..], known);
            self.error(name, format!("`{text}` is not defined{hint}"));
        }
        found
    }

    fn operand(&mut self, name: Span) -> usize {
        let Some(value) = self.value(name) else { return 0 };
        if self.is_out_of_reach(value) {
            let message =
                format!("`{}` belongs to the pattern, which is replaced", self.text(name));
            let help = "the replacement starts from the rule's arguments";
            self.errors.push(Diagnostic::error(message).at(name).with_help(help));
        }
        self.is_used[value] = true;
        value
    }

    /// `binds` says whether a new `$` name may stand here.
    fn expression(&mut self, expression: &mut Expression, binds: bool) {
        let (span, text) = (expression.span, self.text(expression.span));
        match &mut expression.term {
            Term::Literal(_) => {}
            Term::Variable(index) => *index = self.variable(span, binds),
            Term::Value(_) => {
                let help = format!(
                    "ask about it, as in `rank({text})`, or bind a constant's value with `dense<$c>`"
                );
                let error = Diagnostic::error(format!("`{text}` is a tensor, and no attribute"));
                self.errors.push(error.at(span).with_help(help));
            }
            Term::List(entries) => entries.iter_mut().for_each(|it| self.expression(it, binds)),
            Term::Call(function, arguments) if function.takes_value() => match &mut arguments[0] {
                Expression { span, term: Term::Value(index) } => {
                    *index = self.value(*span).unwrap_or(0)
                }
                other => self
                    .error(other.span, format!("`{}` takes a value, such as `%x`", function.name)),
            },
            Term::Call(_, arguments) => {
                arguments.iter_mut().for_each(|it| self.expression(it, false))
            }
        }
    }

    fn variable(&mut self, name: Span, binds: bool) -> usize {
        let (text, known) = (self.text(name), self.rule.variables.len());
        let names = || self.rule.variables.iter().map(|&each| &self.text(each)[1..]);
        if let Some(index) = names().position(|each| each == &text[1..]) {
            return index;
        } else if known == MOST_NAMES {
            self.error(
                name,
                format!("this rule is too large: the limit is {MOST_NAMES} `$` names"),
            );
            return 0;
        } else if !binds {
            let hint = did_you_mean("$", &text[1..], names());
            let error = Diagnostic::error(format!("`{text}` is not bound{hint}")).at(name);
            let help = format!(
                "the pattern binds a name where it stands alone, as in `{{factor = {text}}}`"
            );
            self.errors.push(error.with_help(help));
        }
        self.rule.variables.push(name);
        known
    }

    fn side(&mut self, DraftSide { ops, returned, end }: DraftSide) -> Side {
        let ops = ops.into_iter().map(|op| self.op(op)).collect();
        Side { ops, returned: returned.into_iter().map(|name| self.operand(name)).collect(), end }
    }

    fn op(&mut self, op: DraftOp) -> RuleOp {
        let kind = op.kind.expect("a rule with a mistake is not resolved");
        self.errors.extend(check_form(kind, &op).err());
        let DraftOp { name, results, operands, mut attrs, types, .. } = op;
        let operands = operands.into_iter().map(|operand| self.operand(operand)).collect();
        attrs.retain(|(attr, span, _)| self.keeps_field(attr, *span));
        if kind.def().is_foldable() {
            self.errors.extend(check_attrs(kind, name, &attrs));
        }
        // An op's own attributes are matched in the order of its definition.
        attrs.sort_by_key(|(attr, ..)| kind.def().attrs.iter().position(|spec| spec.name == attr));
        attrs.retain(|(attr, ..)| {
            let is_own = kind.def().attrs.iter().any(|spec| spec.name == attr) || attr == VALUE;
            is_own || self.first_new.is_some() && kind != OpKind::Constant
        });
        attrs.iter_mut().for_each(|(_, _, value)| self.expression(value, self.first_new.is_none()));
        let (first, mut types) = (self.rule.values.len(), types.into_iter());
        results.into_iter().for_each(|result| self.define(result, types.next()));
        let attrs = attrs.into_iter().map(|(attr, _, value)| (attr, value)).collect();
        RuleOp { kind, name, operands, results: first..self.rule.values.len(), attrs }
    }

    /// A pattern may be pasted from a program, so its placement and `view` are let be.
    fn keeps_field(&mut self, attr: &str, span: Span) -> bool {
        let why = match (attr, self.first_new) {
            _ if !FIELDS.contains(&attr) => return true,
            ("inplace", None) => "an op that writes is never matched",
            (_, None) => return false,
            ("ipu" | "stage", _) => "new ops are placed where the old ones were",
            _ => "new ops have storage of their own, until the pass `inplace` runs",
        };
        self.error(span, format!("a rule cannot say `{attr}`: {why}"));
        false
    }
}

fn check_form(kind: OpKind, op: &DraftOp) -> Result<(), Diagnostic> {
    let (def, results) = (kind.def(), op.results.len());
    let error = |message: String| Err(Diagnostic::error(message).at(op.name));
    if kind != OpKind::Constant && !def.is_foldable() {
        return error(format!(
            "a rule cannot hold `{kind}`: only pure ops that can be run are tested"
        ));
    } else if results == 0 {
        return error(format!("the result of `{kind}` needs a name"));
    } else if results > 1 && !matches!(def.results, Results::Inferred(Infer::Several(_))) {
        return error(format!("`{kind}` has 1 result, but {results} are named"));
    } else if !op.types.is_empty() && op.types.len() != results {
        let (named, typed) = (count(results, "result"), count(op.types.len(), "type"));
        return error(format!("this op names {named}, but has {typed}"));
    }
    check_arity(def, op.operands.len()).map_err(|error| {
        let span = if let Part::Operand(index) = error.part { op.operands[index] } else { op.name };
        Diagnostic::error(error.message).at(span)
    })
}

/// The verifier's own checks, but for the form of values that are yet to be computed.
fn check_attrs(kind: OpKind, name: Span, attrs: &[DraftAttr]) -> Vec<Diagnostic> {
    let named = |name: &str| attrs.iter().find(|(own, ..)| own == name);
    let known = attrs
        .iter()
        .map(|(name, _, value)| (name.clone(), value.as_literal().unwrap_or(Attr::Flag)));
    let errors = check_op_attrs(kind, &known.collect()).into_iter().filter_map(|error| {
        let span = match &error.part {
            Part::AttrName(attr) => named(attr)?.1,
            Part::AttrValue(attr) | Part::AttrEntry(attr, _) => {
                let (_, _, value) = named(attr)?;
                value.as_literal().and(Some(value.span))?
            }
            _ => name,
        };
        Some(Diagnostic::error(error.message).at(span))
    });
    let mut seen = rustc_hash::FxHashSet::default();
    let repeats = attrs.iter().filter(|(attr, ..)| !seen.insert(attr));
    let twice = repeats
        .map(|(attr, span, _)| Diagnostic::error(format!("`{attr}` is given twice")).at(*span));
    errors.chain(twice).collect()
}

/// `is_matched` says which arguments the pattern uses.
fn check_structure(rule: &Rule, is_matched: &[bool], is_used: &[bool]) -> Result<(), Diagnostic> {
    let error = |span, message: String| Err(Diagnostic::error(message).at(span));
    let (pattern, replacement) = (&rule.pattern, &rule.replacement);
    let returns_last = |side: &Side| {
        side.ops.last().is_some_and(|last| last.results.clone().eq(side.returned.iter().copied()))
    };
    let is_dead = |op: &&RuleOp| !is_used[op.results.clone()].contains(&true);
    let (old, new) = (pattern.returned.len(), replacement.returned.len());
    if !returns_last(pattern) || rule.root().kind == OpKind::Constant {
        error(
            pattern.end,
            "a pattern returns all the results of its last op, which is no constant".into(),
        )
    } else if let Some(argument) = is_matched.iter().position(|&is_matched| !is_matched) {
        let name = rule.value_name(argument);
        error(
            rule.values[argument].name,
            format!("the pattern does not use `{name}`, so nothing would bind it"),
        )
    } else if let Some(dead) = pattern.ops.iter().chain(&replacement.ops).find(is_dead) {
        error(dead.name, format!("nothing uses `{}`", rule.value_name(dead.results.start)))
    } else if old != new {
        let old = count(old, "value");
        error(replacement.end, format!("the pattern returns {old}, but the replacement {new}"))
    } else if new > 1 && !returns_last(replacement) {
        error(replacement.end, "several results are replaced by all those of one op".into())
    } else if pattern.ops.iter().filter(|op| rule.may_swap_operands(op)).count() > MOST_COMMUTING {
        error(
            rule.name,
            format!("this rule is too large: the limit is {MOST_COMMUTING} ops that commute"),
        )
    } else {
        Ok(())
    }
}
