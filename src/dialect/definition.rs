//! What an op's definition consists of.

use super::{Attr, Attrs, Inputs, OpError, Signature};
use crate::tensor::{ElemType, Number, Tensor, Type};

pub(crate) type Infer = fn(&Signature<'_>) -> Result<Type, OpError>;

/// Fills a zeroed tensor of the result's type. It is called only for a verified op.
pub(crate) type Evaluate = fn(&Inputs<'_>, &mut Tensor) -> Result<(), OpError>;

pub(crate) struct OpDef {
    pub name: &'static str,
    /// One sentence for the op reference.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test makes the manual from it"))]
    pub summary: &'static str,
    /// The operands' names. The last may end in `?` (optional), `+` (one or more) or `*` (any).
    pub operands: &'static [&'static str],
    /// In printed order.
    pub attrs: &'static [AttrDef],
    pub results: Results,
    /// Absent when the results depend on more than the operands and attributes.
    pub evaluate: Option<Evaluate>,
    pub may_be_view: bool,
    pub may_be_in_place: bool,
    pub effect: Effect,
    pub may_fail: MayFail,
    /// Whether it compiles to so much code that outlining it pays.
    pub is_heavy: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Results {
    None,
    /// One, whose type follows from the operands and attributes.
    Inferred(Infer),
    /// One, whose type must be written.
    Written,
    /// Any number, whose types must be written.
    AnyWritten,
    /// One for each operand, with its type.
    LikeOperands,
    /// Those of the op's regions or callee.
    OfBody,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    None,
    /// Seen outside the program.
    Host,
    /// Every replica must reach it, and in the same order.
    Collective,
}

/// Whether a valid op can stop a run with an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MayFail {
    Never,
    /// When its second operand is an integer that may be zero.
    OnIntegers,
    Always,
}

impl OpDef {
    /// A pure op with fresh storage, no attributes and no results: what definitions start from.
    pub const fn new(
        name: &'static str,
        operands: &'static [&'static str],
        summary: &'static str,
    ) -> Self {
        Self {
            name,
            summary,
            operands,
            attrs: &[],
            results: Results::None,
            evaluate: None,
            may_be_view: false,
            may_be_in_place: false,
            effect: Effect::None,
            may_fail: MayFail::Never,
            is_heavy: false,
        }
    }

    pub const fn attrs(self, attrs: &'static [AttrDef]) -> Self {
        Self { attrs, ..self }
    }

    pub const fn results(self, results: Results) -> Self {
        Self { results, ..self }
    }

    pub const fn infer(self, infer: Infer) -> Self {
        self.results(Results::Inferred(infer))
    }

    pub const fn evaluate(self, evaluate: Evaluate) -> Self {
        Self { evaluate: Some(evaluate), ..self }
    }

    pub const fn viewable(self) -> Self {
        Self { may_be_view: true, ..self }
    }

    pub const fn overwriting(self) -> Self {
        Self { may_be_in_place: true, ..self }
    }

    pub const fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub const fn failing(self, may_fail: MayFail) -> Self {
        Self { may_fail, ..self }
    }

    pub const fn heavy(self) -> Self {
        Self { is_heavy: true, ..self }
    }

    /// The fewest and the most operands.
    pub fn arity(&self) -> (usize, usize) {
        let named = self.operands.len();
        match self.operands.last().and_then(|name| name.bytes().last()) {
            Some(b'?') => (named - 1, named),
            Some(b'+') => (named, usize::MAX),
            Some(b'*') => (named - 1, usize::MAX),
            _ => (named, named),
        }
    }

    /// Its own attributes, then those that any op takes.
    pub fn declared_attrs(&self) -> impl Iterator<Item = &'static AttrDef> + use<> {
        self.attrs.iter().chain(HINTS)
    }

    /// Turns integers into floats where floats are expected, so that equal ops have equal
    /// attributes. An integer that no float equals stays as it is.
    pub fn normalize(&self, mut attrs: Attrs) -> Attrs {
        for declared in self.declared_attrs().filter(|attr| attr.kind == AttrKind::Float) {
            if let Some(whole) = attrs.int(declared.name)
                && whole as f64 as i128 == whole.into()
            {
                attrs = attrs.with(declared.name, Attr::Float(whole as f64));
            }
        }
        attrs
    }

    /// Replaces each [`Attr::Decimal`] by a number that gives the element that its text does.
    pub fn round_decimals(&self, attrs: &Attrs, result: Option<ElemType>) -> Attrs {
        let round = |name: &str, text: &str| {
            let nearest: f64 = text.parse().ok()?;
            let declared = self.attrs.iter().find(|attr| attr.name == name);
            let elem = declared.and_then(|attr| attr.held_as.or(result)).unwrap_or(ElemType::F64);
            Some(match attrs.element(name, elem) {
                Ok(bits) if !elem.is_float() => Attr::Int(i128::decode(elem, bits) as i64),
                Ok(bits) if bits != nearest.encode(elem) => Attr::Float(f64::decode(elem, bits)),
                _ => Attr::Float(nearest),
            })
        };
        let rounded = attrs.iter().filter_map(|(name, value)| match value {
            Attr::Decimal(text) => Some((name.to_owned(), round(name, text)?)),
            _ => None,
        });
        self.normalize(rounded.fold(attrs.clone(), |attrs, (name, value)| attrs.with(name, value)))
    }

    /// Runs the op, if it has a kernel. The caller has checked that `result` fits in memory.
    pub fn run(&self, inputs: &Inputs<'_>, result: &Type) -> Option<Result<Tensor, OpError>> {
        let evaluate = self.evaluate?;
        let mut out = Tensor::zeros(result.clone());
        // An empty result may have axes of any size, which no kernel should loop over.
        Some(if out.len() == 0 { Ok(out) } else { evaluate(inputs, &mut out).map(|()| out) })
    }
}

pub(crate) const INPLACE_PRIORITY: &str = "inplace_priority";

/// Whether an attribute only steers passes, and has no part in what its op computes.
pub(crate) fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|hint| hint.name == name)
}

/// The attributes that any op may carry.
const HINTS: &[AttrDef] = &[
    AttrDef::optional(INPLACE_PRIORITY, AttrKind::Float),
    AttrDef::optional("outline_tag", AttrKind::Int),
];

pub(crate) struct AttrDef {
    pub name: &'static str,
    pub kind: AttrKind,
    pub is_required: bool,
    /// The type that a number is rounded to, if that is not the result's element type.
    pub held_as: Option<ElemType>,
}

impl AttrDef {
    pub const fn required(name: &'static str, kind: AttrKind) -> Self {
        Self { name, kind, is_required: true, held_as: None }
    }

    pub const fn optional(name: &'static str, kind: AttrKind) -> Self {
        Self { name, kind, is_required: false, held_as: None }
    }

    pub const fn held_as(self, elem: ElemType) -> Self {
        Self { held_as: Some(elem), ..self }
    }

    pub const fn flag(name: &'static str) -> Self {
        Self::optional(name, AttrKind::Flag)
    }
}

/// What an attribute holds. The verifier checks the form; the finer kinds tell the generator of
/// random programs what to try.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum AttrKind {
    Flag,
    Int,
    Axis,
    Float,
    Str,
    Elem,
    Axes,
    Permutation,
    Shape,
    /// A list with an integer for each axis.
    PerAxis,
    /// A list with an integer for each axis but the first two.
    PerSpatialAxis,
    IntOrInts,
    Dense,
    Symbol,
}

impl AttrKind {
    pub fn is_list(self) -> bool {
        matches!(
            self,
            Self::Axes | Self::Permutation | Self::Shape | Self::PerAxis | Self::PerSpatialAxis
        )
    }

    /// Whether a value has the right form. The entries of a list are not looked at.
    pub fn admits(self, value: &Attr) -> bool {
        match value {
            Attr::Flag => self == Self::Flag,
            Attr::Int(_) => matches!(self, Self::Int | Self::Axis | Self::Float | Self::IntOrInts),
            Attr::Float(_) | Attr::Decimal(_) => self == Self::Float,
            Attr::Str(_) => self == Self::Str,
            Attr::Elem(_) => self == Self::Elem,
            Attr::List(_) => self.is_list() || self == Self::IntOrInts,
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
            Self::Str => "a string",
            Self::Elem => "an element type",
            Self::IntOrInts => "an integer or a list of integers",
            Self::Dense => "a tensor",
            Self::Symbol => "a function",
            _ => "a list of integers",
        }
    }
}
