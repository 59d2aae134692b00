//! The message for an error that is no known mistake: what was expected, and advice if any fits.

use super::context::ErrorContext;
use crate::base::{Diagnostic, closest};
use crate::ir::ElemType;
use crate::text::token::Token;

impl ErrorContext<'_, '_> {
    pub fn unexpected(&self) -> Diagnostic {
        let found = match self.token(self.at) {
            None => "the end of the text".to_owned(),
            Some(_) => format!("`{}`", self.text(self.at)),
        };
        let error = self.error(self.at, format!("expected {}, found {found}", self.expectation()));
        match self.advice() {
            Some(advice) => error.with_help(advice),
            None => error,
        }
    }

    fn expectation(&self) -> String {
        if self.is_between_statements() {
            return "an op".to_owned();
        } else if self.expects("constant") && self.expects("Broken") {
            return "the name of an op".to_owned();
        } else if self.expects("Word") && self.expects("after") {
            return "the name of an attribute".to_owned();
        } else if self.expects("Variable") {
            return "an expression, such as `$p` or `rank(%x)`".to_owned();
        } else if self.expects("Array") {
            return "a value for the attribute".to_owned();
        } else if self.expects("fused<") {
            return "a location such as `\"name\"` or `\"file\":1:2`".to_owned();
        }
        let describe = |terminal: &String| match terminal.as_str() {
            "Value" => Some("a value such as `%x`".to_owned()),
            "Symbol" => Some("a function's name such as `@main`".to_owned()),
            "Type" => Some("a type such as `tensor<2xf32>`".to_owned()),
            "Additive" => Some("an operator".to_owned()),
            "\"rule\"" => None,
            "Word" => Some("a name".to_owned()),
            "Number" => Some("a number".to_owned()),
            "String" => Some("a string".to_owned()),
            "Dense" => Some("`dense<...>`".to_owned()),
            // These may follow much, and are seldom what was meant.
            "\"loc\"" | "\"<\"" if self.expected.len() > 1 => None,
            _ => terminal
                .strip_prefix('"')
                .map(|quoted| format!("`{}`", quoted.trim_end_matches('"'))),
        };
        match &self.expected.iter().filter_map(describe).collect::<Vec<_>>()[..] {
            [] => "the end of the text".to_owned(),
            [only] => only.clone(),
            [most @ .., last] => format!("{} or {last}", most.join(", ")),
        }
    }

    /// Whether the innermost open bracket holds the operands of an op or a call.
    fn is_in_operands(&self) -> bool {
        let name = self.open.last().and_then(|opener| self.token(opener.checked_sub(1)?));
        matches!(name, Some(Token::Word | Token::Symbol))
            && self.expects("Value")
            && self.expects(")")
            && self.region().is_some()
    }

    fn advice(&self) -> Option<String> {
        let (token, text) = (self.token(self.at)?, self.text(self.at));
        let keywords = self
            .expected
            .iter()
            .map(|terminal| terminal.trim_matches('"'))
            .filter(|word| word.starts_with(char::is_lowercase) && *word != "loc");
        Some(match token {
            _ if self.is_suffix() => "a number takes no suffix".to_owned(),
            Token::Word
                if self.expects("Value") && self.token(self.at + 1) == Some(Token::OpenParen) =>
            {
                "ops do not nest: give this one a line and a name of its own".to_owned()
            }
            Token::Word
                if self.token(self.at + 1) == Some(Token::Equals) && self.is_in_operands() =>
            {
                format!("attributes go in braces, after the operands: `(...) {{{text} = ...}}`")
            }
            Token::Word if self.expects("Type") && ElemType::named(text).is_some() => {
                format!("a scalar is `tensor<{text}>`")
            }
            Token::Word if let Some(keyword) = closest(text, keywords) => {
                format!("did you mean `{keyword}`?")
            }
            Token::Word if self.token(self.at + 1) == Some(Token::Symbol) => return None,
            Token::Word if self.expects("Symbol") && !self.expects("Array") => {
                format!("write `@{text}`")
            }
            Token::Word if self.expects("Value") && !self.is_between_statements() => {
                format!("write `%{text}`")
            }
            Token::Equals if self.behind(1) == Some(Token::Word) && self.expects("(") => {
                format!("write `%{} = ...`", self.text(self.at - 1))
            }
            Token::Number if self.expects("Dense") => format!("write `dense<{text}>`"),
            Token::Number if self.expects("Value") => "an operand is a value; define one with \
                                                       `constant dense<...> : tensor<...>`"
                .to_owned(),
            Token::To | Token::While | Token::Carry | Token::Capture => {
                "a loop's clauses go in the order `to`, `while`, `carry`, `capture`".to_owned()
            }
            Token::OpenBrace | Token::After if self.is_between_statements() => {
                "an op's parts go in the order `name(operands) {attributes} after(...) : types`"
                    .to_owned()
            }
            Token::Arrow if self.is_between_statements() => {
                "write `: (operand types) -> result types`, or just `: result types`".to_owned()
            }
            _ => return None,
        })
    }
}
