//! The `{-# ... #-}` at the end of an MLIR file, which holds the elements of each `dense_resource`.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lexer::Tokens;
use super::literal;
use super::token::{Lexeme, Token};
use crate::base::{Diagnostic, Span, count};
use crate::ir::{Dense, Tensor, Type};

const MARK: usize = "{-#".len();

/// The tokens between the marks.
fn tokens_inside(text: &str, section: Lexeme) -> Tokens<'_> {
    Tokens::new(text, section.range().start + MARK..section.range().end - MARK)
}

/// The string of each resource of the builtin dialect. Those of other tools mean nothing here.
#[derive(Default)]
pub(super) struct Resources(FxHashMap<String, Lexeme>);

impl Resources {
    /// Reads every section in a part of a text.
    pub fn read(text: &str, part: Range<usize>) -> Result<Self, Diagnostic> {
        let mut resources = Self::default();
        for section in Tokens::new(text, part).filter(|it| it.token == Token::Resources) {
            resources.read_section(text, section)?;
        }
        Ok(resources)
    }

    /// A section is a list of `name: value`, where a value is one token or such a list in braces.
    fn read_section(&mut self, text: &str, section: Lexeme) -> Result<(), Diagnostic> {
        let span = Span::new(section.range().end - MARK..section.range().end);
        let mut tokens = tokens_inside(text, section);
        let mut next = || tokens.next().unwrap_or(Lexeme { span, ..section });
        let unexpected = |found: Lexeme, wanted: &str| {
            let message = format!("expected {wanted}, found `{}`", found.text(text));
            Err(Diagnostic::error(message).at(found.span))
        };
        let (mut path, mut is_after_value) = (Vec::new(), false);
        loop {
            let key = next();
            match key.token {
                Token::Resources if path.is_empty() => return Ok(()),
                Token::CloseBrace if path.pop().is_some() => is_after_value = true,
                Token::Comma if is_after_value => is_after_value = false,
                _ if is_after_value => return unexpected(key, "`,` or `}`"),
                _ if !key
                    .text(text)
                    .starts_with(|c: char| c.is_alphabetic() || "_\"".contains(c))
                    || key.token == Token::Invalid =>
                {
                    return unexpected(key, "a name");
                }
                _ => {
                    let (name, colon, value) = (literal::name(text, key.range())?, next(), next());
                    is_after_value = value.token != Token::OpenBrace;
                    match value.token {
                        _ if colon.token != Token::Colon => return unexpected(colon, "`:`"),
                        Token::OpenBrace => path.push(name),
                        Token::String if path == ["dialect_resources", "builtin"] => {
                            if self.0.insert(name, value).is_some() {
                                let message = format!("`{}` is given twice", key.text(text));
                                return Err(Diagnostic::error(message).at(key.span));
                            }
                        }
                        Token::String | Token::Word => {}
                        _ => return unexpected(value, "a string"),
                    }
                }
            }
        }
    }

    /// The elements of a `dense_resource<name>`. Its string is their alignment in four bytes, and
    /// then all of them.
    pub fn dense(&self, text: &str, lexeme: Lexeme, ty: &Type) -> Result<Dense, Diagnostic> {
        let error = |message: String| Diagnostic::error(message).at(lexeme.span);
        let inside = lexeme.range().start + "dense_resource<".len()..lexeme.range().end - 1;
        let name = match Tokens::new(text, inside).collect::<Vec<_>>()[..] {
            [name] => literal::name(text, name.range())?,
            _ => return Err(error("expected one name, as in `dense_resource<weights>`".into())),
        };
        let Some(&string) = self.0.get(&name) else {
            return Err(match name.as_str() {
                "__elided__" => error("the elements of this tensor were left out".into())
                    .with_help("print it without `--mlir-elide-elementsattrs-if-larger`"),
                _ => error(format!("the file has no resource `{name}`")).with_help(
                    "resources go in `{-# dialect_resources: { builtin: { ... } } #-}` at its end",
                ),
            });
        };
        let bytes = literal::hex_bytes(text, string)?;
        let elements = bytes.get(4..).unwrap_or_default();
        let tensor = Tensor::from_bytes(ty.clone(), elements).ok_or_else(|| {
            let has = count(elements.len(), "byte");
            error(format!("`{name}` has {has} of elements, but {ty} takes {}", ty.byte_count()))
                .with_note(string.span, "its first 4 bytes are its alignment")
        })?;
        Ok(Dense::new(tensor))
    }
}
