//! Which stages each loop, branch and call spans, and which loops are pipelined. One sweep, callees
//! first.

use super::Placements;
use crate::base::Table;
use crate::ir::{FuncId, Module, OpId, OpKind, RegionId};

/// The lowest and the highest of some stages.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct StageRange {
    /// The lowest.
    pub first: u16,
    /// The highest.
    pub last: u16,
}

/// Of the ops inside something. Constants and terminators do not count.
#[derive(Clone, Copy, Default)]
pub(super) struct Inside {
    range: Option<StageRange>,
    /// Whether any has no stage, or takes it from calls that disagree.
    is_open: bool,
    is_pipelined: bool,
    holds_pipeline: bool,
}

impl Inside {
    fn at(stage: Option<u16>) -> Self {
        let range = stage.map(|stage| StageRange { first: stage, last: stage });
        Self { range, is_open: stage.is_none(), ..Self::default() }
    }

    fn and(self, other: Self) -> Self {
        let both = self.range.zip(other.range);
        let both =
            both.map(|(a, b)| StageRange { first: a.first.min(b.first), last: a.last.max(b.last) });
        Self {
            range: both.or(self.range).or(other.range),
            is_open: self.is_open || other.is_open,
            is_pipelined: false,
            holds_pipeline: self.holds_pipeline || other.holds_pipeline,
        }
    }
}

impl Placements {
    /// The stages that an op runs in, with all that it holds and calls.
    pub fn stages(&self, op: OpId) -> Option<StageRange> {
        self.inside[op].unwrap_or(Inside::at(self.of(op).stage)).range
    }

    /// Whether an op is a loop with ops in several stages, which holds no other such loop.
    pub fn is_pipelined(&self, op: OpId) -> bool {
        self.inside[op].is_some_and(|inside| inside.is_pipelined)
    }

    /// Whether an op is, holds or calls a pipelined loop.
    pub fn holds_pipeline(&self, op: OpId) -> bool {
        self.inside[op].is_some_and(|inside| inside.holds_pipeline)
    }

    pub(super) fn find_ranges(&mut self, module: &Module) {
        let mut of_functions = Table::default();
        for function in self.callees_first.clone() {
            of_functions[function] = self.range_of(module, module.body(function), &of_functions);
        }
    }

    fn range_of(
        &mut self,
        module: &Module,
        region: RegionId,
        of_functions: &Table<FuncId, Inside>,
    ) -> Inside {
        let mut all = Inside::default();
        for op in module.ops(region) {
            let (kind, own) = (module.kind(op), Inside::at(self.of(op).stage));
            if !kind.has_body() {
                all = if kind == OpKind::Constant || kind.is_terminator() {
                    all
                } else {
                    all.and(own)
                };
                continue;
            }
            let mut inside =
                module.callee(op).map_or(Inside::default(), |callee| of_functions[callee]);
            for &inner in module.regions(op) {
                inside = inside.and(self.range_of(module, inner, of_functions));
            }
            if inside.is_open || inside.range.is_none() {
                inside = Inside { is_open: false, ..inside }.and(own);
            }
            let is_spread = inside.range.is_some_and(|range| range.first < range.last);
            inside.is_pipelined = kind == OpKind::Loop && is_spread && !inside.holds_pipeline;
            inside.holds_pipeline |= inside.is_pipelined;
            self.inside[op] = Some(inside);
            all = all.and(inside);
        }
        all
    }
}
