//! ONNX models in and out. `docs/onnx.md` describes the mapping.
//!
//! Neither direction opens a file. Weights stay where they are: import refers to them by offset,
//! and export streams them through the module's [`WeightFiles`](crate::ir::WeightFiles).

mod defaults;
mod export;
mod import;
mod lower;
mod metadata;
mod names;
mod node_function;
mod opaque;
mod ops;
mod proto;
mod tensors;
#[cfg(test)]
mod tests;

pub(crate) use defaults::defaults;
pub(crate) use export::export;
pub(crate) use import::{Binding, ImportOptions, Imported, import, is_large};
pub(crate) use lower::prepare_to_run;
pub(crate) use metadata::is_imported;

/// The newest version of the standard operator set whose rules are known here.
const NEWEST_OPSET: i64 = 29;

/// PopART's names for `ipu` and `stage`.
const IPU_ATTRIBUTE: &str = "__ipu_number";
const STAGE_ATTRIBUTE: &str = "__pipeline_stage";

/// Marks an `Identity` that export added only to give an output a name, and that import leaves out.
/// ONNX ignores attributes whose names start so.
const RENAME_ATTRIBUTE: &str = "__rename";

/// From this version of the file format on, an initializer that is also an input can be overridden.
/// Before it, all initializers are listed as inputs.
const OVERRIDES_SINCE: i64 = 4;

/// The standard operator set has two names, of which this gives the empty one.
fn canonical_domain(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}
