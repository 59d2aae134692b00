//! A function that holds the ops of one node, such as an `LSTM`, and names it in its attributes.
//!
//! Passes fold weights and views across any boundary but a call's, so only behind one can export
//! find the node again. Import and export make the function alike, and export trusts the attributes
//! only if it gets the same function from them.

use super::lower::translate;
use super::opaque::OPSET;
use super::ops::Builder;
use crate::ir::{Attr, Attrs, FuncId, Module, Tensor, Type};
use crate::rewrite::Rewriter;

/// A function has the attributes of an `opaque` under this, which makes them notes.
const PREFIX: &str = "onnx.node.";

/// All that decides the ops of a node.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct NodeFunction {
    /// As an `opaque` would have them.
    pub attrs: Attrs,
    /// Each with its contents, if those may be axes or sizes.
    pub inputs: Vec<(Type, Option<Tensor>)>,
    pub outputs: usize,
}

impl NodeFunction {
    /// The attributes of the node that a function says it stands for.
    pub fn attrs_of(module: &Module, function: FuncId) -> Option<Attrs> {
        let own = Some(module.function_attrs(function)).filter(|own| own.has(Module::ONNX_OP))?;
        let plain = own.iter().filter_map(|(name, value)| {
            let name = match name.strip_prefix(PREFIX)? {
                "op" => "op".to_owned(),
                rest => format!("onnx.{rest}"),
            };
            Some((name, value.clone()))
        });
        Some(plain.collect())
    }

    /// Adds the function, by the rules of `opset`.
    pub fn define(&self, ir: &mut Rewriter<'_>, name: &str, opset: i64) -> Option<FuncId> {
        let function = ir.add_function(name, true);
        let (mut build, mut arguments) = (Builder::new(ir, function), Vec::new());
        name.to_lowercase().clone_into(&mut build.site.stem);
        for (index, (ty, contents)) in self.inputs.iter().enumerate() {
            let argument = build.ir.add_argument(function, &format!("input{index}"), ty.clone());
            contents.iter().for_each(|contents| build.know(argument, contents.clone()));
            arguments.push(argument);
        }
        let attrs = self.attrs.clone().with(OPSET, Attr::Int(opset));
        let results = translate(&mut build, &attrs, &arguments, self.outputs, None)
            .filter(|results| results.len() == self.outputs && !build.keeps_node);
        let Some(results) = results else {
            ir.erase_function(function);
            return None;
        };
        build.ir.set_operands(build.site.end, &results);
        build.erase_unused_constants();
        let prefixed = attrs.iter().map(|(name, value)| {
            let name = match name.strip_prefix("onnx.") {
                Some(rest) => format!("{PREFIX}{rest}"),
                None if name == "op" => Module::ONNX_OP.to_owned(),
                None => format!("{PREFIX}attr.{name}"),
            };
            (name, value.clone())
        });
        ir.set_function_attrs(function, prefixed.collect());
        Some(function)
    }
}
