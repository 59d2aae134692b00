//! What an op's definition consists of, and how one is built.

use std::rc::Rc;

use super::{AttrSpec, Attrs, HINTS, Inputs, OpError, Signature, TypedOp, View};
use crate::tensor::{Tensor, Type};

/// All that is known about an op. Start from [`OpDef::pure`] or [`OpDef::new`].
///
/// Every default is safe: an op that says nothing more is not a view, never works in place, and is
/// never simplified.
#[must_use]
pub struct OpDef {
    pub(crate) name: &'static str,
    /// One sentence for the op reference.
    pub(crate) summary: &'static str,
    pub(crate) operands: &'static [&'static str],
    pub(crate) attrs: &'static [AttrSpec],
    pub(crate) results: Results,
    pub(crate) kernel: Kernel,
    pub(crate) may_be_view: bool,
    pub(crate) may_be_in_place: bool,
    pub(crate) is_elementwise: bool,
    pub(crate) effect: Effect,
    pub(crate) may_fail: MayFail,
    /// Given the attributes and the number of replicas.
    pub(crate) agreement: fn(&Attrs, usize) -> Agreement,
    pub(crate) cost: fn(&TypedOp<'_>) -> Cost,
    pub(crate) identity_if: Option<fn(&TypedOp<'_>) -> bool>,
    pub(crate) compose: Option<Compose>,
    pub(crate) resize: Option<Resize>,
}

pub(crate) type Compose = fn(&TypedOp<'_>, &TypedOp<'_>) -> Attrs;

/// Gives an op's attributes for a program in which a function has changed every size.
type Resize = fn(&TypedOp<'_>, &dyn Fn(usize) -> usize) -> Attrs;

/// Gives each replica of a group its result, from the operand of each and the result's type.
pub(crate) type Exchange = fn(&[&Tensor], &Type) -> Vec<Rc<Tensor>>;

#[derive(Clone, Copy)]
pub(crate) enum Results {
    None,
    /// Their types follow from the operands and attributes.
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

#[derive(Clone, Copy)]
pub(crate) enum Infer {
    One(fn(&Signature<'_>) -> Result<Type, OpError>),
    Several(fn(&Signature<'_>) -> Result<Vec<Type>, OpError>),
}

/// How an op computes its results.
#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    /// The interpreter runs it itself, or cannot run it.
    None,
    One(fn(&Inputs<'_>, &mut Tensor)),
    Several(fn(&Inputs<'_>, &mut [Tensor])),
    View(fn(&TypedOp<'_>) -> View),
    Collective(Exchange),
}

/// What an op does besides making its results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    None,
    /// It moves an item over the host stream that its [`STREAM`](super::STREAM) names.
    Host,
    /// Every replica must reach it, and in the same order.
    Collective,
    /// `Unknown` if it has the flag [`SIDE_EFFECT`](super::SIDE_EFFECT), and otherwise none.
    IfFlagged,
    /// Anything that can be seen outside the program.
    Unknown,
}

/// Whether a valid op can stop a run with an error.
#[derive(Clone, Copy)]
pub(crate) enum MayFail {
    Never,
    /// When its second operand holds an integer zero.
    OnZeroDivisor,
    /// When this check of its operands does.
    Checked(fn(&Inputs<'_>) -> Result<(), OpError>),
    Unknown,
}

/// Whether an op's results are the same on every replica.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agreement {
    Always,
    IfOperandsAgree,
    /// If the replicas have taken equally many items from its stream.
    IfStreamIsInStep,
    Never,
}

/// An estimate of what an op takes to run and to compile.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Cost {
    /// Two for each multiply-add of a product or a convolution, a small count for each element of
    /// anything else, and none for a view.
    pub flops: usize,
    /// Whether it compiles to so much code that outlining it pays.
    pub is_heavy: bool,
}

impl Cost {
    /// No arithmetic, and little code.
    pub const FREE: Self = Self { flops: 0, is_heavy: false };

    /// So many operations for each element of a tensor.
    pub fn per_element(ty: &Type, flops: usize) -> Self {
        Self { flops: ty.element_count().saturating_mul(flops), is_heavy: false }
    }

    /// The same arithmetic, in much code.
    #[must_use]
    pub const fn heavy(self) -> Self {
        Self { is_heavy: true, ..self }
    }

    /// One operation for each element of each result.
    pub(super) fn of_results(op: &TypedOp<'_>) -> Self {
        let flops = op.results.iter().map(|ty| ty.element_count()).fold(0, usize::saturating_add);
        Self { flops, is_heavy: false }
    }
}

impl OpDef {
    /// An op of which passes assume the worst: it has a side effect, may fail, and gives each
    /// replica something else. So it is never folded, merged or erased.
    ///
    /// `operands` are names. The last may end in `?` (optional), `+` (one or more) or `*` (any
    /// number). `summary` is one sentence that says what the op gives.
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
            kernel: Kernel::None,
            may_be_view: false,
            may_be_in_place: false,
            is_elementwise: false,
            effect: Effect::Unknown,
            may_fail: MayFail::Unknown,
            agreement: |_, _| Agreement::Never,
            cost: Cost::of_results,
            identity_if: None,
            compose: None,
            resize: None,
        }
    }

    /// As [`Self::new`], for an op that does nothing but compute its results from its operands and
    /// attributes, with the same bits every time. Passes may fold, merge, move and erase it.
    pub const fn pure(
        name: &'static str,
        operands: &'static [&'static str],
        summary: &'static str,
    ) -> Self {
        Self::new(name, operands, summary)
            .effect(Effect::None)
            .may_fail(MayFail::Never)
            .agreement(|_, _| Agreement::IfOperandsAgree)
    }

    /// Its attributes, in printed order: the `spec` of each [`AttrDef`](super::AttrDef).
    pub const fn attrs(self, attrs: &'static [AttrSpec]) -> Self {
        Self { attrs, ..self }
    }

    /// Gives it one result. `infer` gives the type, or says why the op is invalid.
    pub const fn infer(self, infer: fn(&Signature<'_>) -> Result<Type, OpError>) -> Self {
        self.results(Results::Inferred(Infer::One(infer)))
    }

    /// Gives it any number of results. Each has storage of its own: `view` and `inplace` speak of
    /// an op's one result, so such an op takes neither.
    pub const fn infer_several(
        self,
        infer: fn(&Signature<'_>) -> Result<Vec<Type>, OpError>,
    ) -> Self {
        self.results(Results::Inferred(Infer::Several(infer)))
    }

    /// Its kernel, which fills a zeroed tensor of the result's type. It is called only for a
    /// verified op that meets its [`Self::precondition`], and not for a pure op with an empty result.
    pub const fn evaluate(self, kernel: fn(&Inputs<'_>, &mut Tensor)) -> Self {
        Self { kernel: Kernel::One(kernel), ..self }
    }

    /// As [`Self::evaluate`], for an op with no result or several, of which some may be empty.
    pub const fn evaluate_several(self, kernel: fn(&Inputs<'_>, &mut [Tensor])) -> Self {
        Self { kernel: Kernel::Several(kernel), ..self }
    }

    /// Takes the place of a kernel for an op that only rearranges elements, and lets it be a
    /// `view`. The [`View`] must give the inferred type.
    pub const fn view(self, view: fn(&TypedOp<'_>) -> View) -> Self {
        Self { kernel: Kernel::View(view), may_be_view: true, ..self }
    }

    /// Lets it overwrite an operand that has its result's type, as `{inplace = 0}` does.
    pub const fn in_place(self) -> Self {
        Self { may_be_in_place: true, ..self }
    }

    /// Lets it fail at run time, as for an index out of range. Passes then never run it where the
    /// program would not have.
    pub const fn precondition(self, check: fn(&Inputs<'_>) -> Result<(), OpError>) -> Self {
        self.may_fail(MayFail::Checked(check))
    }

    /// Its cost, when that is not one operation for each element of its results.
    pub const fn cost(self, cost: fn(&TypedOp<'_>) -> Cost) -> Self {
        Self { cost, ..self }
    }

    /// When its result is just its operand, so that `canonicalize` may remove it. This is asked only
    /// of a pure op whose one operand has the type of its one result. A [`Self::view`] needs none.
    pub const fn identity_if(self, test: fn(&TypedOp<'_>) -> bool) -> Self {
        Self { identity_if: Some(test), ..self }
    }

    /// Lets `canonicalize` make one op of two in a row, if it is pure and has one operand and one
    /// result. `compose` is given the first and the second, and gives the attributes of the one.
    pub const fn composes(self, compose: fn(&TypedOp<'_>, &TypedOp<'_>) -> Attrs) -> Self {
        Self { compose: Some(compose), ..self }
    }

    /// For an op that computes each element from those of its operands at the same position, once
    /// they are broadcast. It may work in place.
    pub(crate) const fn elementwise(self) -> Self {
        Self { is_elementwise: true, ..self.in_place() }
    }

    /// For an op whose attributes spell out sizes, which the reducer shrinks.
    pub(crate) const fn resizes(self, resize: Resize) -> Self {
        Self { resize: Some(resize), ..self }
    }

    pub(crate) const fn results(self, results: Results) -> Self {
        Self { results, ..self }
    }

    pub(crate) const fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub(crate) const fn may_fail(self, may_fail: MayFail) -> Self {
        Self { may_fail, ..self }
    }

    pub(crate) const fn agreement(self, agreement: fn(&Attrs, usize) -> Agreement) -> Self {
        Self { agreement, ..self }
    }

    /// The fewest and the most operands.
    pub(crate) fn arity(&self) -> (usize, usize) {
        let named = self.operands.len();
        match self.operands.last().and_then(|name| name.bytes().last()) {
            Some(b'?') => (named - 1, named),
            Some(b'+') => (named, usize::MAX),
            Some(b'*') => (named - 1, usize::MAX),
            _ => (named, named),
        }
    }

    /// Its own attributes, then those that any op takes.
    pub(crate) fn declared_attrs(&self) -> impl Iterator<Item = &'static AttrSpec> + use<> {
        self.attrs.iter().chain(HINTS)
    }

    /// How its parts contradict each other, if they do.
    pub(super) fn contradiction(&self) -> Option<&'static str> {
        let has_one_result = matches!(self.results, Results::Inferred(Infer::One(_)));
        let is_reserved = |attr: &AttrSpec| {
            super::FIELDS.contains(&attr.name)
                || super::is_hint(attr.name)
                || attr.name.contains('.')
        };
        if !has_one_result && (self.may_be_view || self.may_be_in_place) {
            Some("`view` and `in_place` are for an op with one result, from `infer`")
        } else if !has_one_result && matches!(self.kernel, Kernel::One(_)) {
            Some("`evaluate` is for an op with one result, from `infer`")
        } else if self.may_be_view && !(self.is_foldable() && self.arity().0 > 0) {
            Some("a `view` is pure, and has an operand")
        } else if self.may_be_view && !matches!(self.kernel, Kernel::View(_)) {
            Some("a `view` takes the place of a kernel")
        } else if self.may_be_view && !matches!(self.may_fail, MayFail::Never) {
            Some("a `view` cannot fail")
        } else if self.attrs.iter().any(is_reserved) {
            Some("an attribute has a dot in its name, or a name that every op takes")
        } else {
            None
        }
    }
}
