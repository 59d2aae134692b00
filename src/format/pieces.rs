//! What each token is to the layout: whether a space goes before it, and whether a line may start
//! there.

use super::literals::respaced;
use crate::text::{Lexeme, SourceMap, Token};

/// The gap before a token, as a place to break the line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// A statement starts.
    Statement,
    /// A block's `}`.
    BlockEnd,
    /// `^bb0`, which lines up with its block's `}`.
    Label,
    /// A part of a statement that may move to the next line, such as `{...}` or `: type`.
    Clause,
    FirstItem,
    /// After a comma in a list.
    NextItem,
    /// A list's closing bracket.
    ListEnd,
    /// No line starts here, unless a comment makes one.
    Glued,
}

/// What a token starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opens {
    Nothing,
    Block,
    List {
        /// The index of its closing bracket.
        end: u32,
        /// Whether its items are bare names, numbers or types, several of which can share a line.
        is_simple: bool,
    },
}

pub(super) struct Piece {
    pub lexeme: Lexeme,
    pub place: Place,
    pub opens: Opens,
    pub has_space: bool,
    /// The characters on its first line.
    pub width: u32,
}

pub(super) fn pieces(text: &str, map: &SourceMap) -> Vec<Piece> {
    let mut pieces: Vec<Piece> =
        map.lexemes.iter().map(|&lexeme| Piece::new(text, lexeme)).collect();
    for block in &map.blocks {
        pieces[map.lexemes_before(block.open.range().start)].opens = Opens::Block;
        pieces[map.lexemes_before(block.close.range().start)].place = Place::BlockEnd;
    }
    for statement in &map.statements {
        pieces[map.lexemes_before(statement.span.range().start)].place = Place::Statement;
    }
    for label in pieces.iter_mut().filter(|piece| piece.token() == Token::Label) {
        label.place = Place::Label;
    }
    find_lists(&mut pieces);
    find_breaks_and_spaces(&mut pieces);
    pieces
}

impl Piece {
    fn new(text: &str, lexeme: Lexeme) -> Self {
        let text = lexeme.text(text);
        let width = match respaced(lexeme.token, text) {
            Some(spaced) => spaced.len(),
            None => text.chars().take_while(|c| !matches!(c, '\n' | '\r')).count(),
        };
        let (place, opens) = (Place::Glued, Opens::Nothing);
        Self { lexeme, place, opens, has_space: true, width: width as u32 }
    }

    fn token(&self) -> Token {
        self.lexeme.token
    }
}

/// Pairs the brackets. Those that only hug a pair of braces, as in the generic form's `({ ... })`
/// and `<{ ... }>`, are no list.
fn find_lists(pieces: &mut [Piece]) {
    // Each open bracket, and whether it is simple so far.
    let mut open: Vec<(usize, bool)> = Vec::new();
    for index in 0..pieces.len() {
        let (token, is_block) = (pieces[index].token(), pieces[index].opens == Opens::Block);
        if let Some((_, is_simple)) = open.last_mut() {
            *is_simple &=
                token.closer().is_none() && !matches!(token, Token::Colon | Token::Equals);
        }
        if is_block {
            open.clear();
        } else if token.closer().is_some() {
            open.push((index, true));
        } else if let Some((start, is_simple)) = open.pop_if(|_| token.is_closer())
            && pieces[start].token() != Token::OpenAngle
        {
            pieces[start].opens = Opens::List { end: index as u32, is_simple };
            pieces[start + 1].place = Place::FirstItem;
            pieces[index].place = Place::ListEnd;
        }
    }
}

fn find_breaks_and_spaces(pieces: &mut [Piece]) {
    let (mut depth, mut is_in_label, mut is_in_types) = (0_usize, false, false);
    let mut location_end = 0;
    for index in 1..pieces.len() {
        let (before, this) = (&pieces[index - 1], &pieces[index]);
        depth += usize::from(matches!(before.opens, Opens::List { .. }));
        if let (Token::Loc, Opens::List { end, .. }) = (before.token(), this.opens) {
            location_end = end as usize;
        }
        if matches!(this.place, Place::Statement | Place::Label | Place::BlockEnd) {
            (is_in_label, is_in_types) = (this.place == Place::Label, false);
        }
        is_in_types |= depth == 0 && this.token() == Token::Colon;
        let token_at = |index: usize| pieces.get(index).map(Piece::token);
        let is_group = |colon: usize| {
            [colon.wrapping_sub(1), colon, colon + 1].map(token_at)
                == [Token::Value, Token::Colon, Token::Number].map(Some)
        };
        let has_space = match (before.token(), this.token()) {
            _ if is_group(index) || is_group(index - 1) => false,
            (Token::To, Token::Colon) => true,
            (Token::Colon, _) | (_, Token::Colon | Token::OpenBracket) if index < location_end => {
                false
            }
            (Token::Value, Token::Colon) if depth > 0 => false,
            (_, Token::Colon) if is_in_label && depth == 0 => false,
            _ => has_space(before, this),
        };
        let place = match this.place {
            Place::Glued if depth > 0 && before.token() == Token::Comma => Place::NextItem,
            // `: (operands) -> results` is one clause.
            Place::Glued if is_in_types && this.token() == Token::Arrow => Place::Glued,
            Place::Glued if depth == 0 && has_space && starts_clause(before, this) => Place::Clause,
            place => place,
        };
        depth -= usize::from(place == Place::ListEnd);
        (pieces[index].has_space, pieces[index].place) = (has_space, place);
    }
}

fn has_space(before: &Piece, this: &Piece) -> bool {
    use Token::{Arrow, CloseAngle, CloseParen, Colon, Comma, Equals, Index, OpenParen};
    let starts_block = before.opens == Opens::Block;
    match (before.token(), this.token()) {
        _ if starts_block || this.place == Place::BlockEnd => {
            !(starts_block && this.place == Place::BlockEnd)
        }
        (opener, _) if opener.closer().is_some() => false,
        (_, closer) if closer.is_closer() => false,
        (_, Comma | Index) | (Token::Negative, _) => false,
        (Token::Where | Token::Comparison | Token::Additive | Token::Multiplicative, _) => true,
        (before, OpenParen) => {
            matches!(before, Arrow | CloseAngle | CloseParen | Colon | Comma | Equals)
        }
        _ => true,
    }
}

fn starts_clause(before: &Piece, this: &Piece) -> bool {
    use Token::{After, Arrow, Attributes, Capture, Carry, Colon, Comma, Loc, Scan, While};
    match (before.token(), this.token()) {
        _ if this.opens == Opens::Block => false,
        (Attributes | Token::Equals | Token::Yield, _) => false,
        (Comma, _) | (_, Token::OpenAngle | Token::OpenBrace | Token::Where) => true,
        (_, After | Arrow | Attributes | Capture | Carry | Colon | Loc | Scan | While) => true,
        _ => false,
    }
}
