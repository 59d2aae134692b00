//! Explains a mismatch: the directive, the line of input that it is most likely about, and a diff.

use std::fmt::Write;
use std::ops::Range;

use super::directive::Directive;
use super::input::CheckedText;
use super::keyword::Kind;
use super::numeric::NoValue;
use super::trace::{Mark, Trace};
use super::vacuous::pasted;
use super::variables::Variables;
use crate::base::{Diagnostic, Note, Source, count};

/// How much of the input is compared with a pattern, to find the line most like it.
const LINES_COMPARED: usize = 5000;
/// How much of a line is compared or shown in a diff.
const LINE_WIDTH: usize = 200;
const CONTEXT_LINES: usize = 3;

/// A directive that does not hold, ready to be shown.
#[derive(Debug)]
pub(crate) struct Mismatch {
    /// Points into the check file.
    pub error: Diagnostic,
    /// Points into the input.
    pub note: Option<Note>,
    /// From what was expected to what came. May be empty.
    pub diff: String,
}

/// A directive that does not hold.
pub(super) struct Fault<'a> {
    pub directive: &'a Directive<'a>,
    /// The part of the input that was searched.
    pub within: Range<usize>,
    pub problem: Problem<'a>,
}

/// The ranges are those of matches.
pub(super) enum Problem<'a> {
    Missing,
    /// How many matches there were, and how many were wanted.
    TooFew(u32, u32),
    /// With the number of line breaks since the previous match.
    WrongLine(Range<usize>, usize),
    /// Another `-DAG` of the group has it.
    Taken(Range<usize>),
    Excluded(Range<usize>),
    /// It is in a quotation of the directive itself.
    Echo(Range<usize>),
    NoValue(NoValue<'a>),
    TooCostly,
}

impl Fault<'_> {
    /// Explains it, and adds it to the trace.
    pub fn explain(
        &self,
        input: &CheckedText,
        variables: &Variables,
        trace: &mut Trace,
    ) -> Mismatch {
        let Directive { keyword, pattern, span, .. } = self.directive;
        let message = self.message(variables);
        let mut error = Diagnostic::error(format!("{keyword}: {message}")).at(*span);
        error.help = self.help(input, variables);
        let place = self.place(input, variables);
        self.record(trace, &message, place.as_ref());
        let Some((range, remark)) = place else {
            return Mismatch { error, note: None, diff: String::new() };
        };
        let span = input.span(range);
        let line_of = |at| input.source.line_index(at);
        let line = line_of(span.range().start);
        let diff = match self.problem {
            Problem::Missing if remark != EARLIER => {
                diff(input.source, Some(pattern.text), line..line + 1)
            }
            Problem::WrongLine(_, 2..) if self.directive.kind != Kind::Same => {
                let previous = line_of(input.span(self.within.clone()).range().start);
                diff(input.source, None, previous + 1..line)
            }
            Problem::Excluded(_) => diff(input.source, None, line..line + 1),
            _ => String::new(),
        };
        Mismatch { error, note: Some(Note::new(Some(span), remark)), diff }
    }

    fn record(&self, trace: &mut Trace, message: &str, place: Option<&(Range<usize>, &str)>) {
        let (mark, range) = match &self.problem {
            Problem::WrongLine(found, _) | Problem::Excluded(found) | Problem::Echo(found) => {
                (Mark::Wrong, found)
            }
            _ => (Mark::Missing, &self.within),
        };
        trace.record(self.directive, mark, range, &format!("error: {message}"));
        if let (Problem::Missing, Some((range, remark))) = (&self.problem, place) {
            trace.record(self.directive, Mark::Nearest, &(range.start..range.start), remark);
        }
    }

    fn message(&self, variables: &Variables) -> String {
        let is_same = self.directive.kind == Kind::Same;
        match self.problem {
            Problem::Missing if self.directive.kind == Kind::Empty => {
                "no empty line follows".into()
            }
            Problem::Missing => "no match in the input".into(),
            Problem::TooFew(done, wanted) => format!("found {done} of {wanted} matches"),
            Problem::WrongLine(_, 0) => "the match is on the same line as the previous one".into(),
            Problem::WrongLine(_, breaks) => {
                let wanted = if is_same { "the same line" } else { "the next" };
                let distance = count(breaks, "line");
                format!("the match is {distance} after the previous one, not on {wanted}")
            }
            Problem::Taken(_) => "each match overlaps that of an earlier directive".into(),
            Problem::Excluded(_) => format!("`{}` is in the input", self.directive.pattern.text),
            Problem::Echo(_) => "the pattern matches only its own line, echoed in the input".into(),
            Problem::NoValue(NoValue::Undefined(name)) => variables.explain_missing(name),
            Problem::NoValue(NoValue::Arithmetic(ref why)) => why.clone(),
            Problem::TooCostly => "gave up: a line can be split in too many ways".into(),
        }
    }

    fn help(&self, input: &CheckedText, variables: &Variables) -> Option<String> {
        let help = match self.problem {
            Problem::Missing
                if let Some((_, pasted)) = pasted(self.directive.pattern.text).next() =>
            {
                return Some(format!("the pattern has the {pasted}"));
            }
            Problem::Echo(_) => "diagnostics quote source lines; give the directive its own line",
            Problem::NoValue(NoValue::Undefined(_)) => {
                "to match `[[` as text, put `{LITERAL}` before the colon"
            }
            Problem::TooCostly => "narrow the regex of the variable that the pattern uses again",
            _ => {
                let values = self.directive.pattern.substitutions(variables, input.form);
                return Some(list_values(values)).filter(|list| !list.is_empty());
            }
        };
        Some(help.into())
    }

    /// The part of the input to point at, and what to say of it.
    fn place(
        &self,
        input: &CheckedText,
        variables: &Variables,
    ) -> Option<(Range<usize>, &'static str)> {
        let start = self.within.start;
        match &self.problem {
            Problem::Missing => self.likely_place(input, variables),
            Problem::TooFew(..) => Some((start..start, "the last match ends here")),
            Problem::WrongLine(found, _)
            | Problem::Taken(found)
            | Problem::Excluded(found)
            | Problem::Echo(found) => Some((found.clone(), "it matches here")),
            Problem::NoValue(_) | Problem::TooCostly => None,
        }
    }

    fn likely_place(
        &self,
        input: &CheckedText,
        variables: &Variables,
    ) -> Option<(Range<usize>, &'static str)> {
        let Range { start, end } = self.within;
        let line = input.line_around(start);
        match self.directive.kind {
            Kind::Same => return Some((start..line.end, "the rest of the line is this")),
            Kind::Next | Kind::Empty if line.end + 1 < input.text.len() => {
                return Some((input.line_around(line.end + 1), "the next line is this"));
            }
            Kind::Next | Kind::Empty => return Some((start..start, "the input ends here")),
            _ => {}
        }
        let query = self.directive.pattern.query(variables, input.form).ok()?;
        let wanted =
            String::from_utf8_lossy(&query.texts().collect::<Vec<_>>().concat()).into_owned();
        let nearest = nearest_line(&input.text, start..end, &wanted);
        let elsewhere = |within| Some(query.find(&input.text, within).ok()??.range());
        // In a later block or an earlier line, a match may well be another function's.
        match nearest {
            Some((likeness, line)) if likeness > 0.5 => Some((line, NEAREST)),
            _ => (elsewhere(0..start).map(|found| (found, EARLIER)))
                .or_else(|| Some((elsewhere(end..input.text.len())?, LATER)))
                .or_else(|| Some((nearest?.1, NEAREST)))
                .or(Some((start..start, "nothing is left to match after here"))),
        }
    }
}

/// `` `X` is `a`, `N+1` is `2` ``.
pub(super) fn list_values<'a>(values: impl Iterator<Item = (&'a str, impl AsRef<[u8]>)>) -> String {
    let described = values.map(|(name, value)| {
        format!("`{name}` is `{}`", shortened(&String::from_utf8_lossy(value.as_ref())))
    });
    described.collect::<Vec<_>>().join(", ")
}

const NEAREST: &str = "the nearest line is this";
const EARLIER: &str = "it matches here, but that is before the previous match";
const LATER: &str = "it matches here, but that is after the next label";

/// The first of the lines most like `wanted`, with a likeness from 0 to 1.
fn nearest_line(text: &[u8], within: Range<usize>, wanted: &str) -> Option<(f64, Range<usize>)> {
    let wanted = shortened(wanted);
    let mut start = within.start;
    let mut nearest: Option<(f64, Range<usize>)> = None;
    for line in text[within].split(|&byte| byte == b'\n').take(LINES_COMPARED) {
        let (indented, trimmed) = (line.trim_ascii_start(), line.trim_ascii());
        let likeness = strsim::sorensen_dice(&wanted, &shortened(&String::from_utf8_lossy(line)));
        if !trimmed.is_empty() && nearest.as_ref().is_none_or(|(best, _)| likeness > *best) {
            let first = start + line.len() - indented.len();
            nearest = Some((likeness, first..first + trimmed.len()));
        }
        start += line.len() + 1;
    }
    nearest
}

/// A diff in which the lines `unexpected` of the input stand in the place of `expected`.
fn diff(input: &Source, expected: Option<&str>, unexpected: Range<usize>) -> String {
    const MOST_UNEXPECTED: usize = 10;
    let last_line = input.line_index(input.text().len().saturating_sub(1));
    let first = unexpected.start.saturating_sub(CONTEXT_LINES);
    let end = (unexpected.end + CONTEXT_LINES).min(unexpected.start + MOST_UNEXPECTED);
    let mut diff = format!("--- expected\n+++ {}\n@@ line {} @@\n", input.name(), first + 1);
    for index in first..end.min(last_line + 1) {
        let line = &input.text()[input.line_range(index)];
        if let Some(expected) = expected.filter(|_| index == unexpected.start) {
            let indent = shortened(&line[..line.len() - line.trim_start().len()]);
            let _ = writeln!(diff, "-{indent}{}", shortened(expected.trim_start()));
        }
        let sign = if unexpected.contains(&index) { '+' } else { ' ' };
        let _ = writeln!(diff, "{sign}{}", shortened(line));
    }
    diff
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LINE_WIDTH) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line.to_owned(),
    }
}
