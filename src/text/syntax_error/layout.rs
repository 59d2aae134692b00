//! The shape of the text around a syntax error: open brackets, lines, indentation and statements.

use std::ops::Range;

use crate::base::{Source, Span};
use crate::text::token::{Lexeme, Token};

pub(super) struct Scene<'s, 'a> {
    source: &'s Source,
    lexemes: &'a [Lexeme],
    /// The index of the unexpected token; past the last at the end of the text.
    pub at: usize,
    end: usize,
    /// The terminals that the grammar would have taken, as lalrpop spells them.
    pub expected: Vec<String>,
    /// The brackets that are open, outermost first.
    pub open: Vec<usize>,
    /// The last pair of brackets to have closed.
    pub last_closed: Option<(usize, usize)>,
}

impl<'s, 'a> Scene<'s, 'a> {
    pub fn new(
        source: &'s Source,
        lexemes: &'a [Lexeme],
        at: usize,
        end: usize,
        expected: Vec<String>,
    ) -> Self {
        let (mut open, mut last_closed) = (Vec::new(), None);
        for (index, lexeme) in lexemes[..at].iter().enumerate() {
            if lexeme.token.closer().is_some() {
                open.push(index);
            } else if lexeme.token.is_closer() {
                last_closed = open.pop().map(|opener| (opener, index));
            }
        }
        Self { source, lexemes, at, end, expected, open, last_closed }
    }

    pub fn token(&self, index: usize) -> Option<Token> {
        self.lexemes.get(index).map(|lexeme| lexeme.token)
    }

    /// The token that is `distance` before the unexpected one.
    pub fn behind(&self, distance: usize) -> Option<Token> {
        self.token(self.at.checked_sub(distance)?)
    }

    pub fn text(&self, index: usize) -> &'s str {
        self.lexemes.get(index).map_or("", |lexeme| lexeme.text(self.source.text()))
    }

    pub fn span_of(&self, index: usize) -> Span {
        let end = || self.lexemes.last().map_or(self.end, |last| last.range().end);
        self.lexemes.get(index).map_or_else(|| Span::new(end()..end()), |lexeme| lexeme.span)
    }

    pub fn span(&self) -> Span {
        self.span_of(self.at)
    }

    pub fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|expected| expected.trim_matches('"') == terminal)
    }

    /// Whether the unexpected token is at `earlier`, or next after it on the same line.
    pub fn is_close_after(&self, earlier: Span) -> bool {
        self.span().start <= earlier.start
            || self.at > 0
                && !self.starts_line(self.at)
                && self.span_of(self.at - 1).start <= earlier.start
    }

    pub fn starts_line(&self, index: usize) -> bool {
        index == 0 || {
            let gap = self.span_of(index - 1).range().end..self.span_of(index).range().start;
            self.source.text().get(gap).is_some_and(|gap| gap.contains(['\n', '\r']))
        }
    }

    /// The indentation of a token's line.
    pub fn indent(&self, index: usize) -> usize {
        let line =
            self.source.line_range(self.source.line_index(self.span_of(index).range().start));
        self.source.text()[line].bytes().take_while(|byte| b" \t".contains(byte)).count()
    }

    /// Whether a bracket opens a region or the module, and not attributes or a list.
    pub fn opens_block(&self, index: usize) -> bool {
        let starts_attr = match (self.token(index + 1), self.token(index + 2)) {
            (Some(Token::Value | Token::Return | Token::Yield), _) => false,
            (_, second) => matches!(second, Some(Token::Equals | Token::Comma | Token::CloseBrace)),
        };
        let stays_on_line = self.token(index + 1) == Some(Token::Word)
            && !self.starts_line(index + 1)
            && self.token(index + 2) != Some(Token::OpenParen);
        self.token(index) == Some(Token::OpenBrace) && !starts_attr && !stays_on_line
    }

    /// The `{` of the innermost open region; `None` outside any function's body.
    pub fn region(&self) -> Option<usize> {
        let in_module = self.token(0) == Some(Token::Module);
        self.open.iter().copied().skip(in_module.into()).rfind(|&opener| self.opens_block(opener))
    }

    /// How many more `{` than `}` the text has.
    pub fn brace_surplus(&self) -> isize {
        let count =
            |token| self.lexemes.iter().filter(|lexeme| lexeme.token == token).count() as isize;
        count(Token::OpenBrace) - count(Token::CloseBrace)
    }

    /// Whether the parser is between two statements.
    pub fn is_between_statements(&self) -> bool {
        self.expects("loop") && self.expects("return") && self.expects("Value")
    }

    /// The first token of the statement that the error is in, given its region's `{`.
    pub fn statement_start(&self, region: usize) -> usize {
        if self.is_between_statements() && self.starts_line(self.at) {
            return self.at;
        }
        let (mut start, mut depth) = (region + 1, 0);
        for index in region + 1..self.at {
            let continues =
                matches!(self.token(index - 1), Some(Token::Equals | Token::Colon | Token::Arrow))
                    || matches!(
                        self.token(index),
                        Some(
                            Token::OpenBrace
                                | Token::Colon
                                | Token::Else
                                | Token::After
                                | Token::While
                                | Token::Carry
                                | Token::Capture
                                | Token::Scan
                                | Token::Type
                        )
                    );
            let is_terminator = matches!(self.token(index), Some(Token::Return | Token::Yield));
            if depth == 0 && (is_terminator || !continues && self.starts_line(index)) {
                start = index;
            }
            depth += isize::from(self.lexemes[index].token.closer().is_some())
                - isize::from(self.lexemes[index].token.is_closer());
        }
        start
    }

    /// Past the last token of a statement: a line indented no further, or its region's `}`.
    fn statement_end(&self, start: usize) -> usize {
        let (indent, mut braces) = (self.indent(start), Vec::new());
        for index in start..self.lexemes.len() {
            let token = self.lexemes[index].token;
            let in_region = braces.first() == Some(&true);
            let is_new_line = index > start && index >= self.at && self.starts_line(index);
            let closes_own = token.is_closer()
                && (token != Token::CloseBrace
                    || !braces.is_empty() && self.indent(index) >= indent);
            if token == Token::Func && is_new_line
                || is_new_line && !in_region && !closes_own && self.indent(index) <= indent
            {
                return index;
            }
            match token {
                Token::OpenBrace => braces.push(self.opens_block(index)),
                Token::CloseBrace if braces.pop().is_none() => return index,
                _ => {}
            }
        }
        self.lexemes.len()
    }

    /// The `}` that closes the region which the unexpected token is in.
    pub fn region_end(&self) -> usize {
        let mut depth = 0;
        let closes = |lexeme: &Lexeme| {
            depth += isize::from(lexeme.token == Token::OpenBrace)
                - isize::from(lexeme.token == Token::CloseBrace);
            depth < 0
        };
        self.lexemes[self.at..]
            .iter()
            .position(closes)
            .map_or(self.lexemes.len(), |offset| self.at + offset)
    }

    /// The name that was meant by `y = ...` or `func f`.
    pub fn name_without_sigil(&self) -> Option<String> {
        match (self.behind(1)?, self.token(self.at)?) {
            (Token::Word, Token::Equals) => Some(format!("%{}", self.text(self.at - 1))),
            (Token::Func | Token::Private, Token::Word) => Some(format!("@{}", self.text(self.at))),
            _ => None,
        }
    }

    /// The tokens of the statement or function that the error is in, and what can stand for them.
    pub fn broken_stand_in(&self) -> (Range<usize>, Vec<Lexeme>) {
        let make = |token, index| Lexeme { token, span: self.span_of(index), key: 0 };
        let Some(region) = self.region() else { return self.broken_function() };
        let start = self.statement_start(region);
        let end = self.statement_end(start);
        let is_in_names =
            |lexeme: &&Lexeme| matches!(lexeme.token, Token::Value | Token::Comma | Token::Invalid);
        let names = self.lexemes[start..end]
            .iter()
            .take_while(is_in_names)
            .filter(|lexeme| lexeme.token == Token::Value);
        let mut stand_in: Vec<Lexeme> =
            names.flat_map(|&name| [name, make(Token::Comma, start)]).collect();
        if !stand_in.is_empty() {
            stand_in.push(make(Token::Equals, start));
        }
        stand_in.push(make(Token::Broken, self.at.min(end.max(start + 1) - 1)));
        (start..end, stand_in)
    }

    fn broken_function(&self) -> (Range<usize>, Vec<Lexeme>) {
        let is_func = |&index: &usize| self.token(index) == Some(Token::Func);
        let start = (0..self.at)
            .rev()
            .find(is_func)
            .filter(|_| !self.expects("func") || self.expects("Word"))
            .unwrap_or(self.at);
        let module_end = self.token(0) == Some(Token::Module)
            && start > 0
            && self.lexemes.last().is_some_and(|last| last.token == Token::CloseBrace);
        let last = (self.lexemes.len() - usize::from(module_end)).max(start);
        let end = (start + 1..last).find(is_func).unwrap_or(last);
        let name =
            self.lexemes[start..end].iter().take(3).find(|lexeme| lexeme.token == Token::Symbol);
        let stand_in = name.map(|&name| {
            vec![
                Lexeme { token: Token::Func, ..name },
                name,
                Lexeme { token: Token::Broken, ..name },
            ]
        });
        (start..end, stand_in.unwrap_or_default())
    }
}
