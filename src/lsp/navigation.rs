//! Going to a definition, finding references, and renaming.

use gen_lsp_types::{
    self as lsp, DocumentHighlight, DocumentHighlightKind, Location, Position, WorkspaceEdit,
};

use super::document::Document;
use super::names::{Name, global_named};
use super::part::Part;
use crate::base::Span;
use crate::text::{Token, Tokens};

fn name_at(document: &Document, position: Position) -> Option<(&Part, Name<'_>, Span)> {
    let (part, offset) = document.locate(position);
    Name::at(part, offset).map(|(name, span)| (part, name, span))
}

pub(super) fn definition(document: &Document, position: Position) -> Option<Location> {
    name_at(document, position).map(|(_, name, _)| document.location(name.span()))
}

pub(super) fn references(
    document: &Document,
    position: Position,
    with_definition: bool,
) -> Option<Vec<Location>> {
    let (part, name, _) = name_at(document, position)?;
    let wanted = name.mentions(part).filter(|&span| with_definition || span != name.span());
    Some(wanted.map(|span| document.location(span)).collect())
}

pub(super) fn highlights(
    document: &Document,
    position: Position,
) -> Option<Vec<DocumentHighlight>> {
    use DocumentHighlightKind::{Read, Write};
    let (part, name, _) = name_at(document, position)?;
    let highlights = name.mentions(part).map(|span| DocumentHighlight {
        range: document.text.range(span.range()),
        kind: Some(if span == name.span() { Write } else { Read }),
    });
    Some(highlights.collect())
}

/// The name that a rename would change.
pub(super) fn prepare_rename(document: &Document, position: Position) -> Option<lsp::Range> {
    name_at(document, position).map(|(.., span)| document.text.range(span.range()))
}

/// The new name may come with its sigil or without. The error says why it cannot be used.
pub(super) fn rename(
    document: &Document,
    position: Position,
    new: &str,
) -> Result<WorkspaceEdit, String> {
    let (part, name, _) =
        name_at(document, position).ok_or("there is no value or function here")?;
    if !part.is_complete {
        return Err("some uses may be missed, since the text has too many syntax errors".to_owned());
    }
    let sigil = &name.spelling(part)[..1];
    let new = format!("{sigil}{}", new.strip_prefix(sigil).unwrap_or(new));
    let is_name = |token| !matches!(token, Token::Invalid | Token::Index);
    let first = Tokens::new(&new, 0..new.len()).next();
    if !first.is_some_and(|first| is_name(first.token) && first.range().end == new.len()) {
        return Err(format!("`{new}` is not a name: use ASCII letters, digits and `_ . $ -`"));
    }
    if let Some(other) = rival(part, name, &new) {
        let line = document.text.line_of(other.span().range().start) + 1;
        return Err(format!("`{new}` is already defined, on line {line}"));
    }
    let as_string = format!("\"{}\"", new[1..].trim_matches('"'));
    let edits = name.mentions(part).map(|span| {
        let is_string = part.text(span).starts_with('"');
        document.text.edit(span.range(), if is_string { &as_string } else { &new })
    });
    Ok(document.workspace_edit(edits.collect()))
}

/// Another holder of the new name that is visible anywhere that this one is.
fn rival<'p>(part: &'p Part, name: Name<'p>, new: &str) -> Option<Name<'p>> {
    let found = match name {
        Name::Global(_) => Name::Global(global_named(part, new)?),
        Name::Value(own) => Name::Value(part.map.definitions.iter().find(|other| {
            part.text(other.name) == new
                && other.is_visible_at(own.scope.range().start)
                    | own.is_visible_at(other.scope.range().start)
        })?),
    };
    (found.span() != name.span()).then_some(found)
}
