//! What each variable last matched, or was given by `-D`.

use std::borrow::Cow;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use crate::base::did_you_mean;

#[derive(Clone)]
pub(super) enum Value<'a> {
    Text(Cow<'a, [u8]>),
    Number(BigInt),
}

#[derive(Clone, Default)]
pub(super) struct Variables<'a>(FxHashMap<&'a str, Value<'a>>);

impl<'a> Variables<'a> {
    pub fn define(&mut self, name: &'a str, value: Value<'a>) {
        self.0.insert(name, value);
    }

    pub fn text(&self, name: &str) -> Option<&[u8]> {
        match self.0.get(name)? {
            Value::Text(text) => Some(text),
            Value::Number(_) => None,
        }
    }

    pub fn number(&self, name: &str) -> Option<BigInt> {
        match self.0.get(name)? {
            Value::Number(number) => Some(number.clone()),
            Value::Text(_) => None,
        }
    }

    /// Forgets all but those named `$NAME`.
    pub fn end_scope(&mut self) {
        self.0.retain(|name, _| name.starts_with('$'));
    }

    /// Why a use of `name` found no value.
    pub fn explain_missing(&self, name: &str) -> String {
        match self.0.get(name) {
            Some(Value::Number(_)) => format!("`{name}` is a number; write `[[#{name}]]`"),
            Some(Value::Text(_)) => format!("`{name}` is a text; define it as `[[#{name}:]]`"),
            None => {
                let mut names: Vec<&str> = self.0.keys().copied().collect();
                names.sort_unstable();
                format!("the variable `{name}` is not defined{}", did_you_mean("", name, names))
            }
        }
    }
}
