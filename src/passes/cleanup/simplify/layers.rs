//! Finds the convolution or matrix product, with constant weights, that a value comes from.

use smallvec::SmallVec;

use super::constants::constant_behind;
use crate::dialect::convolving::GROUPS;
use crate::ir::{Module, OpId, OpKind, Type, ValueId};

/// The most reshapes and transposes to look through. Attention has two or three.
const MAX_VIEWS: usize = 6;

pub(super) struct Layer {
    /// A `conv`, a `conv_transpose` or a `matmul`.
    pub product: OpId,
    /// The `constant` behind its second operand.
    pub weights: OpId,
    /// The op and the operand that hold its bias: the third of a convolution, or one of an `add`.
    pub bias_slot: Option<(OpId, usize)>,
    /// The reshapes and transposes between it and the value.
    views: SmallVec<[OpId; MAX_VIEWS]>,
    /// The axis of its result that has the channels.
    axis: usize,
}

impl Layer {
    pub fn making(module: &Module, value: ValueId) -> Option<Self> {
        let (mut op, mut views) = (module.producer(value)?, SmallVec::new());
        while matches!(module.kind(op), OpKind::Reshape | OpKind::Transpose)
            && views.len() < MAX_VIEWS
        {
            views.push(op);
            op = module.producer(module.operands(op)[0])?;
        }
        let (product, bias_slot) = match (module.kind(op), module.operands(op)) {
            (OpKind::Conv | OpKind::ConvTranspose, operands) => {
                (op, (operands.len() > 2).then_some((op, 2)))
            }
            (OpKind::Matmul, _) => (op, None),
            (OpKind::Add, operands) => {
                let is_matmul = |&op: &OpId| module.kind(op) == OpKind::Matmul;
                let matmul = |index: usize| module.producer(operands[index]).filter(is_matmul);
                (0..2).find_map(|index| Some((matmul(index)?, Some((op, 1 - index)))))?
            }
            _ => return None,
        };
        let (weights, ty) = (module.operands(product)[1], module.ty(module.result(product)));
        let axis = match module.kind(product) {
            OpKind::Matmul if module.ty(weights).rank() < 2 => return None,
            OpKind::Matmul => ty.rank() - 1,
            _ => 1,
        };
        let weights = constant_behind(module, weights)?;
        let layer = Self { product, weights, bias_slot, views, axis };
        let has_plain_bias = layer.bias(module).is_none_or(|bias| {
            constant_behind(module, bias).is_some()
                && (op == product || layer.is_per_channel(module, module.ty(bias)))
        });
        let is_empty =
            [ty, module.ty(module.result(weights))].iter().any(|ty| ty.element_count() == 0);
        (has_plain_bias && !is_empty).then_some(layer)
    }

    /// All whose results change with the weights.
    pub fn ops(&self) -> impl Iterator<Item = OpId> {
        let add = self.bias_slot.map(|(op, _)| op).filter(|&op| op != self.product);
        [self.product].into_iter().chain(add).chain(self.views.iter().copied())
    }

    pub fn bias(&self, module: &Module) -> Option<ValueId> {
        self.bias_slot.map(|(op, index)| module.operands(op)[index])
    }

    pub fn needs_add_for_bias(&self, module: &Module) -> bool {
        self.bias_slot.is_none() && module.kind(self.product) == OpKind::Matmul
    }

    pub fn bias_type(&self, module: &Module) -> Type {
        let ty = self.result_type(module);
        Type::new(ty.elem(), &[ty.shape()[self.axis]]).expect("it is part of a type")
    }

    /// Whether the constants of `op`, which reads the layer as `x`, vary only by its channels.
    pub fn fits(&self, module: &Module, op: OpId, x: ValueId) -> bool {
        let mut others = module.operands(op).iter().filter(|&&value| value != x);
        match module.kind(op) {
            OpKind::BatchNorm => self.views.is_empty() && self.axis == 1,
            _ if self.views.is_empty() => {
                others.all(|&it| self.is_per_channel(module, module.ty(it)))
            }
            _ => others.all(|&value| module.ty(value).element_count() == 1),
        }
    }

    /// The weights lie in runs that each add to one channel. Gives their length, and the channel of
    /// each.
    pub fn runs_of_weights(&self, module: &Module) -> (usize, impl Iterator<Item = usize>) {
        let ty = module.ty(module.result(self.weights));
        let (axis, groups) = match module.kind(self.product) {
            OpKind::Conv => (0, 1),
            OpKind::ConvTranspose => (1, module.attr(self.product, GROUPS) as usize),
            _ => (ty.rank() - 1, 1),
        };
        let (outer, size, inner) = ty.around_axis(axis);
        let firsts = (0..outer).map(move |row| row / (outer / groups) * size);
        (inner, firsts.flat_map(move |first| first..first + size))
    }

    fn result_type<'m>(&self, module: &'m Module) -> &'m Type {
        module.ty(module.result(self.product))
    }

    /// Whether a tensor broadcasts to the layer's result, and varies along no axis but the channels.
    fn is_per_channel(&self, module: &Module, ty: &Type) -> bool {
        let shape = self.result_type(module).shape();
        shape.len().checked_sub(ty.rank()).is_some_and(|first| {
            let mut sizes = ty.shape().iter().zip(first..);
            sizes.all(|(&size, axis)| size == 1 || axis == self.axis && size == shape[axis])
        })
    }
}
