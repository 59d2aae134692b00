//! Expressions such as `mul(N, 2) + @LINE - 1`, on integers that do not wrap.

use num_bigint::BigInt;

use super::format::{MOST_BITS, read_digits};
use crate::base::did_you_mean;
use crate::check::is_variable;

/// The variable that holds the number of the directive's line.
pub(super) const LINE: &str = "@LINE";

const DEEPEST_NESTING: usize = 100;

/// `None` for a division by zero.
type Function = fn(BigInt, BigInt) -> Option<BigInt>;

const ADD: Function = |a, b| Some(a + b);
const SUB: Function = |a, b| Some(a - b);
const FUNCTIONS: [(&str, Function); 6] = [
    ("add", ADD),
    ("div", |a, b| a.checked_div(&b)),
    ("max", |a, b| Some(a.max(b))),
    ("min", |a, b| Some(a.min(b))),
    ("mul", |a, b| Some(a * b)),
    ("sub", SUB),
];

pub(in crate::check) struct Expression<'a> {
    pub text: &'a str,
    /// In postfix order, so that a long sum needs no recursion.
    terms: Vec<Term<'a>>,
}

enum Term<'a> {
    Literal(BigInt),
    Variable(&'a str),
    Call(Function),
}

/// Why a pattern cannot be filled in.
pub(in crate::check) enum NoValue<'a> {
    Undefined(&'a str),
    Arithmetic(String),
}

impl<'a> Expression<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, String> {
        let mut parser = Parser { rest: text, terms: Vec::new() };
        parser.sum(0)?;
        match parser.rest.chars().next() {
            None => Ok(Self { text, terms: parser.terms }),
            Some('*') => Err("there is no `*`; write `mul(A, B)`".into()),
            Some('/') => Err("there is no `/`; write `div(A, B)`".into()),
            Some(_) => Err(parser.expected("`+` or `-`")),
        }
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &'a str> {
        self.terms.iter().filter_map(|term| match term {
            Term::Variable(name) => Some(*name),
            _ => None,
        })
    }

    pub(super) fn evaluate(
        &self,
        value_of: impl Fn(&str) -> Option<BigInt>,
    ) -> Result<BigInt, NoValue<'a>> {
        const WELL_FORMED: &str = "the parser puts operands before their function";
        let fails = |why: &str| NoValue::Arithmetic(format!("`{}` {why}", self.text));
        let mut stack = Vec::new();
        for term in &self.terms {
            let value = match term {
                Term::Literal(number) => number.clone(),
                Term::Variable(name) => value_of(name).ok_or(NoValue::Undefined(name))?,
                Term::Call(function) => {
                    let (right, left) = stack.pop().zip(stack.pop()).expect(WELL_FORMED);
                    function(left, right).ok_or_else(|| fails("divides by zero"))?
                }
            };
            if value.bits() > MOST_BITS as u64 {
                return Err(fails(&format!("takes more than {MOST_BITS} bits")));
            }
            stack.push(value);
        }
        Ok(stack.pop().expect(WELL_FORMED))
    }
}

struct Parser<'a> {
    rest: &'a str,
    terms: Vec<Term<'a>>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<(), String> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before `{rest}`"),
        }
    }

    fn sum(&mut self, depth: usize) -> Result<(), String> {
        if depth > DEEPEST_NESTING {
            return Err(format!("parentheses nest more than {DEEPEST_NESTING} deep"));
        }
        self.operand(depth)?;
        while let Some((_, function)) =
            [('+', ADD), ('-', SUB)].into_iter().find(|&(mark, _)| self.eat(mark))
        {
            self.operand(depth)?;
            self.terms.push(Term::Call(function));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<(), String> {
        if self.eat('(') {
            self.sum(depth + 1)?;
            return self.expect(')');
        }
        let body = self.rest.strip_prefix(['-', '$', '@']).unwrap_or(self.rest);
        let after = body.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let word = &self.rest[..self.rest.len() - after.len()];
        let is_name = word == LINE || is_variable(word);
        if !is_name && !word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()) {
            return Err(self.expected("a number, a variable or `@LINE`"));
        }
        self.rest = after;
        let term = match is_name {
            true if self.eat('(') => self.call(word, depth)?,
            true => Term::Variable(word),
            false => Term::Literal(literal(word)?),
        };
        self.terms.push(term);
        Ok(())
    }

    /// What follows `NAME(`.
    fn call(&mut self, name: &str, depth: usize) -> Result<Term<'a>, String> {
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            let near = did_you_mean("", name, FUNCTIONS.map(|(known, _)| known));
            return Err(format!("there is no function `{name}`{near}"));
        };
        for end in [',', ')'] {
            self.sum(depth + 1)?;
            self.expect(end).map_err(|why| format!("`{name}` takes two arguments: {why}"))?;
        }
        Ok(Term::Call(function))
    }
}

/// As in C, a leading zero means octal.
fn literal(word: &str) -> Result<BigInt, String> {
    const RADIXES: [(&str, u32); 6] =
        [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8)];
    if word.contains('_') {
        return Err(format!("`{word}` is not a number"));
    }
    let magnitude = word.trim_start_matches('-');
    let prefixed = RADIXES.iter().find_map(|&(prefix, radix)| {
        Some((magnitude.strip_prefix(prefix).filter(|digits| !digits.is_empty())?, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((magnitude, 10));
    let number = read_digits(digits.as_bytes(), radix)?;
    Ok(if word.starts_with('-') { -number } else { number })
}
