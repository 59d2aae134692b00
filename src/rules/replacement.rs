//! Works out the ops that replace a match.

use std::ops::Range;

use smallvec::SmallVec;

use super::bindings::Bindings;
use super::canonical::{self, ABSENT};
use super::functions::Facts;
use super::rule::{RuleOp, VALUE};
use crate::base::{Span, count};
use crate::dialect::{Attr, AttrKind, Attrs, Dense, OpKind, Results, Signature};
use crate::tensor::Type;

/// An op with its attributes worked out. Its values are indices, as in a rule.
#[derive(Clone)]
pub(crate) struct ConcreteOp {
    pub kind: OpKind,
    pub operands: SmallVec<[usize; 4]>,
    pub results: Range<usize>,
    pub attrs: Attrs,
}

/// A part of a rule, and why it cannot be built.
type Invalid = (Span, String);

impl Bindings<'_> {
    /// The replacement's ops, whose results this binds. The pattern must be bound.
    pub fn build_replacement(&mut self) -> Result<Vec<ConcreteOp>, Invalid> {
        let (rule, mut built) = (self.rule, Vec::new());
        let replaced = self.ty(rule.root().results.start).clone();
        for op in rule.replacement.ops.iter().filter(|op| op.kind != OpKind::Constant) {
            // A constant with no type is a scalar that suits the operand beside it.
            let beside = op.operands.iter().skip(usize::from(op.kind == OpKind::Select));
            let beside = beside.filter_map(|&operand| self.facts(operand)).next();
            let scalar = Type::scalar(beside.map_or(replaced.elem(), |facts| facts.ty.elem()));
            for &operand in &op.operands {
                built.extend(self.build_constant(operand, &scalar)?);
            }
            built.push(self.build(op)?);
        }
        for &returned in &rule.replacement.returned {
            built.extend(self.build_constant(returned, &replaced)?);
        }
        Ok(built)
    }

    /// How the replacement changes the type of a result, if it does.
    pub fn changed_type(&self) -> Option<String> {
        let pairs = self.rule.pattern.returned.iter().zip(&self.rule.replacement.returned);
        let mut types = pairs.map(|(&old, &new)| (self.ty(old), self.ty(new)));
        types
            .find(|(old, new)| old != new)
            .map(|(old, new)| format!("it turns a {old} into a {new}"))
    }

    /// Builds `value` if it is a constant that has yet to be built.
    fn build_constant(
        &mut self,
        value: usize,
        usual: &Type,
    ) -> Result<Option<ConcreteOp>, Invalid> {
        let due = self.rule.replacement.definition(value).filter(|_| self.facts(value).is_none());
        let Some(op) = due else { return Ok(None) };
        let ty = match &self.rule.values[value].ty {
            Some(ty) => self.evaluate_type(ty).ok_or((ty.span, "this is no type".to_owned()))?,
            None => usual.clone(),
        };
        let attrs = self.evaluate_attrs(op)?;
        let contents = attrs.get(VALUE).and_then(|value| canonical::constant(value, &ty));
        let contents = contents.ok_or_else(|| (op.name, format!("its value does not fit {ty}")))?;
        self.define(op, attrs.with(VALUE, Attr::Dense(contents)), [ty]).map(Some)
    }

    fn build(&mut self, op: &RuleOp) -> Result<ConcreteOp, Invalid> {
        let attrs = self.evaluate_attrs(op)?;
        let (attrs, types) = self.infer(op, attrs).map_err(|why| (op.name, why))?;
        self.define(op, attrs, types)
    }

    fn evaluate_attrs(&self, op: &RuleOp) -> Result<Attrs, Invalid> {
        let undefined = |span| (span, format!("`{}` has no value", self.rule.text(span)));
        let attrs = op.attrs.iter().map(|(name, value)| {
            Ok((name.clone(), self.evaluate(value).ok_or_else(|| undefined(value.span))?))
        });
        attrs.collect()
    }

    fn define(
        &mut self,
        op: &RuleOp,
        attrs: Attrs,
        types: impl IntoIterator<Item = Type>,
    ) -> Result<ConcreteOp, Invalid> {
        for (result, ty) in op.results.clone().zip(types) {
            let facts = Facts { ty, is_constant: op.kind == OpKind::Constant, is_used_once: true };
            self.bind_value(result, facts)
                .map_err(|mismatch| (mismatch.span(), "its result has another type".to_owned()))?;
        }
        Ok(op.with_attrs(attrs))
    }

    /// The attributes as a program would write them, and the types of the results, if the op is
    /// valid with these attributes.
    pub(super) fn infer(
        &self,
        op: &RuleOp,
        mut attrs: Attrs,
    ) -> Result<(Attrs, SmallVec<[Type; 1]>), String> {
        let def = op.kind.def();
        for spec in def.declared_attrs() {
            let is_entry = |entry: &Attr| spec.kind == AttrKind::Floats || entry.as_int().is_some();
            match attrs.get(spec.name) {
                None => {}
                Some(Attr::Bool(true)) if spec.kind == AttrKind::Flag => {
                    attrs = attrs.with(spec.name, Attr::Flag);
                }
                Some(value) if *value == ABSENT && !spec.is_required() => {
                    _ = attrs.remove(spec.name)
                }
                Some(value)
                    if spec.kind.admits(value)
                        && value.as_list().is_none_or(|list| list.iter().all(is_entry)) => {}
                Some(value) => {
                    let (name, form) = (spec.name, spec.kind.describe());
                    return Err(format!("`{name}` must be {form}, but is {value}"));
                }
            }
        }
        let Results::Inferred(infer) = def.results else {
            return Err(format!("`{}` has no result", def.name));
        };
        let attrs = def.normalize(attrs);
        let operands: SmallVec<[&Type; 4]> = op.operands.iter().map(|&it| self.ty(it)).collect();
        let signature =
            Signature { name: def.name, operands: &operands, attrs: &attrs, replicas: 1 };
        let types = infer.types(def, &signature).map_err(|error| error.message)?;
        match types.len() == op.results.len() {
            true => Ok((attrs, types)),
            false => Err(format!("`{}` has {}", def.name, count(types.len(), "result"))),
        }
    }
}

impl ConcreteOp {
    /// What a constant holds.
    pub fn contents(&self) -> Option<&Dense> {
        match self.attrs.get(VALUE)? {
            Attr::Dense(contents) if self.kind == OpKind::Constant => Some(contents),
            _ => None,
        }
    }
}

impl RuleOp {
    pub(super) fn with_attrs(&self, attrs: Attrs) -> ConcreteOp {
        let (operands, results) = (self.operands[..].into(), self.results.clone());
        ConcreteOp { kind: self.kind, operands, results, attrs }
    }
}
