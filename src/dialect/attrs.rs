//! Lists of named attributes.

use std::borrow::Cow;

use super::Attr;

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
    pub(crate) fn remove(&mut self, name: &str) -> Option<Attr> {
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

    /// Whether a name belongs to the user or to the user's ONNX model: such attributes are kept and
    /// never affect a pass.
    pub(crate) fn is_users(name: &str) -> bool {
        name.contains('.') && !name.starts_with("graph.") && !name.starts_with("onnx.")
            || Self::is_onnx_metadata(name)
    }

    /// A flag on an imported entry: export may merge its nodes, and lose their names.
    pub(crate) const ONNX_SIMPLIFIED: &str = "onnx.model.simplified";

    /// Whether an attribute holds a name, a doc string or the like from an ONNX model.
    pub(crate) fn is_onnx_metadata(name: &str) -> bool {
        let holders = ["model", "graph", "node", "value"];
        name.strip_prefix("onnx.").is_some_and(|rest| holders.iter().any(|h| rest.starts_with(h)))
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
