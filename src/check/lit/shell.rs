//! As much of the shell's grammar as it takes to find the commands of a RUN line.

use std::borrow::Cow;
use std::ops::Range;

/// A simple command, such as one stage of a pipeline.
#[derive(Default)]
pub(in crate::check) struct Stage {
    /// Without their quotes.
    pub words: Vec<String>,
    /// Where each word is.
    pub ranges: Vec<Range<usize>>,
}

/// Cuts a command line at `|`, `||`, `&&`, `;` and parentheses. A comment is left out.
pub(in crate::check) fn stages(line: &str) -> Vec<Stage> {
    split(line).0
}

/// The `#` comment that ends a command line; empty if there is none.
pub(in crate::check) fn comment(line: &str) -> &str {
    split(line).1
}

fn split(line: &str) -> (Vec<Stage>, &str) {
    let mut stages = Vec::new();
    let mut stage = Stage::default();
    let mut at = 0;
    while at < line.len() {
        let rest = &line[at..];
        if let Some(operator) = operator_at(rest) {
            stages.push(std::mem::take(&mut stage));
            at += operator.len();
        } else if rest.starts_with([' ', '\t']) {
            at += 1;
        } else if rest.starts_with('#') && !line[..at].ends_with([')', '`']) {
            break;
        } else {
            let (word, length) = word_at(rest);
            stage.words.push(word);
            stage.ranges.push(at..at + length);
            at += length;
        }
    }
    stages.push(stage);
    (stages, &line[at..])
}

fn operator_at(text: &str) -> Option<&'static str> {
    ["||", "&&", "|", ";", "(", ")", "`"].into_iter().find(|operator| text.starts_with(operator))
}

/// The word that starts a text, without its quotes, and its length with them.
fn word_at(text: &str) -> (String, usize) {
    let mut word = String::new();
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        let escapes = |next| quote.is_none() || quote == Some('"') && "\"\\$`".contains(next);
        match character {
            _ if quote == Some(character) => quote = None,
            '\\' if text[at + 1..].starts_with(escapes) => {
                word.extend(characters.next().map(|(_, escaped)| escaped));
            }
            _ if quote.is_some() => word.push(character),
            '\'' | '"' => quote = Some(character),
            ' ' | '\t' => return (word, at),
            _ if operator_at(&text[at..]).is_some() => return (word, at),
            _ => word.push(character),
        }
    }
    (word, text.len())
}

/// `[not] PROGRAM ARGUMENT... [2>&1]`.
#[derive(Default)]
pub(crate) struct PlainStage {
    /// The program and its arguments, without their quotes.
    pub words: Vec<String>,
    pub is_negated: bool,
    pub merges_errors: bool,
}

/// The stages of a line that asks nothing of a shell but `|`, `2>&1` and the removal of quotes.
pub(crate) fn plain_pipeline(line: &str) -> Option<Vec<PlainStage>> {
    let (mut stages, mut stage) = (Vec::new(), PlainStage::default());
    let mut rest = line.trim_ascii_start();
    while !rest.is_empty() {
        let (word, length) = word_at(rest);
        match &rest[..length] {
            "" if rest.starts_with('|') => stages.push(std::mem::take(&mut stage)),
            _ if stage.merges_errors => return None,
            "2>&1" => stage.merges_errors = true,
            "not" if stage.words.is_empty() && !stage.is_negated => stage.is_negated = true,
            written if is_plain(written) => stage.words.push(word),
            _ => return None,
        }
        rest = rest[length.max(1)..].trim_start_matches([' ', '\t']);
    }
    stages.push(stage);
    stages.iter().all(|stage| !stage.words.is_empty()).then_some(stages)
}

/// Whether a word, as it is written, has nothing that a shell would expand.
fn is_plain(word: &str) -> bool {
    let mut quote = None;
    let is_literal = |character: char| match (quote, character) {
        (None, '\'' | '"') => quote.replace(character).is_none(),
        (Some(open), _) if open == character => quote.take().is_some(),
        (None, _) => character.is_ascii_alphanumeric() || "_-+=:,./@%".contains(character),
        (Some(open), _) => open == '\'' || !"$`\\".contains(character),
    };
    !word.is_empty() && word.chars().all(is_literal) && quote.is_none()
}

/// A text as one word of a command.
pub(crate) fn quoted(text: &str) -> String {
    let quote = |text: &str| shlex::Quoter::new().allow_nul(true).quote(text).map(Cow::into_owned);
    // shlex would also quote `cse,dce` and `--seed=1`, which people write bare.
    let simplified = text.replace([',', '='], "_");
    match quote(&simplified) {
        Ok(word) if word == simplified => text.to_owned(),
        _ => quote(text).expect("it fails only on a NUL that is not allowed"),
    }
}
