//! A named text, and byte ranges in it.

use std::ops::Range;
use std::sync::OnceLock;

use super::Diagnostic;

/// Stands for each byte that is not UTF-8. It is one byte long, so offsets stay those of the
/// file. A comment may hold it; anywhere else the lexer rejects it.
pub(crate) const NOT_UTF8: char = '\x1a';

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// The byte offsets that the span covers.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The text of one input, with the name that diagnostics call it by.
#[derive(Debug, Default)]
pub struct Source {
    name: String,
    text: String,
    /// Built for the first diagnostic: a clean run never pays for it.
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// Offsets are 32 bits wide.
    pub(crate) const MAX_BYTES: u64 = u32::MAX as u64;

    /// Wraps a text.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), line_starts: OnceLock::new() }
    }

    /// Decodes a file's bytes. Stray bytes, as in a Latin-1 comment, become [`NOT_UTF8`].
    pub(crate) fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        if let Some(encoding) = wide_encoding(&bytes) {
            return Err(Diagnostic::error(format!("{name}:1:1: this file is {encoding} text"))
                .with_help(format!(
                    "save it as UTF-8, or convert it: iconv -f {encoding} -t UTF-8"
                )));
        }
        let text = String::from_utf8(bytes).unwrap_or_else(|error| {
            let mut text = String::with_capacity(error.as_bytes().len());
            for chunk in error.as_bytes().utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|_| NOT_UTF8));
            }
            text
        });
        Ok(Self::new(name, text))
    }

    pub(crate) fn too_large(name: &str) -> Diagnostic {
        Diagnostic::error(format!("{name}:1:1: the text is too large: the limit is 4 GiB"))
            .with_help("keep large constants in a file: `constant file<\"weights.bin\", 0>`")
    }

    /// The name that diagnostics show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line and the column of a byte offset, both counted from 1. Columns count characters.
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let line = self.line_index(offset);
        let start = self.line_range(line).start.min(offset);
        let before = self.text.get(start..offset).unwrap_or_default();
        (line + 1, before.trim_start_matches('\u{feff}').chars().count() + 1)
    }

    /// The line that holds a byte offset, counted from 0.
    pub(crate) fn line_index(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start as usize <= offset) - 1
    }

    /// The bytes of a line, without its line break.
    pub(crate) fn line_range(&self, line: usize) -> Range<usize> {
        let starts = self.line_starts();
        let start = starts[line] as usize;
        let end = starts.get(line + 1).map_or(self.text.len(), |&next| next as usize);
        start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len()
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let breaks = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n'));
            std::iter::once(0).chain(breaks.map(|at| at as u32 + 1)).collect()
        })
    }
}

/// Recognises wide text by its byte-order mark, or by the zeros between ASCII characters.
fn wide_encoding(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("UTF-16"),
        [1..=255, 0, 1..=255, 0, ..] => Some("UTF-16LE"),
        [0, 1..=255, 0, 1..=255, ..] => Some("UTF-16BE"),
        _ => None,
    }
}
