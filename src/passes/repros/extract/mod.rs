//! Keeps a piece of a program, as a program of its own.
//!
//! [`request`] finds the region that the options speak of, [`select`] chooses among its ops, and
//! [`isolate`] makes those the body of the entry.

mod isolate;
mod request;
mod select;

use self::request::Request;
use crate::base::Diagnostic;
use crate::passes::{Context, Pass, PassOption, Relation};
use crate::rewrite::Rewriter;

pub(crate) const PASS: Pass =
    Pass::new("extract", "Keep the ops between some values, or a stage", run)
        .with_options(&[
            PassOption::names("from", "h", "The values that become arguments").optional(),
            PassOption::names("to", "y", "The values that become results").optional(),
            PassOption::integer("stage", "", [0, u16::MAX as u64], "The stage to keep").optional(),
            PassOption::text("function", "", "Where to look, if several functions fit").optional(),
        ])
        .documented(DESCRIPTION, EXAMPLE);

const DESCRIPTION: &str = "\
It keeps the ops that depend on a value in `from` and that a value in `to` depends on, with their
names and placement. Without `from` it keeps all that `to` needs, and without `to`, all that
follows from `from`. `stage` keeps the ops of one stage instead, with the copies that it sends.
Without `to`, the results are the values that the rest of the program used, and those that nothing
did.

Constants and weights stay what they are, and so do the ops that compute only from them. Any other
value that the piece needs becomes an argument, on the IPU that made it. An in-place op whose write
the piece reads is kept, with the views that it writes through. It is an error if the piece would
overwrite storage that an argument shared, in the original, with another argument or with a value
that the piece computes.

The values may be in the body of a loop, a branch or a private function, but all in the same one.
The piece is then one pass through that body, and its function becomes the entry. Functions that
it does not call are removed. If a stage has ops in several bodies, the body with most of them is
kept, and a warning points at the others.

`--verify-equivalence` runs the original, and records the values that enter and leave the piece. It
then runs the piece on the recorded inputs, and compares its results and stores with the record.";

const EXAMPLE: &str = "\
func @main(%x: tensor<4xf32>, %w: tensor<4xf32> {variable}) {
  %half = constant dense<0.5> : tensor<f32>
  %h = exp(%x) {ipu = 0}
  %mask = neg(%x) {ipu = 0}
  %a = mul(%h, %w) {ipu = 1}
  %b = add(%a, %mask) {ipu = 1}
  %y = mul(%b, %half) {ipu = 1}
  %z = relu(%y) {ipu = 2}
  return %z
}";

fn run(module: &mut Rewriter<'_>, context: &mut Context<'_>) -> Result<(), Diagnostic> {
    context.declare(Relation::Piece);
    let request = Request::read(module, context)?;
    let piece = select::select(module, context, &request)?;
    context.count("ops kept", piece.ops.len());
    isolate::isolate(module, context, &piece)
}
