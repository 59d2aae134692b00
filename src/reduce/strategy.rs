//! What the search needs to know about a way of simplifying a case.

use std::ops::Range;

use super::Case;
use super::surgery::complete_calls;
use crate::ir::Module;
use crate::rewrite::Rewriter;

pub(super) trait Strategy {
    /// What it is doing, for the progress line.
    fn name(&self) -> &'static str;

    fn site_count(&self, case: &Case) -> usize;

    /// The case with some sites simplified, unless that is not a valid program.
    fn apply(&self, case: &Case, sites: Range<usize>) -> Option<Case>;
}

/// A strategy that edits the program. Both functions take time linear in its size.
///
/// An edit need not be right, only likely: it may append arguments to a function without a thought
/// for its calls, and change types without following them through. The verifier has the last word.
pub(super) struct Edit<Site> {
    pub name: &'static str,
    pub sites: fn(&Module) -> Vec<Site>,
    pub apply: fn(&mut Rewriter<'_>, &[Site]),
}

impl<Site> Strategy for Edit<Site> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn site_count(&self, case: &Case) -> usize {
        (self.sites)(&case.module).len()
    }

    fn apply(&self, case: &Case, sites: Range<usize>) -> Option<Case> {
        let mut candidate = case.clone();
        candidate.module.rewrite(|rewriter| {
            (self.apply)(rewriter, &(self.sites)(&case.module)[sites]);
            complete_calls(rewriter);
        });
        candidate.module.infer_types_again().ok()?;
        Some(candidate)
    }
}
