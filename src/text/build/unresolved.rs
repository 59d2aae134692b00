//! Uses of names that are not bound. What to say of one depends on the rest of its function, so
//! they are reported at the end.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use crate::base::{Diagnostic, Id, Suggester};
use crate::ir::{NameId, ValueId};
use crate::text::locate::definition_span;
use crate::text::token::Lexeme;

#[derive(Default)]
pub(super) struct Unresolved {
    uses: Vec<Use>,
    /// The names that are not to be reported, or not again, in the current function.
    suppressed: FxHashSet<NameId>,
    /// Where the current function starts in `uses`, and among the values.
    first_use: usize,
    first_value: usize,
}

struct Use {
    name: Lexeme,
    values_before: usize,
    function_values: Range<usize>,
}

impl Unresolved {
    pub fn end_function(&mut self, value_count: usize) {
        for unbound in &mut self.uses[self.first_use..] {
            unbound.function_values = self.first_value..value_count;
        }
        (self.first_use, self.first_value) = (self.uses.len(), value_count);
        self.suppressed = FxHashSet::default();
    }
}

impl Builder<'_> {
    /// Notes a name that broken text may have defined, so that its uses are not blamed.
    pub fn maybe_defined(&mut self, name: Lexeme) {
        self.scopes.unresolved.suppressed.insert(name.name());
        if !self.scopes.is_bound(name.name()) {
            self.mark(|marks| marks.definition(name, None, 1));
        }
    }

    /// One misspelt definition makes many bad uses, so each name is reported once a function.
    #[cold]
    pub(super) fn note_unresolved(&mut self, name: Lexeme) {
        let Unresolved { uses, suppressed, .. } = &mut self.scopes.unresolved;
        if uses.len() <= self.error_limit && suppressed.insert(name.name()) {
            let values_before = self.module.value_count();
            uses.push(Use { name, values_before, function_values: 0..0 });
        }
    }

    pub(super) fn report_unresolved(&mut self) {
        let uses = std::mem::take(&mut self.scopes.unresolved.uses);
        if uses.is_empty() {
            return;
        }
        let (module, values_named) = (&self.module, self.values_named(&uses));
        let mut suggester = Suggester::default();
        for Use { name, values_before, function_values } in uses {
            let (text, values_named) = (name.text(self.text), &values_named[&name.name()]);
            let (earlier, later) = values_named
                .split_at(values_named.partition_point(|value| value.index() < values_before));
            let is_local = |value: &&ValueId| function_values.contains(&value.index());
            let error = if let Some(&value) = earlier.last().filter(is_local) {
                Diagnostic::error(format!("`{text}` is used outside the region that defines it"))
                    .with_note(
                        definition_span(module, value, text),
                        "defined here; `yield` it to use it outside",
                    )
            } else if let Some(&value) = later.first().filter(is_local) {
                Diagnostic::error(format!("`{text}` is used before its definition"))
                    .with_note(definition_span(module, value, text), "defined here")
            } else {
                let values = (function_values.start..values_before).rev().map(ValueId::from_index);
                let names = values.map(|value| module.name_id(value).map(|_| module.name(value)));
                let hint = suggester.did_you_mean("%", &text[1..], names);
                Diagnostic::error(format!("`{text}` is not defined{hint}"))
            };
            self.errors.push(error.at(name.span));
        }
    }

    /// For each name in `uses`, all the values that have it, in order.
    fn values_named(&self, uses: &[Use]) -> FxHashMap<NameId, Vec<ValueId>> {
        let mut values_named: FxHashMap<_, _> =
            uses.iter().map(|unbound| (unbound.name.name(), Vec::new())).collect();
        for value in (0..self.module.value_count()).map(ValueId::from_index) {
            if let Some(list) =
                self.module.name_id(value).and_then(|name| values_named.get_mut(&name))
            {
                list.push(value);
            }
        }
        values_named
    }
}
