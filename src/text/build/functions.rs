//! Functions and the module around them.

use super::Builder;
use crate::ir::{AttrsId, TypeId};
use crate::text::literal;
use crate::text::token::Lexeme;

/// The function whose body is being parsed.
#[derive(Default)]
pub(super) struct Header {
    name: Option<Lexeme>,
    is_private: bool,
    attrs: Option<AttrsId>,
    has_signature: bool,
    result_types: Vec<Option<TypeId>>,
    result_attrs: Vec<AttrsId>,
}

impl Builder<'_> {
    /// The name in an `@name`.
    pub(super) fn symbol(&mut self, symbol: Lexeme) -> Option<String> {
        self.or_report(literal::name(self.text, symbol.range().start + 1..symbol.range().end))
    }

    pub fn declared_result(&mut self, ty: Lexeme, attrs: Option<AttrsId>) {
        let attrs = attrs.map_or(AttrsId::none(), |attrs| self.without_graph_prefix(attrs, ty));
        let ty = self.ty(ty);
        self.function.result_types.push(ty);
        self.function.result_attrs.push(attrs);
    }

    pub fn begin_function(
        &mut self,
        is_private: bool,
        name: Lexeme,
        signature: Option<u32>,
        attrs: Option<AttrsId>,
    ) {
        let has_signature = signature.is_some();
        self.function = Header {
            name: Some(name),
            is_private,
            attrs,
            has_signature,
            ..std::mem::take(&mut self.function)
        };
    }

    pub fn end_function(&mut self) {
        let (header, body) =
            (std::mem::take(&mut self.function), self.regions.take_closed().region);
        let lexeme = header.name.expect("the grammar began a function");
        let name = self.symbol(lexeme).unwrap_or_else(|| lexeme.text(self.text).to_owned());
        let function =
            self.module.raw_function(&name, header.is_private, body, Some(lexeme.span.start));
        self.module.raw_set_function_attrs(function, header.attrs.unwrap_or(AttrsId::none()));
        if header.result_attrs.iter().any(|&attrs| attrs != AttrsId::none()) {
            self.module.raw_set_result_attrs(function, header.result_attrs);
        }
        if header.has_signature {
            self.written.signatures.insert(function, header.result_types);
        }
        self.scopes.end_function(self.module.value_count());
    }

    /// Keeps the name of a function that could not be parsed, so that its calls are not blamed.
    pub fn broken_function(&mut self, name: Lexeme) {
        self.begin_function(false, name, None, None);
        if self.open_region(name).is_ok() {
            self.broken_op(0, name);
            self.close_region();
            self.end_function();
        }
    }

    pub fn module_attrs(&mut self, keyword: Lexeme, attrs: Option<AttrsId>) {
        let attrs =
            attrs.map_or(AttrsId::none(), |attrs| self.without_graph_prefix(attrs, keyword));
        self.module.raw_set_module_attrs(self.module.attrs_by_id(attrs).clone());
    }
}
