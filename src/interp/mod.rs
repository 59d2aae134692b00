//! The reference interpreter: it says what a program means, and so whether a pass kept that.
//!
//! Storage is real. A view shares its operands' elements and an in-place op overwrites them, by a
//! mechanism that has nothing in common with the alias analysis, so each checks the other.

mod collectives;
mod control;
mod equivalence;
mod feed;
mod lifetimes;
mod machine;
mod observer;
mod storage;

use std::rc::Rc;

pub(crate) use equivalence::{Aspect, Baseline};
pub(crate) use feed::Feed;
#[cfg(test)]
pub(crate) use observer::Moment;
use observer::Observer;

use self::machine::{Replica, Shared};
use crate::base::Diagnostic;
use crate::ir::{Attr, FuncId, Module, OpId, Tensor, ValueId};

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Ops run, over all replicas.
    pub steps: u64,
    /// Bytes alive at one time, over all replicas.
    pub memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 10_000_000, memory: 4 << 30 }
    }
}

/// All that one replica's run leaves for the host to see.
#[derive(Default)]
pub(crate) struct Outputs {
    pub results: Vec<Rc<Tensor>>,
    pub variables: Vec<Variable>,
    /// In the order in which they happened.
    pub events: Vec<Event>,
}

pub(crate) struct Variable {
    pub argument: ValueId,
    pub contents: Rc<Tensor>,
    pub was_written: bool,
}

/// A side effect: a `host_load`, a `host_store` or an `opaque`, with what it was given.
pub(crate) struct Event {
    pub op: OpId,
    /// The stream, or the name of the opaque op.
    pub channel: Attr,
    pub operands: Vec<Rc<Tensor>>,
}

pub(crate) struct Run {
    /// By replica.
    pub outputs: Vec<Outputs>,
    pub steps: u64,
    pub bytes_made: usize,
}

/// Runs a function on every replica.
///
/// Replicas meet only at collectives, so each in turn runs as far as the next one.
pub(crate) fn run(
    module: &Module,
    entry: FuncId,
    feed: &Feed,
    limits: Limits,
) -> Result<Run, Diagnostic> {
    run_observed(module, entry, feed, limits, None)
}

/// As [`run`], and shows `observer` each value as it is defined and as it is used.
pub(crate) fn run_observed<'m>(
    module: &'m Module,
    entry: FuncId,
    feed: &'m Feed,
    limits: Limits,
    observer: Option<Observer<'m>>,
) -> Result<Run, Diagnostic> {
    let mut shared = Shared::new(module, feed, limits);
    shared.observer = observer;
    let mut replicas = Replica::start_all(&shared, entry)?;
    loop {
        for replica in &mut replicas {
            replica.run_to_collective(&mut shared)?;
        }
        if !collectives::exchange(&shared, &mut replicas)? {
            let outputs = replicas.into_iter().map(Replica::into_outputs).collect();
            return Ok(Run { outputs, steps: shared.steps, bytes_made: shared.memory.total() });
        }
    }
}
