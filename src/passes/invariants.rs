//! What the pass manager keeps true through every pass, so that no pass has to remember to.

use std::rc::Rc;

use super::pipelining::verify_pipeline;
use crate::analysis::{Analyses, Hazards, Placements, Unordered};
use crate::base::Diagnostic;
use crate::interp::{Aspect, Baseline, Relation};
use crate::ir::{After, Module};

/// In doubt it says yes, since a needless `after` does no harm.
pub(super) fn are_writes_ordered(module: &Module, analyses: &mut Analyses) -> bool {
    analyses.get::<Unordered>(module).sure_pairs().next().is_none()
}

/// A rewrite can be right, and still leave a write and a read ordered by nothing but the text: it
/// may move the read, or drop a use that happened to lie between the two. This adds the `after`s
/// that `verify-alias` would ask for.
pub(super) fn order_writes(module: &mut Module, analyses: &mut Analyses) {
    let unordered = analyses.get::<Unordered>(module);
    module.rewrite(|module| {
        for pair in &unordered.pairs {
            module.add_after(pair.later, After { value: module.result(pair.earlier), tied: false });
        }
    });
}

/// Whether a module is a finished pipeline. Stages in functions that never run do not make it one.
pub(crate) fn is_finished(module: &Module, analyses: &mut Analyses) -> bool {
    if !module.is_staged() {
        return false;
    }
    let placements = analyses.get::<Placements>(module);
    let mut reached = module.functions().filter(|&function| placements.is_reached(function));
    reached.any(|function| !placements.numbering(function).stages.is_empty())
        && verify_pipeline::errors(module, analyses, 1).is_empty()
}

/// Checks by running that a pass has kept the `relation` that it declares.
pub(crate) fn check_relation(
    baseline: &mut Baseline,
    before: &Module,
    after: &Module,
    relation: Relation,
) -> Result<(), (Aspect, Diagnostic)> {
    // A step within `pipeline` may also add a hazard, which the last step then rejects.
    let has_hazards = |module| !Analyses::default().get::<Hazards>(module).errors.is_empty();
    if relation == Relation::MayRemoveHazards && (has_hazards(before) || has_hazards(after)) {
        baseline.forget_overlapped_runs();
    }
    baseline.follow(before, after, relation)
}

/// A staged module as it was before a pass, which must keep its overlapped run and leave a finished
/// pipeline finished.
pub(super) struct Staged {
    pub original: Module,
    hazards: Rc<Hazards>,
    was_finished: bool,
}

impl Staged {
    pub fn of(module: &Module, analyses: &mut Analyses) -> Option<Self> {
        module.is_staged().then(|| Self {
            was_finished: is_finished(module, analyses),
            hazards: analyses.get(module),
            original: module.clone(),
        })
    }

    /// How a finished pipeline has ceased to be one, if it has.
    pub fn unfinished(&self, module: &Module, analyses: &mut Analyses) -> Option<Diagnostic> {
        self.was_finished.then(|| verify_pipeline::errors(module, analyses, 1).pop())?
    }

    /// Why the overlapped run may have changed, if it may.
    pub fn changed_run(
        &self,
        module: &Module,
        analyses: &mut Analyses,
        may_alter_hazards: bool,
    ) -> Option<Diagnostic> {
        let hazards = analyses.get::<Hazards>(module);
        let adds_the_first = self.hazards.errors.is_empty() && !hazards.errors.is_empty();
        if may_alter_hazards && !adds_the_first {
            return None;
        }
        let is_new = |error: &&Diagnostic| !self.hazards.errors.contains(error);
        (!hazards.signature.is_kept_from(&self.hazards.signature)).then(|| {
            let other = || Diagnostic::error("it changes how the stages meet");
            hazards.errors.iter().find(is_new).cloned().unwrap_or_else(other)
        })
    }
}
