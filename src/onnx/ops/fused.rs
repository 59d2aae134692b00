//! Export of the ops that `simplify` fuses. Where the model's opset has no such node they are spelt
//! out again, since a higher opset would shut out older runtimes.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::emitter::{Emitted, Emitter, Op, Wire};
use crate::dialect::normalizing::{AXIS, EPSILON};
use crate::dialect::unary::{APPROXIMATE, GELU_CUBIC};
use crate::ir::{ElemType, Type};
use crate::onnx::proto::Attribute;
use crate::tensor::Number;

fn with_scalar(out: &mut Emitter, op_type: &str, x: &Wire, number: f64) -> Emitted {
    let scalar = out.scalar(x.elem, number);
    out.compute(op_type, &[x, &scalar], [])
}

pub(super) fn export_gelu(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let (x, is_approximate) = (op.x(), op.get(APPROXIMATE));
    if out.opset >= 20 {
        let approximation = is_approximate.then(|| Attribute::string("approximate", "tanh"));
        return out.compute("Gelu", &[x], approximation);
    }
    let curve = if is_approximate {
        let cube = with_scalar(out, "Pow", x, 3.0)?;
        let term = with_scalar(out, "Mul", &cube, GELU_CUBIC)?;
        let sum = out.compute("Add", &[x, &term], [])?;
        let argument = with_scalar(out, "Mul", &sum, FRAC_2_PI.sqrt())?;
        out.compute("Tanh", &[&argument], [])?
    } else {
        let argument = with_scalar(out, "Div", x, SQRT_2)?;
        out.compute("Erf", &[&argument], [])?
    };
    let gate = with_scalar(out, "Add", &curve, 1.0)?;
    let twice = out.compute("Mul", &[x, &gate], [])?;
    with_scalar(out, "Mul", &twice, 0.5)
}

pub(super) fn export_rms_norm(out: &mut Emitter, op: &Op<'_>) -> Emitted {
    let (elem, axis, epsilon) = (op.x().elem, op.get(AXIS), op.get(EPSILON));
    if out.opset >= 23 {
        let row = Type::new(elem, &op.result.shape()[axis..])?;
        let scale =
            op.inputs.get(1).map_or_else(|| out.filled(&row, 1.0.encode(elem)), |&it| it.clone());
        let attributes = [Attribute::axis(axis), Attribute::float("epsilon", epsilon as f32)];
        return out.compute("RMSNormalization", &[op.x(), &scale], attributes);
    }
    // Squares soon overflow a 16-bit float.
    let x = out.cast(op.x(), if elem.size() < 4 { ElemType::F32 } else { elem });
    let squares = with_scalar(out, "Pow", &x, 2.0)?;
    let axes: Vec<i64> = (axis as i64..op.result.rank() as i64).collect();
    let mean = if out.opset < 18 {
        out.compute("ReduceMean", &[&squares], [Attribute::ints("axes", axes)])?
    } else {
        let axes = out.ints(&axes);
        out.node("ReduceMean", &[&squares, &axes], [])
    };
    let padded = with_scalar(out, "Add", &mean, epsilon)?;
    let deviation = out.compute("Sqrt", &[&padded], [])?;
    let wide = out.compute("Div", &[&x, &deviation], [])?;
    let normalized = out.cast(&wide, elem);
    op.inputs
        .get(1)
        .map_or(Ok(normalized.clone()), |scale| out.compute("Mul", &[&normalized, scale], []))
}
