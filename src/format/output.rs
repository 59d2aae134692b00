//! Writes lines, and lines up the comments that end neighbouring ones.

use std::ops::Range;

use super::literals::respaced;
use super::{INDENT, WIDTH};
use crate::base::{EditedText, Source};
use crate::text::Lexeme;

enum Segment {
    Old(Range<usize>),
    New(String),
    Spaces(usize),
    /// The spaces before a trailing comment, after code that ends in this column.
    Alignment(usize),
    LineBreak,
}

pub(super) struct Output<'s> {
    source: &'s Source,
    text: EditedText<'s>,
    /// The current line, and the lines just above it that end in a comment.
    pending: Vec<Segment>,
    column: usize,
    indent: usize,
    ends_in_comment: bool,
}

impl<'s> Output<'s> {
    pub fn new(source: &'s Source) -> Self {
        let (text, pending) = (EditedText::of(source), Vec::new());
        Self { source, text, pending, column: 0, indent: 0, ends_in_comment: false }
    }

    pub fn column(&self) -> usize {
        self.column
    }

    /// That of the current line.
    pub fn indent(&self) -> usize {
        self.indent
    }

    /// Copies whole lines as they are.
    pub fn verbatim(&mut self, lines: Range<usize>) {
        self.flush();
        self.text.copy(lines);
    }

    pub fn pad(&mut self, spaces: usize) {
        if self.column == 0 {
            self.indent = spaces;
        }
        self.column += spaces;
        self.pending.push(Segment::Spaces(spaces));
    }

    pub fn line_breaks(&mut self, count: usize) {
        for _ in 0..count {
            self.pending.push(Segment::LineBreak);
            if !std::mem::take(&mut self.ends_in_comment) {
                self.flush();
            }
            (self.column, self.indent) = (0, 0);
        }
    }

    pub fn token(&mut self, lexeme: Lexeme) {
        let text = lexeme.text(self.source.text());
        if let Some(spaced) = respaced(lexeme.token, text) {
            self.column += spaced.len();
            self.pending.push(Segment::New(spaced));
        } else if text.contains(['\n', '\r']) {
            self.rows(lexeme.range());
        } else {
            self.copy(lexeme.range());
        }
    }

    /// `indent` is for one that has a line to itself.
    pub fn comment(&mut self, mut range: Range<usize>, indent: usize) {
        // After a directive's colon, a checker may heed blanks.
        let text = &self.source.text()[range.clone()];
        if !text.contains(':') {
            range.end = range.start + text.trim_end_matches([' ', '\t']).len();
        }
        if self.column == 0 {
            self.pad(indent);
        } else {
            self.pending.push(Segment::Alignment(self.column));
            self.ends_in_comment = true;
        }
        self.copy(range);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.flush();
        self.text.into_bytes()
    }

    fn copy(&mut self, range: Range<usize>) {
        self.column += self.source.text()[range.clone()].chars().count();
        self.pending.push(Segment::Old(range));
    }

    /// A token of several lines keeps its shape. Rows that line up under it move as it does, and
    /// other rows as its line does.
    fn rows(&mut self, token: Range<usize>) {
        let source = self.source;
        let columns = |range: Range<usize>| -> usize {
            source.text()[range].chars().map(|c| if c == '\t' { INDENT } else { 1 }).sum()
        };
        // The width of a line's indentation, and the rest of it.
        let split = |line: usize| {
            let Range { start, end } = source.line_range(line);
            let rest = end - source.text()[start..end].trim_start_matches([' ', '\t']).len();
            (columns(start..rest), rest..end.min(token.end))
        };
        let [first, last] = [token.start, token.end].map(|at| source.line_index(at));
        let rows = || (first + 1..=last).map(split);
        let old_column = columns(source.line_range(first).start..token.start);
        let (old, new) = match rows().all(|(indent, rest)| rest.is_empty() || indent >= old_column)
        {
            true => (old_column, self.column),
            false => (split(first).0, self.indent),
        };
        self.copy(token.start..source.line_range(first).end);
        for (indent, rest) in rows() {
            self.line_breaks(1);
            if !rest.is_empty() {
                self.pad((indent + new).saturating_sub(old));
                self.copy(rest);
            }
        }
    }

    fn flush(&mut self) {
        // One line that is too long does not push the others' comments away.
        let code_ends = self.pending.iter().filter_map(|segment| match segment {
            Segment::Alignment(column) if *column <= WIDTH => Some(*column),
            _ => None,
        });
        let longest = code_ends.max().unwrap_or(0);
        for segment in self.pending.drain(..) {
            match segment {
                Segment::Old(range) => self.text.copy(range),
                Segment::New(text) => self.text.push(&text),
                Segment::Spaces(count) => self.text.push(&" ".repeat(count)),
                Segment::Alignment(column) => {
                    self.text.push(&" ".repeat(longest.saturating_sub(column) + 1))
                }
                Segment::LineBreak => self.text.push("\n"),
            }
        }
    }
}
