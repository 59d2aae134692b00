//! Statements that are misspelt, misplaced, or lack a piece of punctuation.

use super::context::ErrorContext;
use super::{Explanation, Repair};
use crate::base::{Diagnostic, Span, closest, did_you_mean};
use crate::text::op_names::{op_named, unknown_op};
use crate::text::token::Token;

/// The keyword that a word in the place of an op's name is a typo for.
pub(super) fn keyword_meant(word: &str) -> Option<&'static str> {
    match word {
        _ if op_named(word).is_some() => None,
        "for" | "scf.for" => Some("loop"),
        _ => closest(word, ["return", "yield", "loop", "if", "else", "constant", "call"]),
    }
}

impl ErrorContext<'_, '_> {
    /// A word that parsed as the name of an op or stands where a type should, but meant a keyword.
    pub fn misspelt_keyword(&self) -> Option<Explanation> {
        if self.token(self.at)? == Token::Word
            && self.expects("Type")
            && self.text(self.at + 1) == "<"
        {
            let message =
                format!("unknown type `{}`; every type is a `tensor`", self.text(self.at));
            return Some((self.error(self.at, message), Repair::Skip));
        }
        let word = (self.behind(1)? == Token::Word && self.expects("("))
            .then(|| self.text(self.at - 1))?;
        let keyword = keyword_meant(word)?;
        let error =
            self.error(self.at - 1, format!("unknown op `{word}`; did you mean `{keyword}`?"));
        Some((
            error,
            if keyword == "else" {
                Repair::Replace(self.at - 1, Token::Else)
            } else {
                Repair::Skip
            },
        ))
    }

    /// `add %a, %b`, as in MLIR.
    pub fn bare_operands(&self) -> Option<Explanation> {
        if self.token(self.at)? != Token::Value
            || !matches!(self.behind(1)?, Token::Word | Token::Symbol)
            || !self.expects("(")
        {
            return None;
        }
        let name = self.text(self.at - 1);
        let on_line = |&index: &usize| {
            matches!(self.token(index), Some(Token::Value | Token::Comma))
                && !self.starts_line(index)
        };
        let operands: Vec<usize> = (self.at..)
            .take_while(on_line)
            .filter(|&index| self.token(index) == Some(Token::Value))
            .collect();
        let span = Span { end: self.span_of(*operands.last()?).end, ..self.span() };
        let operands =
            operands.iter().map(|&index| self.text(index)).collect::<Vec<_>>().join(", ");
        let error = if self.behind(1)? == Token::Word && op_named(name).is_none() {
            self.error(self.at - 1, unknown_op(name))
                .with_help(format!("operands go in parentheses, as in `({operands})`"))
        } else {
            Diagnostic::error(format!("operands go in parentheses: write `{name}({operands})`"))
                .at(span)
        };
        Some((error, Repair::Skip))
    }

    /// `%y = replica_id`.
    pub fn missing_parentheses(&self) -> Option<Explanation> {
        let is_name = match self.behind(1)? {
            Token::Word => op_named(self.text(self.at - 1)).is_some(),
            Token::Symbol => self.behind(2)? == Token::Call,
            _ => false,
        };
        let ends_operands = match self.token(self.at)? {
            Token::OpenBrace => self.token(self.at + 1) != Some(Token::Value),
            Token::CloseBrace | Token::Colon | Token::After | Token::Return | Token::Yield => true,
            _ => self.starts_line(self.at),
        };
        (is_name && ends_operands && self.expects("(")).then(|| {
            let name = self.text(self.at - 1);
            let message = format!("`{name}` needs parentheses, even with no operands");
            (self.error(self.at - 1, message), Repair::Skip)
        })
    }

    /// `%a, %b` at the end of a region, where they parse as the results of an op to come.
    pub fn missing_terminator(&self) -> Option<Explanation> {
        let region = self.region().filter(|region| self.open.last() == Some(region))?;
        let ends_operands = match self.token(self.at)? {
            Token::CloseBrace | Token::Scan | Token::While => self.expects("="),
            Token::Type => self.behind(1)? == Token::Colon && self.expects("Number"),
            _ => false,
        };
        let is_listed = |&index: &usize| {
            matches!(self.token(index), Some(Token::Value | Token::Comma))
                || index + 1 == self.at && self.token(index) == Some(Token::Colon)
        };
        let first = (0..self.at).rev().take_while(is_listed).last().filter(|_| ends_operands)?;
        let (keyword, token) = if self.regions().next() == Some(region) {
            ("return", Token::Return)
        } else {
            ("yield", Token::Yield)
        };
        let error = self.error(first, format!("missing `{keyword}` before `{}`", self.text(first)));
        let is_last = self.region_end() <= self.line_end(self.at);
        is_last.then_some((error, Repair::InsertAt(first, token)))
    }

    /// The `return` or `yield` that starts the last complete statement, if one does.
    pub fn terminator_before(&self) -> Option<usize> {
        let region = self.region().filter(|region| self.open.last() == Some(region))?;
        let is_terminator =
            |&index: &usize| matches!(self.token(index), Some(Token::Return | Token::Yield));
        let is_operand =
            |&index: &usize| matches!(self.token(index), Some(Token::Value | Token::Comma));
        let before_operands =
            (region..self.at).rfind(|index| !is_operand(index)).filter(is_terminator);
        before_operands.or(Some(self.statement_start(region))
            .filter(|start| *start < self.at && is_terminator(start)))
    }

    /// The start of a statement on a line after a terminator. A bare `yield` takes the next line's
    /// results for its operands, so the error may come only at their `=`.
    pub fn next_statement(&self) -> Option<usize> {
        let names = (0..self.at)
            .rev()
            .take_while(|&index| matches!(self.token(index), Some(Token::Value | Token::Comma)));
        let start = if self.token(self.at)? == Token::Equals {
            names.into_iter().find(|&index| self.starts_line(index))?
        } else {
            self.at
        };
        let is_start = matches!(
            self.token(start)?,
            Token::Value
                | Token::Word
                | Token::Loop
                | Token::If
                | Token::Call
                | Token::Return
                | Token::Yield
                | Token::String
        );
        (is_start && self.starts_line(start)).then_some(start)
    }

    pub fn after_terminator(&self) -> Option<Explanation> {
        let name = self.text(self.terminator_before()?);
        if let Some(next) = self.next_statement() {
            let error = self.error(
                next,
                format!("nothing may follow `{name}`, which comes last in its region"),
            );
            return Some((error, Repair::Remove(next..self.region_end())));
        }
        let message = match self.token(self.at)? {
            Token::OpenParen => format!("`{name}` takes no parentheses: write `{name} %a, %b`"),
            Token::OpenBrace | Token::After => {
                format!("`{name}` takes no attributes and no `after`")
            }
            _ => return None,
        };
        Some((self.error(self.at, message), Repair::Skip))
    }

    /// `#a = ...` or `!t = ...` anywhere but at the top.
    pub fn misplaced_definition(&self) -> Option<Explanation> {
        let is_definition = matches!(self.token(self.at)?, Token::Alias | Token::Type)
            && self.token(self.at + 1)? == Token::Equals
            && self.starts_line(self.at);
        is_definition.then(|| {
            let error = self.error(self.at, "an alias is defined outside any module or function");
            (error, Repair::Remove(self.at..self.line_end(self.at)))
        })
    }

    pub fn outside_function(&self) -> Option<Explanation> {
        if self.region().is_some()
            || self.expects("Word")
            || !(self.expects("func") || self.expects("Resources"))
        {
            return None;
        }
        let has_spare_closer = self.brace_surplus() < 0;
        let (message, repair) = match self.token(self.at)? {
            Token::CloseBrace => {
                ("this `}` closes nothing".to_owned(), Repair::Remove(self.at..self.at + 1))
            }
            Token::Module | Token::Func | Token::GenericModule | Token::GenericFunc => (
                "a file holds either functions or one `module`; `// -----` and \
                 `--split-input-file` separate several"
                    .to_owned(),
                Repair::Skip,
            ),
            _ if has_spare_closer && self.behind(1) == Some(Token::CloseBrace) => {
                return Some((
                    self.error(self.at - 1, "this `}` ends the function too early"),
                    Repair::Remove(self.at - 1..self.at),
                ));
            }
            Token::Value | Token::Return => (
                "ops belong inside a function, as in `func @main(...) { ... }`".to_owned(),
                Repair::Skip,
            ),
            _ => {
                let text = self.text(self.at);
                (
                    format!(
                        "expected `func`, found `{text}`{}",
                        did_you_mean("", text, ["func", "module"])
                    ),
                    Repair::Skip,
                )
            }
        };
        Some((self.error(self.at, message), repair))
    }

    /// The `f` of `2.0f`.
    pub fn is_suffix(&self) -> bool {
        self.behind(1) == Some(Token::Number)
            && self.token(self.at) == Some(Token::Word)
            && self.touches_next(self.at - 1)
    }

    pub fn missing_comma(&self) -> Option<Explanation> {
        let in_brackets = self.open.last().is_some_and(|&opener| !self.opens_block(opener));
        let starts_item = match self.token(self.at)? {
            _ if self.is_suffix() => false,
            Token::Value | Token::Type => in_brackets || !self.starts_line(self.at),
            Token::Word | Token::Number | Token::String | Token::OpenBracket | Token::Tied => {
                in_brackets
            }
            _ => false,
        };
        // `{axis 0}` lacks an `=`, and `%a relu(%x)` too.
        let lacks_equals =
            self.expects("=") && !matches!(self.token(self.at)?, Token::Word | Token::Value);
        let error = || self.error(self.at, format!("missing `,` before `{}`", self.text(self.at)));
        (starts_item && self.expects(",") && !lacks_equals)
            .then(|| (error(), Repair::InsertAt(self.at, Token::Comma)))
    }

    pub fn missing_equals(&self) -> Option<Explanation> {
        let starts_value = !self.token(self.at)?.is_closer()
            && !matches!(
                self.token(self.at)?,
                Token::Colon | Token::Comma | Token::Equals | Token::OpenParen
            );
        // In `%a, b = ...` it is a `%` that is missing.
        let is_result = self.behind(1)? == Token::Comma
            && matches!(self.token(self.at + 1), Some(Token::Comma | Token::Equals));
        let error = || self.error(self.at, format!("missing `=` before `{}`", self.text(self.at)));
        (starts_value && !is_result && self.expects("=") && !self.starts_line(self.at))
            .then(|| (error(), Repair::InsertAt(self.at, Token::Equals)))
    }
}
