//! The layers of a neural network: products, reductions, convolution, pooling and normalisation.

use super::builder::Builder;
use super::elementwise::scale;
use super::node::{Node, Outcome, invalid, no_equivalent, required};
use super::rearranging::as_matrix;
use crate::dialect::pool_slides;
use crate::ir::{Attr, Dense, ElemType, OpKind, Tensor, Type, ValueId};
use crate::onnx::tensors::{elem_type, shortest_f64, signed};
use crate::tensor::window::Slide;

type AttrList = Vec<(&'static str, Attr)>;

pub(super) fn gemm(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let mut factors = [node.input(0)?, node.input(1)?];
    for (factor, flag) in factors.iter_mut().zip(["transA", "transB"]) {
        let rank = build.rank(*factor);
        if node.flag(flag)? && rank >= 2 {
            let mut perm: Vec<usize> = (0..rank).collect();
            perm.swap(rank - 2, rank - 1);
            *factor =
                build.op_with(OpKind::Transpose, &[*factor], [("perm", Attr::sizes(&perm))])?;
        }
    }
    let product = build.op(OpKind::Matmul, &factors)?;
    let product = scale(build, product, node.float("alpha")?.unwrap_or(1.0))?;
    let beta = node.float("beta")?.unwrap_or(1.0);
    let Some(bias) = node.optional_input(2).filter(|_| beta != 0.0) else { return Ok(product) };
    let bias = scale(build, bias, beta)?;
    build.op(OpKind::Add, &[product, bias])
}

/// Before opset 13, all the axes from `axis` on count as one.
pub(super) fn softmax(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, flattens) = (node.input(0)?, node.opset < 13);
    let ty = build.ty(x);
    let axis = node.axis(ty.rank(), if flattens { 1 } else { -1 })?;
    if !flattens || ty.around_axis(axis).2 == 1 {
        return build.op_with(OpKind::Softmax, &[x], [("axis", Attr::Int(axis as i64))]);
    }
    let matrix = as_matrix(build, x, axis)?;
    let rows = build.op(OpKind::Softmax, &[matrix])?;
    build.reshape(rows, ty.shape())
}

/// `axes` is an input from the opset `since` on.
pub(super) fn reduce(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    kind: OpKind,
    since: i64,
) -> Outcome<ValueId> {
    let axes = node.list(build, "axes", (since, 1))?.unwrap_or_default();
    let reduces_all = axes.is_empty() && !node.flag("noop_with_empty_axes")?;
    let axes = (!reduces_all).then(|| ("axes", Attr::ints(axes)));
    let keepdims = (node.int("keepdims")? != Some(0)).then_some(("keepdims", Attr::Flag));
    build.op_with(kind, &[node.input(0)?], axes.into_iter().chain(keepdims))
}

pub(super) fn dropout(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<ValueId>> {
    let is_zero = |index| node.optional_input(index).map(|x| build.known_number(x) == Some(0.0));
    if is_zero(2) == Some(false) && is_zero(1) != Some(true) {
        return no_equivalent("it may be in training mode");
    }
    let (x, ty) = (node.input(0)?, build.ty(node.input(0)?));
    let one = Tensor::scalar(if node.opset < 10 { ty.elem() } else { ElemType::I1 }, 1);
    let mask = Dense::splat(Type::new(one.elem(), ty.shape())?, one.bits(0));
    Ok(vec![build.op(OpKind::Identity, &[x])?, build.dense(mask)?])
}

pub(super) fn conv(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    let (x, w) = (node.input(0)?, node.input(1)?);
    let window = signed(build.ty(w).shape().get(2..).unwrap_or_default());
    if node.ints("kernel_shape")?.is_some_and(|written| written != window) {
        return invalid(format!("`kernel_shape` is not that of the weights, {window:?}"));
    }
    let mut attrs = sliding(node, &build.ty(x), &window)?;
    attrs.extend(node.int("group")?.filter(|&count| count != 1).map(|n| ("groups", Attr::Int(n))));
    let operands: Vec<ValueId> = [x, w].into_iter().chain(node.optional_input(2)).collect();
    build.op_with(OpKind::Conv, &operands, attrs)
}

pub(super) fn pool(build: &mut Builder<'_, '_>, node: &Node<'_>, kind: OpKind) -> Outcome<ValueId> {
    if node.has_outputs_after_first() {
        return no_equivalent("it also gives indices");
    }
    let (x, ty) = (node.input(0)?, build.ty(node.input(0)?));
    let mut attrs = pool_attrs(node, &ty)?;
    if node.flag("count_include_pad")? {
        // ONNX's own tests count the overhang, and ONNX Runtime does not.
        if slides(&attrs, &ty)?.iter().any(Slide::overhangs) {
            return no_equivalent(
                "runtimes disagree on what `ceil_mode` with `count_include_pad` means",
            );
        }
        attrs.push(("count_padding", Attr::Flag));
    }
    build.op_with(kind, &[x], attrs)
}

/// The type that a pooling node makes of `x`.
pub(super) fn pooled_type(node: &Node<'_>, x: &Type) -> Outcome<Type> {
    let slides = slides(&pool_attrs(node, x)?, x)?;
    let shape = x.shape()[..2].iter().copied().chain(slides.iter().map(|slide| slide.count));
    Ok(Type::new(x.elem(), &shape.collect::<Vec<_>>())?)
}

fn pool_attrs(node: &Node<'_>, x: &Type) -> Outcome<AttrList> {
    let window = required("kernel_shape", node.ints("kernel_shape")?)?;
    let mut attrs = sliding(node, x, &window)?;
    attrs.push(("window", Attr::ints(window)));
    if !node.flag("ceil_mode")? {
        return Ok(attrs);
    }
    let mut rounded_up = attrs.clone();
    rounded_up.push(("ceil", Attr::Flag));
    if auto_pad(node)?.is_none() {
        return Ok(rounded_up);
    }
    // The specification's sizes for automatic padding ignore `ceil_mode`. ONNX Runtime's do not.
    let sizes =
        |attrs| slides(attrs, x).map(|all| all.iter().map(|slide| slide.count).collect::<Vec<_>>());
    if sizes(&rounded_up)? != sizes(&attrs)? {
        return no_equivalent("runtimes disagree on what `ceil_mode` with `auto_pad` means");
    }
    Ok(attrs)
}

fn slides(attrs: &AttrList, x: &Type) -> Outcome<Vec<Slide>> {
    if x.rank() < 3 {
        return invalid(format!("{x} has no spatial axis"));
    }
    Ok(pool_slides(&attrs.iter().cloned().collect(), x).map_err(|error| error.message)?)
}

fn auto_pad<'a>(node: &Node<'a>) -> Outcome<Option<&'a [u8]>> {
    Ok(node.string("auto_pad")?.filter(|mode| !matches!(*mode, b"" | b"NOTSET")))
}

/// The strides, the dilations and the padding, where they are not the defaults.
fn sliding(node: &Node<'_>, x: &Type, window: &[i64]) -> Outcome<AttrList> {
    let list = |name, length, default| match node.ints(name)?.filter(|list| !list.is_empty()) {
        Some(list) if list.len() != length => invalid(format!("`{name}` needs {length} entries")),
        list => Ok(list.unwrap_or_else(|| vec![default; length])),
    };
    let axes = window.len();
    let (strides, dilations) = (list("strides", axes, 1)?, list("dilations", axes, 1)?);
    let mut low = list("pads", 2 * axes, 0)?;
    let mut high = low.split_off(axes);
    let mode = auto_pad(node)?;
    for (axis, &size) in x.shape().iter().skip(2).take(axes).enumerate() {
        let (size, stride) = (size as i128, i128::from(strides[axis].max(1)));
        let span = (i128::from(window[axis]) - 1) * i128::from(dilations[axis]) + 1;
        let last_start = (size - 1).div_euclid(stride) * stride;
        let total = (last_start + span - size).clamp(0, i64::MAX.into()) as i64;
        (low[axis], high[axis]) = match mode {
            None => continue,
            Some(b"VALID") => (0, 0),
            Some(b"SAME_UPPER") => (total / 2, total - total / 2),
            Some(b"SAME_LOWER") => (total - total / 2, total / 2),
            Some(_) => return invalid("its `auto_pad` is unknown"),
        };
    }
    let lists =
        [("strides", strides, 1), ("dilations", dilations, 1), ("low", low, 0), ("high", high, 0)];
    let needed = lists.into_iter().filter(|(_, list, default)| list.iter().any(|n| n != default));
    Ok(needed.map(|(name, list, _)| (name, Attr::ints(list))).collect())
}

fn epsilon(node: &Node<'_>) -> Outcome<Option<(&'static str, Attr)>> {
    Ok(node.float("epsilon")?.map(|epsilon| ("epsilon", Attr::Float(shortest_f64(epsilon)))))
}

pub(super) fn batch_norm(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<ValueId> {
    if node.flag("training_mode")? || node.has_outputs_after_first() {
        return no_equivalent("it is in training mode");
    } else if node.int("spatial")? == Some(0) {
        return no_equivalent("it has statistics for each element, not for each channel");
    }
    let (ty, inputs) = (build.ty(node.input(0)?), node.inputs_from(0)?);
    // Since opset 14 the inputs may differ in their types.
    let common = inputs.iter().fold(ty.elem(), |common, &x| match (common, build.elem(x)) {
        (a, b) if a == b => a,
        (ElemType::F64, _) | (_, ElemType::F64) => ElemType::F64,
        _ => ElemType::F32,
    });
    let mut operands =
        inputs.iter().map(|&x| build.cast(x, common)).collect::<Outcome<Vec<_>>>()?;
    if let [batch] = *ty.shape() {
        operands[0] = build.reshape(operands[0], &[batch, 1])?;
    }
    let normalized = build.op_with(OpKind::BatchNorm, &operands, epsilon(node)?)?;
    build.convert(normalized, &ty)
}

pub(super) fn layer_norm(build: &mut Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<ValueId>> {
    let x = node.input(0)?;
    let operands: Vec<_> = [x, node.input(1)?].into_iter().chain(node.optional_input(2)).collect();
    let attrs = node.int("axis")?.map(|axis| ("axis", Attr::Int(axis))).into_iter();
    let normalized = build.op_with(OpKind::LayerNorm, &operands, attrs.chain(epsilon(node)?))?;
    if !node.has_outputs_after_first() {
        return Ok(vec![normalized]);
    }
    let elem = elem_type(node.int("stash_type")?.unwrap_or(1))?;
    let axes: Vec<usize> = (node.axis(build.rank(x), -1)?..build.rank(x)).collect();
    let over_axes = [("axes", Attr::sizes(&axes)), ("keepdims", Attr::Flag)];
    let x = build.cast(x, elem)?;
    let mean = build.op_with(OpKind::ReduceMean, &[x], over_axes.clone())?;
    let centered = build.op(OpKind::Sub, &[x, mean])?;
    let squares = build.op(OpKind::Mul, &[centered, centered])?;
    let variance = build.op_with(OpKind::ReduceMean, &[squares], over_axes)?;
    let epsilon = build.scalar(elem, f64::from(node.float("epsilon")?.unwrap_or(1e-5)))?;
    let variance = build.op(OpKind::Add, &[variance, epsilon])?;
    let quotient = [build.scalar(elem, 1)?, build.op(OpKind::Sqrt, &[variance])?];
    Ok(vec![normalized, mean, build.op(OpKind::Div, &quotient)?])
}
