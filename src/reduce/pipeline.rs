//! Strategies that shorten the list of passes.

use std::ops::Range;

use super::Case;
use super::strategy::Strategy;
use crate::passes::PassManager;

pub(super) struct DropPasses;

impl Strategy for DropPasses {
    fn name(&self) -> &'static str {
        "dropping passes"
    }

    fn site_count(&self, case: &Case) -> usize {
        case.pipeline.steps().len()
    }

    fn apply(&self, case: &Case, sites: Range<usize>) -> Option<Case> {
        let mut candidate = case.clone();
        candidate.pipeline.steps.drain(sites);
        Some(candidate)
    }
}

/// For a pass that is needed only to set the scene: its output becomes the program.
pub(super) struct ApplyFirstPass;

impl Strategy for ApplyFirstPass {
    fn name(&self) -> &'static str {
        "applying the first pass"
    }

    fn site_count(&self, case: &Case) -> usize {
        usize::from(case.pipeline.steps().len() > 1)
    }

    fn apply(&self, case: &Case, _: Range<usize>) -> Option<Case> {
        let mut candidate = case.clone();
        let first = candidate.pipeline.steps.remove(0);
        let report = PassManager::new(false).run_guarded(&first, &mut candidate.module).ok()?;
        (!report.has_failed()).then_some(candidate)
    }
}
