//! Gives constants their contents.
//!
//! A model starts with all its weights. So a large constant of the entry is loaded only when an op
//! needs it, into memory that earlier ones have left, and of a table only the rows that are looked up.

use super::machine::{Replica, Shared};
use super::memory::Charge;
use super::storage::Value;
use crate::base::Diagnostic;
use crate::dialect::indexing::GATHER_AXIS;
use crate::ir::{ConstantValue, Module, OpId, OpKind};

impl Replica {
    /// Runs a `constant`.
    pub fn constant(&mut self, shared: &mut Shared<'_>, op: OpId) -> Result<(), Diagnostic> {
        const WORTH_DEFERRING: usize = 1 << 14;
        let (module, result) = (shared.module, shared.module.result(op));
        let bytes = module.ty(result).byte_count();
        if let Some(known) = shared.constants.get(&op) {
            self.values.insert(result, known.clone());
        } else {
            let charge = shared.memory.charge(module.ty(result));
            let charge = charge.map_err(|why| self.error(module, op, why))?;
            let may_recur = !self.frames.is_empty() || module.replicas() > 1;
            if may_recur || bytes < WORTH_DEFERRING || shared.observer.is_some() {
                self.load(shared, op, charge)?;
                shared.constants.extend(may_recur.then(|| (op, self.values[&result].clone())));
            } else {
                // A file that is missing or too short is an error here, whether or not it is needed.
                if is_in_file(module, op) && !shared.weights.holds(module, op) {
                    module.read_file_constant(op, bytes as u64, &mut [])?;
                }
                self.deferred.insert(result, (op, charge));
            }
        }
        self.finish(shared, op);
        Ok(())
    }

    fn load(&mut self, shared: &Shared<'_>, op: OpId, charge: Charge) -> Result<(), Diagnostic> {
        let value =
            Value::fresh(shared.weights.load(shared.module, op)?, charge, Some("a constant"));
        self.values.insert(shared.module.result(op), value);
        Ok(())
    }

    /// Loads the deferred operands of an op that is about to run. Gives `true` if it has instead run
    /// the op, straight from a file.
    pub fn load_operands(&mut self, shared: &Shared<'_>, op: OpId) -> Result<bool, Diagnostic> {
        if self.deferred.is_empty() {
            return Ok(false);
        }
        for (index, operand) in shared.module.operands(op).iter().enumerate().rev() {
            let Some(&(constant, _)) = self.deferred.get(operand) else { continue };
            if index == 0 && self.look_up_rows(shared, op, constant) {
                return Ok(true);
            }
            let (_, charge) = self.deferred.remove(operand).expect("it was just found");
            self.load(shared, constant, charge)?;
        }
        Ok(false)
    }

    /// Runs `op` if it gathers a few rows of `table`. Any error is left for its kernel to find.
    fn look_up_rows(&mut self, shared: &Shared<'_>, op: OpId, table: OpId) -> bool {
        let module = shared.module;
        let (OpKind::Gather, &[data, indices]) = (module.kind(op), module.operands(op)) else {
            return false;
        };
        let ty = module.ty(module.result(op));
        // A read of a file takes as long as a copy of this many bytes.
        const READ_BYTES: usize = 1 << 14;
        let reads = module.ty(indices).element_count().saturating_mul(READ_BYTES);
        let is_cheaper = ty.byte_count().saturating_add(reads) < module.ty(data).byte_count();
        is_cheaper
            && self.frames.is_empty()
            && !shared.weights.is_kept()
            && module.attr(op, GATHER_AXIS) == 0
            && is_in_file(module, table)
            && shared.memory.check_room(ty).is_ok()
            && module
                .read_file_rows(table, &self.read(indices), ty)
                .and_then(|rows| self.deliver(shared, op, rows.into()))
                .is_ok()
    }
}

fn is_in_file(module: &Module, op: OpId) -> bool {
    matches!(module.constant(op), Some(ConstantValue::File { .. }))
}
