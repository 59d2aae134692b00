//! `--verify-diagnostics`: matches diagnostics with comments like `// expected-error {{text}}`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::base::{Diagnostic, Source, Span};

const KINDS: [&str; 4] = ["error", "warning", "note", "remark"];

/// Anything like an expectation. What follows the words decides whether it was meant as one.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u)\b(?<words>[eE][a-zA-Z]{4,9}[-_ ]?[a-zA-Z]{3,9})(?<re>-re)?\b",
        r"[ \t]*(?<line>@[-+\w]*)?",
        r"[ \t]*(?<open>:?[ \t]*\{+)?",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

/// A line of a test that speaks to lit or to the checker, and so may quote an expectation.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^//+[ \t]*[A-Z][-A-Z0-9_]*(\{LITERAL\})?:").expect("the pattern is valid")
});

struct Expectation {
    kind: &'static str,
    text: String,
    pattern: Option<Regex>,
    span: Span,
    is_met: bool,
}

/// Which line an expectation is for, relative to its own.
enum Target {
    Offset(isize),
    /// The nearest line in that direction that holds no expectation.
    Above,
    Below,
    Unknown,
}

#[derive(Default)]
pub(super) struct Expectations {
    /// By line, counted from 0. `None` is for diagnostics with no location.
    by_line: BTreeMap<Option<usize>, Vec<Expectation>>,
    complaints: Vec<Diagnostic>,
}

impl Expectations {
    pub fn read(source: &Source, part: Range<usize>) -> Self {
        let mut expectations = Self::default();
        let mut found = Vec::new();
        for line in source.line_index(part.start)..=source.line_index(part.end) {
            let range = source.line_range(line);
            let Some(comment) =
                comment_of(source.text(), range.clone()).filter(|_| part.contains(&range.start))
            else {
                continue;
            };
            match read_comment(source.text(), comment) {
                Ok(in_comment) => {
                    found.extend(in_comment.into_iter().map(|(target, each)| (line, target, each)))
                }
                Err(error) => expectations.complaints.push(error),
            }
        }
        let mut own_lines: Vec<usize> = found.iter().map(|(line, ..)| *line).collect();
        own_lines.dedup();
        let runs: Vec<&[usize]> = own_lines.chunk_by(|a, b| a + 1 == *b).collect();
        let run_around = |line| runs[runs.partition_point(|run| run[0] <= line) - 1];
        for (line, target, expectation) in found {
            let line = match target {
                Target::Offset(offset) => Some(line.saturating_add_signed(offset)),
                Target::Above => run_around(line)[0].checked_sub(1),
                Target::Below => run_around(line).last().map(|last| last + 1),
                Target::Unknown => None,
            };
            expectations.by_line.entry(line).or_default().push(expectation);
        }
        expectations
    }

    pub fn expects_remarks(&self) -> bool {
        self.by_line.values().flatten().any(|expectation| expectation.kind == "remark")
    }

    /// A note may be expected, but need not be: a test should not break when a message gains one.
    pub fn record(&mut self, source: &Source, diagnostic: Diagnostic) {
        for note in &diagnostic.notes {
            self.meet(source, "note", note.span, &note.message);
        }
        let kind = diagnostic.severity.to_string();
        if !self.meet(source, &kind, diagnostic.span, &diagnostic.message) {
            let message = format!("unexpected {kind}: {}", diagnostic.message);
            self.complaints.push(Diagnostic::error(message).at(diagnostic.span));
        }
    }

    fn meet(&mut self, source: &Source, kind: &str, span: Option<Span>, message: &str) -> bool {
        let on_line = self.by_line.get_mut(&span.map(|span| source.line_index(span.range().start)));
        let matches = |each: &&mut Expectation| {
            each.kind == kind
                && each.pattern.as_ref().map_or_else(
                    || message.contains(&each.text),
                    |pattern| pattern.is_match(message),
                )
        };
        let best = on_line.into_iter().flatten().filter(matches).min_by_key(|each| each.is_met);
        best.map(|each| each.is_met = true).is_some()
    }

    /// An error for each malformed or unmet expectation, and each diagnostic that met none.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        for Expectation { kind, text, span, .. } in
            self.by_line.into_values().flatten().filter(|each| !each.is_met)
        {
            self.complaints.push(
                Diagnostic::error(format!("expected {kind} \"{text}\" was not produced")).at(span),
            );
        }
        self.complaints.sort_by_key(|complaint| complaint.span);
        self.complaints
    }
}

/// The comment on a line. An unclosed string does not hide it, since a test may be about just that.
fn comment_of(text: &str, line: Range<usize>) -> Option<Range<usize>> {
    let code = &text[line.clone()];
    let ends_in_string =
        |text: &str| text.replace("\\\\", "").replace("\\\"", "").matches('"').count() % 2 == 1;
    let mut slashes = code.match_indices("//").take(100).map(|(at, _)| at);
    let start = slashes
        .find(|&at| !ends_in_string(&code[..at]))
        .or_else(|| code.find("// expected-").filter(|_| ends_in_string(code)))?;
    (!DIRECTIVE.is_match(&code[start..])).then_some(line.start + start..line.end)
}

fn read_comment(
    text: &str,
    comment: Range<usize>,
) -> Result<Vec<(Target, Expectation)>, Diagnostic> {
    let (line, mut at, mut found) = (&text[..comment.end], comment.start, Vec::new());
    while let Some(candidate) = CANDIDATE.captures_at(line, at) {
        let whole = candidate.get_match();
        at = whole.end();
        let error = |message: String| {
            Diagnostic::error(message)
                .at(Span::new(whole.start()..whole.start() + whole.as_str().trim_end().len()))
        };
        let starts_comment =
            line[comment.start..whole.start()].trim_start_matches('/').trim().is_empty();
        let Some(kind) = intended_kind(&candidate, starts_comment).map_err(error)? else {
            continue;
        };
        let target =
            target(candidate.name("line").map_or("", |line| line.as_str())).map_err(error)?;
        // The text runs to the last `}}` before any next expectation.
        let limit = line[at..].find("}} expected-").map_or(line.len(), |next| at + next + 2);
        let open = candidate.name("open").filter(|open| open.as_str().starts_with("{{"));
        let inside = open.and_then(|open| line[open.start() + 2..limit].rsplit_once("}}"));
        let (inside, _) = inside.ok_or_else(|| {
            error(format!("`expected-{kind}` needs part of the message, in `{{{{...}}}}`"))
        })?;
        let pattern = candidate.name("re").map(|_| pattern(inside)).transpose().map_err(error)?;
        found.push((
            target,
            Expectation {
                kind,
                text: inside.to_owned(),
                pattern,
                span: Span::new(whole.start()..limit),
                is_met: false,
            },
        ));
        at = limit;
    }
    Ok(found)
}

/// `None` for prose, and an error for a misspelt expectation.
fn intended_kind(
    candidate: &Captures<'_>,
    starts_comment: bool,
) -> Result<Option<&'static str>, String> {
    let words = &candidate["words"];
    let distance =
        |kind: &&str| strsim::osa_distance(&words.to_lowercase(), &format!("expected-{kind}"));
    let has_syntax = candidate.name("line").is_some() || candidate.name("open").is_some();
    match KINDS
        .into_iter()
        .min_by_key(distance)
        .filter(|kind| distance(kind) <= 3 || has_syntax && words.starts_with("expected-"))
    {
        Some(kind) if words == format!("expected-{kind}") => {
            Ok((has_syntax || starts_comment).then_some(kind))
        }
        Some(kind) if has_syntax => {
            Err(format!("`{words}` checks nothing; did you mean `expected-{kind}`?"))
        }
        _ => Ok(None),
    }
}

fn target(designator: &str) -> Result<Target, String> {
    Ok(match designator {
        "" => Target::Offset(0),
        "@above" => Target::Above,
        "@below" => Target::Below,
        "@unknown" => Target::Unknown,
        _ => match designator[1..].parse() {
            Ok(offset) if designator[1..].starts_with(['+', '-']) => Target::Offset(offset),
            _ => {
                return Err(format!(
                    "`{designator}` names no line; write `@+1`, `@-1`, `@below` or `@above`"
                ));
            }
        },
    })
}

/// Plain text, with regular expressions in `{{...}}`.
fn pattern(text: &str) -> Result<Regex, String> {
    let (mut pattern, mut rest) = (String::new(), text);
    while let Some((plain, tail)) = rest.split_once("{{") {
        let (regex, tail) =
            tail.split_once("}}").ok_or("a `{{` in this expectation is never closed")?;
        pattern += &format!("{}(?:{regex})", regex::escape(plain));
        rest = tail;
    }
    Regex::new(&(pattern + &regex::escape(rest)))
        .map_err(|_| "this expectation holds an invalid regular expression".to_owned())
}
