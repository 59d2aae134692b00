//! The functions and operators of rules. Each gives `None` where it is not defined, and the rule
//! then does not apply.

use std::cmp::Ordering;

use crate::dialect::Attr;
use crate::tensor::{ElemType, Type};

/// What a rule may ask about a value.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub ty: Type,
    pub is_constant: bool,
    pub is_used_once: bool,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub name: &'static str,
    pub(super) body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    OfValue(fn(&Facts) -> Attr),
    Unary(fn(&Attr) -> Option<Attr>),
    Binary(fn(&Attr, &Attr) -> Option<Attr>),
}

use Body::{Binary, OfValue, Unary};

const fn function(name: &'static str, body: Body) -> Function {
    Function { name, body }
}

pub(crate) const FUNCTIONS: &[Function] = &[
    function("is_float", OfValue(|x| Attr::Bool(x.ty.elem().is_float()))),
    function("is_integer", OfValue(|x| Attr::Bool(x.ty.elem().is_integer()))),
    function("is_constant", OfValue(|x| Attr::Bool(x.is_constant))),
    function("used_once", OfValue(|x| Attr::Bool(x.is_used_once))),
    function("elem", OfValue(|x| Attr::Elem(x.ty.elem()))),
    function("rank", OfValue(|x| Attr::Int(x.ty.rank() as i64))),
    function("shape", OfValue(|x| Attr::sizes(x.ty.shape()))),
    function("not", Unary(|truth| Some(Attr::Bool(*truth == Attr::Bool(false))))),
    function("inverse", Unary(inverse)),
    function("at", Binary(at)),
    function("holds", Binary(holds)),
    function("is_normal", Binary(is_normal)),
    function("+", Binary(|a, b| arithmetic(a, b, i64::checked_add, |a, b| a + b))),
    function("-", Binary(|a, b| arithmetic(a, b, i64::checked_sub, |a, b| a - b))),
    function("*", Binary(|a, b| arithmetic(a, b, i64::checked_mul, |a, b| a * b))),
    function("/", Binary(|a, b| arithmetic(a, b, exact_quotient, |a, b| a / b))),
    function("==", Binary(|a, b| Some(Attr::Bool(are_equal(a, b))))),
    function("!=", Binary(|a, b| Some(Attr::Bool(!are_equal(a, b))))),
    function("<", Binary(|a, b| Some(Attr::Bool(order(a, b)?.is_lt())))),
    function("<=", Binary(|a, b| Some(Attr::Bool(order(a, b)?.is_le())))),
    function(">", Binary(|a, b| Some(Attr::Bool(order(a, b)?.is_gt())))),
    function(">=", Binary(|a, b| Some(Attr::Bool(order(a, b)?.is_ge())))),
];

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    pub fn arity(&self) -> usize {
        if let Binary(_) = self.body { 2 } else { 1 }
    }

    /// Whether it takes a `%x`, and not an attribute.
    pub fn takes_value(&self) -> bool {
        matches!(self.body, OfValue(_))
    }
}

pub(super) fn as_float(number: &Attr) -> Option<f64> {
    match *number {
        Attr::Float(float) => Some(float),
        _ => Some(number.as_int()? as f64),
    }
}

/// On lists it works entry by entry, and a number stands for a list of itself. It never overflows.
fn arithmetic(
    a: &Attr,
    b: &Attr,
    on_integers: fn(i64, i64) -> Option<i64>,
    on_floats: fn(f64, f64) -> f64,
) -> Option<Attr> {
    let each = |a, b| arithmetic(a, b, on_integers, on_floats);
    let entries: Option<_> = match (a, b) {
        (Attr::List(a), Attr::List(b)) if a.len() != b.len() => None,
        (Attr::List(a), Attr::List(b)) => a.iter().zip(&**b).map(|(a, b)| each(a, b)).collect(),
        (Attr::List(a), _) => a.iter().map(|a| each(a, b)).collect(),
        (_, Attr::List(b)) => b.iter().map(|b| each(a, b)).collect(),
        (&Attr::Int(a), &Attr::Int(b)) => return on_integers(a, b).map(Attr::Int),
        _ => {
            let result = on_floats(as_float(a)?, as_float(b)?);
            return result.is_finite().then_some(Attr::Float(result));
        }
    };
    entries.map(Attr::List)
}

fn exact_quotient(a: i64, b: i64) -> Option<i64> {
    (a.checked_rem(b)? == 0).then(|| a / b)
}

fn order(a: &Attr, b: &Attr) -> Option<Ordering> {
    match (a, b) {
        (Attr::Int(a), Attr::Int(b)) => Some(a.cmp(b)),
        _ => as_float(a)?.partial_cmp(&as_float(b)?),
    }
}

fn are_equal(a: &Attr, b: &Attr) -> bool {
    order(a, b).map_or_else(|| a == b, Ordering::is_eq)
}

fn inverse(permutation: &Attr) -> Option<Attr> {
    let axes = permutation.as_list()?;
    let position = |axis| axes.iter().position(|each| *each == Attr::Int(axis as i64));
    Some(Attr::sizes(&(0..axes.len()).map(position).collect::<Option<Vec<_>>>()?))
}

/// An entry of a list, or with a list of indices a list of entries.
fn at(list: &Attr, index: &Attr) -> Option<Attr> {
    if let Attr::List(indices) = index {
        return indices.iter().map(|index| at(list, index)).collect::<Option<_>>().map(Attr::List);
    }
    let (entries, index) = (list.as_list()?, index.as_int()?);
    let index = if index < 0 { index + entries.len() as i64 } else { index };
    entries.get(usize::try_from(index).ok()?).cloned()
}

/// The bits of a float's significand, and its largest exponent.
fn precision(elem: ElemType) -> Option<(i32, i32)> {
    match elem {
        ElemType::F16 => Some((11, 15)),
        ElemType::BF16 => Some((8, 127)),
        ElemType::F32 => Some((24, 127)),
        ElemType::F64 => Some((53, 1023)),
        _ => None,
    }
}

/// Whether the first element type has every value of the second.
fn holds(wide: &Attr, narrow: &Attr) -> Option<Attr> {
    let (&Attr::Elem(wide), &Attr::Elem(narrow)) = (wide, narrow) else { return None };
    Some(Attr::Bool(match (precision(wide), precision(narrow)) {
        (Some(wide), Some(narrow)) => wide.0 >= narrow.0 && wide.1 >= narrow.1,
        (Some((bits, _)), None) => *narrow.range().end() < 1 << bits,
        (None, Some(_)) => false,
        (None, None) => {
            wide.range().contains(narrow.range().start())
                && wide.range().contains(narrow.range().end())
        }
    }))
}

/// Whether a float type holds a number at full precision, so not as 0 or an infinity.
fn is_normal(number: &Attr, elem: &Attr) -> Option<Attr> {
    let &Attr::Elem(elem) = elem else { return None };
    let (_, exponent) = precision(elem)?;
    let normal = 2f64.powi(1 - exponent)..2f64.powi(exponent);
    Some(Attr::Bool(normal.contains(&as_float(number)?.abs())))
}
