//! The expressions of a rule, and the types and constants that have `$` names in them.

use std::ops::Range;

use crate::base::{Diagnostic, Span, count, did_you_mean};
use crate::ir::{Attr, ElemType};
use crate::rules::{Expression, FUNCTIONS, Function, Term, TypePattern};
use crate::text::build::{Builder, Fatal, top};
use crate::text::lexer::Tokens;
use crate::text::literal;
use crate::text::rule_tokens::name_length;
use crate::text::token::{Lexeme, Token};

/// Expressions are trees, which are walked by recursion.
const MOST_COMPOUNDS: usize = 512;

impl Builder<'_> {
    pub fn atom(&mut self, lexeme: Lexeme) {
        let term = match lexeme.token {
            Token::Variable => Term::Variable(0),
            Token::Value => Term::Value(0),
            _ => Term::Literal(self.literal(lexeme).unwrap_or(Attr::Flag)),
        };
        self.rule.expressions.push(Expression { span: lexeme.span, term });
    }

    fn literal(&mut self, lexeme: Lexeme) -> Option<Attr> {
        match lexeme.token {
            Token::Number => self.number_value(lexeme, None),
            Token::Word => self.word_value(lexeme),
            _ => self.string_value(lexeme),
        }
        self.pop_value().map(|value| value.attr)
    }

    pub fn parenthesized(&mut self, [open, close]: [Lexeme; 2]) {
        let inner = self.rule.expressions.last_mut().expect("the grammar parsed one");
        // The span of a name is what it is resolved by.
        if let Term::Call(..) = inner.term {
            inner.span = Span { start: open.span.start, end: close.span.end };
        }
    }

    pub fn list_expression(
        &mut self,
        [open, close]: [Lexeme; 2],
        length: u32,
    ) -> Result<(), Fatal> {
        self.compound(Span { end: close.span.end, ..open.span }, length, Term::List)
    }

    pub fn negation(&mut self, sign: Lexeme) -> Result<(), Fatal> {
        self.rule
            .expressions
            .push(Expression { span: sign.span, term: Term::Literal(Attr::Int(-1)) });
        let product = Function::named("*").expect("it is built in");
        self.compound(sign.span, 2, |factors| Term::Call(product, factors))
    }

    pub fn operator(&mut self, operator: Lexeme) -> Result<(), Fatal> {
        self.function_call([operator; 2], 2)
    }

    pub fn function_call(
        &mut self,
        [name, last]: [Lexeme; 2],
        arguments: u32,
    ) -> Result<(), Fatal> {
        let text = name.text(self.text);
        let function = Function::named(text);
        match function.map(Function::arity) {
            None => {
                let names = FUNCTIONS.iter().map(|each| each.name).filter(|name| name.len() > 1);
                let names: Vec<&str> = names.filter(|name| !name.ends_with('=')).collect();
                let hint = did_you_mean("", text, names.iter().copied());
                let error = Diagnostic::error(format!("unknown function `{text}`{hint}"));
                let help = format!("a rule may call `{}`", names.join("`, `"));
                self.report(error.at(name.span).with_help(help));
            }
            Some(arity) if arity != arguments as usize => {
                let takes = count(arity, "argument");
                self.error(name.span, format!("`{text}` takes {takes}, but has {arguments}"));
            }
            Some(_) => {}
        }
        self.compound(Span { end: last.span.end, ..name.span }, arguments, |parts| match function {
            Some(function) => Term::Call(function, parts),
            None => Term::List(parts),
        })
    }

    /// Makes one expression of the top few. Its span also covers theirs.
    fn compound(
        &mut self,
        span: Span,
        parts: u32,
        term: impl FnOnce(Vec<Expression>) -> Term,
    ) -> Result<(), Fatal> {
        self.rule.compounds += 1;
        if self.rule.compounds > MOST_COMPOUNDS {
            let message = format!(
                "this rule is too large: the limit is {MOST_COMPOUNDS} lists, calls and operators"
            );
            return Err(Diagnostic::error(message).at(span).into());
        }
        let stack = &mut self.rule.expressions;
        let parts = stack.split_off(top(stack, parts));
        let span = parts.iter().fold(span, |all, part| Span {
            start: all.start.min(part.span.start),
            end: all.end.max(part.span.end),
        });
        stack.push(Expression { span, term: term(parts) });
        Ok(())
    }

    /// The inside of a `dense<...>`: one number or `$` name, or with a plain type any elements.
    pub(super) fn constant_pattern(
        &mut self,
        dense: Lexeme,
        ty: Option<Lexeme>,
    ) -> Option<Expression> {
        let open = dense.text(self.text).find('<').map_or(0, |at| at + 1);
        let inside = self.trimmed(dense.range().start + open..dense.range().end - 1);
        if let Some(variable) = self.variable(inside.clone()) {
            return Some(variable);
        }
        let value = match (ty, &Tokens::new(self.text, inside).take(2).collect::<Vec<_>>()[..]) {
            (Some(ty), _) if !ty.text(self.text).contains(['$', '!']) => {
                let ty = literal::tensor_type(self.text, ty, None).ok()?;
                self.or_report(literal::dense(self.text, dense, &ty)).map(Attr::Dense)
            }
            (_, &[only]) if matches!(only.token, Token::Number | Token::Word) => self.literal(only),
            _ => {
                let error = Diagnostic::error("expected one number or one `$` name").at(dense.span);
                let help = match dense.text(self.text).contains('[') {
                    true => "a list needs a type with no `$` in it",
                    false => "compute it with ops on constants, which `canonicalize` then folds",
                };
                self.or_report(Err(error.with_help(help)))
            }
        };
        Some(Expression { span: dense.span, term: Term::Literal(value?) })
    }

    pub(super) fn type_pattern(&mut self, lexeme: Lexeme) -> Option<TypePattern> {
        let (text, span) = (lexeme.text(self.text), lexeme.span);
        let literal = |value| Expression { span, term: Term::Literal(value) };
        let (sizes, elem) = if text.contains('!') {
            self.error(span, "a rule cannot use an alias: write the type out");
            return None;
        } else if text.contains('$') {
            let inside = span.range().start + "tensor<".len()..span.range().end - 1;
            let mut parts = type_parts(self.text, inside);
            let elem = parts.pop().and_then(|elem| self.type_part(elem, true))?;
            let sizes = parts.into_iter().map(|size| self.type_part(size, false));
            (sizes.collect::<Option<_>>()?, elem)
        } else {
            let ty = self.or_report(literal::tensor_type(self.text, lexeme, None))?;
            let sizes = ty.shape().iter().map(|&size| literal(Attr::Int(size as i64)));
            (sizes.collect(), literal(Attr::Elem(ty.elem())))
        };
        Some(TypePattern { span, shape: Expression { span, term: Term::List(sizes) }, elem })
    }

    fn type_part(&mut self, part: Range<usize>, is_elem: bool) -> Option<Expression> {
        let part = self.trimmed(part);
        self.variable(part.clone()).or_else(|| {
            let complaint = "expected a size: a number or a `$` name";
            let value = match is_elem {
                true => literal::elem_type(self.text, part.clone()).map(Attr::Elem),
                false => literal::integer::<u32>(self.text, part.clone(), complaint)
                    .map(|size| Attr::Int(size.into())),
            };
            Some(Expression { span: Span::new(part), term: Term::Literal(self.or_report(value)?) })
        })
    }

    fn variable(&self, range: Range<usize>) -> Option<Expression> {
        let name = self.text[range.clone()].strip_prefix('$')?;
        (!name.is_empty() && name_length(name.as_bytes()) == name.len())
            .then(|| Expression { span: Span::new(range), term: Term::Variable(0) })
    }

    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let rest = self.text[range.clone()].trim_ascii_start();
        range.end - rest.len()..range.end - rest.len() + rest.trim_ascii_end().len()
    }
}

/// Splits `$maxx3xf32` at each `x` that a size or an element type follows.
fn type_parts(text: &str, inside: Range<usize>) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), inside.start);
    for at in memchr::memchr_iter(b'x', text[inside.clone()].as_bytes()).map(|at| inside.start + at)
    {
        let rest = text[at + 1..inside.end].trim_ascii();
        let starts_part = rest.starts_with(|next: char| next == '$' || next.is_ascii_digit())
            || ElemType::named(rest).is_some();
        if starts_part && !text[..at].ends_with('$') || text[..at].ends_with(' ') {
            parts.push(start..at);
            start = at + 1;
        }
    }
    parts.push(start..inside.end);
    parts
}
