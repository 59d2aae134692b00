//! Both sides of a rule, with types, attributes and elements.

use std::fmt;

use smallvec::SmallVec;

use crate::base::Budget;
use crate::dialect::{Attr, Inputs, TypedOp};
use crate::rules::{Bindings, ConcreteOp};
use crate::tensor::{ElemType, Number, Tensor, Tolerance, Type, kernels};

/// A rule with types and attributes that fit it.
pub(crate) struct Instance<'r> {
    pub(super) bindings: Bindings<'r>,
    pub(super) pattern: Vec<ConcreteOp>,
    pub(super) replacement: Vec<ConcreteOp>,
}

pub(super) struct Case<'r> {
    pub instance: Instance<'r>,
    pub arguments: Vec<Tensor>,
}

/// What floats are computed in.
#[derive(Clone, Copy, PartialEq)]
enum Precision {
    Own,
    /// All in `f64`, where rounding hardly shows, even if the rule's sums cancel.
    Widest,
}

impl Instance<'_> {
    pub(super) fn types(&self) -> impl Iterator<Item = &Type> {
        (0..self.bindings.rule.values.len()).map(|value| self.bindings.ty(value))
    }

    /// Orders instances by how hard they are to read. An empty axis is harder than a short one, and
    /// types of 32 bits are the most familiar.
    pub(super) fn size(&self) -> (usize, usize) {
        let size = |ty: &Type| {
            ty.shape()
                .iter()
                .map(|&size| if size == 0 { 3 } else { size })
                .fold(1, usize::saturating_mul)
                .saturating_add(ty.rank())
        };
        (
            self.types().map(size).fold(0, usize::saturating_add),
            self.types().filter(|ty| ty.elem().size() != 4).count(),
        )
    }

    /// What one run of both sides takes from [`Budget::RULE_TEST`].
    pub(super) fn work(&self) -> usize {
        const FLOPS_A_STEP: usize = 16;
        let ty = |value| self.bindings.ty(value);
        let arithmetic = self.pattern.iter().chain(&self.replacement).map(|op| {
            let (operands, results) =
                (op.operands.iter().copied().map(ty), op.results.clone().map(ty));
            let typed = TypedOp {
                operands: operands.collect(),
                results: results.collect(),
                attrs: &op.attrs,
            };
            (op.kind.def().cost)(&typed).flops / FLOPS_A_STEP
        });
        self.types()
            .map(|ty| ty.element_count() + 8)
            .chain(arithmetic)
            .fold(0, usize::saturating_add)
    }

    /// A function that computes the pattern.
    pub fn pattern_text(&self) -> String {
        let (rule, mut arguments, mut body) = (self.bindings.rule, Vec::new(), String::new());
        for argument in 0..rule.arguments {
            let (name, ty) = (rule.value_name(argument), self.bindings.ty(argument));
            match self.bindings.facts(argument).is_some_and(|facts| facts.is_constant) {
                true => body += &format!("  {name} = constant file<\"unread\", 0> : {ty}\n"),
                false => arguments.push(format!("{name}: {ty}")),
            }
        }
        body.extend(self.pattern.iter().map(|op| self.line(op)));
        let returned = self.names(rule.pattern.returned.iter().copied());
        format!("func @main({}) {{\n{body}  return {returned}\n}}", arguments.join(", "))
    }

    /// The two sides may use one name, so those of the replacement get a suffix.
    fn names(&self, values: impl Iterator<Item = usize>) -> String {
        let rule = self.bindings.rule;
        let suffix = |value| if value < rule.root().results.end { "" } else { ".new" };
        let names = values.map(|value| format!("{}{}", rule.value_name(value), suffix(value)));
        names.collect::<Vec<_>>().join(", ")
    }

    fn line(&self, op: &ConcreteOp) -> String {
        let results = self.names(op.results.clone());
        if let Some(contents) = op.contents() {
            return format!("  {results} = constant {contents} : {}\n", contents.ty());
        }
        let own = op.kind.def().attrs.iter();
        let attrs = own.filter_map(|spec| match op.attrs.get(spec.name)? {
            Attr::Flag => Some(spec.name.to_owned()),
            value => Some(format!("{} = {value}", spec.name)),
        });
        let attrs = attrs.collect::<Vec<_>>().join(", ");
        let attrs = if attrs.is_empty() { attrs } else { format!(" {{{attrs}}}") };
        format!("  {results} = {}({}){attrs}\n", op.kind, self.names(op.operands.iter().copied()))
    }
}

impl Case<'_> {
    /// How the sides differ, if they do. Gives `None` if the pattern itself stops with an error.
    pub fn run(&self) -> Option<Result<(), String>> {
        if !self.instance.bindings.rule.rounds {
            return self.compare(Tolerance::Exact, Precision::Own);
        }
        let outcome = self.compare(self.tolerance(), Precision::Own)?;
        Some(if outcome.is_err() && self.only_rounds() { Ok(()) } else { outcome })
    }

    /// Whether the sides agree but for rounding.
    pub fn only_rounds(&self) -> bool {
        self.compare(self.tolerance(), Precision::Widest) == Some(Ok(()))
    }

    fn tolerance(&self) -> Tolerance {
        Tolerance::of_rounding(self.instance.types().map(Type::elem))
    }

    fn compare(&self, tolerance: Tolerance, precision: Precision) -> Option<Result<(), String>> {
        let Instance { bindings, pattern, replacement } = &self.instance;
        let rule = bindings.rule;
        let mut values: Vec<_> =
            self.arguments.iter().map(|it| Some(precision.hold(it.clone()))).collect();
        values.resize(rule.values.len(), None);
        self.evaluate(pattern, &mut values, precision).ok()?;
        if let Some(how) = bindings.changed_type() {
            return Some(Err(how));
        } else if let Err(why) = self.evaluate(replacement, &mut values, precision) {
            return Some(Err(format!("only its replacement fails: {why}")));
        }
        for (&old, &new) in rule.pattern.returned.iter().zip(&rule.replacement.returned) {
            let (old, new) = (values[old].as_ref()?, values[new].as_ref()?);
            // No rounding makes a number of `log(-1)`, or of the largest of no elements.
            let is_empty = self.instance.types().any(|ty| ty.element_count() == 0);
            let is_lost = |(old, new): (f64, f64)| {
                old.is_nan() && !new.is_nan() || is_empty && old.is_infinite() && new.is_finite()
            };
            let mut pairs = old.numbers::<f64>().zip(new.numbers::<f64>());
            if tolerance.first_difference(old, new).is_some() || pairs.any(is_lost) {
                return Some(Err(format!("it turns `{old:#}` into `{new:#}`")));
            }
        }
        Some(Ok(()))
    }

    fn evaluate(
        &self,
        ops: &[ConcreteOp],
        values: &mut [Option<Tensor>],
        precision: Precision,
    ) -> Result<(), String> {
        for op in ops {
            if let Some(contents) = op.contents() {
                values[op.results.start] = Some(precision.hold(contents.to_tensor()));
                continue;
            }
            let types: SmallVec<[Type; 2]> =
                op.results.clone().map(|it| precision.of(self.instance.bindings.ty(it))).collect();
            let operands: SmallVec<[&Tensor; 4]> =
                op.operands.iter().flat_map(|&it| &values[it]).collect();
            let inputs = Inputs { operands: &operands, attrs: &op.attrs };
            let results =
                op.kind.def().run_all(&inputs, &types.iter().collect::<SmallVec<[_; 2]>>());
            drop(operands);
            for (result, tensor) in op.results.clone().zip(results.map_err(|error| error.message)?)
            {
                values[result] = Some(tensor);
            }
        }
        Ok(())
    }

    /// Makes each element 0 or 1, where the case then still fails.
    pub fn simplify_elements(&mut self, mut budget: Budget) {
        let work = self.instance.work();
        for argument in 0..self.arguments.len() {
            for index in 0..self.arguments[argument].len() {
                let original = self.arguments[argument].bits(index);
                let simple =
                    [0, 1].map(|number: i128| number.encode(self.arguments[argument].elem()));
                for bits in simple.into_iter().chain([original]) {
                    self.arguments[argument].set_bits(index, bits);
                    if bits == original
                        || budget.spend(work).is_ok() && matches!(self.run(), Some(Err(_)))
                    {
                        break;
                    }
                }
            }
        }
    }
}

/// A program that returns the pattern's results, and then the replacement's.
impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (instance, rule) = (&self.instance, self.instance.bindings.rule);
        writeln!(f, "func @main() {{")?;
        for (argument, tensor) in self.arguments.iter().enumerate() {
            writeln!(f, "  {} = constant {tensor}", rule.value_name(argument))?;
        }
        let mut ops = instance.pattern.iter().chain(&instance.replacement);
        ops.try_for_each(|op| f.write_str(&instance.line(op)))?;
        let returned = rule.pattern.returned.iter().chain(&rule.replacement.returned);
        write!(f, "  return {}\n}}", instance.names(returned.copied()))
    }
}

impl Precision {
    fn of(self, ty: &Type) -> Type {
        let widens = self == Self::Widest && ty.elem().is_float();
        let elem = if widens { ElemType::F64 } else { ty.elem() };
        Type::new(elem, ty.shape()).expect("a tensor of a test is small")
    }

    fn hold(self, tensor: Tensor) -> Tensor {
        if self == Self::Own {
            return tensor;
        }
        let mut wide = Tensor::zeros(self.of(tensor.ty()));
        kernels::convert(&mut wide, &tensor);
        wide
    }
}
