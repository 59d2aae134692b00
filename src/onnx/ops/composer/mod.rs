//! Lets an import rule be written as a formula, such as `x * (x * alpha).sigmoid()`.
//!
//! Each operation on a [`Term`] appends an op at once. The first that fails spoils its term and all
//! later ones, and its error becomes the rule's, so a formula needs no `?`. A spoilt term looks like
//! an `f32` scalar, so a rule indexes a shape only after checking its rank, as `dims` does.

mod term;

use std::cell::RefCell;
use std::ops::Deref;

use rustc_hash::FxHashSet;

pub(super) use self::term::Term;
use super::builder::{Builder, Mark, Site};
use super::node::Node;
use super::refusal::{Outcome, Refusal, invalid, required};
use crate::ir::{Attr, Dense, ElemType, OpId, OpKind, Tensor, Trips, Type, ValueId};
use crate::tensor::Number;

/// Lends out the builder, and hides its lifetimes from the rules.
type Lender<'c> = &'c dyn Fn(&mut dyn FnMut(&mut Builder<'_, '_>));

/// A node, with the means to make terms.
#[derive(Clone, Copy)]
pub(super) struct Composer<'c> {
    node: &'c Node<'c>,
    lender: Lender<'c>,
    failure: &'c RefCell<Option<Refusal>>,
}

/// What a loop hands on, and what it stacks along a new first axis.
pub(super) struct Scanned<'c> {
    pub carried: Vec<Term<'c>>,
    pub rows: Vec<Term<'c>>,
}

/// Runs a rule, and gives a value for each of its terms. One that the node does not name is erased.
pub(super) fn compose(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    rule: impl for<'c> FnOnce(Composer<'c>) -> Outcome<Vec<Term<'c>>>,
) -> Outcome<Vec<ValueId>> {
    let mark = build.mark();
    let (shared, failure) = (RefCell::new(&mut *build), RefCell::new(None));
    let lender = |visit: &mut dyn FnMut(&mut Builder<'_, '_>)| visit(&mut shared.borrow_mut());
    let values = rule(Composer { node, lender: &lender, failure: &failure })
        .and_then(|terms| values_of(&terms));
    let values = failure.take().map_or(values, Err)?;
    finish(build, node, mark, values)
}

/// Gives each output an op of its own, to carry its name, and erases the ops that none needs.
fn finish(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    mark: Mark,
    mut values: Vec<ValueId>,
) -> Outcome<Vec<ValueId>> {
    let ops: Vec<OpId> = build.ops_since(mark).collect();
    let mut outputs = FxHashSet::default();
    for (index, value) in values.iter_mut().enumerate().filter(|(index, _)| node.has_output(*index))
    {
        let is_its_own =
            |op: OpId| ops.contains(&op) && (index > 0 || build.ir.results(op)[0] == *value);
        if !build.ir.producer(*value).is_some_and(is_its_own) || !outputs.insert(*value) {
            *value = build.op(OpKind::Identity, &[*value])?;
        }
    }
    for op in ops {
        let results = build.ir.results(op).to_vec();
        if results.iter().all(|result| !outputs.contains(result) && build.ir.is_unused(*result)) {
            build.ir.erase(op);
        }
    }
    Ok(values)
}

/// The error is never shown: that which spoilt the term takes its place.
fn values_of(terms: &[Term<'_>]) -> Outcome<Vec<ValueId>> {
    terms.iter().map(|term| required("a term", term.value)).collect()
}

impl<'c> Deref for Composer<'c> {
    type Target = Node<'c>;

    fn deref(&self) -> &Node<'c> {
        self.node
    }
}

impl<'c> Composer<'c> {
    /// `work` must make no term.
    pub fn with<T>(self, work: impl FnOnce(&mut Builder<'_, '_>) -> T) -> T {
        let (mut work, mut outcome) = (Some(work), None);
        (self.lender)(&mut |build| outcome = work.take().map(|work| work(build)));
        outcome.expect("the lender calls what it is given")
    }

    fn term(self, value: ValueId) -> Term<'c> {
        Term { node: self, value: Some(value) }
    }

    /// The term that `make` gives, unless that or any before it fails.
    pub fn make(self, make: impl FnOnce(&mut Builder<'_, '_>) -> Outcome<ValueId>) -> Term<'c> {
        let has_failed = self.failure.borrow().is_some();
        let outcome = (!has_failed).then(|| self.with(make));
        let value = outcome.and_then(|it| it.map_err(|why| self.failure.replace(Some(why))).ok());
        Term { node: self, value }
    }

    pub fn operand(self, index: usize) -> Term<'c> {
        self.make(|_| self.input(index))
    }

    pub fn optional_operand(self, index: usize) -> Option<Term<'c>> {
        self.optional_input(index).map(|value| self.term(value))
    }

    /// The first `N`.
    pub fn operands<const N: usize>(self) -> [Term<'c>; N] {
        std::array::from_fn(|index| self.operand(index))
    }

    /// As [`Node::list`].
    pub fn known_list(self, name: &str, place: (i64, usize)) -> Outcome<Option<Vec<i64>>> {
        self.with(|build| self.list(build, name, place))
    }

    /// As [`Node::known_size`].
    pub fn size_at(self, name: &str, index: usize) -> Outcome<Option<usize>> {
        self.with(|build| self.known_size(build, name, index))
    }

    /// Has the node stay as it is, and these ops serve only to run it.
    pub fn keep(self) {
        self.with(|build| build.keeps_node = true);
    }

    pub fn op(
        self,
        kind: OpKind,
        operands: &[Term<'c>],
        attrs: impl IntoIterator<Item = (&'static str, Attr)>,
    ) -> Term<'c> {
        self.make(|build| build.op_with(kind, &values_of(operands)?, attrs))
    }

    /// For an op with several results.
    pub fn op_results(
        self,
        kind: OpKind,
        operands: &[Term<'c>],
        attrs: impl IntoIterator<Item = (&'static str, Attr)>,
    ) -> Outcome<Vec<Term<'c>>> {
        let results = self.with(|build| build.op_results(kind, &values_of(operands)?, attrs))?;
        Ok(results.into_iter().map(|result| self.term(result)).collect())
    }

    pub fn concat(self, parts: &[Term<'c>], axis: usize) -> Term<'c> {
        match parts {
            [only] => *only,
            _ => self.op(OpKind::Concat, parts, [("axis", Attr::Int(axis as i64))]),
        }
    }

    pub fn filled(self, elem: ElemType, shape: &[usize], number: impl Number) -> Term<'c> {
        self.make(|build| build.dense(Dense::splat(Type::new(elem, shape)?, number.encode(elem))))
    }

    pub fn constant(self, contents: Tensor) -> Term<'c> {
        self.make(|build| build.shape_constant(contents))
    }

    /// A vector whose entries are worked out now.
    pub fn table<N: Number>(
        self,
        elem: ElemType,
        length: usize,
        entry: impl FnMut(usize) -> N,
    ) -> Term<'c> {
        self.make(|build| build.tabulate(elem, length, entry).and_then(|all| build.constant(all)))
    }

    /// The `i64` numbers from 0 up to `length`.
    pub fn iota(self, length: usize) -> Term<'c> {
        self.table(ElemType::I64, length, |index| index as i128)
    }

    /// A `loop`. Its body is given the index and the carried terms.
    pub fn scan(
        self,
        trips: usize,
        initial: &[Term<'c>],
        body: impl FnOnce(Term<'c>, &[Term<'c>]) -> Scanned<'c>,
    ) -> Outcome<Scanned<'c>> {
        let initial = values_of(initial)?;
        let (parts, outer) = self.with(|build| {
            let op = build.ir.insert_loop(build.point(), Trips::Literal(trips as u64));
            build.ir.set_placement(op, build.site.placement);
            let parts = build.ir.edit_loop(op, |edit| {
                initial.iter().enumerate().for_each(|(at, &x)| _ = edit.insert_carried(at, x));
                edit.parts().clone()
            });
            let inner =
                Site { stem: build.site.stem.clone(), ..Site::at_end(build.ir, parts.body) };
            (parts, std::mem::replace(&mut build.site, inner))
        });
        let arguments: Vec<_> = parts.carried.iter().map(|each| self.term(each.argument)).collect();
        let Scanned { carried, rows } = body(self.term(parts.index), &arguments);
        self.with(|build| build.site = outer);
        let mut types = arguments.iter().zip(&carried).map(|(old, new)| (old.ty(), new.ty()));
        if let Some((old, new)) = types.find(|(old, new)| old != new) {
            return invalid(format!("its inputs change a state from {old} to {new}"));
        }
        let (next, rows) = (values_of(&carried)?, values_of(&rows)?);
        let stacked = self.with(|build| {
            build.ir.edit_loop(parts.op, |edit| {
                (0..next.len()).for_each(|at| edit.replace_carried(at, initial[at], next[at]));
                let scans = rows.iter().enumerate();
                scans
                    .map(|(at, &row)| edit.insert_scan(at, row, trips))
                    .collect::<Result<Vec<_>, _>>()
            })
        })?;
        Ok(Scanned {
            carried: parts.carried.iter().map(|each| self.term(each.result)).collect(),
            rows: stacked.into_iter().map(|result| self.term(result)).collect(),
        })
    }
}
