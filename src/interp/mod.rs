//! The reference interpreter: it says what a program means, and so whether a pass kept that.
//!
//! Storage is real. A view shares its operands' elements and an in-place op overwrites them. None
//! of this uses the analyses, so it can check them.

mod addresses;
mod collectives;
mod constants;
mod control;
mod equivalence;
mod feed;
mod frame;
mod lifetimes;
mod loops;
mod machine;
mod memory;
mod observer;
mod outputs;
mod overlap;
mod parts;
mod run;
mod storage;
mod weight_cache;

pub use equivalence::Relation;
pub(crate) use equivalence::{Aspect, Baseline};
pub(crate) use feed::Feed;
#[cfg(test)]
pub(crate) use observer::Moment;
pub(crate) use outputs::{Event, Outputs};
#[cfg(test)]
pub(crate) use run::run_observed;
pub(crate) use run::{Interpreter, Limit, Limits, Order};
