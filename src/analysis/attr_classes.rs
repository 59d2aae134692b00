//! Which attributes tell two ops apart, for the passes that look for equal ops.

use rustc_hash::FxHashMap;

use crate::base::Table;
use crate::dialect::INPLACE_PRIORITY;
use crate::ir::{Attrs, AttrsId, Module, OpId, OpKind};

/// Numbers ops so that two of one kind get the same number when they agree in all attributes but
/// `inplace_priority` and the user's notes.
#[derive(Default)]
pub(crate) struct AttrClasses {
    numbers: FxHashMap<Attrs, u32>,
    /// By what an op holds: for any other op, and for an `opaque`.
    known: Table<AttrsId, [Option<u32>; 2]>,
}

impl AttrClasses {
    pub fn of(&mut self, module: &Module, op: OpId) -> u32 {
        let kind = module.kind(op);
        let known = &mut self.known[module.attrs_id(op)][usize::from(kind == OpKind::Opaque)];
        *known.get_or_insert_with(|| {
            let counts = |name: &str| name != INPLACE_PRIORITY && !kind.takes_as_note(name);
            let unused = self.numbers.len() as u32;
            *self.numbers.entry(module.attrs(op).filtered(counts)).or_insert(unused)
        })
    }
}
