//! Explains a syntax error, and mends the tokens so that parsing can find the next mistake.
//!
//! A slip that is recognised gets the smallest repair, such as a comma put in. Otherwise the whole
//! statement or function gives way to a `Broken` token that still defines its names.

mod characters;
mod explain;
mod layout;

use std::ops::Range;

use lalrpop_util::ParseError;

pub(super) use characters::stray_character;

use super::parse::SyntaxError;
use super::token::{Lexeme, Token};
use crate::base::{Diagnostic, Source, Span};

enum Repair {
    InsertAt(usize, Token),
    Remove(Range<usize>),
    Respell(usize, Token),
    /// Removes every invalid token with the same text as the unexpected one.
    RemoveAllLikeIt,
    GiveUp,
}

pub(super) struct Mender<'s> {
    source: &'s Source,
    lexemes: Vec<Lexeme>,
    end: usize,
    /// Where the last error was, and whether its statement was given up.
    last: Option<(Span, bool)>,
    /// Names whose definitions lacked their `%` or `@`. Their uses are not to blame.
    lost_names: Vec<String>,
}

impl<'s> Mender<'s> {
    pub fn new(source: &'s Source, lexemes: Vec<Lexeme>, end: usize) -> Self {
        Self { source, lexemes, end, last: None, lost_names: Vec::new() }
    }

    pub fn into_lost_names(self) -> Vec<String> {
        self.lost_names
    }

    pub fn lexemes(&self) -> &[Lexeme] {
        &self.lexemes
    }

    /// Reports an error that came after `read` tokens, and says whether another parse is worth
    /// trying.
    pub fn mend(&mut self, error: SyntaxError, read: usize, errors: &mut Vec<Diagnostic>) -> bool {
        let (at, expected) = match error {
            ParseError::User { error } => {
                errors.push(*error);
                return false;
            }
            ParseError::UnrecognizedEof { expected, .. } => (read, expected),
            ParseError::UnrecognizedToken { expected, .. } => (read - 1, expected),
            ParseError::ExtraToken { .. } | ParseError::InvalidToken { .. } => {
                (read - 1, Vec::new())
            }
        };
        let scene = layout::Scene::new(self.source, &self.lexemes, at, self.end, expected);
        let (diagnostic, mut repair) = scene.explain();
        let here = scene.span();
        // An error right where the last was mended means that the guess was wrong.
        let is_follow_on = self.last.is_some_and(|(last, _)| scene.is_close_after(last));
        match self.last {
            Some((last, true)) if here <= last => return false,
            _ if is_follow_on && scene.token(at).is_some() => repair = Repair::GiveUp,
            _ => errors.push(diagnostic),
        }
        self.last = Some((here, matches!(repair, Repair::GiveUp)));
        let (range, replacement) = match repair {
            Repair::InsertAt(index, token) => {
                let end = scene.span_of(index.saturating_sub(1)).end;
                (index..index, vec![Lexeme { token, span: Span { start: end, end }, key: 0 }])
            }
            Repair::Remove(range) => (range, Vec::new()),
            Repair::Respell(index, token) => {
                (index..index + 1, vec![Lexeme { token, ..self.lexemes[index] }])
            }
            Repair::GiveUp => {
                self.lost_names.extend(scene.name_without_sigil());
                scene.broken_stand_in()
            }
            Repair::RemoveAllLikeIt => {
                let (text, stray) = (self.source.text(), scene.text(at));
                self.lexemes
                    .retain(|lexeme| lexeme.token != Token::Invalid || lexeme.text(text) != stray);
                return true;
            }
        };
        self.lexemes.splice(range, replacement);
        true
    }
}
