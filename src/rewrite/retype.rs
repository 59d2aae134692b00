//! Edits that change what a program takes and gives, as the reducer and `micro-batch` must.

use super::Rewriter;
use crate::base::Diagnostic;
use crate::dialect::Results;
use crate::ir::{FuncId, Module, OpId, OpKind, Type, ValueId};

impl Rewriter<'_> {
    /// If types depend on it, follow the rewrite with [`Module::infer_types_again`].
    pub(crate) fn set_type(&mut self, value: ValueId, ty: Type) {
        let ty = self.edited().intern_type(ty);
        self.module.raw_set_type(value, Some(ty));
    }

    pub(crate) fn make_entry(&mut self, function: FuncId) {
        self.edited().raw_set_private(function, false);
    }
}

impl Module {
    /// Forgets every type that can be inferred, and verifies. After an error the module is of no
    /// use.
    pub(crate) fn infer_types_again(&mut self) -> Result<(), Vec<Diagnostic>> {
        let inferable = |op| {
            let arguments = self.regions(op).iter().flat_map(|&region| self.arguments(region));
            self.inferable_results(op).iter().chain(arguments).copied()
        };
        let forgotten: Vec<ValueId> = self.walk_all().flat_map(inferable).collect();
        forgotten.into_iter().for_each(|value| self.raw_set_type(value, None));
        self.verify()
    }

    fn inferable_results(&self, op: OpId) -> &[ValueId] {
        match self.kind(op).def().results {
            Results::Written | Results::AnyWritten => &[],
            _ if self.kind(op) == OpKind::Loop && self.constant_trips(op).is_none() => {
                &self.results(op)[..self.loop_form(self.regions(op)[0]).carried]
            }
            _ => self.results(op),
        }
    }
}
