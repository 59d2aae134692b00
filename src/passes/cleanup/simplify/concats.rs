//! Chains of concats and slices. A rule has a fixed number of operands, and so cannot say these.

use super::draft::Draft;
use crate::dialect::View;
use crate::dialect::rearranging::{AXIS, ENDS, STARTS, STEPS};
use crate::ir::{Attr, Attrs, Module, OpId, OpKind, ValueId};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::tensor::Shape;

/// Each link of a chain copies the parts before it, and each slice looks through them, so without a
/// limit the time would be quadratic.
const MOST_PARTS: usize = 64;

/// The op of some kind that makes an operand of `user`, in its region.
fn maker(module: &Module, value: ValueId, kind: OpKind, user: OpId) -> Option<OpId> {
    let fits =
        |&op: &OpId| module.kind(op) == kind && module.region_of(op) == module.region_of(user);
    module.producer(value).filter(fits)
}

/// Joins the parts of inner concats directly, and leaves out empty parts.
pub(super) fn flatten_concat(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let axis = (module.kind(root) == OpKind::Concat).then(|| module.attr(root, AXIS))?;
    let (mut draft, mut parts) = (Draft::default(), Vec::new());
    for &part in module.operands(root).iter().filter(|&&it| module.ty(it).shape()[axis] > 0) {
        let inner = maker(module, part, OpKind::Concat, root).filter(|&op| {
            module.attr(op, AXIS) == axis
                && module.operands(op).len() < MOST_PARTS
                && module.has_one_use(part)
        });
        let own = [part];
        parts.extend(
            inner.map_or(&own[..], |it| module.operands(it)).iter().map(|&it| draft.existing(it)),
        );
        draft.old.extend(inner);
    }
    if parts.is_empty() || draft.old.is_empty() && parts.len() == module.operands(root).len() {
        return None;
    }
    draft.old.push(root);
    let attrs = module.attrs(root).filtered(|name| !Attrs::is_users(name));
    let result = draft.add(OpKind::Concat, &parts, attrs);
    draft.apply(sweep, result, "concats joined")
}

/// The entries that a slice takes on each axis.
#[derive(PartialEq)]
struct Cut {
    starts: Shape,
    counts: Shape,
    steps: Shape,
}

impl Cut {
    fn of(module: &Module, op: OpId) -> Option<Self> {
        let View::Slice(axes) = (module.kind(op) == OpKind::Slice).then(|| module.view(op))??
        else {
            return None;
        };
        let is_plain = axes.iter().all(|axis| axis.count > 0);
        is_plain.then(|| Self {
            starts: axes.iter().map(|axis| axis.start).collect(),
            counts: axes.iter().map(|axis| axis.count).collect(),
            steps: axes.iter().map(|axis| if axis.count > 1 { axis.step } else { 1 }).collect(),
        })
    }

    /// Just past its last entry.
    fn end(&self, axis: usize) -> usize {
        self.starts[axis] + (self.counts[axis] - 1) * self.steps[axis] + 1
    }

    fn apply(&self, draft: &mut Draft, whole: ValueId) -> usize {
        let ends: Shape = (0..self.starts.len()).map(|axis| self.end(axis)).collect();
        let steps = self.steps.iter().any(|&step| step > 1).then_some((STEPS.name(), &self.steps));
        let lists = [(STARTS.name(), &self.starts), (ENDS.name(), &ends)].into_iter().chain(steps);
        let whole = draft.existing(whole);
        draft.add(
            OpKind::Slice,
            &[whole],
            lists.map(|(name, it)| (name, Attr::sizes(it))).collect(),
        )
    }
}

/// Takes a slice that lies within one part of a concat from that part.
pub(super) fn slice_part(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let concat = maker(module, *module.operands(root).first()?, OpKind::Concat, root)?;
    let (mut cut, axis) = (Cut::of(module, root)?, module.attr(concat, AXIS));
    for &part in module.operands(concat).iter().take(MOST_PARTS) {
        let size = module.ty(part).shape()[axis];
        if cut.end(axis) <= size {
            let mut draft = Draft::replacing(&[concat, root]);
            let result = cut.apply(&mut draft, part);
            return draft.apply(sweep, result, "slices of concats");
        }
        cut.starts[axis] = cut.starts[axis].checked_sub(size)?;
    }
    None
}

/// Makes one slice of a concat of slices that follow each other in one value.
pub(super) fn join_slices(sweep: &mut Sweep<'_, '_, '_>, root: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let axis = (module.kind(root) == OpKind::Concat).then(|| module.attr(root, AXIS))?;
    let slices = module.operands(root).iter().map(|&it| maker(module, it, OpKind::Slice, root));
    let mut draft = Draft::replacing(&slices.collect::<Option<Vec<OpId>>>()?);
    let (whole, mut all) = (module.operands(draft.old[0])[0], Cut::of(module, draft.old[0])?);
    for &slice in &draft.old[1..] {
        let mut cut = Cut::of(module, slice).filter(|_| module.operands(slice)[0] == whole)?;
        let follows = cut.starts[axis] == all.end(axis) && cut.steps[axis] == 1;
        all.counts[axis] += cut.counts[axis];
        (cut.starts[axis], cut.counts[axis]) = (all.starts[axis], all.counts[axis]);
        (follows && cut == all).then_some(())?;
    }
    draft.old.push(root);
    let result = all.apply(&mut draft, whole);
    draft.apply(sweep, result, "slices joined")
}
