//! Typed attributes: each is declared once, with its default, and read through that declaration.

use smallvec::SmallVec;

use super::{Attr, AttrDefault, AttrKind, AttrSpec, Attrs, OpError, Part, VERIFIED};
use crate::base::count;
use crate::tensor::{ElemType, Number, Type, parse_element, whole_decimal};

/// Axes, each counted from the start.
pub type Axes = SmallVec<[usize; 4]>;

/// An attribute of an op, which reads as a `T`. It is required unless it has a default.
///
/// Axes, and lists with an entry for each axis, describe the op's first operand, and the verifier
/// checks them against it.
///
/// ```
/// # use graph_opt::dialect::{AttrDef, OpDef};
/// const AXIS: AttrDef<usize> = AttrDef::axis("axis").or(-1);
/// const SORT: OpDef = OpDef::pure("sort", &["x"], "Sorts along `axis`.").attrs(&[AXIS.spec]);
/// ```
pub struct AttrDef<T> {
    /// What [`OpDef::attrs`](super::OpDef::attrs) takes.
    pub spec: AttrSpec,
    reader: fn(Field<'_>) -> Result<T, OpError>,
}

impl<T> AttrDef<T> {
    const fn new(
        name: &'static str,
        kind: AttrKind,
        reader: fn(Field<'_>) -> Result<T, OpError>,
    ) -> Self {
        Self { spec: AttrSpec::required(name, kind), reader }
    }

    const fn with_default(self, default: AttrDefault) -> Self {
        Self { spec: AttrSpec { default, ..self.spec }, ..self }
    }

    /// Its spelling in a `.gir` file.
    pub const fn name(&self) -> &'static str {
        self.spec.name
    }

    /// An error that points at its value.
    pub fn error(&self, message: impl Into<String>) -> OpError {
        Part::attr(self.name()).error(message)
    }

    /// Its value as it is written, with no default.
    pub(crate) fn written<'a>(&self, attrs: &'a Attrs) -> Option<&'a Attr> {
        attrs.get(self.name())
    }

    /// Its value on an op whose first operand has the type `first`.
    pub(crate) fn try_read(&self, attrs: &Attrs, first: Option<&Type>) -> Result<T, OpError> {
        self.spec.read_with(attrs, first, self.reader)
    }

    /// As [`Self::try_read`], for a verified op.
    pub(crate) fn read(&self, attrs: &Attrs, first: Option<&Type>) -> T {
        self.try_read(attrs, first).expect(VERIFIED)
    }
}

impl AttrDef<bool> {
    /// A flag, such as `{keepdims}`.
    pub const fn flag(name: &'static str) -> Self {
        Self::new(name, AttrKind::Flag, |field| Ok(field.value.is_some()))
            .with_default(AttrDefault::Absent)
    }
}

impl AttrDef<i64> {
    /// An integer.
    pub const fn int(name: &'static str) -> Self {
        Self::new(name, AttrKind::Int, |field| field.int())
    }

    /// Gives it a default.
    pub const fn or(self, default: i64) -> Self {
        self.with_default(AttrDefault::Int(default))
    }
}

impl AttrDef<Option<i64>> {
    /// An integer that may be left out, and has no fixed default.
    pub const fn optional_int(name: &'static str) -> Self {
        Self::new(name, AttrKind::Int, |field| Ok(field.value.and_then(Attr::as_int)))
            .with_default(AttrDefault::Absent)
    }
}

impl AttrDef<f64> {
    /// A number.
    pub const fn float(name: &'static str) -> Self {
        Self::new(name, AttrKind::Float, |field| field.float()).held_as(ElemType::F64)
    }

    /// Rounds it to a narrower float.
    pub(crate) const fn held_as(self, elem: ElemType) -> Self {
        Self { spec: AttrSpec { held_as: Some(elem), ..self.spec }, ..self }
    }

    /// Gives it a default.
    pub const fn or(self, default: f64) -> Self {
        self.with_default(AttrDefault::Float(default))
    }
}

impl AttrDef<u64> {
    /// A number that must fit the op's element type. It reads as the bits of that element.
    pub(crate) const fn element(name: &'static str) -> Self {
        Self::new(name, AttrKind::Float, |field| field.element())
    }

    pub(crate) const fn or(self, default: f64) -> Self {
        self.with_default(AttrDefault::Float(default))
    }
}

impl AttrDef<usize> {
    /// An axis. A negative one counts from the end, and reads as counted from the start.
    pub const fn axis(name: &'static str) -> Self {
        Self::new(name, AttrKind::Axis, |field| field.axis())
    }

    /// Gives it a default.
    pub const fn or(self, default: i64) -> Self {
        self.with_default(AttrDefault::Int(default))
    }
}

impl AttrDef<Axes> {
    /// A list of distinct axes: by default, all.
    pub const fn axes(name: &'static str) -> Self {
        Self::new(name, AttrKind::Axes, |field| field.axes()).with_default(AttrDefault::AllAxes)
    }

    /// A list of every axis: by default, from the last to the first.
    pub const fn permutation(name: &'static str) -> Self {
        Self::new(name, AttrKind::Permutation, |field| field.axes())
            .with_default(AttrDefault::ReversedAxes)
    }
}

impl AttrDef<Vec<i64>> {
    /// A list of any length, such as a shape.
    pub const fn list(name: &'static str) -> Self {
        Self::list_of(name, AttrKind::Shape)
    }

    /// A list with an integer for each axis.
    pub const fn per_axis(name: &'static str) -> Self {
        Self::list_of(name, AttrKind::PerAxis)
    }

    pub(crate) const fn list_of(name: &'static str, kind: AttrKind) -> Self {
        Self::new(name, kind, |field| Ok(field.entries()?.collect()))
    }

    /// Gives a list with an integer for each axis a default: this, for every axis.
    pub const fn or(self, entry: i64) -> Self {
        assert!(!matches!(self.spec.kind, AttrKind::Shape), "a list of any length has no default");
        self.with_default(AttrDefault::Int(entry))
    }
}

impl AttrDef<ElemType> {
    /// An element type.
    pub const fn elem(name: &'static str) -> Self {
        Self::new(name, AttrKind::Elem, |field| match field.value {
            Some(&Attr::Elem(elem)) => Ok(elem),
            _ => Err(field.malformed()),
        })
    }
}

impl AttrDef<String> {
    /// A string. Bytes that are not UTF-8 read as U+FFFD.
    pub const fn string(name: &'static str) -> Self {
        Self::new(name, AttrKind::Str, |field| match field.value {
            Some(Attr::Str(bytes)) => Ok(String::from_utf8_lossy(bytes).into_owned()),
            _ => Err(field.malformed()),
        })
    }
}

impl AttrDef<&'static str> {
    /// One of some strings: by default, the first.
    pub(crate) const fn word(name: &'static str, words: &'static [&'static str]) -> Self {
        Self::new(name, AttrKind::Word(words), |field| field.word())
            .with_default(AttrDefault::Word(words[0]))
    }
}

impl AttrDef<Option<Vec<f32>>> {
    /// A list of numbers that may be left out.
    pub(crate) const fn floats(name: &'static str) -> Self {
        let floats = Self::new(name, AttrKind::Floats, |field| field.floats());
        let spec =
            AttrSpec { held_as: Some(ElemType::F32), default: AttrDefault::Absent, ..floats.spec };
        Self { spec, ..floats }
    }
}

impl AttrSpec {
    /// Checks a well-formed attribute against the first operand, so that reading it cannot fail.
    pub(super) fn check(&self, attrs: &Attrs, first: Option<&Type>) -> Result<(), OpError> {
        // A list's default is made to fit.
        if self.kind.is_list() && self.default != AttrDefault::Required && !attrs.has(self.name) {
            return Ok(());
        }
        self.read_with(attrs, first, |field| match field.spec.kind {
            AttrKind::Axis => field.axis().map(drop),
            AttrKind::Axes | AttrKind::Permutation => field.axes().map(drop),
            AttrKind::Float if field.spec.held_as.is_none() => field.element().map(drop),
            AttrKind::Word(_) => field.word().map(drop),
            AttrKind::Floats => field.floats().map(drop),
            kind if kind.is_list() => field.entries().map(drop),
            _ => Ok(()),
        })
    }

    fn read_with<T>(
        &self,
        attrs: &Attrs,
        first: Option<&Type>,
        reader: fn(Field<'_>) -> Result<T, OpError>,
    ) -> Result<T, OpError> {
        let (rank, elem) = first.map_or((0, ElemType::F64), |ty| (ty.rank(), ty.elem()));
        let written = attrs.get(self.name);
        let default = if written.is_none() { self.default_value(rank) } else { None };
        reader(Field { spec: self, value: written.or(default.as_ref()), rank, elem })
    }
}

/// An attribute's value or else its default, with the operand that it describes.
#[derive(Clone, Copy)]
struct Field<'a> {
    spec: &'a AttrSpec,
    value: Option<&'a Attr>,
    rank: usize,
    elem: ElemType,
}

impl Field<'_> {
    fn error(self, message: String) -> OpError {
        Part::attr(self.spec.name).error(message)
    }

    fn malformed(self) -> OpError {
        self.error(format!("`{}` must be {}", self.spec.name, self.spec.kind.describe()))
    }

    fn int(self) -> Result<i64, OpError> {
        self.value.and_then(Attr::as_int).ok_or_else(|| self.malformed())
    }

    fn float(self) -> Result<f64, OpError> {
        let elem = self.spec.held_as.unwrap_or(self.elem);
        let bits = match self.value {
            Some(&Attr::Int(whole)) => i128::from(whole).encode(elem),
            Some(&Attr::Float(float)) => float.encode(elem),
            Some(Attr::Decimal(text)) => {
                parse_element(elem, text).map_err(|why| self.error(why))?
            }
            _ => return Err(self.malformed()),
        };
        Ok(f64::decode(elem, bits))
    }

    fn floats(self) -> Result<Option<Vec<f32>>, OpError> {
        let entry = |entry| Ok(Self { value: Some(entry), ..self }.float()? as f32);
        self.value.and_then(Attr::as_list).map(|list| list.iter().map(entry).collect()).transpose()
    }

    fn word(self) -> Result<&'static str, OpError> {
        let (AttrKind::Word(words), Some(Attr::Str(written))) = (self.spec.kind, self.value) else {
            return Err(self.malformed());
        };
        let unknown = || self.error(format!("`{}` must be one of {words:?}", self.spec.name));
        words.iter().copied().find(|word| word.as_bytes() == &**written).ok_or_else(unknown)
    }

    fn element(self) -> Result<u64, OpError> {
        let value = self.value.ok_or_else(|| self.malformed())?;
        to_element(value, self.elem).map_err(|why| {
            self.error(format!("`{}` is {value}, which is {why} {}", self.spec.name, self.elem))
        })
    }

    fn axis(self) -> Result<usize, OpError> {
        resolve_axis(self.int()?, self.rank).map_err(|why| self.error(why))
    }

    fn axes(self) -> Result<Axes, OpError> {
        let (name, mut axes) = (self.spec.name, Axes::new());
        for (index, entry) in self.entries()?.enumerate() {
            let error = |why| Part::entry(name, index).error(why);
            let axis = resolve_axis(entry, self.rank).map_err(error)?;
            if axes.contains(&axis) {
                return Err(error(format!("axis {axis} appears twice in `{name}`")));
            }
            axes.push(axis);
        }
        Ok(axes)
    }

    fn entries(self) -> Result<impl Iterator<Item = i64>, OpError> {
        let AttrSpec { name, kind, .. } = *self.spec;
        let entries = self.value.and_then(Attr::as_list).ok_or_else(|| self.malformed())?;
        if let Some(length) = kind.length(self.rank).filter(|&length| length != entries.len()) {
            let (has, needs) = (count(entries.len(), "entry"), count(length, "axis"));
            let which = match kind {
                AttrKind::PerSpatialAxis => ", those after the batch and the channels",
                _ => "",
            };
            let message = format!("`{name}` has {has}, but needs one for each of {needs}{which}");
            return Err(self.error(message));
        }
        // The verifier has checked the form of each entry.
        Ok(entries.iter().map(|entry| entry.as_int().unwrap_or_default()))
    }
}

/// The bits of a number as an element, or the words that go between "which is" and the type.
pub(crate) fn to_element(value: &Attr, elem: ElemType) -> Result<u64, &'static str> {
    const TOO_LARGE: &str = "out of range for";
    const NOT_WHOLE: &str = "not whole, but the elements are";
    let finite = |bits| Some(bits).filter(|&bits| f64::decode(elem, bits).is_finite());
    let whole = match *value {
        Attr::Float(float) if elem.is_float() && !float.is_finite() => {
            return Ok(float.encode(elem));
        }
        Attr::Float(float) if elem.is_float() => {
            return finite(float.encode(elem)).ok_or(TOO_LARGE);
        }
        Attr::Decimal(ref text) if elem.is_float() => {
            return parse_element(elem, text).map_err(|_| TOO_LARGE);
        }
        Attr::Float(float) if float.fract() == 0.0 => float as i128,
        Attr::Decimal(ref text) => match whole_decimal(text).ok_or(NOT_WHOLE)? {
            // No attribute can hold it.
            whole if elem == ElemType::U64 && whole > i64::MAX.into() => {
                return Err("neither an i64 nor an f64, so it cannot become a");
            }
            whole => whole,
        },
        Attr::Int(whole) => whole.into(),
        _ => return Err(NOT_WHOLE),
    };
    let fits = elem.is_float() || elem.range().contains(&whole);
    finite(whole.encode(elem)).filter(|_| fits).ok_or(TOO_LARGE)
}

pub(crate) fn resolve_axis(axis: i64, rank: usize) -> Result<usize, String> {
    let from_start = if axis < 0 { axis + rank as i64 } else { axis };
    let resolved = usize::try_from(from_start).ok().filter(|&axis| axis < rank);
    resolved.ok_or_else(|| format!("axis {axis} is out of range for a tensor of rank {rank}"))
}
