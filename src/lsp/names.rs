//! What the name under the cursor stands for, and where else it is written.

use super::part::Part;
use crate::base::Span;
use crate::text::{Definition, Lexeme, Statement, StatementKind, Token};

/// Of functions, and of aliases for types and attributes.
pub(super) const GLOBAL_SIGILS: [char; 3] = ['@', '!', '#'];

#[derive(Clone, Copy)]
pub(super) enum Name<'p> {
    Value(&'p Definition),
    /// A function, or anything else that is named outside functions.
    Global(&'p Statement),
}

impl<'p> Name<'p> {
    /// The name at a cursor, and where it is spelt there.
    pub fn at(part: &'p Part, offset: usize) -> Option<(Self, Span)> {
        part.lexemes_at(offset).find_map(|lexeme| {
            let span = name_in(part, lexeme);
            let name = match lexeme.token {
                _ if !(span.range().start..=span.range().end).contains(&offset) => return None,
                Token::Value => Self::Value(part.map.resolve(part.source(), span)?),
                _ => Self::Global(
                    global_named(part, part.text(span))
                        .or_else(|| globals(part).find(|global| global.name == span))?,
                ),
            };
            Some((name, span))
        })
    }

    /// Where it is defined.
    pub fn span(self) -> Span {
        match self {
            Self::Value(definition) => definition.name,
            Self::Global(statement) => statement.name,
        }
    }

    /// With its sigil, which the generic form leaves off a function's `sym_name`.
    pub fn spelling(self, part: &Part) -> String {
        let text = part.text(self.span());
        if text.starts_with('"') { format!("@{text}") } else { text.to_owned() }
    }

    /// Its definition and its uses, in the order of the text.
    pub fn mentions(self, part: &'p Part) -> impl Iterator<Item = Span> {
        let (own, spelling) = (self.span(), self.spelling(part));
        let extent = match self {
            Self::Value(_) if let Some(rule) = rule_around(part, own) => rule.span.range(),
            Self::Value(definition) => own.range().start..definition.scope.range().end,
            Self::Global(_) => part.range.clone(),
        };
        let means_this = move |span| match self {
            Self::Value(_) => {
                part.map.resolve(part.source(), span).is_some_and(|it| it.name == own)
            }
            Self::Global(_) => true,
        };
        let spans = part.map.lexemes_in(extent).iter().map(|&lexeme| name_in(part, lexeme));
        spans.filter(move |&it| {
            it == own || is_same_name(part.text(it), &spelling) && means_this(it)
        })
    }
}

fn rule_around(part: &Part, name: Span) -> Option<&Statement> {
    let statement = part.map.statement_at(name.range().start + 1)?;
    Some(part.map.parent(statement).unwrap_or(statement))
        .filter(|it| it.kind == StatementKind::Rule)
}

/// All of a token, or the `!e` of `tensor<2x!e>`.
fn name_in(part: &Part, lexeme: Lexeme) -> Span {
    let text = part.text(lexeme.span);
    match text.find('!').filter(|_| lexeme.token == Token::Type) {
        Some(at) => {
            let start = lexeme.range().start + at;
            Span::new(start..start + text[at..].trim_end_matches(['>', ' ', '\t']).len())
        }
        None => lexeme.span,
    }
}

/// The statements outside functions that define a name.
pub(super) fn globals(part: &Part) -> impl Iterator<Item = &Statement> {
    part.map.statements.iter().filter(|statement| match statement.kind {
        StatementKind::Function(_) => part.text(statement.name).starts_with(['@', '"']),
        StatementKind::Rule => true,
        StatementKind::Other => part.text(statement.name).starts_with(GLOBAL_SIGILS),
        _ => false,
    })
}

pub(super) fn global_named<'p>(part: &'p Part, name: &str) -> Option<&'p Statement> {
    let mut callable = globals(part).filter(|global| global.kind != StatementKind::Rule);
    callable.find(|global| is_same_name(&Name::Global(global).spelling(part), name))
}

/// `@f` and `@"f"` are one name.
fn is_same_name(a: &str, b: &str) -> bool {
    fn parts(name: &str) -> Option<(&str, &str)> {
        name.split_at_checked(1).map(|(sigil, rest)| (sigil, rest.trim_matches('"')))
    }
    parts(a) == parts(b)
}
