//! The nodes for an op that has one result and no body.

use super::emitter::{Emitted, Emitter, Wire};
use crate::dialect::{Inputs, OpError};
use crate::ir::{Attrs, ElemType, OpKind, Tensor, Type};
use crate::onnx::SAME_OPS;
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;

/// A verified op, with its operands as the model has them.
pub(super) struct Op<'a> {
    pub kind: OpKind,
    pub attrs: &'a Attrs,
    pub inputs: &'a [&'a Wire],
    pub types: &'a [&'a Type],
    pub result: &'a Type,
}

/// Unwraps what is read from the attributes of a verified op.
pub(super) fn checked<T>(outcome: Result<T, OpError>) -> T {
    outcome.expect("the op is verified")
}

impl Emitter {
    pub fn op(&mut self, op: &Op<'_>) -> Emitted {
        if let Some(bits) = result_without_elements(op) {
            return Ok(self.filled(op.result, bits));
        }
        let (x, elem) = (op.inputs[0], op.result.elem());
        match op.kind {
            OpKind::Identity => Ok(x.clone()),
            OpKind::Cast => self.saturating_cast(x, elem),
            OpKind::Scale => {
                let factor = self.element(op, "factor");
                self.compute("Mul", &[x, &factor], [])
            }
            OpKind::Relu if !elem.is_float() => {
                let zero = self.scalar(elem, 0);
                self.compute("Max", &[x, &zero], [])
            }
            OpKind::Softmax => self.softmax(op),
            OpKind::ReduceSum => self.reduce(op, "ReduceSum", 13),
            OpKind::ReduceMean => self.reduce(op, "ReduceMean", 18),
            OpKind::ReduceMax => self.reduce(op, "ReduceMax", 18),
            OpKind::Conv => self.conv(op),
            OpKind::MaxPool | OpKind::AveragePool => self.pool(op),
            OpKind::BatchNorm | OpKind::LayerNorm => self.normalization(op),
            OpKind::Reshape => Ok(self.reshape(x, op.result.shape())),
            OpKind::Transpose => Ok(self.transpose(op)),
            OpKind::Slice => self.slice(op),
            OpKind::Reverse => self.reverse(op),
            OpKind::Expand => {
                let shape = self.ints(&signed(op.result.shape()));
                self.compute("Expand", &[x, &shape], [])
            }
            OpKind::Concat => Ok(self.node("Concat", op.inputs, [op.axis_attribute()])),
            OpKind::Pad => self.pad_op(op),
            OpKind::Gather => {
                let index_type =
                    if op.inputs[1].elem == ElemType::I32 { ElemType::I32 } else { ElemType::I64 };
                let indices = self.cast(op.inputs[1], index_type);
                Ok(self.node("Gather", &[x, &indices], [op.axis_attribute()]))
            }
            OpKind::DynamicSlice => self.dynamic_slice(op),
            OpKind::DynamicUpdate => {
                let start = self.start(op);
                self.update((x, op.types[0]), (op.inputs[2], op.types[2]), &start, op.axis())
            }
            kind => match SAME_OPS.iter().find(|(ours, _)| *ours == kind) {
                Some((_, op_type)) => self.compute(op_type, op.inputs, []),
                None => Err("it has no such op".to_owned()),
            },
        }
    }

    /// An attribute as a scalar of the result's element type.
    pub fn element(&mut self, op: &Op<'_>, name: &str) -> Wire {
        let elem = op.result.elem();
        self.literal(Tensor::from_bits(Type::scalar(elem), [checked(op.attrs.element(name, elem))]))
    }
}

impl Op<'_> {
    /// The attribute `axis` of an op for which it is 0 by default.
    pub fn axis(&self) -> usize {
        checked(self.attrs.axis(self.types[0].rank(), 0))
    }

    pub fn axis_attribute(&self) -> Attribute {
        Attribute::int("axis", self.axis() as i64)
    }
}

/// The bits that fill the result when it, or what it combines, is empty. Runtimes disagree on such
/// ops, and ONNX spells some of them differently.
fn result_without_elements(op: &Op<'_>) -> Option<u64> {
    let elem = op.result.elem();
    let reduction = match op.kind {
        _ if op.result.element_count() == 0 => return Some(0),
        _ if op.types[0].element_count() > 0 => return None,
        OpKind::Matmul => return Some(0),
        OpKind::Pad => return op.attrs.element("value", elem).ok(),
        OpKind::GlobalMaxPool | OpKind::MaxPool => OpKind::ReduceMax,
        OpKind::GlobalAveragePool => OpKind::ReduceMean,
        OpKind::ReduceSum | OpKind::ReduceMean | OpKind::ReduceMax => op.kind,
        _ => return None,
    };
    let nothing = Tensor::zeros(Type::new(elem, &[0]).ok()?);
    let inputs = Inputs { operands: &[&nothing], attrs: &Attrs::new() };
    Some(reduction.def().run(&inputs, &Type::scalar(elem))?.ok()?.bits(0))
}
