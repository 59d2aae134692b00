//! Erases what no result, side effect or observable write needs.

use crate::base::Diagnostic;
use crate::passes::dead_code::{Needed, Scope};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("dce", "Erase what no result, side effect or observable write needs", run)
        .keeping_writes_ordered()
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A write is observable when it changes a `variable` or a caller's storage, or when an op that is
needed may read the same elements later, if only in a later iteration. Unused results of an `if`
go too, and so do private functions that nothing calls. What a loop carries is left to
`prune-loop-io`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {variable}) {
  %unused = exp(%x)
  %y = relu(%x)
  %unseen = neg(%x) {inplace = 0} after(%y)
  %updated = add(%w, %y) {inplace = 0}
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let needed = Needed::find(module, Scope::Ops);
    for function in module.functions().collect::<Vec<_>>() {
        if needed.has_function(function) {
            let erased = needed.sweep(module, module.body(function));
            context.count("ops erased", erased);
        } else {
            module.erase_function(function);
            context.count("functions erased", 1);
        }
    }
    Ok(())
}
