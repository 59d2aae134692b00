//! Attribute values and their text.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Dense;
use crate::tensor::{ElemType, f64_is_too_coarse, write_element};

/// The value of an attribute. Floats compare by bits, so `0.0` is not `-0.0`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attr {
    /// No value, as in `{keepdims}`.
    Flag,
    /// `true` or `false`.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f64),
    /// The text of a number that an `f64` would round wrongly for some element type. It lasts only
    /// until the parser knows that type.
    #[doc(hidden)]
    Decimal(Arc<str>),
    /// A string. Escapes can spell any bytes, so it need not be UTF-8.
    Str(Arc<[u8]>),
    /// An element type.
    Elem(ElemType),
    /// A list.
    List(Arc<[Attr]>),
    /// `dense<...> : type`.
    Dense(Dense),
    /// The name of a function, without its `@`.
    Symbol(Arc<str>),
}

impl Attr {
    /// A string.
    pub fn string(text: &str) -> Self {
        Self::Str(text.as_bytes().into())
    }

    /// A list of integers.
    pub fn ints(entries: impl IntoIterator<Item = i64>) -> Self {
        Self::List(entries.into_iter().map(Self::Int).collect())
    }

    /// A list of sizes or axes.
    pub fn sizes(entries: &[usize]) -> Self {
        Self::ints(entries.iter().map(|&entry| entry as i64))
    }

    /// The integer, if it is one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The entries, if it is a list.
    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(entries) = self { Some(entries) } else { None }
    }

    /// What it is, for a message.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Flag => "no value",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) | Self::Decimal(_) => "a float",
            Self::Str(_) => "a string",
            Self::Elem(_) => "an element type",
            Self::List(_) => "a list",
            Self::Dense(_) => "a tensor",
            Self::Symbol(_) => "a function",
        }
    }

    fn key(&self) -> Key<'_> {
        match self {
            Self::Flag => Key::Flag,
            Self::Bool(value) => Key::Bool(*value),
            Self::Int(value) => Key::Int(*value),
            Self::Float(value) => Key::Float(value.to_bits()),
            Self::Decimal(text) => Key::Decimal(text),
            Self::Str(bytes) => Key::Str(bytes),
            Self::Elem(elem) => Key::Elem(*elem),
            Self::List(entries) => Key::List(entries),
            Self::Dense(dense) => Key::Dense(dense),
            Self::Symbol(name) => Key::Symbol(name),
        }
    }
}

/// An [`Attr`] with its float as bits, which makes it comparable and hashable.
#[derive(PartialEq, Hash)]
enum Key<'a> {
    Flag,
    Bool(bool),
    Int(i64),
    Float(u64),
    Decimal(&'a str),
    Str(&'a [u8]),
    Elem(ElemType),
    List(&'a [Attr]),
    Dense(&'a Dense),
    Symbol(&'a str),
}

impl PartialEq for Attr {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Attr {}

impl Hash for Attr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag => f.write_str("unit"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => {
                let mut text = String::new();
                write_element(&mut text, ElemType::F64, value.to_bits());
                // Bare hex bits would read back as an integer, and a tie's shortest decimal as
                // a number beside the tie.
                let needs_type = text.starts_with("0x") || f64_is_too_coarse(&text, *value);
                write!(f, "{text}{}", if needs_type { " : f64" } else { "" })
            }
            Self::Decimal(text) => f.write_str(text),
            Self::Str(bytes) => write_string(f, bytes),
            Self::Elem(elem) => write!(f, "{elem}"),
            Self::List(entries) => {
                f.write_char('[')?;
                for (index, entry) in entries.iter().enumerate() {
                    write!(f, "{}{entry}", if index > 0 { ", " } else { "" })?;
                }
                f.write_char(']')
            }
            Self::Dense(dense) => write!(f, "{dense} : {}", dense.ty()),
            Self::Symbol(name) => {
                let is_bare = |c: char| c.is_ascii_alphanumeric() || "_.$-".contains(c);
                f.write_char('@')?;
                if !name.is_empty() && name.chars().all(is_bare) {
                    f.write_str(name)
                } else {
                    write_string(f, name.as_bytes())
                }
            }
        }
    }
}

/// Writes a quoted string. Letters of any script stay as they are; whatever cannot be seen, or is
/// not UTF-8, becomes a hex escape.
pub(crate) fn write_string(out: &mut impl Write, bytes: &[u8]) -> fmt::Result {
    out.write_char('"')?;
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' => write!(out, "\\{c}")?,
                '\n' => out.write_str("\\n")?,
                '\t' => out.write_str("\\t")?,
                _ if c == '\'' || c.escape_debug().len() == 1 => out.write_char(c)?,
                _ => {
                    c.encode_utf8(&mut [0; 4]).bytes().try_for_each(|b| write!(out, "\\{b:02X}"))?
                }
            }
        }
        chunk.invalid().iter().try_for_each(|byte| write!(out, "\\{byte:02X}"))?;
    }
    out.write_char('"')
}
