//! Ops whose operands must match each other more closely than chance makes them.

use super::Generator;
use crate::ir::ElemType::{self, F32, I8, I32, I64, U8};
use crate::ir::{Attr, Attrs, OpKind, Tensor, Type, ValueId};
use crate::rewrite::NewOp;

impl Generator<'_, '_> {
    /// An op of `kind` with fitting operands, if it is one of those.
    pub(super) fn matched_op(&mut self, kind: OpKind) -> Option<NewOp> {
        const IMAGE: &[usize] = &[2, 2, 2];
        let (float, byte) =
            (if self.elem.is_float() { self.elem } else { F32 }, self.pick(&[I8, U8]));
        let (elem, any) = (self.elem, self.any_type(self.elem));
        let (shape, along_first) =
            (any.shape(), any.shape().get(..1).filter(|_| self.random.bool()));
        let parameter = along_first.unwrap_or_default();
        let types: &[(ElemType, &[usize])] = match kind {
            OpKind::Quantize => &[(float, shape), (float, parameter), (byte, parameter)],
            OpKind::Dequantize => &[(byte, shape), (float, parameter), (byte, parameter)],
            OpKind::IntegerMatmul => &[(byte, IMAGE), (I8, &[2, 2]), (byte, &[]), (I8, &[2])],
            OpKind::IntegerConv => &[(byte, IMAGE), (U8, IMAGE), (byte, &[]), (U8, &[])],
            OpKind::QuantizedConv => &[
                (byte, IMAGE),
                (I8, IMAGE),
                (byte, &[]),
                (I8, &[]),
                (F32, &[]),
                (F32, &[2]),
                (F32, &[]),
                (byte, &[]),
            ],
            OpKind::GridSample => &[(float, IMAGE), (float, &[2, 3, 1])],
            OpKind::ScatterElements => &[(elem, IMAGE), (I32, &[1, 2, 2]), (elem, &[1, 2, 2])],
            OpKind::ScatterNd => &[(elem, IMAGE), (I64, &[2, 2]), (elem, &[2, 2])],
            _ => return None,
        };
        let types = types.iter().map(|&(elem, shape)| Type::new(elem, shape).expect("it is small"));
        let mut operands: Vec<ValueId> = types.map(|ty| self.value_of_type(&ty)).collect();
        let attrs = match kind {
            OpKind::Quantize | OpKind::Dequantize => {
                Attrs::from_iter(along_first.map(|_| ("axis", Attr::Int(0))))
            }
            _ => self.attrs_for(kind, &self.module.ty(operands[0]).clone()),
        };
        if matches!(kind, OpKind::ScatterElements | OpKind::ScatterNd) {
            operands[1] = self.small_indices(operands[1]);
        }
        Some(NewOp::new(kind, &operands).attrs(attrs))
    }

    /// A constant with the type of `model`, in range for any axis of two entries.
    fn small_indices(&mut self, model: ValueId) -> ValueId {
        let mut indices = Tensor::zeros(self.module.ty(model).clone());
        indices.fill(std::iter::repeat_with(|| self.random.i128(-2..2)));
        self.constant(indices)
    }
}
