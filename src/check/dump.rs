//! `--dump-input`: the input with each directive's matches marked under its lines, in FileCheck's
//! notation.

use std::ops::Range;

use super::trace::{Event, Mark, Trace, Verbosity};

/// What `--dump-input=help` prints.
pub(crate) const DUMP_LEGEND: &str = "\
A dump shows the input as patterns see it, with marks under its lines.

  12:      input line 12
  next:7   the CHECK-NEXT on line 7 of the check file; imp2 is the second --implicit-check-not
  ^~~      a match (with -v)
  !~~      a match that is an error, or one that a CHECK-DAG passed over (with -vv)
  X~~      a range without a match: an error, or a CHECK-NOT that holds (with -vv)
  ?        what a pattern may have been meant to match
  ...      lines left out; see --dump-input-filter and --dump-input-context

FILECHECK_OPTS gives these flags to every test: FILECHECK_OPTS='--dump-input-filter=all -vv'
";

/// The lines to show. Of several filters, the first in this order wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DumpFilter {
    All,
    Annotated,
    AnnotationStarts,
    ErrorStarts,
}

/// A line of a dump, with its mark if it is an annotation.
pub(crate) type DumpLine = (Option<Mark>, String);

/// The part of an event that is on one line.
struct Annotation<'a> {
    event: &'a Event,
    /// Bytes of the line, where its line break counts as one.
    bytes: Range<usize>,
    is_start: bool,
}

struct Line<'a> {
    start: usize,
    text: &'a [u8],
    annotations: Vec<Annotation<'a>>,
}

/// Shows the lines that `filter` picks, with `context` more on each side.
pub(super) fn dump(
    text: &[u8],
    trace: &Trace,
    filter: DumpFilter,
    context: usize,
) -> Vec<DumpLine> {
    let lines = annotated_lines(text, &trace.events);
    let picked: Vec<usize> = (0..lines.len()).filter(|&at| lines[at].passes(filter)).collect();
    let is_shown = |at: usize| {
        let first = picked.partition_point(|&pick| pick < at.saturating_sub(context));
        picked.get(first).is_some_and(|&pick| pick <= at.saturating_add(context))
    };
    let labels = trace.events.iter().map(|event| event.label.len());
    let width = labels.fold(lines.len().to_string().len(), usize::max) + 2;

    let mut dump = vec![(None, "Input was:".to_owned()), (None, "<<<<<<".to_owned())];
    for (at, line) in lines.iter().enumerate() {
        if is_shown(at) {
            let text = String::from_utf8_lossy(line.text);
            dump.push((None, format!("{:>width$}: {text}", at + 1)));
            dump.extend(line.annotations.iter().map(|annotation| {
                let Event { label, mark, .. } = annotation.event;
                (Some(*mark), format!("{label:width$}  {}", annotation.draw(line.text)))
            }));
        } else if at == 0 || is_shown(at - 1) {
            dump.push((None, format!("{:>width$}", "...")));
        }
    }
    dump.push((None, ">>>>>>".to_owned()));
    dump
}

fn annotated_lines<'a>(text: &'a [u8], events: &'a [Event]) -> Vec<Line<'a>> {
    let mut next = 0;
    let line = |text: &'a [u8]| {
        let start = next;
        next += text.len() + 1;
        Line { start, text, annotations: Vec::new() }
    };
    let mut lines: Vec<Line> = text.split(|&byte| byte == b'\n').map(line).collect();
    for event in events {
        let Range { start, end } = event.range;
        let first = lines.partition_point(|line| line.start <= start) - 1;
        // An empty range still gets one mark.
        let end = end.max(start + 1);
        for line in lines[first..].iter_mut().take_while(|line| line.start < end) {
            let bytes =
                start.saturating_sub(line.start)..(end - line.start).min(line.text.len() + 1);
            line.annotations.push(Annotation { event, bytes, is_start: line.start <= start });
        }
    }
    lines.pop_if(|last| last.text.is_empty() && last.annotations.is_empty());
    lines
}

impl Line<'_> {
    fn passes(&self, filter: DumpFilter) -> bool {
        let mut starts = self.annotations.iter().filter(|annotation| annotation.is_start);
        match filter {
            DumpFilter::All => true,
            DumpFilter::Annotated => !self.annotations.is_empty(),
            DumpFilter::AnnotationStarts => starts.next().is_some(),
            DumpFilter::ErrorStarts => {
                starts.any(|start| start.event.mark.verbosity() == Verbosity::Errors)
            }
        }
    }
}

impl Annotation<'_> {
    fn draw(&self, line: &[u8]) -> String {
        let column = |at: usize| match line.get(..at) {
            Some(before) => String::from_utf8_lossy(before).chars().count(),
            None => String::from_utf8_lossy(line).chars().count() + 1,
        };
        let lead = match self.event.mark {
            _ if !self.is_start => '~',
            Mark::Matched => '^',
            Mark::Discarded | Mark::Wrong => '!',
            Mark::Absent | Mark::Missing => 'X',
            Mark::Nearest => '?',
        };
        let (start, end) = (column(self.bytes.start), column(self.bytes.end));
        let tail = "~".repeat(end.saturating_sub(start + 1));
        let marks = format!("{}{lead}{tail}", " ".repeat(start));
        match self.event.note.as_str() {
            note if self.is_start && !note.is_empty() => format!("{marks}  {note}"),
            _ => marks,
        }
    }
}
