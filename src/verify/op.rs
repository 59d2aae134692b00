//! The rules for an op with no body.

use smallvec::{SmallVec, smallvec};

use super::attributes::check_placement_range;
use super::{Shape, Site, Verifier, check_op_attrs};
use crate::base::{Id, closest, count};
use crate::dialect::placed::{DST, SRC};
use crate::dialect::{OpDef, OpError, Part, Results, Signature, copy_source};
use crate::ir::{Attr, ConstantValue, OpId, OpKind, Storage, Type, TypeId};

/// The types that an op's results should have; `None` where an earlier error hides one.
pub(super) type Expected = SmallVec<[Option<TypeId>; 2]>;

pub(crate) fn check_arity(def: &OpDef, operands: usize) -> Result<(), OpError> {
    let (fewest, most) = def.arity();
    let takes = match most {
        _ if (fewest..=most).contains(&operands) => return Ok(()),
        usize::MAX => format!("at least {}", count(fewest, "operand")),
        _ if fewest == most => count(most, "operand"),
        _ => format!("{fewest} or {most} operands"),
    };
    let part = if operands > most { Part::Operand(most) } else { Part::Name };
    Err(part.error(format!("`{}` takes {takes}, but has {operands}", def.name)))
}

impl Verifier<'_> {
    #[inline]
    pub(super) fn op(&mut self, op: OpId) {
        if self.module.has_constraints() {
            self.constraints(op);
        }
        let shape = self.shape(op);
        match shape.and_then(|shape| self.known_good.get(&shape)) {
            Some(&ty) if !self.is_broken(op) => self.expect_results(op, &[Some(ty)]),
            _ => self.unfamiliar_op(op, shape),
        }
    }

    #[inline]
    fn shape(&self, op: OpId) -> Option<Shape> {
        let (operands, mut types) = (self.module.operands(op), 0);
        if operands.len() > 4 {
            return None;
        }
        for &operand in operands {
            types = types << 32 | (self.module.known_type(operand)?.index() as u128 + 1);
        }
        Some((self.module.kind(op), self.module.storage(op), self.module.attrs_id(op), types))
    }

    fn unfamiliar_op(&mut self, op: OpId, shape: Option<Shape>) {
        let (kind, findings) = (self.module.kind(op), self.outcome.findings.len());
        let is_well_formed = !self.is_broken(op) && self.form(op);
        let expected = match kind {
            OpKind::Loop => self.loop_results(op),
            OpKind::If => self.branch_results(op),
            _ if !is_well_formed => None,
            OpKind::Call => self.call_results(op),
            _ => self.plain_results(op).unwrap_or_else(|error| {
                self.report(Site::Op(op), error);
                None
            }),
        };
        let Some(expected) = expected else {
            if self.outcome.findings.len() > findings && !kind.has_body() {
                self.poison_results(op);
            }
            return;
        };
        self.overwritten_operand(op, expected.first().copied().flatten());
        if let (Results::Inferred(_), Some(shape), [Some(ty)]) =
            (kind.def().results, shape, &*expected)
            && self.outcome.findings.len() == findings
        {
            self.known_good.insert(shape, *ty);
        }
        self.expect_results(op, &expected);
    }

    /// Checks what needs no types: the attributes, the number of operands and the storage.
    fn form(&mut self, op: OpId) -> bool {
        let def = self.module.kind(op).def();
        let operands = self.module.operands(op).len();
        let mut errors = check_op_attrs(self.module.kind(op), self.module.attrs(op));
        errors.extend(check_arity(def, operands).err());
        let at = |name: &str| Part::AttrName(name.to_owned());
        match self.module.storage(op) {
            Storage::View if !def.may_be_view => {
                errors.push(at("view").error(format!("`{}` cannot be a view", def.name)))
            }
            Storage::InPlace(_) if !def.may_be_in_place => {
                errors.push(at("inplace").error(format!("`{}` cannot work in place", def.name)));
            }
            Storage::InPlace(index) if usize::from(index) >= operands && errors.is_empty() => {
                let has = count(operands, "operand");
                errors.push(
                    Part::attr("inplace").error(format!(
                        "`inplace` is {index}, but the op has {has}, counted from 0"
                    )),
                );
            }
            _ => {}
        }
        // A misspelt `ipu` or `stage` cannot change the type, so it need not hide other mistakes.
        let is_beside_the_point = |error: &OpError| match &error.part {
            Part::AttrName(name) => closest(name, ["ipu", "stage"]).is_some(),
            _ => false,
        };
        let is_well_formed = errors.iter().all(is_beside_the_point);
        errors.into_iter().for_each(|error| self.report(Site::Op(op), error));
        is_well_formed
    }

    fn plain_results(&mut self, op: OpId) -> Result<Option<Expected>, OpError> {
        let def = self.module.kind(op).def();
        let types_of = |values: &[_]| {
            values.iter().map(|&value| self.module.known_type(value)).collect::<Expected>()
        };
        let (operands, written) =
            (types_of(self.module.operands(op)), types_of(self.module.results(op)));
        match def.results {
            Results::None | Results::OfBody => Ok(Some(Expected::new())),
            Results::LikeOperands => self.copy(op).map(|()| Some(operands)),
            Results::Written if written.len() > 1 => Ok(Some(smallvec![None])),
            Results::Written | Results::AnyWritten => {
                if written.contains(&None)
                    || written.is_empty() && matches!(def.results, Results::Written)
                {
                    return Err(format!(
                        "the result type of `{}` cannot be inferred: end it with `: tensor<...>`",
                        def.name
                    )
                    .into());
                }
                if self.module.kind(op) == OpKind::Constant {
                    self.constant(op)?;
                }
                Ok(Some(written))
            }
            Results::Inferred(infer) => {
                let types = operands.iter().map(|ty| ty.map(|ty| self.module.type_by_id(ty)));
                let Some(types) = types.collect::<Option<SmallVec<[&Type; 4]>>>() else {
                    return Ok(None);
                };
                let (attrs, replicas) = (self.module.attrs(op), self.module.replicas());
                let signature = Signature { name: def.name, operands: &types, attrs, replicas };
                let results = infer.types(def, &signature)?;
                drop(types);
                Ok(Some(results.into_iter().map(|ty| Some(self.module.intern_type(ty))).collect()))
            }
        }
    }

    fn constant(&self, op: OpId) -> Result<(), OpError> {
        let (ty, attrs) = (self.module.ty(self.module.result(op)), self.module.attrs(op));
        match self.module.constant(op) {
            Some(ConstantValue::Dense(dense)) if dense.ty() != ty => Err(Part::ResultType(0)
                .error(format!("the value is {}, but the result is {ty}", dense.ty()))),
            Some(ConstantValue::Dense(_)) if !attrs.has("file") && !attrs.has("offset") => Ok(()),
            Some(ConstantValue::File { path, .. }) if !path.is_empty() => Ok(()),
            _ => Err("a constant holds either `dense<...>` or `file<\"name\", offset>`"
                .to_owned()
                .into()),
        }
    }

    fn copy(&mut self, op: OpId) -> Result<(), OpError> {
        let (attrs, operands) = (self.module.attrs(op), self.module.operands(op).len());
        if self.module.placement(op).ipu.is_some() {
            return Err(Part::AttrName("ipu".to_owned())
                .error("`ipu_copy` has `src` and `dst` in place of `ipu`"));
        }
        check_placement_range(attrs, SRC.name, 0)?;
        check_placement_range(attrs, DST.name(), 0)?;
        if let Some(sources) =
            attrs.get(SRC.name).and_then(Attr::as_list).filter(|list| list.len() != operands)
        {
            let (has, needs) = (count(sources.len(), "entry"), count(operands, "operand"));
            return Err(
                Part::attr(SRC.name).error(format!("`src` has {has}, but the copy has {needs}"))
            );
        }
        for index in 0..operands {
            let value = self.module.operands(op)[index];
            let made_on =
                self.module.known_type(value).and_then(|_| self.module.producing_ipu(value));
            if let Some((src, ipu)) = copy_source(self.module.attrs(op), index)
                .zip(made_on)
                .filter(|(src, ipu)| src != ipu)
            {
                let name = self.module.name(value).to_owned();
                self.report_op(
                    op,
                    Part::entry(SRC.name, index),
                    format!("`src` is {src}, but `%{name}` is on IPU {ipu}"),
                );
                self.note(self.module.value_span(value), format!("`%{name}` is defined here"));
            }
        }
        Ok(())
    }

    fn overwritten_operand(&mut self, op: OpId, result: Option<TypeId>) {
        let Storage::InPlace(index) = self.module.storage(op) else { return };
        let operand = self
            .module
            .operands(op)
            .get(usize::from(index))
            .and_then(|&value| self.module.known_type(value));
        if let Some((operand, result)) = self.mismatch(operand, result) {
            self.report_op(
                op,
                Part::attr("inplace"),
                format!("cannot overwrite operand {index}, which is {operand}, with {result}"),
            );
        }
    }

    fn constraints(&mut self, op: OpId) {
        for index in 0..self.module.after(op).len() {
            let value = self.module.after(op)[index].value;
            let why = match self.module.producer(value) {
                _ if self.module.name_id(value).is_none() => continue,
                None => "is an argument; `after` names the results of ops",
                Some(earlier) if self.module.is_erased(earlier) => "is no longer defined",
                Some(earlier) if self.module.region_of(earlier) != self.module.region_of(op) => {
                    "is defined in another region; `after` orders the ops of one region"
                }
                Some(_) if self.written.is_none() && !self.is_visible[value] => "is defined later",
                Some(_) => continue,
            };
            self.report_op(op, Part::After(index), format!("`%{}` {why}", self.module.name(value)));
        }
    }

    #[inline(always)]
    fn expect_results(&mut self, op: OpId, expected: &[Option<TypeId>]) {
        match (self.module.results(op), expected) {
            (&[result], &[Some(ty)])
                if self.module.known_type(result).is_none_or(|written| written == ty) =>
            {
                self.module.raw_set_type(result, Some(ty));
            }
            _ => self.reconcile_results(op, expected),
        }
    }

    fn reconcile_results(&mut self, op: OpId, expected: &[Option<TypeId>]) {
        let (named, kind) = (self.module.results(op).len(), self.module.kind(op));
        if named == 0 && !expected.is_empty() && self.written.is_some() {
            let results: Vec<_> =
                expected.iter().map(|&ty| self.module.raw_value(None, ty)).collect();
            let operands = self.module.operands(op).to_vec();
            self.module.raw_set_values(op, &operands, &results);
            self.outcome.added_results = true;
            return;
        }
        if named != expected.len() {
            self.report_op(
                op,
                Part::Name,
                format!("this `{kind}` has {}, not {named}", count(expected.len(), "result")),
            );
            return self.poison_results(op);
        }
        for (index, &inferred) in expected.iter().enumerate() {
            let result = self.module.results(op)[index];
            let written = self.module.known_type(result);
            if let Some((written, inferred)) = self.mismatch(written, inferred) {
                self.report_op(
                    op,
                    Part::ResultType(index),
                    format!("the type is written as {written}, but `{kind}` gives {inferred}"),
                );
                self.poison(result);
            } else {
                self.module.raw_set_type(result, written.or(inferred));
            }
        }
    }

    fn poison_results(&mut self, op: OpId) {
        (0..self.module.results(op).len())
            .for_each(|index| self.poison(self.module.results(op)[index]));
    }

    /// A module that a pass broke keeps its types, so that it can still be printed.
    fn poison(&mut self, value: crate::ir::ValueId) {
        if self.written.is_some() {
            self.module.raw_set_type(value, None);
        }
    }
}
