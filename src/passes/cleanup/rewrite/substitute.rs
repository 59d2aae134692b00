//! Puts new ops in the place of some that compute the same, with the care that a rule's author
//! need not take.
//!
//! The new ops stand where the root stood, so every read moves down to there. Where it can, the root
//! itself becomes the last of them. It then keeps its name, its constraints and its place in the
//! analysis of writes.

use smallvec::SmallVec;

use crate::analysis::{During, Overwritten};
use crate::base::Diagnostic;
use crate::ir::{Attrs, Module, OpId, OpKind, Placement, Point, Storage, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::NewOp;
use crate::rules::ConcreteOp;

pub(in crate::passes::cleanup) struct Substitution<'a> {
    /// Pure ops of one region. The last is the root, and the others go if nothing else uses them.
    pub old: Vec<OpId>,
    pub new: Vec<ConcreteOp>,
    /// What the indices in `new` stand for, with room for its results.
    pub values: Vec<Option<ValueId>>,
    /// The indices that replace the root's results.
    pub results: &'a [usize],
}

pub(in crate::passes::cleanup) enum Refusal {
    InPlace(OpId),
    PlacedApart(OpId),
    Overwritten(Overwritten),
    /// The root is an `identity` that has to stay.
    Placement(&'static str),
}

impl From<Overwritten> for Refusal {
    fn from(write: Overwritten) -> Self {
        Self::Overwritten(write)
    }
}

impl Substitution<'_> {
    /// `suffix` names the new value with an index, after the root.
    pub fn apply<'n>(
        mut self,
        sweep: &mut Sweep<'_, '_, '_>,
        suffix: impl Fn(usize) -> &'n str,
    ) -> Result<Rewritten, Refusal> {
        let root = *self.old.last().expect("there is a root");
        self.check(sweep, root)?;
        let operands: SmallVec<[ValueId; 4]> = sweep.module.operands(root).into();
        let rewritten = match self.values[self.results[0]] {
            Some(existing) => self.forward(sweep, root, existing)?,
            None => self.build(sweep, root, suffix),
        };
        sweep.erase_if_unused(&operands);
        Ok(rewritten)
    }

    fn check(&self, sweep: &Sweep<'_, '_, '_>, root: OpId) -> Result<(), Refusal> {
        let (module, replacer) = (&**sweep.module, &sweep.replacer);
        for &op in &self.old {
            if let Storage::InPlace(_) = module.storage(op) {
                return Err(Refusal::InPlace(op));
            } else if op != root
                && module.effective_placement(op) != module.effective_placement(root)
            {
                return Err(Refusal::PlacedApart(op));
            }
            for &value in
                module.operands(op).iter().chain(module.results(op)).filter(|_| op != root)
            {
                replacer.check(module, value, During::Between(op, root))?;
            }
        }
        // A view would stop following its operand, and a constant cannot be written.
        let becomes_constant = self.new.last().is_some_and(|op| op.kind == OpKind::Constant);
        if module.storage(root) == Storage::View || becomes_constant {
            replacer.check(module, module.result(root), During::Always)?;
        }
        Ok(())
    }

    /// Lets a value that exists stand for the root's. If that would move it to another IPU or stage,
    /// an `identity` stays.
    fn forward(
        &self,
        sweep: &mut Sweep<'_, '_, '_>,
        root: OpId,
        value: ValueId,
    ) -> Result<Rewritten, Refusal> {
        let is_copy =
            sweep.module.kind(root) == OpKind::Identity && sweep.module.operands(root) == [value];
        if let Some(why) = is_copy.then(|| sweep.place_that_matters(root)).flatten() {
            return Err(Refusal::Placement(why));
        }
        sweep.replacer.allow(sweep.module, sweep.module.result(root), value)?;
        self.follow_old(sweep, root);
        if sweep.module.placement(root) != Placement::NONE {
            let notes = sweep.module.attrs(root).filtered(Attrs::is_users);
            sweep.module.redefine(root, NewOp::new(OpKind::Identity, &[value]).attrs(notes));
        }
        if sweep.place_that_matters(root).is_none() {
            sweep.module.replace(root, &[], &[value]);
        }
        Ok(Rewritten(Vec::new()))
    }

    fn build<'n>(
        &mut self,
        sweep: &mut Sweep<'_, '_, '_>,
        root: OpId,
        suffix: impl Fn(usize) -> &'n str,
    ) -> Rewritten {
        let mut made = Vec::new();
        for op in std::mem::take(&mut self.new) {
            let is_root = op.results.clone().eq(self.results.iter().copied());
            let new = self.describe(sweep.module, &op, is_root);
            let new = if is_root {
                sweep.module.redefine(root, new);
                root
            } else {
                let stem = sweep.module.name(sweep.module.result(root));
                // Names would otherwise grow each time that a rule applies to a rule's result.
                let stem = stem.get(..64).unwrap_or(stem);
                let name = format!("{stem}.{}", suffix(op.results.start));
                sweep.module.insert(Point::Before(root), new.like(root).named(name))
            };
            self.follow_old(sweep, new);
            op.results
                .zip(sweep.module.results(new))
                .for_each(|(index, &it)| self.values[index] = Some(it));
            made.push(new);
        }
        if made.last() != Some(&root) {
            let results: Vec<ValueId> =
                self.results.iter().flat_map(|&index| self.values[index]).collect();
            sweep.module.replace(root, &made, &results);
        }
        Rewritten(made)
    }

    /// The op with the user's attributes of all the old ones, of which the later win. What names a
    /// node of an ONNX model stays with the root alone.
    fn describe(&self, module: &Module, op: &ConcreteOp, is_root: bool) -> NewOp {
        let notes = self.old.iter().rev().enumerate().flat_map(|(distance, &old)| {
            module.attrs(old).iter().filter(move |(name, _)| {
                Attrs::is_users(name)
                    && (is_root && distance == 0 || !Attrs::is_onnx_metadata(name))
            })
        });
        let attrs =
            op.attrs.iter().chain(notes).map(|(name, value)| (name.to_owned(), value.clone()));
        let operands: SmallVec<[ValueId; 4]> =
            op.operands.iter().flat_map(|&index| self.values[index]).collect();
        NewOp::new(op.kind, &operands)
            .attrs(attrs.collect())
            .types(op.contents().map(|it| it.ty().clone()))
    }

    /// Makes `op` follow whatever the old ops did.
    fn follow_old(&self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) {
        self.old
            .iter()
            .filter(|&&old| old != op)
            .for_each(|&old| sweep.module.follow_like(op, old));
    }
}

impl Refusal {
    /// Gives a remark at `root` that starts with `what`, and that `finish` may add to.
    pub fn report(
        self,
        sweep: &mut Sweep<'_, '_, '_>,
        root: OpId,
        what: &str,
        finish: impl FnOnce(Diagnostic) -> Diagnostic,
    ) {
        if let Self::Overwritten(Overwritten { writer: None, .. }) = self {
            sweep.wants_another = true;
            return;
        }
        sweep.remark(|module| {
            let because = |why: String| module.remark(root, format!("{what}: {why}"));
            finish(match self {
                Self::Overwritten(write) => write.remark(module, root, what),
                Self::InPlace(op) => because(format!("{} is in-place", module.describe(op))),
                Self::PlacedApart(op) => {
                    because(format!("{} has another `ipu` or `stage`", module.describe(op)))
                }
                Self::Placement(why) => because(why.to_owned()),
            })
        });
    }
}
