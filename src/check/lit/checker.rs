//! Recognises a call of `graph-check` in a RUN line, and reads its flags.

use std::ops::Range;

use super::shell;
use crate::check::DEFAULT_PREFIX;

/// The names that RUN lines call a checker by.
const CHECKERS: [&str; 3] = ["graph-check", "%graph-check", "FileCheck"];
/// Words that can come before the name of the program in a command.
const WRAPPERS: [&str; 8] = ["not", "env", "!", "{", "do", "if", "then", "else"];

/// A call of `graph-check` in a RUN line.
pub(crate) struct Checker {
    /// Where the program's name is in the command.
    pub program: Range<usize>,
    /// Whether it is meant to fail, as after `not`.
    pub is_negated: bool,
    arguments: Vec<String>,
}

impl Checker {
    pub(super) fn new(stage: &shell::Stage) -> Option<Self> {
        let is_wrapper = |word: &String| WRAPPERS.contains(&word.as_str()) || word.contains('=');
        let at = stage.words.iter().position(|word| !is_wrapper(word))?;
        let name = stage.words[at].rsplit('/').next()?;
        let is_checker =
            CHECKERS.contains(&name.trim_end_matches(|c| matches!(c, '0'..='9' | '-')));
        let arguments = without_redirections(&stage.words[at + 1..]);
        let names_test = |(index, word): (usize, &String)| {
            word == "%s" && (index == 0 || !arguments[index - 1].ends_with("-input-file"))
        };
        (is_checker && arguments.iter().enumerate().any(names_test)).then(|| Self {
            program: stage.ranges[at].clone(),
            is_negated: stage.words[..at].iter().any(|word| word == "not" || word == "!"),
            arguments,
        })
    }

    pub fn prefixes(&self) -> Vec<String> {
        let named = self.values_of(&["check-prefix", "check-prefixes"]);
        if named.is_empty() { vec![DEFAULT_PREFIX.to_owned()] } else { named }
    }

    /// The comma-separated values of the flags that have one of these names.
    pub(super) fn values_of(&self, names: &[&str]) -> Vec<String> {
        let value = |(index, argument): (usize, &String)| {
            let flag = argument.strip_prefix('-')?.trim_start_matches('-');
            let next = self.arguments.get(index + 1).map_or("", String::as_str);
            let (name, value) = flag.split_once('=').unwrap_or((flag, next));
            names.contains(&name).then(|| value.split(',').map(str::to_owned).collect::<Vec<_>>())
        };
        self.arguments.iter().enumerate().filter_map(value).flatten().collect()
    }
}

fn without_redirections(words: &[String]) -> Vec<String> {
    let mut arguments = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if !word.trim_start_matches(['1', '2', '&']).starts_with(['<', '>']) {
            arguments.push(word.clone());
        } else if word.ends_with(['<', '>']) {
            words.next();
        }
    }
    arguments
}
