//! Algebra, which may round.

use super::canonicalize::{Composer, Folder, MAX_FOLD_BYTES, bypass};
use super::driver::{Patterns, Rewritten, apply_patterns};
use super::sweep::Sweep;
use crate::base::Diagnostic;
use crate::ir::OpId;
use crate::passes::{Context, Pass};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass = Pass::new("simplify", "Apply algebra, which may round", run)
    .with_options(&[MAX_FOLD_BYTES])
    .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
Constants are folded, and views that change nothing go, as in `canonicalize`.";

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
];

/// What the patterns keep from one op to the next.
struct Simplifier {
    folder: Folder,
    composer: Composer,
}

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut simplifier = Simplifier {
        folder: Folder::new(context.option(MAX_FOLD_BYTES.name)),
        composer: Composer::default(),
    };
    apply_patterns(&mut simplifier, module, context);
    Ok(())
}

impl Patterns for Simplifier {
    fn apply(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        let is_pure = sweep.module.kind(op).def().is_foldable();
        is_pure.then(|| PATTERNS.iter().find_map(|pattern| pattern(self, sweep, op)))?
    }
}
