//! Mistakes that only a rule can have.

use super::context::ErrorContext;
use super::{Explanation, Repair};
use crate::text::token::Token;

impl ErrorContext<'_, '_> {
    pub fn rule_mistake(&self) -> Option<Explanation> {
        let (at, found) = (self.at, self.token(self.at));
        let (message, repair) = match found {
            Some(Token::Word) if self.text(at) == "rule" && self.expects("rule") => {
                ("a rule needs a name, as in `rule @name(%x)`", Repair::Skip)
            }
            _ if !self.is_in_rule() => return None,
            Some(Token::OpenBrace) if self.expects("=>") => {
                ("missing `=>` before the replacement", Repair::InsertAt(at, Token::Implies))
            }
            Some(Token::Arrow | Token::Equals) if self.expects("=>") => {
                ("`=>` stands between the two sides of a rule", Repair::Replace(at, Token::Implies))
            }
            Some(Token::CloseBrace) if self.expects("=>") => return None,
            _ if self.expects("=>") => {
                let error = self.error(at - 1, "this rule has no replacement: `=> { ... }` is due");
                return Some((error, Repair::Skip));
            }
            Some(Token::Equals) if self.expects("Comparison") && self.region().is_none() => {
                ("`==` compares", Repair::Skip)
            }
            Some(Token::Word) if self.text(at) == "where" && self.region().is_none() => {
                ("`where` comes just after the arguments", Repair::Skip)
            }
            _ if self.region().is_none()
                && let Some(message) = self.foreign_condition() =>
            {
                (message, Repair::Skip)
            }
            Some(Token::Loop | Token::If | Token::Call) => {
                let error = self.error(at, format!("a rule cannot hold `{}`", self.text(at)));
                let help = "a rule on plain ops applies inside every loop, branch and function";
                return Some((error.with_help(help), Repair::Skip));
            }
            Some(Token::Yield) => {
                ("each side of a rule ends in `return`", Repair::Replace(at, Token::Return))
            }
            Some(Token::Alias) => ("a rule cannot use an alias: write the value out", Repair::Skip),
            Some(Token::After) => ("a rule cannot say `after`: new ops inherit it", Repair::Skip),
            Some(Token::File) => {
                ("a rule cannot name a file: take an argument, with `is_constant`", Repair::Skip)
            }
            _ => return None,
        };
        Some((self.error(at, message), repair))
    }

    /// What other languages write in a condition.
    fn foreign_condition(&self) -> Option<&'static str> {
        let (text, follows_operand) = (self.text(self.at), self.expects("Additive"));
        Some(match text {
            "and" | "&" | "&&" if follows_operand => "a comma stands between conditions",
            "or" | "|" | "||" if follows_operand => "for either of two conditions, write two rules",
            "[" if follows_operand => "`at(list, i)` gives an entry of a list",
            "<" | "<=" | ">" | ">=" if follows_operand => {
                "comparisons do not chain: write two, with a comma between them"
            }
            "->" if self.expects("where") => "a rule has no result types: write one after its op",
            _ if text.starts_with('!') && self.expects("Variable") => {
                "`not(...)` negates a condition"
            }
            _ => return None,
        })
    }
}
