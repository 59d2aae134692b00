//! Which value each name stands for.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use crate::base::{Diagnostic, Id, Table, count, did_you_mean};
use crate::ir::{After, NameId, ValueId};
use crate::text::locate::definition_span;
use crate::text::token::Lexeme;

/// `%a`, or the `%0:2` that names several results.
#[derive(Clone, Copy)]
pub(super) struct ResultName {
    pub name: Lexeme,
    pub size: u32,
}

/// The value of each visible name. The source of lexemes has a handle too, to read ahead with.
#[derive(Clone, Default)]
pub(in crate::text) struct Bindings(Rc<RefCell<Table<NameId, Option<ValueId>>>>);

impl Bindings {
    /// Brings what these lexemes will look up into the cache, together.
    pub fn warm(&self, lexemes: &[Lexeme]) {
        let table = self.0.borrow();
        std::hint::black_box(
            lexemes.iter().filter(|&&lexeme| table[name_of(lexeme)].is_some()).count(),
        );
    }

    #[inline]
    fn get(&self, name: NameId) -> Option<ValueId> {
        self.0.borrow()[name]
    }

    /// Gives what the name stood for.
    #[inline]
    fn set(&self, name: NameId, value: Option<ValueId>) -> Option<ValueId> {
        std::mem::replace(&mut self.0.borrow_mut()[name], value)
    }
}

pub(super) struct Scopes {
    bindings: Bindings,
    /// The bound names, innermost last.
    bound: Vec<NameId>,
    group_sizes: FxHashMap<ValueId, u32>,
    /// Stands for whatever an undefined name meant. It has no type.
    poison: ValueId,
    unresolved: Vec<Unresolved>,
    /// The names in `unresolved` that belong to the current function.
    unresolved_names: FxHashSet<NameId>,
    function_start: usize,
    pub needs_names: bool,
}

/// A use of a name that is not bound. What to say depends on the rest of its function.
struct Unresolved {
    name: Lexeme,
    values_before: usize,
    function_values: Range<usize>,
}

fn name_of(lexeme: Lexeme) -> NameId {
    NameId::from_index(lexeme.key as usize)
}

impl Scopes {
    pub fn new(poison: ValueId) -> Self {
        Self {
            bindings: Bindings::default(),
            bound: Vec::new(),
            group_sizes: FxHashMap::default(),
            poison,
            unresolved: Vec::new(),
            unresolved_names: FxHashSet::default(),
            function_start: poison.index() + 1,
            needs_names: false,
        }
    }

    /// Pass this to [`Self::leave`] when the region ends.
    pub fn mark(&self) -> usize {
        self.bound.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.bound.drain(mark..).for_each(|name| _ = self.bindings.set(name, None));
    }

    pub fn end_function(&mut self, value_count: usize) {
        let uses = self.unresolved.iter_mut().rev().take(self.unresolved_names.len());
        uses.for_each(|unresolved| unresolved.function_values = self.function_start..value_count);
        self.unresolved_names.clear();
        self.function_start = value_count;
    }
}

impl Builder<'_> {
    pub fn bindings(&self) -> Bindings {
        self.scopes.bindings.clone()
    }

    /// Gives how many names there are: always one.
    #[inline]
    pub fn result_name(&mut self, name: Lexeme, size: Option<Lexeme>) -> u32 {
        let size = size.map_or(1, |size| {
            // Each result takes text to use or to type, so more than that is only a way to hang.
            let room = self.text.len().saturating_sub(self.module.value_count());
            let written =
                size.text(self.text).parse().ok().filter(|&n: &u32| n > 0 && n as usize <= room);
            written.unwrap_or_else(|| {
                self.error(size.span, "expected the number of results");
                1
            })
        });
        self.result_names.push(ResultName { name, size });
        1
    }

    /// Makes the values that a name defines, and binds it to the first.
    #[inline]
    pub(super) fn define(&mut self, ResultName { name, size }: ResultName) -> ValueId {
        let first = self.module.raw_value(Some(name_of(name)), None);
        if size > 1 {
            (1..size).for_each(|_| _ = self.module.raw_value(Some(name_of(name)), None));
            self.scopes.group_sizes.insert(first, size);
            self.scopes.needs_names = true;
        }
        match self.scopes.bindings.set(name_of(name), Some(first)) {
            None => self.scopes.bound.push(name_of(name)),
            Some(earlier) => self.redefinition(name, earlier),
        }
        first
    }

    #[cold]
    fn redefinition(&mut self, name: Lexeme, earlier: ValueId) {
        // Later uses could mean either.
        self.scopes.bindings.set(name_of(name), Some(self.scopes.poison));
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

    #[inline]
    fn resolve(&mut self, name: Lexeme, index: Option<Lexeme>) -> ValueId {
        match (self.scopes.bindings.get(name_of(name)), index) {
            (Some(value), None) => value,
            (Some(first), Some(index)) => self.group_member(name, first, index),
            (None, _) => self.unresolved(name),
        }
    }

    fn group_member(&mut self, name: Lexeme, first: ValueId, index: Lexeme) -> ValueId {
        let size = self.scopes.group_sizes.get(&first).map_or(1, |&size| size as usize);
        match index.text(self.text)[1..].parse::<usize>() {
            Ok(index) if index < size => return ValueId::from_index(first.index() + index),
            _ if first == self.scopes.poison => {}
            _ => self.error(
                index.span,
                format!("`{}` names {}", name.text(self.text), count(size, "value")),
            ),
        }
        self.scopes.poison
    }

    /// One misspelt definition makes many bad uses, so each name is reported once a function.
    #[cold]
    fn unresolved(&mut self, name: Lexeme) -> ValueId {
        if self.scopes.unresolved.len() <= self.error_limit
            && self.scopes.unresolved_names.insert(name_of(name))
        {
            let values_before = self.module.value_count();
            self.scopes.unresolved.push(Unresolved { name, values_before, function_values: 0..0 });
        }
        self.scopes.poison
    }

    pub(super) fn report_unresolved(&mut self) {
        for Unresolved { name, values_before, function_values } in
            std::mem::take(&mut self.scopes.unresolved)
        {
            let (module, text) = (&self.module, name.text(self.text));
            let named = |range: Range<usize>| {
                range.map(ValueId::from_index).filter(|&value| module.name_id(value).is_some())
            };
            let is_it = |&value: &ValueId| module.name_id(value) == Some(name_of(name));
            let earlier = || named(function_values.start..values_before);
            let error = if let Some(value) = earlier().rfind(is_it) {
                Diagnostic::error(format!("`{text}` is used outside the region that defines it"))
                    .with_note(
                        definition_span(module, value, text),
                        "defined here; `yield` it to use it outside",
                    )
            } else if let Some(value) = named(values_before..function_values.end).find(is_it) {
                Diagnostic::error(format!("`{text}` is used before its definition"))
                    .with_note(definition_span(module, value, text), "defined here")
            } else {
                const MOST_COMPARED: usize = 10_000;
                let names = earlier().rev().take(MOST_COMPARED).map(|value| module.name(value));
                Diagnostic::error(format!(
                    "`{text}` is not defined{}",
                    did_you_mean("%", &text[1..], names)
                ))
            };
            self.errors.push(error.at(name.span));
        }
    }
}
