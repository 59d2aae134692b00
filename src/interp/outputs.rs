//! What a run leaves for the host to see.

use std::rc::Rc;

use crate::ir::{Attr, OpId, Tensor, ValueId};

/// Those of one replica.
#[derive(Clone, Default)]
pub(crate) struct Outputs {
    pub results: Vec<Rc<Tensor>>,
    pub variables: Vec<Variable>,
    /// In the order in which they happened.
    pub events: Vec<Event>,
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub argument: ValueId,
    pub contents: Rc<Tensor>,
    pub was_written: bool,
}

/// A side effect: a `host_load`, a `host_store` or an `opaque`, with what it was given.
#[derive(Clone)]
pub(crate) struct Event {
    pub op: OpId,
    /// The stream, or the name of the opaque op.
    pub channel: Attr,
    pub is_on_stream: bool,
    pub operands: Vec<Rc<Tensor>>,
}
