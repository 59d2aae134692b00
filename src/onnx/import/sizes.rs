//! The types that a model declares, made static by the sizes that the user has bound.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{Diagnostic, closest};
use crate::ir::Type;
use crate::onnx::proto::ValueInfo;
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

    /// An unbound size counts as 1, and its name goes into `unbound`. A size with no name of its
    /// own is called `value:axis`.
    fn ty(&self, value: &ValueInfo, unbound: &mut Vec<String>) -> Result<Type, String> {
        let ty = value.tensor_type().ok_or("it is not a tensor")?;
        let elem = elem_type(ty.elem_type.into())?;
        let dimensions = &ty.shape.as_ref().ok_or("the model does not give its shape")?.dim;
        let mut shape = Vec::new();
        for (axis, dimension) in dimensions.iter().enumerate() {
            let fixed = dimension.dim_value.and_then(|size| usize::try_from(size).ok());
            shape.push(fixed.unwrap_or_else(|| {
                let name = match dimension.dim_param.as_str() {
                    "" | "?" => format!("{}:{axis}", value.name),
                    name => name.to_owned(),
                };
                let size = self.bound.get(name.as_str()).copied();
                unbound.extend(size.is_none().then_some(name));
                size.unwrap_or(1)
            }));
        }
        Type::new(elem, &shape)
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

/// Quoted, if a shell would not take it as it is.
fn example_flag(name: &str) -> String {
    if name.chars().all(|c| c.is_alphanumeric() || "_.:/".contains(c)) {
        format!("--dim {name}=1")
    } else {
        format!("--dim '{}=1'", name.replace('\'', r"'\''"))
    }
}
