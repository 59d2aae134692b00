//! Attribute values, lists of named attributes, and their text.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::tensor::{ElemType, Tensor, Type, write_element};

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
            Self::Float(_) => "a float",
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
                // Bare hex bits would read back as an integer.
                write!(f, "{text}{}", if text.starts_with("0x") { " : f64" } else { "" })
            }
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

/// The contents of a constant. When all its elements are equal, one is stored.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Dense(Arc<(Type, Tensor)>);

impl Dense {
    /// Holds a tensor's elements.
    pub fn new(tensor: Tensor) -> Self {
        let is_uniform = (1..tensor.len()).all(|index| tensor.bits(index) == tensor.bits(0));
        if is_uniform && tensor.len() > 0 {
            Self::splat(tensor.ty().clone(), tensor.bits(0))
        } else {
            Self(Arc::new((tensor.ty().clone(), tensor)))
        }
    }

    /// Fills a type with one element, at no cost in memory.
    pub(crate) fn splat(ty: Type, bits: u64) -> Self {
        let stored = if ty.element_count() == 0 { ty.clone() } else { Type::scalar(ty.elem()) };
        Self(Arc::new((ty, Tensor::from_bits(stored, [bits]))))
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.0.0
    }

    /// What is stored: a scalar when all elements are equal, and otherwise all of them.
    pub fn stored(&self) -> &Tensor {
        &self.0.1
    }

    pub(crate) fn is_splat(&self) -> bool {
        self.stored().ty().rank() == 0
    }

    /// Every element. The caller has checked that the type fits in memory.
    pub(crate) fn to_tensor(&self) -> Tensor {
        if self.is_splat() {
            Tensor::from_bits(self.ty().clone(), std::iter::repeat(self.stored().bits(0)))
        } else {
            self.stored().clone()
        }
    }
}

/// `dense<...>`, without the type.
impl fmt::Display for Dense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut elements = String::new();
        self.stored().write_elements(&mut elements, None, write_element);
        write!(f, "dense<{elements}>")
    }
}

/// Named attributes, sorted by name.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Attrs(Vec<(Cow<'static, str>, Attr)>);

impl Attrs {
    /// No attributes.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds an attribute, or replaces the one of that name.
    #[must_use]
    pub fn with(mut self, name: impl Into<Cow<'static, str>>, value: Attr) -> Self {
        let name = name.into();
        match self.position(&name) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (name, value)),
        }
        self
    }

    /// Removes an attribute and gives its value.
    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        Some(self.0.remove(self.position(name).ok()?).1)
    }

    /// Keeps the attributes whose names pass a test.
    #[must_use]
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(name, _)| keep(name)).cloned().collect())
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<&Attr> {
        Some(&self.0[self.position(name).ok()?].1)
    }

    /// Whether an attribute or flag is present.
    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_ok()
    }

    /// The value of an integer attribute.
    pub fn int(&self, name: &str) -> Option<i64> {
        self.get(name)?.as_int()
    }

    /// The value of a float attribute, for which an integer also serves.
    pub fn float(&self, name: &str) -> Option<f64> {
        match self.get(name)? {
            Attr::Float(value) => Some(*value),
            other => Some(other.as_int()? as f64),
        }
    }

    /// The entries of a list of integers.
    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.get(name)?.as_list()?.iter().map(Attr::as_int).collect()
    }

    /// The text of a string attribute, if it is UTF-8.
    pub fn text(&self, name: &str) -> Option<&str> {
        if let Attr::Str(bytes) = self.get(name)? { str::from_utf8(bytes).ok() } else { None }
    }

    /// Names and values, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attr)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a name belongs to the user: such attributes are kept and never affect a pass.
    pub fn is_users(name: &str) -> bool {
        name.contains('.') && !name.starts_with("graph.") && !name.starts_with("onnx.")
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_ref().cmp(name))
    }
}

/// Of two attributes with one name, the first is kept.
impl<N: Into<Cow<'static, str>>> FromIterator<(N, Attr)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (N, Attr)>>(entries: I) -> Self {
        let mut entries: Vec<_> =
            entries.into_iter().map(|(name, value)| (name.into(), value)).collect();
        entries.sort_by(|(a, _), (b, _)| Cow::<str>::cmp(a, b));
        entries.dedup_by(|(a, _), (b, _)| a == b);
        Self(entries)
    }
}
