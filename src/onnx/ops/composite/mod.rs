//! The ops of ONNX that become several of ours, and are exported as those.
//!
//! Each rule follows the specification's formula, or its function body. Where that would round at
//! every step in a float narrower than `f32`, the rule computes in `f32` and rounds once.

mod activations;
mod attention;
mod einsum;
mod layout;
mod losses;
mod normalization;
mod packing;
mod recurrent;
mod reductions;
mod selection;
mod signal;

use super::composer::{Composer, Scanned, Term};
use super::entry::{Entry, op};
use super::refusal::{Outcome, invalid, no_equivalent, required};
use super::windows;

pub(super) static TABLE: &[Entry] = &[
    // Activations and other elementwise ops
    op("Celu").composes(activations::activation),
    op("Elu").composes(activations::activation),
    op("Gelu").composes(activations::activation),
    op("HardSigmoid").composes(activations::activation),
    op("HardSwish").composes(activations::activation),
    op("LeakyRelu").composes(activations::activation),
    op("Mish").composes(activations::activation),
    op("Selu").composes(activations::activation),
    op("Shrink").composes(activations::activation),
    op("Softplus").composes(activations::activation),
    op("Softsign").composes(activations::activation),
    op("Swish").composes(activations::activation),
    op("ThresholdedRelu").composes(activations::activation),
    op("GeGLU").composes(|node| activations::gated(node, "Gelu")),
    op("SwiGLU").composes(|node| activations::gated(node, "Swish")),
    op("PRelu").composes(activations::parametric_relu),
    op("Sign").composes(activations::sign),
    op("IsInf").composes(activations::is_infinite),
    op("IsNaN").composes(|node| Ok(!node.operand(0).equal(node.operand(0)))),
    op("BitwiseXor").composes(activations::exclusive_or),
    // Reductions and normalisation
    op("ReduceL1").composes(reductions::reduction),
    op("ReduceL2").composes(reductions::reduction),
    op("ReduceLogSum").composes(reductions::reduction),
    op("ReduceLogSumExp").composes(reductions::reduction),
    op("ReduceSumSquare").composes(reductions::reduction),
    op("LogCumSumExp").composes(reductions::log_cumsum_exp),
    op("Hardmax").composes(reductions::hardmax),
    op("LpPool").composes(reductions::lp_pool).typed(windows::pool_types),
    op("GlobalLpPool").composes(reductions::global_lp_pool),
    op("InstanceNormalization").composes(normalization::instance),
    op("GroupNormalization").composes(normalization::group),
    op("RMSNormalization").composes(normalization::root_mean_square),
    op("LpNormalization").composes(normalization::unit_norm),
    op("MeanVarianceNormalization").composes(normalization::mean_variance),
    op("LRN").composes(normalization::local_response),
    op("NegativeLogLikelihoodLoss").composes(losses::negative_log_likelihood),
    op("SoftmaxCrossEntropyLoss").composes_several(losses::softmax_cross_entropy),
    // Products
    op("Einsum").composes(einsum::einsum),
    op("GroupedMatMul").composes(einsum::grouped_matmul),
    op("Attention").composes_several(attention::attention),
    op("RotaryEmbedding").composes(attention::rotary_embedding),
    op("LinearAttention").composes_several(attention::linear_attention),
    op("CausalConvWithState").composes_several(attention::causal_conv),
    op("RNN").composes_several(recurrent::rnn),
    op("GRU").composes_several(recurrent::gru),
    op("LSTM").composes_several(recurrent::lstm),
    // Moving and choosing elements
    op("Tile").composes(layout::tile),
    op("DepthToSpace").composes(layout::depth_to_space),
    op("SpaceToDepth").composes(layout::space_to_depth),
    op("CenterCropPad").composes(layout::center_crop_pad),
    op("Col2Im").composes(layout::columns_to_image),
    op("Trilu").composes(selection::triangle),
    op("EyeLike").composes(selection::eye),
    op("OneHot").composes(selection::one_hot),
    op("Compress").composes(selection::compress),
    op("ReverseSequence").composes(selection::reverse_sequence),
    op("TensorScatter").composes(selection::tensor_scatter),
    op("Pack").composes(packing::pack),
    op("Unpack").composes(packing::unpack),
    // Signals
    op("DFT").composes(signal::dft).typed(signal::inverse_dft_type),
    op("STFT").composes(signal::stft),
    op("HannWindow").composes(|node| signal::cosine_window(node, &[0.5, 0.5])),
    op("BlackmanWindow").composes(|node| signal::cosine_window(node, &[0.42, 0.5, 0.08])),
    op("HammingWindow").composes(signal::hamming_window),
];
