//! As much of the shell's grammar as it takes to find the commands of a RUN line.

use std::ops::Range;

/// A simple command, such as one stage of a pipeline.
#[derive(Default)]
pub(super) struct Stage {
    /// Without their quotes.
    pub words: Vec<String>,
    /// Where each word is.
    pub ranges: Vec<Range<usize>>,
    /// Whether `|` follows it.
    pub is_piped: bool,
    /// Whether it is in parentheses or backquotes, or next to them.
    is_nested: bool,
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
    let (mut at, mut depth) = (0, 0_usize);
    while at < line.len() {
        let rest = &line[at..];
        if let Some(operator) = operator_at(rest) {
            stage.is_piped = operator == "|";
            stage.is_nested |= depth > 0 || "()`".contains(operator);
            depth = (depth + usize::from(operator == "(")).saturating_sub((operator == ")").into());
            let is_nested = ")`".contains(operator);
            stages.push(std::mem::replace(&mut stage, Stage { is_nested, ..Stage::default() }));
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
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+=:,@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Rewrites a command line for a shell that lacks `pipefail`, so that a pipeline fails when any
/// of its stages does. The file `flag` carries the news. `None` if a pipe is in a compound command.
pub(crate) fn with_pipefail(line: &str, flag: &str) -> Option<String> {
    const COMPOUND: &str = "! { } if then elif else fi while until do done esac";
    let stages = stages(line);
    let mut rewritten = String::new();
    let mut copied = 0;
    for pipeline in stages.split_inclusive(|stage| !stage.is_piped).filter(|all| all.len() > 1) {
        let mut parts = Vec::new();
        for stage in pipeline {
            let program = stage.words.first()?;
            if stage.is_nested || COMPOUND.split(' ').any(|keyword| keyword == program) {
                return None;
            }
            let text = &line[stage.ranges[0].start..stage.ranges.last()?.end];
            parts.push(format!("{{ {text} || echo $? >{flag}; }}"));
        }
        rewritten += &line[copied..pipeline[0].ranges[0].start];
        rewritten += &format!("(echo 0 >{flag}; {}; read s <{flag}; exit $s)", parts.join(" | "));
        copied = pipeline.last()?.ranges.last()?.end;
    }
    Some(rewritten + &line[copied..])
}
