//! Text that is no part of the language: stray characters, and what other languages write.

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
            '{' => self.error(self.at, "this `{-#` is never closed"),
            'd' => {
                let opener = text.split_inclusive('<').next()?;
                self.error(self.at, format!("this `{opener}` is never closed"))
            }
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
            matches!(
                self.text(index),
                "tensor" | "array" | "dense" | "dense_resource" | "file" | "fused"
            ) && self.text(index + 1) == "<"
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
        // At the top of a file, `#word` parses as the start of an alias's definition.
        let is_after_name = self.behind(1) == Some(Token::Alias) && self.expects("=");
        let start = match self.token(self.at) {
            _ if is_after_name => self.at - 1,
            Some(Token::Alias) if self.token(self.at + 1) != Some(Token::Equals) => self.at,
            Some(Token::Invalid) => self.at,
            _ => return None,
        };
        let rest = self.text_from(start);
        let line = line_length(rest.as_bytes());
        let (opener, length) = if let Some(inside) = rest.strip_prefix("/*") {
            ("/*", inside.find("*/").map_or(line, |length| length + "/**/".len()))
        } else if rest.starts_with("# ") || rest.starts_with('#') && self.starts_line(start) {
            ("#", line)
        } else {
            return None;
        };
        let end = self.span_of(start).range().start + length;
        let inside = self.lexemes()[start..].partition_point(|lexeme| lexeme.range().start < end);
        let error = self.error(start, format!("unexpected `{opener}`; comments start with `//`"));
        Some((error, Repair::Remove(start..start + inside)))
    }
}
