//! `Resize`, and `Upsample` before it.

use super::builder::Builder;
use super::composer::{Composer, Term};
use super::elementwise::float_for;
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::{Node, flag_if, resolve_axes};
use super::refusal::{Outcome, invalid, no_equivalent, required};
use crate::dialect::rearranging::VALUE;
use crate::dialect::resampling::{
    ANTIALIAS, COORDINATES, CROP, CUBIC_A, EXCLUDE_OUTSIDE, MODE, ROI, ROUNDING, SCALES, size_ratio,
};
use crate::ir::{Attr, ElemType, OpKind, Tensor, Type};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::{shape_of, shortest_f64, signed};
use crate::tensor::{Number, Shape};

/// Before this opset a node has only scales and a mode, and its coordinates are `asymmetric`.
const ATTRIBUTES_SINCE: i64 = 11;

const COORDINATES_NAME: &str = "coordinate_transformation_mode";

fn is_old(node: &Node<'_>) -> bool {
    node.opset < ATTRIBUTES_SINCE || node.proto.op_type == "Upsample"
}

fn is_crop(node: &Node<'_>) -> Outcome<bool> {
    Ok(node.string(COORDINATES_NAME)? == Some(CROP.as_bytes()))
}

/// The axes that the node's lists speak of.
fn listed_axes(node: &Node<'_>, rank: usize) -> Outcome<Vec<usize>> {
    node.ints("axes")?.map_or(Ok((0..rank).collect()), |axes| resolve_axes(&axes, rank))
}

/// An input that must be known. An empty one counts as left out.
fn known_floats(
    build: &Builder<'_, '_>,
    node: &Node<'_>,
    name: &str,
    index: usize,
) -> Outcome<Option<Vec<f32>>> {
    if node.optional_input(index).is_none_or(|list| build.ty(list).element_count() == 0) {
        return Ok(None);
    }
    let list = node.known(build, name, index)?;
    Ok(list.map(|list| list.numbers().map(|entry: f64| entry as f32).collect()))
}

/// The shape of the result, and the scale of each axis.
fn geometry(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<(Shape, Vec<f32>)> {
    let x = build.ty(node.input(0)?);
    let (from, axes) = (x.shape(), listed_axes(node, x.rank())?);
    let (mut shape, mut scales) = (Shape::from_slice(from), vec![1.0; from.len()]);
    let listed_scales = match node.opset {
        ..7 => return no_equivalent("it has the form of an opset before 7"),
        7 | 8 => node.floats("scales")?,
        _ => known_floats(build, node, "scales", if is_old(node) { 1 } else { 2 })?,
    };
    let sizes = node.list(build, "sizes", (ATTRIBUTES_SINCE, 3))?.filter(|all| !all.is_empty());
    match (listed_scales, sizes) {
        (Some(_), None) if is_crop(node)? => {
            return no_equivalent("runtimes disagree on the size of a crop with `scales`");
        }
        (Some(listed), None) if listed.len() == axes.len() => {
            for (&axis, scale) in axes.iter().zip(listed) {
                (shape[axis], scales[axis]) = (scaled(from[axis], scale), scale);
                // Not all runtimes multiply in `f32`.
                if shape[axis] != (from[axis] as f64 * f64::from(scale)) as usize {
                    build.assume();
                }
            }
        }
        (None, Some(sizes)) if sizes.len() == axes.len() => {
            for (&axis, size) in axes.iter().zip(shape_of(&sizes)?) {
                (shape[axis], scales[axis]) = (size, size_ratio(from[axis], size));
            }
            let ratios = axes.iter().map(|&axis| scales[axis]);
            let policies = ["stretch", "not_larger", "not_smaller"];
            let common = match node.word("keep_aspect_ratio_policy", &policies)? {
                "not_larger" => ratios.reduce(f32::min),
                "not_smaller" => ratios.reduce(f32::max),
                _ => None,
            };
            for (&axis, scale) in axes.iter().zip(common.into_iter().cycle()) {
                (shape[axis], scales[axis]) = ((from[axis] as f32 * scale).round() as usize, scale);
            }
        }
        _ => return invalid("it needs either `scales` or `sizes`, with an entry for each axis"),
    }
    Ok((shape, scales))
}

fn scaled(size: usize, scale: f32) -> usize {
    if scale == 1.0 { size } else { (size as f32 * scale) as usize }
}

fn size_ratios(from: &[usize], to: &[usize]) -> Vec<f32> {
    from.iter().zip(to).map(|(&from, &to)| size_ratio(from, to)).collect()
}

fn float_list(entries: &[f32]) -> Attr {
    Attr::List(entries.iter().map(|&entry| Attr::Float(shortest_f64(entry))).collect())
}

pub(super) fn result_type(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    Ok(vec![Type::new(build.elem(node.input(0)?), &geometry(build, node)?.0)?])
}

pub(super) fn import_resize(node: Composer<'_>) -> Outcome<Term<'_>> {
    let x = node.operand(0);
    let (from, (shape, scales)) = (x.shape(), node.with(|build| geometry(build, &node))?);
    let mode = node.word("mode", &["nearest", "linear", "cubic"])?;
    if mode != "nearest" && !x.elem().is_float() {
        return no_equivalent("the specification does not say how interpolated integers round");
    }
    let mut attrs = vec![("shape", Attr::sizes(&shape))];
    attrs.extend((mode != "nearest").then(|| ("mode", Attr::string(mode))));
    let needs_scales = scales != size_ratios(&from, &shape);
    attrs.extend(needs_scales.then(|| ("scales", float_list(&scales))));
    if is_old(&node) {
        attrs.push(("coordinates", Attr::string("asymmetric")));
        let rounding = match [f32::lt, f32::gt].map(|test| scales.iter().any(|s| test(s, &1.0))) {
            _ if mode != "nearest" => None,
            [false, _] => Some("floor"),
            [true, false] => Some("ceil"),
            [true, true] => return no_equivalent("it rounds up on some axes and down on others"),
        };
        attrs.extend(rounding.map(|word| ("rounding", Attr::string(word))));
        return Ok(node.op(OpKind::Resize, &[x], attrs));
    }
    let word = |ours, word: &[u8]| (ours, Attr::Str(word.into()));
    attrs.extend(node.string(COORDINATES_NAME)?.map(|it| word("coordinates", it)));
    if mode == "nearest" {
        attrs.extend(node.string("nearest_mode")?.map(|it| word("rounding", it)));
    } else {
        let a = node.float("cubic_coeff_a")?.filter(|_| mode == "cubic");
        attrs.extend(a.map(|a| ("cubic_a", Attr::Float(shortest_f64(a)))));
        attrs.extend(flag_if("antialias", node.flag("antialias")?));
        attrs.extend(flag_if("exclude_outside", node.flag("exclude_outside")?));
    }
    if is_crop(&node)? {
        attrs.push(("roi", float_list(&region(node, from.len())?)));
        attrs.push(("value", float_for(x.elem(), node.number("extrapolation_value", 0.0)?)));
    }
    Ok(node.op(OpKind::Resize, &[x], attrs))
}

/// The starts and then the ends of a crop, for every axis.
fn region(node: Composer<'_>, rank: usize) -> Outcome<Vec<f32>> {
    let listed = required("roi", node.with(|build| known_floats(build, &node, "roi", 1))?)?;
    let axes = listed_axes(&node, rank)?;
    if listed.len() != 2 * axes.len() {
        return invalid("`roi` needs two entries for each axis");
    }
    let mut region = [vec![0.0; rank], vec![1.0; rank]].concat();
    for (index, &axis) in axes.iter().enumerate() {
        (region[axis], region[rank + axis]) = (listed[index], listed[axes.len() + index]);
    }
    Ok(region)
}

fn floats(out: &mut Emitter, entries: &[f32]) -> Wire {
    let ty = Type::new(ElemType::F32, &[entries.len()]).expect("the entries are in memory");
    out.literal(Tensor::from_bits(ty, entries.iter().map(|entry| entry.to_bits().into())))
}

pub(super) fn export_resize(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let (from, to) = (op.types[0].shape(), op.result.shape());
    let scales = op.get(SCALES).unwrap_or_else(|| size_ratios(from, to));
    let scales_suffice =
        from.iter().zip(&scales).map(|(&size, &scale)| scaled(size, scale)).eq(to.iter().copied());
    let (mode, coordinates) = (op.get(MODE), op.get(COORDINATES));
    let mut attributes = vec![Attribute::string("mode", mode)];
    let has_old_form = coordinates == "asymmetric"
        && (mode == "linear" || mode == "nearest" && op.get(ROUNDING) == "floor")
        && scales.iter().all(|&scale| scale >= 1.0);
    if (9..ATTRIBUTES_SINCE).contains(&out.opset) && has_old_form && scales_suffice {
        let (op_type, scales) =
            (if out.opset == 9 { "Upsample" } else { "Resize" }, floats(out, &scales));
        return Ok(out.node(op_type, &[op.x(), &scales], attributes));
    }
    out.need(if coordinates == "half_pixel_symmetric" { 19 } else { ATTRIBUTES_SINCE }, "Resize");
    attributes.push(Attribute::string(COORDINATES_NAME, coordinates));
    match mode {
        "nearest" => attributes.push(Attribute::string("nearest_mode", op.get(ROUNDING))),
        "cubic" => attributes.push(Attribute::float("cubic_coeff_a", op.get(CUBIC_A) as f32)),
        _ => {}
    }
    for (flag, since) in [(ANTIALIAS, 18), (EXCLUDE_OUTSIDE, ATTRIBUTES_SINCE)] {
        let name = flag.name();
        if op.get(flag) && mode != "nearest" {
            out.need(since, format_args!("`{name}`"));
            attributes.push(Attribute::int(name, 1));
        }
    }
    if coordinates == CROP {
        let value = f64::decode(op.x().elem, op.get(VALUE));
        attributes.push(Attribute::float("extrapolation_value", value as f32));
    }
    // Before opset 13, an input that is left out is an empty tensor.
    let absent = if out.opset < 13 { floats(out, &[]) } else { Wire::new("", ElemType::F32) };
    let roi = op.get(ROI).map_or(absent.clone(), |roi| floats(out, &roi));
    let x = out.widen("Resize", op.inputs)?.remove(0);
    let resized = if op.get(SCALES).is_none() {
        let sizes = out.ints(&signed(to));
        out.node("Resize", &[&x, &roi, &absent, &sizes], attributes)
    } else if scales_suffice && coordinates != CROP {
        let scales = floats(out, &scales);
        out.node("Resize", &[&x, &roi, &scales], attributes)
    } else {
        return Err("it takes sizes or scales, and here neither follows from the other".to_owned());
    };
    Ok(out.cast(&resized, op.x().elem))
}
