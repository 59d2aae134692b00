//! The ops that a pattern in Rust would put in the place of others.

use crate::dialect::rearranging::{PERM, SHAPE};
use crate::ir::{Attr, Attrs, OpId, OpKind, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::rewrite::Substitution;
use crate::passes::cleanup::sweep::Sweep;
use crate::rules::ConcreteOp;

/// Its values are known by their indices.
#[derive(Default)]
pub(super) struct Draft {
    /// With the root last.
    pub old: Vec<OpId>,
    new: Vec<ConcreteOp>,
    values: Vec<Option<ValueId>>,
}

impl Draft {
    pub fn replacing(old: &[OpId]) -> Self {
        Self { old: old.to_vec(), ..Self::default() }
    }

    /// The number of new ops.
    pub fn len(&self) -> usize {
        self.new.len()
    }

    pub fn existing(&mut self, value: ValueId) -> usize {
        self.values.push(Some(value));
        self.values.len() - 1
    }

    pub fn add(&mut self, kind: OpKind, operands: &[usize], attrs: Attrs) -> usize {
        let result = self.values.len();
        self.values.push(None);
        let (operands, results) = (operands.into(), result..result + 1);
        self.new.push(ConcreteOp { kind, operands, results, attrs });
        result
    }

    /// Adds no op where nothing changes.
    pub fn transpose(&mut self, x: usize, perm: &[usize]) -> usize {
        if perm.is_sorted() {
            return x;
        }
        self.add(OpKind::Transpose, &[x], Attrs::new().with(PERM.name(), Attr::sizes(perm)))
    }

    pub fn reshape(&mut self, x: usize, shape: &[usize]) -> usize {
        self.add(OpKind::Reshape, &[x], Attrs::new().with(SHAPE.name(), Attr::sizes(shape)))
    }

    /// Replaces the root by `result`, which `--statistics` counts as `what`.
    pub fn apply(
        self,
        sweep: &mut Sweep<'_, '_, '_>,
        result: usize,
        what: &'static str,
    ) -> Option<Rewritten> {
        let Self { old, new, values } = self;
        let root = *old.last()?;
        let rewritten =
            Substitution { old, new, values, results: &[result] }.apply(sweep, |_| "part");
        let rewritten = rewritten.map_err(|why| why.report(sweep, root, "not simplified", |it| it));
        rewritten.ok().inspect(|_| sweep.context.count(what, 1))
    }
}
