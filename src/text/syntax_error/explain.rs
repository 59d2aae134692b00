//! Recognises the common slips, each with its message and its repair.

use super::Repair;
use super::characters::{invisible_name, stray_character};
use super::layout::Scene;
use crate::base::{Diagnostic, Span, closest, did_you_mean};
use crate::ir::{ElemType, OpKind};
use crate::text::token::Token;

type Explanation = (Diagnostic, Repair);

impl Scene<'_, '_> {
    pub fn explain(&self) -> Explanation {
        self.invalid_token()
            .or_else(|| self.misspelt_keyword())
            .or_else(|| self.bare_operands())
            .or_else(|| self.missing_brace())
            .or_else(|| self.unclosed_block())
            .or_else(|| self.after_terminator())
            .or_else(|| self.outside_function())
            .or_else(|| self.unclosed_bracket())
            .or_else(|| self.missing_comma())
            .or_else(|| self.missing_equals())
            .unwrap_or_else(|| (self.unexpected(), Repair::GiveUp))
    }

    fn error(&self, index: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.span_of(index))
    }

    fn invalid_token(&self) -> Option<Explanation> {
        let is_open_type =
            |index| matches!(self.text(index), "tensor" | "array") && self.text(index + 1) == "<";
        if let Some(index) =
            [self.at, self.at.saturating_sub(1)].into_iter().find(|&index| is_open_type(index))
        {
            return Some((self.error(index + 1, "this `<` is never closed"), Repair::GiveUp));
        }
        let text = (self.token(self.at)? == Token::Invalid).then(|| self.text(self.at))?;
        let first = text.chars().next()?;
        let error = match first {
            '"' => self.error(self.at, "this string is never closed"),
            '@' if text.len() > 1 => self.error(self.at, "this string is never closed"),
            'd' => self.error(self.at, "this `dense<` is never closed"),
            _ => stray_character(first, self.span().range().start),
        };
        let is_harmless =
            invisible_name(first).is_some() || first == ';' && self.starts_line(self.at + 1);
        Some((error, if is_harmless { Repair::RemoveAllLikeIt } else { Repair::GiveUp }))
    }

    /// A word that parsed as the name of an op or stands where a type should, but meant a keyword.
    fn misspelt_keyword(&self) -> Option<Explanation> {
        if self.token(self.at)? == Token::Word
            && self.expects("Type")
            && self.text(self.at + 1) == "<"
        {
            let message =
                format!("unknown type `{}`; every type is a `tensor`", self.text(self.at));
            return Some((self.error(self.at, message), Repair::GiveUp));
        }
        let word = (self.behind(1)? == Token::Word && self.expects("("))
            .then(|| self.text(self.at - 1))?;
        let keyword = match word {
            _ if OpKind::ALL.iter().any(|kind| kind.name() == word) => return None,
            "for" | "scf.for" => "loop",
            _ => closest(word, ["return", "yield", "loop", "if", "else", "constant", "call"])?,
        };
        let error =
            self.error(self.at - 1, format!("unknown op `{word}`; did you mean `{keyword}`?"));
        Some((
            error,
            if keyword == "else" {
                Repair::Respell(self.at - 1, Token::Else)
            } else {
                Repair::GiveUp
            },
        ))
    }

    fn missing_brace(&self) -> Option<Explanation> {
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

    /// `add %a, %b`, as in MLIR.
    fn bare_operands(&self) -> Option<Explanation> {
        if self.token(self.at)? != Token::Value
            || !matches!(self.behind(1)?, Token::Word | Token::Symbol)
            || !self.expects("(")
        {
            return None;
        }
        let name = self.text(self.at - 1);
        if self.starts_line(self.at) {
            let message = format!("`{name}` needs parentheses, even with no operands");
            return Some((self.error(self.at - 1, message), Repair::GiveUp));
        }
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
        Some((
            Diagnostic::error(format!("operands go in parentheses: write `{name}({operands})`"))
                .at(span),
            Repair::GiveUp,
        ))
    }

    /// Whether the last complete statement is a `return` or a `yield`.
    fn terminator_before(&self) -> Option<usize> {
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

    fn unclosed_block(&self) -> Option<Explanation> {
        let mut opener = self.open.last().copied().filter(|&opener| self.opens_block(opener))?;
        let ends_here =
            matches!(self.token(self.at), None | Some(Token::Func)) && self.expects("}");
        let follows_terminator =
            self.terminator_before().is_some() && self.next_statement().is_some();
        let goes_on_unclosed = follows_terminator && self.brace_surplus() > 0;
        if !ends_here && !goes_on_unclosed {
            return None;
        }
        // By its indentation, the last `}` may have been meant for this block and not an inner one.
        if let Some((inner, closer)) = self.last_closed.filter(|&(_, closer)| closer + 1 == self.at)
            && self.starts_line(closer)
            && self.indent(closer) == self.indent(opener)
            && self.indent(inner) > self.indent(opener)
        {
            opener = inner;
        }
        let error = self.error(opener, "this `{` is never closed");
        if follows_terminator
            && let Some(next) = self.next_statement().filter(|&next| next < self.at)
        {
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

    /// The start of a statement on a line after a terminator. A bare `yield` takes the next line's
    /// results for its operands, so the error may come only at their `=`.
    fn next_statement(&self) -> Option<usize> {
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

    fn after_terminator(&self) -> Option<Explanation> {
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
        Some((self.error(self.at, message), Repair::GiveUp))
    }

    fn outside_function(&self) -> Option<Explanation> {
        if self.region().is_some()
            || self.expects("Word")
            || !(self.expects("func") || self.expected.is_empty())
        {
            return None;
        }
        let has_spare_closer = self.brace_surplus() < 0;
        let (message, repair) = match self.token(self.at)? {
            Token::CloseBrace => {
                ("this `}` closes nothing".to_owned(), Repair::Remove(self.at..self.at + 1))
            }
            Token::Module | Token::Func => (
                "a file holds either functions or one `module`; `// -----` and \
                 `--split-input-file` separate several"
                    .to_owned(),
                Repair::GiveUp,
            ),
            _ if has_spare_closer && self.behind(1) == Some(Token::CloseBrace) => {
                return Some((
                    self.error(self.at - 1, "this `}` ends the function too early"),
                    Repair::Remove(self.at - 1..self.at),
                ));
            }
            Token::String if self.text(self.at) == "\"builtin.module\"" => (
                "modules and functions must be in MLIR's usual form; leave out \
                 `--mlir-print-op-generic`"
                    .to_owned(),
                Repair::GiveUp,
            ),
            Token::Value | Token::Return => (
                "ops belong inside a function, as in `func @main(...) { ... }`".to_owned(),
                Repair::GiveUp,
            ),
            _ => {
                let text = self.text(self.at);
                (
                    format!(
                        "expected `func`, found `{text}`{}",
                        did_you_mean("", text, ["func", "module"])
                    ),
                    Repair::GiveUp,
                )
            }
        };
        Some((self.error(self.at, message), repair))
    }

    fn unclosed_bracket(&self) -> Option<Explanation> {
        let opener = self.open.last().copied().filter(|&opener| !self.opens_block(opener))?;
        let closer = self.token(opener)?.closer()?;
        // If the rest of the text closes it in good order, the mistake is something else.
        let mut depth = 0;
        let first_closer = (self.at..)
            .map_while(|index| Some((index, self.token(index)?)))
            .filter(|&(_, token)| token != Token::CloseAngle || closer == token)
            .find(|&(_, token)| {
                depth += isize::from(token.closer().is_some()) - isize::from(token.is_closer());
                depth < 0
            });
        // When a `}` is missing somewhere, one that starts a line is taken for a region's.
        let is_regions = |index| {
            closer == Token::CloseBrace && self.starts_line(index) && self.brace_surplus() > 0
        };
        if first_closer.is_some_and(|(index, token)| token == closer && !is_regions(index)) {
            return None;
        }
        let spelling = match closer {
            Token::CloseParen => ")",
            Token::CloseBracket => "]",
            Token::CloseBrace => "}",
            _ => ">",
        };
        let error = self.error(opener, format!("this `{}` is never closed", self.text(opener)));
        let repair =
            if self.expects(spelling) { Repair::InsertAt(self.at, closer) } else { Repair::GiveUp };
        Some((error.with_note(self.span(), format!("expected `{spelling}` before this")), repair))
    }

    /// The `f` of `2.0f`.
    fn is_suffix(&self) -> bool {
        self.behind(1) == Some(Token::Number)
            && self.token(self.at) == Some(Token::Word)
            && self.span_of(self.at - 1).end == self.span().start
    }

    fn missing_comma(&self) -> Option<Explanation> {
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

    fn missing_equals(&self) -> Option<Explanation> {
        let starts_value = !self.token(self.at)?.is_closer()
            && !matches!(
                self.token(self.at)?,
                Token::Colon | Token::Comma | Token::Equals | Token::OpenParen
            );
        let error = || self.error(self.at, format!("missing `=` before `{}`", self.text(self.at)));
        (starts_value && self.expects("=") && !self.starts_line(self.at))
            .then(|| (error(), Repair::InsertAt(self.at, Token::Equals)))
    }

    fn unexpected(&self) -> Diagnostic {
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
        } else if self.expects("loop") && self.expects("Broken") {
            return "the name of an op".to_owned();
        } else if self.expects("Word") && self.expects("after") {
            return "the name of an attribute".to_owned();
        } else if self.expects("Array") {
            return "a value for the attribute".to_owned();
        }
        let describe = |terminal: &String| match terminal.as_str() {
            "Value" => Some("a value such as `%x`".to_owned()),
            "Symbol" => Some("a function's name such as `@main`".to_owned()),
            "Type" => Some("a type such as `tensor<2xf32>`".to_owned()),
            "Word" => Some("a name".to_owned()),
            "Number" => Some("a number".to_owned()),
            "String" => Some("a string".to_owned()),
            "Dense" => Some("`dense<...>`".to_owned()),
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

    fn advice(&self) -> Option<String> {
        let (token, text) = (self.token(self.at)?, self.text(self.at));
        let keywords = self
            .expected
            .iter()
            .map(|terminal| terminal.trim_matches('"'))
            .filter(|word| word.starts_with(char::is_lowercase));
        Some(match token {
            _ if self.is_suffix() => "a number takes no suffix".to_owned(),
            Token::Word
                if self.expects("Value") && self.token(self.at + 1) == Some(Token::OpenParen) =>
            {
                "ops do not nest: give this one a line and a name of its own".to_owned()
            }
            Token::Word if self.expects("Type") && ElemType::named(text).is_some() => {
                format!("a scalar is `tensor<{text}>`")
            }
            Token::Word if let Some(keyword) = closest(text, keywords) => {
                format!("did you mean `{keyword}`?")
            }
            Token::Word if self.expects("Symbol") && !self.expects("Array") => {
                format!("write `@{text}`")
            }
            Token::Word if self.expects("Value") && !self.is_between_statements() => {
                format!("write `%{text}`")
            }
            Token::Equals if self.behind(1) == Some(Token::Word) => {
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
            Token::OpenParen | Token::Arrow
                if self.behind(1) == Some(Token::Colon)
                    || token == Token::Arrow && self.is_between_statements() =>
            {
                "only result types are written after an op, as in `: tensor<2xf32>`".to_owned()
            }
            _ => return None,
        })
    }
}
