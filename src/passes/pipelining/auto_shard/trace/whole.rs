//! Makes a single item of a call, a loop or a branch that the line does not run through.

use super::{Datum, Stream, Tracer};
use crate::analysis::During;
use crate::base::Diagnostic;
use crate::ir::{OpId, OpKind};

impl Tracer<'_> {
    /// Whether the line runs through an op with a body. It must, to keep placement that is written there.
    pub(super) fn enters(&self, op: OpId) -> bool {
        let (module, inside) = (self.module, self.program.inside(self.module, op));
        let is_own = module
            .callee(op)
            .is_none_or(|callee| module.is_private(callee) && self.program.calls[callee] == 1);
        is_own && (inside.has_placement || inside.has_work && self.depth_left > 0)
    }

    pub(super) fn whole_op(&mut self, op: OpId) -> Result<(), Diagnostic> {
        let (module, inputs, inside) =
            (self.module, self.module.inputs(op), self.program.inside(self.module, op));
        let item = self.add_item(op, &inputs, self.program.costs.of(op).seconds);
        if let Some(callee) = module.callee(op).filter(|_| inside.ipus.iter().count() > 1) {
            let message = format!(
                "cannot place this call: `{}` spans IPUs, and is also run from elsewhere",
                module.symbol(callee)
            );
            if self.trace.items[item].is_unplaced && inside.has_unplaced {
                return Err(module.error(op, message).with_help("run `inline` first"));
            }
            self.trace.items[item].is_unplaced = false;
        } else if let Some(ipu) = inside.ipus.only() {
            self.trace.items[item].is_unplaced &= inside.has_unplaced;
            self.restrict(item, ipu..=ipu);
        }
        if self.program.effects.has_side_effects(module, op) {
            self.use_stream(Stream::Any, item);
        }
        let (writes, results) = (self.program.writes.clone(), module.results(op));
        for &input in &inputs {
            if writes.check(module, input, During::Inside(op)).is_err() {
                self.overwrite(input, item);
            }
            let is_handed_back = match module.kind(op) {
                OpKind::Call => writes.may_return(module, op, input),
                kind => kind == OpKind::If && writes.exist(),
            };
            results
                .iter()
                .take(is_handed_back.into())
                .for_each(|&result| self.alias(result, input));
        }
        if writes.exist() {
            results.windows(2).for_each(|pair| self.alias(pair[0], pair[1]));
        }
        let new = self.trace.data.len();
        let weights = module
            .callee(op)
            .map_or(new, |callee| *self.callee_weights.entry(callee).or_insert(new));
        if weights == new {
            let datum = Datum::new(None, inside.weight_bytes.into(), None);
            self.trace.data.push(Datum { is_weight: true, is_everywhere: true, ..datum });
        }
        self.trace.uses.push((weights, item));
        Ok(())
    }
}
