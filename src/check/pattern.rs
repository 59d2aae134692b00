//! A pattern: what to search for once its variables are filled in, and what a match defines.

use std::borrow::Cow;
use std::rc::Rc;

use super::input::Form;
use super::numeric::{Block, NoValue};
use super::posix::Regex;
use super::search::{Match, Query, Step};
use super::variables::{Value, Variables};

pub(super) struct Pattern<'a> {
    pub text: &'a str,
    pub pieces: Vec<Piece<'a>>,
}

pub(super) enum Piece<'a> {
    Text(Cow<'a, str>),
    Regex(Rc<Regex>),
    Define(&'a str, Rc<Regex>),
    /// A variable that an earlier directive or `-D` defines.
    Use(&'a str),
    /// A variable that the piece at this index defines.
    Again(usize),
    Line(String),
    /// With the regex for any number in its format.
    Number(Box<Block<'a>>, Rc<Regex>),
}

impl<'a> Piece<'a> {
    /// The variable or the expression whose value it matches.
    fn substitution(&self) -> Option<&'a str> {
        match self {
            Self::Use(name) => Some(name),
            Self::Number(block, _) => block.expression.as_ref().map(|expression| expression.text),
            _ => None,
        }
    }

    /// Whether the same text in another directive could match something else.
    fn varies(&self) -> bool {
        matches!(self, Self::Line(_)) || self.substitution().is_some()
    }

    fn step<'q>(&'q self, variables: &'q Variables, form: Form) -> Result<Step<'q>, NoValue<'a>> {
        Ok(match self {
            Self::Text(text) => Step::Text(text.as_bytes().into()),
            Self::Line(number) => Step::Text(number.as_bytes().into()),
            Self::Regex(regex) | Self::Define(_, regex) => Step::Regex(regex),
            Self::Use(name) => {
                Step::Text(variables.text(name).ok_or(NoValue::Undefined(name))?.into())
            }
            Self::Again(index) => Step::Again(*index),
            Self::Number(block, any) => match block.evaluate(|name| variables.number(name))? {
                Some(number) => {
                    let digits = block.format.write(&number).map_err(NoValue::Arithmetic)?;
                    Step::Text(form.fold(digits.into_bytes()).into())
                }
                None => Step::Regex(any),
            },
        })
    }
}

impl<'a> Pattern<'a> {
    /// As in FileCheck, a label may still match any number, and capture it.
    pub fn can_be_label(&self) -> bool {
        !self.pieces.iter().any(|piece| piece.varies() || matches!(piece, Piece::Define(..)))
    }

    pub fn longest_text(&self) -> Option<&str> {
        let texts = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text.as_ref()),
            _ => None,
        });
        texts.max_by_key(|text| text.len())
    }

    /// Patterns with the same identity always match alike. One that depends on more has none.
    pub fn identity(&self) -> Option<(&'a str, bool)> {
        let varies = self.pieces.iter().any(Piece::varies);
        (!varies).then_some((self.text, matches!(self.pieces[..], [Piece::Text(_)])))
    }

    /// What to search for, with a step for each piece.
    pub fn query<'q>(
        &'q self,
        variables: &'q Variables,
        form: Form,
    ) -> Result<Query<'q>, NoValue<'a>> {
        let steps = self.pieces.iter().map(|piece| piece.step(variables, form));
        steps.collect::<Result<_, _>>().map(Query::new)
    }

    /// Defines the variables that a match in `input` gives values. Fails on too large a number.
    pub fn capture(
        &self,
        found: &Match,
        input: &'a [u8],
        variables: &mut Variables<'a>,
    ) -> Result<(), String> {
        for (index, name) in self.definitions() {
            let text = &input[found.step(index)];
            let value = match &self.pieces[index] {
                Piece::Number(block, _) => Value::Number(block.format.read(text)?),
                _ => Value::Text(text.into()),
            };
            variables.define(name, value);
        }
        Ok(())
    }

    /// Each variable that it defines, with the index of its piece.
    pub fn definitions(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.pieces.iter().enumerate().filter_map(|(index, piece)| match piece {
            Piece::Define(name, _) => Some((index, *name)),
            Piece::Number(block, _) => Some((index, block.name?)),
            _ => None,
        })
    }

    /// Each variable or expression that it takes from elsewhere, with the text that it stands for.
    pub fn substitutions<'q>(
        &'q self,
        variables: &'q Variables,
        form: Form,
    ) -> impl Iterator<Item = (&'a str, Cow<'q, [u8]>)> {
        self.pieces.iter().filter_map(move |piece| {
            match (piece.substitution()?, piece.step(variables, form).ok()?) {
                (written, Step::Text(text)) => Some((written, text)),
                _ => None,
            }
        })
    }
}
