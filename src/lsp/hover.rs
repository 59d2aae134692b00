//! What to say of the thing under the pointer.

use std::ops::Range;

use gen_lsp_types::{Hover, Position};

use super::context::Context;
use super::describe;
use super::document::Document;
use super::names::Name;
use super::part::Part;
use super::run_line::{self, PassWord};
use crate::base::Span;
use crate::passes::Pass;
use crate::text::{Definition, Lexeme, Token};

pub(super) fn hover(
    document: &Document,
    position: Position,
    passes: &[&'static Pass],
) -> Option<Hover> {
    let (part, offset) = document.locate(position);
    let of_token = |it: Lexeme| Some((it.range(), op(part, it).or_else(|| attr(part, it))?));
    let (range, text) = name(part, offset)
        .or_else(|| part.lexemes_at(offset).find_map(of_token))
        .or_else(|| pass(document, offset, passes))?;
    Some(Hover {
        contents: describe::markdown(text).into(),
        range: Some(document.text.range(range)),
    })
}

fn name(part: &Part, offset: usize) -> Option<(Range<usize>, String)> {
    let (name, span) = Name::at(part, offset)?;
    let text = match name {
        Name::Value(definition) => values(part, span, definition)?,
        Name::Global(statement) => describe::code(&describe::global(part, statement)),
    };
    Some((span.range(), text))
}

/// `%a#1` is one value of several, and the `%a:2` that defines them is all.
fn values(part: &Part, name: Span, definition: &Definition) -> Option<String> {
    const MOST_SHOWN: usize = 16;
    let next = part.map.lexemes.get(part.map.lexemes_before(name.range().end));
    let shown = match next.filter(|next| next.token == Token::Index) {
        Some(index) => part.text(index.span)[1..].parse().ok().map(|index: usize| (index, 1))?,
        None if name == definition.name => (0, MOST_SHOWN),
        None => (0, 1),
    };
    let (name, is_group) = (part.text(name), definition.values().nth(1).is_some());
    let texts =
        definition.values().enumerate().skip(shown.0).take(shown.1).map(|(index, value)| {
            let name = if is_group { format!("{name}#{index}") } else { name.to_owned() };
            describe::value(part, &name, value)
        });
    texts.reduce(|first, second| format!("{first}\n\n{second}"))
}

fn op(part: &Part, name: Lexeme) -> Option<String> {
    let statement = part.map.statement_at(name.range().start).filter(|it| it.name == name.span)?;
    let kind = part.op_kind(statement)?;
    Some(describe::code(&describe::op_form(kind)) + &describe::op(kind))
}

fn attr(part: &Part, name: Lexeme) -> Option<String> {
    let context = Context::at(part, name.range().start).filter(Context::is_at_attr_name)?;
    let name = part.text(name.span).trim_matches('"').trim_start_matches("graph.");
    describe::attr(name, context.declared_attrs().into_iter().find(|attr| attr.name == name))
}

fn pass(
    document: &Document,
    offset: usize,
    passes: &[&'static Pass],
) -> Option<(Range<usize>, String)> {
    let PassWord { range, within } = run_line::word_at(&document.text, offset, passes)?;
    let word = &document.text.as_str()[range.clone()];
    let text = match within {
        Some(pass) => pass.options.iter().find(|option| option.name == word)?.help.to_owned(),
        None => describe::pass(Pass::find(word, passes).ok()?),
    };
    Some((range, text))
}
