//! Why an op cannot share storage.

use crate::base::{Diagnostic, OutOfBudget};
use crate::ir::{Module, OpId, Storage, ValueId};

/// Why an op cannot become a view or in-place.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// What would go wrong.
    pub reason: Reason,
    /// The op that stands in the way, if one does. It may be in a caller.
    pub op: Option<OpId>,
    /// The value whose storage must not change, if that is the trouble.
    pub value: Option<ValueId>,
}

/// What would go wrong if an op shared storage.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Reason {
    /// The op has no such form, or shares storage already.
    NoSuchForm,
    /// The operand differs from the result in more than leading 1s.
    TypeDiffers,
    /// The result has no elements.
    Empty,
    /// A constant would change.
    Constant,
    /// A `variable` would change.
    Variable,
    /// An `optimizer` argument would change.
    Optimizer,
    /// A value from outside the loop or branch would change.
    Capture,
    /// A loop's index or condition would change.
    LoopControl,
    /// A value that is returned or yielded would change.
    Returned,
    /// A value that a caller still needs would change.
    NeededByCaller,
    /// A view that repeats an element would be written.
    Repeats,
    /// An op would overwrite part of another of its operands.
    OverlapsOperand,
    /// The storage would span IPUs.
    SpansIpus,
    /// A later op overwrites the same elements, and needs them as they are.
    OverwrittenLater,
    /// A reader would have to run before a write that it must follow.
    Cycle,
    /// An op of a later stage would have to run before the write.
    LaterStage,
    /// A later stage reads the copy, and by then the next iteration has overwritten its source.
    Snapshot,
    /// A loop or a branch holds both a reader and the write, so no order separates them.
    Inseparable,
    /// The storage is in too many pieces to follow.
    TooIntricate,
    /// The search for an order took too long.
    OverBudget,
}

impl Reason {
    pub(super) fn alone(self) -> Refusal {
        Refusal { reason: self, op: None, value: None }
    }

    pub(super) fn at(self, op: OpId) -> Refusal {
        Refusal { op: Some(op), ..self.alone() }
    }

    pub(super) fn of(self, value: ValueId) -> Refusal {
        Refusal { value: Some(value), ..self.alone() }
    }

    /// The reason in words, and what to say about the op or value in the way.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::NoSuchForm => ("the op has no such form", ""),
            Self::TypeDiffers => ("the result has another type", ""),
            Self::Empty => ("the result has no elements", ""),
            Self::Constant => ("a constant would change", "is the constant"),
            Self::Variable => ("a variable would change", "is the variable"),
            Self::Optimizer => ("an optimizer argument would change", "is the optimizer argument"),
            Self::Capture => ("a captured value would change", "comes from outside the region"),
            Self::LoopControl => {
                ("a loop's index or condition would change", "belongs to the loop")
            }
            Self::Returned => ("a returned value would change", "needs it unchanged"),
            Self::NeededByCaller => {
                ("a value that a caller still needs would change", "cannot give it up")
            }
            Self::Repeats => ("a view that repeats an element would be written", "would write it"),
            Self::OverlapsOperand => {
                ("part of another operand would be overwritten", "has both operands")
            }
            Self::SpansIpus => ("the storage would span IPUs", "is on another IPU"),
            Self::OverwrittenLater => {
                ("the same elements are overwritten later", "overwrites them")
            }
            Self::Cycle => (
                "the order that it needs would be a cycle",
                "would have to run both before and after the write",
            ),
            Self::LaterStage => {
                ("an op of a later stage would have to run before the write", "is in a later stage")
            }
            Self::Snapshot => (
                "it is a snapshot that a later stage reads",
                "overwrites its source in the next iteration",
            ),
            Self::Inseparable => (
                "a read could not be ordered before the write",
                "reads it in the loop or branch that writes it",
            ),
            Self::TooIntricate => ("the storage is in too many pieces to follow", ""),
            Self::OverBudget => ("the search for an order is past its budget", ""),
        }
    }
}

impl From<OutOfBudget> for Refusal {
    fn from(_: OutOfBudget) -> Self {
        Reason::OverBudget.alone()
    }
}

impl Refusal {
    /// A remark at `op`, which was refused `storage`, with a note at what is in the way.
    pub fn remark(&self, module: &Module, op: OpId, storage: Storage) -> Diagnostic {
        let target = match storage {
            Storage::InPlace(index) => module.operands(op).get(usize::from(index)),
            _ => None,
        };
        let attempt = target.map_or("not a view".to_owned(), |&value| {
            format!("not in place on `%{}`", module.name(value))
        });
        let (why, role) = self.reason.words();
        let remark = module.remark(op, format!("{attempt}: {why}"));
        match (self.op, self.value) {
            (Some(other), _) => {
                remark.with_note(module.span(other), format!("{} {role}", module.describe(other)))
            }
            (_, Some(value)) => remark
                .with_note(module.value_span(value), format!("`%{}` {role}", module.name(value))),
            (None, None) => remark,
        }
    }
}
