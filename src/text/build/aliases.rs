//! `!name = type` and `#name = attribute`, and their uses.

use rustc_hash::FxHashMap;

use super::Builder;
use super::values::Value;
use crate::base::{Diagnostic, Span, Suggester};
use crate::ir::{Attr, ElemType, LocationId, MAX_NESTING, TypeId};
use crate::text::literal;
use crate::text::source_map::StatementKind;
use crate::text::token::{Lexeme, Token};

/// A few aliases that each hold the one before twice would otherwise fill any memory.
const MOST_EXPANDED_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(in crate::text) enum Meaning {
    Type(TypeId),
    Elem(ElemType),
    /// With about how many bytes it takes, and how deep its lists nest.
    Attr {
        value: Value,
        bytes: usize,
        depth: usize,
    },
    Location(LocationId),
    /// Its definition has a mistake, which has been reported.
    Broken,
}

impl Meaning {
    fn describe(&self) -> &'static str {
        match self {
            Self::Type(_) => "a tensor type",
            Self::Elem(_) => "an element type",
            Self::Attr { .. } | Self::Broken => "an attribute",
            Self::Location(_) => "a location",
        }
    }
}

#[derive(Default)]
pub(super) struct Aliases<'s> {
    /// Where each is defined, and as what.
    defined: FxHashMap<&'s str, (Span, Meaning)>,
    /// In the order of their definitions.
    names: Vec<&'s str>,
    /// What the uses of aliases and resources have stood for so far.
    expanded_bytes: usize,
    suggester: Suggester,
}

impl<'s> Builder<'s> {
    /// With no meaning, its uses are not blamed.
    pub fn define_alias(&mut self, name: Lexeme, meaning: Option<Meaning>) {
        self.mark(|marks| marks.statement(name, name, StatementKind::Other));
        let (text, meaning) = (name.text(self.text), meaning.unwrap_or(Meaning::Broken));
        if let Some(&(first, _)) = self.aliases.defined.get(text) {
            let error = Diagnostic::error(format!("`{text}` is defined twice")).at(name.span);
            return self.report(error.with_note(first, "first defined here"));
        }
        self.aliases.defined.insert(text, (name.span, meaning));
        self.aliases.names.push(text);
    }

    pub fn define_type(&mut self, name: Lexeme, ty: Lexeme) {
        if !name.text(self.text).starts_with('!') {
            return self.error(name.span, "the name of a type starts with `!`, as in `!t = ...`");
        }
        let meaning = match ty.token {
            Token::Word => self.elem_type(ty).map(Meaning::Elem),
            _ if ty.text(self.text).starts_with('!') => self.meaning(ty.span).cloned(),
            _ => self.ty(ty).map(Meaning::Type),
        };
        self.define_alias(name, meaning);
    }

    pub fn define_attr(&mut self, name: Lexeme) {
        let meaning = self.pop_value().map(|value| {
            let (bytes, depth) = measure(&value.attr);
            Meaning::Attr { value, bytes, depth }
        });
        self.define_alias(name, meaning);
    }

    /// Reports an alias that is not defined.
    fn meaning(&mut self, name: Span) -> Option<&Meaning> {
        let text = &self.text[name.range()];
        if !self.aliases.defined.contains_key(text) && !self.is_over_error_limit() {
            let Aliases { names, suggester, .. } = &mut self.aliases;
            let hint = suggester.did_you_mean("", text, names.iter().rev().copied().map(Some));
            self.error(name, format!("`{text}` is not defined before this{hint}"));
        }
        self.aliases.defined.get(text).map(|(_, meaning)| meaning)
    }

    /// What an alias stands for, if `pick` takes that. `wanted` says what it takes.
    pub(super) fn resolve_alias<T>(
        &mut self,
        name: Span,
        wanted: &str,
        pick: impl FnOnce(&Meaning) -> Option<T>,
    ) -> Option<T> {
        let meaning = self.meaning(name).filter(|it| !matches!(it, Meaning::Broken))?;
        let (picked, found) = (pick(meaning), meaning.describe());
        if picked.is_none() {
            let text = &self.text[name.range()];
            self.error(name, format!("`{text}` is {found}, but {wanted} is expected"));
        }
        picked
    }

    /// A type whose text has not been seen before.
    #[cold]
    pub(super) fn unfamiliar_type(&mut self, lexeme: Lexeme) -> Option<TypeId> {
        let (text, range) = (lexeme.text(self.text), lexeme.range());
        let elem = match text.find('!') {
            None => None,
            Some(0) => {
                return self.resolve_alias(
                    lexeme.span,
                    "a tensor type",
                    |meaning| match *meaning {
                        Meaning::Type(ty) => Some(ty),
                        _ => None,
                    },
                );
            }
            Some(at) => {
                let name = text[at..].trim_end_matches(['>', ' ', '\t']);
                Some(self.aliased_elem(Span::new(range.start + at..range.start + at + name.len()))?)
            }
        };
        let ty = self.or_report(literal::tensor_type(self.text, lexeme, elem))?;
        Some(self.module.intern_type(ty))
    }

    /// `f32`, or an alias of it.
    pub(super) fn elem_type(&mut self, lexeme: Lexeme) -> Option<ElemType> {
        match lexeme.text(self.text).starts_with('!') {
            true => self.aliased_elem(lexeme.span),
            false => self.or_report(literal::elem_type(self.text, lexeme.range())),
        }
    }

    fn aliased_elem(&mut self, name: Span) -> Option<ElemType> {
        self.resolve_alias(name, "an element type", |meaning| match *meaning {
            Meaning::Elem(elem) => Some(elem),
            _ => None,
        })
    }

    /// The value of an attribute's alias, which is used inside `list_depth` lists.
    pub(super) fn aliased_value(&mut self, name: Lexeme, list_depth: usize) -> Option<Value> {
        let (value, bytes, depth) =
            self.resolve_alias(name.span, "an attribute", |meaning| match meaning {
                Meaning::Attr { value, bytes, depth } => Some((value.clone(), *bytes, *depth)),
                _ => None,
            })?;
        if list_depth + depth > MAX_NESTING {
            let message = format!("lists nest too deeply: the limit is {MAX_NESTING} levels");
            self.error(name.span, message);
            return None;
        }
        self.expand(name, bytes).then_some(value)
    }

    /// Counts the bytes that a use stands for, and says whether they are within the limit.
    pub(super) fn expand(&mut self, name: Lexeme, bytes: usize) -> bool {
        let limit = MOST_EXPANDED_BYTES + 8 * self.text.len();
        let was_within = self.aliases.expanded_bytes <= limit;
        self.aliases.expanded_bytes = self.aliases.expanded_bytes.saturating_add(bytes);
        let is_within = self.aliases.expanded_bytes <= limit;
        if was_within && !is_within {
            self.error(name.span, "aliases and resources expand too far: the limit is 256 MiB");
        }
        is_within
    }
}

/// About how many bytes an attribute takes when nothing in it is shared, and how deep it nests.
fn measure(attr: &Attr) -> (usize, usize) {
    let own = size_of::<Attr>();
    match attr {
        Attr::List(entries) => entries
            .iter()
            .map(measure)
            .fold((own, 1), |(bytes, depth), entry| (bytes + entry.0, depth.max(entry.1 + 1))),
        Attr::Dense(dense) => (own + dense.stored().bytes().len(), 0),
        Attr::Str(bytes) => (own + bytes.len(), 0),
        Attr::Symbol(name) => (own + name.len(), 0),
        _ => (own, 0),
    }
}
