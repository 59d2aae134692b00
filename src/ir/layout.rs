//! How functions, regions, ops and values are laid out in memory.

use std::ops::Range;
use std::sync::Arc;

use super::{
    AttrsId, Def, LoopForm, NameId, OpId, OpKind, Owner, Placement, RegionId, Storage, TypeId,
    ValueId,
};
use crate::base::Id;

#[derive(Clone, Debug)]
pub(super) struct FunctionData {
    pub name: Arc<str>,
    pub is_private: bool,
    pub is_erased: bool,
    pub body: RegionId,
    pub attrs: AttrsId,
    /// May be shorter than the results.
    pub result_attrs: Vec<AttrsId>,
    pub offset: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RegionData {
    pub owner: Option<Owner>,
    pub arguments: Vec<ValueId>,
    /// Where the parser found each argument, in the order of their ids.
    pub argument_offsets: Vec<(ValueId, u32)>,
    pub first: Option<OpId>,
    pub last: Option<OpId>,
    /// Meaningful for the body of a loop.
    pub form: LoopForm,
}

#[derive(Clone, Debug)]
pub(super) struct OpData {
    pub kind: OpKind,
    pub storage: Storage,
    /// Bit 0 and bit 1 say which of `place` are set.
    placed: u8,
    place: [u16; 2],
    pub attrs: AttrsId,
    pub offset: Offset,
    list_start: u32,
    operand_count: u32,
    result_count: u32,
    pub region: Option<RegionId>,
    pub previous: Option<OpId>,
    pub next: Option<OpId>,
}

/// An optional byte offset in four bytes. No token starts at the last offset.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offset(u32);

impl Offset {
    pub fn get(self) -> Option<u32> {
        (self.0 != u32::MAX).then_some(self.0)
    }
}

impl From<Offset> for Option<u32> {
    fn from(offset: Offset) -> Self {
        offset.get()
    }
}

impl OpData {
    /// An op with no values, in no region.
    #[inline]
    pub fn new(header: OpHeader) -> Self {
        let mut data = Self {
            kind: header.kind,
            storage: header.storage,
            placed: 0,
            place: [0; 2],
            attrs: header.attrs,
            offset: Offset(0),
            list_start: 0,
            operand_count: 0,
            result_count: 0,
            region: None,
            previous: None,
            next: None,
        };
        data.set_header(header);
        data
    }

    #[inline]
    pub fn set_slots(&mut self, start: usize, operands: usize, results: usize) {
        self.list_start = u32::try_from(start).expect("fewer than 2^32 operands");
        (self.operand_count, self.result_count) = (operands as u32, results as u32);
    }

    #[inline]
    pub fn operand_slots(&self) -> Range<usize> {
        let start = self.list_start as usize;
        start..start + self.operand_count as usize
    }

    #[inline]
    pub fn result_slots(&self) -> Range<usize> {
        let start = self.operand_slots().end;
        start..start + self.result_count as usize
    }

    #[inline]
    pub fn placement(&self) -> Placement {
        let part = |index: usize| (self.placed >> index & 1 == 1).then_some(self.place[index]);
        Placement { ipu: part(0), stage: part(1) }
    }

    #[inline]
    pub fn header(&self) -> OpHeader {
        let (placement, offset) = (self.placement(), self.offset.get());
        OpHeader { kind: self.kind, attrs: self.attrs, storage: self.storage, placement, offset }
    }

    #[inline]
    pub fn set_header(&mut self, header: OpHeader) {
        (self.kind, self.attrs, self.storage) = (header.kind, header.attrs, header.storage);
        self.offset = Offset(header.offset.unwrap_or(u32::MAX));
        let Placement { ipu, stage } = header.placement;
        self.placed = u8::from(ipu.is_some()) | u8::from(stage.is_some()) << 1;
        self.place = [ipu.unwrap_or(0), stage.unwrap_or(0)];
    }
}

#[derive(Clone, Debug)]
pub(super) struct ValueData {
    pub ty: Option<TypeId>,
    pub name: Option<NameId>,
    /// An op's or a region's index.
    owner: u32,
    /// The value's index there, doubled, plus 1 for an argument.
    position: u32,
}

/// The position of a value that nothing defines yet. It reads as an argument that no region has.
const UNDEFINED: u32 = u32::MAX;

impl ValueData {
    #[inline]
    pub fn undefined(name: Option<NameId>, ty: Option<TypeId>) -> Self {
        Self { ty, name, owner: 0, position: UNDEFINED }
    }

    pub fn is_defined(&self) -> bool {
        self.position != UNDEFINED
    }

    #[inline]
    pub fn def(&self) -> Def {
        if self.position & 1 == 0 {
            Def::Result(OpId::from_index(self.owner as usize), self.index())
        } else {
            Def::Argument(RegionId::from_index(self.owner as usize), self.index())
        }
    }

    #[inline]
    pub fn index(&self) -> usize {
        self.position as usize >> 1
    }

    #[inline]
    pub fn set_def(&mut self, def: Def) {
        (self.owner, self.position) = match def {
            Def::Result(op, index) => (op.index() as u32, (index as u32) << 1),
            Def::Argument(region, index) => (region.index() as u32, (index as u32) << 1 | 1),
        };
    }
}

/// All of an op but its values, regions and constraints.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OpHeader {
    pub kind: OpKind,
    pub attrs: AttrsId,
    pub storage: Storage,
    pub placement: Placement,
    /// Where its name is in the source, which is also the key to its [location](super::Location).
    pub offset: Option<u32>,
}

impl AttrsId {
    /// No attributes: the first set that every module interns.
    pub(crate) fn none() -> Self {
        Self::from_index(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Memory on large inputs is these two sizes, times a million.
    #[test]
    fn ops_and_values_stay_small() {
        assert_eq!((size_of::<OpData>(), size_of::<ValueData>()), (40, 16));
    }
}
