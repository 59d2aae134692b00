//! The nodes for softmax, reductions, convolution, pooling and normalisation.

use super::emitter::{Emitted, Emitter, Wire};
use super::ops::{Op, checked};
use crate::dialect::{epsilon, pool_slides};
use crate::ir::{OpKind, Type};
use crate::onnx::proto::Attribute;
use crate::onnx::tensors::signed;
use crate::tensor::Number;
use crate::tensor::window::Slide;

impl Emitter {
    pub fn softmax(&mut self, op: &Op<'_>) -> Emitted {
        let axis = checked(op.attrs.axis(op.result.rank(), -1));
        if op.result.around_axis(axis).2 > 1 {
            self.need(13, "a softmax along an inner axis")?;
        }
        self.compute("Softmax", op.inputs, [Attribute::int("axis", axis as i64)])
    }

    /// `axes` is an input from the opset `since` on.
    pub fn reduce(&mut self, op: &Op<'_>, op_type: &str, since: i64) -> Emitted {
        let (x, axes) = (op.inputs[0], signed(&checked(op.attrs.axes("axes", op.types[0].rank()))));
        let keepdims = Attribute::int("keepdims", op.attrs.has("keepdims").into());
        if axes.is_empty() {
            Ok(x.clone())
        } else if self.opset < since {
            self.compute(op_type, &[x], [Attribute::ints("axes", axes), keepdims])
        } else {
            let axes = self.ints(&axes);
            self.compute(op_type, &[x, &axes], [keepdims])
        }
    }

    pub fn normalization(&mut self, op: &Op<'_>) -> Emitted {
        let epsilon = Attribute::float("epsilon", epsilon(op.attrs) as f32);
        if op.kind == OpKind::BatchNorm {
            return self.compute("BatchNormalization", op.inputs, [epsilon]);
        }
        self.need(17, "LayerNormalization")?;
        let axis = Attribute::int("axis", checked(op.attrs.axis(op.result.rank(), -1)) as i64);
        self.compute("LayerNormalization", op.inputs, [axis, epsilon])
    }

    pub fn conv(&mut self, op: &Op<'_>) -> Emitted {
        let window = signed(&op.types[1].shape()[2..]);
        let list = |name, default| checked(op.attrs.per_axis(name, window.len(), default));
        let attributes = [
            Attribute::ints("strides", list("strides", 1)),
            Attribute::ints("dilations", list("dilations", 1)),
            Attribute::ints("pads", [list("low", 0), list("high", 0)].concat()),
            Attribute::int("group", op.attrs.int("groups").unwrap_or(1)),
            Attribute::ints("kernel_shape", window),
        ];
        self.compute("Conv", op.inputs, attributes)
    }

    pub fn pool(&mut self, op: &Op<'_>) -> Emitted {
        let slides = checked(pool_slides(op.attrs, op.types[0]));
        let rounds_up = slides.iter().any(Slide::overhangs);
        // ONNX Runtime refuses padding as wide as the window. Runtimes disagree on a window that
        // holds only padding, and on whether an overhang counts.
        let is_awkward = |slide: &Slide| {
            slide.low.max(slide.high) >= slide.window
                || slide.dilation > 1
                    && slide.low.max(slide.high) > 0
                    && slide.size < slide.dilation
                || rounds_up && slide.reach() < slide.size + slide.low + slide.high
        };
        if slides.iter().any(is_awkward) || rounds_up && op.attrs.has("count_padding") {
            return self.pool_after_padding(op, &slides);
        }
        let pads =
            slides.iter().map(|slide| slide.low).chain(slides.iter().map(|slide| slide.high));
        let mut attributes = vec![Attribute::ints("pads", pads.map(|amount| amount as i64))];
        if rounds_up {
            self.need(10, "`ceil`")?;
            attributes.push(Attribute::int("ceil_mode", 1));
        }
        if op.attrs.has("count_padding") {
            attributes.push(Attribute::int("count_include_pad", 1));
        }
        self.pool_node(op.kind, op.inputs[0], &slides, attributes)
    }

    /// Pads with what does not change the result. A mean is then corrected by the share of each
    /// window that counts.
    fn pool_after_padding(&mut self, op: &Op<'_>, slides: &[Slide]) -> Emitted {
        let (x, elem) = (op.inputs[0], op.result.elem());
        let pooled = |this: &mut Self, x: &Wire, slides: &[Slide], filler: f64| {
            let low = slides.iter().map(|slide| slide.low);
            let high =
                slides.iter().map(|slide| slide.reach().saturating_sub(slide.low + slide.size));
            let pads: Vec<usize> =
                [0, 0].into_iter().chain(low).chain([0, 0]).chain(high).collect();
            let padded = this.pad(x, &signed(&pads), filler.encode(elem))?;
            this.pool_node(op.kind, &padded, slides, Vec::new())
        };
        if op.kind == OpKind::MaxPool {
            return pooled(self, x, slides, f64::NEG_INFINITY);
        }
        let counted = slides.iter().map(|&slide| match op.attrs.has("count_padding") {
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
        let ones = self.filled(&Type::new(elem, &shape)?, 1.0.encode(elem));
        let (mean, share) = (pooled(self, x, slides, 0.0)?, pooled(self, &ones, &counted, 0.0)?);
        self.compute("Div", &[&mean, &share], [])
    }

    fn pool_node(
        &mut self,
        kind: OpKind,
        x: &Wire,
        slides: &[Slide],
        mut attributes: Vec<Attribute>,
    ) -> Emitted {
        let list = |name, field: fn(&Slide) -> usize| {
            Attribute::ints(name, slides.iter().map(|slide| field(slide) as i64))
        };
        let (op_type, dilates_since) =
            if kind == OpKind::MaxPool { ("MaxPool", 10) } else { ("AveragePool", 19) };
        attributes.extend([list("kernel_shape", |s| s.window), list("strides", |s| s.stride)]);
        if slides.iter().any(|slide| slide.dilation > 1) {
            self.need(dilates_since, &format!("{op_type} with dilations"))?;
            attributes.push(list("dilations", |s| s.dilation));
        }
        self.compute(op_type, &[x], attributes)
    }
}
