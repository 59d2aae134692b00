//! ONNX models in and out. `docs/onnx.md` describes the mapping.
//!
//! Neither direction opens a file. Weights stay where they are: import refers to them by offset,
//! and export streams them through the module's [`WeightFiles`](crate::ir::WeightFiles).

mod export;
mod import;
mod names;
mod opaque;
mod proto;
mod tensors;
#[cfg(test)]
mod tests;

pub(crate) use export::export;
pub(crate) use import::{ImportOptions, import, is_large};

use crate::ir::OpKind;

/// The newest version of the standard operator set whose rules are known here.
const NEWEST_OPSET: i64 = 29;

/// PopART's names for `ipu` and `stage`.
const IPU_ATTRIBUTE: &str = "__ipu_number";
const STAGE_ATTRIBUTE: &str = "__pipeline_stage";

/// The ops with no attributes that are one node of the same meaning.
const SAME_OPS: &[(OpKind, &str)] = &[
    (OpKind::Identity, "Identity"),
    (OpKind::Neg, "Neg"),
    (OpKind::Abs, "Abs"),
    (OpKind::Exp, "Exp"),
    (OpKind::Log, "Log"),
    (OpKind::Sqrt, "Sqrt"),
    (OpKind::Sin, "Sin"),
    (OpKind::Cos, "Cos"),
    (OpKind::Tanh, "Tanh"),
    (OpKind::Erf, "Erf"),
    (OpKind::Relu, "Relu"),
    (OpKind::Sigmoid, "Sigmoid"),
    (OpKind::Not, "Not"),
    (OpKind::Add, "Add"),
    (OpKind::Sub, "Sub"),
    (OpKind::Mul, "Mul"),
    (OpKind::Div, "Div"),
    (OpKind::Pow, "Pow"),
    (OpKind::Max, "Max"),
    (OpKind::Min, "Min"),
    (OpKind::Equal, "Equal"),
    (OpKind::Less, "Less"),
    (OpKind::Greater, "Greater"),
    (OpKind::And, "And"),
    (OpKind::Or, "Or"),
    (OpKind::Select, "Where"),
    (OpKind::Matmul, "MatMul"),
    (OpKind::GlobalMaxPool, "GlobalMaxPool"),
    (OpKind::GlobalAveragePool, "GlobalAveragePool"),
];

/// The standard operator set has two names, of which this gives the empty one.
fn canonical_domain(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}
