//! Two ways to watch a sequential run.

use std::rc::Rc;

use crate::ir::{OpId, RegionId, Tensor, ValueId};

/// Called on each replica that reaches a moment, with its number and what the value holds there.
/// It records what a piece of a program does, and tests check the claims of analyses with it.
pub(crate) type Observer<'a> = &'a dyn Fn(usize, Moment, Rc<Tensor>);

/// A value at one point of a run. It is the same on every replica that gets there.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Moment {
    pub value: ValueId,
    /// The op that is about to use it, and as which operand; `None` when it has just been defined.
    pub user: Option<(OpId, usize)>,
    /// The calls, branches and iterations under way.
    pub(super) frames: Vec<(OpId, u64)>,
}

/// Is told what a run reaches and computes. Unlike an [`Observer`], it reads nothing that the run
/// does not.
pub(super) trait Tracer {
    /// A region starts. `trip` counts a loop's iterations from 0.
    fn entered(&mut self, region: RegionId, trip: u64);
    /// A loop has read its `to`.
    fn counted(&mut self, op: OpId, trips: i128);
    /// An op has made a result. Constants, views, collectives and ops that index are left out.
    fn computed(&mut self, op: OpId, operands: &[Rc<Tensor>], result: ValueId, contents: &Tensor);
}
