//! The types that a model declares, made static by the sizes that the user has bound.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, closest, did_you_mean};
use crate::ir::Type;
use crate::onnx::proto::{Graph, ValueInfo};
use crate::onnx::tensors::elem_type;

pub(super) struct Sizes<'a> {
    given: &'a [(String, usize)],
    bound: FxHashMap<&'a str, usize>,
}

impl<'a> Sizes<'a> {
    pub fn new(given: &'a [(String, usize)]) -> Self {
        Self { given, bound: given.iter().map(|(name, size)| (name.as_str(), *size)).collect() }
    }

    /// The types of some values, or one error that lists all their unbound sizes.
    pub fn types(&self, values: &[&ValueInfo]) -> Result<Vec<Type>, Diagnostic> {
        let mut unbound = Vec::new();
        let types = values.iter().map(|value| {
            let failed = |why| Diagnostic::error(format!("cannot import `{}`: {why}", value.name));
            self.ty(value, &mut unbound).map_err(failed)
        });
        let types = types.collect::<Result<_, _>>()?;
        if unbound.is_empty() { Ok(types) } else { Err(self.unbound_error(&unbound)) }
    }

    /// An unbound size counts as 1, and its name goes into `unbound`. Any size may be called
    /// `value:axis`, which wins over a name of its own.
    fn ty(&self, value: &ValueInfo, unbound: &mut Vec<String>) -> Result<Type, String> {
        let ty = value.tensor_type().ok_or("it is not a tensor")?;
        let elem = elem_type(ty.elem_type.into())?;
        let dimensions = &ty.shape.as_ref().ok_or("the model does not give its shape")?.dim;
        let mut shape = Vec::new();
        for (axis, dimension) in dimensions.iter().enumerate() {
            let position = format!("{}:{axis}", value.name);
            let by_position = self.bound.get(position.as_str()).copied();
            if let (Some(fixed), Some(size)) = (dimension.fixed_size(), by_position)
                && fixed != size
            {
                return Err(contradiction(&position, size, fixed));
            }
            let name = if matches!(&*dimension.dim_param, "" | "?") {
                position
            } else {
                dimension.dim_param.clone()
            };
            let by_name = self.bound.get(name.as_str()).copied();
            let size =
                dimension.fixed_size().or(by_position).or(by_name).or(dimension.hidden_size());
            unbound.extend(size.is_none().then_some(name));
            shape.push(size.unwrap_or(1));
        }
        Type::new(elem, &shape)
    }

    /// Refuses a `--dim` that names no size of the model.
    pub fn check_names(&self, graph: &Graph) -> Result<(), Diagnostic> {
        if self.given.is_empty() {
            return Ok(());
        }
        let graphs = graph.with_subgraphs().into_iter();
        let values = graphs
            .flat_map(|graph| graph.input.iter().chain(&graph.output).chain(&graph.value_info));
        let names: BTreeSet<String> = values.flat_map(size_names).map(|(_, name)| name).collect();
        let Some((unknown, _)) = self.given.iter().find(|(name, _)| !names.contains(name)) else {
            return Ok(());
        };
        let hint = did_you_mean("", unknown, names.iter().map(String::as_str));
        Err(Diagnostic::error(format!("`--dim {unknown}` names no size of the model{hint}"))
            .with_help("use the name of a symbolic size, or `INPUT:AXIS`"))
    }

    /// Refuses a `--dim` that no input uses, and that contradicts the type of an output.
    pub fn check_outputs<'g>(
        &self,
        graph: &'g Graph,
        outputs: impl Iterator<Item = (&'g ValueInfo, Type)>,
    ) -> Result<(), Diagnostic> {
        let of_inputs: FxHashSet<String> =
            graph.input.iter().flat_map(size_names).map(|(_, name)| name).collect();
        for (output, ty) in outputs {
            for (axis, name) in size_names(output).filter(|(_, name)| !of_inputs.contains(name)) {
                if let (Some(&size), Some(&actual)) =
                    (self.bound.get(name.as_str()), ty.shape().get(axis))
                    && size != actual
                {
                    let why = contradiction(&name, size, actual);
                    return Err(Diagnostic::error(format!(
                        "cannot import `{}`: {why}",
                        output.name
                    )));
                }
            }
        }
        Ok(())
    }

    fn unbound_error(&self, unbound: &[String]) -> Diagnostic {
        let mut seen = FxHashSet::default();
        let names: Vec<&str> =
            unbound.iter().map(String::as_str).filter(|&n| seen.insert(n)).collect();
        let listed: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
        let flags: Vec<String> = names.iter().map(|name| example_flag(name)).collect();
        let mut error =
            Diagnostic::error(format!("the model has unbound sizes: {}", listed.join(", ")))
                .with_help(format!("give each a value, as in `{}`", flags.join(" ")));
        for (given, _) in self.given {
            if let Some(name) = closest(given, names.iter().copied()) {
                error =
                    error.with_note(None, format!("`--dim {given}` may be a slip for `{name}`"));
            }
        }
        error
    }
}

/// Each axis of a value, with each name that `--dim` can call it by.
fn size_names(value: &ValueInfo) -> impl Iterator<Item = (usize, String)> {
    let axes = value.dimensions().iter().enumerate();
    let names = axes.flat_map(|(axis, dimension)| {
        [(axis, format!("{}:{axis}", value.name)), (axis, dimension.dim_param.clone())]
    });
    names.filter(|(_, name)| !name.is_empty())
}

fn contradiction(name: &str, given: usize, actual: usize) -> String {
    format!("`--dim {name}={given}` contradicts the model, in which that size is {actual}")
}

/// Quoted, if a shell would not take it as it is.
fn example_flag(name: &str) -> String {
    if name.chars().all(|c| c.is_alphanumeric() || "_.:/".contains(c)) {
        format!("--dim {name}=1")
    } else {
        format!("--dim '{}=1'", name.replace('\'', r"'\''"))
    }
}
