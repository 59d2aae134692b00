//! What inference and evaluation are given, the checks that they share, and how they object.

use smallvec::SmallVec;

use super::{Attr, Attrs};
use crate::base::count;
use crate::tensor::{ElemType, Number, Tensor, Type, parse_element, whole_decimal};

/// Why an op is invalid, or cannot run.
#[derive(Clone, Debug)]
pub(crate) struct OpError {
    pub part: Part,
    pub message: String,
}

/// The part of an op's text that an error points at.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum Part {
    Name,
    Operand(usize),
    AttrName(String),
    AttrValue(String),
    AttrEntry(String, usize),
    ResultType(usize),
    After(usize),
}

impl Part {
    pub fn attr(name: &str) -> Self {
        Self::AttrValue(name.to_owned())
    }

    pub fn entry(name: &str, index: usize) -> Self {
        Self::AttrEntry(name.to_owned(), index)
    }

    pub fn error(self, message: impl Into<String>) -> OpError {
        OpError { part: self, message: message.into() }
    }
}

impl From<String> for OpError {
    fn from(message: String) -> Self {
        Part::Name.error(message)
    }
}

/// A set of element types.
#[derive(Clone, Copy)]
pub(crate) enum Elems {
    Any,
    Numbers,
    Floats,
    Integers,
    Booleans,
}

/// Axes, each counted from the start.
pub(crate) type Axes = SmallVec<[usize; 4]>;

/// An op as inference sees it. Its number of operands and the form of its attributes are right.
pub(crate) struct Signature<'a> {
    pub name: &'static str,
    pub operands: &'a [&'a Type],
    pub attrs: &'a Attrs,
    pub replicas: usize,
}

/// A verified op as evaluation sees it.
pub(crate) struct Inputs<'a> {
    pub operands: &'a [&'a Tensor],
    pub attrs: &'a Attrs,
}

impl Signature<'_> {
    /// The type of an operand whose elements must be among `elems`.
    pub fn operand(&self, index: usize, elems: Elems) -> Result<&Type, OpError> {
        let ty = self.operands[index];
        let wanted = match elems {
            Elems::Numbers if ty.elem() == ElemType::I1 => "integer or float",
            Elems::Floats if !ty.elem().is_float() => "float",
            Elems::Integers if !ty.elem().is_integer() => "integer",
            Elems::Booleans if ty.elem() != ElemType::I1 => "i1",
            _ => return Ok(ty),
        };
        Err(Part::Operand(index)
            .error(format!("`{}` needs {wanted} elements here, but this is {ty}", self.name)))
    }

    /// The element type that some operands share, which must be among `elems`.
    pub fn shared_elem(
        &self,
        indices: impl IntoIterator<Item = usize>,
        elems: Elems,
    ) -> Result<ElemType, OpError> {
        let mut indices = indices.into_iter();
        let first = self.operand(indices.next().unwrap_or(0), elems)?.elem();
        match indices.find(|&index| self.operands[index].elem() != first) {
            None => Ok(first),
            Some(index) => Err(Part::Operand(index).error(format!(
                "the operands of `{}` must share an element type, but are {first} and {}; convert \
                 one with `cast`",
                self.name,
                self.operands[index].elem()
            ))),
        }
    }
}

/// Attributes read against the operand that they describe.
impl Attrs {
    /// The attribute `axis`, or `default` when it is absent.
    pub(crate) fn axis(&self, rank: usize, default: i64) -> Result<usize, OpError> {
        resolve_axis(self.int("axis").unwrap_or(default), rank)
            .map_err(|why| Part::attr("axis").error(why))
    }

    /// A list of distinct axes; every axis when it is absent.
    pub(crate) fn axes(&self, name: &str, rank: usize) -> Result<Axes, OpError> {
        let Some(written) = self.get(name).and_then(Attr::as_list) else {
            return Ok((0..rank).collect());
        };
        let mut axes = Axes::new();
        for (index, entry) in written.iter().filter_map(Attr::as_int).enumerate() {
            let axis =
                resolve_axis(entry, rank).map_err(|why| Part::entry(name, index).error(why))?;
            if axes.contains(&axis) {
                return Err(Part::entry(name, index)
                    .error(format!("axis {axis} appears twice in `{name}`")));
            }
            axes.push(axis);
        }
        Ok(axes)
    }

    /// A list with an entry for each axis; all `default` when it is absent.
    pub(crate) fn per_axis(
        &self,
        name: &str,
        rank: usize,
        default: i64,
    ) -> Result<Vec<i64>, OpError> {
        let entries = self.ints(name).unwrap_or_else(|| vec![default; rank]);
        check_one_for_each_axis(name, entries.len(), rank)?;
        Ok(entries)
    }

    /// The bits of a number converted to an element type; zero when it is absent.
    pub(crate) fn element(&self, name: &str, elem: ElemType) -> Result<u64, OpError> {
        let Some(value) = self.get(name) else { return Ok(0) };
        let wrong = |why: &str| {
            Part::attr(name).error(format!("`{name}` is {value}, which is {why} {elem}"))
        };
        let (too_large, not_whole) =
            (|| wrong("out of range for"), || wrong("not whole, but the elements are"));
        let finite = |bits| Some(bits).filter(|&bits| f64::decode(elem, bits).is_finite());
        let whole = match *value {
            Attr::Float(float) if elem.is_float() && !float.is_finite() => {
                return Ok(float.encode(elem));
            }
            Attr::Float(float) if elem.is_float() => {
                return finite(float.encode(elem)).ok_or_else(too_large);
            }
            Attr::Decimal(ref text) if elem.is_float() => {
                return parse_element(elem, text).map_err(|_| too_large());
            }
            Attr::Float(float) if float.fract() == 0.0 => float as i128,
            Attr::Decimal(ref text) => match whole_decimal(text).ok_or_else(not_whole)? {
                // No attribute can hold it.
                whole if elem == ElemType::U64 && whole > i64::MAX.into() => {
                    return Err(wrong("neither an i64 nor an f64, so it cannot become a"));
                }
                whole => whole,
            },
            Attr::Int(whole) => whole.into(),
            _ => return Err(not_whole()),
        };
        let fits = elem.is_float() || elem.range().contains(&whole);
        finite(whole.encode(elem)).filter(|_| fits).ok_or_else(too_large)
    }
}

pub(super) fn check_one_for_each_axis(
    name: &str,
    entries: usize,
    rank: usize,
) -> Result<(), OpError> {
    if entries == rank {
        return Ok(());
    }
    let (has, needs) = (count(entries, "entry"), count(rank, "axis"));
    Err(Part::attr(name).error(format!("`{name}` has {has}, but needs one for each of {needs}")))
}

pub(crate) fn resolve_axis(axis: i64, rank: usize) -> Result<usize, String> {
    let from_start = if axis < 0 { axis + rank as i64 } else { axis };
    let resolved = usize::try_from(from_start).ok().filter(|&axis| axis < rank);
    resolved.ok_or_else(|| format!("axis {axis} is out of range for a tensor of rank {rank}"))
}
