//! The call graph. Chains of calls may be as long as the file, so nothing here recurses.

use super::{FuncId, Module, OpId, OpKind};
use crate::base::Table;

/// Functions sorted so that each comes after all that it calls.
pub(crate) struct CallOrder {
    pub callees_first: Vec<FuncId>,
    /// The calls that close a cycle, which a verified module has none of.
    pub recursive_calls: Vec<OpId>,
}

#[derive(Clone, Copy, PartialEq, Default)]
enum Visit {
    #[default]
    NotYet,
    Open,
    Done,
}

impl Module {
    /// Takes time linear in the number of ops.
    pub(crate) fn call_order(&self) -> CallOrder {
        let mut order = CallOrder { callees_first: Vec::new(), recursive_calls: Vec::new() };
        if !self.op_ids().any(|op| self.kind(op) == OpKind::Call) {
            order.callees_first.extend(self.functions());
            return order;
        }
        let calls_of =
            |function| self.walk(self.body(function)).filter_map(|op| Some((op, self.callee(op)?)));
        let mut visits = Table::<FuncId, Visit>::default();
        let mut open = Vec::new();
        for root in self.functions() {
            if visits[root] == Visit::NotYet {
                visits[root] = Visit::Open;
                open.push((root, calls_of(root)));
            }
            while let Some((function, calls)) = open.last_mut() {
                let Some((call, callee)) = calls.next() else {
                    visits[*function] = Visit::Done;
                    order.callees_first.push(*function);
                    open.pop();
                    continue;
                };
                match visits[callee] {
                    Visit::NotYet => {
                        visits[callee] = Visit::Open;
                        open.push((callee, calls_of(callee)));
                    }
                    Visit::Open => order.recursive_calls.push(call),
                    Visit::Done => {}
                }
            }
        }
        order
    }

    /// The private functions that no entry reaches.
    pub(crate) fn uncalled_functions(&self) -> Vec<FuncId> {
        let mut is_called = Table::<FuncId, bool>::default();
        let mut uncalled = Vec::new();
        for function in self.call_order().callees_first.into_iter().rev() {
            if self.is_private(function) && !is_called[function] {
                uncalled.push(function);
                continue;
            }
            for callee in self.walk(self.body(function)).filter_map(|op| self.callee(op)) {
                is_called[callee] = true;
            }
        }
        uncalled
    }
}
