//! Appends ops, and works out the contents of small values on the way.
//!
//! An op whose operands are all known is known too, so that it can serve as a shape or an axis. If
//! it stems from the shape of a tensor it becomes a constant at once. Any other stays as the model
//! has it, and is erased at the end if nothing uses it.
//!
//! Some types and contents are only *assumed*: a type that the file records may be stale, and the
//! default of an input may be overridden. They give later values their types, but no op may have
//! them built in. So a node whose rule relies on one is kept as an `opaque` op.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::refusal::Outcome;
use crate::base::Table;
use crate::dialect::Inputs;
use crate::ir::{
    Attr, Attrs, ConstantValue, Dense, ElemType, FuncId, Module, OpId, OpKind, Placement, Point,
    RegionId, Tensor, Type, ValueId,
};
use crate::onnx::tensors::signed;
use crate::rewrite::{NewOp, Rewriter};
use crate::tensor::Number;

/// Only values of this many elements or fewer are known, which bounds the work for each op.
pub(crate) const MAX_KNOWN_ELEMENTS: usize = 1024;

/// The most that a model can have us make up, as with `Range`, beyond what its file holds.
const MAX_GENERATED_BYTES: usize = 256 << 20;

/// Where known contents come from. A result has the greatest origin among its operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Constant,
    Shape,
    Assumption,
}

struct Known {
    contents: Tensor,
    origin: Origin,
}

/// The last op at some moment, to which [`Builder::undo`] goes back.
#[derive(Clone, Copy)]
pub(crate) struct Mark(Option<OpId>);

/// Where new ops go, and what they are called.
#[derive(Clone)]
pub(crate) struct Site {
    /// They go just before this op.
    pub end: OpId,
    pub placement: Placement,
    pub stem: String,
}

impl Site {
    pub fn at_end(module: &Module, region: RegionId) -> Self {
        Self { end: module.terminator(region), placement: Placement::NONE, stem: String::new() }
    }
}

pub(crate) struct Builder<'r, 'm> {
    pub ir: &'r mut Rewriter<'m>,
    pub site: Site,
    known: FxHashMap<ValueId, Known>,
    /// The constants and the ops whose results are known, in the order of their making.
    erasable: Vec<OpId>,
    has_assumed_type: Table<ValueId, bool>,
    /// Whether the rule for the current node has relied on an assumption.
    has_assumed: Cell<bool>,
    /// Whether that rule has asked for its node to be kept as it is.
    pub keeps_node: bool,
    /// Whether it has asked for its ops to be exported, and not its node.
    pub stays_in_line: bool,
    /// The last value that a rule required in vain.
    pub lacked: Cell<Option<ValueId>>,
    generated_bytes: usize,
}

impl<'r, 'm> Builder<'r, 'm> {
    pub fn new(ir: &'r mut Rewriter<'m>, function: FuncId) -> Self {
        let site = Site::at_end(ir, ir.body(function));
        let (known, erasable, has_assumed_type, has_assumed) = Default::default();
        let (keeps_node, generated_bytes) = (false, 0);
        Self {
            ir,
            site,
            known,
            erasable,
            has_assumed_type,
            has_assumed,
            keeps_node,
            stays_in_line: false,
            lacked: Cell::default(),
            generated_bytes,
        }
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.ir.ty(value).clone()
    }

    pub fn elem(&self, value: ValueId) -> ElemType {
        self.ir.ty(value).elem()
    }

    pub fn rank(&self, value: ValueId) -> usize {
        self.ir.ty(value).rank()
    }

    pub fn point(&self) -> Point {
        Point::Before(self.site.end)
    }

    /// The contents of a value, if they are certain.
    pub fn known(&self, value: ValueId) -> Option<&Tensor> {
        let known = self.known.get(&value).filter(|known| known.origin != Origin::Assumption)?;
        Some(&known.contents)
    }

    /// Whether the contents of a value are certain or assumed.
    pub fn has_contents(&self, value: ValueId) -> bool {
        self.known.contains_key(&value)
    }

    /// The one element of a value, if it is certain.
    pub fn known_number<N: Number>(&self, value: ValueId) -> Option<N> {
        only_element(self.known(value)?)
    }

    /// The contents of a value that a rule cannot do without, even if they are only assumed.
    pub fn require(&self, value: ValueId) -> Option<&Tensor> {
        let Some(known) = self.known.get(&value) else {
            let can_be_known = self.ir.ty(value).element_count() <= MAX_KNOWN_ELEMENTS;
            self.lacked.set(can_be_known.then_some(value));
            return None;
        };
        if known.origin == Origin::Assumption {
            self.assume();
        }
        Some(&known.contents)
    }

    pub fn require_number<N: Number>(&self, value: ValueId) -> Option<N> {
        only_element(self.require(value)?)
    }

    /// Notes that the current rule builds the sizes of `value` into its ops.
    pub fn require_sizes(&self, value: ValueId) {
        if self.has_assumed_type(value) {
            self.assume();
        }
    }

    /// Notes that the types which the current rule gives its results may be wrong.
    pub fn assume(&self) {
        self.has_assumed.set(true);
    }

    /// Whether anything was assumed since the last call.
    pub fn take_assumption(&mut self) -> bool {
        self.has_assumed.take()
    }

    pub fn has_assumed_type(&self, value: ValueId) -> bool {
        self.has_assumed_type[value]
    }

    pub fn assume_type(&mut self, value: ValueId) {
        self.has_assumed_type[value] = true;
    }

    pub fn know(&mut self, value: ValueId, contents: Tensor) {
        self.known.insert(value, Known { contents, origin: Origin::Constant });
    }

    /// Assumes that `value` holds what `model` is known to.
    pub fn assume_contents(&mut self, value: ValueId, model: ValueId) {
        if let Some(contents) = self.known.get(&model).map(|known| known.contents.clone()) {
            self.known.insert(value, Known { contents, origin: Origin::Assumption });
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.ir.previous_op(self.site.end))
    }

    /// The ops that were appended since `mark`, the last first.
    pub fn ops_since(&self, mark: Mark) -> impl Iterator<Item = OpId> {
        let backwards = std::iter::successors(Some(self.site.end), |&op| self.ir.previous_op(op));
        backwards.skip(1).take_while(move |&op| Some(op) != mark.0)
    }

    pub fn undo(&mut self, mark: Mark) {
        self.ops_since(mark).collect::<Vec<_>>().into_iter().for_each(|op| self.ir.erase(op));
    }

    pub fn insert(&mut self, kind: OpKind, new: NewOp) -> Outcome<OpId> {
        let new = new.placement(self.site.placement).named(format!("{}.{kind}", self.site.stem));
        // When an `opaque` is lowered, errors in the new ops point at it.
        let new = if self.ir.kind(self.site.end) == OpKind::Opaque {
            new.like(self.site.end)
        } else {
            new
        };
        Ok(self.ir.try_insert(self.point(), new)?)
    }

    pub fn op(&mut self, kind: OpKind, operands: &[ValueId]) -> Outcome<ValueId> {
        self.op_with(kind, operands, [])
    }

    pub fn op_with(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        attrs: impl IntoIterator<Item = (&'static str, Attr)>,
    ) -> Outcome<ValueId> {
        let op = self.insert(kind, NewOp::new(kind, operands).attrs(Attrs::from_iter(attrs)))?;
        let result = self.ir.result(op);
        // A `reshape` is exported with all its sizes, which the runtime checks.
        if kind != OpKind::Reshape && operands.iter().any(|&x| self.has_assumed_type(x)) {
            self.assume_type(result);
        }
        let Some(known) = self.evaluate(op) else { return Ok(result) };
        self.erasable.push(op);
        if known.origin == Origin::Shape {
            return self.shape_constant(known.contents);
        }
        self.known.insert(result, known);
        Ok(result)
    }

    /// As [`Self::op_with`], for an op with several results. Their contents are never known.
    pub fn op_results(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        attrs: impl IntoIterator<Item = (&'static str, Attr)>,
    ) -> Outcome<Vec<ValueId>> {
        let op = self.insert(kind, NewOp::new(kind, operands).attrs(Attrs::from_iter(attrs)))?;
        let results = self.ir.results(op).to_vec();
        if operands.iter().any(|&x| self.has_assumed_type(x)) {
            results.iter().for_each(|&result| self.assume_type(result));
        }
        Ok(results)
    }

    /// Works out the result of an op that is in the module already, if it can.
    pub fn learn(&mut self, op: OpId) {
        if let Some(known) = self.evaluate(op) {
            self.known.insert(self.ir.result(op), known);
        }
    }

    fn evaluate(&self, op: OpId) -> Option<Known> {
        let &[result] = self.ir.results(op) else { return None };
        let (def, ty) = (self.ir.kind(op).def(), self.ir.ty(result));
        if ty.element_count() > MAX_KNOWN_ELEMENTS {
            return None;
        } else if let Some(ConstantValue::Dense(dense)) = self.ir.constant(op) {
            return Some(Known { contents: dense.to_tensor(), origin: Origin::Constant });
        }
        let known = self.ir.operands(op).iter().map(|operand| self.known.get(operand));
        let known: SmallVec<[&Known; 4]> = known.collect::<Option<_>>()?;
        let operands: SmallVec<[&Tensor; 4]> = known.iter().map(|each| &each.contents).collect();
        if !def.is_foldable() || self.ir.cost(op).is_heavy {
            return None;
        }
        let contents = def.run(&Inputs { operands: &operands, attrs: self.ir.attrs(op) }, ty)?;
        Some(Known {
            contents: contents.ok()?,
            origin: known.iter().map(|each| each.origin).max()?,
        })
    }

    pub fn dense(&mut self, dense: Dense) -> Outcome<ValueId> {
        self.insert_constant(NewOp::constant(dense))
    }

    pub fn constant(&mut self, contents: Tensor) -> Outcome<ValueId> {
        self.dense(Dense::new(contents))
    }

    pub fn scalar(&mut self, elem: ElemType, value: impl Number) -> Outcome<ValueId> {
        self.constant(Tensor::scalar(elem, value))
    }

    /// A constant that makes constants of the ops that follow from it.
    pub fn shape_constant(&mut self, contents: Tensor) -> Outcome<ValueId> {
        let value = self.constant(contents)?;
        self.known.entry(value).and_modify(|known| known.origin = Origin::Shape);
        Ok(value)
    }

    /// The contents of a vector whose length is not bounded by that of the file.
    pub fn tabulate<N: Number>(
        &mut self,
        elem: ElemType,
        length: usize,
        mut entry: impl FnMut(usize) -> N,
    ) -> Outcome<Tensor> {
        let ty = Type::new(elem, &[length])?;
        self.generated_bytes += ty.byte_count().min(MAX_GENERATED_BYTES + 1);
        if self.generated_bytes > MAX_GENERATED_BYTES {
            return Err(format!("{ty} is too much to work out: the limit is 256 MiB in all").into());
        }
        Ok(Tensor::from_bits(ty, (0..length).map(|index| entry(index).encode(elem))))
    }

    /// Those, as a [`Self::shape_constant`].
    pub fn generate<N: Number>(
        &mut self,
        elem: ElemType,
        length: usize,
        entry: impl FnMut(usize) -> N,
    ) -> Outcome<ValueId> {
        let contents = self.tabulate(elem, length, entry)?;
        self.shape_constant(contents)
    }

    pub fn file_constant(&mut self, ty: Type, file: &str, offset: i64) -> Outcome<ValueId> {
        let new = NewOp::new(OpKind::Constant, &[]).types([ty]).attr("file", Attr::string(file));
        self.insert_constant(new.attr("offset", Attr::Int(offset)))
    }

    fn insert_constant(&mut self, new: NewOp) -> Outcome<ValueId> {
        let op = self.insert(OpKind::Constant, new)?;
        self.erasable.push(op);
        self.learn(op);
        Ok(self.ir.result(op))
    }

    pub fn reshape(&mut self, x: ValueId, shape: &[usize]) -> Outcome<ValueId> {
        self.op_with(OpKind::Reshape, &[x], [("shape", Attr::ints(signed(shape)))])
    }

    /// `x` with a type that has as many elements. Adds no op where nothing changes.
    pub fn convert(&mut self, x: ValueId, ty: &Type) -> Outcome<ValueId> {
        let x = self.cast(x, ty.elem())?;
        if self.ir.ty(x) == ty { Ok(x) } else { self.reshape(x, ty.shape()) }
    }

    /// Adds no op where nothing changes.
    pub fn cast(&mut self, x: ValueId, elem: ElemType) -> Outcome<ValueId> {
        if self.elem(x) == elem {
            return Ok(x);
        }
        self.op_with(OpKind::Cast, &[x], [("dtype", Attr::Elem(elem))])
    }

    pub fn erase_unused_constants(&mut self) {
        while let Some(op) = self.erasable.pop() {
            if !self.ir.is_erased(op) && self.ir.is_unused(self.ir.result(op)) {
                self.ir.erase(op);
            }
        }
    }
}

fn only_element<N: Number>(contents: &Tensor) -> Option<N> {
    (contents.len() == 1).then(|| contents.get(0))
}
