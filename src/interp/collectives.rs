//! Where replicas meet.

use std::rc::Rc;

use super::frame::Frame;
use super::machine::{Replica, Shared};
use crate::base::Diagnostic;
use crate::dialect::{Kernel, group_size};
use crate::ir::{OpId, Tensor};

/// Runs the collective that every replica has stopped at. Gives `false` if they have all returned.
pub(super) fn exchange(shared: &Shared<'_>, replicas: &mut [Replica]) -> Result<bool, Diagnostic> {
    let module = shared.module;
    let Some((first, op)) = replicas.iter().find_map(|replica| Some((replica, replica.next?)))
    else {
        return Ok(false);
    };
    let is_with_first = |other: &&Replica| {
        other.next == first.next
            && other.frames.iter().map(Frame::position).eq(first.frames.iter().map(Frame::position))
    };
    if let Some(absent) = replicas.iter().find(|other| !is_with_first(other)) {
        let message = format!(
            "only some replicas reach this `{}`: replica {} does, but replica {} does not",
            module.kind(op),
            first.id,
            absent.id
        );
        return Err(module.error(op, message));
    }
    let size = group_size(module.attrs(op), replicas.len())
        .map_err(|error| module.error(op, error.message))?;
    for group in replicas.chunks_mut(size) {
        exchange_in_group(shared, op, group).map_err(|why| module.error(op, why))?;
    }
    Ok(true)
}

fn exchange_in_group(shared: &Shared<'_>, op: OpId, group: &mut [Replica]) -> Result<(), String> {
    let (module, kind) = (shared.module, shared.module.kind(op));
    let Kernel::Collective(exchange) = kind.def().kernel else {
        return Err(format!("`{kind}` has no kernel"));
    };
    let ty = module.ty(module.result(op));
    shared.memory.check_room(ty)?;
    let inputs: Vec<Rc<Tensor>> =
        group.iter().map(|replica| replica.read(module.operands(op)[0])).collect();
    let results = exchange(&inputs.iter().map(Rc::as_ref).collect::<Vec<_>>(), ty);
    for (replica, contents) in group.iter_mut().zip(results) {
        replica.deliver(shared, op, contents)?;
        replica.finish(shared, op);
    }
    Ok(())
}
