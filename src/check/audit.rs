//! Finds tests that would pass without testing: no RUN line, or directives that nothing reads.
//!
//! A checker sees only its own prefixes, so it takes the whole file's RUN lines to tell.

use std::collections::BTreeSet;

use super::keyword::{self, Word};
use super::lookalike::{has_suffix, is_prose};
use super::script::KEYWORDS;
use super::{DEFAULT_PREFIX, MOST_ERRORS, Script};
use crate::base::{Diagnostic, Source, did_you_mean};

/// Words in capitals that start remarks, not directives.
const TAGS: [&str; 9] =
    ["NOTE", "NB", "TODO", "FIXME", "XXX", "HACK", "BUG", "IMPORTANT", "SPDX-LICENSE-IDENTIFIER"];

/// What is wrong with a test as a whole. Each unused prefix is reported once.
pub(crate) fn audit(test: &Source, script: &Script) -> Vec<Diagnostic> {
    if let Some(error) = missing_run_line(test, script) {
        return vec![error];
    }
    let checkers: Vec<_> = script.commands.iter().flat_map(|command| command.checkers()).collect();
    let used: BTreeSet<String> = checkers.iter().flat_map(|checker| checker.prefixes()).collect();
    let mut comments: BTreeSet<String> =
        checkers.iter().flat_map(|checker| checker.values_of(&["comment-prefixes"])).collect();
    comments.extend(KEYWORDS.iter().map(|word| word.trim_end_matches(':').to_owned()));
    comments.insert("COM".to_owned());

    let is_read = |word: &Word| {
        let stem = keyword::split_suffix(word.text).0;
        comments.contains(word.text) || used.contains(word.text) || used.contains(stem)
    };
    let mut reported = BTreeSet::new();
    let mut errors = Vec::new();
    for (offset, line) in keyword::lines(test.text()) {
        if let Some(word) = keyword::words(line).next().filter(|word| is_broken_run_line(*word)) {
            errors.push(
                Diagnostic::error("this line is not run: write `RUN:`").at(word.span(offset)),
            );
            continue;
        }
        let mut labels = keyword::words(line).filter(|word| word.colon().is_some());
        let first = labels.find(|word| is_read(word) || looks_like_directive(*word));
        let Some(word) = first.filter(|word| !is_read(word)) else { continue };
        let prefix = keyword::split_suffix(word.text).0;
        if errors.len() < MOST_ERRORS && reported.insert(prefix) {
            errors.push(unused(prefix, &used).at(word.span(offset)));
        }
    }
    errors.truncate(MOST_ERRORS);
    errors
}

pub(crate) fn missing_run_line(test: &Source, script: &Script) -> Option<Diagnostic> {
    let error = Diagnostic::error(format!("`{}` has no RUN line", test.name()))
        .with_help("add one, or move the file to a folder named `Inputs`");
    script.commands.is_empty().then_some(error)
}

/// `RUN :`, `run:` or `RUN` with no colon, before what is plainly a command.
fn is_broken_run_line(word: Word) -> bool {
    let has_colon = word.after.trim_start().starts_with(':');
    let is_slip = match word.text {
        "RUN" => !word.after.starts_with(':') && !is_prose(word.after),
        other => other == "run" && has_colon,
    };
    is_slip && word.opens_comment() && word.after.contains("%s")
}

fn looks_like_directive(word: Word) -> bool {
    let text = word.text;
    let is_in_capitals = text.starts_with(|first: char| first.is_ascii_uppercase())
        && !text.contains(|letter: char| letter.is_ascii_lowercase());
    let is_unmistakable = text.starts_with(DEFAULT_PREFIX) || has_suffix(text);
    let is_remark = || TAGS.contains(&text) || is_prose(&word.after[1..]);
    word.opens_comment() && is_in_capitals && (is_unmistakable || !is_remark())
}

fn unused(prefix: &str, used: &BTreeSet<String>) -> Diagnostic {
    let near = did_you_mean("", prefix, used.iter().map(String::as_str).chain(["RUN", "REQUIRES"]));
    let flag = match prefix {
        DEFAULT_PREFIX => String::new(),
        _ => format!(" --check-prefix={prefix}"),
    };
    Diagnostic::error(format!("no RUN line uses the prefix `{prefix}`{near}")).with_help(format!(
        "end a RUN line with `| graph-check %s{flag}`; if this is prose, put `COM:` first"
    ))
}
