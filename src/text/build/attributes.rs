//! Lists of attributes.

use std::borrow::Cow;
use std::mem::take;

use rustc_hash::FxHashMap;

use super::Builder;
use super::values::Value;
use crate::base::{Id, Span};
use crate::ir::{Attr, Attrs, AttrsId, Module, OpHeader, OpKind, Placement, Storage};
use crate::text::literal;
use crate::text::token::Lexeme;
use crate::verify::BareHex;

/// An op's attributes, with those that have fields of their own taken out.
type OpAttrs = (AttrsId, Storage, Placement);

#[derive(Default)]
pub(super) struct Pending {
    entries: Vec<(String, Lexeme, Attr)>,
    has_mistake: bool,
    /// By the number that the lexer gave their text.
    repeated: FxHashMap<u32, AttrsId>,
    pub has_decimals: bool,
    /// The hex numbers with no type in the open list, with their names.
    hex: Vec<(String, Span)>,
    /// Each such number, with where its list starts.
    hex_uses: Vec<(BareHex, u32)>,
    of_ops: FxHashMap<(OpKind, AttrsId), OpAttrs>,
}

impl Builder<'_> {
    pub fn attr(&mut self, name: Lexeme, has_value: bool) {
        let value = if has_value { self.pop_value() } else { Some(Value::FLAG) };
        self.attrs.has_mistake |= value.is_none();
        let Value { attr: mut value, decimal, hex } = value.unwrap_or(Value::FLAG);
        match self.or_report(literal::name(self.text, name.range())) {
            Some(text) => {
                if let Some(number) = hex {
                    self.attrs.hex.push((text.clone(), number));
                }
                // No attribute with a dotted name becomes an element.
                if let Some(number) = decimal.filter(|_| !text.contains('.')) {
                    value = Attr::Decimal(number.text(self.text).into());
                    self.attrs.has_decimals = true;
                }
                self.attrs.entries.push((text, name, value));
            }
            None => self.attrs.has_mistake = true,
        }
    }

    pub fn attrs(&mut self, brace: Lexeme) -> Option<AttrsId> {
        let mut entries = take(&mut self.attrs.entries);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let mut is_sound = !take(&mut self.attrs.has_mistake);
        for pair in entries.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            self.error(pair[1].1.span, format!("`{}` is given twice", pair[1].0));
            is_sound = false;
        }
        let attrs = entries.drain(..).map(|(name, _, value)| (name, value)).collect();
        self.attrs.entries = entries;
        let hex = take(&mut self.attrs.hex);
        let attrs = is_sound.then(|| self.module.intern_attrs(attrs))?;
        // An op's attributes come after its regions, so the op is the next one to be made.
        let op = self.module.next_op_id();
        let uses = hex.into_iter().map(|(name, number)| BareHex { op, name, number });
        self.attrs.hex_uses.extend(uses.map(|hex| (hex, brace.span.start)));
        if brace.key > 0 {
            self.attrs.repeated.insert(brace.key, attrs);
        }
        Some(attrs)
    }

    #[inline]
    pub fn repeated_attrs(&mut self, attrs: Lexeme) -> Option<AttrsId> {
        self.attrs.repeated.get(&attrs.key).copied()
    }

    /// Hands the verifier the hex numbers that turned out to be an op's. The attributes of a
    /// function or an argument come before the next op's name.
    pub(super) fn settle_bare_hex(&mut self) {
        for (hex, list_start) in self.attrs.hex_uses.drain(..) {
            let exists = hex.op.index() < self.module.next_op_id().index();
            if exists && self.module.span(hex.op).is_some_and(|name| name.start < list_start) {
                self.written.bare_hex.push(hex);
            }
        }
    }

    /// Adds an attribute that has syntax of its own, such as a call's `callee`.
    pub(super) fn with_attr(
        &mut self,
        attrs: Option<AttrsId>,
        name: &'static str,
        value: Option<Attr>,
        at: Lexeme,
    ) -> Option<AttrsId> {
        let attrs = self.module.attrs_by_id(attrs?).clone();
        if attrs.has(name) {
            self.error(at.span, format!("`{name}` is given twice"));
            return None;
        }
        Some(self.module.intern_attrs(attrs.with(name, value?)))
    }

    /// Properties are attributes like any other here.
    #[inline]
    pub fn with_properties(
        &mut self,
        properties: Option<AttrsId>,
        attrs: Option<AttrsId>,
        at: Lexeme,
    ) -> Option<AttrsId> {
        if properties? == AttrsId::none() {
            return attrs;
        }
        let [properties, attrs] = [properties?, attrs?].map(|id| self.module.attrs_by_id(id));
        let twice = properties.iter().find(|(name, _)| attrs.has(name));
        if let Some(name) = twice.map(|(name, _)| name.to_owned()) {
            self.error(at.span, format!("`{name}` is given twice"));
            return None;
        }
        let both = properties.iter().chain(attrs.iter());
        let both = both.map(|(name, value)| (name.to_owned(), value.clone())).collect();
        Some(self.module.intern_attrs(both))
    }

    /// MLIR wants a prefix on the attributes of arguments, results and modules.
    pub(super) fn without_graph_prefix(&mut self, id: AttrsId, at: Lexeme) -> AttrsId {
        let attrs = self.module.attrs_by_id(id);
        let bare = |name: &str| {
            name.strip_prefix("graph.").filter(|rest| !rest.contains('.')).map(str::to_owned)
        };
        let twice = attrs.iter().filter_map(|(name, _)| bare(name)).find(|name| attrs.has(name));
        if let Some(twice) = twice {
            self.error(at.span, format!("`{twice}` is given twice"));
            return AttrsId::none();
        }
        let renamed = attrs.iter().map(|(name, value)| {
            (Cow::from(bare(name).unwrap_or_else(|| name.to_owned())), value.clone())
        });
        self.module.intern_attrs(renamed.collect())
    }

    #[inline]
    pub(super) fn op_attrs(&mut self, kind: OpKind, written: AttrsId) -> OpAttrs {
        const MOST_KEPT: usize = 1 << 16;
        if written == AttrsId::none() {
            return (written, Storage::Fresh, Placement::NONE);
        }
        if let Some(&known) = self.attrs.of_ops.get(&(kind, written)) {
            return known;
        }
        let mut attrs = self.module.attrs_by_id(written).clone();
        let (storage, placement) = take_fields(&mut attrs);
        let split = (self.module.intern_attrs(kind.def().normalize(attrs)), storage, placement);
        if self.attrs.of_ops.len() < MOST_KEPT {
            self.attrs.of_ops.insert((kind, written), split);
        }
        split
    }
}

/// Rounds the numbers that were kept as text, now that the module is verified and has types.
pub(in crate::text) fn round_decimals(module: &mut Module) {
    for op in module.op_ids() {
        if module.attrs(op).iter().any(|(_, value)| matches!(value, Attr::Decimal(_))) {
            let elem = module.results(op).first().map(|&result| module.ty(result).elem());
            let attrs = module.kind(op).def().round_decimals(module.attrs(op), elem);
            let attrs = module.intern_attrs(attrs);
            module.raw_set_header(op, OpHeader { attrs, ..module.header(op) });
        }
    }
}

/// A malformed field stays among the attributes, for the verifier to report.
fn take_fields(attrs: &mut Attrs) -> (Storage, Placement) {
    fn field<T: TryFrom<i64>>(attrs: &mut Attrs, name: &str) -> Option<T> {
        let value = T::try_from(attrs.int(name)?).ok()?;
        attrs.remove(name).and(Some(value))
    }
    let placement = Placement { ipu: field(attrs, "ipu"), stage: field(attrs, "stage") };
    let storage = match field(attrs, "inplace") {
        Some(operand) => Storage::InPlace(operand),
        None if attrs.get("view") == Some(&Attr::Flag) => {
            attrs.remove("view").map_or(Storage::Fresh, |_| Storage::View)
        }
        None => Storage::Fresh,
    };
    (storage, placement)
}
