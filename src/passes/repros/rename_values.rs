//! Names every value after its position, as MLIR's printer does.

use crate::base::Diagnostic;
use crate::ir::{Attr, FuncId};
use crate::onnx;
use crate::passes::{Context, Pass, Relation};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass = Pass::new(
    "rename-values",
    "Give values canonical names, so that `diff` can compare files",
    run,
)
.ordering_own_writes()
// The pass manager tells hazards apart by name, and would take each for a new one.
.building_pipeline()
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
In each function, arguments become `%arg0`, `%arg1` and so on, with those of loops counted in, and
results become `%0`, `%1` and so on. Two files that differ only in the names of values then print
alike. Functions keep their names.

The inputs and outputs of an imported ONNX model keep what they are called outside the program, as
`name` attributes.";

const EXAMPLE: &str = "\
func @main(%input: tensor<4xf32>) {
  %total = loop %i to 3 carry(%sum = %input) {
    %next = add(%sum, %input)
    yield %next
  }
  return %total
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    context.declare(Relation::Same);
    let has_defaults = module.functions().any(|function| module.holds_defaults(function));
    for function in module.functions().collect::<Vec<_>>() {
        let is_model = has_defaults || onnx::is_imported(module, function);
        if is_model && !module.is_private(function) {
            keep_input_names(module, function);
        }
        let mut counts = [0, 0];
        for value in module.values_of(function).collect::<Vec<_>>() {
            let is_result = usize::from(module.producer(value).is_some());
            let name = format!("{}{}", ["arg", ""][is_result], counts[is_result]);
            counts[is_result] += 1;
            if module.name(value) != name {
                module.set_name(value, &name);
                context.count("values renamed", 1);
            }
        }
    }
    Ok(())
}

/// Writes out the names that an export would otherwise take from the arguments. An import has
/// written those of the results.
fn keep_input_names(module: &mut Rewriter<'_>, entry: FuncId) {
    for argument in module.arguments(module.body(entry)).to_vec() {
        let attrs = module.argument_attrs(argument);
        if !attrs.has("name") {
            let named = attrs.clone().with("name", Attr::string(module.name(argument)));
            module.set_argument_attrs(argument, named);
        }
    }
}
