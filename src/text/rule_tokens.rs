//! The tokens that only a rule has. Outside one, `$p`, `*` and `where` lex as they would if there
//! were no rules.

use super::token::Token;

/// How far the lexer is into a rule.
#[derive(Clone, Copy)]
pub(super) struct InRule {
    previous: Token,
    open_braces: usize,
    is_in_replacement: bool,
}

impl InRule {
    pub const START: Self =
        Self { previous: Token::Rule, open_braces: 0, is_in_replacement: false };

    /// The token at the start of `rest` and its length, if it is one of these.
    pub fn token(self, rest: &[u8]) -> Option<(Token, usize)> {
        use Token::{CloseBracket, CloseParen, Number, Variable};
        let follows_operand =
            matches!(self.previous, Variable | Number | CloseParen | CloseBracket);
        Some(match rest {
            [b'=', b'>', ..] => (Token::Implies, 2),
            [b'=' | b'!' | b'<' | b'>', b'=', ..] => (Token::Comparison, 2),
            [b'<' | b'>', ..] => (Token::Comparison, 1),
            [b'-', b'>', ..] | [b'/', b'*', ..] => return None,
            [b'*' | b'/', ..] => (Token::Multiplicative, 1),
            [b'+' | b'-', ..] if follows_operand => (Token::Additive, 1),
            [b'-', b'$' | b'(' | b' ', ..] => (Token::Negative, 1),
            [b'$', name @ ..] if name_length(name) > 0 => (Token::Variable, 1 + name_length(name)),
            _ if self.previous == CloseParen && rest[..name_length(rest)] == *b"where" => {
                (Token::Where, "where".len())
            }
            _ => return None,
        })
    }

    /// Gives `None` once the rule has ended.
    pub fn after(mut self, token: Token) -> Option<Self> {
        match token {
            Token::Func => return None,
            Token::CloseBrace if self.is_in_replacement && self.open_braces <= 1 => return None,
            Token::CloseBrace => self.open_braces = self.open_braces.saturating_sub(1),
            Token::OpenBrace => self.open_braces += 1,
            Token::Implies => (self.is_in_replacement, self.open_braces) = (true, 0),
            _ => {}
        }
        Some(Self { previous: token, ..self })
    }
}

pub(super) fn name_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}
