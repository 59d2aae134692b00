//! Turns text into lexemes, and does the hashing that the parser would otherwise wait for.

use std::ops::Range;

use logos::Logos;
use rustc_hash::FxHashMap;

use super::token::{Lexeme, Token, line_length};
use crate::base::{Id, Span};
use crate::ir::NameTable;

/// The plain tokens of part of a text, without whitespace and comments.
pub(super) struct Tokens<'s> {
    text: &'s str,
    lexer: logos::Lexer<'s, Token>,
}

impl<'s> Tokens<'s> {
    pub fn new(text: &'s str, range: Range<usize>) -> Self {
        let mut lexer = Token::lexer(&text.as_bytes()[..range.end]);
        let has_byte_order_mark = range.start == 0 && text[range.clone()].starts_with('\u{feff}');
        lexer.bump(if has_byte_order_mark { '\u{feff}'.len_utf8() } else { range.start });
        Self { text, lexer }
    }

    /// A loop, because logos recurses on each skipped token in unoptimised builds.
    #[inline]
    fn skip_blanks(&mut self) {
        let rest = self.lexer.remainder();
        let mut length = 0;
        loop {
            match rest[length..] {
                [b' ' | b'\n' | b'\t' | b'\r', ..] => length += 1,
                [b'/', b'/', ..] => length += line_length(&rest[length..]),
                _ => return self.lexer.bump(length),
            }
        }
    }

    /// The lexer works on bytes, and may have stopped inside a character.
    #[cold]
    fn invalid(&mut self) -> Token {
        while !self.text.is_char_boundary(self.lexer.span().end) {
            self.lexer.bump(1);
        }
        Token::Invalid
    }
}

impl Iterator for Tokens<'_> {
    type Item = Lexeme;

    #[inline]
    fn next(&mut self) -> Option<Lexeme> {
        self.skip_blanks();
        let token = self.lexer.next()?.unwrap_or_else(|()| self.invalid());
        Some(Lexeme { token, span: Span::new(self.lexer.span()), key: 0 })
    }
}

/// Tokens for the parser: names are interned, and repeated attribute lists come as one token.
pub(super) struct Lexer<'s> {
    tokens: Tokens<'s>,
    pub names: NameTable,
    /// `None` when every token is wanted, as for error recovery.
    seen_attrs: Option<FxHashMap<&'s [u8], u32>>,
}

impl<'s> Lexer<'s> {
    pub fn new(text: &'s str, range: Range<usize>, folds_repeats: bool) -> Self {
        let seen_attrs = folds_repeats.then(FxHashMap::default);
        Self { tokens: Tokens::new(text, range), names: NameTable::default(), seen_attrs }
    }

    /// Numbers a short attribute list when it is first seen, and skips it from then on.
    fn fold_attrs(&mut self, brace: &mut Lexeme) -> Option<()> {
        const LONGEST: usize = 256;
        const MOST_KEPT: usize = 1 << 16;
        let (seen, rest) = (self.seen_attrs.as_mut()?, self.tokens.lexer.remainder());
        let inside = &rest[..memchr::memchr2(b'}', b'\n', &rest[..rest.len().min(LONGEST)])?];
        if rest[inside.len()] != b'}' {
            return None;
        }
        if let Some(&key) = seen.get(inside) {
            self.tokens.lexer.bump(inside.len() + 1);
            (brace.token, brace.key) = (Token::RepeatedAttrs, key);
            brace.span.end += inside.len() as u32 + 1;
        } else if seen.len() < MOST_KEPT && is_surely_attrs(inside) {
            brace.key = seen.len() as u32 + 1;
            seen.insert(inside, brace.key);
        }
        Some(())
    }
}

/// Whether the text between two braces is no region, and the second is in no string or comment.
fn is_surely_attrs(inside: &[u8]) -> bool {
    let starts_with_name =
        matches!(Token::lexer(inside.trim_ascii_start()).next(), Some(Ok(Token::Word)));
    let quotes = inside.iter().filter(|&&byte| byte == b'"').count();
    starts_with_name
        && quotes.is_multiple_of(2)
        && !inside.iter().any(|byte| b"({/\\".contains(byte))
}

impl Iterator for Lexer<'_> {
    type Item = Lexeme;

    #[inline]
    fn next(&mut self) -> Option<Lexeme> {
        let mut lexeme = self.tokens.next()?;
        match lexeme.token {
            Token::Value => {
                let name = lexeme.range().start + 1..lexeme.range().end;
                lexeme.key = self.names.intern_parsed(self.tokens.text, name).index() as u32;
            }
            Token::OpenBrace => drop(self.fold_attrs(&mut lexeme)),
            _ => {}
        }
        Some(lexeme)
    }
}
