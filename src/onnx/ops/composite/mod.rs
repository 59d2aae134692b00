//! The ops of ONNX that become several of ours. Most are `called`, so that export can write them back.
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
    op("Celu").composes(activations::activation).called(),
    op("Elu").composes(activations::activation).called(),
    op("Gelu").composes(activations::gelu),
    op("HardSigmoid").composes(activations::activation),
    op("HardSwish").composes(activations::activation),
    op("LeakyRelu").composes(activations::activation),
    op("Mish").composes(activations::activation).called(),
    op("Selu").composes(activations::activation).called(),
    op("Shrink").composes(activations::activation).called(),
    op("Softplus").composes(activations::activation).called(),
    op("Softsign").composes(activations::activation).called(),
    op("Swish").composes(activations::activation).called(),
    op("ThresholdedRelu").composes(activations::activation).called(),
    op("GeGLU").composes(|node| activations::gated(node, "Gelu")).called(),
    op("SwiGLU").composes(|node| activations::gated(node, "Swish")).called(),
    op("PRelu").composes(activations::parametric_relu).called(),
    op("Sign").composes(activations::sign).called(),
    op("IsInf").composes(activations::is_infinite).called(),
    op("IsNaN").composes(|node| Ok(!node.operand(0).equal(node.operand(0)))).called(),
    op("BitwiseXor").composes(activations::exclusive_or).called(),
    // Reductions and normalisation
    op("ReduceL1").composes(reductions::reduction).called(),
    op("ReduceL2").composes(reductions::reduction).called(),
    op("ReduceLogSum").composes(reductions::reduction).called(),
    op("ReduceLogSumExp").composes(reductions::reduction).called(),
    op("ReduceSumSquare").composes(reductions::reduction).called(),
    op("LogCumSumExp").composes(reductions::log_cumsum_exp).called(),
    op("Hardmax").composes(reductions::hardmax).called(),
    op("LpPool").composes(reductions::lp_pool).typed(windows::pool_types).called(),
    op("GlobalLpPool").composes(reductions::global_lp_pool).called(),
    op("InstanceNormalization").composes(normalization::instance).called(),
    op("GroupNormalization").composes(normalization::group).called(),
    op("RMSNormalization").composes(normalization::root_mean_square),
    op("LpNormalization").composes(normalization::unit_norm).called(),
    op("MeanVarianceNormalization").composes(normalization::mean_variance).called(),
    op("LRN").composes(normalization::local_response).called(),
    op("NegativeLogLikelihoodLoss").composes(losses::negative_log_likelihood).called(),
    op("SoftmaxCrossEntropyLoss").composes_several(losses::softmax_cross_entropy).called(),
    // Products
    op("Einsum").composes(einsum::einsum).called(),
    op("GroupedMatMul").composes(einsum::grouped_matmul),
    op("Attention").composes_several(attention::attention).called(),
    op("RotaryEmbedding").composes(attention::rotary_embedding).called(),
    op("LinearAttention").composes_several(attention::linear_attention).called(),
    op("CausalConvWithState").composes_several(attention::causal_conv).called(),
    op("RNN").composes_several(recurrent::rnn).called(),
    op("GRU").composes_several(recurrent::gru).called(),
    op("LSTM").composes_several(recurrent::lstm).called(),
    // Moving and choosing elements
    op("Tile").composes(layout::tile).called(),
    op("DepthToSpace").composes(layout::depth_to_space).called(),
    op("SpaceToDepth").composes(layout::space_to_depth).called(),
    op("CenterCropPad").composes(layout::center_crop_pad).called(),
    op("Col2Im").composes(layout::columns_to_image),
    op("Trilu").composes(selection::triangle).called(),
    op("EyeLike").composes(selection::eye),
    op("OneHot").composes(selection::one_hot).called(),
    op("Compress").composes(selection::compress).called(),
    op("ReverseSequence").composes(selection::reverse_sequence).called(),
    op("TensorScatter").composes(selection::tensor_scatter).called(),
    op("Pack").composes(packing::pack).called(),
    op("Unpack").composes(packing::unpack).called(),
    // Signals
    op("DFT").composes(signal::dft).typed(signal::inverse_dft_type),
    op("STFT").composes(signal::stft),
    op("HannWindow").composes(|node| signal::cosine_window(node, &[0.5, 0.5])),
    op("BlackmanWindow").composes(|node| signal::cosine_window(node, &[0.42, 0.5, 0.08])),
    op("HammingWindow").composes(signal::hamming_window),
];
