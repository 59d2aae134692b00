//! Runs the ops that read or write a part of a tensor, in time that depends on the part alone.

use std::rc::Rc;

use smallvec::SmallVec;

use super::machine::{Replica, Shared};
use super::storage::Runs;
use crate::dialect::Inputs;
use crate::dialect::indexing::AXIS;
use crate::ir::{OpId, Storage, Tensor, Type};
use crate::tensor::allocation;

impl Replica {
    /// Runs an op whose result is some of the elements of its first operand.
    pub fn select_part(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let module = shared.module;
        let (ty, operands) = (module.ty(module.result(op)), module.operands(op));
        shared.memory.check_room(ty)?;
        let indices: SmallVec<[_; 1]> = operands[1..].iter().map(|&each| self.read(each)).collect();
        let select = |data: &Tensor, ty: &Type| {
            let operands: SmallVec<[_; 2]> =
                [data].into_iter().chain(indices.iter().map(Rc::as_ref)).collect();
            let inputs = Inputs { operands: &operands, attrs: module.attrs(op) };
            let results = module.kind(op).def().run_kernel(&inputs, &[ty]);
            Ok(results.map_err(|error| error.message)?.remove(0))
        };
        let part = self.values[&operands[0]].read_part(ty, select)?;
        self.deliver(shared, op, part.into())
    }

    /// Runs a `dynamic_update`.
    pub fn update_part(&mut self, shared: &Shared<'_>, op: OpId) -> Result<(), String> {
        let module = shared.module;
        let Some(runs) = self.updated_runs(shared, op) else { return self.plain_op(shared, op) };
        let (whole, part) = (module.operands(op)[0], self.read(module.operands(op)[2]));
        if module.storage(op) == Storage::InPlace(0) {
            return self.overwrite(shared, op, whole, |target| target.write_part(&runs, &part));
        }
        let mut contents = self.read(whole);
        // If nothing else needs the old contents, they are updated without a copy.
        if shared.lifetimes.ends_on_entering(whole, op) && module.storage(op) == Storage::Fresh {
            self.values.remove(&whole);
        }
        shared.memory.check_room(contents.ty())?;
        runs.fill(Rc::make_mut(&mut contents), &part);
        self.deliver(shared, op, contents)
    }

    /// `None` if the part is empty or out of range, which is left to the op's kernel.
    fn updated_runs(&self, shared: &Shared<'_>, op: OpId) -> Option<Runs> {
        let module = shared.module;
        let &[whole, start, part] = module.operands(op) else { return None };
        let (whole, part) = (module.ty(whole), module.ty(part));
        let axis = module.attr(op, AXIS);
        let ((outer, size, inner), count) = (whole.around_axis(axis), part.shape()[axis]);
        let start = usize::try_from(self.read(start).get::<i128>(0)).ok()?;
        (part.element_count() > 0 && start <= size - count).then(|| Runs {
            length: count * inner,
            starts: allocation::collect((0..outer).map(|block| (block * size + start) * inner)),
        })
    }
}
