//! Turns text into lexemes, and does the hashing that the parser would otherwise wait for.

use std::ops::Range;

use logos::Logos;
use rustc_hash::FxHashMap;

use super::rule_tokens::InRule;
use super::token::{Lexeme, Token, line_length};
use crate::base::{Id, Span};
use crate::ir::NameTable;

/// The plain tokens of part of a text, without whitespace and comments.
pub(crate) struct Tokens<'s> {
    text: &'s str,
    lexer: logos::Lexer<'s, Token>,
    rule: Option<InRule>,
}

impl<'s> Tokens<'s> {
    pub fn new(text: &'s str, range: Range<usize>) -> Self {
        let mut lexer = Token::lexer(&text.as_bytes()[..range.end]);
        let has_byte_order_mark = range.start == 0 && text[range.clone()].starts_with('\u{feff}');
        lexer.bump(if has_byte_order_mark { '\u{feff}'.len_utf8() } else { range.start });
        Self { text, lexer, rule: None }
    }

    pub fn outside_rules(mut self) -> impl Iterator<Item = Lexeme> {
        std::iter::from_fn(move || {
            loop {
                let (was_outside, lexeme) = (self.rule.is_none(), self.next()?);
                if was_outside && self.rule.is_none() {
                    return Some(lexeme);
                }
            }
        })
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

    #[inline]
    fn plain_lexeme(&mut self) -> Option<Lexeme> {
        let token = self.lexer.next()?.unwrap_or_else(|()| self.invalid());
        if token == Token::Rule {
            self.rule = Some(InRule::START);
        }
        Some(Lexeme { token, span: Span::new(self.lexer.span()), key: 0 })
    }

    #[cold]
    fn rule_lexeme(&mut self, rule: InRule) -> Option<Lexeme> {
        let start = self.lexer.span().end;
        let lexeme = match rule.token(self.lexer.remainder()) {
            Some((token, length)) => {
                self.lexer.bump(length);
                Lexeme { token, span: Span::new(start..start + length), key: 0 }
            }
            None => self.plain_lexeme()?,
        };
        if lexeme.token != Token::Rule {
            self.rule = rule.after(lexeme.token);
        }
        Some(lexeme)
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

    /// The call would cost about as much as the lexing of a short token.
    #[inline(always)]
    fn next(&mut self) -> Option<Lexeme> {
        self.skip_blanks();
        match self.rule {
            None => self.plain_lexeme(),
            Some(rule) => self.rule_lexeme(rule),
        }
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

    /// Reads as far as a few dozen names, and then interns them together. Says whether there is
    /// more.
    fn read_some(&mut self, lexemes: &mut Vec<Lexeme>) -> bool {
        const NAMES: usize = 96;
        const MOST_LEXEMES: usize = 16 * NAMES;
        let (text, limit) = (self.tokens.text, lexemes.len() + MOST_LEXEMES);
        let name_of = |lexeme: Lexeme| lexeme.range().start + 1..lexeme.range().end;
        let (mut hashes, mut positions, mut names) = ([0; NAMES], [0; NAMES], 0);
        let mut has_more = true;
        while names < NAMES && lexemes.len() < limit {
            let Some(mut lexeme) = self.tokens.next() else {
                has_more = false;
                break;
            };
            match lexeme.token {
                Token::Value => {
                    hashes[names] = NameTable::hash(&text.as_bytes()[name_of(lexeme)]);
                    positions[names] = lexemes.len();
                    names += 1;
                }
                Token::OpenBrace if self.tokens.rule.is_none() => _ = self.fold_attrs(&mut lexeme),
                _ => {}
            }
            lexemes.push(lexeme);
        }
        self.names.warm_lookups(text, &hashes[..names]);
        for (&hash, &position) in hashes[..names].iter().zip(&positions) {
            let lexeme = &mut lexemes[position];
            lexeme.key = self.names.intern_parsed(text, name_of(*lexeme), hash).index() as u32;
        }
        has_more
    }

    /// The next few thousand lexemes; `None` at the end.
    pub fn batch(&mut self) -> Option<Vec<Lexeme>> {
        const BATCH: usize = 4096;
        let mut batch =
            Vec::with_capacity(self.tokens.lexer.remainder().len().min(BATCH + BATCH / 4));
        while batch.len() < BATCH && self.read_some(&mut batch) {}
        (!batch.is_empty()).then_some(batch)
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
