//! The types that a model declares, made static by the sizes that the user has bound.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::report::example_flag;
use crate::base::{Diagnostic, closest, did_you_mean};
use crate::ir::Type;
use crate::onnx::proto::{Graph, ValueInfo};
use crate::onnx::tensors::elem_type;

pub(super) struct Sizes<'a> {
    given: &'a [(String, usize)],
    bound: FxHashMap<&'a str, usize>,
    types: FxHashMap<&'a str, &'a Type>,
}

impl<'a> Sizes<'a> {
    pub fn new(given: &'a [(String, usize)], types: &'a [(String, Type)]) -> Self {
        Self {
            given,
            bound: given.iter().map(|(name, size)| (name.as_str(), *size)).collect(),
            types: types.iter().map(|(name, ty)| (name.as_str(), ty)).collect(),
        }
    }

    pub fn given_type(&self, value: &str) -> Option<&'a Type> {
        self.types.get(value).copied()
    }

    /// Refuses a `--type` that differs from the type that import has found.
    pub fn check_type(&self, value: &str, found: &Type) -> Result<(), Diagnostic> {
        match self.given_type(value) {
            Some(given) if given != found => Err(Diagnostic::error(format!(
                "`--type {value}={given}` contradicts the model, in which that value is {found}"
            ))),
            _ => Ok(()),
        }
    }

    /// As [`Self::ty`], but `--type` serves for an input with no shape.
    pub fn input_type(
        &self,
        input: &ValueInfo,
        unbound: &mut Vec<String>,
    ) -> Result<Type, Diagnostic> {
        let has_no_shape = input.tensor_type().is_some_and(|ty| ty.shape.is_none());
        if let (Some(given), true) = (self.given_type(&input.name), has_no_shape) {
            return Ok(given.clone());
        }
        self.ty(input, unbound).map_err(|why| {
            let mut error = Diagnostic::error(format!("cannot import `{}`: {why}", input.name));
            let flag = example_flag("type", &input.name, "2x3xf32");
            error.help = has_no_shape.then(|| format!("give its type, as in `{flag}`"));
            error
        })
    }

    /// One error that lists the unbound sizes of all inputs. `imports` says whether the model does
    /// with some sizes, so that the example is one that works.
    pub fn check_inputs<'i>(
        &self,
        inputs: impl Iterator<Item = &'i ValueInfo>,
        imports: impl Fn(&[(String, usize)]) -> bool,
    ) -> Result<(), Diagnostic> {
        let (mut unbound, mut seen) = (Vec::new(), FxHashSet::default());
        for input in inputs {
            self.input_type(input, &mut unbound)?;
        }
        unbound.retain(|name| seen.insert(name.clone()));
        if unbound.is_empty() {
            return Ok(());
        }
        let example = example_sizes(&unbound, |sizes| imports(&[self.given, sizes].concat()));
        Err(self.unbound_error(&example))
    }

    /// An unbound size counts as 1, and its name goes into `unbound`. Any size may be called
    /// `value:axis`, which wins over a name of its own.
    pub fn ty(&self, value: &ValueInfo, unbound: &mut Vec<String>) -> Result<Type, String> {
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

    /// Refuses a `--type` that names no value of the model.
    pub fn check_value_names(&self, graph: &Graph) -> Result<(), Diagnostic> {
        if self.types.is_empty() {
            return Ok(());
        }
        let graphs = graph.with_subgraphs().into_iter();
        let names: BTreeSet<&str> = graphs.flat_map(Graph::defined_names).map(|it| &**it).collect();
        let Some(unknown) = self.types.keys().filter(|&name| !names.contains(name)).min() else {
            return Ok(());
        };
        let hint = did_you_mean("", unknown, names);
        Err(Diagnostic::error(format!("`--type {unknown}` names no value of the model{hint}")))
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

    fn unbound_error(&self, example: &[(String, usize)]) -> Diagnostic {
        let names: Vec<&str> = example.iter().map(|(name, _)| name.as_str()).collect();
        let listed: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
        let flags = example.iter().map(|(name, size)| example_flag("dim", name, &size.to_string()));
        let flags: Vec<String> = flags.collect();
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

/// Sizes that work, of which as many as is easy are 1. A convolution needs more than that.
fn example_sizes(
    names: &[String],
    works: impl Fn(&[(String, usize)]) -> bool,
) -> Vec<(String, usize)> {
    const MOST_SHRUNK: usize = 8;
    let all = |size| names.iter().map(|name| (name.clone(), size)).collect::<Vec<_>>();
    let found = [1, 32, 512].into_iter().map(all).find(|sizes| works(sizes));
    let mut sizes = found.unwrap_or_else(|| all(1));
    for index in 0..sizes.len().min(MOST_SHRUNK) {
        let size = std::mem::replace(&mut sizes[index].1, 1);
        if size > 1 && !works(&sizes) {
            sizes[index].1 = size;
        }
    }
    sizes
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
