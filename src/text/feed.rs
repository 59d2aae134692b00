//! Feeds the parser. Names are interned, and where the text is laid out as usual, several tokens
//! come as one: the parser takes about a hundred instructions for each, whatever its length.

use std::ops::Range;

use logos::Logos;
use rustc_hash::FxHashMap;

use super::lexer::Tokens;
use super::token::{Lexeme, Token};
use crate::base::{Id, Span};
use crate::ir::{Lookup, NameTable};

pub(super) struct Feed<'s> {
    text: &'s str,
    tokens: Tokens<'s>,
    pub names: NameTable,
    /// It is false when every token is wanted, as for error recovery.
    joins: bool,
    batch: Vec<Lexeme>,
    /// Names in the batch that have yet to be interned.
    lookups: Vec<Lookup>,
    seen_attrs: FxHashMap<&'s [u8], u32>,
}

impl<'s> Feed<'s> {
    pub fn new(text: &'s str, range: Range<usize>, joins: bool) -> Self {
        let (names, batch, lookups, seen_attrs) = Default::default();
        Self { text, tokens: Tokens::new(text, range), names, joins, batch, lookups, seen_attrs }
    }

    /// The next few thousand lexemes; `None` at the end.
    pub fn batch(&mut self) -> Option<Vec<Lexeme>> {
        const BATCH: usize = 4096;
        const NAMES_AT_ONCE: usize = 128;
        self.batch.reserve(self.tokens.rest().len().min(BATCH + BATCH / 8));
        while let Some(mut lexeme) = self.tokens.next() {
            let may_join = self.joins && !self.tokens.is_in_rule();
            match lexeme.token {
                Token::Value if may_join && !self.is_in_list() && self.tokens.eat(b" = ") => {
                    self.push_value(Token::JoinedResult, lexeme);
                    self.read_op();
                }
                Token::Value => self.push_value(Token::Value, lexeme),
                token => {
                    if token == Token::OpenBrace && may_join {
                        self.fold_attrs(&mut lexeme);
                    }
                    self.batch.push(lexeme);
                }
            }
            if self.lookups.len() >= NAMES_AT_ONCE {
                self.intern_names();
            }
            if self.batch.len() >= BATCH && !self.is_in_list() {
                break;
            }
        }
        self.intern_names();
        Some(std::mem::take(&mut self.batch)).filter(|batch| !batch.is_empty())
    }

    /// Whether a value here would be one of several results, or one that a loop binds.
    #[inline]
    fn is_in_list(&self) -> bool {
        self.batch.last().is_some_and(|last| matches!(last.token, Token::Comma | Token::OpenParen))
    }

    /// Reads as much of `add(%a, %b) : tensor<f32>` as is spaced just so.
    #[inline]
    fn read_op(&mut self) -> Option<()> {
        let name = self.next_if(Token::Word, |byte| byte.is_ascii_lowercase())?;
        if !self.tokens.eat(b"(") {
            self.batch.push(name);
            return None;
        }
        self.batch.push(Lexeme { token: Token::JoinedName, ..name });
        let last = loop {
            let operand = self.next_if(Token::Value, |byte| byte == b'%')?;
            if !self.tokens.eat(b", ") {
                break operand;
            }
            self.push_value(Token::JoinedOperand, operand);
        };
        let is_closed = self.tokens.eat(b")");
        self.push_value(if is_closed { Token::JoinedLastOperand } else { Token::Value }, last);
        if is_closed && self.tokens.rest().starts_with(b" : t") {
            let colon = Span::new(self.tokens.offset() + 1..self.tokens.offset() + 2);
            self.tokens.skip_bytes(" : ".len());
            match self.tokens.plain_lexeme()? {
                ty if ty.token == Token::Type => {
                    self.batch.push(Lexeme { token: Token::JoinedType, ..ty });
                }
                other => {
                    self.batch.push(Lexeme { token: Token::Colon, span: colon, key: 0 });
                    self.batch.push(other);
                }
            }
        }
        Some(())
    }

    /// The next lexeme, if it is `wanted`. Another with such a first byte goes into the batch.
    #[inline(always)]
    fn next_if(&mut self, wanted: Token, may_start: impl Fn(u8) -> bool) -> Option<Lexeme> {
        self.tokens.rest().first().filter(|&&byte| may_start(byte))?;
        let lexeme = self.tokens.plain_lexeme()?;
        if lexeme.token != wanted {
            self.batch.push(lexeme);
            return None;
        }
        Some(lexeme)
    }

    #[inline(always)]
    fn push_value(&mut self, token: Token, value: Lexeme) {
        let name = value.range().start + 1..value.range().end;
        self.lookups.push(Lookup::new(self.text, name, self.batch.len()));
        self.batch.push(Lexeme { token, ..value });
    }

    fn intern_names(&mut self) {
        let batch = &mut self.batch[..];
        self.names.intern_all(self.text, &self.lookups, |position, name| {
            batch[position].key = name.index() as u32;
        });
        self.lookups.clear();
    }

    /// Numbers a short attribute list when it is first seen, and skips it from then on.
    #[inline(never)]
    fn fold_attrs(&mut self, brace: &mut Lexeme) -> Option<()> {
        const LONGEST: usize = 256;
        const MOST_KEPT: usize = 1 << 16;
        let (seen, rest) = (&mut self.seen_attrs, self.tokens.rest());
        let inside = &rest[..memchr::memchr2(b'}', b'\n', &rest[..rest.len().min(LONGEST)])?];
        if rest[inside.len()] != b'}' {
            return None;
        }
        if let Some(&key) = seen.get(inside) {
            self.tokens.skip_bytes(inside.len() + 1);
            (brace.token, brace.key) = (Token::RepeatedAttrs, key);
            brace.span.end += inside.len() as u32 + 1;
        } else if seen.len() < MOST_KEPT && can_fold(inside) {
            brace.key = seen.len() as u32 + 1;
            seen.insert(inside, brace.key);
        }
        Some(())
    }
}

/// Whether the text between two braces is surely a list of attributes, and means the same on every
/// op. A hex number does not, since each op decides whether it needs a type.
fn can_fold(inside: &[u8]) -> bool {
    let starts_with_name =
        matches!(Token::lexer(inside.trim_ascii_start()).next(), Some(Ok(Token::Word)));
    let quotes = inside.iter().filter(|&&byte| byte == b'"').count();
    starts_with_name
        && memchr::memmem::find(inside, b"0x").is_none()
        && quotes.is_multiple_of(2)
        && !inside.iter().any(|byte| b"({/\\".contains(byte))
}
