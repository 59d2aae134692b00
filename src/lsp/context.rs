//! What surrounds the cursor. It is read off the tokens, since the line being typed seldom parses.

use super::part::Part;
use crate::dialect::AttrSpec;
use crate::ir::OpKind;
use crate::text::{Lexeme, Statement, StatementKind, Token};
use crate::verify::{ARGUMENT_ATTRS, MODULE_ATTRS, RESULT_ATTRS};

/// A place after the first token of a statement, and in none of its blocks.
pub(super) struct Context<'p> {
    part: &'p Part,
    pub statement: &'p Statement,
    /// The statement's tokens before the place, from its start or from its last block.
    pub before: &'p [Lexeme],
    /// The innermost bracket that is open, as an index into `before`.
    pub opener: Option<usize>,
    /// How many commas that bracket has so far.
    pub commas: usize,
}

impl<'p> Context<'p> {
    /// `None` where only a new statement can start. `offset` is not inside a token.
    pub fn at(part: &'p Part, offset: usize) -> Option<Self> {
        let map = &part.map;
        let previous = map.lexemes[..map.lexemes_before(offset)].last()?.range();
        let starts_here = |statement: &Statement| statement.span.range().start == offset;
        if map.statement_at(offset).is_some_and(starts_here)
            || map.block_opened_at(previous.start).is_some()
        {
            return None;
        }
        let statement = map.statement_at(previous.end - 1 + usize::from(previous.len() == 1))?;
        let before = map.lexemes_in(statement.span.range().start..offset);
        let (mut depth, mut commas) = (0_usize, 0);
        let opener = before.iter().rposition(|lexeme| {
            let is_opener = lexeme.token.closer().is_some();
            let is_open = is_opener && depth == 0;
            commas += usize::from(depth == 0 && lexeme.token == Token::Comma);
            depth =
                (depth + usize::from(lexeme.token.is_closer())).saturating_sub(is_opener.into());
            is_open
        });
        let context = Self { part, statement, before, opener, commas };
        let is_in_block =
            |opener: usize| map.block_opened_at(before[opener].range().start).is_some();
        let gap = &part.source()[previous.end.min(offset)..offset];
        let may_have_ended =
            opener.is_none() && gap.contains(['\n', '\r']) && !context.needs_more();
        (!opener.is_some_and(is_in_block) && !may_have_ended).then_some(context)
    }

    fn needs_more(&self) -> bool {
        matches!(self.previous(), Some(Token::Comma | Token::Equals | Token::Colon | Token::Arrow))
    }

    pub fn previous(&self) -> Option<Token> {
        Some(self.before.last()?.token)
    }

    pub fn bracket(&self) -> Option<Token> {
        Some(self.before[self.opener?].token)
    }

    pub fn op_kind(&self) -> Option<OpKind> {
        self.part.op_kind(self.statement)
    }

    /// Whether the name of an attribute comes next.
    pub fn is_at_attr_name(&self) -> bool {
        self.is_in_attrs()
            && (self.previous() == self.bracket() || self.previous() == Some(Token::Comma))
    }

    pub fn is_in_attrs(&self) -> bool {
        self.bracket() == Some(Token::OpenBrace)
    }

    /// The attributes that the open list may hold, but for those that any op keeps in its fields.
    pub fn declared_attrs(&self) -> Vec<&'static AttrSpec> {
        let follows = |token| self.before.iter().any(|lexeme| lexeme.token == token);
        match self.statement.kind {
            StatementKind::Op(_) | StatementKind::InRule => match self.op_kind() {
                // These spell their own attributes as syntax.
                Some(kind @ (OpKind::Call | OpKind::Constant)) if !follows(Token::String) => {
                    kind.def().declared_attrs().skip(kind.def().attrs.len()).collect()
                }
                kind => kind.iter().flat_map(|kind| kind.def().declared_attrs()).collect(),
            },
            StatementKind::Function(_) if follows(Token::Attributes) => Vec::new(),
            StatementKind::Function(_) if follows(Token::Arrow) => RESULT_ATTRS.to_vec(),
            StatementKind::Function(_) => ARGUMENT_ATTRS.to_vec(),
            _ if follows(Token::Module) => MODULE_ATTRS.to_vec(),
            _ => Vec::new(),
        }
    }
}
