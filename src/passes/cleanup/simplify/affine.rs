//! Folds `x * factor + shift`, with an entry of each for each channel, into the layer that makes `x`.
//!
//! The layer's constants are changed where they stand, so nothing else may see them, nor any value
//! between the layer and the op. That op becomes an `identity`, which another pattern removes.

use super::channels::{Affine, PerChannel};
use super::constants::{Constants, constant_behind, redefine_as};
use super::layers::Layer;
use crate::analysis::During;
use crate::dialect::normalizing::EPSILON;
use crate::dialect::unary::FACTOR;
use crate::ir::{Attrs, Dense, Module, OpId, OpKind, Point, Storage, Tensor, ValueId};
use crate::passes::Relation;
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::{NewOp, Rewriter};
use crate::tensor::Number;

const DECLINED: &str = "not folded into the layer before it";

pub(super) fn fold(
    constants: &mut Constants,
    sweep: &mut Sweep<'_, '_, '_>,
    op: OpId,
) -> Option<Rewritten> {
    let x = varying_operand(sweep.module, op)?;
    let layer = Layer::making(sweep.module, x)?;
    // For a product, this op would only turn into the `add` that it is.
    let only_shifts = matches!(sweep.module.kind(op), OpKind::Add | OpKind::Sub);
    if only_shifts && layer.needs_add_for_bias(sweep.module) || !layer.fits(sweep.module, op, x) {
        return None;
    }
    let mut changed = layer.ops().map(|each| sweep.module.result(each));
    if let Err(write) =
        changed.try_for_each(|value| sweep.replacer.check(sweep.module, value, During::Always))
    {
        sweep.remark_on_write(write, op, DECLINED);
        return None;
    }
    let (weights, bias) = folded_parameters(constants, sweep.module, &layer, op, x)
        .map_err(|why| sweep.remark(|module| module.remark(op, format!("{DECLINED}: {why}"))))
        .ok()?;

    let module = &mut *sweep.module;
    let mut unused = module.operands(op).to_vec();
    if let Some(weights) = weights {
        redefine_as(module, layer.weights, weights);
    }
    let mut rest = NewOp::new(OpKind::Identity, &[x]);
    if let Some(bias) = bias {
        unused.extend(layer.bias(module));
        if let Some(bias) = set_bias(constants, module, &layer, bias) {
            rest = NewOp::new(OpKind::Add, &[x, bias]);
        }
    }
    module.redefine(op, rest.attrs(module.attrs(op).filtered(Attrs::is_users)));
    sweep.erase_if_unused(&unused);
    sweep.context.declare(Relation::Rounds);
    sweep.context.count("ops folded into layers", 1);
    Some(Rewritten(vec![op]))
}

/// The one operand that is no constant, if `op` is an affine function of it.
fn varying_operand(module: &Module, op: OpId) -> Option<ValueId> {
    let is_constant = |&value: &ValueId| constant_behind(module, value).is_some();
    let x = match (module.kind(op), module.operands(op)) {
        (OpKind::Add | OpKind::Mul, [first, x]) if is_constant(first) => *x,
        (
            OpKind::Add
            | OpKind::Sub
            | OpKind::Mul
            | OpKind::Div
            | OpKind::Scale
            | OpKind::BatchNorm,
            [x, rest @ ..],
        ) if rest.iter().all(is_constant) => *x,
        _ => return None,
    };
    let keeps_type = module.ty(x) == module.ty(module.result(op)) && module.ty(x).elem().is_float();
    (keeps_type && !matches!(module.storage(op), Storage::InPlace(_))).then_some(x)
}

fn affine_of(
    constants: &mut Constants,
    module: &Module,
    op: OpId,
    x: ValueId,
) -> Result<Affine, String> {
    let others = module.operands(op).iter().filter(|&&value| value != x);
    let parameters: Vec<PerChannel> = others
        .filter_map(|&value| constant_behind(module, value))
        .map(|constant| Ok(PerChannel::of(&constants.read(module, constant)?)))
        .collect::<Result<_, String>>()?;
    Ok(match (module.kind(op), &parameters[..]) {
        (OpKind::Add, [term]) => Affine::shifting(term.clone()),
        (OpKind::Sub, [term]) => Affine::shifting(term.map(|term| -term)),
        (OpKind::Mul, [factor]) => Affine::scaling(factor.clone()),
        (OpKind::Div, [divisor]) => Affine::scaling(divisor.map(f64::recip)),
        (OpKind::BatchNorm, [scale, bias, mean, variance]) => {
            let epsilon = module.attr(op, EPSILON);
            let factor = scale.zip(variance, |scale, variance| scale / (variance + epsilon).sqrt());
            let shift = bias.zip(&mean.zip(&factor, |a, b| a * b), |a, b| a - b);
            Affine { factor: Some(factor), shift: Some(shift) }
        }
        _ => {
            let factor = f64::decode(module.ty(x).elem(), module.attr(op, FACTOR));
            Affine::scaling(PerChannel::uniform(factor))
        }
    })
}

/// The layer's new weights and bias, where they change.
fn folded_parameters(
    constants: &mut Constants,
    module: &Rewriter<'_>,
    layer: &Layer,
    op: OpId,
    x: ValueId,
) -> Result<(Option<Tensor>, Option<Tensor>), String> {
    let placement = module.effective_placement(op);
    let is_apart = |each| {
        module.region_of(each) != module.region_of(op)
            || module.effective_placement(each) != placement
    };
    if layer.ops().any(is_apart) {
        return Err("they are placed differently".to_owned());
    }
    if let Some(shared) =
        layer.ops().map(|it| module.result(it)).find(|&it| !module.has_one_use(it))
    {
        return Err(format!("`%{}` has another use", module.name(shared)));
    }
    let Affine { factor, shift } = affine_of(constants, module, op, x)?;
    let mut bias = match layer.bias(module).and_then(|bias| constant_behind(module, bias)) {
        Some(constant) => Some(PerChannel::of(&constants.read(module, constant)?)),
        None => None,
    };
    let mut weights = None;
    if let Some(factor) = factor {
        if !constants.is_exclusive(module, module.operands(layer.product)[1]) {
            return Err("its weights have another use, so the model would grow".to_owned());
        }
        let old = constants.read(module, layer.weights)?;
        let (run, channels) = layer.runs_of_weights(module);
        weights = Some(factor.scale(old, run, channels)?);
        bias = bias.map(|bias| bias.zip(&factor, |a, b| a * b));
    }
    let bias = match (bias, shift) {
        (Some(bias), Some(shift)) => Some(bias.zip(&shift, |a, b| a + b)),
        (bias, shift) => bias.or(shift),
    };
    let bias = bias.map(|bias| bias.to_tensor(layer.bias_type(module)));
    Ok((weights, bias.transpose()?))
}

/// Gives the bias back if the layer has no place for one.
fn set_bias(
    constants: &Constants,
    module: &mut Rewriter<'_>,
    layer: &Layer,
    bias: Tensor,
) -> Option<ValueId> {
    let reusable = layer
        .bias(module)
        .filter(|&old| constants.is_exclusive(module, old) && module.ty(old) == bias.ty());
    if let Some(constant) = reusable.and_then(|old| constant_behind(module, old)) {
        redefine_as(module, constant, bias);
        return None;
    }
    let name = format!("{}.bias", module.name(module.result(layer.product)));
    let constant = NewOp::constant(Dense::new(bias)).like(layer.product).named(name);
    let bias = module.insert_value(Point::Before(layer.product), constant);
    if layer.needs_add_for_bias(module) {
        return Some(bias);
    }
    match layer.bias_slot {
        Some((user, index)) => module.set_operand(user, index, bias),
        None => {
            let operands = [module.operands(layer.product), &[bias]].concat();
            module.set_operands(layer.product, &operands);
        }
    }
    None
}
