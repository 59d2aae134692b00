//! As much of the shell's grammar as it takes to find the commands of a RUN line.

use std::borrow::Cow;
use std::ops::Range;

/// A simple command, such as one stage of a pipeline.
#[derive(Default)]
pub(super) struct Stage {
    /// Without their quotes.
    pub words: Vec<String>,
    /// Where each word is.
    pub ranges: Vec<Range<usize>>,
}

/// Cuts a command line at `|`, `||`, `&&`, `;` and parentheses. A comment is left out.
pub(super) fn stages(line: &str) -> Vec<Stage> {
    split(line).0
}

/// The `#` comment that ends a command line; empty if there is none.
pub(super) fn comment(line: &str) -> &str {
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
