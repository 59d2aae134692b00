//! Finds tests that would pass without testing: no RUN line, or directives that nothing reads.
//!
//! A checker sees only its own prefixes, so this looks at all of the file's RUN lines together.

use std::collections::BTreeSet;

use super::keyword::{self, Word};
use super::lit::shell;
use super::typos::{
    has_suffix, has_word_of_prose, is_one_edit_from, is_prose, pasted_error, pasted_in_keyword,
};
use super::{
    Command, DEFAULT_PREFIX, ExpectationReader, MOST_ERRORS, Script, mentions_lit_keyword,
};
use crate::base::{Diagnostic, Lookalike, Source, did_you_mean};

/// Words in capitals that start remarks, not directives.
const TAGS: [&str; 9] =
    ["NOTE", "NB", "TODO", "FIXME", "XXX", "HACK", "BUG", "IMPORTANT", "SPDX-LICENSE-IDENTIFIER"];

/// Programs that RUN lines often start with.
const PROGRAMS: &str = "FileCheck awk bash cat cd cmp cp diff echo env exit export false grep head \
                        ln ls mkdir mlir-opt mv not printf python python3 rm sed sh sort tail \
                        test touch true wc";

/// What is wrong with a test as a whole. Each unused prefix is reported once.
pub(crate) fn audit(test: &Source, script: &Script) -> Vec<Diagnostic> {
    if let Some(error) = missing_run_line(test, script) {
        return vec![error];
    }
    let (used, labels) = (script.prefixes(), script.labels());
    let is_read = |word: &Word| {
        labels.contains(word.text) || used.contains(keyword::split_suffix(word.text).0)
    };
    let mentioned: BTreeSet<&str> = (script.commands.iter())
        .flat_map(|command| keyword::words(command.code()).map(|word| word.text))
        .collect();
    let is_meant = |word: Word| {
        let is_slip = |known: &String| known.len() > 2 && is_one_edit_from(word.text, known);
        let has_a_sign = mentioned.contains(word.text) || labels.iter().any(is_slip);
        may_be_directive(word) && (is_unmistakable(word) || has_a_sign || has_pattern(word))
    };
    let mut reported = BTreeSet::new();
    let mut errors = Vec::new();
    for (offset, line) in keyword::lines(test.text()) {
        let is_label = |word: &Word| word.colon().is_some() && is_read(word);
        let find_label = |line: &str| Some(keyword::words(line).find(is_label)?.before.len());
        if let Some(error) = pasted_in_keyword(line, offset, find_label) {
            errors.push(error);
            continue;
        }
        if let Some(word) = keyword::words(line).next().filter(|word| is_broken_run_line(*word)) {
            errors.push(
                Diagnostic::error("this line is not run: write `RUN:`").at(word.span(offset)),
            );
            continue;
        }
        let mut with_colons = keyword::words(line).filter(|word| word.colon().is_some());
        let first = with_colons.find(|word| is_read(word) || is_meant(*word));
        let Some(word) = first.filter(|word| !is_read(word)) else { continue };
        let prefix = keyword::split_suffix(word.text).0;
        if errors.len() < MOST_ERRORS && reported.insert(prefix) {
            errors.push(unused(prefix, &used).at(word.span(offset)));
        }
    }
    errors.extend(script.commands.iter().filter_map(pasted_in_command));
    errors.extend(unverified_expectation(test, script));
    errors.truncate(MOST_ERRORS);
    errors
}

pub(crate) fn missing_run_line(test: &Source, script: &Script) -> Option<Diagnostic> {
    let error = Diagnostic::error(format!("`{}` has no RUN line", test.name()))
        .with_help("add one, or move the file to a folder named `Inputs`");
    script.commands.iter().all(|command| command.code().trim().is_empty()).then_some(error)
}

/// Outside the shell's quotes, a pasted character makes a command fail, which `not` would accept.
fn pasted_in_command(command: &Command) -> Option<Diagnostic> {
    let words = shell::stages(&command.text).into_iter().flat_map(|stage| stage.ranges);
    let mut bare = words.map(|word| &command.text[word]).filter(|word| !word.contains(['\'', '"']));
    let (_, lookalike) = bare.find_map(|word| Lookalike::find_in(word).next())?;
    let error = pasted_error("this command is not what it seems", lookalike, None);
    Some(error.at(command.span).with_help("if it is meant, put it in the shell's quotes"))
}

/// Whether lit, a checker or `--verify-diagnostics` might act on a comment.
pub(crate) fn is_for_tools(comment: &str) -> bool {
    let first = keyword::words(comment).next().filter(|word| word.colon().is_some());
    let mentions_one = mentions_lit_keyword(comment)
        || comment.contains(DEFAULT_PREFIX)
        || comment.contains("expected-");
    first.is_none_or(|word| word.text != "COM")
        && (mentions_one || first.is_some_and(may_be_directive))
}

/// Where the `RUN:`, `CHECK-NEXT:` or `expected-error` is that starts a comment.
pub(crate) fn directive_in(comment: &str) -> Option<std::ops::Range<usize>> {
    let word = keyword::words(comment).next().filter(|word| word.opens_comment())?;
    let is_shouted = word.colon().is_some() && !word.text.contains(char::is_lowercase);
    (is_shouted || word.text.starts_with("expected-"))
        .then(|| word.before.len()..word.before.len() + word.text.len())
}

/// The first expectation, if no RUN line asks for it to be verified. One that follows other words
/// or a backquote is only being quoted.
fn unverified_expectation(test: &Source, script: &Script) -> Option<Diagnostic> {
    let verifies = |command: &Command| command.code().contains("-verify-diagnostics");
    if script.commands.iter().any(verifies) {
        return None;
    }
    let (text, reader) = (test.text(), ExpectationReader::new(test));
    let first = reader.comments(0..text.len()).find_map(|(line, in_comment)| {
        let (_, first) = in_comment.ok()?.into_iter().next()?;
        let before = &text[test.line_range(line).start..first.span.range().start];
        let (code, comment) = before.split_once("//")?;
        (comment.chars().all(keyword::is_leader) && !code.ends_with(['`', '\''])).then_some(first)
    })?;
    let error = Diagnostic::error(format!("no RUN line verifies this `expected-{}`", first.kind));
    let help = "give graph-opt `--verify-diagnostics`; if this is prose, put `COM:` first";
    Some(error.at(first.span).with_help(help))
}

/// `RUN :`, or else `run:` or `RUN` with no colon before what is plainly a command.
fn is_broken_run_line(word: Word) -> bool {
    let after_colon = word.after.trim_start().strip_prefix(':');
    word.opens_comment()
        && match (word.text, after_colon) {
            ("RUN", Some(_)) => !word.after.starts_with(':'),
            ("RUN", None) => is_command(word.after.trim_start_matches(';')),
            ("run", Some(rest)) => is_command(rest),
            // This one may also tell a reader what to type.
            ("Run", Some(rest)) => is_command(rest) && rest.contains("%s"),
            _ => false,
        }
}

fn is_command(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or("");
    let is_program = PROGRAMS.split(' ').any(|program| program == first)
        || ["graph-", "%", "./", "|"].iter().any(|start| first.starts_with(start));
    let has_syntax = [" %s", " %S", " %t", " | "].iter().any(|mark| text.contains(mark));
    (has_syntax || is_program && !has_word_of_prose(text)) && !is_prose(text)
}

/// Whether a word with a colon is in capitals, starts a comment, and does not start a sentence.
fn may_be_directive(word: Word) -> bool {
    let text = word.text;
    let is_in_capitals = text.starts_with(|first: char| first.is_ascii_uppercase())
        && !text.contains(|letter: char| letter.is_ascii_lowercase());
    let is_remark = || TAGS.contains(&text) || is_prose(&word.after[1..]);
    word.opens_comment() && is_in_capitals && (is_unmistakable(word) || !is_remark())
}

fn is_unmistakable(word: Word) -> bool {
    word.text.starts_with(DEFAULT_PREFIX) || has_suffix(word.text) || word.after.starts_with('{')
}

/// Whether what follows a label reads as a pattern, and not as a note such as `IPU0: stage 0 and 6`.
fn has_pattern(label: Word) -> bool {
    const SURE_SIGNS: [&str; 8] =
        ["{{", "[[", "(%", "func @", "tensor<", "error:", "warning:", "remark:"];
    let text = label.after[1..].trim();
    if SURE_SIGNS.iter().any(|sign| text.contains(sign)) {
        return true;
    }
    let is_heading = label.text.ends_with(|last: char| last.is_ascii_digit());
    let is_code = text.contains(['%', '@', '=', '{', '"']) || !text.contains(' ');
    is_code && !is_heading && !has_word_of_prose(text)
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
