//! What the grammar's actions call: builds the IR as the parser goes.
//!
//! The parts of a statement wait on stacks until it is complete, so statements nest. A mistake that
//! leaves the syntax sound is recorded and parsing goes on, with a poison value or a broken op in
//! its place, which the verifier will not blame again.

mod aliases;
mod attributes;
mod constants;
mod control;
mod functions;
mod generic;
mod generic_functions;
mod locations;
mod ops;
mod rules;
mod scopes;
mod unresolved;
mod values;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(super) use self::attributes::round_decimals;
pub(super) use self::locations::WrittenLocation;
use super::resources::Resources;
use super::source_map::Marks;
use super::token::Lexeme;
use crate::base::{Diagnostic, Source, Span};
use crate::ir::{After, AttrsId, Module, NameTable, OpId, OpKind, TypeId, ValueId};
use crate::verify::Written;

/// An error that ends parsing at once: the input is past a limit.
pub(super) type Fatal = Box<Diagnostic>;

/// What may follow any op: its attributes (`None` if they are malformed), and how many
/// constraints and types are on the stacks.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    pub attrs: Option<AttrsId>,
    pub after: u32,
    pub types: u32,
}

impl Tail {
    /// For an op that could not be parsed.
    const BROKEN: Self = Self { attrs: None, after: 0, types: 0 };

    pub fn of_types(types: u32) -> Self {
        Self { attrs: Some(AttrsId::none()), after: 0, types }
    }
}

pub(super) struct Builder<'s> {
    text: &'s str,
    /// The part of it that is parsed.
    part: Range<usize>,
    module: Module,
    written: Written,
    errors: Vec<Diagnostic>,
    error_limit: usize,
    marks: Option<Marks>,

    operands: Vec<ValueId>,
    result_names: Vec<scopes::ResultName>,
    constraints: Vec<After>,
    /// `None` stands for a malformed type.
    types: Vec<Option<TypeId>>,
    results: Vec<ValueId>,
    /// After `: (...) -> ...`, how many operand types lie under the result types.
    operand_types: Option<u32>,
    /// Operands with their written types, which have yet to be compared.
    operand_claims: Vec<(ValueId, (OpId, usize, TypeId))>,

    scopes: scopes::Scopes,
    regions: control::Regions,
    function: functions::Header,
    properties: generic_functions::Properties,
    attrs: attributes::Pending,
    value: values::Pending,
    aliases: aliases::Aliases<'s>,
    locations: locations::Pending,
    rule: Box<rules::Draft>,
    rule_names: FxHashMap<&'s str, Span>,
    /// Read when they are first needed. Inside is `None` if they are malformed.
    resources: Option<Option<Resources>>,

    types_by_text: FxHashMap<&'s [u8], TypeId>,
    ops_by_name: FxHashMap<&'s [u8], OpKind>,
    constants_by_text: FxHashMap<(&'s str, TypeId, Option<AttrsId>), AttrsId>,
}

/// A parsed module that has yet to be verified.
pub(super) struct Built {
    pub module: Module,
    pub written: Written,
    pub errors: Vec<Diagnostic>,
    pub marks: Option<Marks>,
    /// Whether some values have no name, or share one.
    pub needs_names: bool,
    /// Whether it needs [`round_decimals`].
    pub has_decimals: bool,
}

impl<'s> Builder<'s> {
    pub fn new(
        source: &'s Arc<Source>,
        part: Range<usize>,
        error_limit: usize,
        keeps_marks: bool,
    ) -> Self {
        let mut module = Module::from_source(source.clone());
        Self {
            text: source.text(),
            part,
            scopes: scopes::Scopes::new(module.raw_value(None, None)),
            module,
            written: Written::default(),
            errors: Vec::new(),
            error_limit,
            marks: keeps_marks.then(Marks::default),
            operands: Vec::new(),
            result_names: Vec::new(),
            constraints: Vec::new(),
            types: Vec::new(),
            results: Vec::new(),
            operand_claims: Vec::new(),
            regions: control::Regions::default(),
            function: functions::Header::default(),
            properties: generic_functions::Properties::default(),
            attrs: attributes::Pending::default(),
            value: values::Pending::default(),
            aliases: aliases::Aliases::default(),
            locations: locations::Pending::default(),
            rule: Box::default(),
            rule_names: FxHashMap::default(),
            resources: None,
            operand_types: None,
            types_by_text: FxHashMap::default(),
            ops_by_name: FxHashMap::default(),
            constants_by_text: FxHashMap::default(),
        }
    }

    pub fn finish(mut self, names: NameTable) -> Built {
        self.module.raw_set_names(names);
        self.settle_operand_claims();
        self.settle_bare_hex();
        self.settle_locations();
        self.report_unresolved();
        let (needs_names, has_decimals) = (self.scopes.needs_names, self.attrs.has_decimals);
        Built {
            module: self.module,
            written: self.written,
            errors: self.errors,
            marks: self.marks,
            needs_names,
            has_decimals,
        }
    }

    /// Notes where something is, if the caller wants a source map.
    #[inline]
    fn mark(&mut self, note: impl FnOnce(&mut Marks)) {
        if let Some(marks) = &mut self.marks {
            note(marks);
        }
    }

    fn is_over_error_limit(&self) -> bool {
        self.errors.len() > self.error_limit
    }

    fn report(&mut self, error: Diagnostic) {
        if !self.is_over_error_limit() {
            self.errors.push(error);
        }
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::error(message).at(span));
    }

    fn or_report<T>(&mut self, outcome: Result<T, Diagnostic>) -> Option<T> {
        outcome.map_err(|error| self.report(error)).ok()
    }

    #[inline(always)]
    fn familiar_type(&self, lexeme: Lexeme) -> Option<TypeId> {
        self.types_by_text.get(lexeme.bytes(self.text)).copied()
    }

    fn ty(&mut self, lexeme: Lexeme) -> Option<TypeId> {
        if let Some(known) = self.familiar_type(lexeme) {
            return Some(known);
        }
        let ty = self.unfamiliar_type(lexeme)?;
        self.types_by_text.insert(lexeme.bytes(self.text), ty);
        Some(ty)
    }

    #[inline]
    pub fn push_type(&mut self, lexeme: Lexeme) {
        let ty = self.ty(lexeme);
        self.types.push(ty);
    }
}

/// Where the top `count` items of a stack start.
#[inline]
fn top<T>(stack: &[T], count: u32) -> usize {
    stack.len() - count as usize
}
