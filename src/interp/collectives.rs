//! Where replicas meet.

use std::rc::Rc;

use super::control::Frame;
use super::machine::{Replica, Shared, evaluate};
use crate::base::Diagnostic;
use crate::dialect::group_size;
use crate::ir::{Attr, Attrs, OpId, OpKind, Tensor};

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
    let ty = module.ty(module.result(op));
    shared.memory.check_room(ty)?;
    let inputs: Vec<Rc<Tensor>> =
        group.iter().map(|replica| replica.read(module.operands(op)[0])).collect();
    let combined = if kind == OpKind::AllGather {
        let parts: Vec<&Tensor> = inputs.iter().map(Rc::as_ref).collect();
        evaluate(OpKind::Concat, &Attrs::new().with("axis", Attr::Int(0)), &parts, ty)?.into()
    } else {
        let add = |sum: Rc<Tensor>, next: &Rc<Tensor>| {
            evaluate(OpKind::Add, &Attrs::new(), &[&sum, next], sum.ty()).map(Rc::new)
        };
        inputs[1..].iter().try_fold(inputs[0].clone(), add)?
    };
    for (position, replica) in group.iter_mut().enumerate() {
        let mut share = combined.clone();
        if kind == OpKind::ReduceScatter {
            let mut rows = Tensor::zeros(ty.clone());
            rows.copy_run(0, &combined, position * ty.element_count(), ty.element_count());
            share = rows.into();
        }
        replica.deliver(shared, op, share)?;
        replica.finish(shared, op);
    }
    Ok(())
}
