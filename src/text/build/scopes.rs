//! Which value each name stands for.

use rustc_hash::FxHashMap;

use super::Builder;
use super::unresolved::Unresolved;
use crate::base::{Diagnostic, Id, Table, count};
use crate::ir::{After, NameId, ValueId};
use crate::tensor::check_digit_count;
use crate::text::literal;
use crate::text::locate::definition_span;
use crate::text::token::Lexeme;

/// `%a`, or the `%0:2` that names several results.
#[derive(Clone, Copy)]
pub(super) struct ResultName {
    pub name: Lexeme,
    pub size: u32,
}

pub(super) struct Scopes {
    /// The value of each visible name.
    bindings: Table<NameId, Option<ValueId>>,
    /// The bound names, innermost last.
    bound: Vec<NameId>,
    group_sizes: FxHashMap<ValueId, u32>,
    /// Stands for whatever an undefined name meant. It has no type.
    poison: ValueId,
    pub unresolved: Unresolved,
    pub needs_names: bool,
}

impl Scopes {
    pub fn new(poison: ValueId) -> Self {
        Self {
            bindings: Table::default(),
            bound: Vec::new(),
            group_sizes: FxHashMap::default(),
            poison,
            unresolved: Unresolved::default(),
            needs_names: false,
        }
    }

    /// Pass this to [`Self::leave`] when the region ends.
    pub fn mark(&self) -> usize {
        self.bound.len()
    }

    pub fn is_bound(&self, name: NameId) -> bool {
        self.bindings[name].is_some()
    }

    pub fn leave(&mut self, mark: usize) {
        self.bound.drain(mark..).for_each(|name| self.bindings[name] = None);
    }
}

impl Builder<'_> {
    /// Gives how many names there are: always one.
    #[inline]
    pub fn result_name(&mut self, name: Lexeme, size: Option<Lexeme>) -> u32 {
        let size = size.map_or(1, |size| {
            // No real file has more values than bytes, and `%a:4000000000` must not make them.
            let room = self.text.len().saturating_sub(self.module.value_count());
            let complaint = "expected the number of results";
            let written =
                literal::integer(self.text, size.range(), complaint).and_then(|n: u32| {
                    let fits = (1..=room).contains(&(n as usize));
                    fits.then_some(n).ok_or_else(|| Diagnostic::error(complaint).at(size.span))
                });
            self.or_report(written).unwrap_or(1)
        });
        self.result_names.push(ResultName { name, size });
        1
    }

    /// Makes the values that a name defines, and binds it to the first.
    #[inline]
    pub(super) fn define(&mut self, ResultName { name, size }: ResultName) -> ValueId {
        let first = self.module.raw_value(Some(name.name()), None);
        if size > 1 {
            (1..size).for_each(|_| _ = self.module.raw_value(Some(name.name()), None));
            self.scopes.group_sizes.insert(first, size);
            self.scopes.needs_names = true;
        }
        self.mark(|marks| marks.definition(name, Some(first), size));
        self.bind(name, first);
        first
    }

    #[inline(always)]
    pub(super) fn bind(&mut self, name: Lexeme, value: ValueId) {
        match self.scopes.bindings[name.name()].replace(value) {
            None => self.scopes.bound.push(name.name()),
            Some(earlier) => self.redefinition(name, earlier),
        }
    }

    #[cold]
    fn redefinition(&mut self, name: Lexeme, earlier: ValueId) {
        // Later uses could mean either.
        self.scopes.bindings[name.name()] = Some(self.scopes.poison);
        let text = name.text(self.text);
        let mut error = Diagnostic::error(format!("`{text}` is defined twice")).at(name.span);
        if earlier != self.scopes.poison
            && self.module.is_defined(earlier)
            && !self.is_over_error_limit()
        {
            error =
                error.with_note(definition_span(&self.module, earlier, text), "first defined here");
        }
        self.report(error);
    }

    #[inline]
    pub fn operand(&mut self, name: Lexeme, index: Option<Lexeme>) {
        let value = self.resolve(name, index);
        self.operands.push(value);
    }

    pub fn constraint(&mut self, name: Lexeme, index: Option<Lexeme>, tied: bool) {
        let value = self.resolve(name, index);
        self.constraints.push(After { value, tied });
    }

    #[inline(always)]
    fn resolve(&mut self, name: Lexeme, index: Option<Lexeme>) -> ValueId {
        match (self.scopes.bindings[name.name()], index) {
            (Some(value), None) => value,
            (Some(first), Some(index)) => self.group_member(name, first, index),
            (None, _) => {
                self.note_unresolved(name);
                self.scopes.poison
            }
        }
    }

    #[cold]
    fn group_member(&mut self, name: Lexeme, first: ValueId, index: Lexeme) -> ValueId {
        let size = self.scopes.group_sizes.get(&first).map_or(1, |&size| size as usize);
        let digits = &index.text(self.text)[1..];
        match check_digit_count(digits).map(|()| digits.parse::<usize>()) {
            Err(why) => self.error(index.span, why),
            Ok(Ok(index)) if index < size => return ValueId::from_index(first.index() + index),
            _ if first == self.scopes.poison => {}
            _ => self.error(
                index.span,
                format!("`{}` names {}", name.text(self.text), count(size, "value")),
            ),
        }
        self.scopes.poison
    }

    /// Stands in for an operand that could not be parsed.
    pub fn broken_operand(&mut self) {
        self.operands.push(self.scopes.poison);
    }
}
