//! Boolean expressions over features, such as `dot && !(system-darwin || system-{{.*bsd}})`.

use std::collections::BTreeSet;

use regex::Regex;

const DEEPEST_NESTING: usize = 100;

/// The names that hold in a condition.
pub(crate) type Features = BTreeSet<String>;

pub(super) enum Condition {
    Always,
    Named(String),
    /// Some feature matches the whole regex.
    Matching(Regex),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text };
        let condition = parser.any(0)?;
        if parser.rest.is_empty() { Ok(condition) } else { Err(parser.expected("`&&` or `||`")) }
    }

    pub fn holds(&self, features: &Features) -> bool {
        match self {
            Self::Always => true,
            Self::Named(name) => features.contains(name),
            Self::Matching(regex) => features.iter().any(|name| regex.is_match(name)),
            Self::Not(inner) => !inner.holds(features),
            Self::All(parts) => parts.iter().all(|part| part.holds(features)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(features)),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim_end() {
            "" => format!("expected {what} at the end of the condition"),
            rest => format!("expected {what} in the condition, before `{rest}`"),
        }
    }

    fn any(&mut self, depth: usize) -> Result<Condition, String> {
        let mut parts = vec![self.all(depth)?];
        while self.eat("||") {
            parts.push(self.all(depth)?);
        }
        Ok(Condition::Any(parts))
    }

    fn all(&mut self, depth: usize) -> Result<Condition, String> {
        let mut parts = vec![self.operand(depth)?];
        while self.eat("&&") {
            parts.push(self.operand(depth)?);
        }
        Ok(Condition::All(parts))
    }

    fn operand(&mut self, depth: usize) -> Result<Condition, String> {
        if depth > DEEPEST_NESTING {
            Err(format!("the condition nests more than {DEEPEST_NESTING} deep"))
        } else if self.eat("!") {
            Ok(Condition::Not(Box::new(self.operand(depth + 1)?)))
        } else if self.eat("(") {
            let inner = self.any(depth + 1)?;
            if self.eat(")") { Ok(inner) } else { Err(self.expected("`)`")) }
        } else {
            self.feature()
        }
    }

    /// A name, which may have `{{regex}}` in it.
    fn feature(&mut self) -> Result<Condition, String> {
        let (start, mut regex) = (self.rest, String::new());
        loop {
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c);
            let after = self.rest.trim_start_matches(is_in_name);
            regex += &regex::escape(&self.rest[..self.rest.len() - after.len()]);
            self.rest = after;
            let braced = after.strip_prefix("{{").and_then(|inner| inner.split_once("}}"));
            let Some((inner, after)) = braced else { break };
            regex.extend(["(?:", inner, ")"]);
            self.rest = after;
        }
        match &start[..start.len() - self.rest.len()] {
            "" => Err(self.expected("the name of a feature")),
            "true" => Ok(Condition::Always),
            name if name.contains("{{") => Regex::new(&format!("^{regex}$"))
                .map(Condition::Matching)
                .map_err(|_| format!("`{name}` has a bad regex")),
            name => Ok(Condition::Named(name.to_owned())),
        }
    }
}
