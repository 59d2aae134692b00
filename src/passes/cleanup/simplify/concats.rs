//! Joins the parts of a concat of concats directly. A rule has a fixed number of operands, and so
//! cannot say this.

use crate::dialect::rearranging::AXIS;
use crate::ir::{Attrs, OpId, OpKind, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::rewrite::Substitution;
use crate::passes::cleanup::sweep::Sweep;
use crate::rules::ConcreteOp;

/// Each link of a chain copies the parts before it, so without a limit the time would be quadratic.
const MOST_PARTS: usize = 64;

pub(super) fn flatten_concat(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let axis = (module.kind(root) == OpKind::Concat).then(|| module.attr(root, AXIS))?;
    let (mut old, mut parts) = (Vec::new(), Vec::<ValueId>::new());
    for &part in module.operands(root) {
        let inner = module.producer(part).filter(|&op| {
            module.kind(op) == OpKind::Concat
                && module.attr(op, AXIS) == axis
                && module.region_of(op) == module.region_of(root)
                && module.operands(op).len() < MOST_PARTS
                && module.has_one_use(part)
        });
        parts.extend(inner.map_or(&[part][..], |inner| module.operands(inner)));
        old.extend(inner);
    }
    old.first()?;
    old.push(root);
    let (result, attrs) = (parts.len(), module.attrs(root).filtered(|name| !Attrs::is_users(name)));
    let (operands, results) = ((0..result).collect(), result..result + 1);
    let new = vec![ConcreteOp { kind: OpKind::Concat, operands, results, attrs }];
    let values = parts.into_iter().map(Some).chain([None]).collect();
    Substitution { old, new, values, results: &[result] }.apply_as(sweep, "concats joined")
}
