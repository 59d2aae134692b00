//! Attribute values and lists of attributes.

use std::borrow::Cow;
use std::mem::take;

use rustc_hash::FxHashMap;

use super::{Builder, Fatal, top};
use crate::base::{Diagnostic, Id, Span};
use crate::ir::{
    Attr, Attrs, AttrsId, ElemType, MAX_NESTING, Module, OpHeader, OpKind, Placement, Storage,
};
use crate::tensor::{Number, f64_is_too_coarse, parse_element};
use crate::text::literal;
use crate::text::token::Lexeme;
use crate::verify::BareHex;

/// An op's attributes, with those that have fields of their own taken out.
type OpAttrs = (AttrsId, Storage, Placement);

/// A value outside any list of attributes, with what such a list would note of its text.
#[derive(Clone)]
pub(in crate::text) struct Value {
    pub attr: Attr,
    decimal: Option<Lexeme>,
    hex: Option<Span>,
}

#[derive(Default)]
pub(super) struct Pending {
    values: Vec<Attr>,
    entries: Vec<(String, Lexeme, Attr)>,
    list_depth: usize,
    has_mistake: bool,
    /// By the number that the lexer gave their text.
    repeated: FxHashMap<u32, AttrsId>,
    /// The last float with no type, if it is one that an `f64` is too coarse for.
    last_decimal: Option<Lexeme>,
    pub has_decimals: bool,
    /// Where the last hex number with no type is, and those of the open list with their names.
    last_hex: Option<Span>,
    hex: Vec<(String, Span)>,
    /// Each such number, with where its list starts.
    hex_uses: Vec<(BareHex, u32)>,
    of_ops: FxHashMap<(OpKind, AttrsId), OpAttrs>,
}

impl Builder<'_> {
    fn push_value(&mut self, value: Result<Attr, Diagnostic>) {
        let value = self.or_report(value);
        self.push_value_or_mistake(value);
    }

    fn push_value_or_mistake(&mut self, value: Option<Attr>) {
        self.attrs.has_mistake |= value.is_none();
        self.attrs.values.push(value.unwrap_or(Attr::Flag));
    }

    /// `1` and `1.5`, or `1 : i64` and `1.5 : f64` as MLIR prints them.
    pub fn number_value(&mut self, number: Lexeme, ty: Option<Lexeme>) {
        let text = number.text(self.text);
        let is_hex = text.starts_with("0x");
        let is_float = !is_hex && text.contains(['.', 'e', 'E', 'n']);
        if is_hex && ty.is_none() && self.attrs.list_depth == 0 {
            self.attrs.last_hex = Some(number.span);
        }
        let (elem, is_signless) = match ty.map(|ty| (ty, signed_type(ty.text(self.text)))) {
            None => (Some(if is_float { ElemType::F64 } else { ElemType::I64 }), false),
            Some((ty, None)) => (self.elem_type(ty), true),
            Some((_, signed)) => (signed, false),
        };
        let Some(elem) = elem else { return self.push_value_or_mistake(None) };
        let bits =
            if is_signless { literal::element(elem, text) } else { parse_element(elem, text) };
        let value = bits.and_then(|bits| decoded(elem, bits, text));
        let value = value.map_err(|why| Diagnostic::error(why).at(number.span));
        if let (Ok(Attr::Float(nearest)), None, 0) = (&value, ty, self.attrs.list_depth) {
            self.attrs.last_decimal = f64_is_too_coarse(text, *nearest).then_some(number);
        }
        self.push_value(value);
    }

    pub fn word_value(&mut self, word: Lexeme) {
        self.push_value(match word.text(self.text) {
            "true" => Ok(Attr::Bool(true)),
            "false" => Ok(Attr::Bool(false)),
            "unit" => Ok(Attr::Flag),
            text @ ("inf" | "nan") => number_attr(ElemType::F64, text).map_err(Diagnostic::error),
            text => literal::elem_type(self.text, word.range()).map(Attr::Elem).map_err(|error| {
                if error.message.contains("did you mean") {
                    return error;
                }
                Diagnostic::error(format!(
                    "`{text}` is not a value; a string needs quotes, as in `\"{text}\"`"
                ))
                .at(word.span)
            }),
        });
    }

    /// Of types, only an element type is a value.
    pub fn type_value(&mut self, ty: Lexeme) {
        if !ty.text(self.text).starts_with('!') {
            let error = Diagnostic::error("a tensor type is not a value").at(ty.span);
            return self.push_value(Err(error.with_help("a tensor is `dense<...> : tensor<...>`")));
        }
        let elem = self.elem_type(ty);
        self.push_value_or_mistake(elem.map(Attr::Elem));
    }

    pub fn alias_value(&mut self, name: Lexeme) {
        let value = self.aliased_value(name, self.attrs.list_depth);
        if let (Some(value), 0) = (&value, self.attrs.list_depth) {
            (self.attrs.last_decimal, self.attrs.last_hex) = (value.decimal, value.hex);
        }
        self.push_value_or_mistake(value.map(|value| value.attr));
    }

    /// Takes the value that was just parsed, unless it has a mistake.
    pub(super) fn pop_value(&mut self) -> Option<Value> {
        let (decimal, hex) = (self.attrs.last_decimal.take(), self.attrs.last_hex.take());
        let (attr, has_mistake) = (self.attrs.values.pop(), take(&mut self.attrs.has_mistake));
        Some(Value { attr: attr.filter(|_| !has_mistake)?, decimal, hex })
    }

    pub fn string_value(&mut self, string: Lexeme) {
        self.push_value(
            literal::string(self.text, string.range()).map(|bytes| Attr::Str(bytes.into())),
        );
    }

    pub fn symbol_value(&mut self, symbol: Lexeme) {
        let name = self.symbol(symbol);
        self.push_value_or_mistake(name.map(|name| Attr::Symbol(name.into())));
    }

    /// MLIR's `array<i32: 1, 2>`, which is a list here.
    pub fn array_value(&mut self, array: Lexeme) {
        let inside = array.text(self.text)["array<".len()..].trim_end_matches('>');
        let (elem, entries) = match inside.split_once(':') {
            Some((elem, entries)) => {
                let entries = entries.trim_end();
                (elem, Some(entries.strip_suffix(',').unwrap_or(entries)))
            }
            None => (inside, None),
        };
        let malformed = || "expected an array of numbers, as in `array<i32: 1, 2>`".to_owned();
        let elem = ElemType::named(elem.trim());
        let list = elem.ok_or_else(malformed).and_then(|elem| {
            let entries = entries.into_iter().flat_map(|entries| entries.split(','));
            let read = |entry: &str| match entry.trim() {
                "" => Err(malformed()),
                entry => number_attr(elem, entry),
            };
            entries.map(read).collect()
        });
        self.push_value(list.map(Attr::List).map_err(|why| Diagnostic::error(why).at(array.span)));
    }

    pub fn dense_value(&mut self, dense: Lexeme, ty: Lexeme) {
        let value = self.ty(ty).and_then(|ty| self.dense(dense, ty));
        self.push_value_or_mistake(value.map(Attr::Dense));
    }

    pub fn open_list(&mut self, bracket: Lexeme) -> Result<(), Fatal> {
        self.attrs.list_depth += 1;
        if self.attrs.list_depth > MAX_NESTING {
            let message = format!("lists nest too deeply: the limit is {MAX_NESTING} levels");
            return Err(Diagnostic::error(message).at(bracket.span).into());
        }
        Ok(())
    }

    pub fn close_list(&mut self, length: u32) {
        self.attrs.list_depth -= 1;
        let list = self.attrs.values.drain(top(&self.attrs.values, length)..).collect();
        self.attrs.values.push(Attr::List(list));
    }

    pub fn attr(&mut self, name: Lexeme, has_value: bool) {
        let mut value = has_value.then(|| self.attrs.values.pop()).flatten().unwrap_or(Attr::Flag);
        let (hex, decimal) = (self.attrs.last_hex.take(), self.attrs.last_decimal.take());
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

fn number_attr(elem: ElemType, text: &str) -> Result<Attr, String> {
    decoded(elem, literal::element(elem, text)?, text)
}

/// MLIR's `index` and `si32`, which a number may have, though no tensor does.
fn signed_type(name: &str) -> Option<ElemType> {
    match name {
        "index" => Some(ElemType::I64),
        _ => ElemType::named(name.strip_prefix('s')?).filter(|elem| elem.is_integer()),
    }
}

fn decoded(elem: ElemType, bits: u64, text: &str) -> Result<Attr, String> {
    if elem.is_float() {
        return Ok(Attr::Float(f64::decode(elem, bits)));
    }
    if elem == ElemType::I1 {
        return Ok(Attr::Bool(bits != 0));
    }
    i64::try_from(i128::decode(elem, bits))
        .map(Attr::Int)
        .map_err(|_| format!("`{text}` is out of range for i64"))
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
