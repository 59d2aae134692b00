//! Moves a transpose up through elementwise ops, where that leaves fewer transposes. A rule names
//! the kind of each op, and so cannot say this.
//!
//! ```text
//! %t = transpose(%x)
//! %r = relu(%t)          =>   %y = relu(%x)
//! %y = transpose(%r)
//! ```

use crate::dialect::Axes;
use crate::dialect::rearranging::PERM;
use crate::ir::{Attr, Attrs, OpId, OpKind, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::rewrite::Substitution;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::Rewriter;
use crate::rules::ConcreteOp;

/// The elementwise ops that one transpose may cross.
const MOST_CROSSED: usize = 16;

pub(super) fn lift_transpose(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let perm = (module.kind(root) == OpKind::Transpose).then(|| module.attr(root, PERM))?;
    let (old, new, values, lifted) = Default::default();
    let mut lift = Lift { module, perm, old, new, values, lifted, crossed: 0, saved: 1 };
    let result = lift.transposed(module.operands(root)[0], root)?;
    let Lift { mut old, new, values, crossed: 1.., saved: 1.., .. } = lift else { return None };
    old.push(root);
    Substitution { old, new, values, results: &[result] }.apply_as(sweep, "transposes lifted")
}

struct Lift<'a, 'm> {
    module: &'a Rewriter<'m>,
    perm: Axes,
    old: Vec<OpId>,
    new: Vec<ConcreteOp>,
    values: Vec<Option<ValueId>>,
    /// The values so far, each with the index of its transpose.
    lifted: Vec<(ValueId, usize)>,
    crossed: usize,
    /// The transposes that go, less those that come.
    saved: isize,
}

impl Lift<'_, '_> {
    /// The index of a value that is the transpose of `value`, an operand of `user`.
    fn transposed(&mut self, value: ValueId, user: OpId) -> Option<usize> {
        if let Some(&(_, index)) = self.lifted.iter().find(|(known, _)| *known == value) {
            return Some(index);
        }
        let (module, ty) = (self.module, self.module.ty(value));
        let maker =
            module.producer(value).filter(|&op| module.region_of(op) == module.region_of(user));
        let has_one_user = module.uses(value).all(|each| each.op == user);
        let index = match maker.map(|op| (op, module.kind(op))) {
            _ if ty.element_count() == 1 => self.existing(value),
            _ if ty.rank() != self.perm.len() => return None,
            Some((op, OpKind::Transpose)) => {
                self.old.push(op);
                self.saved += isize::from(has_one_user);
                let inner = module.attr(op, PERM);
                self.transpose(
                    module.operands(op)[0],
                    self.perm.iter().map(|&it| inner[it]).collect(),
                )
            }
            Some((op, kind))
                if kind.def().is_elementwise && has_one_user && self.crossed < MOST_CROSSED =>
            {
                self.crossed += 1;
                let operands = module.operands(op).iter().map(|&it| self.transposed(it, op));
                let operands = operands.collect::<Option<Vec<usize>>>()?;
                self.old.push(op);
                self.add(kind, &operands, module.attrs(op).filtered(|name| !Attrs::is_users(name)))
            }
            _ => self.transpose(value, self.perm.clone()),
        };
        self.lifted.push((value, index));
        Some(index)
    }

    fn existing(&mut self, value: ValueId) -> usize {
        self.values.push(Some(value));
        self.values.len() - 1
    }

    fn transpose(&mut self, value: ValueId, perm: Axes) -> usize {
        let operand = self.existing(value);
        if perm.is_sorted() {
            return operand;
        }
        self.saved -= 1;
        self.add(OpKind::Transpose, &[operand], Attrs::new().with(PERM.name(), Attr::sizes(&perm)))
    }

    fn add(&mut self, kind: OpKind, operands: &[usize], attrs: Attrs) -> usize {
        let result = self.values.len();
        self.values.push(None);
        self.new.push(ConcreteOp {
            kind,
            operands: operands.into(),
            results: result..result + 1,
            attrs,
        });
        result
    }
}
