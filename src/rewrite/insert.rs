//! Making ops.

use smallvec::SmallVec;

use super::Rewriter;
use crate::base::Diagnostic;
use crate::dialect::{Results, Signature};
use crate::ir::{
    Attr, Attrs, AttrsId, Dense, ElemType, Module, OpHeader, OpId, OpKind, Placement, Point,
    RegionId, Storage, Type, ValueId,
};
use crate::verify;

/// A description of an op for [`Rewriter::insert`]. Result types are inferred.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewOp {
    kind: OpKind,
    operands: SmallVec<[ValueId; 4]>,
    attrs: Attrs,
    storage: Storage,
    placement: Option<Placement>,
    origin: Option<OpId>,
    name: Option<String>,
    types: Vec<Type>,
}

impl NewOp {
    /// An op with no attributes. For ops with regions, see [`Rewriter::insert_loop`] and
    /// [`Rewriter::insert_if`].
    pub fn new(kind: OpKind, operands: &[ValueId]) -> Self {
        let (operands, attrs, storage) = (operands.into(), Attrs::new(), Storage::Fresh);
        Self {
            kind,
            operands,
            attrs,
            storage,
            placement: None,
            origin: None,
            name: None,
            types: Vec::new(),
        }
    }

    /// A `constant`.
    pub fn constant(value: Dense) -> Self {
        Self::new(OpKind::Constant, &[])
            .types([value.ty().clone()])
            .attr("value", Attr::Dense(value))
    }

    pub(crate) fn zeros(ty: &Type) -> Self {
        Self::constant(Dense::splat(ty.clone(), 0))
    }

    /// A `constant` of the type of a loop's index.
    pub(crate) fn index(number: i64) -> Self {
        Self::constant(Dense::splat(Type::scalar(ElemType::I64), number as u64))
    }

    /// A `reshape` of `value`.
    pub fn reshape(value: ValueId, shape: &[usize]) -> Self {
        Self::new(OpKind::Reshape, &[value]).attr("shape", Attr::sizes(shape))
    }

    /// A `reshape` of `row` with a new first axis of size 1.
    pub(crate) fn one_row(module: &Module, row: ValueId) -> Self {
        Self::reshape(row, &[&[1], module.ty(row).shape()].concat())
            .named(format!("{}.row", module.name(row)))
    }

    /// Adds an attribute.
    pub fn attr(mut self, name: impl Into<std::borrow::Cow<'static, str>>, value: Attr) -> Self {
        self.attrs = self.attrs.with(name, value);
        self
    }

    /// Replaces all attributes.
    pub fn attrs(self, attrs: Attrs) -> Self {
        Self { attrs, ..self }
    }

    /// Makes it a view or in-place.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Gives it the location of another op, and its placement unless one is set. By default it has
    /// the location of the op that it is put beside.
    pub fn like(self, origin: OpId) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// Sets its `ipu` and `stage`.
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement: Some(placement), ..self }
    }

    /// Names its results, as [`Rewriter::set_name`] does. By default they are named after the op
    /// that it is [`like`](Self::like), or else after its kind.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The result types of a `constant`, a `host_load` or an `opaque`.
    pub fn types(self, types: impl IntoIterator<Item = Type>) -> Self {
        Self { types: types.into_iter().collect(), ..self }
    }
}

impl Rewriter<'_> {
    /// Inserts an op.
    ///
    /// # Panics
    /// If it is not valid. [`Self::try_insert`] says why instead.
    pub fn insert(&mut self, at: Point, new: NewOp) -> OpId {
        let kind = new.kind;
        self.try_insert(at, new)
            .unwrap_or_else(|error| panic!("invalid new `{kind}`: {}", error.message))
    }

    /// Inserts an op, as [`Self::insert`] does, and gives its first result.
    pub fn insert_value(&mut self, at: Point, new: NewOp) -> ValueId {
        let op = self.insert(at, new);
        self.result(op)
    }

    /// Inserts an op, or says why its operands and attributes do not fit it.
    pub fn try_insert(&mut self, at: Point, mut new: NewOp) -> Result<OpId, Diagnostic> {
        new.attrs = new.kind.def().normalize(new.attrs);
        let types = self.result_types(&mut new).map_err(Diagnostic::error)?;
        let origin_name = new
            .origin
            .and_then(|origin| self.results(origin).first())
            .map(|&value| self.name(value));
        let name = new.name.unwrap_or_else(|| origin_name.unwrap_or(new.kind.name()).to_owned());
        let results: SmallVec<[ValueId; 2]> =
            types.into_iter().map(|ty| self.new_value(&name, ty)).collect();
        let mut header = match new.origin {
            Some(_) => self.header_like(new.kind, new.origin),
            None => self.header_at(new.kind, at),
        };
        header.placement = new.placement.unwrap_or(header.placement).fitted_to(new.kind);
        (header.attrs, header.storage) = (self.module.intern_attrs(new.attrs), new.storage);
        Ok(self.link_new(at, header, &new.operands, &results))
    }

    /// Turns `op` into another op whose results have the types of its first ones. Those stay the
    /// same values, so their uses, names and constraints stay too, and analyses still know them.
    ///
    /// # Panics
    /// If the new op is not valid, or either has regions.
    pub fn redefine(&mut self, op: OpId, mut new: NewOp) {
        new.attrs = new.kind.def().normalize(new.attrs);
        let types = self.result_types(&mut new);
        let types = types.unwrap_or_else(|why| panic!("invalid new `{}`: {why}", new.kind));
        let results: SmallVec<[ValueId; 2]> = self.results(op)[..types.len()].into();
        assert!(
            self.regions(op).is_empty() && results.iter().map(|&each| self.ty(each)).eq(&types)
        );
        let mut header = self.header_like(new.kind, Some(op));
        (header.attrs, header.storage) = (self.module.intern_attrs(new.attrs), new.storage);
        self.set_values(op, &new.operands, &results);
        self.set_header(op, header);
    }

    fn result_types(&self, new: &mut NewOp) -> Result<Vec<Type>, String> {
        let def = new.kind.def();
        let operands: SmallVec<[&Type; 4]> =
            new.operands.iter().map(|&value| self.ty(value)).collect();
        verify::check_arity(def, operands.len()).map_err(|error| error.message)?;
        if let Some(error) = verify::check_op_attrs(new.kind, &new.attrs).into_iter().next() {
            return Err(error.message);
        }
        match (def.results, new.attrs.get("callee")) {
            (Results::Inferred(infer), _) => {
                let signature = Signature {
                    name: def.name,
                    operands: &operands,
                    attrs: &new.attrs,
                    replicas: self.replicas(),
                };
                infer.types(def, &signature).map(SmallVec::into_vec).map_err(|error| error.message)
            }
            (Results::LikeOperands, _) => Ok(operands.into_iter().cloned().collect()),
            (Results::Written | Results::AnyWritten, _) => Ok(std::mem::take(&mut new.types)),
            (Results::None, _) if !new.kind.is_terminator() => Ok(Vec::new()),
            (_, Some(Attr::Symbol(name))) => {
                let callee = self
                    .function_named(name)
                    .ok_or_else(|| format!("there is no function `@{name}`"))?;
                Ok(self
                    .yielded(self.body(callee))
                    .iter()
                    .map(|&value| self.ty(value).clone())
                    .collect())
            }
            _ => Err(format!("`{}` cannot be inserted on its own", def.name)),
        }
    }

    /// The header of a plain op with the placement and location of `origin`.
    pub(super) fn header_like(&self, kind: OpKind, origin: Option<OpId>) -> OpHeader {
        let placement =
            origin.map_or(Placement::NONE, |origin| self.placement(origin).fitted_to(kind));
        let offset = origin.and_then(|origin| self.header(origin).offset);
        OpHeader { kind, attrs: AttrsId::none(), storage: Storage::Fresh, placement, offset }
    }

    /// The header of a plain, unplaced op with the location of the op that is beside a point.
    pub(super) fn header_at(&self, kind: OpKind, at: Point) -> OpHeader {
        let beside = if let Point::After(op) = at { op } else { self.resolve(at).1 };
        OpHeader { placement: Placement::NONE, ..self.header_like(kind, Some(beside)) }
    }

    pub(super) fn link_new(
        &mut self,
        at: Point,
        header: OpHeader,
        operands: &[ValueId],
        results: &[ValueId],
    ) -> OpId {
        let (region, next) = self.resolve(at);
        let op = self.edited().raw_op(header, operands, results);
        self.module.raw_link(op, region, Some(next));
        self.uses.add_op(self.module, op);
        op
    }

    /// A region that holds only a terminator with no operands.
    pub(super) fn new_region(&mut self, terminator: OpKind, origin: Option<OpId>) -> RegionId {
        let header =
            OpHeader { placement: Placement::NONE, ..self.header_like(terminator, origin) };
        let region = self.edited().raw_region();
        let end = self.module.raw_op(header, &[], &[]);
        self.module.raw_link(end, region, None);
        region
    }

    /// Inserts an `if` whose two regions yield nothing. Fill them, then call
    /// [`Self::set_branch_results`].
    pub fn insert_if(&mut self, at: Point, condition: ValueId) -> OpId {
        let op = self.link_new(at, self.header_at(OpKind::If, at), &[condition], &[]);
        for _ in ["then", "else"] {
            let region = self.new_region(OpKind::Yield, Some(op));
            self.module.raw_attach_region(op, region);
        }
        op
    }

    /// Gives an `if` new results: one for each pair of what its first and second region yield.
    pub fn set_branch_results(&mut self, op: OpId, pairs: &[[ValueId; 2]]) {
        for branch in 0..2 {
            let yielded: Vec<ValueId> = pairs.iter().map(|pair| pair[branch]).collect();
            self.set_operands(self.terminator(self.regions(op)[branch]), &yielded);
        }
        let results: Vec<ValueId> =
            pairs.iter().map(|&[first, _]| self.value_like(first)).collect();
        self.set_values(op, &[self.operands(op)[0]], &results);
    }

    /// A value that nothing defines yet, with the type of `model` and a name derived from it.
    pub(crate) fn value_like(&mut self, model: ValueId) -> ValueId {
        let value =
            self.module.raw_value(self.module.name_id(model), self.module.known_type(model));
        self.weaken_name(value);
        value
    }
}
