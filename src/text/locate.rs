//! Finds the exact text that a finding is about, by lexing its op again.
//!
//! The IR keeps one offset for each op. Only a run that has an error pays for more.

use std::cell::Cell;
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

/// Locates the findings of one module.
pub(super) struct Locator<'m> {
    module: &'m Module,
    /// The part of the source that the module came from.
    parsed: Range<usize>,
    /// How much more may be lexed. One op can have thousands of findings, and each lexes it anew;
    /// past this, they point at its name.
    bytes_left: Cell<usize>,
}

impl<'m> Locator<'m> {
    pub fn new(module: &'m Module, parsed: Range<usize>) -> Self {
        let bytes_left = Cell::new(32 * parsed.len() + (1 << 20));
        Self { module, parsed, bytes_left }
    }

    pub fn span(&self, finding: &Finding) -> Option<Span> {
        let (source, whole) = (self.module.source().text(), finding.site_span(self.module));
        let start = whole.map_or(self.parsed.start, |span| span.range().start);
        let tokens = Tokens::new(source, start..self.parsed.end);
        let lexemes = Nested { tokens, depth: 0, position: start, bytes_left: &self.bytes_left };
        let exact = part_span(self.module, finding, lexemes).filter(|_| self.bytes_left.get() > 0);
        exact.or(whole).or_else(|| Some(Tokens::new(source, self.parsed.clone()).next()?.span))
    }
}

/// `lexemes` start at the finding's site.
fn part_span(module: &Module, finding: &Finding, mut lexemes: Nested<'_>) -> Option<Span> {
    let (source, part) = (module.source().text(), &finding.error.part);
    match finding.site {
        _ if *part == Part::Name => None,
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
    }
}

/// Lexemes, each with the number of brackets around it.
struct Nested<'s> {
    tokens: Tokens<'s>,
    depth: usize,
    position: usize,
    bytes_left: &'s Cell<usize>,
}

impl Iterator for Nested<'_> {
    type Item = (Lexeme, usize);

    fn next(&mut self) -> Option<Self::Item> {
        let left = Some(self.bytes_left.get()).filter(|&left| left > 0)?;
        let lexeme = self.tokens.next()?;
        self.bytes_left.set(left.saturating_sub(lexeme.range().end - self.position));
        self.position = lexeme.range().end;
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
    let rest: Vec<(Lexeme, usize)> = lexemes.collect();
    let has_arrow = rest.iter().any(|(lexeme, depth)| *depth == 0 && lexeme.token == Token::Arrow);
    let mut lexemes = rest.iter().copied();
    let mut nth_after = |marker: Token, wanted: Token, index: usize| {
        lexemes.find(|(lexeme, depth)| *depth == 0 && lexeme.token == marker)?;
        Some(lexemes.by_ref().filter(|(lexeme, _)| lexeme.token == wanted).nth(index)?.0.span)
    };
    match part {
        Part::After(index) => nth_after(Token::After, Token::Value, *index),
        Part::ResultType(index) => {
            let has_operand_types = is_generic || has_arrow;
            let marker = if has_operand_types { Token::Arrow } else { Token::Colon };
            nth_after(marker, Token::Type, *index)
        }
        Part::AttrValue(name) if name == "callee" => {
            Some(lexemes.find(|(lexeme, _)| lexeme.token == Token::Symbol)?.0.span)
        }
        _ => {
            let properties = lexemes.clone().skip_while(|(it, _)| it.token != Token::OpenAngle);
            let properties =
                properties.skip(1).map_while(|(it, depth)| Some((it, depth.checked_sub(1)?)));
            attr_part(source, part, lexemes).or_else(|| attr_part(source, part, properties))
        }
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
