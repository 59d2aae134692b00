//! Questions about functions. A signature is never stored: it is the body's arguments and the
//! operands of its `return`, so it cannot go stale.

use super::{Attr, Attrs, AttrsId, FuncId, Module, OpId, OpKind, RegionId, ValueId};
use crate::base::Span;

impl Module {
    /// The flag of a function that [holds defaults](Self::holds_defaults).
    pub(crate) const DEFAULTS: &str = "onnx.model.defaults";
    /// On a function that holds the ops of one ONNX node, the type of that.
    pub(crate) const ONNX_OP: &str = "onnx.node.op";

    /// Its functions, in the order of the text.
    pub fn functions(&self) -> impl DoubleEndedIterator<Item = FuncId> {
        self.functions.ids().filter(|&function| !self.functions[function].is_erased)
    }

    /// The function with a name, which has no `@`.
    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.function_names.get(name).copied()
    }

    /// `wanted`, or if a function has that name, the first of `wanted_1`, `wanted_2`... that none has.
    pub(crate) fn unused_function_name(&self, wanted: &str) -> String {
        let mut names =
            std::iter::once(wanted.to_owned()).chain((1..).map(|n| format!("{wanted}_{n}")));
        names.find(|name| self.function_named(name).is_none()).expect("the names never end")
    }

    /// Its name, without the `@`.
    pub fn function_name(&self, function: FuncId) -> &str {
        &self.functions[function].name
    }

    /// Its name as the text spells it: `@main`, or `@"a b"`.
    pub(crate) fn symbol(&self, function: FuncId) -> Attr {
        Attr::Symbol(self.functions[function].name.clone())
    }

    /// Whether it exists only to be called. Every other function is an entry, which the host
    /// runs, and which may be called as well.
    pub fn is_private(&self, function: FuncId) -> bool {
        self.functions[function].is_private
    }

    /// Its body.
    pub fn body(&self, function: FuncId) -> RegionId {
        self.functions[function].body
    }

    /// Its name in the source.
    pub fn function_span(&self, function: FuncId) -> Option<Span> {
        self.word_at(self.functions[function].offset)
    }

    /// The attributes after its signature, which all belong to the user.
    pub(crate) fn function_attrs(&self, function: FuncId) -> &Attrs {
        &self.attr_sets[self.functions[function].attrs]
    }

    /// Whether a function is no program, and only returns the default values of an import's inputs.
    pub(crate) fn holds_defaults(&self, function: FuncId) -> bool {
        self.function_attrs(function).has(Self::DEFAULTS)
    }

    /// The flags of a function's argument, such as `variable`; none for any other value.
    pub fn argument_attrs(&self, value: ValueId) -> &Attrs {
        &self.attr_sets[self.argument_attrs.get(&value).copied().unwrap_or(AttrsId::none())]
    }

    /// Whether the host gives every replica the same contents for an entry's argument.
    pub(crate) fn starts_equal(&self, argument: ValueId) -> bool {
        let has = |flag| self.argument_attrs(argument).has(flag);
        has("broadcast") || has("optimizer") || has("variable") && !has("per_replica")
    }

    /// The attributes of a function's result, such as `name`.
    pub fn result_attrs(&self, function: FuncId, index: usize) -> &Attrs {
        let attrs = self.functions[function].result_attrs.get(index);
        &self.attr_sets[attrs.copied().unwrap_or(AttrsId::none())]
    }

    /// The function that a `call` runs; `None` for any other op.
    pub fn callee(&self, op: OpId) -> Option<FuncId> {
        match (self.kind(op) == OpKind::Call).then(|| self.attrs(op).get("callee"))?? {
            Attr::Symbol(name) => self.function_named(name),
            _ => None,
        }
    }
}
