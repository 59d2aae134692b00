//! Finds the exact text that a finding is about, by lexing its op again.
//!
//! The IR keeps one offset for each op. Only a run that has an error pays for more.

use std::ops::Range;

use super::lexer::Tokens;
use super::literal;
use super::token::{Lexeme, Token};
use crate::base::Span;
use crate::dialect::Part;
use crate::ir::{Module, OpId, OpKind, ValueId};
use crate::verify::{Finding, Site};

/// The `%name` that defines a value. `text` is that name, with its `%`.
pub(super) fn definition_span(module: &Module, value: ValueId, text: &str) -> Option<Span> {
    let span = module.value_span(value)?;
    if module.producer(value).is_none() {
        return Some(span);
    }
    let source = module.source().text();
    let is_whole = |&(start, _): &(usize, &str)| {
        Tokens::new(source, start..source.len())
            .next()
            .is_some_and(|lexeme| lexeme.range().len() == text.len())
    };
    let found = source[..span.range().start].rmatch_indices(text).find(is_whole);
    Some(found.map_or(span, |(start, _)| Span::new(start..start + text.len())))
}

/// `parsed` is the part of the source that the module came from.
pub(super) fn finding_span(
    module: &Module,
    finding: &Finding,
    parsed: Range<usize>,
) -> Option<Span> {
    let source = module.source().text();
    let whole = finding.site_span(module);
    let start = whole.map_or(parsed.start, |span| span.range().start);
    let mut lexemes = Nested { tokens: Tokens::new(source, start..parsed.end), depth: 0 };
    let part = &finding.error.part;
    let exact = match finding.site {
        Site::Op(op) => op_part(module, op, part, lexemes),
        Site::Module | Site::Argument(_) => attr_part(source, part, lexemes),
        Site::Function(_) => lexemes
            .find(|(lexeme, depth)| *depth == 0 && lexeme.token == Token::Attributes)
            .and_then(|_| attr_part(source, part, lexemes)),
        Site::Result(_, index) => {
            lexemes.find(|(lexeme, _)| lexeme.token == Token::Arrow);
            lexemes
                .by_ref()
                .filter(|(lexeme, depth)| *depth == 1 && lexeme.token == Token::Type)
                .nth(index);
            attr_part(source, part, Nested { depth: 0, ..lexemes })
        }
    };
    let first_token = || Tokens::new(source, parsed).next().map(|lexeme| lexeme.span);
    exact.filter(|_| *part != Part::Name).or(whole).or_else(first_token)
}

/// Lexemes, each with the number of brackets around it.
struct Nested<'s> {
    tokens: Tokens<'s>,
    depth: usize,
}

impl Iterator for Nested<'_> {
    type Item = (Lexeme, usize);

    fn next(&mut self) -> Option<Self::Item> {
        let lexeme = self.tokens.next()?;
        self.depth = self.depth.checked_sub(lexeme.token.is_closer().into())?;
        let around = self.depth;
        self.depth += usize::from(lexeme.token.closer().is_some());
        Some((lexeme, around))
    }
}

fn op_part(module: &Module, op: OpId, part: &Part, mut lexemes: Nested<'_>) -> Option<Span> {
    let source = module.source().text();
    let is_generic = lexemes.next()?.0.token == Token::String;
    let end =
        module.next_op(op).and_then(|next| module.span(next)).map_or(u32::MAX, |span| span.start);
    let mut lexemes = lexemes.take_while(|(lexeme, _)| lexeme.span.start < end).peekable();
    if let Part::Operand(index) = *part {
        lexemes
            .next_if(|(first, _)| first.token == Token::Value && module.kind(op) == OpKind::Loop);
        let uses = std::iter::from_fn(|| {
            let (lexeme, _) = lexemes.next()?;
            let is_bound = lexemes.peek().is_some_and(|(next, _)| next.token == Token::Equals);
            Some((lexeme.token == Token::Value && !is_bound).then_some(lexeme.span))
        });
        return uses.flatten().nth(index);
    }
    // In the generic form regions are inside parentheses, where nothing below looks.
    let mut regions_to_skip = usize::from(!is_generic && !module.regions(op).is_empty());
    while regions_to_skip > 0 {
        lexemes.find(|(lexeme, depth)| *depth == 0 && lexeme.token == Token::CloseBrace)?;
        regions_to_skip =
            lexemes.next_if(|(next, _)| next.token == Token::Else).into_iter().count();
    }
    let mut nth_after = |marker: Token, wanted: Token, index: usize| {
        lexemes.find(|(lexeme, depth)| *depth == 0 && lexeme.token == marker)?;
        Some(lexemes.by_ref().filter(|(lexeme, _)| lexeme.token == wanted).nth(index)?.0.span)
    };
    match part {
        Part::After(index) => nth_after(Token::After, Token::Value, *index),
        Part::ResultType(index) => {
            nth_after(if is_generic { Token::Arrow } else { Token::Colon }, Token::Type, *index)
        }
        Part::AttrValue(name) if name == "callee" => {
            Some(lexemes.find(|(lexeme, _)| lexeme.token == Token::Symbol)?.0.span)
        }
        _ => attr_part(source, part, lexemes),
    }
}

/// Looks in the first `{...}` that is in no other bracket.
fn attr_part(
    source: &str,
    part: &Part,
    mut lexemes: impl Iterator<Item = (Lexeme, usize)>,
) -> Option<Span> {
    let (Part::AttrName(name) | Part::AttrValue(name) | Part::AttrEntry(name, _)) = part else {
        return None;
    };
    lexemes.find(|(lexeme, depth)| *depth == 0 && lexeme.token == Token::OpenBrace)?;
    let inside: Vec<(Lexeme, usize)> = lexemes.take_while(|(_, depth)| *depth > 0).collect();
    let is_named = |attr: &&[(Lexeme, usize)]| {
        let written = attr.first().and_then(|(first, _)| literal::name(source, first.range()).ok());
        written
            .is_some_and(|written| written == *name || written.strip_prefix("graph.") == Some(name))
    };
    let attr = inside.split(is_comma_at(1)).find(is_named)?;
    let value = attr.get(2..).unwrap_or_default();
    let chosen = match (part, value) {
        (Part::AttrName(_), _) | (_, []) => &attr[..1],
        (Part::AttrEntry(_, index), [(open, _), entries @ .., _])
            if open.token == Token::OpenBracket =>
        {
            entries.split(is_comma_at(2)).nth(*index).unwrap_or(value)
        }
        _ => value,
    };
    Some(Span { start: chosen.first()?.0.span.start, end: chosen.last()?.0.span.end })
}

fn is_comma_at(wanted: usize) -> impl Fn(&(Lexeme, usize)) -> bool {
    move |(lexeme, depth)| *depth == wanted && lexeme.token == Token::Comma
}
