//! Turns text into lexemes.

use std::ops::Range;

use logos::Logos;

use super::rule_tokens::InRule;
use super::token::{Lexeme, Token, line_length};
use crate::base::Span;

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

    #[inline]
    pub(super) fn rest(&self) -> &'s [u8] {
        self.lexer.remainder()
    }

    pub(super) fn offset(&self) -> usize {
        self.lexer.span().end
    }

    pub(super) fn is_in_rule(&self) -> bool {
        self.rule.is_some()
    }

    #[inline]
    pub(super) fn skip_bytes(&mut self, count: usize) {
        self.lexer.bump(count);
    }

    /// Skips `text` if it comes next.
    #[inline]
    pub(super) fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let is_next = self.rest().first_chunk() == Some(text);
        if is_next {
            self.lexer.bump(N);
        }
        is_next
    }

    /// A loop, because logos recurses on each skipped token in unoptimised builds.
    #[inline]
    fn skip_blanks(&mut self) {
        let mut rest = self.rest();
        loop {
            match rest {
                [b' ' | b'\n' | b'\t' | b'\r', after @ ..] => rest = after,
                [b'/', b'/', ..] => rest = &rest[line_length(rest)..],
                _ => return self.lexer.bump(self.rest().len() - rest.len()),
            }
        }
    }

    /// The next lexeme, where there is no blank or comment before it, and no rule around it.
    #[inline(always)]
    pub(super) fn plain_lexeme(&mut self) -> Option<Lexeme> {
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
