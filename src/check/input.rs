//! The text under test in the form that patterns see: CRLF as LF, runs of blanks as one space, and
//! under `--ignore-case`, ASCII letters in lower case.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use crate::base::{Source, Span};

/// The distance between the positions whose offsets in the source are remembered.
const CHECKPOINT_BYTES: usize = 256;

/// Which differences between two texts count.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub keeps_blanks: bool,
    pub folds_case: bool,
}

impl Form {
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        let mut text = self.squeeze(text);
        if self.folds_case {
            text.to_mut().make_ascii_lowercase();
        }
        text
    }

    /// Replaces each run of spaces and tabs with one space, unless blanks are kept.
    pub fn squeeze(self, text: &str) -> Cow<'_, str> {
        if self.keeps_blanks || !text.contains('\t') && !text.contains("  ") {
            return text.into();
        }
        let mut squeezed: Vec<char> = text.replace('\t', " ").chars().collect();
        squeezed.dedup_by(|next, previous| (*previous, *next) == (' ', ' '));
        Cow::Owned(squeezed.into_iter().collect())
    }

    pub fn fold(self, mut text: Vec<u8>) -> Vec<u8> {
        if self.folds_case {
            text.make_ascii_lowercase();
        }
        text
    }
}

pub(super) struct CheckedText<'a> {
    pub source: &'a Source,
    pub text: Vec<u8>,
    pub form: Form,
    /// Built for the first diagnostic.
    checkpoints: OnceCell<Vec<usize>>,
}

impl<'a> CheckedText<'a> {
    pub fn new(source: &'a Source, form: Form) -> Self {
        let mut checked = Self { source, text: Vec::new(), form, checkpoints: OnceCell::new() };
        checked.text = form.fold(checked.in_own_case());
        checked
    }

    /// The text before its case is folded. Positions in the two are the same.
    pub fn in_own_case(&self) -> Vec<u8> {
        self.kept_from(0).map(|(_, byte)| byte).collect()
    }

    /// Where a range of the text is in the source.
    pub fn span(&self, range: Range<usize>) -> Span {
        let original = self.source.text();
        let checkpoints = self.checkpoints.get_or_init(|| {
            self.kept_from(0).step_by(CHECKPOINT_BYTES).map(|(offset, _)| offset).collect()
        });
        let offset = |at: usize| {
            let checkpoint = checkpoints.get(at / CHECKPOINT_BYTES).copied();
            let kept = self.kept_from(checkpoint.unwrap_or(original.len()));
            let mut offsets = kept.skip(at % CHECKPOINT_BYTES).map(|(offset, _)| offset);
            offsets.find(|&offset| original.is_char_boundary(offset)).unwrap_or(original.len())
        };
        Span::new(offset(range.start)..offset(range.end))
    }

    /// The line that holds a position, without its line break.
    pub fn line_around(&self, at: usize) -> Range<usize> {
        let start = memchr::memrchr(b'\n', &self.text[..at]).map_or(0, |before| before + 1);
        start..memchr::memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |after| at + after)
    }

    /// Each byte that is kept of the source from `start` on, with its offset there.
    fn kept_from(&self, start: usize) -> impl Iterator<Item = (usize, u8)> {
        let bytes = self.source.text().as_bytes();
        (start..).zip(&bytes[start..]).filter_map(move |(at, &byte)| match byte {
            b'\r' if bytes.get(at + 1) == Some(&b'\n') => None,
            b' ' | b'\t' if !self.form.keeps_blanks => {
                (at == 0 || !matches!(bytes[at - 1], b' ' | b'\t')).then_some((at, b' '))
            }
            0x80.. => Some((at, self.source.saved_byte(at)?)),
            _ => Some((at, byte)),
        })
    }
}
