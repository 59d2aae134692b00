//! Fourier transforms, and their windows. A signal's last axis holds a real part, and perhaps an
//! imaginary one.
//!
//! A transform is a product with the whole Fourier matrix, in `f64`. A runtime's FFT is faster, so
//! the node is kept.

use std::f64::consts::TAU;

use super::{Composer, Outcome, Term, invalid, no_equivalent, required};
use crate::ir::{ElemType, Type};
use crate::onnx::ops::{Builder, Node, resolve_axis};

/// The first `outputs` entries of the transform of `length` points, along the axis before the last.
/// Points past the end of `signal` are zero. `sign` is that of the exponent.
fn transform<'c>(
    node: Composer<'c>,
    signal: Term<'c>,
    [length, outputs]: [usize; 2],
    sign: f64,
) -> Outcome<Term<'c>> {
    node.keep();
    let shape = signal.shape();
    let (&[ref batch @ .., points, parts @ (1 | 2)], 1..) = (&*shape, length) else {
        return invalid("it needs a length of 1 or more, and a last axis of size 1 or 2");
    };
    let turns = (node.iota(points).unsqueeze(1) * node.iota(outputs)) % length as f64;
    let [cos, sin] = [0, 1].map(|part| {
        let root = |turn| unit_root(turn, length)[part] * if part == 0 { 1.0 } else { sign };
        node.table(ElemType::F64, length, root).gather(0, turns).unsqueeze(2)
    });
    // For the real and then the imaginary part of a point, what it adds to both parts of an output.
    let rows = [[cos, sin], [-sin, cos]].map(|pair| node.concat(&pair, 2).unsqueeze(1));
    let matrix =
        node.concat(&rows[..parts], 1).reshape(&[points * parts, outputs.saturating_mul(2)]);
    let signals = signal.cast(ElemType::F64).reshape(&[batch.iter().product(), points * parts]);
    Ok(signals.matmul(matrix).reshape(&[batch, &[outputs, 2]].concat()))
}

/// The cosine and the sine of `turn / length` of a circle, exact at each quarter.
fn unit_root(turn: usize, length: usize) -> [f64; 2] {
    let (sin, cos) = libm::sincos(TAU * turn as f64 / length as f64);
    if (4 * turn).is_multiple_of(length) { [cos.round(), sin.round()] } else { [cos, sin] }
}

/// The axis that a `DFT` transforms.
fn dft_axis(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<usize> {
    let listed = match node.opset {
        ..20 => vec![node.int("axis")?.unwrap_or(1)],
        _ => node.list(build, "axis", (20, 2))?.unwrap_or(vec![-2]),
    };
    let (rank, &[axis]) = (build.rank(node.input(0)?), &*listed) else {
        return invalid("`axis` must be one integer");
    };
    match resolve_axis(axis, rank)? {
        last if last + 1 == rank => invalid("its last axis holds the parts of each number"),
        axis => Ok(axis),
    }
}

/// Of the one kind that stays opaque, which gives complex numbers.
pub(super) fn inverse_dft_type(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let (x, axis) = (build.ty(node.input(0)?), dft_axis(build, node)?);
    let mut shape = x.shape().to_vec();
    shape[axis] = node.known_size(build, "dft_length", 1)?.unwrap_or(shape[axis]);
    shape[x.rank() - 1] = 2;
    Ok(vec![Type::new(x.elem(), &shape)?])
}

pub(super) fn dft(node: Composer<'_>) -> Outcome<Term<'_>> {
    let (x, shape) = (node.operand(0), node.operand(0).shape());
    let axis = node.with(|build| dft_axis(build, &node))?;
    let (is_inverse, is_one_sided) = (node.flag("inverse")?, node.flag("onesided")?);
    if is_inverse && !is_one_sided {
        return no_equivalent("ONNX's tests of a complex inverse expect the rounding of one FFT");
    }
    let whole = if is_inverse { 2 * shape[axis].saturating_sub(1) } else { shape[axis] };
    let length = node.size_at("dft_length", 1)?.unwrap_or(whole);
    let (half, last) = (length / 2 + 1, shape.len() - 2);
    let points = shape[axis].min(if is_inverse { half } else { length });
    let mut signal = x.slice(axis, 0..points).move_axis(axis, last).cast(ElemType::F64);
    if is_inverse {
        // Each point also stands for its conjugate, unless it is its own.
        let copies = |at: usize| if at == 0 || 2 * at == length { 1.0 } else { 2.0 };
        signal = signal * node.table(ElemType::F64, points, copies).unsqueeze(1);
    }
    let result = match is_inverse {
        true => {
            transform(node, signal, [length, length], 1.0)?.slice(last + 1, 0..1) / length as f64
        }
        false => transform(node, signal, [length, if is_one_sided { half } else { length }], -1.0)?,
    };
    Ok(result.move_axis(last, axis).cast(x.elem()))
}

pub(super) fn stft(node: Composer<'_>) -> Outcome<Term<'_>> {
    // PyTorch leaves out the last axis of a real signal.
    let x = Some(node.operand(0)).filter(|x| x.rank() != 2).unwrap_or(node.operand(0).unsqueeze(2));
    let ([_, samples, _], window) = (x.dims()?, node.optional_operand(2));
    let step = required("frame_step", node.size_at("frame_step", 1)?)?;
    let length = window.map(|window| window.ty().element_count());
    let length = node.size_at("frame_length", 3)?.or(length).unwrap_or(samples);
    let Some(last_frame) = samples.checked_sub(length).and_then(|rest| rest.checked_div(step))
    else {
        return invalid(format!("{samples} samples hold no frame of {length}, or the step is 0"));
    };
    let places = (node.iota(last_frame + 1) * step as f64).unsqueeze(1) + node.iota(length);
    let frames = x.gather(1, places).cast(ElemType::F64);
    let frames = window.map_or(frames, |it| frames * it.cast(ElemType::F64).reshape(&[length, 1]));
    let bins = if node.int("onesided")? == Some(0) { length } else { length / 2 + 1 };
    Ok(transform(node, frames, [length, bins], -1.0)?.cast(x.elem()))
}

/// A sum of cosines of rising frequencies, whose signs alternate.
pub(super) fn cosine_window<'c>(node: Composer<'c>, coefficients: &[f64]) -> Outcome<Term<'c>> {
    let length = required("size", node.size_at("size", 0)?)?;
    let period = length as f64 - f64::from(node.int("periodic")? == Some(0));
    let entry = |at: usize| {
        let terms = coefficients.iter().zip(0..).map(|(coefficient, frequency)| {
            let cos = libm::cos(TAU * f64::from(frequency) * at as f64 / period);
            if frequency % 2 == 0 { coefficient * cos } else { -coefficient * cos }
        });
        terms.sum::<f64>()
    };
    Ok(node.table(node.elem("output_datatype")?.unwrap_or(ElemType::F32), length, entry))
}

pub(super) fn hamming_window(node: Composer<'_>) -> Outcome<Term<'_>> {
    match node.opset {
        ..29 => cosine_window(node, &[25.0 / 46.0, 21.0 / 46.0]),
        _ => cosine_window(node, &[node.number("alpha", 0.54)?, node.number("beta", 0.46)?]),
    }
}
