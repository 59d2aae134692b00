//! Constants, and the `dense<...>` and `dense_resource<...>` that hold their elements.

use super::{Builder, Tail, top};
use crate::base::Diagnostic;
use crate::ir::{Attr, AttrsId, Dense, OpKind, TypeId};
use crate::text::literal;
use crate::text::resources::Resources;
use crate::text::source_map::StatementKind;
use crate::text::token::Lexeme;

impl Builder<'_> {
    pub fn dense_constant(&mut self, results: u32, name: Lexeme, value: Lexeme, tail: Tail) {
        // With no type there is no value to read, and the verifier asks for the type.
        let attrs = match self.types.get(top(&self.types, tail.types)) {
            Some(&ty) => ty.and_then(|ty| self.with_value(tail.attrs, value, ty)),
            None => tail.attrs,
        };
        self.finish_op(results, OpKind::Constant, name, 0, Tail { attrs, ..tail });
    }

    /// Programs repeat their constants, so these are looked up by their text.
    fn with_value(&mut self, attrs: Option<AttrsId>, value: Lexeme, ty: TypeId) -> Option<AttrsId> {
        const MOST_KEPT: usize = 1 << 16;
        let key = (value.text(self.text), ty, attrs);
        if let Some(&known) = self.constants_by_text.get(&key) {
            return Some(known);
        }
        let dense = self.dense(value, ty);
        let attrs = self.with_attr(attrs, "value", dense.map(Attr::Dense), value)?;
        if self.constants_by_text.len() < MOST_KEPT {
            self.constants_by_text.insert(key, attrs);
        }
        Some(attrs)
    }

    pub fn file_constant(
        &mut self,
        results: u32,
        name: Lexeme,
        path: Lexeme,
        offset: Lexeme,
        tail: Tail,
    ) {
        let file =
            self.or_report(literal::name(self.text, path.range())).map(|path| Attr::string(&path));
        let complaint = "an offset must be an integer from 0 to 2^63 - 1";
        let start =
            literal::integer::<u64>(self.text, offset.range(), complaint).and_then(|start| {
                i64::try_from(start).map_err(|_| Diagnostic::error(complaint).at(offset.span))
            });
        let start = self.or_report(start);
        let attrs = self.with_attr(tail.attrs, "file", file, path);
        let attrs = self.with_attr(attrs, "offset", start.map(Attr::Int), offset);
        self.finish_op(results, OpKind::Constant, name, 0, Tail { attrs, ..tail });
    }

    pub fn aliased_constant(&mut self, results: u32, name: Lexeme, alias: Lexeme, mut tail: Tail) {
        let value = self.aliased_value(alias, 0).map(|value| value.attr);
        if let (Some(Attr::Dense(dense)), 0, None) = (&value, tail.types, self.operand_types) {
            self.types.push(Some(self.module.intern_type(dense.ty().clone())));
            tail.types = 1;
        }
        let attrs = self.with_attr(tail.attrs, "value", value, alias);
        self.finish_op(results, OpKind::Constant, name, 0, Tail { attrs, ..tail });
    }

    pub(super) fn dense(&mut self, lexeme: Lexeme, ty: TypeId) -> Option<Dense> {
        if lexeme.text(self.text).starts_with("dense<") {
            return self.or_report(literal::dense(self.text, lexeme, self.module.type_by_id(ty)));
        }
        let (text, ty) = (self.text, self.module.type_by_id(ty).clone());
        // What a use that is past the limit would stand for is not even decoded.
        self.expand(lexeme, 0).then_some(())?;
        let dense = self.resources()?.dense(text, lexeme, &ty);
        self.or_report(dense).filter(|_| self.expand(lexeme, ty.byte_count()))
    }

    pub fn resource_section(&mut self, section: Lexeme) {
        self.mark(|marks| marks.statement(section, section, StatementKind::Other));
        self.resources();
    }

    /// They come after their uses, so the text is lexed once more to find them.
    fn resources(&mut self) -> Option<&Resources> {
        if self.resources.is_none() {
            self.resources = Some(self.or_report(Resources::read(self.text, self.part.clone())));
        }
        self.resources.as_ref()?.as_ref()
    }
}
