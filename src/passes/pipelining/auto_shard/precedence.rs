//! Records which items must come before which, for reasons other than the data that they read.

use crate::analysis::Effects;
use crate::ir::{Module, OpId, OpKind};

/// Filled in as a trace is laid out, in the order of the text.
#[derive(Default)]
pub(super) struct Precedences {
    /// Pairs of an earlier and a later item. The later may be one past the last item.
    pub pairs: Vec<(usize, usize)>,
    /// Data that a body takes or gives, and so must keep their first user. With each is a number of
    /// items: its users among those must stay where it lives.
    pub anchored: Vec<(usize, usize)>,
    /// The last items that had a side effect and a collective.
    chains: [Option<usize>; 2],
    /// The outermost open op whose items keep the order of the text, and the first of them.
    sequence: Option<(OpId, usize)>,
}

impl Precedences {
    pub fn add_item(&mut self, module: &Module, effects: &Effects, op: OpId, item: usize) {
        let is_in = [effects.has_side_effects(module, op), effects.has_collective(module, op)];
        for (last, _) in self.chains.iter_mut().zip(is_in).filter(|&(_, is_in)| is_in) {
            self.pairs.extend(last.replace(item).map(|last| (last, item)));
        }
        if self.sequence.is_some_and(|(_, first)| first < item) {
            self.pairs.push((item - 1, item));
        }
    }

    /// All that is inside an op waits for its condition and its `after`, by way of the first item.
    pub fn enter(&mut self, module: &Module, op: OpId, first_item: usize) {
        if module.kind(op) == OpKind::If || !module.after(op).is_empty() {
            self.sequence.get_or_insert((op, first_item));
        }
    }

    pub fn leave(&mut self, op: OpId) {
        self.sequence.take_if(|(open, _)| *open == op);
    }
}
