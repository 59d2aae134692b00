//! Judges a split by the real thing: it runs `pipeline` on a copy, and measures the memory of that.
//!
//! A split is chosen from estimates, which can miss what a loop or a call hands on, and the order in
//! which values die. Each fault narrows the next attempt: no way back, no cuts deep inside bodies, or
//! less memory. A plain split with memory to spare needs no review.

use super::split::{Goal, Split};
use super::{explain, prices};
use crate::analysis::{Analyses, Buffers};
use crate::base::{Budget, Diagnostic, Severity, Table, Target, count};
use crate::ir::{FuncId, Module};
use crate::passes::pipelining::infer_stages;
use crate::passes::{ALL, Context, Pipeline};
use crate::rewrite::Rewriter;

/// How often to lower an entry's memory, when a split within it turns out not to fit.
const MOST_REFITS: usize = 4;

/// What a split of one entry is expected to be like.
pub(super) struct Estimate {
    entry: FuncId,
    returns: bool,
    /// By IPU.
    bytes: Vec<u128>,
    has_memory_to_spare: bool,
    /// What would help, if it is not expected to fit.
    remedy: Option<Diagnostic>,
}

pub(super) struct Review {
    target: Target,
    /// Whether the user has placed anything, and so may be to blame.
    was_placed: bool,
    pub may_return: bool,
    /// How deep in loops, branches and calls a cut may fall.
    pub depth: isize,
    limits: Table<FuncId, Option<u128>>,
    refits: usize,
    /// Why the first attempt would not do, and whether that went out and back.
    refusal: Option<(Diagnostic, bool)>,
}

impl Estimate {
    pub fn of(module: &Module, split: &Split<'_>, goal: Goal) -> Self {
        // Ops run in the order of the text, whichever line was cut, and a copy doubles a value.
        let trace = split.line.trace;
        let live =
            prices::live_bytes(trace, &Vec::from_iter(0..trace.items.len())).max().unwrap_or(0);
        Self {
            entry: trace.entry,
            returns: split.returns(),
            bytes: split.bytes.clone(),
            has_memory_to_spare: split
                .bytes
                .iter()
                .all(|bytes| 2 * (bytes + live) <= goal.target.memory()),
            remedy: explain::remedy(module, split, goal),
        }
    }
}

impl Review {
    pub fn new(module: &Module, target: Target) -> Self {
        // Stages are inferred only where none is written.
        let (was_placed, may_return, limits) =
            (module.is_placed(), !module.is_staged(), Table::default());
        Self { target, was_placed, may_return, depth: isize::MAX, limits, refits: 0, refusal: None }
    }

    /// What an entry's estimates must stay within.
    pub fn memory(&self, entry: FuncId) -> u128 {
        self.limits[entry].unwrap_or(self.target.memory())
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

    /// Gives stages to a split that returns. Then either reports on it, or asks for another attempt.
    pub fn accepts(
        &mut self,
        module: &mut Rewriter<'_>,
        context: &mut Context<'_>,
        estimates: &[&Estimate],
    ) -> Result<bool, Diagnostic> {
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
            for estimate in estimates.iter().filter(|estimate| estimate.remedy.is_some()) {
                context.emit(self.complaint(
                    module,
                    estimate,
                    estimate.bytes.iter().copied().max().unwrap_or(0),
                ));
            }
            return Ok(true);
        }
        let (mut piped, mut complaints) = (Module::clone(module), Vec::new());
        let pipeline = Pipeline::parse("pipeline", ALL).expect("it is built in");
        if let Err(diagnostics) = pipeline.run(&mut piped) {
            let refusal = diagnostics.into_iter().find(|each| each.severity == Severity::Error);
            let refusal = refusal.expect("a pass that fails says why");
            if returns || !self.was_placed {
                return self.narrow(refusal, returns);
            }
            complaints.push(warning("`pipeline` will refuse this split: ", refusal));
            piped = Module::clone(module);
        }
        if is_tight && !self.measure(&piped, estimates, &mut complaints) {
            return Ok(false);
        }
        if let Some((refusal, true)) =
            self.refusal.take().filter(|(it, _)| it.message.starts_with("hazard"))
        {
            complaints.push(warning(
                "the split does not go out over the IPUs and back, as that makes a ",
                refusal,
            ));
        }
        complaints.into_iter().for_each(|complaint| context.emit(complaint));
        Ok(true)
    }

    /// Asks for a more cautious attempt, and fails if there is none.
    fn narrow(&mut self, refusal: Diagnostic, returns: bool) -> Result<bool, Diagnostic> {
        self.refusal.get_or_insert((refusal.clone(), returns));
        match self.depth {
            _ if returns => self.may_return = false,
            0 => return Err(self.explain(refusal)),
            depth => self.depth = depth.min(2) - 1,
        }
        Ok(false)
    }

    /// Adds a complaint for each entry that does not fit. False if a lower limit is worth an attempt.
    fn measure(
        &mut self,
        piped: &Module,
        estimates: &[&Estimate],
        complaints: &mut Vec<Diagnostic>,
    ) -> bool {
        let (uses, memory) =
            (Analyses::default().get::<Buffers>(piped).memory_use(piped), self.target.memory());
        let mut is_final = true;
        for &estimate @ Estimate { entry, bytes, remedy, .. } in estimates {
            let peaks = uses[*entry].peaks.iter().map(|(&ipu, peak)| (peak.bytes(), ipu));
            let Some((peak, ipu)) = peaks.max().filter(|&(peak, _)| peak > memory) else {
                continue;
            };
            if remedy.is_none()
                && self.refits < MOST_REFITS
                && let Some(expected) = bytes.get(usize::from(ipu))
            {
                (self.limits[*entry], is_final) =
                    (Some(expected.saturating_sub(peak - memory)), false);
            }
            complaints.push(self.complaint(piped, estimate, peak));
        }
        self.refits += 1;
        is_final
    }

    /// Says that an entry needs `peak` bytes on one IPU, and what would help.
    fn complaint(&self, module: &Module, estimate: &Estimate, peak: u128) -> Diagnostic {
        let (name, ipus) = (module.symbol(estimate.entry), count(estimate.bytes.len(), "IPU"));
        let memory = self.target.memory();
        let lack = format!(
            "`{name}` does not fit on {ipus} of {memory} bytes, as the fullest needs {peak}; "
        );
        let vague = || Diagnostic::error("try more IPUs").at(module.function_span(estimate.entry));
        let remedy = estimate.remedy.clone().unwrap_or_else(vague);
        if self.target.is_memory_given() { remedy.prefixed(&lack) } else { warning(&lack, remedy) }
    }
}

fn warning(prefix: &str, error: Diagnostic) -> Diagnostic {
    Diagnostic { severity: Severity::Warning, ..error.prefixed(prefix) }
}
