//! What takes the place of text that cannot be repaired.
//!
//! A placeholder keeps the names that the text may have defined, so that their uses are not blamed.
//! One for the header of a function, a loop or an `if` leaves the body to be checked.

use std::ops::Range;

use super::context::ErrorContext;
use super::statements::keyword_meant;
use crate::base::Span;
use crate::text::detect::module_start;
use crate::text::token::{Lexeme, Token};

/// Some tokens, and those that replace them.
type Replacement = (Range<usize>, Vec<Lexeme>);

impl ErrorContext<'_, '_> {
    /// Replaces the statement or the header that the error is in. A word that may lack its `%`
    /// comes back as a value, with no key yet.
    pub fn placeholder(&self) -> Replacement {
        match self.region() {
            Some(region) => self.broken_statement(self.statement_start(region)),
            None => (self.broken_definition().or_else(|| self.broken_module_header()))
                .unwrap_or_else(|| self.broken_function()),
        }
    }

    fn broken_statement(&self, start: usize) -> Replacement {
        let end = self.statement_end(start);
        let (mut tokens, rest) = self.whole_results(start..end).unwrap_or((Vec::new(), start));
        if let Some((name, keyword, body)) =
            self.broken_header(rest..end).filter(|_| !self.is_in_rule())
        {
            tokens.push(self.make(keyword, name));
            tokens.extend(self.salvage(self.span_of(name), rest..body, |_| true));
            return (start..body, tokens);
        }
        let span = self.span_of(rest.min(self.at).min(end.max(start + 1) - 1));
        let first_paren = (rest..end).find(|&index| self.token(index) == Some(Token::OpenParen));
        let may_define = |index| match first_paren {
            Some(paren) if index > paren => self.token(index + 1) == Some(Token::Equals),
            _ => self.token(index) == Some(Token::Value) || self.is_in_results(index),
        };
        tokens.extend(self.salvage(span, rest..end, may_define));
        (start..end, tokens)
    }

    /// The `%a, %b =` that a statement starts with, if that is well formed, and where the rest
    /// starts.
    fn whole_results(&self, statement: Range<usize>) -> Option<(Vec<Lexeme>, usize)> {
        let is_value = |&index: &usize| self.token(index) == Some(Token::Value);
        let is_listed = |index: &usize| is_value(index) || self.token(*index) == Some(Token::Comma);
        let equals = statement.clone().find(|index| !is_listed(index))?;
        let mut tokens: Vec<Lexeme> = (statement.start..equals)
            .filter(is_value)
            .flat_map(|name| [self.lexemes()[name], self.make(Token::Comma, name)])
            .collect();
        if tokens.is_empty() || self.token(equals)? != Token::Equals {
            return None;
        }
        tokens.push(self.lexemes()[equals]);
        Some((tokens, equals + 1))
    }

    /// Whether a token could be part of `%a, b =`.
    fn is_in_results(&self, index: usize) -> bool {
        let is_separator = |index| matches!(self.token(index), Some(Token::Comma | Token::Equals));
        is_separator(index) || is_separator(index + 1)
    }

    /// For an error in the header of a loop or an `if`: where its keyword is, which it is, and the
    /// `{` of its body.
    fn broken_header(&self, statement: Range<usize>) -> Option<(usize, Token, usize)> {
        let name = statement.clone().find(|&index| !self.is_in_results(index))?;
        let keyword = match self.token(name)? {
            keyword @ (Token::Loop | Token::If) => keyword,
            Token::Word if keyword_meant(self.text(name)) == Some("loop") => Token::Loop,
            _ => return None,
        };
        Some((name, keyword, self.body_of(name + 1..statement.end)?))
    }

    /// The `{` that ends the header at the start of `tokens`, if the error is in that header.
    fn body_of(&self, tokens: Range<usize>) -> Option<usize> {
        let is_in_header = |&index: &usize| {
            !matches!(
                self.token(index),
                Some(Token::Loop | Token::If | Token::Return | Token::Yield)
            )
        };
        // In `carry{%a = %x}` and `@f{%x: ...`, a brace stands for a parenthesis.
        let starts_body = |&index: &usize| {
            self.opens_block(index) && (self.starts_line(index + 1) || index > self.at)
        };
        let mut header = tokens.take_while(is_in_header).filter(starts_body);
        let first = header.next()?;
        let line_end = self.line_end(first);
        let ends_line =
            header.take_while(|&index| index < line_end).find(|index| index + 1 == line_end);
        Some(ends_line.unwrap_or(first)).filter(|&body| body >= self.at)
    }

    /// Leaves the name of an alias defined, if the error is on the line that defines it.
    fn broken_definition(&self) -> Option<Replacement> {
        let last = self.at.min(self.lexemes().len().checked_sub(1)?);
        let start = (0..=last).rfind(|&index| self.starts_line(index))?;
        let is_definition = matches!(self.token(start)?, Token::Alias | Token::Type)
            && self.token(start + 1)? == Token::Equals
            && self.open.first().is_none_or(|&opener| opener > start);
        let name = Lexeme { token: Token::Alias, ..self.lexemes()[start] };
        let end = self.line_end(last);
        is_definition.then(|| (start..end, vec![name, self.make(Token::Broken, end - 1)]))
    }

    /// Drops the attributes of the module, if the error is among them.
    fn broken_module_header(&self) -> Option<Replacement> {
        let first_func = self.indices().find(|&index| self.token(index) == Some(Token::Func))?;
        let module = module_start(self.lexemes())?;
        let is_in_header = self.token(module)? == Token::Module
            && (module..first_func).contains(&self.at)
            && self.token(first_func - 1)? == Token::OpenBrace;
        is_in_header.then(|| (module + 1..first_func - 1, Vec::new()))
    }

    fn broken_function(&self) -> Replacement {
        let Range { start, end } = self.function_extent();
        let among_first =
            |token| (start..end).take(4).find(|&index| self.token(index) == Some(token));
        let name = among_first(Token::Symbol).or_else(|| among_first(Token::Word));
        let is_function =
            self.token(start) == Some(Token::Func) || among_first(Token::Symbol).is_some();
        if !is_function || start == end || self.text(start) == "rule" {
            return (start..end, Vec::new());
        }
        let body = self.body_of(start..end);
        let mut tokens = vec![self.make(Token::Func, start)];
        let header = start..body.unwrap_or(start);
        tokens.extend(self.salvage(self.span_of(name.unwrap_or(start)), header, |_| true));
        if body.is_none() {
            tokens.push(self.make(Token::OpenBrace, end - 1));
            tokens.extend(self.salvage(self.span_of(end - 1), end..end, |_| false));
            tokens.push(self.make(Token::CloseBrace, end - 1));
        }
        (start..body.unwrap_or(end), tokens)
    }

    /// The tokens of the function that the error is in, or of the text between two functions.
    fn function_extent(&self) -> Range<usize> {
        let is_func = |&index: &usize| matches!(self.token(index), Some(Token::Func | Token::Rule));
        let is_between_functions = self.expects("func") && !self.expects("Word");
        let start =
            (0..self.at).rfind(is_func).filter(|_| !is_between_functions).unwrap_or(self.at);
        let in_module = module_start(self.lexemes()).is_some_and(|module| module < start);
        let closer = self.indices().rfind(|&index| self.token(index) == Some(Token::CloseBrace));
        let last = closer.filter(|_| in_module).unwrap_or(self.lexemes().len()).max(start);
        start..(start + 1..last).find(is_func).unwrap_or(last)
    }

    /// The grammar's `Placeholder`, with the names among `tokens` that `may_define` picks. A
    /// function's arguments that are whole keep their types.
    fn salvage(
        &self,
        span: Span,
        tokens: Range<usize>,
        may_define: impl Fn(usize) -> bool,
    ) -> Vec<Lexeme> {
        let make = |token| Lexeme { token, span, key: 0 };
        let (in_signature, last) = (self.region().is_none(), tokens.end.saturating_sub(1));
        let mut salvaged = vec![make(Token::Broken), make(Token::OpenParen)];
        for index in tokens.clone().filter(|&index| may_define(index)) {
            match self.lexemes()[index..tokens.end] {
                [name, colon, ty, ..]
                    if in_signature
                        && [name.token, colon.token, ty.token]
                            == [Token::Value, Token::Colon, Token::Type] =>
                {
                    salvaged.extend([name, colon, ty]);
                }
                [name, ..] if matches!(name.token, Token::Value | Token::Word) => {
                    salvaged.push(Lexeme { token: Token::Value, ..name });
                }
                _ => continue,
            }
            salvaged.push(self.make(Token::Comma, index));
        }
        // It ends where the text did, so that the next token still starts its line or does not.
        let end = if tokens.is_empty() { span } else { self.span_of(last) };
        salvaged.push(Lexeme { token: Token::CloseParen, span: end, key: 0 });
        salvaged
    }

    /// A token in the place of another.
    fn make(&self, token: Token, index: usize) -> Lexeme {
        Lexeme { token, span: self.span_of(index), key: 0 }
    }
}
