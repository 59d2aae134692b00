//! What a rule's names stand for in one match.

use smallvec::SmallVec;

use super::canonical;
use super::expression::{Expression, Term};
use super::functions::{Body, Facts};
use super::rule::{Rule, RuleOp, TypePattern, VALUE};
use crate::base::Span;
use crate::dialect::{Attr, Attrs, OpKind};
use crate::tensor::{Shape, Type};

#[derive(Clone)]
pub(crate) struct Bindings<'r> {
    pub rule: &'r Rule,
    values: Vec<Option<Facts>>,
    variables: Vec<Option<Attr>>,
}

/// The part of a rule that does not fit.
#[derive(Clone, Copy)]
pub(crate) enum Mismatch {
    /// The span is that of the op, if the rule leaves the attribute out.
    Attr(Span, &'static str),
    Type(Span, usize),
    Condition(Span),
}

impl Mismatch {
    pub fn span(self) -> Span {
        let (Self::Attr(span, _) | Self::Type(span, _) | Self::Condition(span)) = self;
        span
    }
}

impl<'r> Bindings<'r> {
    pub fn new(rule: &'r Rule) -> Self {
        let (values, variables) = (vec![None; rule.values.len()], vec![None; rule.variables.len()]);
        Self { rule, values, variables }
    }

    pub(super) fn facts(&self, value: usize) -> Option<&Facts> {
        self.values[value].as_ref()
    }

    /// The type of a value that is bound.
    pub fn ty(&self, value: usize) -> &Type {
        &self.facts(value).expect("a value is bound before it is used").ty
    }

    pub fn bind_value(&mut self, value: usize, facts: Facts) -> Result<(), Mismatch> {
        if let Some(TypePattern { span, shape, elem }) = &self.rule.values[value].ty {
            let is_same = |wanted: Attr, actual: &Attr| wanted == *actual;
            let fits = self.unify(shape, &Attr::sizes(facts.ty.shape()), is_same)
                && self.unify(elem, &Attr::Elem(facts.ty.elem()), is_same);
            fits.then_some(()).ok_or(Mismatch::Type(*span, value))?;
        }
        self.values[value] = Some(facts);
        Ok(())
    }

    /// Fits an op of the pattern to an op of its kind, whose first operand has the type `first`.
    pub fn bind_attrs(
        &mut self,
        op: &RuleOp,
        attrs: &Attrs,
        first: Option<&Type>,
    ) -> Result<(), Mismatch> {
        let Some(first) = first.filter(|_| op.kind != OpKind::Constant) else {
            return self.bind_contents(op, attrs);
        };
        for spec in op.kind.def().attrs {
            let meaning = |value: Option<&Attr>| canonical::attribute(op.kind, spec, value, first);
            let (wanted, written) = (op.attr(spec.name), attrs.get(spec.name));
            let fits = match wanted {
                None => written.is_none() || meaning(written) == meaning(None),
                Some(wanted) => meaning(written).is_some_and(|actual| {
                    let means_it = |it, actual: &Attr| meaning(Some(&it)).as_ref() == Some(actual);
                    self.unify(wanted, &actual, means_it)
                }),
            };
            if !fits {
                return Err(Mismatch::Attr(wanted.map_or(op.name, |it| it.span), spec.name));
            }
        }
        Ok(())
    }

    fn bind_contents(&mut self, constant: &RuleOp, attrs: &Attrs) -> Result<(), Mismatch> {
        let Some(wanted) = constant.attr(VALUE) else { return Ok(()) };
        let mismatch = Mismatch::Attr(wanted.span, VALUE);
        let Some(Attr::Dense(actual)) = attrs.get(VALUE) else { return Err(mismatch) };
        canonical::uniform_number(actual).inspect(|number| self.bind_free(wanted, number));
        let wanted = self.evaluate(wanted).and_then(|it| canonical::constant(&it, actual.ty()));
        (wanted.as_ref() == Some(actual)).then_some(()).ok_or(mismatch)
    }

    /// Binds the free names in `wanted` to the parts of `actual` that they stand in the place of,
    /// and then compares the two.
    fn unify(
        &mut self,
        wanted: &Expression,
        actual: &Attr,
        is_same: impl FnOnce(Attr, &Attr) -> bool,
    ) -> bool {
        self.bind_free(wanted, actual);
        self.evaluate(wanted).is_some_and(|wanted| is_same(wanted, actual))
    }

    pub(super) fn bind_free(&mut self, wanted: &Expression, actual: &Attr) {
        match (&wanted.term, actual) {
            (&Term::Variable(name), _) => {
                self.variables[name].get_or_insert_with(|| actual.clone());
            }
            (Term::List(wanted), Attr::List(actual)) => {
                wanted.iter().zip(&**actual).for_each(|(each, entry)| self.bind_free(each, entry));
            }
            _ => {}
        }
    }

    /// Checks each condition whose names are all bound.
    pub fn check_conditions(&self) -> Result<(), Mismatch> {
        let fails = |condition: &&Expression| {
            self.is_bound(condition) && self.evaluate(condition) != Some(Attr::Bool(true))
        };
        self.rule
            .conditions
            .iter()
            .find(fails)
            .map_or(Ok(()), |it| Err(Mismatch::Condition(it.span)))
    }

    fn is_bound(&self, expression: &Expression) -> bool {
        !expression.any(&mut |part| match part.term {
            Term::Variable(name) => self.variables[name].is_none(),
            Term::Value(value) => self.values[value].is_none(),
            _ => false,
        })
    }

    pub(super) fn evaluate(&self, expression: &Expression) -> Option<Attr> {
        match &expression.term {
            Term::Literal(literal) => Some(literal.clone()),
            &Term::Variable(name) => self.variables[name].clone(),
            Term::Value(_) => None,
            Term::List(entries) => {
                let entries = entries.iter().map(|entry| self.evaluate(entry));
                Some(Attr::List(entries.collect::<Option<SmallVec<[_; 4]>>>()?[..].into()))
            }
            Term::Call(function, arguments) => match (&function.body, &arguments[..]) {
                (Body::OfValue(ask), &[Expression { term: Term::Value(value), .. }]) => {
                    self.facts(value).map(ask)
                }
                (Body::Unary(apply), [a]) => apply(&self.evaluate(a)?),
                (Body::Binary(apply), [a, b]) => apply(&self.evaluate(a)?, &self.evaluate(b)?),
                _ => None,
            },
        }
    }

    pub(super) fn evaluate_type(&self, ty: &TypePattern) -> Option<Type> {
        let Attr::Elem(elem) = self.evaluate(&ty.elem)? else { return None };
        Type::new(elem, &as_shape(&self.evaluate(&ty.shape)?)?).ok()
    }
}

pub(super) fn as_shape(list: &Attr) -> Option<Shape> {
    list.as_list()?.iter().map(|size| usize::try_from(size.as_int()?).ok()).collect()
}
