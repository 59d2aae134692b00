//! Local simplifications that keep every bit.

mod control;
mod fold;
mod forward;

pub(super) use self::fold::{FLOPS_A_BYTE, Folder, known_contents};
pub(super) use self::forward::{Composer, bypass};
use super::driver::{Patterns, Rewritten, apply_patterns};
use super::sweep::Sweep;
use crate::base::Diagnostic;
use crate::ir::{OpId, OpKind};
use crate::passes::loops::unroller::Unroller;
use crate::passes::{Context, Pass, PassOption};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("canonicalize", "Fold constants and simplify views, branches and loops", run)
        .with_options(&[MAX_FOLD_BYTES])
        .documented(DESCRIPTION, EXAMPLE);

pub(super) const MAX_FOLD_BYTES: PassOption =
    PassOption::integer("max-fold-bytes", "65536", [0, 1 << 30], "The largest tensor to fold");

const DESCRIPTION: &str = "\
- An op whose operands are all `dense` constants becomes a constant, computed by the interpreter's
  own kernel, unless its result is overwritten later. A variable's or a carried value's initial
  contents are not constants, and `file` constants are read only for the rows that a `gather`
  takes.
- Identities go, and so do reshapes, transposes, slices and the like that change nothing. One that
  moves a value to another `ipu` or `stage` stays, as does a copy that a write can tell from its
  source.
- Two transposes in a row become one, and so do two reshapes.
- A constant trip count becomes a literal, and a `while` that is always true goes.
- An `if` on a constant, and a loop of 0 trips or 1, become their bodies.

Ops that these rules leave unused are erased. There is no algebra: `x + 0.0` is not `x` when `x`
is `-0.0`.";

const EXAMPLE: &str = "\
func @main(%x: tensor<2x3x4xf32>) {
  %two = constant dense<2> : tensor<f32>
  %four = mul(%two, %two)
  %t = transpose(%x) {perm = [1, 0, 2]}
  %u = transpose(%t) {perm = [0, 2, 1]}
  %same = identity(%u)
  %y = mul(%same, %four)
  return %y
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    let mut patterns = Canonical {
        folder: Folder::new(context.option(MAX_FOLD_BYTES.name)),
        composer: Composer::default(),
        unroller: Unroller::new(module),
    };
    apply_patterns(&mut patterns, module, context);
    Ok(())
}

struct Canonical {
    folder: Folder,
    composer: Composer,
    unroller: Unroller,
}

impl Patterns for Canonical {
    fn apply(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        match sweep.module.kind(op) {
            OpKind::If => control::branch(sweep, op),
            OpKind::Loop => control::loop_op(sweep, &mut self.unroller, op),
            kind if kind.def().is_foldable() => bypass(sweep, op)
                .or_else(|| self.folder.fold(sweep, op))
                .or_else(|| self.composer.compose(sweep, op)),
            _ => None,
        }
    }

    fn leave(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) {
        if sweep.module.kind(op) == OpKind::Loop {
            control::drop_true_condition(sweep, op);
        }
    }

    fn end_sweep(&mut self, sweep: &mut Sweep<'_, '_, '_>) {
        let spent = std::mem::replace(&mut self.unroller, Unroller::new(sweep.module));
        spent.finish(sweep.module, sweep.context);
    }
}
