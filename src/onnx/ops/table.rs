//! One entry for each op, for both directions.
//!
//! A node with no entry stays opaque, and an op of ours with no entry is an error to export.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::entry::{Entry, op, ours};
use super::schema::Schema;
use super::schema::Widening::{BytesOrFloats, Ordered, Wrapping};
use super::{
    composite, convolutions, elementwise, fused, gathering, normalization, ordering, padding,
    quantizing, rearranging, reductions, resizing, result_types, sampling, shapes, slicing,
    windows,
};
use crate::ir::ElemType::{I1, I64};
use crate::ir::OpKind;

static TABLE: &[Entry] = &[
    // Elementwise, with one operand
    op("Identity").same(OpKind::Identity).exports(OpKind::Identity, |_, op| Ok(op.x().clone())),
    op("Neg").same(OpKind::Neg).integers_since(6).widens(Wrapping),
    op("Abs").same(OpKind::Abs).integers_since(6),
    op("Exp").same(OpKind::Exp),
    op("Log").same(OpKind::Log),
    op("Expm1").same(OpKind::Expm1).since(29),
    op("Log1p").same(OpKind::Log1p).since(29),
    op("Sqrt").same(OpKind::Sqrt),
    op("Sin").same(OpKind::Sin).since(7),
    op("Cos").same(OpKind::Cos).since(7),
    op("Tan").same(OpKind::Tan).since(7),
    op("Asin").same(OpKind::Asin).since(7),
    op("Acos").same(OpKind::Acos).since(7),
    op("Atan").same(OpKind::Atan).since(7),
    op("Sinh").same(OpKind::Sinh).since(9),
    op("Cosh").same(OpKind::Cosh).since(9),
    op("Tanh").same(OpKind::Tanh),
    op("Asinh").same(OpKind::Asinh).since(9),
    op("Acosh").same(OpKind::Acosh).since(9),
    op("Atanh").same(OpKind::Atanh).since(9),
    op("Floor").same(OpKind::Floor),
    op("Ceil").same(OpKind::Ceil),
    op("Round").same(OpKind::Round).since(11),
    op("Erf").same(OpKind::Erf).since(9).imports(elementwise::import_erf),
    op("Relu").same(OpKind::Relu).exports(OpKind::Relu, elementwise::export_relu),
    op("Sigmoid").same(OpKind::Sigmoid),
    logical("Not", OpKind::Not),
    op("BitwiseNot").composes(|node| Ok(!node.operand(0))).since(18),
    op("Reciprocal").imports(elementwise::import_reciprocal).any_size(),
    op("Clip").imports(elementwise::import_clip).any_size(),
    op("Cast")
        .imports(elementwise::import_cast)
        .exports(OpKind::Cast, elementwise::export_cast)
        .any_size()
        .since(6),
    op("CastLike").imports(elementwise::import_cast_like).any_size(),
    op("Dropout")
        .imports_several(elementwise::import_dropout)
        .typed(result_types::dropout)
        .since(7),
    ours(OpKind::Scale, elementwise::export_scale),
    // Elementwise, with broadcasting
    arithmetic("Add", OpKind::Add).widens(Wrapping),
    arithmetic("Sub", OpKind::Sub).widens(Wrapping),
    arithmetic("Mul", OpKind::Mul).widens(Wrapping),
    arithmetic("Div", OpKind::Div).widens(Ordered),
    arithmetic("Equal", OpKind::Equal).widens(Wrapping).gives(I1).floats_since(11),
    arithmetic("Less", OpKind::Less).widens(Ordered).gives(I1).integers_since(9),
    arithmetic("Greater", OpKind::Greater).widens(Ordered).gives(I1).integers_since(9),
    op("Mod")
        .composes(elementwise::import_mod)
        .exports(OpKind::Mod, elementwise::export_mod)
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
    logical("And", OpKind::And).since(7),
    logical("Or", OpKind::Or).since(7),
    op("BitwiseAnd").composes(|node| Ok(node.operand(0) & node.operand(1))).since(18),
    op("BitwiseOr").composes(|node| Ok(node.operand(0) | node.operand(1))).since(18),
    op("BitShift").composes(elementwise::import_shift).since(11),
    ours(OpKind::ShiftLeft, elementwise::export_shift),
    ours(OpKind::ShiftRight, elementwise::export_shift),
    op("Xor").called().imports(elementwise::import_xor).any_size().since(7),
    op("LessOrEqual")
        .called()
        .imports(|b, node| elementwise::or_equal(b, node, OpKind::Less))
        .any_size(),
    op("GreaterOrEqual")
        .called()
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
        .composes(|node| reductions::import_softmax(node, OpKind::Softmax))
        .exports(OpKind::Softmax, reductions::export_softmax),
    op("LogSoftmax")
        .composes(|node| reductions::import_softmax(node, OpKind::LogSoftmax))
        .exports(OpKind::LogSoftmax, reductions::export_softmax),
    reduction("ReduceSum", OpKind::ReduceSum)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceSum))
        .widens(Wrapping),
    reduction("ReduceMean", OpKind::ReduceMean)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceMean))
        .widens(Ordered),
    reduction("ReduceMax", OpKind::ReduceMax)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceMax))
        .widens(Ordered),
    reduction("ReduceMin", OpKind::ReduceMin)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceMin))
        .widens(Ordered),
    reduction("ReduceProd", OpKind::ReduceProd)
        .imports(|b, node| reductions::import(b, node, OpKind::ReduceProd))
        .widens(Wrapping),
    cumulative("CumSum", OpKind::Cumsum)
        .composes(|node| reductions::import_cumulative(node, OpKind::Cumsum))
        .since(11),
    cumulative("CumProd", OpKind::Cumprod)
        .composes(|node| reductions::import_cumulative(node, OpKind::Cumprod))
        .since(26),
    index("ArgMax", OpKind::Argmax).composes(|node| ordering::import_index(node, OpKind::Argmax)),
    index("ArgMin", OpKind::Argmin).composes(|node| ordering::import_index(node, OpKind::Argmin)),
    op("TopK")
        .composes_several(ordering::import_top_k)
        .exports_several(OpKind::TopK, ordering::export_top_k)
        .integers_since(11)
        .widens(Ordered),
    // Windows and normalisation
    op("Conv")
        .imports(convolutions::import_conv)
        .exports(OpKind::Conv, convolutions::export_conv)
        .any_size(),
    op("ConvTranspose")
        .composes(convolutions::import_transposed)
        .exports(OpKind::ConvTranspose, convolutions::export_conv),
    op("Resize")
        .composes(resizing::import_resize)
        .exports(OpKind::Resize, resizing::export_resize)
        .typed(resizing::result_type)
        .since(10),
    op("Upsample").composes(resizing::import_resize).typed(resizing::result_type),
    op("GridSample")
        .composes(sampling::import_grid_sample)
        .exports(OpKind::GridSample, sampling::export_grid_sample)
        .since(16),
    op("AffineGrid").composes(sampling::import_affine_grid),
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
        .typed(result_types::batch_norm)
        .any_size()
        .since(7),
    op("LayerNormalization")
        .imports_several(normalization::import_layer_norm)
        .exports(OpKind::LayerNorm, normalization::export_layer_norm),
    ours(OpKind::RmsNorm, fused::export_rms_norm),
    ours(OpKind::Gelu, fused::export_gelu),
    // Quantisation
    op("QuantizeLinear")
        .composes(quantizing::import_quantize)
        .exports(OpKind::Quantize, quantizing::export_conversion)
        .since(10),
    op("DequantizeLinear")
        .composes(quantizing::import_dequantize)
        .exports(OpKind::Dequantize, quantizing::export_conversion)
        .since(10),
    op("DynamicQuantizeLinear")
        .composes_several(|node| node.op_results(OpKind::DynamicQuantize, &[node.operand(0)], []))
        .exports_several(OpKind::DynamicQuantize, quantizing::export_dynamic)
        .since(11),
    op("MatMulInteger")
        .composes(quantizing::import_matmul)
        .exports(OpKind::IntegerMatmul, quantizing::export_matmul)
        .since(10),
    op("ConvInteger")
        .composes(quantizing::import_conv)
        .exports(OpKind::IntegerConv, quantizing::export_conv)
        .since(10),
    op("QLinearMatMul").composes(quantizing::import_quantized_matmul),
    op("QLinearConv")
        .composes(quantizing::import_quantized_conv)
        .exports(OpKind::QuantizedConv, quantizing::export_quantized_conv)
        .since(10),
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
    indexed("GatherElements", OpKind::GatherElements).composes(gathering::import_gather_elements),
    indexed("GatherND", OpKind::GatherNd).composes(gathering::import_gather_nd),
    indexed("ScatterElements", OpKind::ScatterElements)
        .composes(|node| gathering::import_scatter(node, OpKind::ScatterElements)),
    indexed("ScatterND", OpKind::ScatterNd)
        .composes(|node| gathering::import_scatter(node, OpKind::ScatterNd)),
    op("Scatter").composes(|node| gathering::import_scatter(node, OpKind::ScatterElements)),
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
    op("NonZero").composes(shapes::import_non_zero),
];

const fn arithmetic(op_type: &'static str, kind: OpKind) -> Entry {
    op(op_type).same(kind).since(7).all_integers_since(14)
}

const fn logical(op_type: &'static str, kind: OpKind) -> Entry {
    op(op_type).same(kind).exports(kind, elementwise::export_logical)
}

const fn extremum(op_type: &'static str, kind: OpKind) -> Entry {
    let entry = op(op_type).exports(kind, elementwise::export_extremum);
    entry.any_size().integers_since(12).widens(Ordered)
}

const fn reduction(op_type: &'static str, kind: OpKind) -> Entry {
    let entry = op(op_type).exports(kind, reductions::export);
    entry.any_size().fixed_input(1)
}

const fn cumulative(op_type: &'static str, kind: OpKind) -> Entry {
    op(op_type).exports(kind, reductions::export_cumulative).widens(Wrapping).fixed_input(1)
}

const fn index(op_type: &'static str, kind: OpKind) -> Entry {
    op(op_type).exports(kind, ordering::export_index).widens(Ordered).gives(I64)
}

const fn indexed(op_type: &'static str, kind: OpKind) -> Entry {
    op(op_type).exports(kind, gathering::export).since(11)
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    TABLE.iter().chain(composite::TABLE).chain(result_types::TABLE)
}

/// The entry for a node of the standard domain.
pub(crate) fn entry_named(op_type: &str) -> Option<&'static Entry> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Entry>> = LazyLock::new(|| {
        let named = entries().filter(|entry| !entry.op_type.is_empty());
        named.map(|entry| (entry.op_type, entry)).collect()
    });
    BY_NAME.get(op_type).copied()
}

/// The entry that exports an op of ours.
pub(super) fn entry_for(kind: OpKind) -> Option<&'static Entry> {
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
        for entry in entries() {
            let by_name = entry_named(entry.op_type);
            let by_kind = entry.export.and_then(|(kind, _)| entry_for(kind));
            let mut found = by_name.into_iter().chain(by_kind);
            assert!(found.all(|other| std::ptr::eq(other, entry)), "{}", entry.op_type);
        }
    }
}
