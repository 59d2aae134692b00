//! Making, changing and erasing functions.

use super::Rewriter;
use crate::ir::{Attrs, FuncId, OpId, OpKind, Type, ValueId};

impl Rewriter<'_> {
    /// Adds a function with no arguments whose body is an empty `return`. Give that operands with
    /// [`Self::set_operands`].
    ///
    /// # Panics
    /// If the name is taken.
    pub fn add_function(&mut self, name: &str, is_private: bool) -> FuncId {
        assert!(self.function_named(name).is_none(), "`@{name}` exists");
        let body = self.new_region(OpKind::Return, None);
        let function = self.module.raw_function(name, is_private, body, None);
        self.new_functions.push(function);
        function
    }

    /// Adds a last argument to a function. Its calls are the caller's to update.
    pub fn add_argument(&mut self, function: FuncId, name: &str, ty: Type) -> ValueId {
        let argument = self.new_value(name, ty);
        self.module.raw_push_argument(self.module.body(function), argument, None);
        argument
    }

    /// Adds a last argument with the type and name of `model`.
    pub(crate) fn add_argument_like(&mut self, function: FuncId, model: ValueId) -> ValueId {
        let argument = self.value_like(model);
        self.module.raw_push_argument(self.module.body(function), argument, None);
        argument
    }

    /// Removes a function's other arguments, which must be unused. Its calls are the caller's to
    /// update.
    pub(crate) fn keep_arguments(&mut self, function: FuncId, kept: &[ValueId]) {
        let body = self.body(function);
        self.edited().raw_set_arguments(body, kept.iter().copied());
    }

    /// Replaces the attributes after a function's signature.
    pub(crate) fn set_function_attrs(&mut self, function: FuncId, attrs: Attrs) {
        let attrs = self.edited().intern_attrs(attrs);
        self.module.raw_set_function_attrs(function, attrs);
    }

    /// Replaces the flags of a function's argument.
    pub(crate) fn set_argument_attrs(&mut self, argument: ValueId, attrs: Attrs) {
        let attrs = self.edited().intern_attrs(attrs);
        self.module.raw_set_argument_attrs(argument, attrs);
    }

    /// Replaces the attributes of a function's results, in order.
    pub(crate) fn set_result_attrs(
        &mut self,
        function: FuncId,
        attrs: impl IntoIterator<Item = Attrs>,
    ) {
        let attrs = attrs.into_iter().map(|attrs| self.module.intern_attrs(attrs)).collect();
        self.edited().raw_set_result_attrs(function, attrs);
    }

    /// Erases a function. By the end of the rewrite nothing may call it.
    pub fn erase_function(&mut self, function: FuncId) {
        let ops: Vec<OpId> = self.ops(self.body(function)).collect();
        ops.into_iter().for_each(|op| self.discard(op));
        self.edited().raw_erase_function(function);
    }
}
