//! Numeric blocks: `[[#FORMAT, NAME: == EXPRESSION]]`, where each part may be left out.

mod expression;
mod format;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use self::expression::LINE;
pub(super) use self::expression::{Expression, NoValue};
use self::format::Format;
use super::is_variable;

pub(super) struct Block<'a> {
    pub format: Format,
    /// The variable that it defines.
    pub name: Option<&'a str>,
    /// Without one, any number matches.
    pub expression: Option<Expression<'a>>,
    line: Option<usize>,
}

impl<'a> Block<'a> {
    /// The value of the expression, if there is one.
    pub fn evaluate(
        &self,
        value_of: impl Fn(&str) -> Option<BigInt>,
    ) -> Result<Option<BigInt>, NoValue<'a>> {
        let value_of =
            |name: &str| if name == LINE { self.line.map(BigInt::from) } else { value_of(name) };
        self.expression.as_ref().map(|expression| expression.evaluate(value_of)).transpose()
    }
}

/// What the directives read so far say of each variable. None is both a text and a number.
#[derive(Default)]
pub(super) struct Declarations<'a>(FxHashMap<&'a str, Declared>);

#[derive(Clone, Copy)]
enum Declared {
    Text,
    /// With the line of its first mention, if that defines it.
    Number(Format, Option<usize>),
}

impl<'a> Declarations<'a> {
    pub fn declare_text(&mut self, name: &'a str) -> Result<(), String> {
        match self.0.entry(name).or_insert(Declared::Text) {
            Declared::Text => Ok(()),
            Declared::Number(..) => Err(format!("`{name}` is already a numeric variable")),
        }
    }

    /// Parses what is between `[[#` and `]]`, in the directive on `line`.
    pub fn block(&mut self, text: &'a str, line: Option<usize>) -> Result<Block<'a>, String> {
        let (format, rest) = split_format(text);
        match rest.split_once(':') {
            Some((name, expression)) => self.assemble(format, Some(name), expression, line),
            None => self.assemble(format, None, rest, line),
        }
    }

    /// Parses the two sides of `-D#FORMAT,NAME=EXPRESSION`.
    pub fn definition(&mut self, left: &'a str, right: &'a str) -> Result<Block<'a>, String> {
        let (format, name) = split_format(left);
        self.assemble(format, Some(name), right, None)
    }

    fn assemble(
        &mut self,
        format: Option<&str>,
        name: Option<&'a str>,
        expression: &'a str,
        line: Option<usize>,
    ) -> Result<Block<'a>, String> {
        let expression = match expression.trim_ascii() {
            "" => None,
            text => Some(Expression::parse(text.strip_prefix("==").unwrap_or(text).trim_ascii())?),
        };
        let used = expression.iter().flat_map(Expression::variables);
        let used: Vec<(&str, Format)> = used
            .map(|name| self.format_of(name, line).map(|format| (name, format)))
            .collect::<Result<_, _>>()?;
        let format = match format.map(Format::parse).transpose()?.unwrap_or_default() {
            (written, has_letter) if has_letter || used.is_empty() => written,
            _ => shared_format(&used)?,
        };
        let name = name.map(str::trim_ascii);
        name.map(|name| self.declare_number(name, format, line)).transpose()?;
        Ok(Block { format, name, expression, line })
    }

    fn format_of(&mut self, name: &'a str, line: Option<usize>) -> Result<Format, String> {
        match *self.0.entry(name).or_insert(Declared::Number(Format::default(), None)) {
            Declared::Number(_, defined) if defined.is_some() && defined == line => Err(format!(
                "`{name}` is defined in the same directive; use it in a `-SAME` directive"
            )),
            Declared::Number(format, _) => Ok(format),
            // It is reported as undefined, if matching gets that far.
            Declared::Text => Ok(Format::default()),
        }
    }

    fn declare_number(
        &mut self,
        name: &'a str,
        format: Format,
        line: Option<usize>,
    ) -> Result<(), String> {
        if !is_variable(name) {
            return Err(format!("`{name}` is not the name of a variable"));
        }
        match *self.0.entry(name).or_insert(Declared::Number(format, line)) {
            Declared::Number(earlier, _) if earlier == format => Ok(()),
            Declared::Number(earlier, _) => {
                Err(format!("`{name}` has the format `{format}` here, but `{earlier}` earlier"))
            }
            Declared::Text => Err(format!("`{name}` is already a variable that holds text")),
        }
    }
}

/// A comma after a `(` is between arguments, and ends no format.
fn split_format(text: &str) -> (Option<&str>, &str) {
    match text.split_once(',') {
        Some((format, rest)) if !format.contains('(') => (Some(format.trim_ascii()), rest),
        _ => (None, text),
    }
}

/// The format of an expression with these variables, of which there is at least one.
fn shared_format(used: &[(&str, Format)]) -> Result<Format, String> {
    let (first, format) = used[0];
    match used.iter().find(|(_, other)| *other != format) {
        None => Ok(format),
        Some((second, other)) => Err(format!(
            "`{first}` is `{format}` and `{second}` is `{other}`, so the result needs a format, \
             as in `[[#%u,...]]`"
        )),
    }
}
