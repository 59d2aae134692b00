//! Highlighting. It covers all of the text, for editors that have no grammar for it.

use std::ops::Range;

use gen_lsp_types::{SemanticToken, SemanticTokens};

use super::document::Document;
use super::part::Part;
use super::text::Text;
use crate::check::directive_in;
use crate::ir::ElemType;
use crate::text::{Lexeme, Token, comments};

/// In the order of [`TYPES`].
#[derive(Clone, Copy)]
enum Class {
    Comment,
    Function,
    Keyword,
    Macro,
    Number,
    Parameter,
    Property,
    String,
    Type,
    Variable,
}

pub(super) const TYPES: [&str; 10] = [
    "comment",
    "function",
    "keyword",
    "macro",
    "number",
    "parameter",
    "property",
    "string",
    "type",
    "variable",
];

pub(super) const MODIFIERS: [&str; 2] = ["declaration", "defaultLibrary"];
const DECLARATION: u32 = 1;
const BUILT_IN: u32 = 2;

type Highlight = (Range<usize>, Class, u32);

/// Those that overlap `shown`.
pub(super) fn tokens(document: &Document, shown: Range<usize>) -> SemanticTokens {
    let overlaps = |range: &Range<usize>| range.start < shown.end && shown.start < range.end;
    let (text, mut all) = (document.text.as_str(), Vec::<Highlight>::new());
    for part in document.parts().iter().filter(|part| overlaps(&part.range)) {
        code(part, &overlaps, &mut all);
    }
    for comment in comments(text, 0..text.len()).into_iter().filter(|it| overlaps(&it.range)) {
        let Range { start, end } = comment.range;
        let word = directive_in(&text[start..end]).unwrap_or(0..0);
        all.push((start..start + word.start, Class::Comment, 0));
        all.push((start + word.start..start + word.end, Class::Macro, 0));
        all.push((start + word.end..end, Class::Comment, 0));
    }
    all.retain(|(range, ..)| !range.is_empty());
    all.sort_by_key(|(range, ..)| range.start);
    SemanticTokens { result_id: None, data: encode(&document.text, &all) }
}

fn code(part: &Part, is_shown: &impl Fn(&Range<usize>) -> bool, all: &mut Vec<Highlight>) {
    // For each open bracket, whether it holds attributes.
    let (mut open, mut starts_item) = (Vec::new(), false);
    for &lexeme in &part.map.lexemes {
        let (token, range) = (lexeme.token, lexeme.range());
        if token.closer().is_some() {
            open.push(token == Token::OpenBrace && part.map.block_opened_at(range.start).is_none());
        } else if token.is_closer() {
            open.pop();
        }
        let is_attr_name = starts_item && open.last() == Some(&true);
        starts_item = token == Token::Comma || token.closer().is_some();
        if !is_shown(&range) {
            continue;
        }
        let Some((class, modifiers)) = classify(part, lexeme, is_attr_name) else { continue };
        // A token may not span lines, and the rows of a literal may end in comments.
        let mut start = range.start;
        for row in part.text(lexeme.span).split(['\n', '\r']) {
            let has_comments = token == Token::Dense && !row.contains("<\"");
            let length = row.find("//").filter(|_| has_comments).unwrap_or(row.len());
            all.push((start..start + length, class, modifiers));
            start += row.len() + 1;
        }
    }
}

/// `None` for punctuation, and for what means nothing where it stands.
fn classify(part: &Part, lexeme: Lexeme, is_attr_name: bool) -> Option<(Class, u32)> {
    let (text, start) = (part.text(lexeme.span), lexeme.range().start);
    let is_name = || part.map.statement_at(start).is_some_and(|it| it.name == lexeme.span);
    let declares = |is_definition: bool| if is_definition { DECLARATION } else { 0 };
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    Some(match lexeme.token {
        Token::Invalid => return None,
        Token::Value => {
            let definition = part.map.resolve(part.source(), lexeme.span);
            let value = definition.and_then(|definition| definition.values().next());
            let is_argument = value.is_some_and(|value| part.module.producer(value).is_none());
            let class = if is_argument { Class::Parameter } else { Class::Variable };
            (class, declares(definition.is_some_and(|it| it.name == lexeme.span)))
        }
        Token::Symbol => (Class::Function, declares(is_name())),
        Token::Number | Token::Dense | Token::Array | Token::Index => (Class::Number, 0),
        Token::Type => (Class::Type, declares(is_name())),
        Token::Variable => (Class::Macro, 0),
        Token::Alias => (Class::Macro, declares(is_name())),
        token if is_attr_name && (is_word || token == Token::String) => (Class::Property, 0),
        Token::Word | Token::String if is_name() => (Class::Function, BUILT_IN),
        Token::String => (Class::String, 0),
        Token::GenericFunc | Token::GenericModule => (Class::Keyword, 0),
        Token::Word if ElemType::named(text).is_some() => (Class::Type, 0),
        Token::Word if matches!(text, "true" | "false" | "inf" | "nan") => (Class::Number, 0),
        Token::Word => return None,
        _ if is_word => (Class::Keyword, 0),
        _ => return None,
    })
}

/// Each token's position is relative to that of the one before.
fn encode(text: &Text, highlights: &[Highlight]) -> Vec<SemanticToken> {
    let (mut line, mut column) = (0, 0);
    let tokens = highlights.iter().map(|(range, class, modifiers)| {
        let gen_lsp_types::Range { start, end } = text.range(range.clone());
        let token = SemanticToken {
            delta_line: start.line - line,
            delta_start: start.character - if start.line == line { column } else { 0 },
            length: end.character - start.character,
            token_type: *class as u32,
            token_modifiers_bitset: *modifiers,
        };
        (line, column) = (start.line, start.character);
        token
    });
    tokens.collect()
}
