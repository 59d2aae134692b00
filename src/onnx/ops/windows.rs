//! Pooling, and how any window slides.

use super::builder::Builder;
use super::emitter::{Emitted, Emitter, Op, Wire};
use super::node::Node;
use super::padding::pad;
use super::reductions::reduced_nothing;
use super::refusal::{Outcome, invalid, no_equivalent, required};
use crate::dialect::windowed::COUNT_PADDING;
use crate::dialect::{VERIFIED, pool_slides};
use crate::ir::{Attr, ElemType, OpKind, Type, ValueId};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;
use crate::tensor::Number;
use crate::tensor::window::Slide;

pub(super) type AttrList = Vec<(&'static str, Attr)>;

/// How a node's window moves.
pub(super) struct Sliding {
    /// The strides, the dilations and the padding, where they are not the defaults.
    pub attrs: AttrList,
    /// Whether ONNX Runtime reads `auto_pad` otherwise than the specification, which we follow. It
    /// ignores dilations, and where two entries or more stay uncovered it skips some at the start.
    pub is_disputed: bool,
}

impl Sliding {
    pub fn of(node: &Node<'_>, x: &Type, window: &[i64]) -> Outcome<Self> {
        let list = |name, length, default| list_or(node, name, length, default);
        let axes = window.len();
        let (strides, dilations) = (list("strides", axes, 1)?, list("dilations", axes, 1)?);
        let mut low = list("pads", 2 * axes, 0)?;
        let mut high = low.split_off(axes);
        let (mode, mut is_disputed) = (auto_pad(node)?, false);
        for (axis, &size) in x.shape().iter().skip(2).take(axes).enumerate() {
            let (size, stride) = (size as i128, i128::from(strides[axis].max(1)));
            let span = (i128::from(window[axis]) - 1) * i128::from(dilations[axis]) + 1;
            let needed = (size - 1).div_euclid(stride) * stride + span - size;
            let total = needed.clamp(0, i64::MAX.into()) as i64;
            (low[axis], high[axis]) = match mode {
                None => continue,
                Some(b"VALID") => (0, 0),
                Some(b"SAME_UPPER") => (total / 2, total - total / 2),
                Some(b"SAME_LOWER") => (total - total / 2, total / 2),
                Some(_) => return invalid("its `auto_pad` is unknown"),
            };
            is_disputed |= mode != Some(b"VALID") && (needed < -1 || span != window[axis].into());
        }
        let lists = [
            ("strides", strides, 1),
            ("dilations", dilations, 1),
            ("low", low, 0),
            ("high", high, 0),
        ];
        Ok(Self { attrs: unless_default(lists), is_disputed })
    }
}

/// An attribute with `length` entries, which are all `default` if it is left out.
pub(super) fn list_or(
    node: &Node<'_>,
    name: &str,
    length: usize,
    default: i64,
) -> Outcome<Vec<i64>> {
    match node.ints(name)?.filter(|list| !list.is_empty()) {
        Some(list) if list.len() != length => invalid(format!("`{name}` needs {length} entries")),
        list => Ok(list.unwrap_or_else(|| vec![default; length])),
    }
}

/// The named lists that have an entry other than their default.
pub(super) fn unless_default(
    lists: impl IntoIterator<Item = (&'static str, Vec<i64>, i64)>,
) -> AttrList {
    let needed = lists.into_iter().filter(|(_, list, default)| list.iter().any(|n| n != default));
    needed.map(|(name, list, _)| (name, Attr::ints(list))).collect()
}

pub(super) fn auto_pad<'a>(node: &Node<'a>) -> Outcome<Option<&'a [u8]>> {
    Ok(node.string("auto_pad")?.filter(|mode| !matches!(*mode, b"" | b"NOTSET")))
}

fn slides(attrs: &AttrList, x: &Type) -> Outcome<Vec<Slide>> {
    if x.rank() < 3 {
        return invalid(format!("{x} has no spatial axis"));
    }
    Ok(pool_slides(&attrs.iter().cloned().collect(), x).map_err(|error| error.message)?)
}

fn positions(attrs: &AttrList, x: &Type) -> Outcome<Vec<usize>> {
    Ok(slides(attrs, x)?.iter().map(|slide| slide.count).collect())
}

/// Gives the attributes without `ceil`, and with it if the node has `ceil_mode`.
fn pool_attrs(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<(Sliding, AttrList)> {
    let window = required("kernel_shape", node.ints("kernel_shape")?)?;
    let mut sliding = Sliding::of(node, &build.ty(node.input(0)?), &window)?;
    sliding.attrs.push(("window", Attr::ints(window)));
    let ceil = node.flag("ceil_mode")?.then_some(("ceil", Attr::Flag));
    let rounded = sliding.attrs.iter().cloned().chain(ceil).collect();
    Ok((sliding, rounded))
}

/// Whether a dilated window can step over the whole input.
fn may_hold_only_padding(slide: &Slide) -> bool {
    slide.dilation > 1 && slide.low.max(slide.high) > 0 && slide.size < slide.dilation
}

/// Our attributes for the window of a pool, and how it slides.
pub(super) fn pool_window(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
) -> Outcome<(AttrList, Vec<Slide>)> {
    let (ty, (sliding, mut attrs)) = (build.ty(node.input(0)?), pool_attrs(build, node)?);
    if auto_pad(node)?.is_some() {
        // The specification's sizes for automatic padding ignore `ceil_mode`. ONNX Runtime's do not.
        if positions(&attrs, &ty)? != positions(&sliding.attrs, &ty)? {
            return no_equivalent("runtimes disagree on what `ceil_mode` with `auto_pad` means");
        }
        attrs = sliding.attrs;
    }
    let slides = slides(&attrs, &ty)?;
    if sliding.is_disputed {
        build.assume();
    }
    build.keeps_node |= slides.iter().any(may_hold_only_padding);
    Ok((attrs, slides))
}

pub(super) fn import_pool(
    build: &mut Builder<'_, '_>,
    node: &Node<'_>,
    kind: OpKind,
) -> Outcome<ValueId> {
    if node.has_outputs_after_first() {
        return no_equivalent("it also gives indices");
    }
    let (mut attrs, slides) = pool_window(build, node)?;
    if node.flag("count_include_pad")? {
        // ONNX Runtime and PyTorch leave the overhang out, and ONNX's test with dilations does not.
        if slides.iter().any(Slide::overhangs) && slides.iter().any(|slide| slide.dilation > 1) {
            return no_equivalent(
                "runtimes disagree on what `ceil_mode` with `count_include_pad` means",
            );
        }
        attrs.push(("count_padding", Attr::Flag));
    }
    build.op_with(kind, &[node.input(0)?], attrs)
}

/// Of the elements and of their indices.
pub(super) fn pool_types(build: &Builder<'_, '_>, node: &Node<'_>) -> Outcome<Vec<Type>> {
    let (x, (sliding, attrs)) = (build.ty(node.input(0)?), pool_attrs(build, node)?);
    if sliding.is_disputed || auto_pad(node)?.is_some() && node.flag("ceil_mode")? {
        build.assume();
    }
    let spatial = positions(&attrs, &x)?;
    let shape = [&x.shape()[..2], &spatial].concat();
    Ok(vec![Type::new(x.elem(), &shape)?, Type::new(ElemType::I64, &shape)?])
}

pub(super) fn export_pool(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    if op.kind == OpKind::MaxPool
        && let Some(constant) = reduced_nothing(out, op, OpKind::ReduceMax)
    {
        return Ok(constant);
    }
    let slides = pool_slides(op.attrs, op.types[0]).expect(VERIFIED);
    let rounds_up = slides.iter().any(Slide::overhangs);
    // ONNX Runtime refuses padding as wide as the window. Runtimes disagree on a window that
    // holds only padding, and on whether an overhang counts.
    let is_awkward = |slide: &Slide| {
        slide.low.max(slide.high) >= slide.window
            || may_hold_only_padding(slide)
            || rounds_up && slide.reach() < slide.size + slide.low + slide.high
    };
    if slides.iter().any(is_awkward) || rounds_up && op.get(COUNT_PADDING) {
        return pool_after_padding(out, op, &slides);
    }
    let pads = slides.iter().map(|slide| slide.low).chain(slides.iter().map(|slide| slide.high));
    let mut attributes = vec![Attribute::ints("pads", pads.map(|amount| amount as i64))];
    if rounds_up {
        out.need(10, "`ceil`");
        attributes.push(Attribute::int("ceil_mode", 1));
    }
    if op.get(COUNT_PADDING) {
        out.need(7, "`count_padding`");
        attributes.push(Attribute::int("count_include_pad", 1));
    }
    pool_node(out, op, op.inputs[0], &slides, attributes)
}

/// Pads with what does not change the result. A mean is then corrected by the share of each
/// window that counts.
fn pool_after_padding(out: &mut Emitter, op: &Op<'_>, slides: &[Slide]) -> Emitted {
    let (x, elem) = (op.inputs[0], op.result.elem());
    let pooled = |out: &mut Emitter, x: &Wire, slides: &[Slide], filler: f64| {
        let low = slides.iter().map(|slide| slide.low);
        let high = slides.iter().map(|slide| slide.reach().saturating_sub(slide.low + slide.size));
        let pads: Vec<usize> = [0, 0].into_iter().chain(low).chain([0, 0]).chain(high).collect();
        let padded = pad(out, x, &signed(&pads), filler.encode(elem))?;
        pool_node(out, op, &padded, slides, Vec::new())
    };
    if op.kind == OpKind::MaxPool {
        return pooled(out, x, slides, f64::NEG_INFINITY);
    }
    let counted = slides.iter().map(|&slide| match op.get(COUNT_PADDING) {
        true => Slide {
            size: slide.reach().min(slide.low + slide.size + slide.high),
            low: 0,
            high: 0,
            ..slide
        },
        false => slide,
    });
    let counted: Vec<Slide> = counted.collect();
    let shape: Vec<usize> = [1, 1].into_iter().chain(counted.iter().map(|s| s.size)).collect();
    let ones = out.filled(&Type::new(elem, &shape)?, 1.0.encode(elem));
    let (mean, share) = (pooled(out, x, slides, 0.0)?, pooled(out, &ones, &counted, 0.0)?);
    out.compute("Div", &[&mean, &share], [])
}

fn pool_node(
    out: &mut Emitter,
    op: &Op<'_>,
    x: &Wire,
    slides: &[Slide],
    mut attributes: Vec<Attribute>,
) -> Emitted {
    let list = |name, field: fn(&Slide) -> usize| {
        Attribute::ints(name, slides.iter().map(|slide| field(slide) as i64))
    };
    let (op_type, dilates_since) = (op.op_type, if op.kind == OpKind::MaxPool { 10 } else { 19 });
    attributes.extend([list("kernel_shape", |s| s.window), list("strides", |s| s.stride)]);
    if slides.iter().any(|slide| slide.dilation > 1) {
        out.need(dilates_since, format_args!("{op_type} with dilations"));
        attributes.push(list("dilations", |s| s.dilation));
    }
    out.compute(op_type, &[x], attributes)
}

/// Exports a pool over all the spatial axes.
pub(super) fn global(out: &mut Emitter, op: &Op<'_>, reduction: OpKind) -> Emitted {
    reduced_nothing(out, op, reduction).map_or_else(|| out.compute(op.op_type, op.inputs, []), Ok)
}
