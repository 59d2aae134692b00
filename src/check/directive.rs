//! Reads the directives of a check file, in one pass, and reports all that is wrong with them.

use super::keyword::{self, Kind, Word};
use super::pattern::Pattern;
use super::pattern_parser::PatternParser;
use super::typos::Typos;
use super::variables::Variables;
use super::{MOST_ERRORS, Options};
use crate::base::{Diagnostic, Source, Span};

const BLANKS: [char; 2] = [' ', '\t'];

/// One `CHECK` line, or one `--implicit-check-not`.
pub(super) struct Directive<'a> {
    pub kind: Kind,
    /// As written: `CHECK-NEXT`.
    pub keyword: &'a str,
    /// From the keyword to the end of the pattern.
    pub written: &'a str,
    /// The length of the whole line, with any code before the directive.
    pub line_length: usize,
    /// Its line, or its place among the implicit directives. Both count from 1.
    pub number: usize,
    /// Where the pattern is. An implicit directive is nowhere.
    pub span: Option<Span>,
    pub pattern: Pattern<'a>,
}

/// What a check file and the flags ask for.
#[derive(Default)]
pub(super) struct Directives<'a> {
    pub written: Vec<Directive<'a>>,
    /// These hold between any two ordered matches.
    pub implicit: Vec<Directive<'a>>,
    /// What `-D` defines.
    pub given: Variables<'a>,
}

pub(super) fn parse<'a>(
    checks: &'a Source,
    options: &'a Options,
) -> Result<Directives<'a>, Vec<Diagnostic>> {
    let mut reader = Reader {
        checks,
        options,
        patterns: PatternParser::new(options),
        typos: Typos::new(checks, options),
        is_used: vec![false; options.prefixes.len()],
        has_anchor: false,
    };
    let mut directives = Directives::default();
    let mut errors = Vec::new();
    for (left, right) in &options.definitions {
        if let Err(why) = reader.patterns.define((left, right), &mut directives.given) {
            errors.push(Diagnostic::error(format!("in `-D{left}={right}`: {why}")));
        }
    }
    for (index, text) in options.implicit_check_not.iter().enumerate() {
        match reader.implicit(text, index + 1) {
            Ok(directive) => directives.implicit.push(directive),
            Err(error) => errors.push(error),
        }
    }
    for (index, (offset, line)) in keyword::lines(checks.text()).enumerate() {
        match reader.line(line, offset, index + 1) {
            Ok(directive) => directives.written.extend(directive),
            Err(error) => errors.push(error),
        }
        if errors.len() >= MOST_ERRORS {
            break;
        }
    }
    if errors.is_empty() {
        errors.extend(reader.unused_prefixes(checks.name()));
    }
    if errors.is_empty() { Ok(directives) } else { Err(errors) }
}

struct Reader<'a> {
    checks: &'a Source,
    options: &'a Options,
    patterns: PatternParser<'a>,
    typos: Typos<'a>,
    /// For each prefix, whether a directive has it.
    is_used: Vec<bool>,
    /// Whether a directive has come that `-NEXT`, `-SAME` and `-EMPTY` can follow.
    has_anchor: bool,
}

impl<'a> Reader<'a> {
    /// The first directive or comment prefix on a line takes the rest of it.
    fn line(
        &mut self,
        line: &'a str,
        offset: usize,
        number: usize,
    ) -> Result<Option<Directive<'a>>, Diagnostic> {
        let mut typo = None;
        for word in keyword::words(line) {
            let is_comment = self.options.comment_prefixes.iter().any(|name| name == word.text);
            if is_comment && word.after.starts_with(':') {
                break;
            }
            if let Some((is_literal, rest)) = word.colon()
                && let Some(kind) = self.kind_of(word)
            {
                let line = Line { text: line, offset, number };
                return self.directive(kind, word, is_literal, rest, line).map(Some);
            }
            if let Some(error) = self.typos.malformed(word) {
                return Err(error.at(word.span(offset)));
            }
            typo = typo.or_else(|| Some(self.typos.in_word(word)?.at(word.span(offset))));
        }
        self.typos.pasted(line, offset).or(typo).map_or(Ok(None), Err)
    }

    fn kind_of(&mut self, word: Word) -> Option<Kind> {
        let kinds = self.options.prefixes.iter().map(|name| keyword::kind_under(name, word.text));
        let (index, kind) = kinds.enumerate().find_map(|(index, kind)| Some((index, kind?)))?;
        self.is_used[index] = true;
        Some(kind)
    }

    fn directive(
        &mut self,
        kind: Kind,
        word: Word<'a>,
        is_literal: bool,
        rest: &'a str,
        line: Line<'a>,
    ) -> Result<Directive<'a>, Diagnostic> {
        let keyword = word.text;
        let keeps_margins = self.options.keeps_margins();
        let rest = if keeps_margins { rest } else { rest.trim_start_matches(BLANKS) };
        let text = if keeps_margins { rest } else { rest.trim_end_matches(BLANKS) };
        let start = line.offset + line.text.len() - rest.len();
        let span = Span::new(start..start + text.len());
        let refuse = |why: &str| Err(Diagnostic::error(format!("`{keyword}` {why}")).at(span));

        let had_anchor = self.has_anchor;
        self.has_anchor |= !matches!(kind, Kind::Not | Kind::Dag);
        let pattern = match kind {
            Kind::Next | Kind::Same | Kind::Empty if !had_anchor => {
                return refuse("has no earlier match to follow");
            }
            Kind::Empty if text.is_empty() => self.patterns.empty_line()?,
            Kind::Empty => return refuse("takes no pattern"),
            _ if text.is_empty() => return refuse("has no pattern"),
            _ if self.checks.first_undecodable(span.range()).is_some() => {
                return refuse("has a pattern that is not UTF-8");
            }
            _ if is_literal => self.patterns.literal(text),
            _ => self.patterns.parse(text, kind, start, Some(line.number))?,
        };
        if kind == Kind::Label && !pattern.can_be_label() {
            return refuse("cannot define or use a variable");
        }
        let written = line.text[word.before.len()..].trim_end();
        let (line_length, number) = (line.text.len(), line.number);
        Ok(Directive { kind, keyword, written, line_length, number, span: Some(span), pattern })
    }

    fn implicit(&mut self, text: &'a str, number: usize) -> Result<Directive<'a>, Diagnostic> {
        let (kind, keyword) = (Kind::Not, "--implicit-check-not");
        let text = if self.options.keeps_margins() { text } else { text.trim_end_matches(BLANKS) };
        if text.is_empty() {
            return Err(Diagnostic::error(format!("`{keyword}` has no pattern")));
        }
        let pattern = self.patterns.parse(text, kind, 0, None).map_err(|mut error| {
            error.message = format!("in `{keyword}={text}`: {}", error.message);
            error.at(None)
        })?;
        Ok(Directive { kind, keyword, written: text, line_length: 0, number, span: None, pattern })
    }

    fn unused_prefixes(&self, file: &str) -> Vec<Diagnostic> {
        let any_is_used = self.is_used.contains(&true);
        if any_is_used && self.options.allow_unused_prefixes {
            return Vec::new();
        }
        let prefixes = self.options.prefixes.iter().zip(&self.is_used);
        let complain = |(prefix, _)| {
            let error = Diagnostic::error(format!("`{file}` has no `{prefix}:` directive"));
            error.with_help(match any_is_used {
                true => "drop the prefix, or pass `--allow-unused-prefixes`",
                false => "write one, or let `graph-check --update` write them",
            })
        };
        prefixes.filter(|&(_, is_used)| !is_used).map(complain).collect()
    }
}

/// A line of the check file.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    offset: usize,
    /// Counted from 1.
    number: usize,
}
