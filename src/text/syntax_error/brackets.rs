//! Brackets that are missing, spare or of the wrong kind.

use super::context::ErrorContext;
use super::{Explanation, Repair};
use crate::text::token::Token;

const BRACKETS: [(Token, &str); 7] = [
    (Token::OpenParen, "("),
    (Token::CloseParen, ")"),
    (Token::OpenBracket, "["),
    (Token::CloseBracket, "]"),
    (Token::OpenBrace, "{"),
    (Token::CloseBrace, "}"),
    (Token::CloseAngle, ">"),
];

fn spelling(bracket: Token) -> &'static str {
    BRACKETS.iter().find(|&&(token, _)| token == bracket).map_or("", |&(_, text)| text)
}

fn opener_of(closer: Token) -> Option<Token> {
    BRACKETS.iter().map(|&(token, _)| token).find(|token| token.closer() == Some(closer))
}

impl ErrorContext<'_, '_> {
    fn replace_bracket(&self, right: Token) -> Explanation {
        let message = format!("expected `{}`, found `{}`", spelling(right), self.text(self.at));
        (self.error(self.at, message), Repair::Replace(self.at, right))
    }

    /// `relu{%x)`: the closer shows which opener was meant.
    pub fn wrong_opener(&self) -> Option<Explanation> {
        let own_closer = self.token(self.at)?.closer()?;
        let closer = self.token(self.next_unmatched_closer(self.at + 1, own_closer)?)?;
        let meant = opener_of(closer)?;
        (closer != own_closer && self.expects(spelling(meant)) && self.surplus(closer) < 0)
            .then(|| self.replace_bracket(meant))
    }

    pub fn doubled_opener(&self) -> Option<Explanation> {
        let closer = self.token(self.at)?.closer()?;
        (self.behind(1) == self.token(self.at) && self.surplus(closer) > 0).then(|| {
            let error =
                self.error(self.at, format!("this is one `{}` too many", self.text(self.at)));
            (error, Repair::Remove(self.at..self.at + 1))
        })
    }

    /// A closer that nothing opened: it stands for the one that is due, or is one too many.
    pub fn wrong_closer(&self) -> Option<Explanation> {
        let found = self.token(self.at).filter(|&token| opener_of(token).is_some())?;
        let opener = *self.open.last()?;
        let due = self.token(opener)?.closer()?;
        let closer_of = |&index: &usize| self.token(index)?.closer();
        let is_awaited = self.open.iter().any(|index| closer_of(index) == Some(found));
        if found == due || is_awaited && self.surplus(found) >= 0 {
            return None;
        }
        let is_in_place = !self.opens_block(opener)
            || self.starts_line(self.at)
            || self.line_end(opener) > self.at;
        if is_in_place && self.expects(spelling(due)) && self.surplus(due) > 0 {
            let (error, repair) = self.replace_bracket(due);
            return Some((error.with_note(self.span_of(opener), "to close this"), repair));
        }
        // After anything else, as in `axes = 0]`, it may be the opener that is missing.
        let is_spare = self.starts_line(self.at) || self.behind(1)?.is_closer();
        let repair = if is_spare { Repair::Remove(self.at..self.at + 1) } else { Repair::Skip };
        Some((self.error(self.at, format!("this `{}` closes nothing", spelling(found))), repair))
    }

    /// `func @f(%x: tensor<f32> {`, where the body starts to parse as the argument's attributes.
    pub fn unclosed_signature(&self) -> Option<Explanation> {
        let is_body =
            |&index: &usize| self.opens_block(index) && self.token(index - 1) == Some(Token::Type);
        let brace = (self.at.saturating_sub(3).max(1)..self.at).find(is_body)?;
        let paren = self.open.iter().copied().rfind(|&opener| opener < brace)?;
        let closer = self.next_unmatched_closer(brace, Token::CloseParen);
        let is_closed = closer.is_some_and(|index| self.token(index) == Some(Token::CloseParen));
        (self.token(paren)? == Token::OpenParen && !is_closed).then(|| {
            let error = self
                .error(paren, "this `(` is never closed")
                .with_note(self.span_of(brace), "expected `)` before this");
            (error, Repair::InsertAt(brace, Token::CloseParen))
        })
    }

    /// `relu(%x) ipu = 0}`. After an op, the first name parses as the start of the next.
    pub fn missing_attrs_brace(&self) -> Option<Explanation> {
        let is_argument = self.expects("{") && self.behind(1)? == Token::Type;
        let name = if is_argument { self.at } else { self.at.checked_sub(1)? };
        let follows_op = self.expects("(")
            && matches!(self.behind(2)?, Token::CloseParen | Token::CloseBrace | Token::Dense);
        let starts_attr = self.token(name)? == Token::Word
            && !self.starts_line(name)
            && matches!(self.token(name + 1)?, Token::Equals | Token::Comma | Token::CloseBrace);
        if !starts_attr || !(is_argument || follows_op) {
            return None;
        }
        let (text, closer) = (self.text(name), self.next_unmatched_closer(name, Token::CloseBrace));
        let is_its_own =
            |index| self.token(index) == Some(Token::CloseBrace) && index < self.line_end(name);
        if closer.is_some_and(is_its_own) && self.brace_surplus() < 0 {
            let error = self.error(name, format!("missing `{{` before `{text}`"));
            return Some((error, Repair::InsertAt(name, Token::OpenBrace)));
        }
        (self.token(name + 1)? == Token::Equals).then(|| {
            let message = format!("attributes go in braces: write `{{{text} = ...}}`");
            (self.error(name, message), Repair::Skip)
        })
    }

    pub fn missing_brace(&self) -> Option<Explanation> {
        let lacks_it = self.expects("{")
            && !self.expects("}")
            && self.starts_line(self.at)
            && self.brace_surplus() < 0;
        lacks_it.then(|| {
            (
                self.error(self.at - 1, "missing `{` after this"),
                Repair::InsertAt(self.at, Token::OpenBrace),
            )
        })
    }

    pub fn unclosed_block(&self) -> Option<Explanation> {
        let mut opener = self.open.last().copied().filter(|&opener| self.opens_block(opener))?;
        let ends_here =
            matches!(self.token(self.at), None | Some(Token::Func | Token::Rule | Token::Implies))
                && self.expects("}");
        let follows_terminator =
            self.terminator_before().is_some() && self.next_statement().is_some();
        let goes_on_unclosed = follows_terminator && self.brace_surplus() > 0;
        if !ends_here && !goes_on_unclosed {
            return None;
        }
        let mut next = self.next_statement().filter(|&next| follows_terminator && next < self.at);
        // By its indentation, the last `}` may have been meant for this block and not an inner one.
        if let Some((inner, closer)) = self.last_closed.filter(|&(_, closer)| closer + 1 == self.at)
            && self.starts_line(closer)
            && self.indent(closer) == self.indent(opener)
            && self.indent(inner) > self.indent(opener)
        {
            opener = inner;
            let is_outside = |&index: &usize| {
                self.starts_line(index) && self.indent(index) <= self.indent(inner)
            };
            next = next.or_else(|| (inner + 1..closer).find(is_outside));
        }
        let error = self.error(opener, "this `{` is never closed");
        if let Some(next) = next {
            return Some((
                error.with_note(self.span_of(next), "expected `}` before this"),
                Repair::InsertAt(next, Token::CloseBrace),
            ));
        }
        let note = if self.token(self.at).is_some() {
            "expected `}` before this"
        } else {
            "the text ends here"
        };
        Some((error.with_note(self.span(), note), Repair::InsertAt(self.at, Token::CloseBrace)))
    }

    pub fn unclosed_bracket(&self) -> Option<Explanation> {
        let opener = self.open.last().copied().filter(|&opener| !self.opens_block(opener))?;
        let closer = self.token(opener)?.closer()?;
        // If the rest of the text closes it properly, the mistake is something else.
        let first_closer = self.next_unmatched_closer(self.at, closer);
        // When a `}` is missing somewhere, one that starts a line is taken for a region's.
        let is_regions = |index| {
            closer == Token::CloseBrace && self.starts_line(index) && self.brace_surplus() > 0
        };
        if first_closer.is_some_and(|index| self.token(index) == Some(closer) && !is_regions(index))
        {
            return None;
        }
        let spelling = spelling(closer);
        let error = self.error(opener, format!("this `{}` is never closed", self.text(opener)));
        // After `add(%x,` the next line's results parse as operands, up to their `=`.
        let end = self.next_statement().filter(|&next| next > opener).unwrap_or(self.at);
        // In `{ipu = 0 : tensor<f32>`, the op's type has parsed as that of the number.
        let has_taken_type = self.behind(3) == Some(Token::Number)
            && self.behind(2) == Some(Token::Colon)
            && self.text(self.at - 1).starts_with("tensor<");
        let end = if has_taken_type { self.at - 2 } else { end };
        let repair =
            if self.expects(spelling) { Repair::InsertAt(end, closer) } else { Repair::Skip };
        let note = format!("expected `{spelling}` before this");
        Some((error.with_note(self.span_of(end), note), repair))
    }
}
