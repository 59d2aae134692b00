//! Keeps each analysis until an edit spoils it.

use std::any::Any;
use std::rc::Rc;

use crate::base::Diagnostic;
use crate::ir::{Edit, Module, Revision};

/// Facts about a whole module, which [`Context::analysis`](crate::passes::Context::analysis) builds
/// when they are first asked for.
pub trait Analysis: Any {
    /// The edits after which it must be built again.
    const SPOILED_BY: &[Edit] = &[Edit::Structure, Edit::Placement, Edit::Constraints];

    /// Analyses a module, which a pass may be in the middle of editing: an `after` can then still
    /// name an erased op. `analyses` lends the others that this builds on.
    fn build(module: &Module, analyses: &mut Analyses) -> Self;
}

/// The analyses of one module that have been built and are still true.
#[derive(Default)]
pub struct Analyses {
    entries: Vec<Entry>,
    /// Where an analysis ran out of budget.
    pub(crate) remarks: Vec<Diagnostic>,
}

struct Entry {
    analysis: Rc<dyn Any>,
    spoiled_by: &'static [Edit],
    built_at: Revision,
}

impl Analyses {
    /// An analysis of the module as it is now. It can be held across edits, and then goes on
    /// describing the module as it was.
    pub fn get<A: Analysis>(&mut self, module: &Module) -> Rc<A> {
        self.drop_spoiled(module);
        let known = self.entries.iter().find_map(|entry| entry.analysis.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let analysis = Rc::new(A::build(module, self));
            let (spoiled_by, built_at) = (A::SPOILED_BY, module.revision());
            self.entries.push(Entry { analysis: analysis.clone(), spoiled_by, built_at });
            analysis
        })
    }

    pub(crate) fn drop_spoiled(&mut self, module: &Module) {
        let now = module.revision();
        self.entries.retain(|entry| {
            entry.spoiled_by.iter().all(|&edit| now.count(edit) == entry.built_at.count(edit))
        });
    }
}
