//! Finds types and attributes that fit a rule, one op at a time.

use super::case::Instance;
use super::draw::Draw;
use crate::base::{Budget, Diagnostic, Span};
use crate::dialect::{Attr, AttrSpec, Attrs, OpKind};
use crate::rules::bindings::as_shape;
use crate::rules::{
    Bindings, ConcreteOp, Expression, Facts, Mismatch, Rule, RuleOp, Term, VALUE, canonical,
};
use crate::tensor::Type;

/// Draws for one op, before the instance is given up.
const TRIES: usize = 12;
/// What one draw takes from the budget.
const DRAW: usize = 24;

/// The part of a rule that a draw failed at, and why.
type Obstacle = (Span, String);

/// The instances of a rule, until the budget for testing it is spent.
pub(crate) struct Instances<'r> {
    rule: &'r Rule,
    draw: Draw,
    budget: Budget,
    /// How many times the budget may start over, while few instances have been found.
    extensions: usize,
    found: usize,
    /// Of the smallest instance so far.
    least_work: usize,
    /// What stopped the draw that got through the most ops.
    furthest: Option<(usize, Obstacle)>,
}

impl<'r> Iterator for Instances<'r> {
    type Item = Instance<'r>;

    fn next(&mut self) -> Option<Instance<'r>> {
        while self.spend(DRAW) {
            let mut pattern = Vec::new();
            match self.instance(&mut pattern) {
                Ok(instance) => {
                    self.found += 1;
                    return Some(instance);
                }
                Err(why) if self.furthest.as_ref().is_none_or(|it| it.0 < pattern.len()) => {
                    self.furthest = Some((pattern.len(), why));
                }
                Err(_) => {}
            }
        }
        None
    }
}

impl<'r> Instances<'r> {
    pub fn new(rule: &'r Rule) -> Self {
        let (draw, budget) = (Draw::new(rule), Budget::RULE_TEST);
        Self { rule, draw, budget, extensions: 2, found: 0, least_work: usize::MAX, furthest: None }
    }

    /// Says whether any budget is left.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        const ENOUGH: usize = 200;
        if self.budget.spend(work).is_err() {
            let extends = self.found < ENOUGH && self.extensions > 0;
            self.extensions -= usize::from(extends);
            self.budget = if extends { Budget::RULE_TEST } else { Budget::of(0) };
        }
        self.budget.left() > 0
    }

    /// Goes on to look for small instances that are like one that failed.
    pub(super) fn narrow_to(&mut self, failed: &Instance<'_>) {
        if self.draw.suspect.replace(failed.bindings.ty(0).elem()).is_none() {
            (self.budget, self.extensions) = (Budget::RULE_TEST, 0);
        }
    }

    pub(super) fn why_none_ran(&self) -> Diagnostic {
        let rule = self.rule;
        let (part, why) = match &self.furthest {
            Some((_, (part, why))) if self.found == 0 => (*part, why.as_str()),
            _ => (rule.name, "its pattern stops with an error on every input tried"),
        };
        rule.error(
            part,
            format!("no instance of the rule `{}` could be tested: {why}", rule.name()),
        )
        .with_help("if the rule is as you meant it, give its arguments types that fit")
    }

    fn instance(&mut self, pattern: &mut Vec<ConcreteOp>) -> Result<Instance<'r>, Obstacle> {
        let (rule, mut bindings) = (self.rule, Bindings::new(self.rule));
        self.draw.start_instance();
        // Their sizes may be used by any op.
        for argument in (0..rule.arguments).filter(|&it| rule.values[it].ty.is_some()) {
            self.retry(&mut bindings, |this, bindings, failures| {
                this.operand(bindings, argument, None, failures).map(drop)
            })?;
        }
        for op in rule.pattern.ops.iter().filter(|op| op.kind != OpKind::Constant) {
            let ops = self.retry(&mut bindings, |this, it, failures| this.op(it, op, failures))?;
            pattern.extend(ops);
        }
        let replacement = bindings.build_replacement()?;
        // A constant that broadcasts the result is no fault of the rule's, which just does not apply.
        let is_shaped = |op: &ConcreteOp| {
            op.kind == OpKind::Constant && bindings.ty(op.results.start).rank() > 0
        };
        if let Some(how) = bindings.changed_type().filter(|_| pattern.iter().any(is_shaped)) {
            return Err((rule.replacement.end, how));
        }
        let instance = Instance { bindings, pattern: pattern.clone(), replacement };
        // Once there are small instances, a large one must not take the budget of many.
        let is_greedy = instance.work() / 4 > self.least_work.max(Budget::RULE_TEST.left() / 256);
        self.least_work = self.least_work.min(instance.work());
        match Budget::RULE_RUN.covers(instance.work()) && !is_greedy {
            true => Ok(instance),
            false => Err((
                rule.name,
                "its tensors are too large; name sizes, as in `tensor<$n x f32>`".into(),
            )),
        }
    }

    /// Repeats a step until it and the conditions hold, and keeps only what that try bound.
    fn retry<T>(
        &mut self,
        bindings: &mut Bindings<'r>,
        step: impl Fn(&mut Self, &mut Bindings<'r>, usize) -> Result<T, Obstacle>,
    ) -> Result<T, Obstacle> {
        let (known, mut unmet) = (self.draw.earlier.len(), None);
        for failures in 0..TRIES {
            self.spend(DRAW);
            self.draw.rewind(known);
            let mut attempt = bindings.clone();
            match (step(self, &mut attempt, failures), attempt.check_conditions()) {
                (Ok(made), Ok(())) => {
                    *bindings = attempt;
                    return Ok(made);
                }
                (Ok(_), Err(mismatch)) => unmet = Some(unmet_condition(&attempt, mismatch)),
                (Err(why), _) => _ = unmet.get_or_insert(why),
            }
        }
        Err(unmet.expect("every try failed"))
    }

    /// Gives the op, after those of its operands that are new constants.
    fn op(
        &mut self,
        bindings: &mut Bindings<'r>,
        op: &RuleOp,
        failures: usize,
    ) -> Result<Vec<ConcreteOp>, Obstacle> {
        let mut made = Vec::new();
        for &operand in &op.operands {
            if bindings.facts(operand).is_none() {
                let beside = op.operands.iter().rev().find_map(|&other| bindings.facts(other));
                let beside = beside.map(|facts| facts.ty.clone());
                made.extend(self.operand(bindings, operand, beside.as_ref(), failures)?);
            }
        }
        let first = op.operands.first().map(|&first| bindings.ty(first).clone());
        let mut attrs = Attrs::new();
        for spec in op.kind.def().attrs {
            if let (Some(wanted), Some(first)) = (op.attr(spec.name), &first) {
                let value = self.attr(bindings, wanted, op.kind, spec, first);
                // A later attribute may be computed from this one.
                let meaning = canonical::attribute(op.kind, spec, Some(&value), first);
                meaning.inspect(|meaning| bindings.bind_free(wanted, meaning));
                attrs = attrs.with(spec.name, value);
            }
        }
        let (attrs, types) = bindings.infer(op, attrs).map_err(|why| (op.name, why))?;
        bindings.bind_attrs(op, &attrs, first.as_ref()).map_err(obstacle)?;
        for (result, ty) in op.results.clone().zip(types) {
            self.bind(bindings, result, ty, false)?;
        }
        made.push(op.with_attrs(attrs));
        Ok(made)
    }

    fn attr(
        &mut self,
        bindings: &Bindings<'r>,
        wanted: &Expression,
        kind: OpKind,
        spec: &AttrSpec,
        first: &Type,
    ) -> Attr {
        self.implied(bindings, wanted).unwrap_or_else(|| match &wanted.term {
            Term::List(entries) => {
                let drawn = self.draw.attr(kind, spec, first);
                let entry = |(index, entry)| {
                    let drawn = || drawn.as_list()?.get(index).cloned();
                    let size = Attr::Int(self.draw.size() as i64);
                    self.implied(bindings, entry).or_else(drawn).unwrap_or(size)
                };
                Attr::List(entries.iter().enumerate().map(entry).collect())
            }
            _ => self.draw.attr(kind, spec, first),
        })
    }

    /// Binds an argument or a constant, and gives the op of a constant.
    fn operand(
        &mut self,
        bindings: &mut Bindings<'r>,
        value: usize,
        beside: Option<&Type>,
        failures: usize,
    ) -> Result<Option<ConcreteOp>, Obstacle> {
        let constant = self.rule.pattern.definition(value);
        let mut ty = self.ty(bindings, value, beside, failures)?;
        let Some((op, wanted)) = constant.and_then(|op| Some((op, op.attr(VALUE)?))) else {
            let is_constant = self.draw.random.bool();
            return self.bind(bindings, value, ty, is_constant).map(|()| None);
        };
        if self.rule.values[value].ty.is_none() && self.draw.random.u8(..3) > 0 {
            ty = Type::scalar(ty.elem());
        }
        let number = self.implied(bindings, wanted);
        let number = number.unwrap_or_else(|| self.draw.elements.number(ty.elem()));
        let contents = canonical::constant(&number, &ty);
        let contents = contents.ok_or_else(|| (wanted.span, format!("this does not fit {ty}")))?;
        let attrs = Attrs::new().with(VALUE, Attr::Dense(contents));
        bindings.bind_attrs(op, &attrs, None).map_err(obstacle)?;
        self.bind(bindings, value, ty, true)?;
        Ok(Some(op.with_attrs(attrs)))
    }

    fn ty(
        &mut self,
        bindings: &Bindings<'r>,
        value: usize,
        beside: Option<&Type>,
        failures: usize,
    ) -> Result<Type, Obstacle> {
        let written = self.rule.values[value].ty.as_ref();
        let asked = |question: &str| {
            equated(bindings, |side| {
                matches!(&side.term, Term::Call(function, asked) if function.name == question
                    && matches!(asked[0].term, Term::Value(it) if it == value))
            })
        };
        let elem =
            match written.and_then(|ty| bindings.evaluate(&ty.elem)).or_else(|| asked("elem")) {
                Some(Attr::Elem(elem)) => elem,
                _ => self.draw.elem(beside, failures),
            };
        let shape = match written.map(|ty| &ty.shape.term) {
            Some(Term::List(sizes)) => {
                let size = |size| {
                    let implied = self.implied(bindings, size).and_then(|size| size.as_int());
                    implied.map_or_else(|| self.draw.size(), |size| size as usize)
                };
                sizes.iter().map(size).collect()
            }
            _ => asked("shape")
                .and_then(|it| as_shape(&it))
                .unwrap_or_else(|| self.draw.shape(beside)),
        };
        Type::new(elem, &shape).map_err(|why| (self.rule.values[value].name, why))
    }

    fn bind(
        &mut self,
        bindings: &mut Bindings<'r>,
        value: usize,
        ty: Type,
        is_constant: bool,
    ) -> Result<(), Obstacle> {
        self.draw.earlier.push(ty.clone());
        let is_used_once = self.draw.random.u8(..8) > 0;
        bindings.bind_value(value, Facts { ty, is_constant, is_used_once }).map_err(obstacle)
    }

    /// The value that an expression has already, or that a condition gives it.
    fn implied(&self, bindings: &Bindings<'r>, wanted: &Expression) -> Option<Attr> {
        bindings.evaluate(wanted).or_else(|| {
            let Term::Variable(name) = wanted.term else { return None };
            equated(bindings, |side| matches!(side.term, Term::Variable(it) if it == name))
        })
    }
}

/// The other side of a condition `a == b`, since chance would seldom meet it.
fn equated(bindings: &Bindings<'_>, is_unknown: impl Fn(&Expression) -> bool) -> Option<Attr> {
    bindings.rule.conditions.iter().find_map(|condition| match &condition.term {
        Term::Call(function, sides) if function.name == "==" => {
            bindings.evaluate(&sides[1 - sides.iter().position(&is_unknown)?])
        }
        _ => None,
    })
}

fn unmet_condition(bindings: &Bindings<'_>, mismatch: Mismatch) -> Obstacle {
    let condition = bindings.rule.conditions.iter().find(|it| it.span == mismatch.span());
    match condition.and_then(|condition| bindings.evaluate(condition)) {
        None | Some(Attr::Bool(_)) => obstacle(mismatch),
        Some(value) => (mismatch.span(), format!("this is no truth, but a value such as {value}")),
    }
}

fn obstacle(mismatch: Mismatch) -> Obstacle {
    let why = match mismatch {
        Mismatch::Attr(..) => "this attribute never fitted",
        Mismatch::Type(..) => "the value never had this type",
        Mismatch::Condition(_) => "this condition never held",
    };
    (mismatch.span(), why.to_owned())
}
