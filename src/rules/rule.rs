//! A rule as it was written. Its values and its `$` names are known by their indices.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::expression::Expression;
use crate::base::{Diagnostic, Source, Span};
use crate::dialect::OpKind;

/// The attribute that holds what a `constant` has inside its `dense<...>`.
pub(crate) const VALUE: &str = "value";

#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub source: Arc<Source>,
    /// Its `@name`.
    pub name: Span,
    /// From its `rule` to its last `}`.
    pub extent: Span,
    /// The arguments, then the results of the pattern's ops, then those of the replacement's.
    pub values: Vec<RuleValue>,
    pub arguments: usize,
    /// The first mention of each `$` name.
    pub variables: Vec<Span>,
    pub conditions: Vec<Expression>,
    /// Every op leads to the last, the **root**, whose results it returns.
    pub pattern: Side,
    pub replacement: Side,
    pub rounds: bool,
    /// Whether the operands of `add` and the like match in either order.
    pub commutes: bool,
    /// What its test gave, since a pipeline may run many times.
    pub verdict: OnceLock<Result<(), Diagnostic>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Side {
    pub ops: Vec<RuleOp>,
    pub returned: Vec<usize>,
    /// Its `return`.
    pub end: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct RuleOp {
    pub kind: OpKind,
    pub name: Span,
    pub operands: Vec<usize>,
    pub results: Range<usize>,
    pub attrs: Vec<(String, Expression)>,
}

#[derive(Clone, Debug)]
pub(crate) struct RuleValue {
    pub name: Span,
    pub ty: Option<TypePattern>,
}

/// A type in which each size, and the element type, may be a `$` name.
#[derive(Clone, Debug)]
pub(crate) struct TypePattern {
    pub span: Span,
    pub shape: Expression,
    pub elem: Expression,
}

impl Rule {
    pub fn text(&self, span: Span) -> &str {
        &self.source.text()[span.range()]
    }

    /// With its `@`.
    pub fn name(&self) -> &str {
        self.text(self.name)
    }

    /// With its `%`.
    pub fn value_name(&self, value: usize) -> &str {
        self.text(self.values[value].name)
    }

    pub fn root(&self) -> &RuleOp {
        self.pattern.ops.last().expect("a pattern has an op")
    }

    pub fn may_swap_operands(&self, op: &RuleOp) -> bool {
        self.commutes
            && matches!(
                op.kind,
                OpKind::Add | OpKind::And | OpKind::Equal | OpKind::Mul | OpKind::Or
            )
    }

    /// An error at a part of it.
    pub fn error(&self, part: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(part).in_source(&self.source)
    }
}

impl Side {
    /// The op that defines a value, unless that is an argument.
    pub fn definition(&self, value: usize) -> Option<&RuleOp> {
        self.ops.iter().find(|op| op.results.contains(&value))
    }
}

impl RuleOp {
    pub fn attr(&self, name: &str) -> Option<&Expression> {
        self.attrs.iter().find(|(own, _)| own == name).map(|(_, expression)| expression)
    }
}
