//! Attention, and the layers that language models put beside it.

use super::{Composer, Outcome, Scanned, Term, invalid};
use crate::ir::{Attr, ElemType, OpKind};

/// From `batch × sequence × hidden` to `batch × sequence × heads × depth`.
fn split_heads(x: Term<'_>, heads: usize) -> Outcome<Term<'_>> {
    let [batch, length, hidden] = x.dims()?;
    Ok(x.reshape(&[batch, length, heads, share(hidden, heads)?]))
}

fn share(whole: usize, heads: usize) -> Outcome<usize> {
    match whole.checked_rem(heads) {
        Some(0) => Ok(whole / heads),
        _ => invalid(format!("{whole} does not divide among {heads} heads")),
    }
}

pub(super) fn attention(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    let is_packed = node.operand(0).rank() == 3;
    let with_heads = |index, heads| match node.operand(index) {
        x if is_packed => Ok(split_heads(x, node.count(heads, None)?)?.move_axis(2, 1)),
        x => Outcome::Ok(x),
    };
    let with_past =
        |new, index| node.optional_operand(index).map_or(new, |past| node.concat(&[past, new], 2));
    let (query, new_keys) = (with_heads(0, "q_num_heads")?, with_heads(1, "kv_num_heads")?);
    let (keys, values) = (with_past(new_keys, 4), with_past(with_heads(2, "kv_num_heads")?, 5));
    let ([batch, heads, queries, depth], [_, key_heads, length, _]) = (query.dims()?, keys.dims()?);
    let ([.., value_depth], [_, _, new_length, _]) = (values.dims::<4>()?, new_keys.dims()?);
    // The queries that share a head of keys are the rows of one matrix.
    let rows = share(heads, key_heads)? * queries;

    let scale = node.float("scale")?.map_or((depth as f64).sqrt().recip(), f64::from);
    let root = scale.abs().sqrt();
    let products = (query * root.copysign(scale))
        .reshape(&[batch, key_heads, rows, depth])
        .matmul((keys * root).move_axis(3, 2))
        .reshape(&[batch, heads, queries, length]);
    let cap = node.number("softcap", 0.0)?;
    let capped = if cap > 0.0 { (products / cap).tanh() * cap } else { products };
    let bias = attention_bias(node, query.elem(), [queries, length], length - new_length)?;
    let scores = capped.plus(bias);
    let precision = node.elem("softmax_precision")?.unwrap_or(query.elem());
    let mut weights = softmax(scores.cast(precision)).cast(query.elem());
    // A query that may see no key gives zeros. A causal mask alone leaves each the first.
    let may_hide_all = [3, 6].iter().any(|&index| node.optional_input(index).is_some())
        || node.int("left_window_size")?.is_some_and(|size| size >= 0);
    if let Some(bias) = bias.filter(|_| may_hide_all) {
        let best = bias.reduce(OpKind::ReduceMax, &[bias.rank().saturating_sub(1)], true);
        weights = best.equal(f64::NEG_INFINITY).select(weights.like(0.0), weights);
    }
    let mut result = weights
        .reshape(&[batch, key_heads, rows, length])
        .matmul(values.cast(query.elem()))
        .reshape(&[batch, heads, queries, value_depth]);
    if is_packed {
        result =
            result.move_axis(1, 2).reshape(&[batch, queries, heads.saturating_mul(value_depth)]);
    }
    let mode = usize::try_from(node.int("qk_matmul_output_mode")?.unwrap_or(0)).ok();
    let Some(shown) = mode.and_then(|mode| [products, capped, scores, weights].get(mode).copied())
    else {
        return invalid("`qk_matmul_output_mode` must be from 0 to 3");
    };
    if node.has_output(3) && mode == Some(2) && bias.is_some() {
        // ONNX Runtime shows a hidden key as the lowest finite number.
        node.keep();
    }
    Ok(vec![result, keys, values, shown])
}

/// Along the last of four axes. In a narrow float, the specification rounds each step.
fn softmax(scores: Term<'_>) -> Term<'_> {
    if scores.elem().size() > 2 {
        return scores.unary(OpKind::Softmax);
    }
    let weights = (scores - scores.reduce(OpKind::ReduceMax, &[3], true)).exp();
    weights / weights.reduce(OpKind::ReduceSum, &[3], true)
}

/// What the mask, causality, the window and the padding of the cache add to the scores.
fn attention_bias<'c>(
    node: Composer<'c>,
    elem: ElemType,
    [queries, length]: [usize; 2],
    past: usize,
) -> Outcome<Option<Term<'c>>> {
    let zero = node.filled(elem, &[], 0.0);
    let mask = node.optional_operand(3).map(|mask| {
        let (shape, is_boolean) = (mask.shape(), mask.elem() == ElemType::I1);
        let mask = if is_boolean { mask.select(zero, f64::NEG_INFINITY) } else { mask.cast(elem) };
        let missing = shape.last().map_or(0, |&given| length.saturating_sub(given));
        mask.pad(shape.len().saturating_sub(1), [0, missing as i64], f64::NEG_INFINITY)
    });
    let filled = node.optional_operand(6).map(|lengths| lengths.along(0, 4));
    let offset = filled
        .map_or_else(|| node.filled(ElemType::I64, &[], past as f64), |it| it - queries as f64);
    let (key, position) = (node.iota(length), node.iota(queries).unsqueeze(1) + offset);
    let window =
        |name| node.int(name).map(|size| size.filter(|&size| size >= 0).map(|size| size as f64));
    let ahead = if node.flag("is_causal")? { Some(0.0) } else { window("right_window_size")? };
    let tests = [
        ahead.map(|ahead| key.less(position + (ahead + 1.0))),
        window("left_window_size")?.map(|behind| key.greater(position - (behind + 1.0))),
        filled.map(|filled| key.less(filled)),
    ];
    let is_visible = tests.into_iter().flatten().reduce(|all, test| all & test);
    Ok(is_visible.map(|it| it.select(mask.unwrap_or(zero), f64::NEG_INFINITY)).or(mask))
}

pub(super) fn rotary_embedding(node: Composer<'_>) -> Outcome<Term<'_>> {
    let input = node.operand(0);
    let (x, head_axis) = match input.widened() {
        x if x.rank() == 3 => (split_heads(x, node.count("num_heads", None)?)?, 2),
        x => (x, 1),
    };
    let [batch, second, third, depth] = x.dims()?;
    let width = match node.int("rotary_embedding_dim")? {
        None | Some(0) => depth,
        Some(_) => node.count("rotary_embedding_dim", None)?,
    };
    // The two elements that rotate together get an axis of their own.
    let pair_axis = if node.flag("interleaved")? { 4 } else { 3 };
    let mut shape = vec![batch, second, third, width / 2];
    shape.insert(pair_axis, 2);
    let pairs = x.slice(3, 0..width).reshape(&shape);
    let [real, imaginary] = [0, 1].map(|index| pairs.slice(pair_axis, index..index + 1));
    let [cos, sin] = [1, 2].map(|index| {
        let cache = node.operand(index);
        let rows = node.optional_operand(3).map_or(cache, |positions| cache.gather(0, positions));
        rows.widened().unsqueeze(head_axis).unsqueeze(pair_axis)
    });
    let rotated = [real * cos - imaginary * sin, real * sin + imaginary * cos];
    let rotated = node.concat(&rotated, pair_axis).reshape(&[batch, second, third, width]);
    let whole =
        if width < depth { node.concat(&[rotated, x.slice(3, width..depth)], 3) } else { rotated };
    Ok(whole.reshape(&input.shape()).cast(input.elem()))
}

/// The state is `batch × key heads × group × key depth × value depth`, where a group is the heads of
/// values that share one of keys. Each sequence is shaped so that its entries broadcast to that.
pub(super) fn linear_attention(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    let [query, key, value] = node.operands().map(|x| x.cast(ElemType::F32));
    let (heads, key_heads) = (node.count("q_num_heads", None)?, node.count("kv_num_heads", None)?);
    let value_heads = match node.int("v_num_heads")? {
        None | Some(0) => key_heads,
        Some(_) => node.count("v_num_heads", None)?,
    };
    let [batch, length, _, depth] = split_heads(query, heads)?.dims()?;
    let [.., value_depth] = split_heads(value, value_heads)?.dims::<4>()?;
    let (query_group, group) = (share(heads, key_heads)?, share(value_heads, key_heads)?);
    let shaped = |x, [group, rows, columns]: [usize; 3]| {
        Term::reshape(x, &[batch, length, key_heads, group, rows, columns])
    };
    let (query, key) = (shaped(query, [1, query_group, depth]), shaped(key, [1, 1, depth]));
    let value = shaped(value, [group, 1, value_depth]);

    let rule = node.word("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let gate = |index, word| rule.contains(word).then(|| node.operand(index).cast(ElemType::F32));
    let decay = gate(4, "gated").map(|decay| match decay.shape().last() {
        Some(&size) if size == value_heads => shaped(decay.exp(), [group, 1, 1]),
        _ => shaped(decay.exp(), [group, depth, 1]),
    });
    let rate = gate(5, "delta")
        .map(|rate| shaped(rate.expand(&[batch, length, value_heads]), [group, 1, 1]));
    let (past, grouped) = (node.optional_operand(3), [batch, key_heads, group, depth, value_depth]);
    let initial = match past {
        Some(past) => past.cast(ElemType::F32).reshape(&grouped),
        None => node.filled(ElemType::F32, &grouped, 0.0),
    };
    let Scanned { carried, rows } = node.scan(length, &[initial], |step, state| {
        let (key, value) = (key.gather(1, step), value.gather(1, step));
        let state = decay.map_or(state[0], |decay| state[0] * decay.gather(1, step));
        let update = rate.map_or(value, |rate| rate.gather(1, step) * (value - key.matmul(state)));
        let state = state + key.move_axis(4, 3) * update;
        let output = query.gather(1, step).matmul(state);
        let rows = [output].into_iter().chain(node.has_output(2).then_some(state)).collect();
        Scanned { carried: vec![state], rows }
    })?;

    let scale = Some(node.number("scale", 0.0)?).filter(|&scale| scale != 0.0);
    let output = rows[0].move_axis(0, 1).scaled(scale.unwrap_or((depth as f64).sqrt().recip()));
    let hidden = heads.max(value_heads).saturating_mul(value_depth);
    let state_elem = past.unwrap_or(node.operand(0)).elem();
    let mut results = vec![
        output.reshape(&[batch, length, hidden]).cast(node.operand(0).elem()),
        carried[0].reshape(&[batch, value_heads, depth, value_depth]).cast(state_elem),
    ];
    results.extend(rows.get(1).map(|states| {
        let shape = [batch, length, value_heads, depth, value_depth];
        states.move_axis(0, 1).reshape(&shape).cast(state_elem)
    }));
    Ok(results)
}

pub(super) fn causal_conv(node: Composer<'_>) -> Outcome<Vec<Term<'_>>> {
    let ([x, weights], dilation) = (node.operands(), node.count("dilation", Some(1))?);
    let ([batch, channels, length], [.., window]) = (x.dims()?, weights.dims::<3>()?);
    let kept = window.saturating_sub(1).saturating_mul(dilation);
    let past = match node.optional_operand(3) {
        Some(past) => past.reshape(&[batch, channels, kept]),
        None => node.filled(x.elem(), &[batch, channels, kept], 0.0),
    };
    let samples = node.concat(&[past, x], 2);
    let state = samples.slice(2, length..length.saturating_add(kept));
    if length == 0 {
        return Ok(vec![x, state]);
    }
    let operands = [samples, weights].into_iter().chain(node.optional_operand(2));
    let attrs = [("groups", Attr::Int(channels as i64)), ("dilations", Attr::sizes(&[dilation]))];
    let sums = node.op(OpKind::Conv, &operands.map(Term::widened).collect::<Vec<_>>(), attrs);
    let is_linear = node.word("activation", &["none", "silu", "swish"])? == "none";
    let result = if is_linear { sums } else { sums * sums.sigmoid() };
    Ok(vec![result.cast(x.elem()), state])
}
