//! Shrinks a failing case for as long as a [`Judge`] says that it still fails.
//!
//! A strategy lists the sites that it could simplify, and simplifies any run of them at once. The
//! search halves the length of the runs, and gives every strategy a turn at each length: a chain
//! that cannot be cut may still be bypassed. So `k` ops that matter among `n` cost about `k log n`
//! tests, most of them on programs that are already small.
//!
//! A candidate reaches the judge only if it is smaller than the best so far, which ends the search,
//! and only as read back from its own text, so that what was judged is what the user gets.

mod attributes;
mod control;
mod functions;
mod ops;
mod pipeline;
mod shapes;
mod size;
mod strategy;
mod surgery;
mod symptom;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use self::size::Size;
use self::strategy::Strategy;
pub(crate) use self::symptom::{Kind, Symptom};
use crate::base::{Diagnostic, Source, Span};
use crate::ir::{Module, WeightFiles};
use crate::passes::Pipeline;

/// Strategies that take turns. Each stage finishes before the next starts, so details are tried
/// only on what is left of the structure.
const STAGES: &[&[&dyn Strategy]] = &[
    &[&pipeline::DropPasses],
    &[
        &functions::REMOVE,
        &ops::CUT,
        &ops::BYPASS,
        &functions::DROP_RESULTS,
        &functions::DROP_ARGUMENTS,
        &functions::INLINE,
        &control::UNWRAP_LOOPS,
        &control::TAKE_FIRST_BRANCH,
        &control::TAKE_SECOND_BRANCH,
    ],
    &[&ops::REMOVE, &ops::DROP_LANES, &control::DROP_CLAUSES, &attributes::DROP],
    &[&shapes::TO_ONE, &shapes::TO_TWO, &shapes::TO_THREE, &shapes::HALVE],
    &[&shapes::FLATTEN_AXES, &shapes::DROP_AXES, &control::SHORTEN_LOOPS],
    &[&attributes::SIMPLIFY_CONSTANTS, &attributes::FEWER_REPLICAS],
    &[&pipeline::ApplyFirstPass],
];

/// A program, and the passes that fail on it. The module's source is its printed form.
#[derive(Clone)]
pub(crate) struct Case {
    pub module: Module,
    pub pipeline: Pipeline,
    /// If an error must stay on one op: the lines of the ops that it has become.
    blamed_lines: Option<Vec<usize>>,
}

impl Case {
    /// Whether an error at this place is on the op that the original's was.
    pub fn may_blame(&self, span: Option<Span>) -> bool {
        let line = span.map(|span| self.line_of(span));
        self.blamed_lines.as_ref().is_none_or(|lines| line.is_some_and(|it| lines.contains(&it)))
    }

    /// The printed form has one op a line.
    fn line_of(&self, span: Span) -> usize {
        self.module.source().line_index(span.range().start)
    }

    /// For each op in the order of the text, whether it may be blamed.
    fn blamed_ops(&self) -> impl Iterator<Item = bool> {
        self.module.walk_all().map(|op| self.may_blame(self.module.span(op)))
    }

    /// The same case, read back from `text`, its printed form. `None` if the blamed op is gone.
    fn reread(self, text: String, weights: &Arc<dyn WeightFiles>) -> Option<Self> {
        if self.blamed_lines.is_some() && !self.blamed_ops().any(|is_blamed| is_blamed) {
            return None;
        }
        let (module, pipeline) = (read_back(text, weights).ok()?, self.pipeline.clone());
        let mut new = Self { module, pipeline, blamed_lines: None };
        new.blamed_lines = self.blamed_lines.as_ref().map(|_| {
            let heirs = new.module.walk_all().zip(self.blamed_ops()).filter(|&(_, is)| is);
            heirs.filter_map(|(op, _)| new.module.span(op)).map(|it| new.line_of(it)).collect()
        });
        Some(new)
    }

    pub fn text(&self) -> &str {
        self.module.source().text()
    }
}

/// Ends a reduction early.
pub(crate) struct Stop;

pub(crate) trait Judge {
    /// Whether a candidate fails as the original does. If it does, it is the new best.
    fn is_interesting(&mut self, candidate: &Case, strategy: &'static str) -> Result<bool, Stop>;
}

pub(crate) struct Reducer {
    best: Case,
    size: Size,
    weights: Arc<dyn WeightFiles>,
    /// Hashes of the candidates that have been judged. Several strategies can lead to one.
    judged: FxHashSet<u64>,
}

impl Reducer {
    pub fn new(
        module: &Module,
        pipeline: Pipeline,
        weights: Arc<dyn WeightFiles>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let best =
            Case { module: read_back(module.to_string(), &weights)?, pipeline, blamed_lines: None };
        Ok(Self { size: Size::of(&best), best, weights, judged: FxHashSet::default() })
    }

    /// The smallest interesting case so far; at first, the original.
    pub fn best(&self) -> &Case {
        &self.best
    }

    /// Keeps the op at this place in the best case, if there is one, through every edit. A judge can
    /// then ask a candidate where it [may be blamed](Case::may_blame).
    pub fn follow_blame(&mut self, span: Span) {
        self.best.blamed_lines = Some(vec![self.best.line_of(span)]);
        if !self.best.blamed_ops().any(|is_blamed| is_blamed) {
            self.best.blamed_lines = None;
        }
    }

    /// Goes on until no strategy can simplify any one site.
    pub fn run(&mut self, judge: &mut dyn Judge) -> Result<(), Stop> {
        loop {
            let before = self.size;
            STAGES.iter().try_for_each(|stage| self.run_stage(stage, judge))?;
            if self.size == before {
                return Ok(());
            }
        }
    }

    fn run_stage(&mut self, stage: &[&dyn Strategy], judge: &mut dyn Judge) -> Result<(), Stop> {
        let mut length = usize::MAX;
        while length > 1 {
            let most_sites = stage.iter().map(|strategy| strategy.site_count(&self.best)).max();
            length = length.div_ceil(2).min(most_sites.unwrap_or(0));
            stage.iter().try_for_each(|&strategy| self.sweep(strategy, length.max(1), judge))?;
        }
        Ok(())
    }

    /// Tries each run of `length` sites. Going backward, a success renumbers none still to come.
    fn sweep(
        &mut self,
        strategy: &dyn Strategy,
        length: usize,
        judge: &mut dyn Judge,
    ) -> Result<(), Stop> {
        let mut end = strategy.site_count(&self.best);
        while end > 0 {
            let sites = end.saturating_sub(length)..end;
            end = sites.start;
            if let Some((candidate, size)) = self.candidate(strategy, sites)
                && judge.is_interesting(&candidate, strategy.name())?
            {
                (self.best, self.size) = (candidate, size);
                end = end.min(strategy.site_count(&self.best));
            }
        }
        Ok(())
    }

    /// What a strategy makes of some sites, if that is valid, smaller and new.
    fn candidate(&mut self, strategy: &dyn Strategy, sites: Range<usize>) -> Option<(Case, Size)> {
        let candidate = strategy.apply(&self.best, sites)?;
        let size = Size::of(&candidate);
        let text = (size < self.size).then(|| candidate.module.to_string())?;
        let blamed = candidate.blamed_ops().position(|is_blamed| is_blamed);
        let key = FxBuildHasher.hash_one((&text, candidate.pipeline.to_string(), blamed));
        Some((self.judged.insert(key).then(|| candidate.reread(text, &self.weights))??, size))
    }
}

fn read_back(text: String, weights: &Arc<dyn WeightFiles>) -> Result<Module, Vec<Diagnostic>> {
    let mut module = Module::parse(Source::new("<candidate>", text))?;
    module.set_weight_files(weights.clone());
    Ok(module)
}
