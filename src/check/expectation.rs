//! Reads comments like `// expected-error {{text}}`, and tells a misspelt one from prose.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::typos::{has_suffix, pasted_in_keyword};
use super::{DEFAULT_PREFIX, Script, keyword};
use crate::base::{Diagnostic, Source, Span};
use crate::text::{Comment, comments};

const KINDS: [&str; 4] = ["error", "warning", "note", "remark"];

/// Anything like an expectation. What follows the words decides whether it was meant as one.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u)\b(?<words>[a-zA-Z]{5,10}[-_ ]{0,3}[a-zA-Z]{3,9})(?<re>-re)?\b",
        r"[ \t]*(?<line>@[-+\w]*)?",
        r"[ \t]*(?:(?<open>:?[ \t]*\{+)|(?<colon>:))?",
    );
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) struct Expectation {
    pub kind: &'static str,
    pub text: String,
    pub pattern: Option<Regex>,
    pub span: Span,
    pub is_met: bool,
}

/// Which line an expectation is for, relative to its own.
pub(super) enum Target {
    Offset(isize),
    /// The nearest line in that direction that holds no expectation.
    Above,
    Below,
    Unknown,
}

/// The expectations in one comment, or what is wrong with it.
type InComment = Result<Vec<(Target, Expectation)>, Diagnostic>;

/// Finds the expectations of a file.
pub(crate) struct ExpectationReader<'a> {
    source: &'a Source,
    /// The words that start a line for lit or for a checker, which may quote an expectation.
    labels: BTreeSet<String>,
}

impl<'a> ExpectationReader<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, labels: Script::parse(source.text()).unwrap_or_default().labels() }
    }

    /// Each comment in a part of the file, with its line, counted from 0.
    pub(super) fn comments(&self, part: Range<usize>) -> impl Iterator<Item = (usize, InComment)> {
        let (source, text) = (self.source, self.source.text());
        comments(text, part).into_iter().filter_map(move |Comment { range, .. }| {
            let line = source.line_index(range.start);
            let is_quoted = self.is_directive(&text[source.line_range(line)])
                || self.is_directive(&text[range.clone()]);
            (!is_quoted).then(|| (line, read_comment(text, range)))
        })
    }

    /// A tag such as `FIXME:` is no directive, so an expectation after it counts.
    fn is_directive(&self, text: &str) -> bool {
        let first = keyword::words(text).next();
        first.filter(|word| word.opens_comment() && word.colon().is_some()).is_some_and(|word| {
            word.text.starts_with(DEFAULT_PREFIX)
                || has_suffix(word.text)
                || self.labels.contains(word.text)
        })
    }
}

fn read_comment(text: &str, comment: Range<usize>) -> InComment {
    let (line, mut at, mut found) = (&text[..comment.end], comment.start, Vec::new());
    let find =
        |comment: &str| KINDS.iter().find_map(|kind| comment.find(&format!("expected-{kind}")));
    if let Some(error) = pasted_in_keyword(&text[comment.clone()], comment.start, find) {
        return Err(error);
    }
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
            // The second word may be the first of an expectation.
            at = whole.start() + 1;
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
    let plain = words.to_lowercase().replace('_', "-");
    let measure = |kind| (strsim::osa_distance(&plain, &format!("expected-{kind}")), kind);
    let Some((distance, kind)) = KINDS.into_iter().map(measure).min_by_key(|&(edits, _)| edits)
    else {
        return Ok(None);
    };
    let has_syntax = candidate.name("line").is_some() || candidate.name("open").is_some();
    if words == format!("expected-{kind}") {
        return Ok((has_syntax || starts_comment).then_some(kind));
    }
    let is_typo = if has_syntax {
        // Three edits would take in `unexpected error`.
        distance <= 2 || distance == 3 && plain.starts_with('e') || words.starts_with("expected-")
    } else {
        // With a space, as in `Expected error: none`, it is prose.
        let is_label = starts_comment && candidate.name("colon").is_some() && !words.contains(' ');
        is_label && distance <= 1
    };
    match is_typo {
        true => Err(format!("`{words}` checks nothing; did you mean `expected-{kind}`?")),
        false => Ok(None),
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
