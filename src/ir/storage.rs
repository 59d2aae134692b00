//! How the IR is laid out in memory, and the raw edits. These keep no invariant but the links of
//! each region's list: only the parser, the verifier and the rewriter call them.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    After, Attrs, AttrsId, Def, FuncId, LoopForm, Module, NameId, NameTable, OpId, OpKind, Owner,
    Placement, RegionId, Storage, Type, TypeId, ValueId,
};
use crate::base::{Id, Interner, Source};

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
    /// Where the parser found each argument.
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
    fn set_placement(&mut self, Placement { ipu, stage }: Placement) {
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
    fn set_def(&mut self, def: Def) {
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
    /// Where its name is in the source.
    pub offset: Option<u32>,
}

impl AttrsId {
    /// No attributes: the first set that every module interns.
    pub fn none() -> Self {
        Self::from_index(0)
    }
}

impl Module {
    pub(crate) fn from_source(source: Arc<Source>) -> Self {
        let mut attr_sets = Interner::default();
        attr_sets.intern(Attrs::new());
        Self {
            source,
            attr_sets,
            weight_files: None,
            attrs: Attrs::new(),
            functions: Default::default(),
            function_names: Default::default(),
            regions: Default::default(),
            ops: Default::default(),
            values: Default::default(),
            lists: Vec::new(),
            types: Default::default(),
            names: Default::default(),
            op_regions: Default::default(),
            constraints: Default::default(),
            argument_attrs: Default::default(),
        }
    }

    pub(crate) fn intern_type(&mut self, ty: Type) -> TypeId {
        self.types.intern(ty)
    }

    pub(crate) fn intern_attrs(&mut self, attrs: Attrs) -> AttrsId {
        self.attr_sets.intern(attrs)
    }

    pub(crate) fn intern_name(&mut self, name: &str) -> NameId {
        self.names.intern(self.source.text(), name)
    }

    pub(crate) fn is_name_taken(&self, name: &str) -> bool {
        self.names.contains(self.source.text(), name)
    }

    /// Takes the names that the lexer interned.
    pub(crate) fn raw_set_names(&mut self, names: NameTable) {
        self.names = names;
    }

    pub(crate) fn raw_set_module_attrs(&mut self, attrs: Attrs) {
        self.attrs = attrs;
    }

    /// Every op ever made, erased ones too, in no useful order.
    pub(crate) fn op_ids(&self) -> impl DoubleEndedIterator<Item = OpId> + use<> {
        self.ops.ids()
    }

    /// Every value ever made. Those of one op that the parser made are consecutive.
    pub(crate) fn value_ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        self.values.ids()
    }

    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    /// For a sweep over ops in order: now and then brings the values that the next few use into the
    /// cache together. After parsing, ops and their lists are in the order of the text.
    #[inline]
    pub(crate) fn warm_operands_near(&self, op: OpId) {
        const OPS: usize = 64;
        if op.index().is_multiple_of(OPS) {
            let values = self.lists[self.ops[op].operand_slots().start..].iter().take(3 * OPS);
            std::hint::black_box(values.fold(0, |sum, &value| sum ^ self.values[value].owner));
        }
    }

    /// Where an op's operands are among those of all ops: a key for tables of uses.
    #[inline]
    pub(crate) fn operand_slots(&self, op: OpId) -> Range<usize> {
        self.ops[op].operand_slots()
    }

    #[inline]
    pub(crate) fn header(&self, op: OpId) -> OpHeader {
        let data = &self.ops[op];
        let (placement, offset) = (data.placement(), data.offset.get());
        OpHeader { kind: data.kind, attrs: data.attrs, storage: data.storage, placement, offset }
    }

    pub(crate) fn raw_set_header(&mut self, op: OpId, header: OpHeader) {
        let data = &mut self.ops[op];
        (data.kind, data.attrs, data.storage) = (header.kind, header.attrs, header.storage);
        data.offset = Offset(header.offset.unwrap_or(u32::MAX));
        data.set_placement(header.placement);
    }

    pub(crate) fn is_defined(&self, value: ValueId) -> bool {
        self.values[value].position != UNDEFINED
    }

    /// A value that nothing defines yet.
    #[inline]
    pub(crate) fn raw_value(&mut self, name: Option<NameId>, ty: Option<TypeId>) -> ValueId {
        self.values.push(ValueData { ty, name, owner: 0, position: UNDEFINED })
    }

    #[inline]
    pub(crate) fn raw_set_type(&mut self, value: ValueId, ty: Option<TypeId>) {
        self.values[value].ty = ty;
    }

    pub(crate) fn raw_set_name(&mut self, value: ValueId, name: NameId) {
        self.values[value].name = Some(name);
    }

    /// An op that is in no region yet.
    #[inline]
    pub(crate) fn raw_op(
        &mut self,
        header: OpHeader,
        operands: &[ValueId],
        results: &[ValueId],
    ) -> OpId {
        let mut data = OpData {
            kind: header.kind,
            storage: header.storage,
            placed: 0,
            place: [0; 2],
            attrs: header.attrs,
            offset: Offset(header.offset.unwrap_or(u32::MAX)),
            list_start: 0,
            operand_count: 0,
            result_count: 0,
            region: None,
            previous: None,
            next: None,
        };
        data.set_placement(header.placement);
        let op = self.ops.push(data);
        self.raw_set_values(op, operands, results);
        op
    }

    #[inline]
    pub(crate) fn raw_set_values(&mut self, op: OpId, operands: &[ValueId], results: &[ValueId]) {
        let data = &mut self.ops[op];
        data.list_start = u32::try_from(self.lists.len()).expect("fewer than 2^32 operands");
        (data.operand_count, data.result_count) = (operands.len() as u32, results.len() as u32);
        self.lists.extend(operands.iter().chain(results));
        for (index, &result) in results.iter().enumerate() {
            self.values[result].set_def(Def::Result(op, index));
        }
    }

    pub(crate) fn raw_set_operand(&mut self, op: OpId, index: usize, value: ValueId) {
        self.lists[self.ops[op].operand_slots()][index] = value;
    }

    pub(crate) fn raw_set_after(&mut self, op: OpId, constraints: SmallVec<[After; 2]>) {
        if constraints.is_empty() {
            self.constraints.remove(&op);
        } else {
            self.constraints.insert(op, constraints);
        }
    }

    pub(crate) fn raw_push_after(&mut self, op: OpId, constraint: After) {
        self.constraints.entry(op).or_default().push(constraint);
    }

    pub(crate) fn has_constraints(&self) -> bool {
        !self.constraints.is_empty()
    }

    /// The ops that have an `after`, by id.
    pub(crate) fn constrained_ops(&self) -> Vec<OpId> {
        let mut ops: Vec<OpId> = self.constraints.keys().copied().collect();
        ops.sort_unstable();
        ops
    }

    /// Puts an op into a region, before `next` or else last.
    #[inline]
    pub(crate) fn raw_link(&mut self, op: OpId, region: RegionId, next: Option<OpId>) {
        let previous = match next {
            Some(next) => self.ops[next].previous.replace(op),
            None => self.regions[region].last.replace(op),
        };
        match previous {
            Some(previous) => self.ops[previous].next = Some(op),
            None => self.regions[region].first = Some(op),
        }
        let data = &mut self.ops[op];
        (data.region, data.previous, data.next) = (Some(region), previous, next);
    }

    pub(crate) fn raw_unlink(&mut self, op: OpId) {
        let data = &mut self.ops[op];
        let (previous, next) = (data.previous.take(), data.next.take());
        let Some(region) = data.region.take() else { return };
        match previous {
            Some(previous) => self.ops[previous].next = next,
            None => self.regions[region].first = next,
        }
        match next {
            Some(next) => self.ops[next].previous = previous,
            None => self.regions[region].last = previous,
        }
    }

    /// A region that nothing holds yet.
    pub(crate) fn raw_region(&mut self) -> RegionId {
        self.regions.push(RegionData::default())
    }

    pub(crate) fn raw_attach_region(&mut self, op: OpId, region: RegionId) {
        self.regions[region].owner = Some(Owner::Op(op));
        self.op_regions.entry(op).or_default().push(region);
    }

    pub(crate) fn raw_set_loop_form(&mut self, body: RegionId, form: LoopForm) {
        self.regions[body].form = form;
    }

    pub(crate) fn raw_push_argument(
        &mut self,
        region: RegionId,
        value: ValueId,
        offset: Option<u32>,
    ) {
        let data = &mut self.regions[region];
        self.values[value].set_def(Def::Argument(region, data.arguments.len()));
        data.arguments.push(value);
        data.argument_offsets.extend(offset.map(|offset| (value, offset)));
    }

    pub(crate) fn raw_set_arguments(
        &mut self,
        region: RegionId,
        arguments: impl IntoIterator<Item = ValueId>,
    ) {
        self.regions[region].arguments.clear();
        arguments.into_iter().for_each(|value| self.raw_push_argument(region, value, None));
    }

    pub(crate) fn raw_set_argument_attrs(&mut self, argument: ValueId, attrs: AttrsId) {
        self.argument_attrs.insert(argument, attrs);
    }

    /// Of two functions with one name, calls reach the first.
    pub(crate) fn raw_function(
        &mut self,
        name: &str,
        is_private: bool,
        body: RegionId,
        offset: Option<u32>,
    ) -> FuncId {
        let (name, attrs) = (Arc::<str>::from(name), AttrsId::none());
        self.function_names.entry(name.clone()).or_insert(self.functions.next_id());
        let data = FunctionData {
            name,
            is_private,
            is_erased: false,
            body,
            attrs,
            result_attrs: Vec::new(),
            offset,
        };
        let function = self.functions.push(data);
        self.regions[body].owner = Some(Owner::Function(function));
        function
    }

    pub(crate) fn raw_set_function_attrs(&mut self, function: FuncId, attrs: AttrsId) {
        self.functions[function].attrs = attrs;
    }

    pub(crate) fn raw_set_result_attrs(&mut self, function: FuncId, attrs: Vec<AttrsId>) {
        self.functions[function].result_attrs = attrs;
    }

    pub(crate) fn raw_set_private(&mut self, function: FuncId, is_private: bool) {
        self.functions[function].is_private = is_private;
    }

    pub(crate) fn raw_erase_function(&mut self, function: FuncId) {
        self.functions[function].is_erased = true;
        self.function_names.remove(&self.functions[function].name);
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
