//! Algebra, which may round: the rules in `rules.gir`, and patterns in Rust for what rules cannot say.

mod affine;
mod channels;
mod concats;
mod constants;
mod draft;
mod groups;
mod layers;
mod padding;
mod transposes;
mod unit_axes;
mod weights;

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use self::constants::Constants;
use super::canonicalize::{Composer, Folder, MAX_FOLD_BYTES, bypass};
use super::driver::{Patterns, Rewritten, apply_patterns};
use super::rewrite::RuleSet;
use super::sweep::Sweep;
use crate::base::{Diagnostic, Source};
use crate::ir::{Attr, Attrs, Module, OpId};
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass = Pass::new("simplify", "Apply algebra, which may round", run)
    .with_options(&[MAX_FOLD_BYTES])
    .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Constants are folded, and views that change nothing go, as in `canonicalize`.

- An op on weights, such as a transpose, is folded whatever their size, also if they are in a file,
  unless the model would grow. Ops that read only constants and each other are judged together, and
  four or more may use what other folds save. A `variable` is no constant, and is never folded.
- A `batch_norm`, or a constant factor or term for each channel, goes into the weights and the bias
  of the `conv`, `conv_transpose` or `matmul` before it. A single number also passes through reshapes
  and transposes. Weights that something else reads stay as they are.
- A `pad` with zeros becomes the padding of the `conv` after it.
- Transposes move through elementwise ops, where that leaves fewer of them. A chain of transposes and
  reshapes gets shorter where axes of size 1 allow it.
- A concat takes in the concats among its parts, and drops empty ones. A slice within one part reads
  that part, and a concat of adjacent slices becomes one slice.
- An imported model is marked, so that export may [merge its nodes](onnx.md#merged-nodes).

The rest are [rules](rules.md), in `src/passes/cleanup/simplify/rules.gir`:

- Neutral elements go, as in adding 0 or dividing by 1, and so does a `select` on a uniform constant.
- Chains of casts, of slices, and of scales and constant factors or divisors become one op.
- Layer norm, RMS norm and GELU, as exporters spell them out, become `layer_norm`, `rms_norm` and
  `gelu`.

Floats may then round differently, and a zero may lose its sign. If an edit of that kind was made,
`--verify-equivalence` compares [within a tolerance](rules.md#rounding).";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x3xf32>) {
  %t = transpose(%x)
  %a = scale(%t) {factor = 2.0}
  %b = scale(%a) {factor = 3.0}
  %one = constant dense<1> : tensor<f32>
  %c = mul(%one, %b)
  %y = transpose(%c)
  return %y
}";

static RULES: LazyLock<Module> = LazyLock::new(|| {
    let source = Source::new("<simplify>", include_str!("rules.gir"));
    Module::parse(source).expect("the built-in rules parse")
});

/// One that changes how results round declares `Relation::Rounds` when it applies.
type Pattern = fn(&mut Simplifier, &mut Sweep<'_, '_, '_>, OpId) -> Option<Rewritten>;

/// Tried in order on each pure op, before the rules.
const PATTERNS: &[Pattern] = &[
    |_, sweep, op| bypass(sweep, op),
    |state, sweep, op| state.folder.fold(sweep, op),
    |state, sweep, op| state.composer.compose(sweep, op),
    |state, sweep, op| weights::fold(&mut state.constants, sweep, op, state.planned.remove(&op)),
    |state, sweep, op| affine::fold(&mut state.constants, sweep, op),
    |_, sweep, op| padding::fold(sweep, op),
    |_, sweep, op| concats::flatten_concat(sweep, op),
    |_, sweep, op| concats::slice_part(sweep, op),
    |_, sweep, op| concats::join_slices(sweep, op),
    |_, sweep, op| transposes::lift_transpose(sweep, op),
    |_, sweep, op| transposes::sink_transposes(sweep, op),
    |_, sweep, op| unit_axes::join_chain(sweep, op),
];

/// What the patterns keep from one op to the next.
struct Simplifier {
    folder: Folder,
    composer: Composer,
    constants: Constants,
    /// The ops that are folded whatever their own step does to the size of the model.
    planned: FxHashSet<OpId>,
    rules: RuleSet<'static>,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut simplifier = Simplifier {
        folder: Folder::new(context.option(MAX_FOLD_BYTES.name)),
        composer: Composer::default(),
        rules: RuleSet::new(RULES.rules(), module),
        constants: Constants::new(module, context.option(MAX_FOLD_BYTES.name)),
        planned: FxHashSet::default(),
    };
    apply_patterns(&mut simplifier, module, context);
    release_node_names(module);
    simplifier.rules.finish(context)
}

/// Tells export that an imported model need not keep each of its nodes.
fn release_node_names(module: &mut Rewriter<'_>) {
    for function in module.functions().collect::<Vec<_>>() {
        let attrs = module.function_attrs(function);
        if attrs.iter().any(|(name, _)| Attrs::is_onnx_metadata(name))
            && !module.is_private(function)
            && !attrs.has(Attrs::ONNX_SIMPLIFIED)
        {
            let attrs = attrs.clone().with(Attrs::ONNX_SIMPLIFIED, Attr::Flag);
            module.set_function_attrs(function, attrs);
        }
    }
}

impl Patterns for Simplifier {
    fn start_sweep(&mut self, sweep: &Sweep<'_, '_, '_>) {
        self.planned = groups::worth_folding(&mut self.constants, sweep);
    }

    fn apply(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        let is_pure = sweep.module.kind(op).def().is_foldable();
        let rewritten = is_pure.then(|| PATTERNS.iter().find_map(|it| it(self, sweep, op)))?;
        rewritten.or_else(|| self.rules.apply(sweep, op))
    }
}

#[cfg(test)]
mod tests {
    use super::RULES;
    use crate::passes::cleanup::rewrite::shadows;

    #[test]
    fn every_built_in_rule_passes_its_test_and_gets_its_turn() {
        let errors = RULES.rules().iter().filter_map(|rule| rule.test().err());
        let complaints: Vec<String> = errors
            .chain(shadows::warnings(RULES.rules()))
            .map(|it| format!("{it}\n{}", it.help.as_deref().unwrap_or_default()))
            .collect();
        assert!(complaints.is_empty(), "{}", complaints.join("\n"));
    }
}
