//! Random ops from the op table.

use super::Generator;
use crate::dialect::tests::SATURATE;
use crate::dialect::{Effect, MayFail, Results, View};
use crate::ir::{After, ElemType, OpId, OpKind, Point, Storage, Type, ValueId};
use crate::rewrite::NewOp;

/// Tensors stay small, so that programs run quickly.
const MOST_ELEMENTS: usize = 100;

impl Generator<'_, '_> {
    fn kind_where(&mut self, test: impl Fn(OpKind) -> bool) -> OpKind {
        let is_allowed = |kind: &OpKind| match kind.def().effect {
            _ if kind.has_body()
                || kind.is_terminator()
                || matches!(*kind, OpKind::Constant | OpKind::IpuCopy) =>
            {
                false
            }
            Effect::Host | Effect::IfFlagged | Effect::Unknown => self.mix.effects,
            Effect::Collective => self.mix.replicas,
            Effect::None => true,
        };
        // Like the ops with effects, one that a driver adds cannot be exported.
        let added = self.mix.effects.then(|| SATURATE.register());
        let kinds = OpKind::ALL.iter().copied().chain(added).filter(is_allowed);
        let kinds: Vec<OpKind> = kinds.filter(|&kind| test(kind)).collect();
        self.pick(&kinds)
    }

    pub(super) fn any_op(&mut self) {
        // The few ops with effects would otherwise be too rare to meet each other.
        let wants_effect = (self.mix.effects || self.mix.replicas) && self.chance(20);
        let kind = self.kind_where(|kind| !wants_effect || kind.def().effect != Effect::None);
        self.op_of_kind(kind);
    }

    pub(super) fn view(&mut self) {
        let kind = self.kind_where(|kind| kind.def().may_be_view);
        if let Some(op) = self.op_of_kind(kind) {
            self.make_view(op);
        }
    }

    pub(super) fn make_view(&mut self, op: OpId) {
        self.module.set_storage(op, Storage::View);
        let may_repeat = matches!(self.module.view(op), Some(View::Expand))
            || self.module.operands(op).len() > 1 && self.chance(90);
        let is_read_only =
            may_repeat || self.module.operands(op).iter().any(|&value| self.is_read_only[value]);
        self.is_read_only[self.module.result(op)] = is_read_only;
    }

    pub(super) fn write(&mut self) {
        let common = self.chance(60);
        let kind = self.kind_where(|kind| {
            kind.def().may_be_in_place
                && (!common || matches!(kind, OpKind::Add | OpKind::Neg | OpKind::Sub))
        });
        let Some(op) = self.op_of_kind(kind) else { return };
        let index = self.random.usize(..self.module.operands(op).len());
        let target = self.module.operands(op)[index];
        if !self.is_read_only[target]
            && self.module.ty(target) == self.module.ty(self.module.result(op))
        {
            self.module.set_storage(op, Storage::InPlace(index as u8));
        }
    }

    fn op_of_kind(&mut self, kind: OpKind) -> Option<OpId> {
        const ATTEMPTS: usize = 12;
        (0..ATTEMPTS).find_map(|attempt| {
            let visible = self.visible.len();
            let new = self.matched_op(kind);
            let new = new.unwrap_or_else(|| self.draw_op(kind, attempt >= ATTEMPTS / 2));
            self.add(new).or_else(|| {
                for unused in self.visible.split_off(visible) {
                    self.module.erase(self.module.producer(unused)?);
                }
                None
            })
        })
    }

    fn draw_op(&mut self, kind: OpKind, makes_operands: bool) -> NewOp {
        let (fewest, most) = kind.def().arity();
        let mut operands: Vec<ValueId> = Vec::new();
        for index in 0..self.random.usize(fewest..=most.min(fewest + 2)) {
            let model = operands
                .last()
                .filter(|_| self.chance(30))
                .or(operands.first())
                .map(|&value| self.module.ty(value).clone());
            operands.push(match model {
                _ if index == 1
                    && !matches!(kind.def().may_fail, MayFail::Never)
                    && self.chance(70) =>
                {
                    self.harmless_operand(kind, operands[0])
                }
                Some(ty) if makes_operands && self.chance(70) => {
                    let along_channels =
                        Type::new(ty.elem(), ty.shape().get(1..2).unwrap_or_default())
                            .expect("it is smaller");
                    let ty =
                        if self.random.bool() { along_channels } else { self.any_type(ty.elem()) };
                    self.any_constant(ty)
                }
                Some(ty) if self.chance(70) => self.value_of_type(&ty),
                None if makes_operands && self.chance(50) => {
                    let ty = self.any_type(ElemType::F32);
                    self.any_constant(ty)
                }
                _ => self.any_value(),
            });
        }
        let written = self.any_type(self.elem);
        let first = operands
            .first()
            .map_or_else(|| written.clone(), |&value| self.module.ty(value).clone());
        let results = if matches!(kind.def().results, Results::AnyWritten) {
            self.random.usize(..3)
        } else {
            1
        };
        NewOp::new(kind, &operands)
            .attrs(self.attrs_for(kind, &first))
            .types(vec![written; results])
    }

    /// A second operand that is safe to divide by, or likely to be in range.
    fn harmless_operand(&mut self, kind: OpKind, first: ValueId) -> ValueId {
        match kind.def().may_fail {
            MayFail::OnZeroDivisor => self.scalar(self.module.ty(first).elem(), 2),
            _ => self.scalar(ElemType::I32, 0),
        }
    }

    /// Places and appends an op, unless it is invalid or its results are too large.
    pub(super) fn add(&mut self, new: NewOp) -> Option<OpId> {
        let op = self.module.try_insert(Point::End(self.region), new).ok()?;
        if self.module.results(op).iter().any(|&result| {
            self.module.ty(result).element_count() > MOST_ELEMENTS
                || self.module.ty(result).rank() > 5
        }) {
            self.module.erase(op);
            return None;
        }
        let placement = self.placement();
        self.module.set_placement(op, placement);
        self.publish(op);
        Some(op)
    }

    /// Makes a finished op's results visible, and perhaps orders it after an earlier op.
    pub(super) fn publish(&mut self, op: OpId) {
        let (value, tied) = (self.any_value(), self.chance(20));
        let is_beside = self
            .module
            .producer(value)
            .is_some_and(|earlier| self.module.region_of(earlier) == self.region);
        if is_beside && self.mix.annotations && self.chance(30) {
            self.module.add_after(op, After { value, tied });
        }
        self.visible.extend(self.module.results(op));
    }
}
