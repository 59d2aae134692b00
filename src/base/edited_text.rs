//! A new version of a text file, saved as the old one was.

use std::ops::Range;

use encoding_rs::{UTF_16BE, UTF_16LE};

use super::Source;

/// Built from new text and from parts of the old. It keeps the old file's encoding, its line
/// breaks, and any bytes in those parts that are not UTF-8.
pub(crate) struct EditedText<'s> {
    source: &'s Source,
    line_break: &'static str,
    bytes: Vec<u8>,
}

impl<'s> EditedText<'s> {
    pub fn of(source: &'s Source) -> Self {
        let is_crlf = source.text().split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
        Self { source, line_break: if is_crlf { "\r\n" } else { "\n" }, bytes: Vec::new() }
    }

    /// Appends new text, whose line breaks are `\n`.
    pub fn push(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            self.bytes.extend(if index > 0 { self.line_break } else { "" }.as_bytes());
            self.bytes.extend(line.as_bytes());
        }
    }

    /// Appends a part of the old text.
    pub fn copy(&mut self, range: Range<usize>) {
        self.bytes.extend(range.filter_map(|at| self.source.saved_byte(at)));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let to_bytes = match self.source.marked_encoding {
            None => return self.bytes,
            Some(encoding) if encoding == UTF_16LE => u16::to_le_bytes,
            Some(encoding) if encoding == UTF_16BE => u16::to_be_bytes,
            Some(_) => return ["\u{feff}".as_bytes(), &self.bytes].concat(),
        };
        let text = String::from_utf8_lossy(&self.bytes);
        [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(to_bytes).collect()
    }
}
