//! Patterns: text with `{{regex}}`, `[[NAME:regex]]`, `[[NAME]]` and `[[@LINE]]` in it.
//!
//! Each distinct regex is compiled once, however many patterns have it.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::input::squeeze_blanks;
use super::keyword::Kind;
use super::posix::Regex;
use super::search::{Query, Step};
use super::{Options, is_variable};
use crate::base::{Diagnostic, Span};

/// The text that each variable last matched.
pub(super) type Variables<'a> = FxHashMap<&'a str, &'a [u8]>;

pub(super) struct Pattern<'a> {
    pub text: &'a str,
    pieces: Vec<Piece<'a>>,
}

enum Piece<'a> {
    Text(Cow<'a, str>),
    Regex(Rc<Regex>),
    Define(&'a str, Rc<Regex>),
    /// A variable that an earlier directive or `-D` defines.
    Use(&'a str),
    /// A variable that the piece at this index defines.
    Again(usize),
    Line(String),
}

impl<'a> Pattern<'a> {
    pub fn has_variables(&self) -> bool {
        !self.pieces.iter().all(|piece| matches!(piece, Piece::Text(_) | Piece::Regex(_)))
    }

    pub fn longest_text(&self) -> Option<&str> {
        let texts = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text.as_ref()),
            _ => None,
        });
        texts.max_by_key(|text| text.len())
    }

    /// Patterns with the same identity always match alike. One that depends on more has none.
    pub fn identity(&self) -> Option<(&'a str, bool)> {
        let varies =
            self.pieces.iter().any(|piece| matches!(piece, Piece::Use(_) | Piece::Line(_)));
        (!varies).then_some((self.text, matches!(self.pieces[..], [Piece::Text(_)])))
    }

    /// What to search for, with a step for each piece; or the name of an undefined variable.
    pub fn query<'q>(&'q self, variables: &Variables<'q>) -> Result<Query<'q>, &'a str> {
        let step = |piece: &'q Piece<'a>| match piece {
            Piece::Text(text) => Ok(Step::Text(text.as_bytes())),
            Piece::Line(number) => Ok(Step::Text(number.as_bytes())),
            Piece::Regex(regex) | Piece::Define(_, regex) => Ok(Step::Regex(regex)),
            Piece::Use(name) => variables.get(name).map(|&text| Step::Text(text)).ok_or(*name),
            Piece::Again(index) => Ok(Step::Again(*index)),
        };
        self.pieces.iter().map(step).collect::<Result<_, _>>().map(Query::new)
    }

    /// Each variable that it defines, with the index of its piece.
    pub fn definitions(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.pieces.iter().enumerate().filter_map(|(index, piece)| match piece {
            Piece::Define(name, _) => Some((index, *name)),
            _ => None,
        })
    }

    /// The variables that it takes from elsewhere.
    pub fn uses(&self) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Use(name) => Some(*name),
            _ => None,
        })
    }
}

pub(super) struct PatternParser<'a> {
    options: &'a Options,
    regexes: FxHashMap<&'a str, Rc<Regex>>,
}

impl<'a> PatternParser<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, regexes: FxHashMap::default() }
    }

    /// A `{LITERAL}` pattern. As in FileCheck, `--match-full-lines` does not apply to it.
    pub fn literal(&self, text: &'a str) -> Pattern<'a> {
        Pattern { text, pieces: vec![Piece::Text(self.canonical(text))] }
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
            _ => Ok(Piece::Text(self.canonical(text))),
        }
    }

    /// What is between `[[` and `]]`.
    fn variable(&mut self, inner: &'a str, line: Option<usize>) -> Result<Piece<'a>, Diagnostic> {
        if let Some(offset) = inner.strip_prefix('#').unwrap_or(inner).strip_prefix("@LINE") {
            let number = line.and_then(|line| line_at(line, offset, inner.starts_with('#')));
            let error = || Diagnostic::error(format!("`[[{inner}]]` names no line"));
            return number.map(|number| Piece::Line(number.to_string())).ok_or_else(error);
        }
        match inner.split_once(':') {
            _ if inner.starts_with('#') => {
                Err(Diagnostic::error("numeric variables, `[[#...]]`, are not supported")
                    .with_help("match the digits as text: `[[N:[0-9]+]]`, and then `[[N]]`"))
            }
            Some((name, regex)) if is_variable(name) => Ok(Piece::Define(name, self.regex(regex)?)),
            None if is_variable(inner) => Ok(Piece::Use(inner)),
            _ => Err(Diagnostic::error(format!(
                "`[[` starts a variable, but `{inner}` is not the name of one"
            ))
            .with_help(LITERAL_HELP)),
        }
    }

    fn regex(&mut self, text: &'a str) -> Result<Rc<Regex>, Diagnostic> {
        if let Some(regex) = self.regexes.get(text) {
            return Ok(Rc::clone(regex));
        }
        let regex = Regex::new(&self.canonical(text))
            .map_err(|why| Diagnostic::error(format!("bad regex: {why}")))?;
        Ok(Rc::clone(self.regexes.entry(text).or_insert(Rc::new(regex))))
    }

    fn canonical(&self, text: &'a str) -> Cow<'a, str> {
        if self.options.strict_whitespace { text.into() } else { squeeze_blanks(text) }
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

/// The line that `offset`, such as `+1`, leads to. Only `[[#@LINE + 1]]` may have spaces.
fn line_at(line: usize, offset: &str, allows_spaces: bool) -> Option<usize> {
    let trim = |text| if allows_spaces { str::trim(text) } else { text };
    let Some((sign, digits)) = trim(offset).split_at_checked(1) else {
        return trim(offset).is_empty().then_some(line);
    };
    let distance = trim(digits).parse().ok().filter(|_| !digits.contains('+'))?;
    match sign {
        "+" => line.checked_add(distance),
        "-" => line.checked_sub(distance),
        _ => None,
    }
}
