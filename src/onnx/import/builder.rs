//! Appends ops, and works out the contents of small values on the way.
//!
//! An op whose operands are all known is known too, so that it can serve as a shape or an axis. If
//! it stems from the shape of a tensor it becomes a constant at once. Any other stays as the model
//! has it, and is erased at the end if nothing uses it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::node::Outcome;
use crate::base::Table;
use crate::dialect::Inputs;
use crate::ir::{
    Attr, Attrs, Dense, ElemType, FuncId, OpId, OpKind, Placement, Point, RegionId, Tensor, Type,
    ValueId,
};
use crate::onnx::tensors::signed;
use crate::rewrite::{NewOp, Rewriter};
use crate::tensor::Number;

/// Only values of this many elements or fewer are known, which bounds the work for each op.
pub(super) const MAX_KNOWN_ELEMENTS: usize = 1024;

/// The most that a model can have us make up, as with `Range`, beyond what its file holds.
const MAX_GENERATED_BYTES: usize = 256 << 20;

struct Known {
    contents: Tensor,
    stems_from_shape: bool,
}

/// Where new ops go, and what they are called.
#[derive(Clone)]
pub(super) struct Site {
    pub region: RegionId,
    pub placement: Placement,
    pub stem: String,
}

pub(super) struct Builder<'r, 'm> {
    pub ir: &'r mut Rewriter<'m>,
    pub site: Site,
    known: FxHashMap<ValueId, Known>,
    /// The constants and the ops whose results are known, in the order of their making.
    erasable: Vec<OpId>,
    has_final_name: Table<ValueId, bool>,
    generated_bytes: usize,
}

impl<'r, 'm> Builder<'r, 'm> {
    pub fn new(ir: &'r mut Rewriter<'m>, function: FuncId) -> Self {
        let site =
            Site { region: ir.body(function), placement: Placement::NONE, stem: String::new() };
        let (known, erasable, has_final_name) = Default::default();
        Self { ir, site, known, erasable, has_final_name, generated_bytes: 0 }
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
        Point::End(self.site.region)
    }

    /// Names a value, unless the model has given it a name before.
    pub fn name(&mut self, value: ValueId, name: &str) {
        if !std::mem::replace(&mut self.has_final_name[value], true) {
            self.ir.set_name(value, name);
        }
    }

    pub fn known(&self, value: ValueId) -> Option<&Tensor> {
        Some(&self.known.get(&value)?.contents)
    }

    /// The one element of a known value.
    pub fn known_number<N: Number>(&self, value: ValueId) -> Option<N> {
        self.known(value).filter(|contents| contents.len() == 1).map(|contents| contents.get(0))
    }

    pub fn insert(&mut self, kind: OpKind, new: NewOp) -> Outcome<OpId> {
        let new = new.placement(self.site.placement).named(format!("{}.{kind}", self.site.stem));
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
        let Some(contents) = self.evaluate(op) else { return Ok(result) };
        self.erasable.push(op);
        if operands.iter().any(|operand| self.known[operand].stems_from_shape) {
            return self.shape_constant(contents);
        }
        self.known.insert(result, Known { contents, stems_from_shape: false });
        Ok(result)
    }

    fn evaluate(&self, op: OpId) -> Option<Tensor> {
        let (def, ty) = (self.ir.kind(op).def(), self.ir.ty(self.ir.result(op)));
        if self.ir.cost(op).is_heavy || ty.element_count() > MAX_KNOWN_ELEMENTS {
            return None;
        }
        let operands = self.ir.operands(op).iter().map(|&operand| self.known(operand));
        let operands: SmallVec<[&Tensor; 4]> = operands.collect::<Option<_>>()?;
        def.run(&Inputs { operands: &operands, attrs: self.ir.attrs(op) }, ty)?.ok()
    }

    pub fn dense(&mut self, dense: Dense) -> Outcome<ValueId> {
        let is_small = dense.ty().element_count() <= MAX_KNOWN_ELEMENTS;
        let known =
            is_small.then(|| Known { contents: dense.to_tensor(), stems_from_shape: false });
        let value = self.insert_constant(NewOp::constant(dense))?;
        self.known.extend(known.map(|known| (value, known)));
        Ok(value)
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
        self.known.entry(value).and_modify(|known| known.stems_from_shape = true);
        Ok(value)
    }

    /// A constant of rank 1 whose length is not bounded by that of the file.
    pub fn generate<N: Number>(
        &mut self,
        elem: ElemType,
        length: usize,
        entry: impl Fn(usize) -> N,
    ) -> Outcome<ValueId> {
        let ty = Type::new(elem, &[length])?;
        self.generated_bytes += ty.byte_count().min(MAX_GENERATED_BYTES + 1);
        if self.generated_bytes > MAX_GENERATED_BYTES {
            return Err(format!("{ty} is too much to work out: the limit is 256 MiB in all").into());
        }
        let contents = Tensor::from_bits(ty, (0..length).map(|index| entry(index).encode(elem)));
        self.shape_constant(contents)
    }

    pub fn file_constant(&mut self, ty: Type, file: &str, offset: i64) -> Outcome<ValueId> {
        let new = NewOp::new(OpKind::Constant, &[]).types([ty]).attr("file", Attr::string(file));
        self.insert_constant(new.attr("offset", Attr::Int(offset)))
    }

    fn insert_constant(&mut self, new: NewOp) -> Outcome<ValueId> {
        let op = self.insert(OpKind::Constant, new)?;
        self.erasable.push(op);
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
            if self.ir.is_unused(self.ir.result(op)) {
                self.ir.erase(op);
            }
        }
    }
}
