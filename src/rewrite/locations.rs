//! Giving ops their locations. Most need nothing from here: a copy has that of its original, and a
//! new op that of the op which it is [`like`](super::NewOp::like), or else is put beside.

use super::Rewriter;
use crate::ir::{Located, Location, LocationId, OpHeader, OpId};

impl Rewriter<'_> {
    /// No analysis depends on a location, so this counts as no edit.
    pub(crate) fn set_location(&mut self, item: Located, location: Location) {
        let id = self.module.raw_locations().intern(location);
        self.module.raw_set_location(item, id);
    }

    /// Notes in `ops`, and all inside them, that they were inlined at `call`.
    pub(super) fn set_call_site(&mut self, ops: &[OpId], call: OpId) {
        if self.locations().is_empty() {
            return;
        }
        let caller = self.known_location(call);
        for op in ops.iter().flat_map(|&op| self.walk_from(op)).collect::<Vec<_>>() {
            let callee = self.known_location(op);
            self.set_location(Located::Op(op), Location::CallSite([callee, caller]));
        }
    }

    /// A new function starts with nothing to inherit from. It, and whatever in it has no location,
    /// gets that of its last op that has one, or else that of the module's first op.
    pub(super) fn settle_locations(&mut self) {
        for function in std::mem::take(&mut self.new_functions) {
            let ops: Vec<OpId> = self.walk(self.body(function)).collect();
            let is_located = |&op: &OpId| self.header(op).offset.is_some();
            let last = ops.iter().copied().rfind(is_located);
            let Some(model) = last.or(self.op_ids().next().filter(is_located)) else { continue };
            let (offset, location) =
                (self.header(model).offset, self.location_id(Located::Op(model)));
            for op in ops {
                let header = self.header(op);
                self.module
                    .raw_set_header(op, OpHeader { offset: header.offset.or(offset), ..header });
            }
            if let (None, Some(id)) = (self.location_id(Located::Function(function)), location) {
                self.module.raw_set_location(Located::Function(function), id);
            }
        }
    }

    fn known_location(&mut self, op: OpId) -> LocationId {
        self.location_id(Located::Op(op)).unwrap_or_else(|| {
            let location = self.location_in_source(Located::Op(op));
            self.module.raw_locations().intern(location)
        })
    }
}
