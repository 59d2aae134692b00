//! What the table says of one op.

use super::builder::Builder;
use super::composer::{Composer, Term, compose};
use super::emitter::{Emitter, Op, Wire};
use super::node::Node;
use super::refusal::{Outcome, no_equivalent};
use super::schema::{Schema, Widening};
use crate::ir::{ElemType, OpKind, Type, ValueId};

type Rule<T> = fn(&mut Builder<'_, '_>, &Node<'_>) -> Outcome<T>;
pub(super) type Formula = fn(Composer<'_>) -> Outcome<Term<'_>>;
pub(super) type Formulas = fn(Composer<'_>) -> Outcome<Vec<Term<'_>>>;
type ExportRule<T> = fn(&mut Emitter, &Op<'_>) -> Result<T, String>;

/// Gives a type for each output, or none if it takes the file to tell.
type TypeRule = fn(&Builder<'_, '_>, &Node<'_>) -> Outcome<Vec<Type>>;

/// Before this opset ONNX's arithmetic did not broadcast as ours does.
const OLDEST_BROADCASTING_OPSET: i64 = 7;

#[derive(Clone, Copy)]
enum Import {
    Opaque,
    Same(OpKind),
    One(Rule<ValueId>),
    Several(Rule<Vec<ValueId>>),
    Formula(Formula),
    Formulas(Formulas),
}

#[derive(Clone, Copy)]
pub(super) enum Export {
    One(ExportRule<Wire>),
    Several(ExportRule<Vec<Wire>>),
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// Empty for an op of ours that ONNX has no counterpart of.
    pub op_type: &'static str,
    pub schema: Schema,
    import: Import,
    /// Our op, and how it is written.
    pub(super) export: Option<(OpKind, Export)>,
    result_types: Option<TypeRule>,
    takes_any_size: bool,
    pub is_called: bool,
}

/// An op of ONNX. With no rule added, it stays opaque and has the types that the file records.
pub(super) const fn op(op_type: &'static str) -> Entry {
    Entry {
        op_type,
        schema: Schema::PLAIN,
        import: Import::Opaque,
        export: None,
        result_types: None,
        takes_any_size: false,
        is_called: false,
    }
}

/// An op of ours that ONNX has no counterpart of.
pub(super) const fn ours(kind: OpKind, rule: ExportRule<Wire>) -> Entry {
    op("").exports(kind, rule)
}

impl Entry {
    /// One op of ours, which has no attributes, means the same for operands of any size.
    pub(super) const fn same(self, kind: OpKind) -> Self {
        let entry = Self { import: Import::Same(kind), ..self }.any_size();
        entry.exports(kind, |out, op| out.compute(op.op_type, op.inputs, []))
    }

    pub(super) const fn imports(self, rule: Rule<ValueId>) -> Self {
        Self { import: Import::One(rule), ..self }
    }

    pub(super) const fn imports_several(self, rule: Rule<Vec<ValueId>>) -> Self {
        Self { import: Import::Several(rule), ..self }
    }

    /// As [`Self::imports`], for a rule that is written with terms. Those note where they build in
    /// a size. If the node's opset cannot express the ops that result, the node is kept.
    pub(super) const fn composes(self, rule: Formula) -> Self {
        Self { import: Import::Formula(rule), ..self }.any_size()
    }

    pub(super) const fn composes_several(self, rule: Formulas) -> Self {
        Self { import: Import::Formulas(rule), ..self }.any_size()
    }

    /// Its ops go into a function, whose calls export writes as this node.
    pub(super) const fn called(self) -> Self {
        Self { is_called: true, ..self }
    }

    pub(super) fn is_composed(&self) -> bool {
        matches!(self.import, Import::Formula(_) | Import::Formulas(_))
    }

    pub(super) const fn exports(self, kind: OpKind, rule: ExportRule<Wire>) -> Self {
        Self { export: Some((kind, Export::One(rule))), ..self }
    }

    pub(super) const fn exports_several(self, kind: OpKind, rule: ExportRule<Vec<Wire>>) -> Self {
        Self { export: Some((kind, Export::Several(rule))), ..self }
    }

    /// The result types of a node that stays opaque.
    pub(super) const fn typed(self, rule: TypeRule) -> Self {
        Self { result_types: Some(rule), ..self }
    }

    /// Neither direction builds in the sizes of the operands, so they may be assumed ones. A rule
    /// that does so for some nodes calls [`Builder::require_sizes`].
    pub(super) const fn any_size(self) -> Self {
        Self { takes_any_size: true, ..self }
    }

    pub(super) const fn since(mut self, opset: i64) -> Self {
        self.schema.since = opset;
        self
    }

    pub(super) const fn floats_since(mut self, opset: i64) -> Self {
        self.schema.floats_since = opset;
        self
    }

    pub(super) const fn integers_since(mut self, opset: i64) -> Self {
        self.schema.integers_since = opset;
        self
    }

    pub(super) const fn all_integers_since(mut self, opset: i64) -> Self {
        self.schema.all_integers_since = opset;
        self
    }

    pub(super) const fn widens(mut self, widening: Widening) -> Self {
        self.schema.widening = widening;
        self
    }

    pub(super) const fn fixed_input(mut self, index: usize) -> Self {
        self.schema.fixed_input = Some(index);
        self
    }

    pub(super) const fn gives(mut self, elem: ElemType) -> Self {
        self.schema.result = Some(elem);
        self
    }

    /// Appends the ops that a node becomes, and gives its results.
    pub fn import(&self, build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<ValueId>> {
        for &input in node.inputs.iter().flatten() {
            // Export replaces an op on an empty tensor by a constant.
            if !self.takes_any_size || build.ir.ty(input).element_count() == 0 {
                build.require_sizes(input);
            }
        }
        // The other ops that it becomes could not be written in so old an opset.
        build.keeps_node |= self.export.is_none() && node.opset < OLDEST_BROADCASTING_OPSET;
        match self.import {
            Import::Opaque => no_equivalent("we have no such op"),
            Import::Same(kind) => Ok(vec![build.op(kind, &node.inputs_from(0)?)?]),
            Import::One(rule) => Ok(vec![rule(build, node)?]),
            Import::Several(rule) => rule(build, node),
            Import::Formula(rule) => compose(build, node, |node| Ok(vec![rule(node)?])),
            Import::Formulas(rule) => compose(build, node, rule),
        }
    }

    pub fn result_types(&self, build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
        self.result_types.map_or(Ok(Vec::new()), |rule| rule(build, node))
    }
}
