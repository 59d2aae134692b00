//! Reports the most storage that is live at once on each IPU.

use crate::analysis::{Culprit, memory_use};
use crate::base::Diagnostic;
use crate::ir::Module;
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass =
    Pass::inspecting("print-memory", "Report the peak of live storage on each IPU", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A line for each function and IPU, which names the value that first reaches the peak. Ops run in
the order of the text. A buffer counts once, whole, from its definition to the last use of any
view of it, or to the end of a loop that uses it. An op's operands and results are live together,
a `variable` is live throughout, and a call adds the peak of its callee. Unplaced ops count as
`ipu 0`. Throughout a pipelined loop, the stashes that `overlap-stages` would give the values of its
body count too.

`--statistics` adds up the bytes that all results allocate.";

const EXAMPLE: &str = "\
func @main(%x: tensor<16x16xf32>) {
  %h = matmul(%x, %x)
  %r = relu(%h) {inplace = 0}
  %far = ipu_copy(%r) {src = 0, dst = 1}
  return %far
}";

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let uses = memory_use(module, context.analyses);
    for function in module.functions() {
        for (ipu, peak) in &uses[function].peaks {
            let place = match peak.at {
                Some(Culprit::Value(value)) => format!(" at %{}", module.name(value)),
                Some(Culprit::Callee(callee)) => format!(" at {}", module.symbol(callee)),
                None => String::new(),
            };
            context.report(format_args!(
                "{} ipu {ipu}: peak {} bytes{place}",
                module.symbol(function),
                peak.bytes
            ));
        }
    }
    let allocated: u128 = module.functions().map(|function| uses[function].allocated).sum();
    context.count("bytes allocated", allocated.try_into().unwrap_or(usize::MAX));
    Ok(())
}
