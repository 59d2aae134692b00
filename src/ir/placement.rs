//! Placement as the text spells it. What follows from that is for `analysis::Placements` to say.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Def, FuncId, Module, OpId, OpKind, ValueId};
use crate::base::Table;
use crate::dialect::placed::DST;

/// The `ipu` and `stage` of an op.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Placement {
    /// The IPU that runs it. An `ipu_copy` has none.
    pub ipu: Option<u16>,
    /// Its pipeline stage; for an `ipu_copy`, the sending one.
    pub stage: Option<u16>,
}

impl Placement {
    /// Neither an IPU nor a stage.
    pub const NONE: Self = Self { ipu: None, stage: None };

    /// Each part of this, or else that of `outer`.
    #[must_use]
    pub fn or(self, outer: Self) -> Self {
        Self { ipu: self.ipu.or(outer.ipu), stage: self.stage.or(outer.stage) }
    }

    /// As much of it as an op of some kind can have: a copy has `src` and `dst` in place of `ipu`.
    #[must_use]
    pub(crate) fn fitted_to(self, kind: OpKind) -> Self {
        Self { ipu: self.ipu.filter(|_| kind != OpKind::IpuCopy), ..self }
    }
}

/// What stages were called before a pass renumbered them.
#[derive(Clone, Default, Debug)]
pub(crate) struct WrittenStages {
    /// By the number that each has now.
    pub of_functions: FxHashMap<FuncId, Arc<[u16]>>,
    /// Those of ops whose stage was joined to the one before it.
    pub of_ops: FxHashMap<OpId, u16>,
}

impl Module {
    /// The placement written on an op.
    #[inline]
    pub fn placement(&self, op: OpId) -> Placement {
        self.ops[op].placement()
    }

    /// An op's own placement, completed by that of the loops and branches around it. What it
    /// inherits from a call differs from call to call, and is left out.
    pub fn effective_placement(&self, op: OpId) -> Placement {
        self.ancestors(op).fold(Placement::NONE, |inner, op| inner.or(self.placement(op)))
    }

    /// Whether any op or argument has an `ipu` or a `stage`, or is a copy.
    pub fn is_placed(&self) -> bool {
        let is_placed =
            |op| self.placement(op) != Placement::NONE || self.kind(op) == OpKind::IpuCopy;
        let mut arguments =
            self.functions().flat_map(|function| self.arguments(self.body(function)));
        self.live_ops().any(is_placed)
            || arguments.any(|&value| self.producing_ipu(value).is_some())
    }

    /// Whether any op has a `stage`.
    pub fn is_staged(&self) -> bool {
        self.op_ids().any(|op| self.placement(op).stage.is_some() && !self.is_erased(op))
    }

    /// Which functions give an op a `stage`, themselves or in what they call. Constants do not count.
    pub(crate) fn staged_functions(&self) -> Table<FuncId, bool> {
        let mut is_staged = Table::default();
        for function in self.call_order().callees_first {
            is_staged[function] = self.walk(self.body(function)).any(|op| {
                self.placement(op).stage.is_some() && self.kind(op) != OpKind::Constant
                    || self.callee(op).is_some_and(|callee| is_staged[callee])
            });
        }
        is_staged
    }

    /// The number that the source gave to a stage in which `op` has a part, for a message.
    pub fn stage_as_written(&self, op: OpId, stage: u16) -> u16 {
        let WrittenStages { of_ops, of_functions } = &self.written_stages;
        let own =
            self.ancestors(op).find_map(|op| Some((self.placement(op).stage?, of_ops.get(&op))));
        match own {
            Some((own, Some(&written))) if own == stage => written,
            _ => {
                let numbers = of_functions.get(&self.function_of(self.region_of(op)));
                numbers
                    .and_then(|numbers| numbers.get(usize::from(stage)))
                    .copied()
                    .unwrap_or(stage)
            }
        }
    }

    pub(crate) fn has_joined_stages(&self) -> bool {
        !self.written_stages.of_ops.is_empty()
    }

    /// Whether an op runs on no IPU in particular: a terminator, or a constant with no `ipu`.
    pub(crate) fn is_placeless(&self, op: OpId) -> bool {
        let kind = self.kind(op);
        kind.is_terminator() || kind == OpKind::Constant && self.placement(op).ipu.is_none()
    }

    /// Whether a value is a `variable`, or a constant of 1 KiB or more. Such a constant still counts
    /// as no weight where it [only starts a carried value](Self::is_initial).
    pub(crate) fn is_weight(&self, value: ValueId) -> bool {
        match self.producer(value) {
            Some(op) => self.kind(op) == OpKind::Constant && self.ty(value).byte_count() >= 1024,
            None => self.argument_attrs(value).has("variable"),
        }
    }

    /// The IPU that a value is certainly made on, which a copy's `src` must agree with.
    pub(crate) fn producing_ipu(&self, value: ValueId) -> Option<u16> {
        let (op, index) = match self.def(value) {
            Def::Result(op, index) => (op, index),
            Def::Argument(..) => return self.argument_attrs(value).int("ipu")?.try_into().ok(),
        };
        match self.kind(op) {
            OpKind::IpuCopy => DST.written(self.attrs(op))?.as_int()?.try_into().ok(),
            OpKind::Constant => self.placement(op).ipu,
            kind if kind.has_body() => {
                // The result is made where it is yielded, which need not be the op's own IPU.
                let ipu = self.effective_placement(op).ipu?;
                let callee_body = self.callee(op).map(|callee| self.body(callee));
                let stays = |region| {
                    let yielded =
                        self.last_op(region).and_then(|end| self.operands(end).get(index));
                    yielded.and_then(|&value| self.producer(value)).is_some_and(|maker| {
                        let is_plain =
                            !self.kind(maker).has_body() && self.kind(maker) != OpKind::IpuCopy;
                        is_plain
                            && self.region_of(maker) == region
                            && self.placement(maker).ipu.is_none_or(|own| own == ipu)
                    })
                };
                self.regions(op).iter().copied().chain(callee_body).all(stays).then_some(ipu)
            }
            _ => self.effective_placement(op).ipu,
        }
    }
}
