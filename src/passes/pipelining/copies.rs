//! What the passes that make and change `ipu_copy` ops have in common.

use crate::dialect::copy_source;
use crate::ir::{Attr, Attrs, FuncId, Module, OpId, OpKind, Placement, ValueId};
use crate::rewrite::NewOp;

/// Where a copy goes, and when.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Hop {
    pub src: u16,
    pub dst: u16,
    pub stage: Option<u16>,
}

impl Hop {
    /// A copy of `values` that also has the attributes in `others`.
    pub fn copy(self, values: &[ValueId], others: Attrs) -> NewOp {
        let attrs =
            others.with("src", Attr::Int(self.src.into())).with("dst", Attr::Int(self.dst.into()));
        let placement = Placement { ipu: None, stage: self.stage };
        NewOp::new(OpKind::IpuCopy, values).attrs(attrs).placement(placement)
    }
}

/// A function's copies, in the order of the text.
pub(super) fn copies_in(module: &Module, function: FuncId) -> impl Iterator<Item = OpId> {
    module.walk(module.body(function)).filter(|&op| module.kind(op) == OpKind::IpuCopy)
}

/// The `src` of some operands of a copy, if they all have the same.
pub(super) fn common_source(
    module: &Module,
    copy: OpId,
    operands: impl IntoIterator<Item = usize>,
) -> Option<u16> {
    let mut sources = operands.into_iter().map(|index| copy_source(module.attrs(copy), index));
    let first = sources.next()?;
    first.filter(|_| sources.all(|source| source == first))
}

/// A copy of some of the operands of `copy`, and like it in all else.
pub(super) fn part_of(module: &Module, copy: OpId, indices: &[usize]) -> NewOp {
    let sources = indices.iter().filter_map(|&index| copy_source(module.attrs(copy), index));
    let src = match common_source(module, copy, indices.iter().copied()) {
        Some(source) => Attr::Int(source.into()),
        None => Attr::ints(sources.map(i64::from)),
    };
    let values: Vec<ValueId> = indices.iter().map(|&index| module.operands(copy)[index]).collect();
    NewOp::new(OpKind::IpuCopy, &values)
        .attrs(module.attrs(copy).clone().with("src", src))
        .like(copy)
}

/// `x.on2`, for a copy of `%x` or of `%x.on1`.
pub(super) fn name_on(module: &Module, value: ValueId, ipu: u16) -> String {
    let name = module.name(value);
    let is_number = |text: &str| text.parse::<u16>().is_ok();
    let stem = name.rsplit_once(".on").filter(|(_, ipu)| is_number(ipu));
    format!("{}.on{ipu}", stem.map_or(name, |(stem, _)| stem))
}
