//! Finds words that were meant as directives but are not, and so would check nothing.
//!
//! Two things must be left alone: the directives of the file's other RUN lines, and prose.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::keyword::{self, SUFFIXES, Word};
use super::{DEFAULT_PREFIX, Options, Script};
use crate::base::{Diagnostic, Lookalike, Source, Span};

/// Words that show a comment to be prose, since no pattern is likely to start with one.
const PROSE: &str = "a above all also alone an and are as be because below but by can cannot \
                     comes could directive directives does each every fails for from has have \
                     here how if in is it its line lines matches may means must needs of on only \
                     or passes pattern patterns prefix should so that the their there these they \
                     this to too was we were what when whether which while will with without would";

const HELP: &str = "as written it checks nothing; if it is prose, reword it or put `COM:` first";

pub(super) struct Typos<'a> {
    prefixes: &'a [String],
    comment_prefixes: &'a [String],
    checks: &'a Source,
    /// The prefixes that the file's RUN lines name. Most files never need them.
    declared: OnceCell<BTreeSet<String>>,
}

impl<'a> Typos<'a> {
    pub fn new(checks: &'a Source, options: &'a Options) -> Self {
        let Options { prefixes, comment_prefixes, .. } = options;
        Self { prefixes, comment_prefixes, checks, declared: OnceCell::new() }
    }

    /// The error for a word that FileCheck refuses too, wherever on a line it is: one with two
    /// suffixes, a bad count, or `_` for its dash.
    pub fn malformed(&self, word: Word) -> Option<Diagnostic> {
        let message = self.prefixes.iter().find_map(|prefix| {
            let suffix = word.text.strip_prefix(prefix)?.strip_prefix(['-', '_'])?;
            let is_keyword = keyword::kind_under(prefix, &format!("{prefix}-{suffix}")).is_some();
            let has_colon = word.colon().is_some();
            if is_keyword && !has_colon {
                let is_count = suffix.starts_with("COUNT-");
                return is_count.then(|| format!("`{}` has no colon after it", word.text));
            }
            let is_bad =
                suffix.starts_with("COUNT-") || has_colon && (is_keyword || is_combined(suffix));
            is_bad.then(|| bad_separators(prefix, word).or_else(|| bad_spelling(prefix, word)))?
        })?;
        (!self.is_other_directive(word)).then(|| Diagnostic::error(message).with_help(HELP))
    }

    /// The error for a line with no directive that would have one, but for a pasted character.
    pub fn pasted(&self, line: &str, offset: usize) -> Option<Diagnostic> {
        let is_label = |word: &Word| {
            let is_keyword = |prefix: &String| keyword::kind_under(prefix, word.text).is_some();
            word.colon().is_some()
                && (self.comment_prefixes.iter().any(|prefix| prefix == word.text)
                    || self.prefixes.iter().any(is_keyword))
        };
        pasted_in_keyword(line, offset, |plain| {
            let word = keyword::words(plain).find(is_label)?;
            let is_comment = self.comment_prefixes.iter().any(|prefix| prefix == word.text);
            (!is_comment).then_some(word.before.len())
        })
    }

    /// What is wrong with a word that is not a directive, if it was meant as one.
    pub fn in_word(&self, word: Word) -> Option<Diagnostic> {
        // Further along a line, only a right prefix with a wrong suffix is plainly meant as one.
        let is_plain = || {
            let has_prefix = |prefix: &String| {
                word.text.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(['-', '_']))
            };
            word.colon().is_some_and(|(_, pattern)| !is_prose(pattern))
                && word.before.ends_with(char::is_whitespace)
                && self.prefixes.iter().any(has_prefix)
        };
        if !word.opens_comment() && !is_plain() {
            return None;
        }
        let (stem, _) = keyword::split_suffix(word.text);
        let broken = self.prefixes.iter().find_map(|prefix| bad_separators(prefix, word));
        let message = if let Some(message) = broken.filter(|_| !self.is_other_directive(word)) {
            message
        } else if self.prefixes.iter().any(|prefix| prefix == stem || prefix == word.text) {
            bad_punctuation(word)?
        } else if word.colon().is_none() || self.is_other_directive(word) {
            return None;
        } else {
            self.prefixes.iter().find_map(|prefix| bad_spelling(prefix, word))?
        };
        Some(Diagnostic::error(message).with_help(HELP))
    }

    /// Whether a word starts a directive for another of the file's RUN lines.
    fn is_other_directive(&self, word: Word) -> bool {
        let read = || Script::parse(self.checks.text()).unwrap_or_default().prefixes();
        let is_declared = |name| self.declared.get_or_init(read).contains(name);
        word.colon().is_some()
            && (is_declared(word.text) || is_declared(keyword::split_suffix(word.text).0))
    }
}

/// For a keyword whose parts are right but are not joined by single dashes, as in `CHECK- NEXT:`.
fn bad_separators(prefix: &str, word: Word) -> Option<String> {
    let rest = word.text.strip_prefix(prefix)?;
    let more = word.after.split_once(':')?.0.trim_end_matches("{LITERAL}").trim_end();
    let tail = format!("{rest}{more}");
    let parts = tail.split(['-', '_', ' ', '\t']).filter(|part| !part.is_empty());
    let meant = [prefix].into_iter().chain(parts).collect::<Vec<_>>().join("-");
    let written = format!("{prefix}{tail}");
    (written != meant && keyword::kind_under(prefix, &meant).is_some())
        .then(|| format!("`{written}` is not a directive; did you mean `{meant}`?"))
}

/// For a keyword that is spelt right but has no colon straight after it.
fn bad_punctuation(word: Word) -> Option<String> {
    let Word { text, after, .. } = word;
    if after.trim_start().starts_with(':') {
        return Some(format!("`{text}` has a space before its colon"));
    }
    if after.starts_with('{') {
        return Some(format!("`{text}` has a bad modifier; did you mean `{text}{{LITERAL}}:`?"));
    }
    // A prefix such as `DCE` may also start a sentence, so it counts only before a pattern.
    let is_unmistakable = text.starts_with(DEFAULT_PREFIX) || has_suffix(text);
    let has_pattern = ["%", "@", "{{", "[["].iter().any(|mark| after.trim().starts_with(mark));
    let ends_clause = after.starts_with([',', '.', ')', '\'', '/']);
    let is_directive = has_pattern || is_unmistakable && !ends_clause && !is_prose(after);
    is_directive.then(|| format!("`{text}` has no colon after it"))
}

/// For a word that has its colon, but is not quite a keyword under `prefix`.
fn bad_spelling(prefix: &str, word: Word) -> Option<String> {
    let text = word.text;
    let suggest = |meant| format!("`{text}` is not a directive; did you mean `{meant}`?");
    if let Some(suffix) = text.strip_prefix(prefix).map(|rest| rest.trim_start_matches(['-', '_']))
    {
        let suffix = suffix.to_ascii_uppercase();
        if is_combined(&suffix) {
            return Some(format!("`{text}` is not a directive: suffixes cannot be combined"));
        }
        let counted = suffix.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        if suffix.starts_with("COUNT-") || is_one_edit_from(counted, "COUNT") {
            return Some(suggest(format!("{prefix}-COUNT-n")) + " (n is 1 or more)");
        }
        if let Some((name, _)) = SUFFIXES.iter().find(|(name, _)| is_one_edit_from(&suffix, name)) {
            return Some(suggest(format!("{prefix}-{name}")));
        }
    }
    let upper = text.to_ascii_uppercase();
    let (stem, suffix) = keyword::split_suffix(&upper);
    let is_typo = if stem.eq_ignore_ascii_case(prefix) {
        !suffix.is_empty() || prefix.starts_with(DEFAULT_PREFIX) && !is_prose(&word.after[1..])
    } else {
        upper == text && is_misspelt_prefix(stem, prefix)
    };
    is_typo.then(|| suggest(format!("{prefix}{suffix}")))
}

fn is_combined(suffix: &str) -> bool {
    let is_suffix = |part| SUFFIXES.iter().any(|&(name, _)| name == part);
    suffix.split_once('-').is_some_and(|(left, right)| is_suffix(left) && is_suffix(right))
}

/// The error for a pasted character that keeps a keyword from being one. `find` gives the offset
/// of the keyword in a line, if it has one.
pub(super) fn pasted_in_keyword(
    line: &str,
    offset: usize,
    find: impl Fn(&str) -> Option<usize>,
) -> Option<Diagnostic> {
    Lookalike::find_in(line).next().filter(|_| find(line).is_none())?;
    // Each character that was replaced, by where it would be in the plain line.
    let (mut plain, mut replaced) = (String::new(), Vec::new());
    for (at, character) in line.char_indices() {
        match Lookalike::of(character) {
            Some(lookalike) => {
                replaced.push((plain.len(), at, lookalike));
                plain += lookalike.ascii;
            }
            None => plain.push(character),
        }
    }
    let start = find(&plain)?;
    let (_, at, lookalike) = replaced.into_iter().find(|&(place, ..)| place >= start)?;
    Some(pasted_error("this line checks nothing", lookalike, Some(offset + at)))
}

pub(super) fn pasted_error(effect: &str, lookalike: Lookalike, at: Option<usize>) -> Diagnostic {
    let message = format!("{effect}, because of the {lookalike}; {}", lookalike.advice());
    Diagnostic::error(message).at(at.map(|at| Span::new(at..at + lookalike.character().len_utf8())))
}

/// Prefixes come in families, as `CHECK1` or `CASEA` and `CASEB`, whose members are not typos.
fn is_misspelt_prefix(stem: &str, prefix: &str) -> bool {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_sibling = match prefix {
        DEFAULT_PREFIX => stem.strip_prefix(prefix).is_some_and(|extra| extra != "K"),
        _ => prefix.len() < 5 || stem.starts_with(&prefix[..prefix.len() - 1]),
    };
    is_word(stem) && is_word(prefix) && !is_sibling && is_one_edit_from(stem, prefix)
}

pub(super) fn is_one_edit_from(word: &str, meant: &str) -> bool {
    word.len().abs_diff(meant.len()) <= 1 && strsim::osa_distance(word, meant) <= 1
}

pub(super) fn has_suffix(word: &str) -> bool {
    !keyword::split_suffix(word).1.is_empty()
}

/// Whether the text after a keyword reads as the rest of a sentence.
pub(super) fn is_prose(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().take(4).collect();
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphabetic() || ",.;'`-".contains(c));
    match words[..] {
        [] | [_] => false,
        [first, second, ..] if PROSE.split(' ').any(|word| word == first) => is_plain(&second),
        _ => words.len() == 4 && words.iter().all(is_plain) && text.trim_end().ends_with('.'),
    }
}

/// Whether a text has a word such as `the` or `with`. `a` is left out, since it names files too.
pub(super) fn has_word_of_prose(text: &str) -> bool {
    text.split_whitespace().any(|word| word != "a" && PROSE.split(' ').any(|known| known == word))
}
