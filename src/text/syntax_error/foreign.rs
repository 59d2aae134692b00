//! Text that is no part of the language: stray characters, and what other languages write.

use std::ops::Range;

use super::context::ErrorContext;
use super::{Explanation, Repair};
use crate::text::characters::{is_invisible, stray_character};
use crate::text::token::{Token, line_length};

impl ErrorContext<'_, '_> {
    /// A word that an invisible character has cut short, as each NUL does in unmarked UTF-16.
    pub fn split_word(&self) -> Option<Explanation> {
        let next = self.text(self.at + 1).chars().next().filter(|&c| is_invisible(c))?;
        let error = stray_character(next, self.span_of(self.at + 1).range().start);
        let is_split = self.token(self.at)? == Token::Word && self.touches_next(self.at);
        is_split.then_some((error, Repair::Skip))
    }

    pub fn invalid_token(&self) -> Option<Explanation> {
        let text = (self.token(self.at)? == Token::Invalid).then(|| self.text(self.at))?;
        let first = text.chars().next()?;
        let error = match first {
            '"' => self.error(self.at, "this string is never closed"),
            '@' if text.len() > 1 => self.error(self.at, "this string is never closed"),
            'd' => self.error(self.at, "this `dense<` is never closed"),
            _ => stray_character(first, self.span().range().start),
        };
        let is_harmless = is_invisible(first) || first == ';' && self.starts_line(self.at + 1);
        if !is_harmless {
            return Some((error, Repair::Skip));
        }
        let alike = self.indices().filter(|&index| self.text(index) == text);
        Some((error, Repair::RemoveEach(alike.map(|index| index..index + 1).collect())))
    }

    /// `tensor<...>` and its like are single tokens, and fall apart when they are malformed.
    pub fn broken_angle(&self) -> Option<Explanation> {
        let is_opener = |&index: &usize| {
            matches!(self.text(index), "tensor" | "array" | "dense" | "file")
                && self.text(index + 1) == "<"
        };
        let word = [self.at, self.at.saturating_sub(1)].into_iter().find(is_opener)?;
        let message = if self.touches_next(word) {
            "this `<` is never closed".to_owned()
        } else {
            format!("no space may come before this `<`: write `{}<...>`", self.text(word))
        };
        Some((self.error(word + 1, message), Repair::Skip))
    }

    /// `/* ... */` or `# ...`, which is then skipped as its writer meant.
    pub fn foreign_comment(&self) -> Option<Explanation> {
        let rest = (self.token(self.at)? == Token::Invalid).then(|| self.rest_of_text())?;
        let line = line_length(rest.as_bytes());
        let (opener, length) = if let Some(inside) = rest.strip_prefix("/*") {
            ("/*", inside.find("*/").map_or(line, |length| length + "/**/".len()))
        } else if rest.starts_with("# ") || rest.starts_with('#') && self.starts_line(self.at) {
            ("#", line)
        } else {
            return None;
        };
        let end = self.span().range().start + length;
        let inside = self.lexemes()[self.at..].partition_point(|lexeme| lexeme.range().start < end);
        let error = self.error(self.at, format!("unexpected `{opener}`; comments start with `//`"));
        Some((error, Repair::Remove(self.at..self.at + inside)))
    }

    /// MLIR's `loc(...)`. A tool wrote them, so one error serves for all.
    pub fn location(&self) -> Option<Explanation> {
        // After an op, `loc(` parses as the start of the next.
        let nearby = [self.at, self.at.saturating_sub(2)];
        let first = nearby.into_iter().find(|&index| self.location_at(index).is_some())?;
        let (mut all, mut index) = (Vec::new(), first);
        while self.token(index).is_some() {
            let found = self.location_at(index);
            index = found.as_ref().map_or(index + 1, |location| location.end);
            all.extend(found);
        }
        let error = self
            .error(first, "locations are not read: remove each `loc(...)`")
            .with_help("mlir-opt prints none without `--mlir-print-debuginfo`");
        Some((error, Repair::RemoveEach(all)))
    }

    /// The tokens of a `loc(...)`, or of a `#name = loc(...)`, that starts here.
    fn location_at(&self, start: usize) -> Option<Range<usize>> {
        let is_alias = self.text(start) == "#" && self.token(start + 2) == Some(Token::Equals);
        let word = if is_alias { start + 3 } else { start };
        let is_location = self.text(word) == "loc"
            && self.token(word + 1) == Some(Token::OpenParen)
            && self.token(word + 2) != Some(Token::Value);
        is_location.then(|| {
            let closer = self.next_unmatched_closer(word + 2, Token::CloseParen);
            start..closer.map_or(self.lexemes().len(), |closer| closer + 1)
        })
    }

    pub fn generic_function(&self) -> Option<Explanation> {
        let is_generic = matches!(self.text(self.at), "\"builtin.module\"" | "\"func.func\"");
        is_generic.then(|| {
            let error = self
                .error(self.at, "modules and functions must be in MLIR's usual form")
                .with_help("pass the file through mlir-opt, without `--mlir-print-op-generic`");
            (error, Repair::Skip)
        })
    }
}
