//! Algebra, which may round.

mod affine;
mod channels;
mod constants;
mod layers;
mod padding;
mod weights;

use self::constants::Constants;
use super::canonicalize::{Composer, Folder, MAX_FOLD_BYTES, bypass};
use super::driver::{Patterns, Rewritten, apply_patterns};
use super::sweep::Sweep;
use crate::base::Diagnostic;
use crate::ir::{Attr, Attrs, OpId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass = Pass::new("simplify", "Apply algebra, which may round", run)
    .with_options(&[MAX_FOLD_BYTES])
    .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Constants are folded, and views that change nothing go, as in `canonicalize`.

- An op on weights, such as a transpose, is folded whatever their size, also if they are in a file,
  unless the model would grow. A `variable` is no constant, and is never folded.
- A `batch_norm`, or a constant factor or term for each channel, goes into the weights and the bias
  of the `conv`, `conv_transpose` or `matmul` before it. A single number also passes through reshapes
  and transposes. Weights that something else reads stay as they are.
- A `pad` with zeros becomes the padding of the `conv` after it.
- An imported model is marked, so that export may [merge its nodes](onnx.md#merged-nodes).";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x3xf32>) {
  %t = transpose(%x)
  %y = transpose(%t)
  return %y
}";

/// One that changes how results round declares `Relation::Rounds` when it applies.
type Pattern = fn(&mut Simplifier, &mut Sweep<'_, '_, '_>, OpId) -> Option<Rewritten>;

/// Tried in order on each pure op.
const PATTERNS: &[Pattern] = &[
    |_, sweep, op| bypass(sweep, op),
    |state, sweep, op| state.folder.fold(sweep, op),
    |state, sweep, op| state.composer.compose(sweep, op),
    |state, sweep, op| weights::fold(&mut state.constants, sweep, op),
    |state, sweep, op| affine::fold(&mut state.constants, sweep, op),
    |_, sweep, op| padding::fold(sweep, op),
];

/// What the patterns keep from one op to the next.
struct Simplifier {
    folder: Folder,
    composer: Composer,
    constants: Constants,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut simplifier = Simplifier {
        folder: Folder::new(context.option(MAX_FOLD_BYTES.name)),
        composer: Composer::default(),
        constants: Constants::new(module, context.option(MAX_FOLD_BYTES.name)),
    };
    apply_patterns(&mut simplifier, module, context);
    release_node_names(module);
    Ok(())
}

/// Tells export that an imported model need not keep each of its nodes.
fn release_node_names(module: &mut Rewriter<'_>) {
    for function in module.functions().collect::<Vec<_>>() {
        let attrs = module.function_attrs(function);
        if attrs.iter().any(|(name, _)| Attrs::is_onnx_metadata(name))
            && !attrs.has(Attrs::ONNX_SIMPLIFIED)
        {
            let attrs = attrs.clone().with(Attrs::ONNX_SIMPLIFIED, Attr::Flag);
            module.set_function_attrs(function, attrs);
        }
    }
}

impl Patterns for Simplifier {
    fn apply(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        let is_pure = sweep.module.kind(op).def().is_foldable();
        is_pure.then(|| PATTERNS.iter().find_map(|pattern| pattern(self, sweep, op)))?
    }
}
