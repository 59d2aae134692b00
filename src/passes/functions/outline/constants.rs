//! Moves into a body the constants that only its calls use, and on which they all agree.
//!
//! A constant that anything else uses stays an argument, so this never adds an op.

use super::keys::is_free_constant;
use crate::base::Table;
use crate::ir::{Attrs, FuncId, Module, OpId, OpKind, Placement, Point, ValueId};
use crate::rewrite::{Rewriter, ValueMap};

/// `functions` must list callees first.
pub(super) fn move_into_bodies(module: &mut Rewriter<'_>, functions: &[FuncId]) {
    let mut calls = Table::<FuncId, Vec<OpId>>::default();
    let mut callee_of = Table::<OpId, Option<FuncId>>::default();
    for op in module.op_ids().filter(|&op| module.kind(op) == OpKind::Call && !module.is_erased(op))
    {
        callee_of[op] = module.callee(op);
        callee_of[op].into_iter().for_each(|callee| calls[callee].push(op));
    }
    for &function in functions.iter().rev() {
        let is_own_call = |op: OpId| callee_of[op] == Some(function);
        let count = module.arguments(module.body(function)).len();
        let constants: Vec<Option<Vec<OpId>>> = (0..count)
            .map(|index| private_constants(module, &calls[function], index, is_own_call))
            .collect();
        if constants.iter().any(Option::is_some) {
            move_in(module, function, &calls[function], &constants);
        }
    }
}

/// The constants that `calls` pass as one argument, if they are all alike and serve nothing else.
fn private_constants(
    module: &Rewriter<'_>,
    calls: &[OpId],
    index: usize,
    is_own_call: impl Fn(OpId) -> bool,
) -> Option<Vec<OpId>> {
    let constant_of = |&call: &OpId| {
        let constant = module.producer(module.operands(call)[index])?;
        let stage = module.placement(constant).stage;
        let shares_stage = stage.is_none() || stage == module.effective_placement(call).stage;
        (is_free_constant(module, constant) && shares_stage).then_some(constant)
    };
    let mut constants: Vec<OpId> = calls.iter().map(constant_of).collect::<Option<_>>()?;
    constants.sort_unstable();
    constants.dedup();
    let is_private = |&constant: &OpId| {
        are_alike(module, constant, constants[0])
            && module
                .uses(module.result(constant))
                .all(|each| each.index == index && is_own_call(each.op))
    };
    constants.iter().all(is_private).then_some(constants)
}

fn are_alike(module: &Module, a: OpId, b: OpId) -> bool {
    let contents = |op| module.attrs(op).filtered(|name| !Attrs::is_onnx_metadata(name));
    (module.attrs_id(a) == module.attrs_id(b) || contents(a) == contents(b))
        && module.placement(a).ipu == module.placement(b).ipu
}

fn move_in(
    module: &mut Rewriter<'_>,
    function: FuncId,
    calls: &[OpId],
    constants: &[Option<Vec<OpId>>],
) {
    let body = module.body(function);
    let arguments = module.arguments(body).to_vec();
    let kept = |values: &[ValueId]| -> Vec<ValueId> {
        let pairs = values.iter().zip(constants);
        pairs.filter_map(|(&value, constants)| constants.is_none().then_some(value)).collect()
    };
    for &call in calls {
        module.set_operands(call, &kept(module.operands(call)));
    }
    for (&argument, constants) in arguments.iter().zip(constants).rev() {
        let Some(constants) = constants else { continue };
        let copy = module.clone_op(constants[0], Point::Start(body), &mut ValueMap::default());
        module.set_placement(copy, Placement { stage: None, ..module.placement(copy) });
        module.replace_uses(argument, module.result(copy));
        constants.iter().for_each(|&constant| module.erase(constant));
    }
    module.keep_arguments(function, &kept(&arguments));
}
