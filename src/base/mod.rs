//! What every other layer stands on: ids, interning, source text and diagnostics as data.

mod budget;
mod diagnostic;
mod diff;
mod edited_text;
mod id;
mod intern;
mod lookalike;
mod source;
mod target;
mod wording;

pub use budget::{Budget, OutOfBudget};
pub use diagnostic::{Diagnostic, Note, Severity};
pub(crate) use diagnostic::{cannot, reason};
pub(crate) use diff::unified_diff;
pub(crate) use edited_text::EditedText;
pub use id::Table;
pub(crate) use id::{Arena, Id, define_id};
pub(crate) use intern::Interner;
pub(crate) use lookalike::Lookalike;
pub use source::{Source, Span};
pub use target::Target;
pub(crate) use wording::{Suggester, closest, count, did_you_mean, microseconds, suggestion_in};
