//! A record of what each directive matched, for `-v` and `--dump-input`.

use std::ops::Range;

use super::directive::Directive;
use super::input::CheckedText;
use super::keyword::{Kind, SUFFIXES};
use crate::base::{Diagnostic, Note, Severity, Span};

/// How much is recorded. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verbosity {
    Nothing,
    Errors,
    Matches,
    /// Also the `-NOT` patterns that are absent, and the matches that a `-DAG` passes over.
    Searches,
}

/// What a range of the input was to a directive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Matched,
    /// A `-NOT` pattern is not in the range.
    Absent,
    /// A match that overlaps that of an earlier `-DAG`.
    Discarded,
    /// A pattern is not in the range, and should be.
    Missing,
    /// A match that must not be there.
    Wrong,
    /// What a missing pattern may have been meant to match.
    Nearest,
}

impl Mark {
    pub(super) fn verbosity(self) -> Verbosity {
        match self {
            Self::Missing | Self::Wrong | Self::Nearest => Verbosity::Errors,
            Self::Matched => Verbosity::Matches,
            Self::Absent | Self::Discarded => Verbosity::Searches,
        }
    }
}

pub(super) struct Event {
    /// The directive's kind and line, as FileCheck gives them: `next:12`.
    pub label: String,
    pub mark: Mark,
    pub range: Range<usize>,
    pub note: String,
    keyword: String,
    span: Option<Span>,
}

pub(crate) struct Trace {
    verbosity: Verbosity,
    pub(super) events: Vec<Event>,
}

impl Trace {
    pub(super) fn new(verbosity: Verbosity) -> Self {
        Self { verbosity, events: Vec::new() }
    }

    pub(super) fn wants(&self, mark: Mark) -> bool {
        mark.verbosity() <= self.verbosity
    }

    pub(super) fn record(
        &mut self,
        directive: &Directive,
        mark: Mark,
        range: &Range<usize>,
        note: &str,
    ) {
        if self.wants(mark) {
            let (keyword, span) = (directive.keyword.to_owned(), directive.span);
            let (label, range, note) = (label(directive), range.clone(), note.to_owned());
            self.events.push(Event { label, mark, range, note, keyword, span });
        }
    }

    /// For each event that is no error, a remark on the check file and a note on the input.
    pub(super) fn remarks(&self, input: &CheckedText) -> impl Iterator<Item = (Diagnostic, Note)> {
        self.events.iter().filter_map(|event| {
            let (what, place) = match event.mark {
                Mark::Matched => ("found in the input", "it matches here"),
                Mark::Absent => ("not in the input", "the search starts here"),
                Mark::Discarded => ("a match overlaps that of an earlier directive", "it is here"),
                Mark::Missing | Mark::Wrong | Mark::Nearest => return None,
            };
            let values = match event.mark {
                Mark::Matched if !event.note.is_empty() => format!("; {}", event.note),
                _ => String::new(),
            };
            let remark = Diagnostic::new(Severity::Remark, format!("{}: {what}", event.keyword));
            let span = Some(input.span(event.range.clone()));
            Some((remark.at(event.span), Note::new(span, format!("{place}{values}"))))
        })
    }
}

fn label(directive: &Directive) -> String {
    let kind = match SUFFIXES.iter().find(|(_, kind)| *kind == directive.kind) {
        Some((suffix, _)) => suffix,
        None if directive.kind == Kind::Times(1) => "check",
        None => "count",
    };
    let origin = if directive.span.is_some() { "" } else { "imp" };
    format!("{}:{origin}{}", kind.to_ascii_lowercase(), directive.number)
}
