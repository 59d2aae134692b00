//! Reports the most storage that is live at once on each IPU.

use crate::analysis::{Buffers, Culprit, Peak};
use crate::base::Diagnostic;
use crate::ir::Module;
use crate::passes::{Context, Pass};

pub(crate) const PASS: Pass =
    Pass::inspecting("print-memory", "Report the peak of live storage on each IPU", run)
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
A line for each function and IPU gives the peak, the value that first reaches it, and its parts. It
ends in `does not fit` if the peak is more than the [target's](sharding.md#the-target) `memory`.

| Part | What it counts |
|---|---|
| weights | Variables, and constants of 1 KiB or more, unless they only initialise a `carry`. They \
  are live throughout. |
| stashes | Throughout a pipelined loop, the ring buffers that `overlap-stages` would give its values |
| other | Any other buffer: once, whole, from its definition to the last use of any view of it, or to \
  the end of a loop that uses it |

Ops run in the order of the text. An op's operands and results are live together, and a call adds
the peak of its callee. A constant with no `ipu` counts on each IPU that uses it, and unplaced ops
count as `ipu 0`.

`--statistics` adds up the bytes that all results allocate.";

const EXAMPLE: &str = "\
func @main(%x: tensor<16x16xf32>) {
  %h = matmul(%x, %x)
  %r = relu(%h) {inplace = 0}
  %far = ipu_copy(%r) {src = 0, dst = 1}
  return %far
}";

fn run(module: &Module, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let buffers = context.analysis::<Buffers>(module);
    let (uses, memory) = (buffers.memory_use(module), context.target().memory());
    for function in module.functions() {
        for (ipu, peak @ Peak { weights, stashes, others, at }) in &uses[function].peaks {
            let place = match *at {
                Some(Culprit::Value(value)) => format!(" at %{}", module.name(value)),
                Some(Culprit::Callee(callee)) => format!(" at {}", module.symbol(callee)),
                None => String::new(),
            };
            let verdict = match peak.bytes() > memory {
                true => format!(", does not fit in {memory} bytes"),
                false => String::new(),
            };
            context.report(format_args!(
                "{} ipu {ipu}: peak {} bytes{place} (weights {weights}, stashes {stashes}, other {others}){verdict}",
                module.symbol(function),
                peak.bytes()
            ));
        }
    }
    let all = module.functions().flat_map(|function| &buffers.of(function).buffers);
    let allocated: u128 = all.filter(|buffer| !buffer.is_argument).map(|buffer| buffer.bytes).sum();
    context.count("bytes allocated", allocated.try_into().unwrap_or(usize::MAX));
    Ok(())
}
