//! A document's text, and the protocol's positions in it, whose columns count UTF-16 units.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gen_lsp_types::{self as lsp, Position, TextDocumentContentChangeEvent as Change, TextEdit};

use crate::base::Source;

pub(super) struct Text {
    pub source: Arc<Source>,
    /// For each character that is not ASCII: where it ends, and how many more bytes than units the
    /// text has up to there.
    surplus: OnceLock<Vec<(usize, usize)>>,
}

impl Text {
    pub fn new(text: String) -> Self {
        Self { source: Arc::new(Source::new("", text)), surplus: OnceLock::new() }
    }

    pub fn as_str(&self) -> &str {
        self.source.text()
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.source.line_index(offset)
    }

    /// The line that holds an offset, without its line break.
    pub fn line_around(&self, offset: usize) -> Range<usize> {
        self.source.line_range(self.line_of(offset))
    }

    /// A position past the end of its line or of the text means that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        if line as usize > self.line_of(self.as_str().len()) {
            return self.as_str().len();
        }
        let (line, mut units) = (self.source.line_range(line as usize), 0);
        let past = self.as_str()[line.clone()].char_indices().find(|(_, each)| {
            units += each.len_utf16();
            units > character as usize
        });
        past.map_or(line.end, |(at, _)| line.start + at)
    }

    pub fn offsets(&self, range: lsp::Range) -> Range<usize> {
        let [start, end] = [range.start, range.end].map(|position| self.offset(position));
        start.min(end)..start.max(end)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_of(offset);
        let start = self.source.line_range(line).start;
        let character = self.units_before(offset).saturating_sub(self.units_before(start));
        Position { line: line as u32, character: character as u32 }
    }

    pub fn range(&self, range: Range<usize>) -> lsp::Range {
        lsp::Range { start: self.position(range.start), end: self.position(range.end) }
    }

    pub fn edit(&self, range: Range<usize>, new_text: impl Into<String>) -> TextEdit {
        TextEdit { range: self.range(range), new_text: new_text.into() }
    }

    fn units_before(&self, offset: usize) -> usize {
        let surplus = self.surplus.get_or_init(|| {
            let mut total = 0;
            let wide = self.as_str().char_indices().filter(|(_, each)| !each.is_ascii());
            let entries = wide.map(|(at, each)| {
                total += each.len_utf8() - each.len_utf16();
                (at + each.len_utf8(), total)
            });
            entries.collect()
        });
        let before = &surplus[..surplus.partition_point(|&(end, _)| end <= offset)];
        offset - before.last().map_or(0, |&(_, total)| total)
    }

    /// The text after each change in turn.
    pub fn changed(&self, changes: Vec<Change>) -> Self {
        let (mut text, mut recent) = (self.as_str().to_owned(), None);
        // An editor lists the changes of one edit from the last to the first, so the lines are
        // seldom counted again: nothing has moved before this position.
        let mut unmoved = (u32::MAX, u32::MAX);
        for change in changes {
            match change {
                Change::TextDocumentContentChangePartial(change) => {
                    let [start, end] = [change.range.start, change.range.end];
                    let [start, end] = [start, end].map(|at| (at.line, at.character));
                    if start.max(end) > unmoved {
                        recent = Some(Self::new(text.clone()));
                    }
                    let counted = recent.as_ref().unwrap_or(self);
                    let range = counted.offsets(change.range);
                    let Position { line, character } = counted.position(range.start);
                    text.replace_range(range, &change.text);
                    unmoved = (line, character);
                }
                Change::TextDocumentContentChangeWholeDocument(change) => {
                    (text, unmoved) = (change.text, (0, 0));
                }
            }
        }
        Self::new(text)
    }
}
