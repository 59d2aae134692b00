//! The lines of a test that lit reads: `RUN:`, `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:`.
//!
//! As in lit, the first of these words on a line counts wherever it stands, and `END.` ends them.

use std::collections::BTreeSet;

use super::checker::Checker;
use super::{keyword, shell};
use crate::base::{Diagnostic, Span};

/// Every keyword of lit.
pub(super) const KEYWORDS: [&str; 8] = [
    "RUN:",
    "REQUIRES:",
    "UNSUPPORTED:",
    "XFAIL:",
    "END.",
    "ALLOW_RETRIES:",
    "REDEFINE:",
    "DEFINE:",
];

/// What lit would substitute or refuse in a command. Left as it is, it would make the command fail,
/// which `not` would accept.
const LIT_SUBSTITUTIONS: [&str; 3] = ["%if ", "%(line", "%T"];

/// Whether lit would take any line of a text as meant for it.
pub(crate) fn mentions_lit_keyword(text: &str) -> bool {
    KEYWORDS.iter().any(|keyword| text.contains(keyword))
}

#[derive(Default)]
pub(crate) struct Script {
    pub commands: Vec<Command>,
    requires: Vec<Condition>,
    unsupported: Vec<Condition>,
    expected_failures: Vec<Condition>,
    /// The first thing that lit would understand and this runner does not.
    pub needs_lit: Option<Diagnostic>,
}

/// A RUN line, with those that continue it.
#[derive(Clone)]
pub(crate) struct Command {
    pub text: String,
    /// From the start of the first line's command to the end of the last line's.
    pub span: Span,
}

/// A feature's name, perhaps after `!`; or `*`, which always holds.
struct Condition(String);

impl Condition {
    fn holds(&self, has_feature: impl Fn(&str) -> bool) -> bool {
        match self.0.strip_prefix('!') {
            Some(feature) => !has_feature(feature),
            None => self.0 == "*" || has_feature(&self.0),
        }
    }

    fn is_simple(&self) -> bool {
        let feature = self.0.strip_prefix('!').unwrap_or(&self.0);
        self.0 == "*" || feature.chars().all(|c| c.is_ascii_alphanumeric() || "-+=._".contains(c))
    }
}

impl Script {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let mut script = Self::default();
        for (offset, line) in keyword::lines(text) {
            let found = KEYWORDS.iter().filter_map(|&word| Some((line.find(word)?, word))).min();
            let Some((at, keyword)) = found else { continue };
            let value = line[at + keyword.len()..].trim();
            let end = offset + line.trim_end().len();
            let span = Span::new(end - value.len()..end);
            match keyword {
                "END." if value.is_empty() => break,
                "END." => {}
                "RUN:" => script.add_run_line(value, span)?,
                _ => script.add_conditions(keyword, value, span),
            }
        }
        match script.commands.last() {
            Some(last) if last.text.ends_with('\\') => {
                Err(Diagnostic::error("the last RUN line ends in `\\`").at(last.span))
            }
            _ => Ok(script),
        }
    }

    fn add_run_line(&mut self, text: &str, span: Span) -> Result<(), Diagnostic> {
        if let Some(name) =
            LIT_SUBSTITUTIONS.iter().find(|&name| text.replace("%%", "").contains(name))
        {
            let error = Diagnostic::error(format!("only lit understands `{}`", name.trim()));
            self.needs_lit.get_or_insert(error.at(span).with_help("`%%` is a plain `%`"));
        }
        match self.commands.last_mut() {
            Some(last) if last.text.ends_with('\\') => {
                // Most lines have no `#`, and a long command should not be lexed again for each.
                if last.text.contains('#') && !shell::comment(&last.text).is_empty() {
                    let message = "this line is not run: it continues a `#` comment";
                    return Err(Diagnostic::error(message).at(span));
                }
                last.text.pop();
                last.text.extend([" ", text]);
                last.span.end = span.end;
            }
            _ => self.commands.push(Command { text: text.to_owned(), span }),
        }
        Ok(())
    }

    fn add_conditions(&mut self, keyword: &str, value: &str, span: Span) {
        let names = value.split(',').map(str::trim).filter(|name| !name.is_empty());
        let conditions: Vec<_> = names.map(|name| Condition(name.to_owned())).collect();
        let are_simple = conditions.iter().all(Condition::is_simple);
        match keyword {
            "REQUIRES:" if are_simple => self.requires.extend(conditions),
            "UNSUPPORTED:" if are_simple => self.unsupported.extend(conditions),
            "XFAIL:" if are_simple => self.expected_failures.extend(conditions),
            _ => {
                let error =
                    Diagnostic::error(format!("only lit understands this `{keyword}` line"));
                let help = "conditions here are lists of `feature` and `!feature`";
                self.needs_lit.get_or_insert(error.at(span).with_help(help));
            }
        }
    }

    /// The prefixes that the test's checkers read.
    pub(super) fn prefixes(&self) -> BTreeSet<String> {
        self.checkers().flat_map(|checker| checker.prefixes()).collect()
    }

    /// Those prefixes, the checkers' comment prefixes, and lit's keywords.
    pub(super) fn labels(&self) -> BTreeSet<String> {
        let fixed = KEYWORDS.iter().map(|word| word.trim_end_matches(':')).chain(["COM"]);
        let comments = self.checkers().flat_map(|checker| checker.values_of(&["comment-prefixes"]));
        fixed.map(str::to_owned).chain(comments).chain(self.prefixes()).collect()
    }

    fn checkers(&self) -> impl Iterator<Item = Checker> {
        self.commands.iter().flat_map(Command::checkers)
    }

    /// Why the test cannot run with these features, if it cannot.
    pub fn reason_to_skip(&self, has_feature: impl Fn(&str) -> bool) -> Option<String> {
        let unmet = self.requires.iter().find(|condition| !condition.holds(&has_feature));
        let met = self.unsupported.iter().find(|condition| condition.holds(&has_feature));
        (unmet.map(|condition| format!("requires {}", condition.0)))
            .or(met.map(|condition| format!("unsupported with {}", condition.0)))
    }

    pub fn is_expected_to_fail(&self, has_feature: impl Fn(&str) -> bool) -> bool {
        self.expected_failures.iter().any(|condition| condition.holds(&has_feature))
    }
}

impl Command {
    /// The command with `%%` and each `%name` of `substitutions` replaced. The first name wins.
    pub fn expand(&self, substitutions: &[(String, String)]) -> String {
        let mut expanded = String::new();
        let mut rest = self.text.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            let known = substitutions.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let mut choices = known.chain([("%", "%")]);
            let (name, value) =
                choices.find(|(name, _)| after.starts_with(name)).unwrap_or(("", "%"));
            expanded.extend([before, value]);
            rest = &after[name.len()..];
        }
        expanded + rest
    }

    /// The command without its `#` comment.
    pub(super) fn code(&self) -> &str {
        &self.text[..self.text.len() - shell::comment(&self.text).len()]
    }

    /// Each call of a checker that takes its directives from the test itself.
    pub fn checkers(&self) -> Vec<Checker> {
        shell::stages(&self.text).iter().filter_map(Checker::new).collect()
    }
}
