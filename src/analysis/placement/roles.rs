//! Follows `variable` and `optimizer` arguments through captures and calls, callers first.

use super::Placements;
use crate::ir::{Module, OpId, OpKind, ValueId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain,
    /// An `optimizer` argument or a copy of one, at every call.
    Optimizer,
    /// This `variable`, at some call.
    Variable(ValueId),
}

impl Placements {
    pub(super) fn assign_roles(&mut self, module: &Module) {
        for function in self.callees_first.clone().into_iter().rev() {
            let body = module.body(function);
            for &argument in module.arguments(body).iter().filter(|_| !module.is_private(function))
            {
                let role = match module.argument_attrs(argument) {
                    flags if flags.has("variable") => Role::Variable(argument),
                    flags if flags.has("optimizer") => Role::Optimizer,
                    _ => Role::Plain,
                };
                self.add_role(argument, role);
            }
            if self.is_reached(function) {
                module.walk(body).for_each(|op| self.pass_roles(module, op));
            }
        }
    }

    fn pass_roles(&mut self, module: &Module, op: OpId) {
        let operands = module.operands(op).iter();
        if module.kind(op) == OpKind::IpuCopy {
            for (&operand, &result) in operands.zip(module.results(op)) {
                if self.is_optimizer(operand) {
                    self.add_role(result, Role::Optimizer);
                }
            }
        } else if let Some(callee) = module.callee(op) {
            for (&operand, &parameter) in operands.zip(module.arguments(module.body(callee))) {
                self.add_role(parameter, self.role(operand));
            }
        } else if module.kind(op) == OpKind::Loop {
            let carried = module.loop_bindings(op).count() - module.capture_count(op);
            for (outer, argument) in module.loop_bindings(op).skip(carried) {
                self.add_role(argument, self.role(outer));
            }
        }
    }

    fn add_role(&mut self, value: ValueId, role: Role) {
        self.roles[value] = Some(match (self.roles[value].unwrap_or(role), role) {
            (variable @ Role::Variable(_), _) | (_, variable @ Role::Variable(_)) => variable,
            (Role::Optimizer, Role::Optimizer) => Role::Optimizer,
            _ => Role::Plain,
        });
    }

    fn role(&self, value: ValueId) -> Role {
        self.roles[value].unwrap_or(Role::Plain)
    }

    /// Whether a value is an `optimizer` argument or a copy of one.
    pub fn is_optimizer(&self, value: ValueId) -> bool {
        self.role(value) == Role::Optimizer
    }

    /// Whether an op is a copy of nothing but such values, which travel outside the pipeline.
    pub(crate) fn is_optimizer_copy(&self, module: &Module, op: OpId) -> bool {
        module.kind(op) == OpKind::IpuCopy
            && module.operands(op).iter().all(|&value| self.is_optimizer(value))
    }

    /// The `variable` that a value is, or may be another name for.
    pub fn variable(&self, value: ValueId) -> Option<ValueId> {
        match self.role(value) {
            Role::Variable(variable) => Some(variable),
            _ => None,
        }
    }
}
