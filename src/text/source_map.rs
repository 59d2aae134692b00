//! Where the statements, blocks and names of a text are, for the formatter and the language server.
//!
//! The parser marks only where each statement starts, each pair of braces around statements, and
//! each definition. The rest follows from how those nest, so it also holds for the tokens that
//! error recovery skipped.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lexer::Tokens;
use super::token::Lexeme;
use crate::base::{Id, Span};
use crate::ir::{FuncId, OpId, ValueId};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum StatementKind {
    Function(FuncId),
    Op(OpId),
    Rule,
    /// An op or a `return` of a rule.
    InRule,
    /// `^bb0(...):`.
    Label,
    /// The module, or anything else that stands outside functions.
    Other,
}

/// What starts a line in a well laid out text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement {
    pub kind: StatementKind,
    /// From its first token to its last, with its blocks.
    pub span: Span,
    /// The name of the op or the function, or else the first token.
    pub name: Span,
    /// The index of the block that it is in.
    pub block: Option<usize>,
}

/// The braces of a region or a module. One that recovery supplied has an empty span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub open: Span,
    pub close: Span,
    /// The index of the statement that it is part of.
    pub owner: Option<usize>,
}

/// A `%name` that defines an argument, a result, or several results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Definition {
    pub name: Span,
    /// Where the name may be used.
    pub scope: Span,
    first: Option<ValueId>,
    count: u32,
}

impl Definition {
    /// There are none where the text is too broken to tell.
    pub fn values(&self) -> impl Iterator<Item = ValueId> + use<> {
        let count = self.count as usize;
        let indices = self.first.map_or(0..0, |first| first.index()..first.index() + count);
        indices.map(ValueId::from_index)
    }

    pub fn is_visible_at(&self, offset: usize) -> bool {
        (self.scope.range().start..=self.scope.range().end).contains(&offset)
    }
}

/// Each list is in the order of the text.
#[derive(Default)]
pub(crate) struct SourceMap {
    pub lexemes: Vec<Lexeme>,
    pub statements: Vec<Statement>,
    pub blocks: Vec<Block>,
    pub definitions: Vec<Definition>,
    /// The indices of the definitions of each name, by where their scopes start.
    by_name: OnceLock<FxHashMap<Box<str>, SmallVec<[usize; 2]>>>,
}

impl SourceMap {
    /// How many lexemes start before an offset.
    pub fn lexemes_before(&self, offset: usize) -> usize {
        self.lexemes.partition_point(|lexeme| lexeme.range().start < offset)
    }

    pub fn lexemes_in(&self, range: Range<usize>) -> &[Lexeme] {
        let first = self.lexemes_before(range.start);
        &self.lexemes[first..self.lexemes_before(range.end).max(first)]
    }

    /// A statement's tokens from its name on, without what is between any two brackets.
    pub fn outer_lexemes(&self, statement: &Statement) -> impl Iterator<Item = Lexeme> {
        let (mut next, end) =
            (self.lexemes_before(statement.name.range().start), statement.span.end);
        let mut depth = 0_usize;
        std::iter::from_fn(move || {
            loop {
                let lexeme = *self.lexemes.get(next).filter(|lexeme| lexeme.span.start < end)?;
                let block = self.block_opened_at(lexeme.range().start);
                let closer =
                    block.map_or(0, |block| self.lexemes_before(block.close.range().start));
                next = closer.max(next + 1);
                let around = depth.saturating_sub(lexeme.token.is_closer().into());
                depth = around + usize::from(lexeme.token.closer().is_some());
                if around == 0 {
                    return Some(lexeme);
                }
            }
        })
    }

    /// The statement around the block that a statement is in.
    pub fn parent(&self, statement: &Statement) -> Option<&Statement> {
        Some(&self.statements[self.blocks[statement.block?].owner?])
    }

    /// The innermost statement that holds an offset, or ends at it.
    pub fn statement_at(&self, offset: usize) -> Option<&Statement> {
        let started = self.statements.partition_point(|each| each.span.range().start <= offset);
        std::iter::successors(self.statements[..started].last(), |inner| self.parent(inner))
            .find(|each| offset <= each.span.range().end)
    }

    /// The block whose `{` is at an offset.
    pub fn block_opened_at(&self, offset: usize) -> Option<&Block> {
        let index = self.blocks.binary_search_by_key(&offset, |block| block.open.range().start);
        Some(&self.blocks[index.ok()?])
    }

    /// The definition that a `%name` is, or is a use of.
    pub fn resolve(&self, text: &str, name: Span) -> Option<&Definition> {
        if let Ok(own) = self.definitions.binary_search_by_key(&name, |each| each.name) {
            return Some(&self.definitions[own]);
        }
        let namesakes = self.by_name(text).get(&text[name.range()])?;
        let started =
            namesakes.partition_point(|&index| self.definitions[index].scope.start <= name.start);
        // No name hides another, so only the last can still be in scope.
        let last = namesakes[..started].last().map(|&last| &self.definitions[last]);
        last.filter(|last| last.is_visible_at(name.range().start)).or_else(|| {
            // A rule's conditions come before the values of its pattern, and its replacement after.
            let statement = self.statement_at(name.range().start)?;
            let rule = self.parent(statement).unwrap_or(statement);
            let near = [last, namesakes.get(started).map(|&next| &self.definitions[next])];
            let is_its_own = |it: &&Definition| rule.span.range().contains(&it.name.range().start);
            near.into_iter().flatten().find(is_its_own).filter(|_| rule.kind == StatementKind::Rule)
        })
    }

    fn by_name(&self, text: &str) -> &FxHashMap<Box<str>, SmallVec<[usize; 2]>> {
        self.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::<_, SmallVec<[usize; 2]>>::default();
            for (index, definition) in self.definitions.iter().enumerate() {
                by_name.entry(text[definition.name.range()].into()).or_default().push(index);
            }
            for namesakes in by_name.values_mut() {
                namesakes.sort_by_key(|&index| self.definitions[index].scope.start);
            }
            by_name
        })
    }

    /// Finds the block of each statement, and the statement of each block.
    fn nest(&mut self) {
        // Each open block, with the last statement that was directly in it.
        let mut open: Vec<(Option<usize>, Option<usize>)> = vec![(None, None)];
        let (mut next_block, mut next_statement) = (0, 0);
        loop {
            let block = self.blocks.get(next_block).map(|block| block.open.start);
            let statement = self.statements.get(next_statement).map(|each| each.span.start);
            let Some(start) = block.into_iter().chain(statement).min() else { return };
            while let Some(&(Some(inner), _)) = open.last()
                && self.blocks[inner].close.start <= start
            {
                open.pop();
            }
            let (around, latest) = open.last_mut().expect("the text itself never closes");
            if statement == Some(start) {
                self.statements[next_statement].block = *around;
                *latest = Some(next_statement);
                next_statement += 1;
            } else {
                self.blocks[next_block].owner = *latest;
                open.push((Some(next_block), None));
                next_block += 1;
            }
        }
    }

    /// A statement runs up to the next one in its block, or to the block's `}`.
    fn find_ends(&mut self, end: u32) {
        let mut limits: Vec<u32> =
            std::iter::once(end).chain(self.blocks.iter().map(|block| block.close.start)).collect();
        for index in (0..self.statements.len()).rev() {
            let Statement { span, block, .. } = self.statements[index];
            let limit = std::mem::replace(&mut limits[block.map_or(0, |at| at + 1)], span.start);
            let last = self.lexemes[..self.lexemes_before(limit as usize)].last();
            self.statements[index].span.end = last.map_or(0, |last| last.span.end).max(span.start);
        }
    }

    /// An argument is visible in the block that follows it, and anything else from the end of its
    /// statement to the end of that one's block.
    fn scope_of(&self, name: Span, end: u32) -> Option<Span> {
        let statement = self.statement_at(name.range().start + 1)?;
        if statement.kind == StatementKind::Rule {
            return Some(Span { start: name.end, end: statement.span.end });
        }
        let next = self.blocks.get(self.blocks.partition_point(|block| block.open < name));
        let own =
            next.filter(|block| name >= statement.name && block.open.end <= statement.span.end);
        let (start, block) = match own {
            Some(block) => (block.open.end, block),
            None => (statement.span.end, &self.blocks[statement.block?]),
        };
        // A `}` that is missing may yet be typed anywhere before the next token.
        let closer = self.lexemes.get(self.lexemes_before(block.close.range().start));
        Some(Span { start, end: closer.map_or(end, |closer| closer.span.start) })
    }
}

/// What the parser notes for a [`SourceMap`], in any order.
#[derive(Default)]
pub(super) struct Marks(SourceMap);

impl Marks {
    pub fn statement(&mut self, first: Lexeme, name: Lexeme, kind: StatementKind) {
        self.0.statements.push(Statement { kind, span: first.span, name: name.span, block: None });
    }

    pub fn block(&mut self, [open, close]: [Lexeme; 2]) {
        self.0.blocks.push(Block { open: open.span, close: close.span, owner: None });
    }

    /// `name` stands for `count` values in a row.
    pub fn definition(&mut self, name: Lexeme, first: Option<ValueId>, count: u32) {
        self.0.definitions.push(Definition { name: name.span, scope: name.span, first, count });
    }

    pub fn into_map(self, text: &str, range: Range<usize>) -> SourceMap {
        let (mut map, end) = (self.0, range.end as u32);
        map.lexemes = Tokens::new(text, range).collect();
        map.statements.sort_by_key(|statement| statement.span.start);
        map.blocks.sort_by_key(|block| block.open.start);
        map.nest();
        map.find_ends(end);
        let mut definitions = std::mem::take(&mut map.definitions);
        // Recovery takes some bare words for names.
        definitions.retain(|definition| text[definition.name.range()].starts_with('%'));
        definitions.sort_by_key(|definition| definition.name);
        for definition in &mut definitions {
            definition.scope = map.scope_of(definition.name, end).unwrap_or(definition.name);
        }
        SourceMap { definitions, ..map }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::base::Source;
    use crate::text::parse::{Parse, parse_tolerantly};
    use crate::text::token::Token;

    fn parse(text: &str, error_limit: usize) -> Parse {
        parse_tolerantly(&Arc::new(Source::new("test", text)), 0..text.len(), error_limit)
    }

    /// Each use, with the line of its definition and its type.
    fn uses(text: &str, error_limit: usize) -> Vec<String> {
        let Parse { module, map, .. } = parse(text, error_limit);
        let values = map.lexemes.iter().filter(|lexeme| lexeme.token == Token::Value);
        let describe = |name: &Lexeme| {
            let definition = map.resolve(text, name.span).filter(|each| each.name != name.span)?;
            let ty = definition.values().next().and_then(|value| module.known_type(value));
            let ty = ty.map_or("?".to_owned(), |ty| module.type_by_id(ty).to_string());
            let line = module.source().line_index(definition.name.range().start);
            Some(format!("{} {line} {ty}", name.text(text)))
        };
        values.filter_map(describe).collect()
    }

    #[test]
    fn a_name_means_the_definition_that_is_in_scope() {
        let text = "func @f(%x: tensor<f32>) {
            %r = loop to 2
                carry(%a = %x) {
              %r = neg(%a)
              yield %r
            }
            return %r, %a
        }";
        let found = ["%x 0", "%a 2", "%r 3", "%r 1"].map(|each| format!("{each} tensor<f32>"));
        assert_eq!(uses(text, 20), found);
    }

    #[test]
    fn a_broken_line_keeps_its_names_and_spares_the_rest() {
        let text = "func @f(%x: tensor<f32>) {
            %a = neg(%x)
            host_store(%a, ?)
            %b = add(%a, ?)
            return %a, %b
        }";
        let a = "%a 1 tensor<f32>";
        assert_eq!(uses(text, 20), ["%x 0 tensor<f32>", a, a, a, "%b 3 ?"]);
    }

    #[test]
    fn what_comes_before_the_parser_gives_up_is_kept() {
        let text = "func @f(%x: tensor<i1>) {
            %a = not(%x)
            if %a {
              ?
              not(?)
            }
        }";
        assert!(!parse(text, 0).is_complete);
        assert_eq!(uses(text, 0)[0], "%x 0 tensor<i1>");
    }

    #[test]
    fn statements_run_to_their_last_token() {
        let text = "module { func @f() { %a, %b = if %c { yield } {ipu = 0} return } }";
        let map = parse(text, 20).map;
        let texts: Vec<&str> = map.statements.iter().map(|each| &text[each.span.range()]).collect();
        let branch = "%a, %b = if %c { yield } {ipu = 0}";
        assert_eq!(texts, [text, &text[9..text.len() - 2], branch, "yield", "return"]);
    }
}
