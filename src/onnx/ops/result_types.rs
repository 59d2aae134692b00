//! The result types of standard ops that stay opaque, wherever the specification fixes them.
//!
//! Exporters seldom record types, and a record may be stale. Here every operand's type is static.
//! A rule gives no types where it takes the file to tell.

use super::builder::Builder;
use super::entry::{Entry, op};
use super::node::Node;
use super::refusal::{Outcome, invalid, required};
use super::windows::{Sliding, list_or};
use crate::dialect::pool_slides;
use crate::ir::{Attr, ElemType, Type};
use crate::onnx::tensors::{shape_of, signed};
use crate::tensor::Shape;

pub(super) static TABLE: &[Entry] = &[
    op("Bernoulli").typed(|build, node| retyped(build, node, "dtype")),
    op("RandomNormalLike").typed(|build, node| retyped(build, node, "dtype")),
    op("RandomUniformLike").typed(|build, node| retyped(build, node, "dtype")),
    op("RandomNormal").typed(|_, node| of_attributes(node, "dtype")),
    op("RandomUniform").typed(|_, node| of_attributes(node, "dtype")),
    op("Multinomial").typed(multinomial),
    op("BitCast").typed(|build, node| retyped(build, node, "to")),
    op("DequantizePacked").typed(|_, node| of_attributes(node, "output_dtype")),
    op("Det").typed(determinant),
    op("DeformConv").typed(deformable_conv),
    op("MaxUnpool").typed(unpool),
    op("RoiAlign").typed(roi_align),
    op("MaxRoiPool").typed(roi_pool),
    op("MelWeightMatrix").typed(mel_weights),
    op("TfIdfVectorizer").typed(ngram_counts),
];

type Types = Outcome<Vec<Type>>;

fn one(elem: ElemType, shape: &[usize]) -> Types {
    Ok(vec![Type::new(elem, shape)?])
}

/// The type of an input, which must have `rank` axes or more.
fn input(build: &Builder<'_, '_>, node: &Node<'_>, index: usize, rank: usize) -> Outcome<Type> {
    match build.ty(node.input(index)?) {
        ty if ty.rank() < rank => invalid(format!("{ty} must have rank {rank} or more")),
        ty => Ok(ty),
    }
}

/// The shape of the first input, with the element type that an attribute may name.
fn retyped(build: &Builder<'_, '_>, node: &Node<'_>, attribute: &str) -> Types {
    let x = input(build, node, 0, 0)?;
    one(node.elem(attribute)?.unwrap_or(x.elem()), x.shape())
}

fn of_attributes(node: &Node<'_>, elem: &str) -> Types {
    let shape = shape_of(&required("shape", node.ints("shape")?)?)?;
    one(node.elem(elem)?.unwrap_or(ElemType::F32), &shape)
}

pub(super) fn dropout(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let x = input(build, node, 0, 0)?;
    Ok(vec![x.clone(), Type::new(ElemType::I1, x.shape())?])
}

/// The result, and then the running and the saved statistics.
pub(super) fn batch_norm(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    [0, 3, 4, 3, 4].into_iter().map(|index| input(build, node, index, 0)).collect()
}

fn multinomial(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let shape = [input(build, node, 0, 2)?.shape()[0], node.count("sample_size", Some(1))?];
    one(node.elem("dtype")?.unwrap_or(ElemType::I32), &shape)
}

fn determinant(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let x = input(build, node, 0, 2)?;
    one(x.elem(), &x.shape()[..x.rank() - 2])
}

fn deformable_conv(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let (x, w) = (input(build, node, 0, 3)?, input(build, node, 1, 3)?);
    let window = signed(&w.shape()[2..]);
    let attrs = Sliding::of(node, &x, &window)?.attrs.into_iter();
    let attrs = attrs.chain([("window", Attr::ints(window))]).collect();
    let slides = pool_slides(&attrs, &x).map_err(|error| error.message)?;
    let sizes = [x.shape()[0], w.shape()[0]].into_iter().chain(slides.iter().map(|it| it.count));
    one(x.elem(), &sizes.collect::<Shape>())
}

fn unpool(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let x = input(build, node, 0, 3)?;
    if let Some(shape) = node.list(build, "output_shape", (0, 2))? {
        return one(x.elem(), &shape_of(&shape)?);
    }
    let (mut shape, axes) = (signed(x.shape()), x.rank() - 2);
    let (window, strides) =
        (list_or(node, "kernel_shape", axes, 1)?, list_or(node, "strides", axes, 1)?);
    let pads = list_or(node, "pads", 2 * axes, 0)?;
    for (axis, size) in shape[2..].iter_mut().enumerate() {
        let reach = (*size - 1).saturating_mul(strides[axis]).saturating_add(window[axis]);
        *size = reach.saturating_sub(pads[axis]).saturating_sub(pads[axes + axis]);
    }
    one(x.elem(), &shape_of(&shape)?)
}

/// An image of these spatial sizes for each region.
fn regions(build: &Builder<'_, '_>, node: &Node<'_>, sizes: &[usize]) -> Types {
    let (x, regions) = (input(build, node, 0, 4)?, input(build, node, 1, 2)?);
    one(x.elem(), &[&[regions.shape()[0], x.shape()[1]], sizes].concat())
}

fn roi_align(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let sizes = [node.count("output_height", Some(1))?, node.count("output_width", Some(1))?];
    regions(build, node, &sizes)
}

fn roi_pool(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    regions(build, node, &shape_of(&required("pooled_shape", node.ints("pooled_shape")?)?)?)
}

fn mel_weights(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let size = |name, index| required(name, node.known_size(build, name, index)?);
    let shape = [size("dft_length", 1)? / 2 + 1, size("num_mel_bins", 0)?];
    one(node.elem("output_datatype")?.unwrap_or(ElemType::F32), &shape)
}

fn ngram_counts(build: &Builder<'_, '_>, node: &Node<'_>) -> Types {
    let mut shape = signed(input(build, node, 0, 1)?.shape());
    let last = required("ngram_indexes", node.ints("ngram_indexes")?)?.into_iter().max();
    shape.pop();
    shape.push(last.map_or(0, |last| last.saturating_add(1)));
    one(ElemType::F32, &shape_of(&shape)?)
}
