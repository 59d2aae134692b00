//! Moves transposes through elementwise ops, where that leaves fewer of them. A rule names the kind
//! of each op, and so cannot say this.
//!
//! ```text
//! %t = transpose(%x)
//! %r = relu(%t)          =>   %y = relu(%x)
//! %y = transpose(%r)
//! ```

use smallvec::{SmallVec, smallvec};

use super::constants::constant_behind;
use super::draft::Draft;
use super::unit_axes::keeps_order;
use crate::dialect::Axes;
use crate::dialect::rearranging::PERM;
use crate::ir::{Attrs, OpId, OpKind, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::Rewriter;
use crate::tensor::Shape;

/// The elementwise ops that one transpose may cross.
const MOST_CROSSED: usize = 16;

/// Moves a transpose up, to cancel others.
pub(super) fn lift_transpose(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let perm = (module.kind(root) == OpKind::Transpose).then(|| module.attr(root, PERM))?;
    let mut lift = Some(Lift::new(module, root, perm, 1)).filter(|it| it.crossed.len() > 1)?;
    let result = lift.transposed(module.operands(root)[0])?;
    lift.draft.old.push(root);
    (lift.saved > 0).then_some(lift.draft)?.apply(sweep, result, "transposes lifted")
}

/// Makes one transpose, after an elementwise op, of those before it.
pub(super) fn sink_transposes(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let (operands, result) = (module.operands(root), module.results(root).first()?);
    if operands.len() < 2 || !module.kind(root).def().is_elementwise {
        return None;
    }
    let mut makers = operands.iter().filter_map(|&value| module.producer(value));
    let perm = module.attr(makers.find(|&op| module.kind(op) == OpKind::Transpose)?, PERM);
    let mut inverse: Axes = (0..perm.len()).collect();
    inverse.sort_by_key(|&axis| perm[axis]);
    if perm.len() != module.ty(*result).rank() || module.ty(*result).element_count() == 1 {
        return None;
    }
    let mut lift = Lift::new(module, root, inverse, -1);
    let plain = lift.transposed(*result)?;
    let result = lift.draft.transpose(plain, &perm);
    (lift.saved > 0).then_some(lift.draft)?.apply(sweep, result, "transposes sunk")
}

struct Lift<'a, 'm> {
    module: &'a Rewriter<'m>,
    perm: Axes,
    /// The root, and the elementwise ops whose results only these read.
    crossed: SmallVec<[OpId; MOST_CROSSED + 1]>,
    draft: Draft,
    /// The values so far, each with the index of its transpose.
    lifted: Vec<(ValueId, usize)>,
    /// The views that go, less those that come.
    saved: isize,
}

impl<'a, 'm> Lift<'a, 'm> {
    fn new(module: &'a Rewriter<'m>, root: OpId, perm: Axes, saved: isize) -> Self {
        let (draft, lifted) = Default::default();
        let mut lift = Self { module, perm, crossed: smallvec![root], draft, lifted, saved };
        // An op is looked at for each of its users, so also once the last of them is known.
        let mut next = 0;
        while let Some(&user) = lift.crossed.get(next) {
            for &value in module.operands(user) {
                let maker = lift.maker(value).filter(|op| {
                    module.kind(*op).def().is_elementwise
                        && lift.crossed.len() <= MOST_CROSSED
                        && !lift.crossed.contains(op)
                        && lift.goes(value)
                });
                lift.crossed.extend(maker);
            }
            next += 1;
        }
        lift
    }

    fn maker(&self, value: ValueId) -> Option<OpId> {
        let module = self.module;
        let is_beside = |&op: &OpId| module.region_of(op) == module.region_of(self.crossed[0]);
        let has_every_axis = module.ty(value).rank() == self.perm.len();
        module.producer(value).filter(|op| has_every_axis && is_beside(op))
    }

    fn goes(&self, value: ValueId) -> bool {
        self.module.uses(value).all(|each| self.crossed.contains(&each.op))
    }

    /// A view of a constant is free to make. So it saves nothing to cancel one that could not be
    /// folded, or two patterns might undo each other.
    fn is_weight(&self, value: ValueId) -> bool {
        let module = self.module;
        let reshape = module.producer(value).filter(|&op| module.kind(op) == OpKind::Reshape);
        constant_behind(module, reshape.map_or(value, |op| module.operands(op)[0])).is_some()
    }

    /// The index of a value that is the transpose of `value`, once both are broadcast.
    fn transposed(&mut self, value: ValueId) -> Option<usize> {
        if let Some(&(_, index)) = self.lifted.iter().find(|(known, _)| *known == value) {
            return Some(index);
        }
        let module = self.module;
        let index = match self.maker(value).map(|op| (op, module.kind(op))) {
            _ if module.ty(value).element_count() == 1 => self.draft.existing(value),
            Some((op, OpKind::Transpose)) => {
                self.draft.old.push(op);
                let source = module.operands(op)[0];
                self.saved += isize::from(self.goes(value) && !self.is_weight(source));
                let inner = module.attr(op, PERM);
                let perm: Axes = self.perm.iter().map(|&it| inner[it]).collect();
                self.saved -= isize::from(!perm.is_sorted());
                let source = self.draft.existing(source);
                self.draft.transpose(source, &perm)
            }
            Some((op, kind)) if self.crossed.contains(&op) => {
                let operands = module.operands(op).iter().map(|&it| self.transposed(it));
                let operands = operands.collect::<Option<Vec<usize>>>()?;
                self.draft.old.push(op);
                let attrs = module.attrs(op).filtered(|name| !Attrs::is_users(name));
                self.draft.add(kind, &operands, attrs)
            }
            _ => self.rearranged(value)?,
        };
        self.lifted.push((value, index));
        Some(index)
    }

    /// As [`Self::transposed`], by new views. Those of a constant cost nothing, as they are folded.
    fn rearranged(&mut self, value: ValueId) -> Option<usize> {
        let (own, before) = (self.module.ty(value).shape(), self.draft.len());
        let mut shape = Shape::from_elem(1, self.perm.len().checked_sub(own.len())?);
        shape.extend_from_slice(own);
        let source = self.draft.existing(value);
        let index = if shape.len() == own.len() {
            self.draft.transpose(source, &self.perm)
        } else if keeps_order(&shape, &self.perm) {
            self.draft.reshape(source, &self.perm.iter().map(|&it| shape[it]).collect::<Shape>())
        } else {
            let padded = self.draft.reshape(source, &shape);
            self.draft.transpose(padded, &self.perm)
        };
        let is_folded = constant_behind(self.module, value).is_some() && self.goes(value);
        self.saved -= if is_folded { 0 } else { (self.draft.len() - before) as isize };
        Some(index)
    }
}
