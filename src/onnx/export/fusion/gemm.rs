//! `alpha * matmul(a, b) + beta * c` on matrices, either of which may be transposed.

use super::matcher::{Fused, Input, Matcher};
use crate::dialect::rearranging::PERM;
use crate::ir::{OpKind, ValueId};
use crate::onnx::proto::Attribute;

const BROADCASTS_SINCE: i64 = 7;
const BIAS_OPTIONAL_SINCE: i64 = 11;

pub(super) fn gemm(found: &mut Matcher<'_>) -> Option<Fused> {
    let result = found.result();
    if found.opset() < BROADCASTS_SINCE || found.ty(result).rank() != 2 {
        return None;
    }
    let with_bias = found.binary(result, OpKind::Add, |found, term, bias| {
        Some((product(found, term)?, Some(scaled(found, bias))))
    });
    let ((factors, alpha), bias) = match with_bias {
        None if found.opset() >= BIAS_OPTIONAL_SINCE => (product(found, result)?, None),
        with_bias => with_bias?,
    };
    let (mut inputs, mut attributes) = (Vec::new(), Vec::new());
    for (factor, flag) in factors.into_iter().zip(["transA", "transB"]) {
        let source = transposed(found, factor);
        attributes.extend(source.map(|_| Attribute::int(flag, 1)));
        inputs.push(source.unwrap_or(factor));
    }
    inputs.extend(bias.map(|(bias, _)| bias));
    for (name, factor) in [("alpha", alpha), ("beta", bias.and_then(|(_, beta)| beta))] {
        attributes.extend(factor.map(|factor| Attribute::float(name, factor)));
    }
    found.node("Gemm", inputs.into_iter().map(Input::Value), attributes)
}

/// The two matrices and `alpha`.
fn product(found: &mut Matcher<'_>, value: ValueId) -> Option<([ValueId; 2], Option<f32>)> {
    let (product, alpha) = scaled(found, value);
    found.binary(product, OpKind::Matmul, |found, a, b| {
        let is_matrix = |x| found.ty(x).rank() == 2 && found.ty(x).element_count() > 0;
        let is_whole = found.ty(product) == found.ty(found.result());
        (is_matrix(a) && is_matrix(b) && is_whole).then_some(([a, b], alpha))
    })
}

/// A runtime skips a term whose factor is 0, where we would keep its NaNs.
fn scaled(found: &mut Matcher<'_>, value: ValueId) -> (ValueId, Option<f32>) {
    let scaling = found.attempt(|found| {
        found.with_number(value, OpKind::Mul).filter(|(_, factor)| factor.is_normal())
    });
    scaling.map_or((value, None), |(x, factor)| (x, Some(factor as f32)))
}

fn transposed(found: &mut Matcher<'_>, value: ValueId) -> Option<ValueId> {
    found.attempt(|found| {
        let (module, op) = (found.module(), found.take(value, OpKind::Transpose)?);
        (module.attr(op, PERM)[..] == [1, 0]).then(|| module.operands(op)[0])
    })
}
