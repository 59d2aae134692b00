//! Raw edits, and the queries that depend on the layout. The edits keep no invariant but the links
//! of each region's list: only the parser, the verifier and the rewriter call them.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::layout::{FunctionData, OpData, RegionData, ValueData};
use super::{
    After, Attrs, AttrsId, Def, FuncId, Located, LoopForm, Module, NameId, NameTable, OpHeader,
    OpId, Owner, RegionId, Type, TypeId, ValueId,
};
use crate::base::{Interner, Source};

impl Module {
    pub(crate) fn from_source(source: Arc<Source>) -> Self {
        let mut attr_sets = Interner::default();
        attr_sets.intern(Attrs::new());
        Self {
            source,
            attr_sets,
            weight_files: None,
            has_loaded_weights: false,
            revision: Default::default(),
            name: None,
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
            written_stages: Default::default(),
            argument_attrs: Default::default(),
            locations: Default::default(),
            rules: Vec::new(),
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

    pub(crate) fn raw_set_written_stages(&mut self, stages: super::WrittenStages) {
        self.written_stages = stages;
    }

    pub(crate) fn raw_set_module_name(&mut self, name: Option<&str>) {
        self.name = name.map(Arc::from);
    }

    pub(crate) fn raw_push_rule(&mut self, rule: Arc<crate::rules::Rule>) {
        self.rules.push(rule);
    }

    pub(crate) fn raw_set_module_attrs(&mut self, attrs: Attrs) {
        self.attrs = attrs;
    }

    /// Every op ever made, erased ones too, in no useful order.
    pub(crate) fn op_ids(&self) -> impl DoubleEndedIterator<Item = OpId> + use<> {
        self.ops.ids()
    }

    /// The ops that are not erased, in no useful order. This is quicker than a walk.
    pub fn live_ops(&self) -> impl Iterator<Item = OpId> {
        self.op_ids().filter(|&op| !self.is_erased(op))
    }

    /// At least the number of ops, at no cost.
    pub(crate) fn op_id_count(&self) -> usize {
        self.ops.len()
    }

    /// Every value ever made. Those of one op that the parser made are consecutive.
    pub(crate) fn value_ids(&self) -> impl DoubleEndedIterator<Item = ValueId> + use<> {
        self.values.ids()
    }

    /// The id that the next op will get.
    pub(crate) fn next_op_id(&self) -> OpId {
        self.ops.next_id()
    }

    pub(crate) fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Where an op's operands are among those of all ops: a key for tables of uses.
    #[inline]
    pub(crate) fn operand_slots(&self, op: OpId) -> Range<usize> {
        self.ops[op].operand_slots()
    }

    #[inline]
    pub(crate) fn header(&self, op: OpId) -> OpHeader {
        self.ops[op].header()
    }

    pub(crate) fn raw_set_header(&mut self, op: OpId, header: OpHeader) {
        self.ops[op].set_header(header);
    }

    pub(super) fn raw_set_offset(&mut self, item: Located, offset: u32) {
        match item {
            Located::Op(op) => {
                self.raw_set_header(op, OpHeader { offset: Some(offset), ..self.header(op) })
            }
            Located::Function(function) => self.functions[function].offset = Some(offset),
            Located::Argument(argument) => {
                let region = self.defining_region(argument);
                let offsets = &mut self.regions[region].argument_offsets;
                match offsets.binary_search_by_key(&argument, |&(value, _)| value) {
                    Ok(index) => offsets[index].1 = offset,
                    Err(index) => offsets.insert(index, (argument, offset)),
                }
            }
        }
    }

    pub(crate) fn is_defined(&self, value: ValueId) -> bool {
        self.values[value].is_defined()
    }

    /// A value that nothing defines yet.
    #[inline]
    pub(crate) fn raw_value(&mut self, name: Option<NameId>, ty: Option<TypeId>) -> ValueId {
        self.values.push(ValueData::undefined(name, ty))
    }

    #[inline]
    pub(crate) fn raw_set_type(&mut self, value: ValueId, ty: Option<TypeId>) {
        self.values[value].ty = ty;
    }

    pub(crate) fn raw_set_name(&mut self, value: ValueId, name: NameId) {
        self.values[value].name = Some(name);
    }

    /// An op that is in no region yet.
    #[inline(always)]
    pub(crate) fn raw_op(
        &mut self,
        header: OpHeader,
        operands: &[ValueId],
        results: &[ValueId],
    ) -> OpId {
        let op = self.ops.push(OpData::new(header));
        self.raw_set_values(op, operands, results);
        op
    }

    #[inline(always)]
    pub(crate) fn raw_set_values(&mut self, op: OpId, operands: &[ValueId], results: &[ValueId]) {
        self.ops[op].set_slots(self.lists.len(), operands.len(), results.len());
        operands.iter().for_each(|&operand| self.lists.push(operand));
        for (index, &result) in results.iter().enumerate() {
            self.lists.push(result);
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
        self.op_regions[op].get_or_insert([region; 2])[1] = region;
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
        if let Some(offset) = offset {
            self.raw_set_offset(Located::Argument(value), offset);
        }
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
