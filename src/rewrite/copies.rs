//! Making `ipu_copy` ops, and keeping their `src` true.

use super::{NewOp, Rewriter};
use crate::dialect::copy_source;
use crate::dialect::placed::{DST, SRC};
use crate::ir::{Attr, Attrs, Hop, OpId, OpKind, Placement, Point, ValueId};

/// A copy's `src`: one number if that serves for all its operands.
fn src(sources: &[u16]) -> Attr {
    match sources {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => Attr::Int((*first).into()),
        _ => Attr::ints(sources.iter().map(|&source| source.into())),
    }
}

impl Hop {
    /// `attrs`, with this `src` and `dst`.
    fn written_into(self, attrs: Attrs) -> Attrs {
        attrs.with(SRC.name, src(&[self.src])).with(DST.name(), Attr::Int(self.dst.into()))
    }
}

impl Rewriter<'_> {
    /// Inserts a copy of `values`, with the location of `origin` and any other `attrs`. A copy of
    /// `%x` or of `%x.on1` to IPU 2 is named `%x.on2`.
    pub fn insert_copy(
        &mut self,
        at: Point,
        hop: Hop,
        values: &[ValueId],
        origin: OpId,
        attrs: Attrs,
    ) -> OpId {
        let new = NewOp::new(OpKind::IpuCopy, values).attrs(hop.written_into(attrs)).like(origin);
        let copy = self.insert(at, new.placement(Placement { ipu: None, stage: hop.stage }));
        for (index, &value) in values.iter().enumerate() {
            let name = self.name(value);
            let stem = name.rsplit_once(".on").filter(|(_, ipu)| ipu.parse::<u16>().is_ok());
            let name = format!("{}.on{}", stem.map_or(name, |(stem, _)| stem), hop.dst);
            self.set_name(self.results(copy)[index], &name);
        }
        copy
    }

    /// Inserts a copy of some operands of `copy` just before it, and like it in all else.
    pub fn insert_part_of_copy(&mut self, copy: OpId, indices: &[usize]) -> OpId {
        let (values, sources): (Vec<ValueId>, Vec<u16>) =
            indices.iter().map(|&at| (self.operands(copy)[at], self.copy_source(copy, at))).unzip();
        let attrs = self.attrs(copy).clone().with(SRC.name, src(&sources));
        self.insert(
            Point::Before(copy),
            NewOp::new(OpKind::IpuCopy, &values).attrs(attrs).like(copy),
        )
    }

    pub(crate) fn set_hop(&mut self, copy: OpId, hop: Hop) {
        self.set_attrs(copy, hop.written_into(self.attrs(copy).clone()));
        self.set_placement(copy, Placement { ipu: None, stage: hop.stage });
    }

    /// A copy's `src` names its operand's IPU, so it follows when that becomes known or changes.
    pub(super) fn settle_copy_sources(&mut self) {
        for copy in self.op_ids() {
            if self.kind(copy) != OpKind::IpuCopy || self.is_erased(copy) {
                continue;
            }
            let written = |index| copy_source(self.attrs(copy), index);
            let operands = self.operands(copy).iter().enumerate();
            let sources: Vec<u16> = operands
                .map(|(index, &value)| self.producing_ipu(value).or(written(index)).unwrap_or(0))
                .collect();
            if sources.iter().enumerate().any(|(index, &source)| Some(source) != written(index)) {
                self.set_attrs(copy, self.attrs(copy).clone().with(SRC.name, src(&sources)));
            }
        }
    }
}
