//! `--verify-diagnostics`: matches diagnostics with comments like `// expected-error {{text}}`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::expectation::{Expectation, ExpectationReader, Target};
use crate::base::{Diagnostic, Source, Span};

/// What one part of a file expects, and how it has fared so far.
#[derive(Default)]
pub(crate) struct Expectations {
    /// By line, counted from 0. `None` is for diagnostics with no location.
    by_line: BTreeMap<Option<usize>, Vec<Expectation>>,
    complaints: Vec<Diagnostic>,
}

impl Expectations {
    pub fn new(reader: &ExpectationReader, part: &Range<usize>) -> Self {
        let mut expectations = Self::default();
        let mut found = Vec::new();
        for (line, in_comment) in reader.comments(part.clone()) {
            match in_comment {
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

    /// The line of each expectation that names a line, and the line that it names.
    pub fn targets(&self, source: &Source) -> impl Iterator<Item = [usize; 2]> {
        let located = self.by_line.iter().filter_map(|(&line, all)| Some((line?, all)));
        located.flat_map(move |(line, all)| {
            all.iter().map(move |each| [source.line_index(each.span.range().start), line])
        })
    }

    /// Whether some expectation is for this diagnostic.
    pub fn expects(&mut self, source: &Source, diagnostic: &Diagnostic) -> bool {
        self.meet(source, &diagnostic.severity.to_string(), diagnostic.span, &diagnostic.message)
    }

    /// What is wrong so far; at first, the expectations that are malformed.
    pub fn complaints(&self) -> &[Diagnostic] {
        &self.complaints
    }

    pub fn expects_remarks(&self) -> bool {
        self.by_line.values().flatten().any(|expectation| expectation.kind == "remark")
    }

    pub fn expects_warnings(&self) -> bool {
        self.by_line.values().flatten().any(|expectation| expectation.kind == "warning")
    }

    /// A note may be expected, but need not be: a test should not break when a message gains one.
    pub fn record(&mut self, source: &Source, mut diagnostic: Diagnostic) {
        // No comment of this text is beside what is in a file of rules.
        diagnostic.span.take_if(|_| !std::ptr::eq(diagnostic.origin.or(source), source));
        for note in diagnostic.notes.iter().filter(|it| std::ptr::eq(it.origin.or(source), source))
        {
            self.meet(source, "note", note.span, &note.message);
        }
        if !self.expects(source, &diagnostic) {
            let message = format!("unexpected {diagnostic}");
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
