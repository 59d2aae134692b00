//! Lets a caller watch a run, so that what an analysis claims can be held against what happens.

use std::rc::Rc;

use super::control::Frame;
use super::machine::{Replica, Shared};
use crate::ir::{OpId, Tensor, ValueId};

/// Called on each replica that reaches a moment, with what the value holds there.
pub(crate) type Observer<'a> = &'a dyn Fn(Moment, Rc<Tensor>);

/// A value at one point of a run. It is the same on every replica that gets there.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Moment {
    pub value: ValueId,
    /// The op that is about to use it, and as which operand; `None` when it has just been defined.
    pub user: Option<(OpId, usize)>,
    /// The calls, branches and iterations under way.
    frames: Vec<(OpId, u64)>,
}

impl Replica {
    /// Shows the operands of an op that is about to run, and the arguments of a region it opens.
    pub(super) fn show_start(&self, shared: &Shared<'_>, op: OpId) {
        let (module, Some(observer)) = (shared.module, shared.observer) else { return };
        if module.previous_op(op).is_none() {
            for &argument in module.arguments(module.region_of(op)) {
                self.show(observer, argument, None);
            }
        }
        for (index, &operand) in module.operands(op).iter().enumerate() {
            self.show(observer, operand, Some((op, index)));
        }
    }

    pub(super) fn show_results(&self, shared: &Shared<'_>, op: OpId) {
        if let Some(observer) = shared.observer {
            shared.module.results(op).iter().for_each(|&result| self.show(observer, result, None));
        }
    }

    fn show(&self, observer: Observer<'_>, value: ValueId, user: Option<(OpId, usize)>) {
        let frames = self.frames.iter().map(Frame::position).collect();
        observer(Moment { value, user, frames }, self.read(value));
    }
}
