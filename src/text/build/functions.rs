//! Functions and the module around them.

use super::Builder;
use super::locations::WrittenLocation;
use crate::ir::{AttrsId, TypeId};
use crate::text::literal;
use crate::text::source_map::StatementKind;
use crate::text::token::{Lexeme, Token};

/// The function whose body is being parsed.
#[derive(Default)]
pub(super) struct Header {
    /// Its `func`, and its name.
    pub start: Option<[Lexeme; 2]>,
    /// In the generic form, its `sym_name` and the string that spells it.
    pub name: Option<(String, Lexeme)>,
    pub is_private: bool,
    pub attrs: Option<AttrsId>,
    pub has_signature: bool,
    pub result_types: Vec<Option<TypeId>>,
    pub result_attrs: Vec<AttrsId>,
}

impl Header {
    pub fn is_generic(&self) -> bool {
        self.start.is_some_and(|[keyword, _]| keyword.token == Token::GenericFunc)
    }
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
        keyword: Lexeme,
        is_private: bool,
        name: Lexeme,
        signature: Option<u32>,
        attrs: Option<AttrsId>,
    ) {
        let has_signature = signature.is_some();
        self.function = Header {
            start: Some([keyword, name]),
            is_private,
            attrs,
            has_signature,
            ..std::mem::take(&mut self.function)
        };
    }

    pub fn end_function(&mut self, location: Option<WrittenLocation>) {
        let (header, body) =
            (std::mem::take(&mut self.function), self.regions.take_closed().region);
        let [keyword, lexeme] = header.start.expect("the grammar began a function");
        let text = lexeme.text(self.text);
        let name = text.starts_with('@').then(|| self.symbol(lexeme)).flatten();
        let (name, spelt) =
            header.name.unwrap_or((name.unwrap_or_else(|| text.to_owned()), lexeme));
        self.locate(lexeme, location);
        let function =
            self.module.raw_function(&name, header.is_private, body, Some(lexeme.span.start));
        self.module.raw_set_function_attrs(function, header.attrs.unwrap_or(AttrsId::none()));
        if header.result_attrs.iter().any(|&attrs| attrs != AttrsId::none()) {
            self.module.raw_set_result_attrs(function, header.result_attrs);
        }
        if lexeme.token == Token::Broken {
            self.written.broken_functions.insert(function);
        }
        if header.has_signature {
            self.written.signatures.insert(function, header.result_types);
        }
        self.mark(|marks| marks.statement(keyword, spelt, StatementKind::Function(function)));
        self.scopes.unresolved.end_function(self.module.value_count());
    }

    /// Begins a function whose header could not be parsed. `name` covers what is left of its name.
    pub fn begin_broken_function(&mut self, keyword: Lexeme, name: Lexeme) {
        self.function = Header { start: Some([keyword, name]), ..Header::default() };
    }

    pub fn end_module(
        &mut self,
        keyword: Lexeme,
        name: Option<Lexeme>,
        attrs: Option<AttrsId>,
        braces: [Lexeme; 2],
    ) {
        let name = name.and_then(|name| self.symbol(name));
        self.module.raw_set_module_name(name.as_deref());
        self.mark(|marks| {
            marks.statement(keyword, keyword, StatementKind::Other);
            marks.block(braces);
        });
        let attrs =
            attrs.map_or(AttrsId::none(), |attrs| self.without_graph_prefix(attrs, keyword));
        self.module.raw_set_module_attrs(self.module.attrs_by_id(attrs).clone());
    }
}
