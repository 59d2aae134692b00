//! The rules for the module, its functions and their signatures.

use super::attributes::{Holder, check_declared, check_placement_range};
use super::{Site, Verifier};
use crate::base::count;
use crate::dialect::{AttrKind, AttrSpec, OpError, Part};
use crate::ir::{Attrs, FuncId, OpKind};

pub(crate) const MODULE_ATTRS: &[&AttrSpec] = &[&AttrSpec::optional("replicas", AttrKind::Int)];

const NAME: &AttrSpec = &AttrSpec::optional("name", AttrKind::Str);

pub(crate) const RESULT_ATTRS: &[&AttrSpec] = &[NAME];

/// In printed order.
pub(crate) const ARGUMENT_ATTRS: &[&AttrSpec] = &[
    &AttrSpec::flag("variable"),
    &AttrSpec::flag("optimizer"),
    &AttrSpec::flag("broadcast"),
    &AttrSpec::flag("per_replica"),
    &AttrSpec::flag("stale"),
    &AttrSpec::optional("ipu", AttrKind::Int),
    NAME,
];

impl Verifier<'_> {
    pub(super) fn module_and_functions(&mut self) {
        let mut errors = check(self.module.module_attrs(), "the module", MODULE_ATTRS);
        errors.extend(check_placement_range(self.module.module_attrs(), "replicas", 1).err());
        self.report_all(Site::Module, errors);

        let order = self.module.call_order();
        for &call in &order.recursive_calls {
            let callee =
                self.module.attrs(call).get("callee").map(ToString::to_string).unwrap_or_default();
            self.report_op(
                call,
                Part::attr("callee"),
                format!("`{callee}` calls itself through this call; recursion is not allowed"),
            );
        }
        for function in order.callees_first {
            self.function(function);
        }
        if let Some(written) = self.written {
            self.operand_types(written);
            self.bare_hex(written);
        }
    }

    fn report_all(&mut self, site: Site, errors: Vec<OpError>) {
        errors.into_iter().for_each(|error| self.report(site, error));
    }

    fn function(&mut self, function: FuncId) {
        let first = self.module.function_named(self.module.function_name(function));
        if let Some(first) =
            first.filter(|&first| first != function && !self.is_broken_function(function))
        {
            self.report(
                Site::Function(function),
                format!("`{}` is defined twice", self.module.symbol(first)).into(),
            );
            self.note(self.module.function_span(first), "first defined here");
        }
        self.report_all(
            Site::Function(function),
            check(self.module.function_attrs(function), "a function", &[]),
        );
        let (body, is_private) = (self.module.body(function), self.module.is_private(function));
        for index in 0..self.module.arguments(body).len() {
            let argument = self.module.arguments(body)[index];
            self.report_all(
                Site::Argument(argument),
                check_argument(self.module.argument_attrs(argument), is_private),
            );
        }
        if self.region(body, OpKind::Return, Site::Function(function)) {
            self.results(function);
        }
    }

    fn results(&mut self, function: FuncId) {
        let end = self.module.terminator(self.module.body(function));
        let returned = self.module.operands(end).len();
        for index in 0..returned {
            let attrs = self.module.result_attrs(function, index);
            let mut errors = check(attrs, "a result", RESULT_ATTRS);
            errors.extend(only_on_entries(attrs, RESULT_ATTRS, self.module.is_private(function)));
            self.report_all(Site::Result(function, index), errors);
        }
        let Some(signature) = self.written.and_then(|written| written.signatures.get(&function))
        else {
            return;
        };
        let symbol = self.module.symbol(function);
        if signature.len() != returned {
            let (returned, declared) = (count(returned, "value"), count(signature.len(), "result"));
            return self.report_op(
                end,
                Part::Name,
                format!("this returns {returned}, but `{symbol}` declares {declared}"),
            );
        }
        for (index, &declared) in signature.iter().enumerate() {
            let value = self.module.operands(end)[index];
            if let Some((actual, declared)) = self.mismatch(self.module.known_type(value), declared)
            {
                self.report_op(
                    end,
                    Part::Operand(index),
                    format!("this is {actual}, but `{symbol}` declares {declared}"),
                );
            }
        }
    }
}

fn check(attrs: &Attrs, name: &'static str, declared: &[&'static AttrSpec]) -> Vec<OpError> {
    let mut errors = Vec::new();
    check_declared(&mut errors, Holder { name, is_op: false }, attrs, declared, |_| false);
    errors
}

fn only_on_entries(attrs: &Attrs, declared: &[&AttrSpec], is_private: bool) -> Option<OpError> {
    let name = declared.iter().map(|attr| attr.name).find(|name| is_private && attrs.has(name))?;
    Some(
        Part::AttrName(name.to_owned())
            .error(format!("only an entry takes `{name}`, and this function is private")),
    )
}

fn check_argument(attrs: &Attrs, is_private: bool) -> Vec<OpError> {
    if attrs.is_empty() {
        return Vec::new();
    }
    let mut errors = check(attrs, "an argument", ARGUMENT_ATTRS);
    errors.extend(only_on_entries(attrs, ARGUMENT_ATTRS, is_private));
    errors.extend(check_placement_range(attrs, "ipu", 0).err());
    for (a, b) in [("variable", "optimizer"), ("broadcast", "per_replica")] {
        if attrs.has(a) && attrs.has(b) {
            errors.push(
                Part::AttrName(b.to_owned())
                    .error(format!("an argument cannot be both `{a}` and `{b}`")),
            );
        }
    }
    for flag in ["per_replica", "stale"] {
        if errors.is_empty() && attrs.has(flag) && !attrs.has("variable") {
            let message = format!("`{flag}` describes a variable: write `{{variable, {flag}}}`");
            errors.push(Part::AttrName(flag.to_owned()).error(message));
        }
    }
    errors
}
