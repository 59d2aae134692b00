//! What every other layer stands on: ids, interning, source text and diagnostics as data.

mod diagnostic;
mod diff;
mod id;
mod intern;
mod source;
mod wording;

pub use diagnostic::{Diagnostic, Note, Severity};
pub(crate) use diff::unified_diff;
pub(crate) use id::{Arena, Id, Table, define_id};
pub(crate) use intern::Interner;
pub(crate) use source::NOT_UTF8;
pub use source::{Source, Span};
pub(crate) use wording::{Suggester, closest, count, did_you_mean};
