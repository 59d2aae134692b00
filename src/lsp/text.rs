//! A document's text, and the protocol's positions in it, whose columns count UTF-16 units.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gen_lsp_types::{self as lsp, Position, TextDocumentContentChangeEvent as Change, TextEdit};
use ropey::Rope;

use crate::base::Source;

pub(super) struct Text {
    pub source: Arc<Source>,
    /// The same text, for edits: one message may hold thousands.
    rope: Rope,
    /// For each character that is not ASCII: where it ends, and how many more bytes than units the
    /// text has up to there.
    surplus: OnceLock<Vec<(usize, usize)>>,
}

impl Text {
    pub fn new(text: String) -> Self {
        Self::from_rope(text.into())
    }

    fn from_rope(rope: Rope) -> Self {
        Self { source: Arc::new(Source::new("", &rope)), rope, surplus: OnceLock::new() }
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

    pub fn offset(&self, position: Position) -> usize {
        self.rope.char_to_byte(char_index(&self.rope, position))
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
            let text = if self.as_str().is_ascii() { "" } else { self.as_str() };
            let wide = text.char_indices().filter(|(_, each)| !each.is_ascii());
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
        let mut rope = self.rope.clone();
        for change in changes {
            match change {
                Change::TextDocumentContentChangePartial(change) => {
                    let [a, b] =
                        [change.range.start, change.range.end].map(|at| char_index(&rope, at));
                    rope.remove(a.min(b)..a.max(b));
                    rope.insert(a.min(b), &change.text);
                }
                Change::TextDocumentContentChangeWholeDocument(change) => rope = change.text.into(),
            }
        }
        Self::from_rope(rope)
    }
}

/// A position past the end of its line or of the text means that end.
fn char_index(rope: &Rope, Position { line, character }: Position) -> usize {
    let Some(text) = rope.get_line(line as usize) else { return rope.len_chars() };
    let line_break = text.chars_at(text.len_chars()).reversed().take_while(|c| "\r\n".contains(*c));
    let units = (character as usize).min(text.len_utf16_cu() - line_break.count());
    rope.line_to_char(line as usize) + text.utf16_cu_to_char(units)
}
