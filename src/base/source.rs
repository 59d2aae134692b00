//! A named text, and byte ranges in it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8};

use super::Diagnostic;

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
    /// What the file's byte-order mark said, if it had one.
    pub(super) marked_encoding: Option<&'static Encoding>,
    /// The file's bytes that are not UTF-8, by the offset of the U+FFFD that stands for them.
    undecodable: Vec<(u32, [Option<u8>; 3])>,
    /// Built for the first diagnostic: a clean run never pays for it.
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// Offsets are 32 bits wide.
    pub(crate) const MAX_BYTES: u64 = u32::MAX as u64;

    /// Wraps a text.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), ..Self::default() }
    }

    /// Decodes a file, which is UTF-8 unless its byte-order mark says UTF-16.
    pub(crate) fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        let (text, encoding, is_lossy) = UTF_8.decode(&bytes);
        // The rest notes what decoding dropped, so that a `EditedText` can put it back.
        let mark = Encoding::for_bom(&bytes);
        let undecodable = match is_lossy && encoding == UTF_8 {
            true => undecodable(&bytes[mark.map_or(0, |(_, length)| length)..]),
            false => Vec::new(),
        };
        let text = match text {
            // A copy would double the memory that a large file takes.
            Cow::Borrowed(_) if mark.is_none() => String::from_utf8(bytes).expect("it is UTF-8"),
            text => text.into_owned(),
        };
        let marked_encoding = mark.map(|(encoding, _)| encoding);
        Self { marked_encoding, undecodable, ..Self::new(name, text) }
    }

    /// The text's byte at an offset, but with undecodable bytes as the file had them. They may be
    /// fewer than the three of their U+FFFD.
    pub(crate) fn saved_byte(&self, offset: usize) -> Option<u8> {
        let index = self.undecodable.partition_point(|&(start, _)| start as usize + 3 <= offset);
        match self.undecodable.get(index) {
            Some(&(start, bytes)) if start as usize <= offset => bytes[offset - start as usize],
            _ => Some(self.text.as_bytes()[offset]),
        }
    }

    /// The offset of the first U+FFFD in a range that stands for undecodable bytes.
    pub(crate) fn first_undecodable(&self, range: Range<usize>) -> Option<usize> {
        let index = self.undecodable.partition_point(|&(start, _)| (start as usize) < range.start);
        Some(self.undecodable.get(index)?.0 as usize).filter(|&start| start < range.end)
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
        (line + 1, before.chars().count() + 1)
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

fn undecodable(bytes: &[u8]) -> Vec<(u32, [Option<u8>; 3])> {
    let mut end = 0;
    let chunks = bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty());
    let entries = chunks.map(|chunk| {
        end += chunk.valid().len() + 3;
        ((end - 3) as u32, [0, 1, 2].map(|index| chunk.invalid().get(index).copied()))
    });
    entries.collect()
}
