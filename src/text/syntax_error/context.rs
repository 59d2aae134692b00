//! The shape of the text around a syntax error: open brackets, lines, indentation and statements.

use std::ops::Range;

use crate::base::{Diagnostic, Source, Span};
use crate::text::detect::module_start;
use crate::text::token::{Lexeme, Token};

/// A syntax error and the tokens around it. Every `usize` here is an index into the tokens.
pub(super) struct ErrorContext<'s, 'a> {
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

impl<'s, 'a> ErrorContext<'s, 'a> {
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

    pub fn lexemes(&self) -> &'a [Lexeme] {
        self.lexemes
    }

    pub fn indices(&self) -> Range<usize> {
        0..self.lexemes.len()
    }

    pub fn error(&self, index: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.span_of(index))
    }

    pub fn text_from(&self, index: usize) -> &'s str {
        &self.source.text()[self.span_of(index).range().start..self.end]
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

    /// Past the last token on a token's line.
    pub fn line_end(&self, index: usize) -> usize {
        let mut later = index + 1..self.lexemes.len();
        later.find(|&next| self.starts_line(next)).unwrap_or(self.lexemes.len())
    }

    /// Whether no space follows a token.
    pub fn touches_next(&self, index: usize) -> bool {
        self.span_of(index).end == self.span_of(index + 1).start
    }

    /// The indentation of a token's line.
    pub fn indent(&self, index: usize) -> usize {
        let line =
            self.source.line_range(self.source.line_index(self.span_of(index).range().start));
        self.source.text()[line].bytes().take_while(|byte| b" \t".contains(byte)).count()
    }

    /// Whether a bracket opens a region or the module, and not attributes or a list.
    pub fn opens_block(&self, index: usize) -> bool {
        use Token::{Call, CloseBrace, Comma, Constant, Equals, If, Loop, OpenParen, Value, Word};
        let starts_attr = match [1, 2, 3, 4].map(|ahead| self.token(index + ahead)) {
            [Some(Value | Token::Return | Token::Yield), ..] => false,
            [Some(Comma | Equals), ..] => true,
            // An op whose first result lacks its `%`.
            [_, Some(Comma), Some(Value), _]
            | [_, Some(Equals), Some(Call | Constant | If | Loop), _]
            | [_, Some(Equals), Some(Word), Some(OpenParen)] => false,
            [_, second, ..] => matches!(second, Some(Equals | Comma | CloseBrace)),
        };
        let stays_on_line = self.token(index + 1) == Some(Token::Word)
            && !self.starts_line(index + 1)
            && self.token(index + 2) != Some(Token::OpenParen);
        // Just before the error, the parser knows best. After a type, a signature may lack its `)`.
        let is_parsed_as_attrs = match self.at.checked_sub(index) {
            _ if self.token(index.wrapping_sub(1)) == Some(Token::Type) => false,
            Some(1) => self.expects("after"),
            Some(2) => self.expects("=") && self.behind(1) != Some(Value),
            _ => false,
        };
        self.token(index) == Some(Token::OpenBrace)
            && !(starts_attr || stays_on_line || is_parsed_as_attrs)
    }

    /// The `{` of each open region, starting with the function's body.
    pub fn regions(&self) -> impl DoubleEndedIterator<Item = usize> {
        let in_module = module_start(self.lexemes).is_some_and(|start| start < self.at);
        // In the generic form, regions are listed in parentheses.
        let lists_regions = |&opener: &usize| {
            self.token(opener) == Some(Token::OpenParen)
                && self.token(opener + 1) == Some(Token::OpenBrace)
                && opener > 0
                && matches!(self.token(opener - 1), Some(Token::CloseParen | Token::CloseAngle))
        };
        let open = self.open.iter().copied().filter(|opener| !lists_regions(opener));
        let mut inside: Vec<usize> = open.skip(usize::from(in_module)).collect();
        // A `{` among a function's arguments starts attributes, whatever follows it.
        let in_body = inside.first().is_some_and(|&first| self.opens_block(first));
        inside.retain(|&opener| in_body && self.opens_block(opener));
        inside.into_iter()
    }

    /// The `{` of the innermost open region; `None` outside any function's body.
    pub fn region(&self) -> Option<usize> {
        self.regions().next_back()
    }

    /// How many more openers than closers the text has, of the kind that `closer` closes.
    pub fn surplus(&self, closer: Token) -> isize {
        let change = |lexeme: &Lexeme| {
            isize::from(lexeme.token.closer() == Some(closer)) - isize::from(lexeme.token == closer)
        };
        self.lexemes.iter().map(change).sum()
    }

    pub fn brace_surplus(&self) -> isize {
        self.surplus(Token::CloseBrace)
    }

    /// The first closer, of any kind, whose opener is not at `start` or later. A `>` may be what is
    /// left of a malformed type, so angles count only when one is `due`.
    pub fn next_unmatched_closer(&self, start: usize, due: Token) -> Option<usize> {
        let mut depth = 0;
        (start..self.lexemes.len()).find(|&index| {
            let token = self.lexemes[index].token;
            if due == Token::CloseAngle || token.closer().unwrap_or(token) != Token::CloseAngle {
                depth += isize::from(token.closer().is_some()) - isize::from(token.is_closer());
            }
            depth < 0
        })
    }

    /// Whether the last `func` or `rule` before the error is a `rule`.
    pub fn is_in_rule(&self) -> bool {
        let mut earlier = self.lexemes[..self.at].iter().map(|lexeme| lexeme.token);
        earlier.rfind(|token| matches!(token, Token::Func | Token::Rule)) == Some(Token::Rule)
            && !self.expects("rule")
    }

    /// Whether the parser is between two statements.
    pub fn is_between_statements(&self) -> bool {
        self.expects("constant") && self.expects("return") && self.expects("Value")
    }

    /// The first token of the statement that the error is in, given its region's `{`.
    pub fn statement_start(&self, region: usize) -> usize {
        if self.is_between_statements() && self.starts_line(self.at) {
            return self.at;
        }
        let (mut start, mut depth) = (region + 1, 0);
        // A line that is cut short, as `%a = if` is, takes the next one's results for its own.
        let end = (region + 1..self.at).rfind(|&index| self.starts_line(index));
        let end = end.filter(|&line| self.equals_of_results(line) == Some(self.at));
        for index in region + 1..end.unwrap_or(self.at) {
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

    /// The `=` of a `%a, %b = name` that starts at a token.
    fn equals_of_results(&self, start: usize) -> Option<usize> {
        let is_listed =
            |&index: &usize| matches!(self.token(index), Some(Token::Value | Token::Comma));
        let equals = (start..).take_while(is_listed).last()? + 1;
        let names_op =
            self.token(equals)? == Token::Equals && self.token(equals + 1)? != Token::Value;
        names_op.then_some(equals)
    }

    /// Past the last token of a statement: a line indented no further, or its region's `}`.
    pub fn statement_end(&self, start: usize) -> usize {
        let (indent, mut braces) = (self.indent(start), Vec::new());
        let has_spare_closer = self.brace_surplus() < 0;
        for index in start..self.lexemes.len() {
            let token = self.lexemes[index].token;
            let in_region = braces.first() == Some(&true);
            let is_new_line = index > start
                && self.starts_line(index)
                && (index >= self.at || self.equals_of_results(index).is_some());
            let closes_own = token.is_closer()
                && (token != Token::CloseBrace
                    || !braces.is_empty() && self.indent(index) >= indent);
            if matches!(token, Token::Func | Token::Rule) && is_new_line
                || is_new_line && !in_region && !closes_own && self.indent(index) <= indent
            {
                return index;
            }
            match token {
                Token::OpenBrace => braces.push(self.opens_block(index)),
                Token::CloseBrace if braces.pop().is_some() => {}
                Token::CloseBrace if has_spare_closer && !self.starts_line(index) => {}
                Token::CloseBrace => return index,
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
}
