//! The places in a program's text that a comment can belong to: each op, each header of a function
//! or a module, each block label and each closing brace. The printers give each a line of its own.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::detect::module_start;
use super::lexer::Tokens;
use super::token::{Lexeme, Token};
use crate::base::Span;
use crate::ir::Module;

/// Which anchor of a statement.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Head,
    Label,
    /// The `}` of the region with this index.
    Closer(u8),
}

/// A function or an op.
#[derive(Clone, Copy)]
pub(super) struct Statement<'m> {
    /// Where its name is in the module's source.
    pub offset: Option<u32>,
    pub function: &'m str,
    /// An op's first result, or else its kind. It is empty for a function.
    pub name: &'m str,
}

/// Every function and op, in the order in which they are printed.
pub(super) fn statements(module: &Module) -> Vec<Statement<'_>> {
    let mut all = Vec::new();
    for id in module.functions() {
        let function = module.function_name(id);
        let statement = |span: Option<Span>, name| Statement {
            offset: span.map(|at| at.start),
            function,
            name,
        };
        all.push(statement(module.function_span(id), ""));
        all.extend(module.walk(module.body(id)).map(|op| {
            let result = module.results(op).first().map(|&result| module.name(result));
            statement(module.span(op), result.unwrap_or(module.kind(op).name()))
        }));
    }
    all
}

pub(super) struct Anchor {
    /// Where its first token starts.
    pub start: usize,
    /// Where the token before that one ends.
    pub previous_end: usize,
    /// An index into the statements; `None` for the module.
    pub statement: Option<usize>,
    pub role: Role,
    /// The function, loop or branch directly around the statement.
    pub parent: Option<usize>,
}

/// The anchors of a text in order, given the statements that were parsed from it. The last item is
/// where its last token ends.
pub(super) fn anchors(
    text: &str,
    part: Range<usize>,
    statements: &[Statement],
) -> (Vec<Anchor>, usize) {
    // An `else` that was left out has a `yield` at the offset of its `if`, which comes first.
    let indexed = statements.iter().enumerate().rev();
    let by_offset: FxHashMap<_, _> = indexed.map(|(index, each)| (each.offset, index)).collect();
    let lexemes: Vec<Lexeme> = Tokens::new(text, part.clone()).outside_rules().collect();
    let end_before =
        |index: usize| lexemes[..index].last().map_or(part.start, |last| last.range().end);
    let module = module_start(&lexemes);
    let module_end = module.and(lexemes.iter().rposition(|it| it.token == Token::CloseBrace));
    let mut anchors = Vec::new();
    // One for the text, and one for each open brace. A brace that holds a statement is a region's.
    let mut levels = vec![Level::default()];
    for (index, lexeme) in lexemes.iter().enumerate() {
        let mut add = |first: usize, statement, role, parent| {
            let (start, previous_end) = (lexemes[first].range().start, end_before(first));
            anchors.push(Anchor { start, previous_end, statement, role, parent });
        };
        let top = levels.len() - 1;
        match lexeme.token {
            _ if Some(index) == module => add(index, None, Role::Head, None),
            _ if Some(index) == module_end => add(index, None, Role::Closer(0), None),
            Token::OpenBrace => {
                levels.push(Level { owner: levels[top].latest, ..Level::default() })
            }
            Token::Label => add(index, levels[top].owner, Role::Label, levels[top - 1].owner),
            Token::CloseBrace => {
                let holds_statement = levels.pop().is_some_and(|level| level.latest.is_some());
                let outer = &mut levels[top - 1];
                if holds_statement {
                    add(index, outer.latest, Role::Closer(outer.closed_regions), outer.owner);
                    outer.closed_regions += 1;
                }
            }
            _ => {
                let Some(&statement) = by_offset.get(&Some(lexeme.span.start)) else { continue };
                add(first_token(&lexemes, index), Some(statement), Role::Head, levels[top].owner);
                (levels[top].latest, levels[top].closed_regions) = (Some(statement), 0);
            }
        }
    }
    (anchors, end_before(lexemes.len()))
}

#[derive(Default)]
struct Level {
    /// The statement that this brace is part of.
    owner: Option<usize>,
    /// The last statement directly inside the brace, and how many of its regions have closed.
    latest: Option<usize>,
    closed_regions: u8,
}

/// Goes back from a statement's name over `func private`, or over `%a, %b:2 =`.
fn first_token(lexemes: &[Lexeme], name: usize) -> usize {
    use Token::{Colon, Comma, Equals, Func, Number, Private, Public, Value};
    let token = |index: &usize| lexemes[*index].token;
    let is_prefix = |index: &usize| {
        matches!(token(index), Func | Private | Public | Value | Colon | Number | Comma | Equals)
    };
    let prefix = (0..name).rev().take_while(is_prefix);
    prefix.filter(|index| matches!(token(index), Func | Value)).last().unwrap_or(name)
}
