//! Reads patterns: text with `{{regex}}`, `[[NAME:regex]]`, `[[NAME]]` and `[[#...]]` in it.
//!
//! Each distinct regex is compiled once, however many patterns have it.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::keyword::Kind;
use super::numeric::{Declarations, NoValue};
use super::pattern::{Pattern, Piece};
use super::posix::Regex;
use super::variables::{Value, Variables};
use super::{Options, is_variable};
use crate::base::{Diagnostic, Span};

pub(super) struct PatternParser<'a> {
    options: &'a Options,
    regexes: FxHashMap<Cow<'a, str>, Rc<Regex>>,
    declarations: Declarations<'a>,
}

impl<'a> PatternParser<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, regexes: FxHashMap::default(), declarations: Declarations::default() }
    }

    /// Adds the variable that `-DLEFT=RIGHT` defines.
    pub fn define(
        &mut self,
        (left, right): (&'a str, &'a str),
        variables: &mut Variables<'a>,
    ) -> Result<(), String> {
        let Some(left) = left.strip_prefix('#') else {
            self.declarations.declare_text(left)?;
            // As in FileCheck, the first of two texts counts, but the last of two numbers.
            if variables.text(left).is_none() {
                variables.define(left, Value::Text(self.options.form().fold(right.into()).into()));
            }
            return Ok(());
        };
        let block = self.declarations.definition(left, right)?;
        let number = block.evaluate(|name| variables.number(name)).map_err(|why| match why {
            NoValue::Undefined(name) => variables.explain_missing(name),
            NoValue::Arithmetic(why) => why,
        })?;
        let (name, number) = block.name.zip(number).ok_or("the value is missing")?;
        variables.define(name, Value::Number(number));
        Ok(())
    }

    /// A `{LITERAL}` pattern. As in FileCheck, `--match-full-lines` does not apply to it.
    pub fn literal(&self, text: &'a str) -> Pattern<'a> {
        Pattern { text, pieces: vec![Piece::Text(self.options.form().apply(text))] }
    }

    /// An empty line, with the line break before it.
    pub fn empty_line(&mut self) -> Result<Pattern<'a>, Diagnostic> {
        let pieces = vec![Piece::Text("\n".into()), Piece::Regex(self.regex("$")?)];
        Ok(Pattern { text: "", pieces })
    }

    /// Parses a pattern that starts at `offset` in the check file.
    pub fn parse(
        &mut self,
        text: &'a str,
        kind: Kind,
        offset: usize,
        line: Option<usize>,
    ) -> Result<Pattern<'a>, Diagnostic> {
        let fills_line = self.options.match_full_lines && kind != Kind::Not;
        let margins = if self.options.strict_whitespace { ["^", "$"] } else { ["^ *", " *$"] };
        let mut pieces = Vec::new();
        let mut defined = FxHashMap::default();
        if fills_line {
            pieces.push(Piece::Regex(self.regex(margins[0])?));
        }
        let mut at = 0;
        while at < text.len() {
            let length = piece_length(&text[at..]);
            let end = at + length.unwrap_or(2);
            let piece = match length {
                Some(_) => self.piece(&text[at..end], line),
                None => Err(unclosed(&text[at..end])),
            };
            let piece = piece.map_err(|error| error.at(Span::new(offset + at..offset + end)))?;
            if let Piece::Define(name, _) = piece {
                defined.insert(name, pieces.len());
            }
            pieces.push(match piece {
                Piece::Use(name) => defined.get(name).map_or(piece, |&index| Piece::Again(index)),
                _ => piece,
            });
            at = end;
        }
        if fills_line {
            pieces.push(Piece::Regex(self.regex(margins[1])?));
        }
        Ok(Pattern { text, pieces })
    }

    fn piece(&mut self, text: &'a str, line: Option<usize>) -> Result<Piece<'a>, Diagnostic> {
        let within = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        match (within("{{", "}}"), within("[[", "]]")) {
            (Some(""), _) => Err(Diagnostic::error("the regex is empty").with_help(LITERAL_HELP)),
            (Some(regex), _) => Ok(Piece::Regex(self.regex(regex)?)),
            (_, Some(inner)) => self.variable(inner, line),
            _ => Ok(Piece::Text(self.options.form().apply(text))),
        }
    }

    /// What is between `[[` and `]]`.
    fn variable(&mut self, inner: &'a str, line: Option<usize>) -> Result<Piece<'a>, Diagnostic> {
        if let Some(inner) = inner.strip_prefix('#') {
            let block = self.declarations.block(inner, line).map_err(Diagnostic::error)?;
            let any_number = self.regex(block.format.regex())?;
            return Ok(Piece::Number(Box::new(block), any_number));
        }
        if let Some(offset) = inner.strip_prefix("@LINE") {
            let number = line.and_then(|line| line_at(line, offset));
            let error = || Diagnostic::error(format!("`[[{inner}]]` names no line"));
            return number.map(|number| Piece::Line(number.to_string())).ok_or_else(error);
        }
        match inner.split_once(':') {
            Some((name, regex)) if is_variable(name) => {
                self.declarations.declare_text(name).map_err(Diagnostic::error)?;
                Ok(Piece::Define(name, self.regex(regex)?))
            }
            None if is_variable(inner) => Ok(Piece::Use(inner)),
            _ => Err(Diagnostic::error(format!(
                "`[[` starts a variable, but `{inner}` is not the name of one"
            ))
            .with_help(LITERAL_HELP)),
        }
    }

    fn regex(&mut self, text: impl Into<Cow<'a, str>>) -> Result<Rc<Regex>, Diagnostic> {
        let (text, form) = (text.into(), self.options.form());
        if let Some(regex) = self.regexes.get(&text) {
            return Ok(Rc::clone(regex));
        }
        let regex = Regex::new(&form.squeeze(&text), form.folds_case)
            .map_err(|why| Diagnostic::error(format!("bad regex: {why}")))?;
        Ok(Rc::clone(self.regexes.entry(text).or_insert(Rc::new(regex))))
    }
}

const LITERAL_HELP: &str = "to match text such as `dense<[[1, 2]]>` as it stands, put `{LITERAL}` \
                            before the colon: `CHECK{LITERAL}:`";

fn unclosed(opener: &str) -> Diagnostic {
    let (what, closer) = if opener == "{{" { ("regex", "}}") } else { ("variable", "]]") };
    Diagnostic::error(format!("`{opener}` starts a {what}, but no `{closer}` ends it"))
        .with_help(LITERAL_HELP)
}

/// The length of the first piece, unless it is never closed. In `[[[X]]]` the first `[` is text.
fn piece_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'{', b'{', ..] => Some(text.find("}}")? + 2),
        [b'[', b'[', b'[', ..] => Some(1),
        [b'[', b'[', inner @ ..] => Some(variable_length(inner)? + 4),
        bytes => {
            let opener = bytes.windows(2).position(|pair| pair == b"{{" || pair == b"[[");
            Some(opener.unwrap_or(bytes.len()))
        }
    }
}

/// Where the `]]` is that ends a variable, whose regex may have brackets of its own.
fn variable_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at..)? {
            [b']', b']', ..] if depth == 0 => return Some(at),
            [b']', ..] => depth = depth.checked_sub(1)?,
            [b'[', ..] => depth += 1,
            [b'\\', ..] => at += 1,
            _ => {}
        }
        at += 1;
    }
}

/// The line that `offset`, such as `+1`, leads to.
fn line_at(line: usize, offset: &str) -> Option<usize> {
    if offset.is_empty() {
        return Some(line);
    }
    line.checked_add_signed(offset.parse().ok().filter(|_| offset.starts_with(['+', '-']))?)
}
