//! The default values of inputs.
//!
//! They are the constants that a second entry, `@defaults`, returns under the names of the inputs.
//! So passes keep them and cannot fold them into `@main`, and large ones go into the weights file.

use rustc_hash::FxHashMap;

use super::names::input_name;
use crate::base::Diagnostic;
use crate::ir::{FuncId, Module, OpId, ValueId};

/// The arguments of `entry` that have a default, in order, each with its `constant`.
pub(crate) fn defaults(module: &Module, entry: FuncId) -> Result<Vec<(ValueId, OpId)>, Diagnostic> {
    let mut by_name = FxHashMap::default();
    for function in module.functions().filter(|&function| module.holds_defaults(function)) {
        for (index, &value) in module.yielded(module.body(function)).iter().enumerate() {
            by_name.extend(
                module.result_attrs(function, index).text("name").map(|name| (name, value)),
            );
        }
    }
    let with_default = |&argument: &ValueId| {
        let (name, ty) = (input_name(module, argument), module.ty(argument));
        let value = *by_name.get(name)?;
        let constant = module
            .producer(value)
            .filter(|&op| module.constant(op).is_some() && module.ty(value) == ty);
        Some(constant.map(|op| (argument, op)).ok_or_else(|| {
            Diagnostic::error(format!("the default of `{name}` must be a constant of type {ty}"))
                .at(module.value_span(value))
        }))
    };
    module.arguments(module.body(entry)).iter().filter_map(with_default).collect()
}
