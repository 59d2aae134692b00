//! The values of attributes.

use std::mem::take;

use super::{Builder, Fatal, top};
use crate::base::{Diagnostic, Span};
use crate::ir::{Attr, ElemType, MAX_NESTING};
use crate::tensor::{Number, f64_is_too_coarse, parse_element};
use crate::text::literal;
use crate::text::token::Lexeme;

/// A whole value, with the number that it is if an op may have to judge that by its text.
#[derive(Clone)]
pub(in crate::text) struct Value {
    pub attr: Attr,
    /// A float with no type, that an `f64` is too coarse for.
    pub decimal: Option<Lexeme>,
    /// A hex number with no type.
    pub hex: Option<Span>,
}

impl Value {
    pub const FLAG: Self = Self { attr: Attr::Flag, decimal: None, hex: None };
}

/// The value that is being parsed.
#[derive(Default)]
pub(super) struct Pending {
    stack: Vec<Attr>,
    list_depth: usize,
    has_mistake: bool,
    last_decimal: Option<Lexeme>,
    last_hex: Option<Span>,
}

impl Builder<'_> {
    fn push_value(&mut self, value: Result<Attr, Diagnostic>) {
        let value = self.or_report(value);
        self.push_value_or_mistake(value);
    }

    fn push_value_or_mistake(&mut self, value: Option<Attr>) {
        self.value.has_mistake |= value.is_none();
        self.value.stack.push(value.unwrap_or(Attr::Flag));
    }

    /// `1` and `1.5`, or `1 : i64` and `1.5 : f64` as MLIR prints them.
    pub fn number_value(&mut self, number: Lexeme, ty: Option<Lexeme>) {
        let text = number.text(self.text);
        let is_hex = text.starts_with("0x");
        let is_float = !is_hex && text.contains(['.', 'e', 'E', 'n']);
        if is_hex && ty.is_none() && self.value.list_depth == 0 {
            self.value.last_hex = Some(number.span);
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
        if let (Ok(Attr::Float(nearest)), None, 0) = (&value, ty, self.value.list_depth) {
            self.value.last_decimal = f64_is_too_coarse(text, *nearest).then_some(number);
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
        let value = self.aliased_value(name, self.value.list_depth);
        if let (Some(value), 0) = (&value, self.value.list_depth) {
            (self.value.last_decimal, self.value.last_hex) = (value.decimal, value.hex);
        }
        self.push_value_or_mistake(value.map(|value| value.attr));
    }

    /// Takes the value that was just parsed, unless it has a mistake.
    pub(super) fn pop_value(&mut self) -> Option<Value> {
        let (decimal, hex) = (self.value.last_decimal.take(), self.value.last_hex.take());
        let (attr, has_mistake) = (self.value.stack.pop(), take(&mut self.value.has_mistake));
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
        self.value.list_depth += 1;
        if self.value.list_depth > MAX_NESTING {
            let message = format!("lists nest too deeply: the limit is {MAX_NESTING} levels");
            return Err(Diagnostic::error(message).at(bracket.span).into());
        }
        Ok(())
    }

    pub fn close_list(&mut self, length: u32) {
        self.value.list_depth -= 1;
        let list = self.value.stack.drain(top(&self.value.stack, length)..).collect();
        self.value.stack.push(Attr::List(list));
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
