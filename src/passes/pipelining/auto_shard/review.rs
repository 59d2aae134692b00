//! Judges a split by the real thing: it runs `pipeline` on a copy, and measures the memory of that.
//!
//! A split is chosen from estimates, which can miss what a loop or a call hands on, and the order in
//! which values die. Each fault narrows the next attempt: no way back, no cuts deep inside bodies, or
//! less memory. The first attempt ignores memory, since an estimate may be too high as well as too low.
//! A plain split with memory to spare needs no review.

use super::prices;
use super::split::{Goal, Split};
use crate::analysis::{Analyses, Buffers};
use crate::base::{Budget, Diagnostic, Severity, Table, Target};
use crate::ir::{FuncId, Module, OpKind};
use crate::passes::pipelining::infer_stages;
use crate::passes::{ALL, Context, Pipeline};
use crate::rewrite::Rewriter;

/// How often to lower an entry's memory by half of what a split lacks. Small steps find the quickest
/// split that fits, even if its estimate is too high.
const SMALL_REFITS: usize = 16;
/// And then by all of it.
const LARGE_REFITS: usize = 4;

/// What a split of one entry is expected to be like.
#[derive(Clone)]
pub(super) struct Estimate {
    pub entry: FuncId,
    returns: bool,
    /// By IPU.
    pub bytes: Vec<u128>,
    has_memory_to_spare: bool,
    /// If no split is expected to fit: how many IPUs would, or what is too large for one.
    pub shortage: Option<Result<usize, Oversized>>,
}

/// Ops that by the estimate fit on no IPU.
#[derive(Clone)]
pub(super) struct Oversized {
    pub bytes: u128,
    /// Its message names them.
    pub ops: Diagnostic,
}

impl Oversized {
    fn of(module: &Module, split: &Split<'_>, block: usize, bytes: u128) -> Self {
        let (op, ops) = split.line.slowest_in(block);
        let with = if ops > 1 { ", with the ops that must stay with it," } else { "" };
        let named = module.error(op, format!("{}{with}", module.describe(op)));
        Self { bytes, ops: split.line.with_bond_of(block, named) }
    }
}

/// What is wrong with a split that cannot be bettered.
#[derive(Default)]
pub(super) struct Verdict {
    pub warnings: Vec<Diagnostic>,
    pub misfits: Vec<Misfit>,
}

/// An entry that needs too much memory on one IPU.
pub(super) struct Misfit {
    pub estimate: Estimate,
    pub peak: u128,
}

pub(super) struct Review {
    target: Target,
    /// Whether the user has placed anything, and so may be to blame.
    was_placed: bool,
    pub may_return: bool,
    /// Whether there is time for many attempts.
    pub is_thorough: bool,
    /// How deep in loops, branches and calls a cut may fall.
    pub depth: isize,
    limits: Table<FuncId, Option<u128>>,
    refits: usize,
    /// Of the attempts that did not fit.
    least_peaks: Table<FuncId, Option<u128>>,
    /// Why the first attempt would not do, and whether that went out and back.
    refusal: Option<(Diagnostic, bool)>,
}

impl Estimate {
    pub fn of(module: &Module, split: &Split<'_>, goal: Goal) -> Self {
        // Ops run in the order of the text, whichever line was cut, and a copy doubles a value.
        let trace = split.line.trace;
        let live =
            prices::live_bytes(trace, &Vec::from_iter(0..trace.items.len())).max().unwrap_or(0);
        // No line has a place for an argument that no op uses.
        let unused = trace.data.iter().filter(|it| !it.is_everywhere && it.start().is_none());
        let live = live + unused.map(|datum| datum.bytes).sum::<u128>();
        Self {
            entry: trace.entry,
            returns: split.returns(),
            bytes: split.bytes.clone(),
            has_memory_to_spare: split
                .bytes
                .iter()
                .all(|bytes| 2 * (bytes + live) <= goal.target.memory()),
            shortage: split.shortage.map(|shortage| {
                shortage.map_err(|(block, bytes)| Oversized::of(module, split, block, bytes))
            }),
        }
    }

    fn fullest(&self) -> u128 {
        self.bytes.iter().copied().max().unwrap_or(0)
    }
}

impl Review {
    pub fn new(module: &Module, target: Target) -> Self {
        // Stages are inferred only where none is written.
        let (was_placed, may_return, limits) =
            (module.is_placed(), !module.is_staged(), Table::default());
        let is_thorough = Budget::REVIEW.covers(module.op_id_count());
        Self {
            target,
            was_placed,
            may_return,
            is_thorough,
            depth: isize::MAX,
            limits,
            refits: 0,
            least_peaks: Table::default(),
            refusal: None,
        }
    }

    /// What an entry's estimates must stay within.
    pub fn memory(&self, entry: FuncId) -> u128 {
        self.limits[entry].unwrap_or(if self.is_thorough {
            u128::MAX
        } else {
            self.target.memory()
        })
    }

    /// When a narrower attempt fails, the first fault is the one to mend.
    pub fn explain(&self, error: Diagnostic) -> Diagnostic {
        match &self.refusal {
            Some((refusal, _)) => {
                refusal.clone().prefixed("cannot split this so that `pipeline` accepts it: ")
            }
            None => error,
        }
    }

    /// Gives stages to a split that returns. There is no verdict if another attempt is wanted.
    pub fn judge(
        &mut self,
        module: &mut Rewriter<'_>,
        context: &mut Context<'_>,
        estimates: &[&Estimate],
    ) -> Result<Option<Verdict>, Diagnostic> {
        let returns = estimates.iter().any(|estimate| estimate.returns);
        if returns && let Err(refusal) = infer_stages::number_soundly(module, context) {
            return self.narrow(refusal, returns);
        }
        let is_tight = estimates.iter().any(|estimate| !estimate.has_memory_to_spare);
        let is_plain =
            !returns && !self.was_placed && module.live_ops().all(|op| !module.kind(op).has_body());
        let is_affordable = Budget::REVIEW.covers(module.op_id_count())
            || is_tight && self.target.is_memory_given();
        if estimates.is_empty() || is_plain && !is_tight || !is_affordable {
            let short = estimates.iter().filter(|estimate| estimate.shortage.is_some());
            let misfit = |&it: &&Estimate| Misfit { estimate: it.clone(), peak: it.fullest() };
            return Ok(Some(Verdict {
                misfits: short.map(misfit).collect(),
                ..Verdict::default()
            }));
        }
        let (mut piped, mut verdict) = (Module::clone(module), Verdict::default());
        let pipeline = Pipeline::parse("pipeline", ALL).expect("it is built in");
        if let Err(diagnostics) = pipeline.run(&mut piped) {
            let refusal = diagnostics.into_iter().find(|each| each.severity == Severity::Error);
            let refusal = refusal.expect("a pass that fails says why");
            if returns || !self.was_placed {
                return self.narrow(refusal, returns);
            }
            let refusal = missing_stage(module).unwrap_or(refusal);
            verdict.warnings.push(warning("`pipeline` will refuse this split: ", refusal));
            piped = Module::clone(module);
        }
        if is_tight && !self.measure(&piped, estimates, &mut verdict.misfits) {
            return Ok(None);
        }
        if let Some((refusal, true)) =
            self.refusal.take().filter(|(it, _)| it.message.starts_with("hazard"))
        {
            verdict.warnings.push(warning(
                "the split does not go out over the IPUs and back, as that makes a ",
                refusal,
            ));
        }
        Ok(Some(verdict))
    }

    /// Asks for a more cautious attempt, and fails if there is none.
    fn narrow(
        &mut self,
        refusal: Diagnostic,
        returns: bool,
    ) -> Result<Option<Verdict>, Diagnostic> {
        self.refusal.get_or_insert((refusal.clone(), returns));
        match self.depth {
            _ if returns => self.may_return = false,
            0 => return Err(self.explain(refusal)),
            depth => self.depth = depth.min(2) - 1,
        }
        Ok(None)
    }

    /// Lists the entries that do not fit. False if a lower limit is worth an attempt.
    fn measure(
        &mut self,
        piped: &Module,
        estimates: &[&Estimate],
        misfits: &mut Vec<Misfit>,
    ) -> bool {
        let (uses, memory) =
            (Analyses::default().get::<Buffers>(piped).memory_use(piped), self.target.memory());
        self.refits = self.refits.max(if self.is_thorough { 0 } else { SMALL_REFITS });
        let mut is_final = true;
        for &estimate @ Estimate { entry, bytes, shortage, .. } in estimates {
            let peaks = uses[*entry].peaks.iter().map(|(&ipu, peak)| (peak.bytes(), ipu));
            let Some((peak, ipu)) = peaks.max().filter(|&(peak, _)| peak > memory) else {
                continue;
            };
            if shortage.is_none()
                && self.refits < SMALL_REFITS + LARGE_REFITS
                && let Some(&expected) = bytes.get(usize::from(ipu))
            {
                let limit = match self.refits < SMALL_REFITS {
                    true => estimate.fullest().saturating_sub((peak - memory).div_ceil(2)),
                    false => expected.saturating_sub(peak - memory),
                };
                (self.limits[*entry], is_final) = (Some(limit), false);
            }
            let least = self.least_peaks[*entry].get_or_insert(peak);
            *least = peak.min(*least);
            misfits.push(Misfit { estimate: estimate.clone(), peak: *least });
        }
        self.refits += 1;
        is_final
    }
}

/// Stages are written on every op or on none, and no split can mend that.
fn missing_stage(module: &Module) -> Option<Diagnostic> {
    let entries = module.functions().filter(|&function| !module.is_private(function));
    let op = entries.flat_map(|entry| module.walk(module.body(entry))).find(|&op| {
        let kind = module.kind(op);
        kind.needs_placement()
            && kind != OpKind::IpuCopy
            && module.effective_placement(op).stage.is_none()
    });
    let op = op.filter(|_| module.is_staged())?;
    let error =
        module.error(op, format!("{} has no `stage`, though others do", module.describe(op)));
    Some(
        error
            .with_help("write a `stage` on every op or on none; `ipu` may be written on only some"),
    )
}

pub(super) fn warning(prefix: &str, error: Diagnostic) -> Diagnostic {
    Diagnostic { severity: Severity::Warning, ..error.prefixed(prefix) }
}
