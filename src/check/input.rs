//! The text under test in the form that patterns see: CRLF as LF, and runs of blanks as one space.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::{Source, Span};

pub(super) struct CheckedText<'a> {
    pub source: &'a Source,
    pub text: Vec<u8>,
    keeps_blanks: bool,
}

impl<'a> CheckedText<'a> {
    pub fn new(source: &'a Source, keeps_blanks: bool) -> Self {
        let text = canonical(source, keeps_blanks).map(|(_, byte)| byte).collect();
        Self { source, text, keeps_blanks }
    }

    /// Where a range of the canonical text is in the source. Linear, so only for diagnostics.
    pub fn span(&self, range: Range<usize>) -> Span {
        let original = self.source.text();
        let offset = |at| {
            let mut kept = canonical(self.source, self.keeps_blanks).skip(at);
            let boundary = kept.find(|&(offset, _)| original.is_char_boundary(offset));
            boundary.map_or(original.len(), |(offset, _)| offset)
        };
        Span::new(offset(range.start)..offset(range.end))
    }

    /// The line that holds a position, without its line break.
    pub fn line_around(&self, at: usize) -> Range<usize> {
        let start = memchr::memrchr(b'\n', &self.text[..at]).map_or(0, |before| before + 1);
        start..memchr::memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |after| at + after)
    }

    /// Puts another text in the same form.
    pub fn canonical<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.keeps_blanks { text.into() } else { squeeze_blanks(text) }
    }
}

/// Each byte of the canonical form, with the offset that it comes from.
fn canonical(source: &Source, keeps_blanks: bool) -> impl Iterator<Item = (usize, u8)> {
    let bytes = source.text().as_bytes();
    bytes.iter().enumerate().filter_map(move |(at, &byte)| match byte {
        b'\r' if bytes.get(at + 1) == Some(&b'\n') => None,
        b' ' | b'\t' if !keeps_blanks => {
            (at == 0 || !matches!(bytes[at - 1], b' ' | b'\t')).then_some((at, b' '))
        }
        0x80.. => Some((at, source.saved_byte(at)?)),
        _ => Some((at, byte)),
    })
}

/// Replaces each run of spaces and tabs with one space.
pub(super) fn squeeze_blanks(text: &str) -> Cow<'_, str> {
    if !text.contains('\t') && !text.contains("  ") {
        return text.into();
    }
    let mut squeezed: Vec<char> = text.replace('\t', " ").chars().collect();
    squeezed.dedup_by(|next, previous| (*previous, *next) == (' ', ' '));
    Cow::Owned(squeezed.into_iter().collect())
}
