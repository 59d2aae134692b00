//! Explains a syntax error, and mends the tokens so that parsing can find the next mistake.
//!
//! A slip that is recognised gets the smallest repair, such as a comma put in. Otherwise the whole
//! statement or header gives way to a stand-in.

mod brackets;
mod explain;
mod foreign;
mod layout;
mod stand_in;
mod statements;
mod unexpected;

use std::ops::Range;

use lalrpop_util::ParseError;

use super::build::Fatal;
use super::token::{Lexeme, Token};
use crate::base::{Diagnostic, Id, Source, Span};
use crate::ir::NameTable;

pub(super) type SyntaxError = ParseError<(), Lexeme, Fatal>;

type Explanation = (Diagnostic, Repair);

enum Repair {
    InsertAt(usize, Token),
    Remove(Range<usize>),
    Respell(usize, Token),
    /// For a slip that is all over the text and is reported once. The ranges are in order.
    RemoveEach(Vec<Range<usize>>),
    /// Puts a stand-in for the statement or the header.
    GiveUp,
}

pub(super) struct Mender<'s> {
    source: &'s Source,
    lexemes: Vec<Lexeme>,
    end: usize,
    /// Where the last error was, and whether its statement was given up.
    last: Option<(Span, bool)>,
    names: NameTable,
}

impl<'s> Mender<'s> {
    pub fn new(source: &'s Source, lexemes: Vec<Lexeme>, names: NameTable, end: usize) -> Self {
        Self { source, lexemes, end, last: None, names }
    }

    pub fn into_names(self) -> NameTable {
        self.names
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
                let (range, mut stand_in) = scene.stand_in();
                stand_in.iter_mut().for_each(|lexeme| self.name_bare_value(lexeme));
                (range, stand_in)
            }
            Repair::RemoveEach(ranges) => {
                let (mut doomed, mut indices) = (ranges.into_iter().flatten().peekable(), 0..);
                self.lexemes.retain(|_| {
                    indices.next().and_then(|index| doomed.next_if_eq(&index)).is_none()
                });
                return true;
            }
        };
        self.lexemes.splice(range, replacement);
        true
    }

    /// Gives the `y` of `y = ...` the key that `%y` has.
    fn name_bare_value(&mut self, lexeme: &mut Lexeme) {
        let (source, text) = (self.source.text(), lexeme.text(self.source.text()));
        if lexeme.token == Token::Value && !text.starts_with('%') {
            let hash = NameTable::hash(text.as_bytes());
            lexeme.key = self.names.intern_parsed(source, lexeme.range(), hash).index() as u32;
        }
    }
}
