//! The nodes for ops that move elements without changing them.

use super::emitter::{Emitted, Emitter, Wire};
use super::ops::{Op, checked};
use crate::dialect::{permutation, slices};
use crate::ir::{ElemType, Type};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;
use crate::tensor::Number;

impl Emitter {
    pub fn transpose(&mut self, op: &Op<'_>) -> Wire {
        let perm = signed(&checked(permutation(op.attrs, op.result.rank())));
        if perm.is_empty() {
            return op.inputs[0].clone();
        }
        self.node("Transpose", op.inputs, [Attribute::ints("perm", perm)])
    }

    pub fn slice(&mut self, op: &Op<'_>) -> Emitted {
        let shape = op.types[0].shape();
        let parts = checked(slices(op.attrs, shape)).into_iter().enumerate();
        let cuts = parts.filter(|&(axis, part)| part.count != shape[axis]).map(|(axis, part)| {
            let end = part.start + (part.count - 1) * part.step + 1;
            [part.start, end, axis, part.step].map(|number| number as i64)
        });
        self.cut(op.inputs[0], &cuts.collect::<Vec<_>>())
    }

    pub fn reverse(&mut self, op: &Op<'_>) -> Emitted {
        let axes = signed(&checked(op.attrs.axes("axes", op.result.rank())));
        let cuts: Vec<_> = axes.into_iter().map(|axis| [-1, i64::MIN, axis, -1]).collect();
        self.cut(op.inputs[0], &cuts)
    }

    /// Each cut is a start, an end, an axis and a step.
    fn cut(&mut self, x: &Wire, cuts: &[[i64; 4]]) -> Emitted {
        if cuts.is_empty() {
            return Ok(x.clone());
        }
        let lists = [0, 1, 2, 3].map(|field| cuts.iter().map(|cut| cut[field]).collect::<Vec<_>>());
        if self.opset < 10 && lists[3].iter().all(|&step| step == 1) {
            let named = ["starts", "ends", "axes"].into_iter().zip(lists);
            return Ok(self.node(
                "Slice",
                &[x],
                named.map(|(name, list)| Attribute::ints(name, list)),
            ));
        }
        self.need(10, "a slice with steps")?;
        let [starts, ends, axes, steps] = lists.map(|list| self.ints(&list));
        Ok(self.node("Slice", &[x, &starts, &ends, &axes, &steps], []))
    }

    pub fn pad_op(&mut self, op: &Op<'_>) -> Emitted {
        let pads = ["low", "high"].map(|name| op.attrs.ints(name).unwrap_or_default()).concat();
        self.pad(op.inputs[0], &pads, checked(op.attrs.element("value", op.result.elem())))
    }

    /// `pads` has the low amounts and then the high ones, and `filler` is an element's bits.
    pub fn pad(&mut self, x: &Wire, pads: &[i64], filler: u64) -> Emitted {
        if pads.iter().all(|&amount| amount == 0) {
            return Ok(x.clone());
        }
        let value = f64::decode(x.elem, filler);
        if self.opset < 11 && (f64::from(value as f32) == value || value.is_nan()) {
            let attributes =
                [Attribute::ints("pads", pads.to_vec()), Attribute::float("value", value as f32)];
            return self.compute("Pad", &[x], attributes);
        }
        self.need(11, "padding with this value")?;
        let (pads, filler) = (self.ints(pads), self.filled(&Type::scalar(x.elem), filler));
        self.compute("Pad", &[x, &pads, &filler], [])
    }

    /// The start of a dynamic slice or update, as an `i64` scalar.
    pub fn start(&mut self, op: &Op<'_>) -> Wire {
        let start = self.cast(op.inputs[1], ElemType::I64);
        self.as_scalar(&start, op.types[1])
    }

    /// A `Gather`, since the shape of a `Slice` with such bounds would not be static.
    pub fn dynamic_slice(&mut self, op: &Op<'_>) -> Emitted {
        let (start, offsets) = (self.start(op), self.iota(op.result.shape()[op.axis()])?);
        let indices = self.compute("Add", &[&offsets, &start], [])?;
        Ok(self.node("Gather", &[op.inputs[0], &indices], [op.axis_attribute()]))
    }

    /// Appends `part` to `x`, and gathers each entry from the one or the other. Unlike a scatter,
    /// this works in every opset and imports as ops that can run.
    pub fn update(
        &mut self,
        (x, x_type): (&Wire, &Type),
        (part, part_type): (&Wire, &Type),
        start: &Wire,
        axis: usize,
    ) -> Emitted {
        let [size, count] = [x_type, part_type].map(|ty| ty.shape()[axis]);
        let in_x = self.iota(size)?;
        let [before, count, size] =
            [-1, count as i128, size as i128].map(|n| self.scalar(ElemType::I64, n));
        let offset = self.compute("Sub", &[&in_x, start], [])?;
        let has_begun = self.compute("Greater", &[&offset, &before], [])?;
        let has_not_ended = self.compute("Less", &[&offset, &count], [])?;
        let is_replaced = self.compute("And", &[&has_begun, &has_not_ended], [])?;
        let in_part = self.compute("Add", &[&offset, &size], [])?;
        let indices = self.compute("Where", &[&is_replaced, &in_part, &in_x], [])?;
        let axis = Attribute::int("axis", axis as i64);
        let both = self.node("Concat", &[x, part], [axis.clone()]);
        Ok(self.node("Gather", &[&both, &indices], [axis]))
    }
}
