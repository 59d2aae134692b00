//! Explains a syntax error, and repairs the tokens so that parsing can find the next mistake.
//!
//! A mistake that is recognised gets the smallest repair, such as a comma put in. Otherwise the
//! whole statement or header is replaced by a placeholder.

mod brackets;
mod context;
mod explain;
mod foreign;
mod placeholder;
mod rules;
mod statements;
mod unexpected;

use std::ops::Range;

use lalrpop_util::ParseError;

use super::build::Fatal;
use super::token::{Lexeme, Token};
use crate::base::{Diagnostic, Id, Source, Span};
use crate::ir::{Lookup, NameTable};

pub(super) type SyntaxError = ParseError<(), Lexeme, Fatal>;

type Explanation = (Diagnostic, Repair);

enum Repair {
    InsertAt(usize, Token),
    Remove(Range<usize>),
    Replace(usize, Token),
    /// For a mistake that is all over the text and is reported once. The ranges are in order.
    RemoveEach(Vec<Range<usize>>),
    /// Puts a placeholder in place of the statement or the header.
    Skip,
}

/// The tokens of a text, with the repairs so far.
pub(super) struct Recovery<'s> {
    source: &'s Source,
    lexemes: Vec<Lexeme>,
    end: usize,
    /// Where the last error was, and whether its statement was skipped.
    last: Option<(Span, bool)>,
    names: NameTable,
}

impl<'s> Recovery<'s> {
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
    pub fn repair(
        &mut self,
        error: SyntaxError,
        read: usize,
        errors: &mut Vec<Diagnostic>,
    ) -> bool {
        let (at, mut expected) = match error {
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
        expected.retain(|terminal| !terminal.starts_with("Joined"));
        let context =
            context::ErrorContext::new(self.source, &self.lexemes, at, self.end, expected);
        let (diagnostic, mut repair) = context.explain();
        let here = context.span();
        // An error right where the last was repaired means that the guess was wrong.
        let is_follow_on = self.last.is_some_and(|(last, _)| context.is_close_after(last));
        match self.last {
            Some((last, true)) if here <= last => return false,
            _ if is_follow_on && context.token(at).is_some() => repair = Repair::Skip,
            _ => errors.push(diagnostic),
        }
        self.last = Some((here, matches!(repair, Repair::Skip)));
        let (range, replacement) = match repair {
            Repair::InsertAt(index, token) => {
                let end = context.span_of(index.saturating_sub(1)).end;
                (index..index, vec![Lexeme { token, span: Span { start: end, end }, key: 0 }])
            }
            Repair::Remove(range) => (range, Vec::new()),
            Repair::Replace(index, token) => {
                (index..index + 1, vec![Lexeme { token, ..self.lexemes[index] }])
            }
            Repair::Skip => {
                let (range, mut placeholder) = context.placeholder();
                placeholder.iter_mut().for_each(|lexeme| self.name_bare_value(lexeme));
                (range, placeholder)
            }
            Repair::RemoveEach(ranges) => {
                let (mut removed, mut indices) = (ranges.into_iter().flatten().peekable(), 0..);
                self.lexemes.retain(|_| {
                    indices.next().and_then(|index| removed.next_if_eq(&index)).is_none()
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
            let lookup = Lookup::new(source, lexeme.range(), 0);
            lexeme.key = self.names.intern_parsed(source, &lookup).index() as u32;
        }
    }
}
