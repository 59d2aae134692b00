//! Keeps many patterns that search the same part of the input from taking quadratic time.
//!
//! A thousand `-DAG` or `-NOT` lines would each read it from the top. One pass finds where the
//! text of each first occurs, and no match can start on an earlier line.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use rustc_hash::FxHashMap;

use super::directive::Directive;

/// With fewer patterns or bytes than these, the pass costs more than it saves.
const FEWEST_PATTERNS: usize = 32;
const FEWEST_BYTES: usize = 1024;

/// A position that rules nothing out.
pub(super) const ANYWHERE: usize = 0;

/// Where the longest fixed text of each pattern first occurs; the range's end if it never does.
#[derive(Default)]
pub(super) struct Prefilter<'a>(FxHashMap<&'a str, usize>);

impl<'a> Prefilter<'a> {
    pub fn new(
        directives: impl ExactSizeIterator<Item = &'a Directive<'a>>,
        text: &[u8],
        within: Range<usize>,
    ) -> Self {
        if directives.len() < FEWEST_PATTERNS || within.len() < FEWEST_BYTES {
            return Self::default();
        }
        let mut needles: Vec<&str> = directives.filter_map(|d| d.pattern.longest_text()).collect();
        needles.sort_unstable();
        needles.dedup();
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        let Ok(automaton) = AhoCorasick::builder().kind(kind).build(&needles) else {
            return Self::default();
        };
        let mut firsts = vec![within.end; needles.len()];
        for found in automaton.find_overlapping_iter(&text[within.clone()]) {
            let first = &mut firsts[found.pattern()];
            *first = (*first).min(within.start + found.start());
        }
        Self(needles.into_iter().zip(firsts).collect())
    }

    /// A position before which some text of the directive's pattern does not occur.
    pub fn earliest(&self, directive: &Directive) -> usize {
        directive
            .pattern
            .longest_text()
            .and_then(|text| self.0.get(text))
            .map_or(ANYWHERE, |&at| at)
    }
}
