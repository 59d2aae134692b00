//! Reports which values are the same on every replica.

use crate::analysis::ReplicaEquality;
use crate::base::Diagnostic;
use crate::ir::Module;
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass = Pass::inspecting(
    "print-replica-equal",
    "Report which values are the same on every replica",
    run,
)
.documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A line for each value, as it is when defined. A value is `equal` when every replica is certain to
hold the same contents, and otherwise `differs`. With one replica, all are equal.

| What | Is equal |
|---|---|
| a constant, a `broadcast` input, an `optimizer` argument | always |
| a `variable` | unless it is `per_replica`, or may differ when the program ends, since the \
  program runs again |
| `host_load {broadcast}` | unless only some replicas may reach a load from its stream |
| any other input or load, `replica_id`, `opaque`, `reduce_scatter` in groups above 1 | never |
| `all_reduce` and `all_gather` over all replicas | always |
| a callee's argument | when it is at every call |
| a carried value | when its initial and its yielded value are |
| any other result | when all its operands are |

A write of data that differs makes every alias of its target differ from then on. A write of equal
data makes a value equal only if it covers all of that value. If a trip count or a condition
differs, so do the results of its loop or branch, and everything that is written inside.

PopART does not follow a carried value into the next iteration, and ignores conditions.";

const EXAMPLE: &str = "\
module attributes {replicas = 2} {
  func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {variable}) {
    %gradient = mul(%x, %w)
    %sum = all_reduce(%gradient)
    %updated = add(%w, %sum) {inplace = 0}
    return
  }
}";

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let equality = context.analysis::<ReplicaEquality>(module);
    for function in module.functions() {
        let symbol = module.symbol(function).to_string();
        for value in module.values_of(function) {
            let verdict = if equality.is_equal(value) { "equal" } else { "differs" };
            context.report(format_args!("{symbol} %{}: {verdict}", module.name(value)));
        }
    }
    Ok(())
}
