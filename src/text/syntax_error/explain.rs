//! Tries each known mistake on a syntax error, the most particular first.

use super::context::ErrorContext;
use super::{Explanation, Repair};

impl ErrorContext<'_, '_> {
    pub fn explain(&self) -> Explanation {
        self.foreign_comment()
            .or_else(|| self.rule_mistake())
            .or_else(|| self.misplaced_definition())
            .or_else(|| self.broken_angle())
            .or_else(|| self.invalid_token())
            .or_else(|| self.split_word())
            .or_else(|| self.doubled_opener())
            .or_else(|| self.wrong_opener())
            .or_else(|| self.unclosed_signature())
            .or_else(|| self.missing_attrs_brace())
            .or_else(|| self.misspelt_keyword())
            .or_else(|| self.bare_operands())
            .or_else(|| self.missing_parentheses())
            .or_else(|| self.missing_terminator())
            .or_else(|| self.missing_brace())
            .or_else(|| self.unclosed_block())
            .or_else(|| self.wrong_closer())
            .or_else(|| self.after_terminator())
            .or_else(|| self.outside_function())
            .or_else(|| self.unclosed_bracket())
            .or_else(|| self.missing_comma())
            .or_else(|| self.missing_equals())
            .unwrap_or_else(|| (self.unexpected(), Repair::Skip))
    }
}
