//! Counts a module's edits, so that a cached analysis can tell whether it is still true.

use super::Module;

/// A kind of edit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Edit {
    /// To the `ipu` or `stage` of an op.
    Placement,
    /// To an `after`.
    Constraints,
    /// Any other.
    Structure,
}

/// How many edits of each kind there have been.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Revision([u64; 3]);

impl Revision {
    pub fn count(self, edit: Edit) -> u64 {
        self.0[edit as usize]
    }
}

impl Module {
    pub(crate) fn revision(&self) -> Revision {
        self.revision
    }

    #[inline]
    pub(crate) fn note_edit(&mut self, edit: Edit) {
        self.revision.0[edit as usize] += 1;
    }
}
