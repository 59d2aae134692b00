//! Applies a definition to one op: its attributes, its types and its tensors.

use smallvec::{SmallVec, smallvec};

use super::attr_def::to_element;
use super::{
    Attr, AttrKind, Attrs, Effect, Infer, Inputs, Kernel, MayFail, OpDef, OpError, Part,
    SIDE_EFFECT, STREAM, Signature, TypedOp, View,
};
use crate::tensor::allocation::catch_out_of_memory;
use crate::tensor::{ElemType, Number, Tensor, Type};

impl Infer {
    /// The result types of an op with the right number of operands and well-formed attributes.
    pub fn types(self, def: &OpDef, op: &Signature<'_>) -> Result<SmallVec<[Type; 1]>, OpError> {
        let types = match self {
            Self::One(infer) => smallvec![infer(op)?],
            Self::Several(infer) => infer(op)?.into(),
        };
        // Inference need not have read them all.
        def.attrs.iter().try_for_each(|attr| attr.check(op.attrs, op.operands.first().copied()))?;
        Ok(types)
    }
}

impl OpDef {
    /// Turns integers into floats where floats are expected, so that equal ops have equal
    /// attributes. An integer that no float equals stays as it is.
    pub(crate) fn normalize(&self, mut attrs: Attrs) -> Attrs {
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
    pub(crate) fn round_decimals(&self, attrs: &Attrs, result: Option<ElemType>) -> Attrs {
        let round = |name: &str, value: &Attr| {
            let Attr::Decimal(text) = value else { return None };
            let nearest: f64 = text.parse().ok()?;
            let declared = self.attrs.iter().find(|attr| attr.name == name);
            let elem = declared.and_then(|attr| attr.held_as.or(result)).unwrap_or(ElemType::F64);
            Some(match to_element(value, elem) {
                Ok(bits) if !elem.is_float() => Attr::Int(i128::decode(elem, bits) as i64),
                Ok(bits) if bits != nearest.encode(elem) => Attr::Float(f64::decode(elem, bits)),
                _ => Attr::Float(nearest),
            })
        };
        let rounded =
            attrs.iter().filter_map(|(name, value)| Some((name.to_owned(), round(name, value)?)));
        self.normalize(rounded.fold(attrs.clone(), |attrs, (name, value)| attrs.with(name, value)))
    }

    /// Whether an op with these attributes does something that is seen outside the program.
    pub(crate) fn has_side_effect(&self, attrs: &Attrs) -> bool {
        match self.effect {
            Effect::None | Effect::Collective => false,
            Effect::Host | Effect::Unknown => true,
            Effect::IfFlagged => SIDE_EFFECT.read(attrs, None),
        }
    }

    /// The name of the host stream that an op with these attributes uses.
    pub(crate) fn stream<'a>(&self, attrs: &'a Attrs) -> Option<&'a Attr> {
        if self.effect == Effect::Host { STREAM.written(attrs) } else { None }
    }

    /// Whether it is a pure function of its operands, which [`Self::run_all`] computes.
    pub(crate) fn is_foldable(&self) -> bool {
        self.effect == Effect::None
            && matches!(self.kernel, Kernel::One(_) | Kernel::Several(_) | Kernel::View(_))
    }

    /// How it rearranges its operands, if that is all that it does.
    pub(crate) fn view_of(&self, op: &TypedOp<'_>) -> Option<View> {
        if let Kernel::View(view) = self.kernel { Some(view(op)) } else { None }
    }

    /// Whether a pure op, whose one operand has the type of its one result, changes nothing.
    pub(crate) fn is_identity(&self, op: &TypedOp<'_>) -> bool {
        self.identity_if.is_some_and(|test| test(op))
            || self.view_of(op).is_some_and(|view| view.keeps_order(op.result().shape()))
    }

    /// Folds a verified op. The results have the same bits on every machine, since a NaN that is not
    /// just rearranged becomes the plain one.
    pub(crate) fn run_all(
        &self,
        inputs: &Inputs<'_>,
        results: &[&Type],
    ) -> Result<SmallVec<[Tensor; 1]>, OpError> {
        let outcome = catch_out_of_memory(|| self.run_kernel(inputs, results));
        let mut outs = outcome.map_err(|failure| failure.to_string())??;
        if !matches!(self.kernel, Kernel::View(_)) {
            outs.iter_mut().for_each(Tensor::normalize_nans);
        }
        Ok(outs)
    }

    /// Runs a verified op. The caller has checked that its results are within its limit on memory.
    pub(crate) fn run_kernel(
        &self,
        inputs: &Inputs<'_>,
        results: &[&Type],
    ) -> Result<SmallVec<[Tensor; 1]>, OpError> {
        let mut outs = SmallVec::<[Tensor; 1]>::new();
        results.iter().for_each(|&ty| outs.push(Tensor::zeros(ty.clone())));
        // An empty result may have axes of any size, which no kernel should loop over.
        if self.is_foldable() && outs.iter().all(|out| out.len() == 0) {
            return Ok(outs);
        }
        self.check_precondition(inputs)?;
        match self.kernel {
            Kernel::One(kernel) => kernel(inputs, &mut outs[0]),
            Kernel::Several(kernel) => kernel(inputs, &mut outs),
            Kernel::View(view) => {
                let operands = inputs.operands.iter().map(|operand| operand.ty()).collect();
                let op = TypedOp { operands, results: results.into(), attrs: inputs.attrs };
                view(&op).copy(inputs.operands, &mut outs[0]);
            }
            Kernel::None | Kernel::Collective(_) => {
                return Err(format!("`{}` has no kernel", self.name).into());
            }
        }
        Ok(outs)
    }

    /// As [`Self::run_all`], for an op with one result, if it is foldable.
    pub(crate) fn run(
        &self,
        inputs: &Inputs<'_>,
        result: &Type,
    ) -> Option<Result<Tensor, OpError>> {
        self.is_foldable().then(|| Ok(self.run_all(inputs, &[result])?.remove(0)))
    }

    fn check_precondition(&self, inputs: &Inputs<'_>) -> Result<(), OpError> {
        match self.may_fail {
            MayFail::Never | MayFail::Unknown => Ok(()),
            MayFail::Checked(check) => check(inputs),
            MayFail::OnZeroDivisor => {
                let divisor = inputs.operands[1];
                if !divisor.elem().is_float() && divisor.numbers::<i128>().any(|b| b == 0) {
                    return Err(Part::Operand(1).error("integer division by zero"));
                }
                Ok(())
            }
        }
    }
}
