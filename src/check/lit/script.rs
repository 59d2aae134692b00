//! The lines of a test that lit reads, such as `RUN:`, `DEFINE:` and `REQUIRES:`.
//!
//! As in lit, the first of these words on a line counts wherever it stands, and `END.` ends them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::checker::Checker;
use super::condition::{Condition, Features};
use super::shell;
use super::substitution::{Definitions, choose_branches, with_line_numbers, with_paths};
use crate::base::{Diagnostic, Span};
use crate::check::keyword;

/// Every keyword of lit.
pub(in crate::check) const KEYWORDS: [&str; 8] = [
    "RUN:",
    "REQUIRES:",
    "UNSUPPORTED:",
    "XFAIL:",
    "END.",
    "ALLOW_RETRIES:",
    "REDEFINE:",
    "DEFINE:",
];

/// Whether lit would take any line of a text as meant for it.
pub(crate) fn mentions_lit_keyword(text: &str) -> bool {
    KEYWORDS.iter().any(|keyword| text.contains(keyword))
}

#[derive(Default)]
pub(crate) struct Script {
    /// With definitions applied, but with both branches of each `%if`.
    pub(in crate::check) commands: Vec<Command>,
    /// How often a test that fails may run again.
    pub retries: Option<u32>,
    /// Each with its keyword and its text.
    conditions: Vec<(&'static str, String, Condition)>,
}

/// A RUN line, with those that continue it.
#[derive(Clone)]
pub(crate) struct Command {
    pub text: String,
    /// From the start of the first line's command to the end of the last line's.
    pub span: Span,
    /// The length of the `#` comment that ends the span.
    pub comment_length: usize,
}

/// What follows a keyword, joined with the lines that continue it.
struct Line {
    keyword: &'static str,
    text: String,
    span: Span,
    /// The length of a `#` comment that ends it, as it was written.
    comment_length: usize,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let (mut script, mut definitions) = (Self::default(), Definitions::default());
        for line in joined_lines(text)? {
            let span = line.span;
            script.add(line, &mut definitions).map_err(|why| Diagnostic::error(why).at(span))?;
        }
        Ok(script)
    }

    fn add(&mut self, line: Line, definitions: &mut Definitions) -> Result<(), String> {
        let Line { keyword, text, span, comment_length } = line;
        match keyword {
            "RUN:" => {
                let text = definitions.apply(text)?;
                choose_branches(&text, |_| true)?;
                self.commands.push(Command { text, span, comment_length });
            }
            "DEFINE:" | "REDEFINE:" => definitions.set(&text, keyword == "DEFINE:")?,
            "ALLOW_RETRIES:" if self.retries.is_some() => {
                return Err("the test already has an `ALLOW_RETRIES:` line".into());
            }
            "ALLOW_RETRIES:" => self.retries = Some(text.parse().map_err(|_| "expected a count")?),
            _ => {
                for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
                    let condition = match (keyword, item) {
                        ("XFAIL:", "*") => Condition::Always,
                        _ => Condition::parse(item)?,
                    };
                    self.conditions.push((keyword, item.to_owned(), condition));
                }
            }
        }
        Ok(())
    }

    /// The commands that run, given these features.
    pub fn commands(&self, features: &Features) -> Vec<Command> {
        self.commands.iter().map(|command| command.choose(|it| it.holds(features))).collect()
    }

    /// The prefixes that the test's checkers read, with any features.
    pub fn prefixes(&self) -> BTreeSet<String> {
        self.checkers().flat_map(|checker| checker.prefixes()).collect()
    }

    /// Those prefixes, the checkers' comment prefixes, and lit's keywords.
    pub(in crate::check) fn labels(&self) -> BTreeSet<String> {
        let fixed = KEYWORDS.iter().map(|word| word.trim_end_matches(':')).chain(["COM"]);
        let comments = self.checkers().flat_map(|checker| checker.values_of(&["comment-prefixes"]));
        fixed.map(str::to_owned).chain(comments).chain(self.prefixes()).collect()
    }

    fn checkers(&self) -> impl Iterator<Item = Checker> {
        self.commands.iter().flat_map(Command::variants).flat_map(|variant| variant.checkers())
    }

    /// Why the test cannot run with these features, if it cannot.
    pub fn reason_to_skip(&self, features: &Features) -> Option<String> {
        self.conditions.iter().find_map(|(keyword, text, condition)| {
            match (*keyword, condition.holds(features)) {
                ("REQUIRES:", false) => Some(format!("requires {text}")),
                ("UNSUPPORTED:", true) => Some(format!("unsupported with {text}")),
                _ => None,
            }
        })
    }

    pub fn is_expected_to_fail(&self, features: &Features) -> bool {
        let mut conditions = self.conditions.iter();
        conditions.any(|(keyword, _, condition)| *keyword == "XFAIL:" && condition.holds(features))
    }
}

static FIRST_KEYWORD: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(KEYWORDS);
    searcher.expect("there are few keywords")
});

fn joined_lines(text: &str) -> Result<Vec<Line>, Diagnostic> {
    let mut lines: Vec<Line> = Vec::new();
    // The lines that end in `\`. One of another kind may come before the rest, as in lit.
    let mut open: Vec<usize> = Vec::new();
    for (index, (offset, line)) in keyword::lines(text).enumerate() {
        let Some(found) = FIRST_KEYWORD.find(line) else { continue };
        let (keyword, written) =
            (KEYWORDS[found.pattern().as_usize()], line[found.end()..].trim_end());
        match keyword {
            "END." if written.is_empty() => break,
            "END." => continue,
            _ => {}
        }
        let end = offset + line.trim_end().len();
        let span = Span::new(end - written.trim_start().len()..end);
        let refuse = |why: &str| Diagnostic::error(why).at(span);
        let more = with_line_numbers(written, index + 1).map_err(|why| refuse(&why))?;

        let continued = open.iter().position(|&at| lines[at].keyword == keyword);
        let at = continued.map_or(lines.len(), |position| open.remove(position));
        if continued.is_none() {
            lines.push(Line { keyword, text: String::new(), span, comment_length: 0 });
        }
        lines[at].extend(&more, written, span).map_err(refuse)?;
        open.extend(more.ends_with('\\').then_some(at));
    }
    let Some(&at) = open.first() else { return Ok(lines) };
    let name = lines[at].keyword.trim_end_matches(':');
    Err(Diagnostic::error(format!("the last {name} line ends in `\\`")).at(lines[at].span))
}

impl Line {
    /// Adds `more`, which was `written` at `span`, in the place of a closing `\`.
    fn extend(&mut self, more: &str, written: &str, span: Span) -> Result<(), &'static str> {
        self.text.pop();
        self.span.end = span.end;
        if self.keyword != "RUN:" {
            self.text = format!("{} {}", self.text.trim_end(), more.trim_start()).trim().to_owned();
            return Ok(());
        }
        if self.comment_length > 0 {
            return Err("this line is not run: it continues a `#` comment");
        }
        // Most lines have no `#`, and a long command should not be lexed again for each.
        if written.contains('#') {
            self.comment_length = shell::comment(&[&self.text, written].concat()).len();
        }
        self.text += if self.text.is_empty() { more.trim_start() } else { more };
        Ok(())
    }
}

impl Command {
    fn choose(&self, holds: impl FnMut(&Condition) -> bool) -> Self {
        let text = choose_branches(&self.text, holds).expect("it was parsed once before");
        Self { text: text.trim().to_owned(), ..*self }
    }

    /// The command with each choice of branches. Past six `%if`s, some choose alike.
    fn variants(&self) -> impl Iterator<Item = Self> {
        let choices = self.text.matches("%if ").count().min(6);
        (0..1_usize << choices).map(move |bits| {
            let mut places = (0..choices).cycle();
            self.choose(|_| places.next().is_some_and(|place| bits >> place & 1 == 1))
        })
    }

    /// The text for a shell. `path` gives the length and the value of the name, such as `s`, that
    /// follows a `%`.
    pub fn expand(
        &self,
        path: impl Fn(&str) -> Option<(usize, String)>,
    ) -> Result<String, Diagnostic> {
        with_paths(&self.text, path)
            .map_err(|why| Diagnostic::error(why).at(self.span).with_help("`%%` is a plain `%`"))
    }

    /// The command without its `#` comment.
    pub(in crate::check) fn code(&self) -> &str {
        &self.text[..self.text.len() - shell::comment(&self.text).len()]
    }

    /// Each call of a checker that takes its directives from the test itself.
    pub fn checkers(&self) -> Vec<Checker> {
        shell::stages(&self.text).iter().filter_map(Checker::new).collect()
    }
}
