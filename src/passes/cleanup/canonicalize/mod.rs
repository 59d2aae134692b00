//! Local simplifications, in one sweep of the text.
//!
//! Operands are simplified before their users, and what replaces a loop or a branch is swept in its
//! turn, so one sweep finds all that it can know about. Only values made during a sweep, of which
//! the analysis of writes knows nothing, are worth another.

mod control;
mod fold;
mod forward;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Overwritten, Placements, Replacer};
use crate::base::{Budget, Diagnostic};
use crate::ir::{AttrsId, Module, OpId, OpKind, RegionId, Storage, Trips, TypeId, ValueId};
use crate::passes::loops::unroller::Unroller;
use crate::passes::{Context, Pass, PassOption};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("canonicalize", "Fold constants and simplify views, branches and loops", run)
        .with_options(&[PassOption::integer(
            "max-fold-bytes",
            "65536",
            [0, 1 << 30],
            "The largest tensor to fold",
        )])
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
- An op whose operands are all `dense` constants becomes a constant, computed by the interpreter's
  own kernel, unless its result is overwritten later. A variable's or a carried value's initial
  contents are not constants, and `file` constants are read only for the rows that a `gather`
  takes.
- Identities go, and so do reshapes, transposes, slices and the like that change nothing. One that
  moves a value to another `ipu` or `stage` stays, as does a copy that a write can tell from its
  source.
- Two transposes in a row become one, and so do two reshapes.
- A constant trip count becomes a literal, and a `while` that is always true goes.
- An `if` on a constant, and a loop of 0 trips or 1, become their bodies.

Ops that these rules leave unused are erased. There is no algebra: `x + 0.0` is not `x` when `x`
is `-0.0`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x3x4xf32>) {
  %two = constant dense<2> : tensor<f32>
  %four = mul(%two, %two)
  %t = transpose(%x) {perm = [1, 0, 2]}
  %u = transpose(%t) {perm = [0, 2, 1]}
  %same = identity(%u)
  %y = mul(%same, %four)
  return %y
}";

struct Sweep<'a, 'm, 'c> {
    module: &'a mut Rewriter<'m>,
    context: &'a mut Context<'c>,
    replacer: Replacer,
    /// Found for the first op whose placement matters.
    placements: Option<Rc<Placements>>,
    unroller: Unroller,
    largest_fold: usize,
    /// Bytes that may still be read and made.
    folding: &'a mut Budget,
    /// The attributes of two ops in one, by their kind, their own, and the type that goes in.
    compositions: FxHashMap<(OpKind, AttrsId, AttrsId, TypeId), AttrsId>,
    is_first: bool,
    has_reshaped_control: bool,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let largest_fold: usize = context.option("max-fold-bytes");
    let folding = &mut Budget::FOLDING.plus(16 * largest_fold);
    for round in 0..Budget::SWEEPS.left() {
        let (replacer, unroller) =
            (Replacer::new(module, context.analysis(module)), Unroller::new(module));
        let mut sweep = Sweep {
            module,
            context,
            replacer,
            placements: None,
            largest_fold,
            unroller,
            folding,
            compositions: FxHashMap::default(),
            is_first: round == 0,
            has_reshaped_control: false,
        };
        for function in sweep.module.functions().collect::<Vec<_>>() {
            sweep.region(sweep.module.body(function));
        }
        let Sweep { unroller, has_reshaped_control, .. } = sweep;
        unroller.finish(module, context);
        if !has_reshaped_control {
            return Ok(());
        }
        module.settle_constraints();
    }
    if let Some(op) = module.walk_all().next() {
        context.remark(|| {
            module.remark(op, "the sweeps ran out of budget, and another run may do more")
        });
    }
    Ok(())
}

/// What a rule did.
enum Outcome {
    Unchanged,
    /// The op is gone. These stand in its place, and are swept next.
    Replaced(Vec<OpId>),
}

impl Sweep<'_, '_, '_> {
    fn region(&mut self, region: RegionId) {
        let mut next = self.module.first_op(region);
        while let Some(op) = next {
            next = self.module.next_op(op);
            if let Outcome::Replaced(new_ops) = self.op(op) {
                next = new_ops.into_iter().find(|&op| !self.module.is_erased(op)).or(next);
            }
        }
    }

    fn op(&mut self, op: OpId) -> Outcome {
        match self.module.kind(op) {
            OpKind::If => self.branch(op),
            OpKind::Loop => self.loop_op(op),
            kind if kind.def().is_foldable() => {
                let outcome =
                    self.bypass(op).or_else(|| self.fold(op)).or_else(|| self.compose(op));
                outcome.unwrap_or(Outcome::Unchanged)
            }
            _ => Outcome::Unchanged,
        }
    }

    /// Later sweeps would only repeat the first one's remarks.
    fn remark(&mut self, remark: impl FnOnce(&Module) -> Diagnostic) {
        if self.is_first {
            self.context.remark(|| remark(self.module));
        }
    }

    /// With no known writer, the value is only too new for the analysis, and the next sweep
    /// decides.
    fn remark_on_write(&mut self, write: Overwritten, op: OpId, what: &str) {
        if write.writer.is_some() {
            self.remark(|module| write.remark(module, op, what));
        }
    }

    /// Erases the ops behind `values` that nothing uses any longer.
    fn erase_if_unused(&mut self, values: &[ValueId]) {
        let mut pending = SmallVec::<[ValueId; 4]>::from_slice(values);
        while let Some(value) = pending.pop() {
            let Some(op) = self.module.producer(value).filter(|&op| !self.module.is_erased(op))
            else {
                continue;
            };
            let kind = self.module.kind(op);
            let only_computes = kind == OpKind::Constant
                || kind.def().is_foldable()
                    && !matches!(self.module.storage(op), Storage::InPlace(_));
            if only_computes
                && self.module.results(op).iter().all(|&each| self.module.is_unused(each))
            {
                pending.extend_from_slice(self.module.operands(op));
                self.module.erase(op);
            }
        }
    }

    /// Whether the result `count` of `op` counts the trips of a loop whose scans have other rows, so
    /// that it must not be seen to be the constant `trips`. If so, a remark says that.
    fn hides_trip_count(&mut self, op: OpId, count: ValueId, trips: i128) -> bool {
        let is_hiding = self.module.uses(count).any(|each| {
            self.module.kind(each.op) == OpKind::Loop
                && self.module.trips(each.op) == Trips::Value(count)
                && !self.module.scans_have_rows(each.op, trips.max(0) as u64)
        });
        if is_hiding {
            let why =
                "not simplified: as a constant, it would contradict the rows of a loop's scans";
            self.remark(|module| module.remark(op, why));
        }
        is_hiding
    }
}
