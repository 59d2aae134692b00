//! What an op declares about an attribute: its name, its form and its default.

use super::Attr;
use crate::tensor::ElemType;

/// An [`AttrDef`](super::AttrDef) without its Rust type, as an op lists it.
#[derive(Clone, Copy, Debug)]
pub struct AttrSpec {
    pub(crate) name: &'static str,
    pub(crate) kind: AttrKind,
    pub(crate) default: AttrDefault,
    /// The type that a number is rounded to, if that is not the op's own element type.
    pub(crate) held_as: Option<ElemType>,
}

/// What it means to leave an attribute out.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum AttrDefault {
    /// An error.
    Required,
    /// Something that no value says, as for a flag.
    Absent,
    /// For a list, this is each entry.
    Int(i64),
    Float(f64),
    Word(&'static str),
    AllAxes,
    ReversedAxes,
}

impl AttrSpec {
    pub(crate) const fn required(name: &'static str, kind: AttrKind) -> Self {
        Self { name, kind, default: AttrDefault::Required, held_as: None }
    }

    pub(crate) const fn optional(name: &'static str, kind: AttrKind) -> Self {
        Self { default: AttrDefault::Absent, ..Self::required(name, kind) }
    }

    pub(crate) const fn flag(name: &'static str) -> Self {
        Self::optional(name, AttrKind::Flag)
    }

    pub(crate) fn is_required(&self) -> bool {
        self.default == AttrDefault::Required
    }

    /// Its name, form and default, in Markdown. One that may be left out is in brackets.
    pub(crate) fn reference_entry(&self) -> String {
        let entry = match self.kind {
            AttrKind::Word(words) => {
                format!("`{}`: one of \"{}\"", self.name, words.join("\", \""))
            }
            kind => format!("`{}`: {}", self.name, kind.describe()),
        };
        let default = match self.default {
            AttrDefault::Required => return entry,
            AttrDefault::Absent => return format!("[{entry}]"),
            AttrDefault::Int(each) if self.kind.is_list() => format!("all {each}"),
            AttrDefault::Int(value) => value.to_string(),
            AttrDefault::Float(value) => format!("{value:?}"),
            AttrDefault::Word(_) => "the first".to_owned(),
            AttrDefault::AllAxes => "every axis".to_owned(),
            AttrDefault::ReversedAxes => "the axes in reverse".to_owned(),
        };
        format!("[{entry}, by default {default}]")
    }

    /// The value that means the same as leaving it out, when the first operand has this rank.
    pub(crate) fn default_value(&self, rank: usize) -> Option<Attr> {
        Some(match (self.default, self.kind.length(rank)) {
            (AttrDefault::Required | AttrDefault::Absent, _) => return None,
            (AttrDefault::Int(entry), Some(length)) => Attr::ints((0..length).map(|_| entry)),
            (AttrDefault::Int(value), None) => Attr::Int(value),
            (AttrDefault::Float(value), _) => Attr::Float(value),
            (AttrDefault::Word(word), _) => Attr::string(word),
            (AttrDefault::AllAxes, _) => Attr::ints(0..rank as i64),
            (AttrDefault::ReversedAxes, _) => Attr::ints((0..rank as i64).rev()),
        })
    }
}

/// What the parser moves into an op's own fields when it is well formed.
pub(crate) const FIELDS: [&str; 4] = ["ipu", "stage", "view", "inplace"];

pub(crate) const INPLACE_PRIORITY: &str = "inplace_priority";
/// A measured time in microseconds, which replaces the estimate.
pub(crate) const COST_US: &str = "cost_us";

/// The attributes that any op may carry.
pub(super) const HINTS: &[AttrSpec] = &[
    AttrSpec::optional(COST_US, AttrKind::Float),
    AttrSpec::optional(INPLACE_PRIORITY, AttrKind::Float),
    AttrSpec::optional("outline_tag", AttrKind::Int),
];

/// Whether an attribute only steers passes, and has no part in what its op computes.
pub(crate) fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|hint| hint.name == name)
}

/// What an attribute holds. The verifier checks the form; the finer kinds tell the generator of
/// random programs what to try.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum AttrKind {
    Flag,
    Int,
    Axis,
    Float,
    /// A list of numbers.
    Floats,
    Str,
    /// One of these strings.
    Word(&'static [&'static str]),
    Elem,
    Axes,
    Permutation,
    Shape,
    /// A list with an integer for each axis.
    PerAxis,
    /// Likewise, where each is the end of a range.
    EndPerAxis,
    /// A list with an integer for each axis but the first two.
    PerSpatialAxis,
    IntOrInts,
    Dense,
    Symbol,
}

impl AttrKind {
    /// Whether it is a list of integers.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Axes | Self::Shape) || self.length(0).is_some()
    }

    /// The number of entries in a list, if the rank of the first operand decides it.
    pub fn length(self, rank: usize) -> Option<usize> {
        match self {
            Self::Permutation | Self::PerAxis | Self::EndPerAxis => Some(rank),
            Self::PerSpatialAxis => Some(rank.saturating_sub(2)),
            _ => None,
        }
    }

    /// Whether a value has the right form. The entries of a list are not looked at.
    pub fn admits(self, value: &Attr) -> bool {
        match value {
            Attr::Flag => self == Self::Flag,
            Attr::Int(_) => matches!(self, Self::Int | Self::Axis | Self::Float | Self::IntOrInts),
            Attr::Float(_) | Attr::Decimal(_) => self == Self::Float,
            Attr::Str(_) => matches!(self, Self::Str | Self::Word(_)),
            Attr::Elem(_) => self == Self::Elem,
            Attr::List(_) => self.is_list() || matches!(self, Self::IntOrInts | Self::Floats),
            Attr::Dense(_) => self == Self::Dense,
            Attr::Symbol(_) => self == Self::Symbol,
            Attr::Bool(_) => false,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Flag => "a flag",
            Self::Int | Self::Axis => "an integer",
            Self::Float => "a number",
            Self::Floats => "a list of numbers",
            Self::Str | Self::Word(_) => "a string",
            Self::Elem => "an element type",
            Self::IntOrInts => "an integer or a list of integers",
            Self::Dense => "a tensor",
            Self::Symbol => "a function",
            _ => "a list of integers",
        }
    }
}
