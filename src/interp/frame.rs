//! The calls, branches and loops that a replica is inside.

use std::rc::Rc;

use super::loops::RunningLoop;
use super::overlap::{PipelinedLoop, Plan, StagedRegion};
use crate::ir::OpId;

pub(super) enum Frame {
    Call(OpId),
    Branch(OpId),
    Loop(Box<Iteration>),
    /// In an overlapped run, a region that runs stage by stage.
    Staged(Box<StagedRegion>),
    /// In an overlapped run, a loop that runs cycle by cycle.
    Pipelined(Box<PipelinedLoop>),
}

/// A loop whose iterations run one after another.
pub(super) struct Iteration {
    pub running: RunningLoop,
    pub index: u64,
    /// The order of its body, if that is not the order of the text.
    pub plan: Option<Rc<Plan>>,
}

impl Frame {
    /// An op, and how far it has got.
    pub fn position(&self) -> (OpId, u64) {
        match self {
            Self::Call(op) | Self::Branch(op) => (*op, 0),
            Self::Loop(iteration) => (iteration.running.parts.op, iteration.index),
            Self::Staged(region) => region.position(),
            Self::Pipelined(pipeline) => pipeline.position(),
        }
    }

    /// A note for an error inside it.
    pub fn describe(&self) -> Option<(OpId, String)> {
        match self {
            Self::Call(op) => Some((*op, "in this call".to_owned())),
            Self::Branch(_) | Self::Staged(_) => None,
            Self::Loop(_) => {
                let (op, index) = self.position();
                Some((op, format!("in iteration {index} of this loop")))
            }
            Self::Pipelined(pipeline) => Some(pipeline.describe()),
        }
    }

    /// Whether it chooses each next op, and hands that op its operands.
    pub fn has_plan(&self) -> bool {
        matches!(self, Self::Staged(_) | Self::Pipelined(_))
    }
}
