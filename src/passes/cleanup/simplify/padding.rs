//! Lets a convolution do the padding that comes before it.

use crate::analysis::During;
use crate::dialect::{rearranging, windowed};
use crate::ir::{Attr, OpId, OpKind};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;

pub(super) fn fold(sweep: &mut Sweep<'_, '_, '_>, conv: OpId) -> Option<Rewritten> {
    let module = &*sweep.module;
    let padded = (module.kind(conv) == OpKind::Conv).then(|| module.operands(conv)[0])?;
    let pad = module.producer(padded).filter(|&op| module.kind(op) == OpKind::Pad)?;
    if module.attr(pad, rearranging::VALUE) != 0
        || module.ty(module.operands(pad)[0]).element_count() == 0
        || module.region_of(pad) != module.region_of(conv)
        || module.effective_placement(pad) != module.effective_placement(conv)
    {
        return None;
    }
    let mut attrs = module.attrs(conv).clone();
    for (outer, own) in [(rearranging::LOW, windowed::LOW), (rearranging::HIGH, windowed::HIGH)] {
        let (amounts, name) = (module.attr(pad, outer), own.name());
        let [0, 0, spatial @ ..] = &amounts[..] else { return None };
        let sums = spatial.iter().zip(module.attr(conv, own));
        let sums = sums.map(|(&more, own)| own.checked_add(more).filter(|_| more >= 0));
        attrs = attrs.with(name, Attr::ints(sums.collect::<Option<Vec<_>>>()?));
    }
    let x = module.operands(pad)[0];
    let unchanged = |value| sweep.replacer.check(module, value, During::Between(pad, conv));
    if let Err(write) = [x, padded].into_iter().try_for_each(unchanged) {
        sweep.remark_on_write(write, conv, "its padding is not folded");
        return None;
    }
    sweep.module.set_operand(conv, 0, x);
    sweep.module.set_attrs(conv, attrs);
    sweep.module.follow_like(conv, pad);
    sweep.erase_if_unused(&[padded]);
    sweep.context.count("pads folded", 1);
    Some(Rewritten(vec![conv]))
}
