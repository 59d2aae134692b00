//! Fits a rule's pattern to the ops that lead to one op.
//!
//! It first follows operands back from the root, which is cheap and rules out most ops. Only then
//! does it look at types, attributes and conditions.

use smallvec::{SmallVec, smallvec};

use crate::base::Span;
use crate::ir::{Module, OpId, OpKind, ValueId};
use crate::passes::cleanup::canonicalize::known_contents;
use crate::rewrite::Rewriter;
use crate::rules::{Bindings, ConcreteOp, Facts, Mismatch, Rule, RuleOp};

/// What each value of a rule stands for.
type Values = SmallVec<[Option<ValueId>; 16]>;

pub(super) struct Match {
    /// The matched ops but for constants, with the root last.
    pub ops: Vec<OpId>,
    pub values: Vec<Option<ValueId>>,
    pub replacement: Vec<ConcreteOp>,
}

/// Where a pattern stopped fitting.
pub(super) struct Miss {
    /// How many steps of the match came before.
    pub progress: usize,
    pub op: OpId,
    pub part: Span,
    pub reason: Reason,
}

pub(super) enum Reason {
    NotMadeBy(ValueId, OpKind),
    InAnotherRegion(ValueId),
    OperandCount(usize),
    /// Where the pattern has one name twice.
    NotTheSame(ValueId, ValueId),
    Attr(&'static str),
    Type(ValueId),
    Condition,
    Replacement(String),
}

/// The op that defines a value, or the constant that it is a capture of.
pub(super) fn maker(module: &Module, value: ValueId) -> Option<OpId> {
    module.producer(value).or_else(|| {
        let captured = module.producer(module.behind_captures(value));
        captured.filter(|&op| module.kind(op) == OpKind::Constant)
    })
}

/// `root` has the kind of the rule's root.
pub(super) fn match_rule(rule: &Rule, module: &Rewriter<'_>, root: OpId) -> Result<Match, Miss> {
    let mut values: Values = smallvec![None; rule.values.len()];
    values[rule.root().results.start] = Some(module.result(root));
    Matcher { rule, module, root }.ops(&rule.pattern.ops, values)
}

struct Matcher<'a, 'm> {
    rule: &'a Rule,
    module: &'a Rewriter<'m>,
    root: OpId,
}

impl Matcher<'_, '_> {
    /// Matches the last of the ops that are `left`, and then the others.
    fn ops(&self, left: &[RuleOp], mut values: Values) -> Result<Match, Miss> {
        let Some((wanted, earlier)) = left.split_last() else { return self.details(values) };
        let (module, op) = (self.module, self.op_for(wanted, &values));
        let progress = self.rule.pattern.ops.len() - left.len();
        let miss = |(part, reason)| Miss { progress, op, part, reason };
        if wanted.kind == OpKind::Constant {
            return self.ops(earlier, values);
        }
        let (operands, results) = (module.operands(op), module.results(op));
        if (operands.len(), results.len()) != (wanted.operands.len(), wanted.results.len()) {
            return Err(miss((wanted.name, Reason::OperandCount(wanted.operands.len()))));
        }
        for (index, &result) in wanted.results.clone().zip(results) {
            self.bind(index, result, &mut values).map_err(miss)?;
        }
        let with_operands = |operands: &[ValueId]| {
            let mut values = values.clone();
            for (&index, &operand) in wanted.operands.iter().zip(operands) {
                self.bind(index, operand, &mut values).map_err(miss)?;
            }
            self.ops(earlier, values)
        };
        with_operands(operands).or_else(|first| match *operands {
            [a, b] if self.rule.may_swap_operands(wanted) => with_operands(&[b, a])
                .map_err(|second| if second.progress > first.progress { second } else { first }),
            _ => Err(first),
        })
    }

    fn op_for(&self, wanted: &RuleOp, values: &Values) -> OpId {
        let result = values[wanted.results.clone()].iter().find_map(|&value| value);
        result.and_then(|it| maker(self.module, it)).expect("a later op has bound a result")
    }

    fn bind(
        &self,
        index: usize,
        value: ValueId,
        values: &mut Values,
    ) -> Result<(), (Span, Reason)> {
        let (module, wanted) = (self.module, self.rule.pattern.definition(index));
        let is_constant = wanted.is_some_and(|wanted| wanted.kind == OpKind::Constant);
        if let Some(bound) = values[index] {
            let is_same = bound == value
                || is_constant
                    && known_contents(module, bound)
                        .is_some_and(|it| Some(it) == known_contents(module, value));
            return is_same
                .then_some(())
                .ok_or((self.rule.values[index].name, Reason::NotTheSame(bound, value)));
        }
        values[index] = Some(value);
        let Some(wanted) = wanted else { return Ok(()) };
        let is_right = |&op: &OpId| {
            let result = module.results(op).get(index - wanted.results.start);
            module.kind(op) == wanted.kind && (is_constant || result == Some(&value))
        };
        match maker(module, value).filter(is_right) {
            None => Err((wanted.name, Reason::NotMadeBy(value, wanted.kind))),
            Some(op) if !is_constant && module.region_of(op) != module.region_of(self.root) => {
                Err((wanted.name, Reason::InAnotherRegion(value)))
            }
            Some(_) => Ok(()),
        }
    }

    fn details(&self, values: Values) -> Result<Match, Miss> {
        let Self { rule, module, root } = *self;
        let value = |index: usize| values[index].expect("the pattern's values are bound");
        let miss = |step: usize, op, part, reason| Miss {
            progress: rule.pattern.ops.len() + step,
            op,
            part,
            reason,
        };
        let mismatch = |step, op, mismatch: Mismatch| {
            miss(
                step,
                op,
                mismatch.span(),
                match mismatch {
                    Mismatch::Attr(_, name) => Reason::Attr(name),
                    Mismatch::Type(_, index) => Reason::Type(value(index)),
                    Mismatch::Condition(_) => Reason::Condition,
                },
            )
        };
        let (mut bindings, mut ops) = (Bindings::new(rule), Vec::new());
        for argument in 0..rule.arguments {
            bindings
                .bind_value(argument, self.facts(value(argument)))
                .map_err(|it| mismatch(0, root, it))?;
        }
        for (step, wanted) in (1..).zip(&rule.pattern.ops) {
            let op = self.op_for(wanted, &values);
            let first = module.operands(op).first().map(|&first| module.ty(first));
            let fits = bindings.bind_attrs(wanted, module.attrs(op), first).and_then(|()| {
                wanted
                    .results
                    .clone()
                    .try_for_each(|it| bindings.bind_value(it, self.facts(value(it))))
            });
            fits.map_err(|it| mismatch(step, op, it))?;
            ops.extend((wanted.kind != OpKind::Constant).then_some(op));
        }
        let step = rule.pattern.ops.len() + 1;
        bindings.check_conditions().map_err(|it| mismatch(step, root, it))?;
        let invalid = |(part, why)| miss(step + 1, root, part, Reason::Replacement(why));
        let replacement = bindings.build_replacement().map_err(invalid)?;
        match bindings.changed_type() {
            Some(why) => Err(invalid((rule.replacement.end, why))),
            None => Ok(Match { ops, values: values.into_vec(), replacement }),
        }
    }

    fn facts(&self, value: ValueId) -> Facts {
        let module = self.module;
        Facts {
            ty: module.ty(value).clone(),
            is_constant: maker(module, value).is_some_and(|op| module.kind(op) == OpKind::Constant),
            is_used_once: module.has_one_use(value),
        }
    }
}
