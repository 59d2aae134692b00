//! A rule whose names are not yet resolved. Each `$p` and `%x` in its expressions has the index 0.

use crate::base::Span;
use crate::ir::OpKind;
use crate::rules::{Expression, TypePattern};
use crate::text::token::Lexeme;

/// An attribute's name, where that is written, and its value.
pub(super) type DraftAttr = (String, Span, Expression);

#[derive(Default)]
pub(in crate::text::build) struct Draft {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) name: Span,
    pub(super) arguments: Vec<(Span, Option<TypePattern>)>,
    pub(super) conditions: Vec<Expression>,
    pub(super) rounds: bool,
    pub(super) commutes: bool,
    pub(super) sides: Vec<DraftSide>,
    /// How many errors the text had when the rule began.
    pub(super) earlier_errors: usize,
    pub(super) is_broken: bool,
    /// How many lists, calls and operators it has.
    pub(super) compounds: usize,

    // The parts of the side, and of the statement, that are being parsed.
    pub(super) ops: Vec<DraftOp>,
    pub(super) names: Vec<Lexeme>,
    pub(super) attrs: Vec<DraftAttr>,
    pub(super) types: Vec<Lexeme>,
    pub(super) expressions: Vec<Expression>,
}

pub(super) struct DraftSide {
    pub ops: Vec<DraftOp>,
    pub returned: Vec<Span>,
    pub end: Span,
}

pub(super) struct DraftOp {
    /// `None` after a mistake.
    pub kind: Option<OpKind>,
    pub name: Span,
    pub results: Vec<Span>,
    pub operands: Vec<Span>,
    pub attrs: Vec<DraftAttr>,
    pub types: Vec<TypePattern>,
}
