//! The module, and the questions that it answers about ops, values and regions in constant time.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::layout::{FunctionData, OpData, RegionData, ValueData};
use super::{
    After, Attr, Attrs, AttrsId, ConstantValue, Def, FuncId, Located, Locations, NameId, NameTable,
    OpId, OpKind, Owner, RegionId, Revision, Storage, Type, TypeId, ValueId, WeightFiles,
    WrittenStages,
};
use crate::base::{Arena, Diagnostic, Interner, Severity, Source, Span, Table};
use crate::rules::Rule;

/// A program. Read it through its methods, and change it through [`Module::rewrite`].
#[derive(Clone, Debug)]
pub struct Module {
    pub(super) source: Arc<Source>,
    pub(super) weight_files: Option<Arc<dyn WeightFiles>>,
    pub(super) has_loaded_weights: bool,
    pub(super) revision: Revision,
    pub(super) name: Option<Arc<str>>,
    pub(super) attrs: Attrs,
    pub(super) functions: Arena<FuncId, FunctionData>,
    pub(super) function_names: FxHashMap<Arc<str>, FuncId>,
    pub(super) regions: Arena<RegionId, RegionData>,
    pub(super) ops: Arena<OpId, OpData>,
    pub(super) values: Arena<ValueId, ValueData>,
    /// Each op's operands and then its results. An edit that changes a length appends a new run.
    pub(super) lists: Vec<ValueId>,
    pub(super) types: Interner<TypeId, Type>,
    pub(super) attr_sets: Interner<AttrsId, Attrs>,
    pub(super) names: NameTable,
    // What few ops or values have is kept apart, so that the rest stay small.
    /// Each op's first and last region. Every walk reads this, so it is in the order of the ops:
    /// with a hash map, cache misses took a third of the time on nested loops.
    pub(super) op_regions: Table<OpId, Option<[RegionId; 2]>>,
    pub(super) constraints: FxHashMap<OpId, SmallVec<[After; 2]>>,
    pub(super) written_stages: WrittenStages,
    pub(super) argument_attrs: FxHashMap<ValueId, AttrsId>,
    pub(super) locations: Locations,
    pub(super) rules: Vec<Arc<Rule>>,
}

impl Default for Module {
    fn default() -> Self {
        Self::from_source(Arc::default())
    }
}

impl Module {
    /// The text that it was parsed from, which its diagnostics point into.
    pub fn source(&self) -> &Source {
        &self.source
    }

    pub(crate) fn shared_source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The rules that stand in its text. They are no part of the program, and are not printed.
    pub(crate) fn rules(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    /// The `@name` after `module`, which means nothing but is kept.
    pub(crate) fn module_symbol(&self) -> Option<Attr> {
        self.name.clone().map(Attr::Symbol)
    }

    /// The attributes after `module attributes`.
    pub fn module_attrs(&self) -> &Attrs {
        &self.attrs
    }

    /// How many copies of the program run side by side.
    pub fn replicas(&self) -> usize {
        self.attrs
            .int("replicas")
            .and_then(|count| u16::try_from(count).ok())
            .map_or(1, |count| count.max(1).into())
    }

    /// Which op it is.
    #[inline]
    pub fn kind(&self, op: OpId) -> OpKind {
        self.ops[op].kind
    }

    /// The values that it uses. Those used only inside its regions are not among them.
    #[inline]
    pub fn operands(&self, op: OpId) -> &[ValueId] {
        &self.lists[self.ops[op].operand_slots()]
    }

    /// The values that it defines.
    #[inline]
    pub fn results(&self, op: OpId) -> &[ValueId] {
        &self.lists[self.ops[op].result_slots()]
    }

    /// Its first result.
    ///
    /// # Panics
    /// If it has none.
    #[inline]
    pub fn result(&self, op: OpId) -> ValueId {
        self.results(op)[0]
    }

    /// Its attributes, but for `ipu`, `stage`, `view` and `inplace`, which have their own methods.
    #[inline]
    pub fn attrs(&self, op: OpId) -> &Attrs {
        &self.attr_sets[self.ops[op].attrs]
    }

    /// A small key for its [attributes](Self::attrs).
    #[inline]
    pub fn attrs_id(&self, op: OpId) -> AttrsId {
        self.ops[op].attrs
    }

    pub(crate) fn attrs_by_id(&self, attrs: AttrsId) -> &Attrs {
        &self.attr_sets[attrs]
    }

    /// Whether it is a view, overwrites an operand, or neither.
    #[inline]
    pub fn storage(&self, op: OpId) -> Storage {
        self.ops[op].storage
    }

    /// Its `after(...)`. While a rewrite is under way, entries may name ops that it has erased.
    #[inline]
    pub fn after(&self, op: OpId) -> &[After] {
        self.constraints.get(&op).map_or(&[], |constraints| constraints)
    }

    /// The body of a `loop`, both branches of an `if`, or nothing.
    #[inline]
    pub fn regions(&self, op: OpId) -> &[RegionId] {
        if !matches!(self.kind(op), OpKind::Loop | OpKind::If) {
            return &[];
        }
        match &self.op_regions[op] {
            None => &[],
            Some(both @ [first, last]) if first != last => both,
            Some([only, _]) => std::slice::from_ref(only),
        }
    }

    /// The region that holds it.
    ///
    /// # Panics
    /// If it has been erased.
    #[inline]
    pub fn region_of(&self, op: OpId) -> RegionId {
        self.ops[op].region.expect("the op has not been erased")
    }

    /// Whether it has been erased. An erased op keeps its kind, operands, results and attributes.
    #[inline]
    pub fn is_erased(&self, op: OpId) -> bool {
        self.ops[op].region.is_none()
    }

    /// What a `constant` holds; `None` for any other op.
    pub fn constant(&self, op: OpId) -> Option<ConstantValue<'_>> {
        let attrs = (self.kind(op) == OpKind::Constant).then(|| self.attrs(op))?;
        if let Some(Attr::Dense(dense)) = attrs.get("value") {
            return Some(ConstantValue::Dense(dense));
        }
        let offset = u64::try_from(attrs.int("offset")?).ok()?;
        Some(ConstantValue::File { path: attrs.text("file")?, offset })
    }

    /// The integer that every element of a `dense` constant equals. An `i1` counts as one.
    pub(crate) fn constant_integer(&self, value: ValueId) -> Option<i128> {
        match self.constant(self.producer(value)?)? {
            ConstantValue::Dense(dense) => dense.uniform_integer(),
            ConstantValue::File { .. } => None,
        }
    }

    /// Its type.
    #[inline]
    pub fn ty(&self, value: ValueId) -> &Type {
        &self.types[self.type_id(value)]
    }

    /// A small key for its type.
    #[inline]
    pub fn type_id(&self, value: ValueId) -> TypeId {
        self.known_type(value).expect("a verified module has every type")
    }

    /// `None` before inference, and for a value that an error has poisoned.
    #[inline]
    pub(crate) fn known_type(&self, value: ValueId) -> Option<TypeId> {
        self.values[value].ty
    }

    #[inline]
    pub(crate) fn type_by_id(&self, ty: TypeId) -> &Type {
        &self.types[ty]
    }

    /// Its name, without the `%`.
    #[inline]
    pub fn name(&self, value: ValueId) -> &str {
        self.name_id(value).map_or("_", |name| self.name_text(name))
    }

    #[inline]
    pub(crate) fn name_id(&self, value: ValueId) -> Option<NameId> {
        self.values[value].name
    }

    #[inline]
    pub(crate) fn name_text(&self, name: NameId) -> &str {
        self.names.text(self.source.text(), name)
    }

    /// Brings the operands' names of a few ops into the cache, from `first` on, which is quicker
    /// than one by one. Gives how many ops that was.
    pub(crate) fn warm_operand_names(&self, first: OpId) -> usize {
        const OPS_AHEAD: usize = 64;
        let (mut next, mut ops, mut names) = (Some(first), 0, Vec::with_capacity(2 * OPS_AHEAD));
        while let Some(op) = next.filter(|_| ops < OPS_AHEAD) {
            for name in self.operands(op).iter().filter_map(|&value| self.name_id(value)) {
                names.push(name);
            }
            (next, ops) = (self.next_op(op), ops + 1);
        }
        self.names.warm_texts(self.source.text(), &names);
        ops
    }

    /// What defines it.
    #[inline]
    pub fn def(&self, value: ValueId) -> Def {
        self.values[value].def()
    }

    /// The op that defines it; `None` for an argument.
    #[inline]
    pub fn producer(&self, value: ValueId) -> Option<OpId> {
        match self.def(value) {
            Def::Result(op, _) => Some(op),
            Def::Argument(..) => None,
        }
    }

    /// The region that defines it.
    pub fn defining_region(&self, value: ValueId) -> RegionId {
        match self.def(value) {
            Def::Result(op, _) => self.region_of(op),
            Def::Argument(region, _) => region,
        }
    }

    /// The arguments of a function's body; a loop's index, condition, carried and captured values.
    pub fn arguments(&self, region: RegionId) -> &[ValueId] {
        &self.regions[region].arguments
    }

    /// The `yield` or `return` that ends a region.
    pub fn terminator(&self, region: RegionId) -> OpId {
        self.last_op(region).expect("a region ends in a terminator")
    }

    /// The operands of a region's terminator.
    pub fn yielded(&self, region: RegionId) -> &[ValueId] {
        self.operands(self.terminator(region))
    }

    /// The function or op that holds a region.
    pub fn owner(&self, region: RegionId) -> Owner {
        self.regions[region].owner.expect("the region is attached")
    }

    /// The `loop` or `if` directly around an op.
    pub fn parent(&self, op: OpId) -> Option<OpId> {
        match self.owner(self.region_of(op)) {
            Owner::Op(parent) => Some(parent),
            Owner::Function(_) => None,
        }
    }

    /// The op's name in the source, or that of the op that it was made from.
    pub fn span(&self, op: OpId) -> Option<Span> {
        self.word_at(self.ops[op].offset)
    }

    /// Where a value is defined: its name when it is an argument, and otherwise its op.
    pub fn value_span(&self, value: ValueId) -> Option<Span> {
        match self.def(value) {
            Def::Result(op, _) => self.span(op),
            Def::Argument(..) => self.word_at(self.offset_of(Located::Argument(value))),
        }
    }

    /// An argument with no offset of its own has that of its region's owner.
    pub(super) fn offset_of(&self, item: Located) -> Option<u32> {
        let argument = match item {
            Located::Op(op) => return self.ops[op].offset.get(),
            Located::Function(function) => return self.functions[function].offset,
            Located::Argument(argument) => argument,
        };
        let region = &self.regions[self.defining_region(argument)];
        let of_owner = || match region.owner? {
            Owner::Op(op) => self.offset_of(Located::Op(op)),
            Owner::Function(function) => self.offset_of(Located::Function(function)),
        };
        let own = region.argument_offsets.binary_search_by_key(&argument, |&(value, _)| value);
        own.ok().map(|index| region.argument_offsets[index].1).or_else(of_owner)
    }

    pub(super) fn word_at(&self, offset: impl Into<Option<u32>>) -> Option<Span> {
        let start = self.true_offset(offset.into()?)? as usize;
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$-%@\"".contains(byte);
        let length = self.source.text().as_bytes().get(start..)?.iter().take_while(is_part).count();
        Some(Span::new(start..start + length))
    }

    /// An error at an op.
    pub fn error(&self, op: OpId, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(Severity::Error, op, message.into())
    }

    /// A warning at an op.
    pub fn warning(&self, op: OpId, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(Severity::Warning, op, message.into())
    }

    /// A remark at an op.
    pub fn remark(&self, op: OpId, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(Severity::Remark, op, message.into())
    }

    /// An op with no source text, as from an ONNX file, is identified by name.
    fn diagnostic(&self, severity: Severity, op: OpId, message: String) -> Diagnostic {
        let diagnostic = Diagnostic::new(severity, message).at(self.span(op));
        let note = match (diagnostic.span, self.location(op)) {
            (Some(_), None) => return diagnostic,
            (Some(_), Some(location)) => format!("it comes from {location}"),
            (None, None) => format!("at {}", self.describe(op)),
            (None, Some(location)) => format!("at {}, from {location}", self.describe(op)),
        };
        diagnostic.with_note(None, note)
    }

    /// `` `%y = relu` ``, or `` `host_store` ``, for a message.
    pub fn describe(&self, op: OpId) -> String {
        match self.results(op).first() {
            Some(&result) => format!("`%{} = {}`", self.name(result), self.kind(op)),
            None => format!("`{}`", self.kind(op)),
        }
    }
}
