//! Pictures of a module. Text from the input stays text in each.
//!
//! | Picture | File |
//! |---|---|
//! | Every op, for Graphviz | `graph` |
//! | A box for each stage, for Graphviz | `overview` |
//! | IPUs against time, as SVG | `timeline` |

mod graph;
mod look;
mod overview;
mod timeline;

pub(crate) use graph::print_dot;
pub(crate) use overview::overview;
pub(crate) use timeline::timeline;

use crate::analysis::{Analyses, PipelineLoad, pipeline_loads};
use crate::base::{Diagnostic, Target};
use crate::ir::Module;

/// Those of the entries that have stages. Fails if none has.
fn staged_loads(
    module: &Module,
    analyses: &mut Analyses,
    target: Target,
) -> Result<Vec<PipelineLoad>, Diagnostic> {
    let mut loads = pipeline_loads(module, analyses, target)?;
    loads.retain(|load| !load.stages.is_empty());
    if loads.is_empty() {
        let entry = module.functions().find(|&function| !module.is_private(function));
        let error = Diagnostic::error("there are no stages to draw");
        return Err(error.at(entry.and_then(|entry| module.function_span(entry))).with_help(
            "`-p 'auto-shard{ipus=N},pipeline'` makes them, and `overlap-stages` takes them away",
        ));
    }
    Ok(loads)
}
