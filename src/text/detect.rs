//! Questions about a text that its tokens answer, with no need to parse it.

use super::lexer::Tokens;
use super::token::{Lexeme, Token};

/// Whether a text has a function or an op that MLIR could not read.
pub(crate) fn has_custom_form(text: &str) -> bool {
    let next = Tokens::new(text, 0..text.len()).skip(1);
    Tokens::new(text, 0..text.len()).zip(next).any(|(first, next)| match first.token {
        Token::Word => next.token == Token::OpenParen && first.text(text) != "callsite",
        Token::Func => first.text(text) == "func" && next.token != Token::Equals,
        Token::Constant | Token::Loop | Token::If => {
            !matches!(next.token, Token::Equals | Token::Comma | Token::CloseBrace)
        }
        _ => false,
    })
}

/// Whether a text has any function.
pub(crate) fn has_function(text: &str) -> bool {
    Tokens::new(text, 0..text.len())
        .any(|lexeme| matches!(lexeme.token, Token::Func | Token::GenericFunc))
}

/// The index of the `module` around the functions, if there is one. Only aliases and rules come
/// before it.
pub(super) fn module_start(lexemes: &[Lexeme]) -> Option<usize> {
    use Token::{Func, GenericFunc, GenericModule, Module, OpenBrace, Rule};
    let mut follows_rule = false;
    let first = lexemes.iter().position(|lexeme| {
        follows_rule |= lexeme.token == Rule;
        matches!(lexeme.token, Module | GenericModule | Func | GenericFunc)
            || lexeme.token == OpenBrace && !follows_rule
    })?;
    matches!(lexemes[first].token, Module | GenericModule).then_some(first)
}
