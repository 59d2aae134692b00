//! Computes in a wider element type where ONNX, or ONNX Runtime, lacks an op for ours.
//!
//! Integers wrap, so the low bits of a wider result are the narrow result. `bf16` goes through
//! `f32`, which has more than twice its precision.

use super::emitter::{Emitted, Emitter, Wire};
use crate::ir::ElemType::{self, BF16, F32, F64, I1, I8, I32, I64, U8, U64};
use crate::onnx::proto::Attribute;

impl Emitter {
    /// As [`Self::node`], with casts around the node if it cannot take the inputs as they are.
    pub fn compute(
        &mut self,
        op_type: &str,
        inputs: &[&Wire],
        attributes: impl IntoIterator<Item = Attribute>,
    ) -> Emitted {
        let is_data = |index: usize| match op_type {
            "Where" => index > 0,
            "Pad" | "Expand" | "ReduceSum" | "ReduceMean" | "ReduceMax" => index != 1,
            _ => true,
        };
        let elem = inputs[usize::from(!is_data(0))].elem;
        let wide = self.working_type(op_type, elem)?;
        let widened = inputs.iter().enumerate().map(|(index, &input)| match is_data(index) {
            true => self.cast(input, wide),
            false => input.clone(),
        });
        let widened: Vec<Wire> = widened.collect();
        let result = self.node(op_type, &widened.iter().collect::<Vec<_>>(), attributes);
        Ok(match op_type {
            "Equal" | "Less" | "Greater" => Wire { elem: I1, ..result },
            _ => self.cast(&Wire { elem: wide, ..result }, elem),
        })
    }

    fn working_type(&self, op_type: &str, elem: ElemType) -> Result<ElemType, String> {
        match (op_type, elem.is_float()) {
            ("Equal", true) | ("Pad", false) => self.need(11, &format!("{op_type} on {elem}"))?,
            ("Max" | "Min" | "MaxPool", false) => self.need(12, &format!("{op_type} on {elem}"))?,
            _ => {}
        }
        Ok(match (op_type, elem) {
            (_, BF16) => F32,
            _ if elem.is_float() => elem,
            ("MaxPool", I8 | U8) => elem,
            ("MaxPool", I64 | U64) => return Err(format!("it has no MaxPool on {elem}")),
            ("MaxPool", _) => F64,
            ("Abs" | "Expand" | "Not" | "And" | "Or", _) | ("Equal", I1) | (_, I32 | I64) => elem,
            ("Add" | "Sub" | "Mul" | "Div" | "Equal" | "Less" | "Greater", _)
                if self.opset >= 14 =>
            {
                elem
            }
            // No other type keeps the order of these.
            ("Div" | "Less" | "Greater" | "Max" | "Min" | "ReduceMax" | "ReduceMean", U64) => elem,
            _ => I64,
        })
    }

    /// Our `cast`. From a float to an integer, ONNX leaves NaN and what is out of range undefined.
    pub fn saturating_cast(&mut self, x: &Wire, elem: ElemType) -> Emitted {
        if !x.elem.is_float() || !elem.is_integer() {
            return Ok(self.cast(x, elem));
        }
        // Both bounds are exact in `f32`: each is zero or a power of two.
        let x = self.cast(x, if x.elem == F64 { F64 } else { F32 });
        let (lowest, highest) = elem.range().into_inner();
        let mut compare = |op_type, bound: i128| {
            let bound = self.scalar(x.elem, bound as f64);
            self.compute(op_type, &[&x, &bound], [])
        };
        let (is_above_lowest, is_negative) = (compare("Greater", lowest)?, compare("Less", 0)?);
        let is_below_end = compare("Less", highest + 1)?;
        let [lowest, zero, highest] = [lowest, 0, highest].map(|bound| self.scalar(elem, bound));
        let truncated = self.cast(&x, elem);
        let upper = self.compute("Where", &[&is_below_end, &truncated, &highest], [])?;
        let lower = self.compute("Where", &[&is_negative, &lowest, &zero], [])?;
        self.compute("Where", &[&is_above_lowest, &upper, &lower], [])
    }
}
