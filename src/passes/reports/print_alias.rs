//! Reports what each value aliases and contains. Time is that of writing the report.

use crate::analysis::AliasAnalysis;
use crate::base::Diagnostic;
use crate::ir::{Module, ValueId};
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass =
    Pass::inspecting("print-alias", "Report what each value aliases and contains", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A line for each value, in the order of the text. `aliases` lists the other values that may have an
element in common with it, and `contains` those of them whose elements are all known to be its
own. Aliasing is not transitive, and an empty tensor aliases nothing. See [Aliasing](aliasing.md).";

const EXAMPLE: &str = "\
func @main(%x: tensor<4x2xf32>) {
  %even = slice(%x) {starts = [0, 0], ends = [4, 2], steps = [2, 1], view}
  %odd = slice(%x) {starts = [1, 0], ends = [4, 2], steps = [2, 1], view}
  %both = concat(%even, %odd) {axis = 0, view}
  return %both
}";

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let analysis = context.analysis::<AliasAnalysis>(module);
    for function in module.functions() {
        for value in module.values_of(function) {
            let aliases = analysis.aliases(module, value);
            let contained =
                aliases.iter().copied().filter(|&alias| analysis.contains(value, alias));
            context.report(format_args!(
                "{} %{}: aliases [{}] contains [{}]",
                module.symbol(function),
                module.name(value),
                names(module, aliases.iter().copied()),
                names(module, contained),
            ));
        }
    }
    Ok(())
}

fn names(module: &Module, values: impl Iterator<Item = ValueId>) -> String {
    values.map(|value| format!("%{}", module.name(value))).collect::<Vec<_>>().join(", ")
}
