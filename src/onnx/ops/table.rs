//! One entry for each op, for both directions.
//!
//! A node with no entry stays opaque, and an op of ours with no entry is an error to export.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::entry::{Entry, op, ours};
use super::schema::Schema;
use super::schema::Widening::{BytesOrFloats, Ordered, Wrapping};
use super::{
    elementwise, normalization, padding, rearranging, reductions, result_types, shapes, slicing,
    windows,
};
use crate::ir::OpKind;

static TABLE: &[Entry] = &[
    // Elementwise, with one operand
    op("Identity").same(OpKind::Identity).exports(OpKind::Identity, |_, op| Ok(op.x().clone())),
    op("Neg").same(OpKind::Neg).integers_since(6).widens(Wrapping),
    op("Abs").same(OpKind::Abs).integers_since(6),
    op("Exp").same(OpKind::Exp),
    op("Log").same(OpKind::Log),
    op("Sqrt").same(OpKind::Sqrt),
    op("Sin").same(OpKind::Sin).since(7),
    op("Cos").same(OpKind::Cos).since(7),
    op("Tanh").same(OpKind::Tanh),
    op("Erf").same(OpKind::Erf).since(9).imports(elementwise::import_erf),
    op("Relu").same(OpKind::Relu).exports(OpKind::Relu, elementwise::export_relu),
    op("Sigmoid").same(OpKind::Sigmoid),
    op("Not").same(OpKind::Not),
    op("Reciprocal").imports(elementwise::import_reciprocal).any_size(),
    op("Clip").imports(elementwise::import_clip).any_size(),
    op("Cast")
        .imports(elementwise::import_cast)
        .exports(OpKind::Cast, elementwise::export_cast)
        .any_size()
        .since(6),
    op("CastLike").imports(elementwise::import_cast_like).any_size(),
    op("Dropout").imports_several(elementwise::import_dropout).since(7),
    ours(OpKind::Scale, elementwise::export_scale),
    // Elementwise, with broadcasting
    arithmetic("Add", OpKind::Add).widens(Wrapping),
    arithmetic("Sub", OpKind::Sub).widens(Wrapping),
    arithmetic("Mul", OpKind::Mul).widens(Wrapping),
    arithmetic("Div", OpKind::Div).widens(Ordered),
    arithmetic("Equal", OpKind::Equal).widens(Wrapping).compares().floats_since(11),
    arithmetic("Less", OpKind::Less).widens(Ordered).compares().integers_since(9),
    arithmetic("Greater", OpKind::Greater).widens(Ordered).compares().integers_since(9),
    op("Mod")
        .imports(elementwise::import_mod)
        .exports(OpKind::Mod, elementwise::export_mod)
        .typed(result_types::broadcast)
        .any_size()
        .since(10),
    op("Pow")
        .same(OpKind::Pow)
        .imports(elementwise::import_pow)
        .since(7)
        .integers_since(12)
        .widens(Wrapping),
    extremum("Max", OpKind::Max).imports(|b, node| elementwise::combine(b, node, OpKind::Max)),
    extremum("Min", OpKind::Min).imports(|b, node| elementwise::combine(b, node, OpKind::Min)),
    op("Sum").imports(|b, node| elementwise::combine(b, node, OpKind::Add)).any_size(),
    op("Mean").imports(elementwise::import_mean).any_size(),
    op("And").same(OpKind::And).since(7),
    op("Or").same(OpKind::Or).since(7),
    op("Xor").imports(elementwise::import_xor).any_size().since(7),
    op("LessOrEqual").imports(|b, node| elementwise::or_equal(b, node, OpKind::Less)).any_size(),
    op("GreaterOrEqual")
        .imports(|b, node| elementwise::or_equal(b, node, OpKind::Greater))
        .any_size(),
    op("Where").same(OpKind::Select).since(9).widens(Wrapping).fixed_input(0),
    // Products and reductions
    op("MatMul")
        .same(OpKind::Matmul)
        .exports(OpKind::Matmul, reductions::export_matmul)
        .integers_since(9)
        .widens(Wrapping),
    op("Gemm").imports(reductions::import_gemm).since(7),
    op("Softmax")
        .imports(reductions::import_softmax)
        .exports(OpKind::Softmax, reductions::export_softmax),
    reduction("ReduceSum", OpKind::ReduceSum)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceSum))
        .widens(Wrapping),
    reduction("ReduceMean", OpKind::ReduceMean)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceMean))
        .widens(Ordered),
    reduction("ReduceMax", OpKind::ReduceMax)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceMax))
        .widens(Ordered),
    // Windows and normalisation
    op("Conv").imports(windows::import_conv).exports(OpKind::Conv, windows::export_conv).any_size(),
    op("MaxPool")
        .imports(|b, node| windows::import_pool(b, node, OpKind::MaxPool))
        .exports(OpKind::MaxPool, windows::export_pool)
        .typed(windows::pool_types)
        .integers_since(12)
        .widens(BytesOrFloats),
    op("AveragePool")
        .imports(|b, node| windows::import_pool(b, node, OpKind::AveragePool))
        .exports(OpKind::AveragePool, windows::export_pool)
        .typed(windows::pool_types),
    op("GlobalMaxPool")
        .same(OpKind::GlobalMaxPool)
        .exports(OpKind::GlobalMaxPool, |out, op| windows::global(out, op, OpKind::ReduceMax)),
    op("GlobalAveragePool")
        .same(OpKind::GlobalAveragePool)
        .exports(OpKind::GlobalAveragePool, |out, op| windows::global(out, op, OpKind::ReduceMean)),
    op("BatchNormalization")
        .imports(normalization::import_batch_norm)
        .exports(OpKind::BatchNorm, normalization::export_batch_norm)
        .any_size()
        .since(7),
    op("LayerNormalization")
        .imports_several(normalization::import_layer_norm)
        .exports(OpKind::LayerNorm, normalization::export_layer_norm),
    // Moving elements
    op("Reshape")
        .imports(rearranging::import_reshape)
        .exports(OpKind::Reshape, |out, op| Ok(out.reshape(op.x(), op.result.shape())))
        .any_size()
        .since(5),
    op("Flatten").imports(rearranging::import_flatten),
    op("Squeeze").imports(rearranging::import_squeeze),
    op("Unsqueeze").imports(rearranging::import_unsqueeze),
    op("Transpose")
        .imports(rearranging::import_transpose)
        .exports(OpKind::Transpose, rearranging::export_transpose),
    op("Expand")
        .imports(rearranging::import_expand)
        .exports(OpKind::Expand, rearranging::export_expand)
        .since(8)
        .fixed_input(1),
    op("Concat")
        .imports(rearranging::import_concat)
        .exports(OpKind::Concat, rearranging::export_concat)
        .any_size()
        .since(4),
    op("Gather")
        .imports(rearranging::import_gather)
        .exports(OpKind::Gather, rearranging::export_gather)
        .any_size(),
    op("Split").imports_several(rearranging::import_split).since(2),
    op("Slice").imports(slicing::import_slice).exports(OpKind::Slice, slicing::export_slice),
    ours(OpKind::Reverse, slicing::export_reverse),
    ours(OpKind::DynamicSlice, slicing::export_dynamic_slice),
    ours(OpKind::DynamicUpdate, slicing::export_dynamic_update),
    op("Pad")
        .imports(padding::import_pad)
        .exports(OpKind::Pad, padding::export_pad)
        .since(2)
        .integers_since(11)
        .widens(Wrapping)
        .fixed_input(1),
    // Folded into constants, where the operands allow
    op("Shape").imports(shapes::import_shape),
    op("Size").imports(shapes::import_size),
    op("Range").imports(shapes::import_range).since(11),
    op("ConstantOfShape").imports(shapes::import_constant_of_shape),
    op("Floor").imports(|b, node| shapes::round(b, node, f64::floor)).typed(result_types::same),
    op("Ceil").imports(|b, node| shapes::round(b, node, f64::ceil)).typed(result_types::same),
    op("ReduceProd").imports(shapes::import_product).typed(reductions::result_type),
    op("ReduceMin").imports(shapes::import_minimum).typed(reductions::result_type),
    // Opaque, with inferred types
    op("Acos").typed(result_types::same),
    op("Acosh").typed(result_types::same),
    op("Asin").typed(result_types::same),
    op("Asinh").typed(result_types::same),
    op("Atan").typed(result_types::same),
    op("Atanh").typed(result_types::same),
    op("BitwiseNot").typed(result_types::same),
    op("Celu").typed(result_types::same),
    op("Cosh").typed(result_types::same),
    op("CumSum").typed(result_types::same),
    op("Elu").typed(result_types::same),
    op("Gelu").typed(result_types::same),
    op("GroupNormalization").typed(result_types::same),
    op("HardSigmoid").typed(result_types::same),
    op("HardSwish").typed(result_types::same),
    op("Hardmax").typed(result_types::same),
    op("InstanceNormalization").typed(result_types::same),
    op("LRN").typed(result_types::same),
    op("LeakyRelu").typed(result_types::same),
    op("LogSoftmax").typed(result_types::same),
    op("LpNormalization").typed(result_types::same),
    op("Mish").typed(result_types::same),
    op("PRelu").typed(result_types::same),
    op("Round").typed(result_types::same),
    op("ScatterElements").typed(result_types::same),
    op("ScatterND").typed(result_types::same),
    op("Selu").typed(result_types::same),
    op("Shrink").typed(result_types::same),
    op("Sign").typed(result_types::same),
    op("Sinh").typed(result_types::same),
    op("Softplus").typed(result_types::same),
    op("Softsign").typed(result_types::same),
    op("Swish").typed(result_types::same),
    op("Tan").typed(result_types::same),
    op("ThresholdedRelu").typed(result_types::same),
    op("Trilu").typed(result_types::same),
    op("IsInf").typed(result_types::boolean),
    op("IsNaN").typed(result_types::boolean),
    op("BitShift").typed(result_types::broadcast),
    op("BitwiseAnd").typed(result_types::broadcast),
    op("BitwiseOr").typed(result_types::broadcast),
    op("BitwiseXor").typed(result_types::broadcast),
    op("ReduceL1").typed(reductions::result_type),
    op("ReduceL2").typed(reductions::result_type),
    op("ReduceLogSum").typed(reductions::result_type),
    op("ReduceLogSumExp").typed(reductions::result_type),
    op("ReduceSumSquare").typed(reductions::result_type),
    op("ArgMax").typed(reductions::index_type),
    op("ArgMin").typed(reductions::index_type),
    op("TopK").typed(result_types::top_k),
    op("GatherElements").typed(result_types::gather_elements),
    op("Tile").typed(result_types::tile),
    op("Resize").typed(result_types::resize),
    op("Upsample").typed(result_types::resize),
    op("Einsum").typed(result_types::einsum),
];

const fn arithmetic(op_type: &'static str, kind: OpKind) -> Entry {
    op(op_type).same(kind).since(7).all_integers_since(14)
}

const fn extremum(op_type: &'static str, kind: OpKind) -> Entry {
    let entry = op(op_type).exports(kind, elementwise::export_extremum);
    entry.any_size().integers_since(12).widens(Ordered)
}

const fn reduction(op_type: &'static str, kind: OpKind) -> Entry {
    let entry = op(op_type).exports(kind, reductions::export);
    entry.any_size().fixed_input(1)
}

/// The entry for a node of the standard domain.
pub(crate) fn entry_named(op_type: &str) -> Option<&'static Entry> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Entry>> = LazyLock::new(|| {
        let named = TABLE.iter().filter(|entry| !entry.op_type.is_empty());
        named.map(|entry| (entry.op_type, entry)).collect()
    });
    BY_NAME.get(op_type).copied()
}

/// The entry that exports an op of ours.
pub(crate) fn entry_for(kind: OpKind) -> Option<&'static Entry> {
    static BY_KIND: LazyLock<FxHashMap<OpKind, &Entry>> =
        LazyLock::new(|| TABLE.iter().filter_map(|entry| Some((entry.export?.0, entry))).collect());
    BY_KIND.get(&kind).copied()
}

/// The schema of a node that an export rule writes.
pub(crate) fn schema_of(op_type: &str) -> Schema {
    match op_type {
        "Constant" => Schema::PLAIN,
        _ => entry_named(op_type).expect("export rules write only ops of the table").schema,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_op_has_two_entries() {
        for entry in TABLE {
            let by_name = entry_named(entry.op_type);
            let by_kind = entry.export.and_then(|(kind, _)| entry_for(kind));
            let mut found = by_name.into_iter().chain(by_kind);
            assert!(found.all(|other| std::ptr::eq(other, entry)), "{}", entry.op_type);
        }
    }
}
