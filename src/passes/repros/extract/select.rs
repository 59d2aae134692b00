//! Chooses the ops of a piece, in one sweep forward and one back.
//!
//! An op depends on the ops that make its operands, and on those that have overwritten one since.
//! An input enters the piece with what it holds at its first use there.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::request::{Request, is_in_stage};
use crate::analysis::{During, Effects, Placements, Writes};
use crate::base::{Diagnostic, Severity};
use crate::ir::{Module, OpId, OpKind, Storage, ValueId};
use crate::onnx;
use crate::passes::Context;

pub(super) struct Piece {
    /// In the order of the text, and all of one region.
    pub ops: Vec<OpId>,
    /// The values from outside: those of `from`, and then the others in the order of their uses.
    pub inputs: Vec<ValueId>,
    /// How many of those are from `from`.
    pub named_inputs: usize,
    pub results: Vec<ValueId>,
}

struct Selector<'a> {
    module: &'a Module,
    request: &'a Request,
    writes: Rc<Writes>,
    from: FxHashSet<ValueId>,
    /// The ops of the region, but for its terminator. The sweeps go by their positions here.
    ops: Vec<OpId>,
    positions: FxHashMap<OpId, usize>,
}

pub(super) fn select(
    module: &Module,
    context: &mut Context<'_>,
    request: &Request,
) -> Result<Piece, Diagnostic> {
    let ops = module.ops_before_terminator(request.region);
    let (positions, from) = (ops.iter().copied().zip(0..).collect(), request.from.iter().copied());
    let writes = context.analysis(module);
    let selector = Selector { module, request, writes, from: from.collect(), ops, positions };

    let placements = context.analysis::<Placements>(module);
    let is_core: Vec<bool> = match request.stage {
        Some(stage) => {
            selector.ops.iter().map(|&op| is_in_stage(module, &placements, op, stage)).collect()
        }
        None => selector.followers(),
    };
    let is_fixed = selector.fixed_ops(&context.analysis(module), &placements)?;
    let is_kept = selector.needed(selector.ends(&is_core)?, &is_core, &is_fixed);
    let piece = selector.piece(&is_kept, &is_core);

    let used: FxHashSet<ValueId> = piece.inputs.iter().copied().collect();
    for &value in request.from.iter().filter(|value| !used.contains(value)) {
        let warning = selector.error(value, "is not needed, and so is left out");
        context.emit(Diagnostic { severity: Severity::Warning, ..warning });
    }
    Ok(piece)
}

impl Selector<'_> {
    fn error(&self, value: ValueId, what: &str) -> Diagnostic {
        let message = format!("`%{}` {what}", self.module.name(value));
        Diagnostic::error(message).at(self.module.value_span(value))
    }

    /// The position of the op that makes a value, unless the piece starts from that value.
    fn maker(&self, value: ValueId) -> Option<usize> {
        let producer = self.module.producer(value).filter(|_| !self.from.contains(&value))?;
        self.positions.get(&producer).copied()
    }

    /// The positions of the ops that last overwrote a value, between its definition and `reader`.
    fn writers(&self, value: ValueId, reader: OpId) -> impl Iterator<Item = usize> {
        let position = |op: OpId| self.positions.get(&op).copied();
        let made = self.module.producer(value).and_then(position);
        let writers = self.writes.last_writers(value, reader).into_iter();
        let in_region = writers.filter_map(|op| self.module.ancestor_in(op, self.request.region));
        in_region.filter_map(position).filter(move |&at| Some(at) > made)
    }

    /// Which ops depend on a value of `from`. With none, all count.
    fn followers(&self) -> Vec<bool> {
        let mut follows: Vec<bool> = Vec::new();
        for &op in &self.ops {
            let leads = |value: ValueId| {
                let mut sources = self.maker(value).into_iter().chain(self.writers(value, op));
                self.from.contains(&value) || sources.any(|at| follows[at])
            };
            follows.push(self.from.is_empty() || self.module.inputs(op).into_iter().any(leads));
        }
        follows
    }

    /// Which ops are constants, or compute only from constants and weights that never change.
    fn fixed_ops(
        &self,
        effects: &Effects,
        placements: &Placements,
    ) -> Result<Vec<bool>, Diagnostic> {
        let module = self.module;
        let defaults = onnx::defaults(module, module.function_of(self.request.region))?;
        let defaults: FxHashSet<ValueId> = defaults.into_iter().map(|(input, _)| input).collect();
        let is_given = |value: ValueId| {
            let (value, flags) = (module.behind_captures(value), ["variable", "optimizer"]);
            module.producer(value).is_some_and(|op| module.kind(op) == OpKind::Constant)
                || flags.iter().any(|flag| module.argument_attrs(value).has(flag))
                || defaults.contains(&value)
        };
        let is_steady = |&value: &ValueId| self.writes.check(module, value, During::Always).is_ok();
        let mut is_fixed: Vec<bool> = Vec::new();
        for &op in &self.ops {
            let (kind, operands) = (module.kind(op), module.operands(op));
            let is_known = |&value: &ValueId| {
                is_given(value) || self.maker(value).is_some_and(|at| is_fixed[at])
            };
            let computes = !operands.is_empty()
                && !kind.has_body()
                && !effects.has_side_effects(module, op)
                && operands.iter().all(is_known)
                && operands.iter().chain(module.results(op)).all(is_steady);
            let stages = placements.of(op).stage.zip(self.request.stage);
            let is_elsewhere = stages.is_some_and(|(own, wanted)| own != wanted);
            is_fixed.push((computes || kind == OpKind::Constant) && !is_elsewhere);
        }
        Ok(is_fixed)
    }

    /// Which ops the piece is for: those that make `to`, or else the whole core.
    fn ends(&self, is_core: &[bool]) -> Result<Vec<bool>, Diagnostic> {
        let Request { from, to, .. } = self.request;
        if to.is_empty() {
            let idle = from.first().filter(|_| !is_core.contains(&true));
            return idle
                .map_or(Ok(is_core.to_vec()), |&it| Err(self.error(it, "is used by no op")));
        }
        let mut is_end = vec![false; self.ops.len()];
        for &value in to {
            let at =
                self.maker(value).filter(|&at| self.module.kind(self.ops[at]) != OpKind::Constant);
            let at =
                at.ok_or_else(|| self.error(value, "is not computed, so no op leads to it"))?;
            if !is_core[at] {
                return Err(self.error(value, "does not depend on any value in `from`"));
            }
            is_end[at] = true;
        }
        Ok(is_end)
    }

    /// Adds what the kept ops need of the core and of the fixed ops, and each write that they see
    /// from the start of the core on.
    fn needed(&self, mut is_kept: Vec<bool>, is_core: &[bool], is_fixed: &[bool]) -> Vec<bool> {
        let start = is_core.iter().position(|&is_core| is_core).unwrap_or(0);
        // Where an op's write is seen through an older name, the position from which that name sees
        // writes. The earlier links of a chain of in-place ops are seen through it too.
        let mut seen_from = vec![usize::MAX; self.ops.len()];
        for (position, &op) in self.ops.iter().enumerate().rev() {
            for value in if is_kept[position] { self.module.inputs(op) } else { Vec::new() } {
                let chain_start =
                    if self.shares_storage(op, value) { seen_from[position] } else { usize::MAX };
                if let Some(at) = self.maker(value) {
                    let is_link = at >= chain_start
                        && matches!(self.module.storage(self.ops[at]), Storage::InPlace(_));
                    is_kept[at] |= is_core[at]
                        || is_fixed[at]
                        || is_link
                        || self.passes_writes(value, at, start);
                    seen_from[at] = seen_from[at].min(chain_start);
                }
                let made = self.module.producer(value).and_then(|op| self.positions.get(&op));
                let own_start = start.max(made.map_or(0, |made| made + 1));
                for at in self.writers(value, op).filter(|&at| at >= start) {
                    is_kept[at] = true;
                    seen_from[at] = seen_from[at].min(own_start).min(chain_start);
                }
            }
        }
        is_kept
    }

    /// Whether an op may overwrite one of its inputs, or give a view of it.
    fn shares_storage(&self, op: OpId, input: ValueId) -> bool {
        match self.module.storage(op) {
            Storage::InPlace(target) => self.module.operands(op)[usize::from(target)] == input,
            Storage::View => true,
            _ => self.module.kind(op).has_body(),
        }
    }

    /// Whether a value is a view that writes may go through, and sees none from before `start`. As
    /// an argument it would lose its tie to its base. A call, a loop or a branch may give one too.
    fn passes_writes(&self, value: ValueId, position: usize, start: usize) -> bool {
        let (module, op) = (self.module, self.ops[position]);
        let Some(aliases) = self.writes.aliases() else { return false };
        let is_older = |&root| aliases.is_from_before(root, op);
        let bases = if module.storage(op) == Storage::View {
            module.operands(op)
        } else if module.kind(op).has_body() && aliases.elements(value).roots().iter().any(is_older)
        {
            &[value]
        } else {
            return false;
        };
        let is_written = |value, during| self.writes.check(module, value, during).is_err();
        let misses_write = |&base: &ValueId| is_written(base, During::Between(op, self.ops[start]));
        is_written(value, During::Always) && (position >= start || !bases.iter().any(misses_write))
    }

    fn piece(&self, is_kept: &[bool], is_core: &[bool]) -> Piece {
        let (module, request) = (self.module, self.request);
        let (kept, others): (Vec<usize>, Vec<usize>) =
            (0..self.ops.len()).partition(|&at| is_kept[at]);
        let inputs_of = |positions: &[usize]| -> Vec<ValueId> {
            positions.iter().flat_map(|&at| module.inputs(self.ops[at])).collect()
        };
        let used = inputs_of(&kept);
        let is_used: FxHashSet<ValueId> = used.iter().copied().collect();
        let named = without_repeats(request.from.iter().filter(|value| is_used.contains(value)));
        let is_input = |value: &&ValueId| self.maker(**value).is_none_or(|at| !is_kept[at]);
        let inputs = without_repeats(named.iter().chain(used.iter().filter(is_input)));

        let mut results = request.to.clone();
        if results.is_empty() {
            let is_left: FxHashSet<ValueId> = inputs_of(&others).into_iter().collect();
            let made = kept.iter().flat_map(|&at| module.results(self.ops[at]));
            let loose = made.filter(|value| is_left.contains(value) || !is_used.contains(value));
            let is_own = |value: &&ValueId| self.maker(**value).is_some_and(|at| is_core[at]);
            results =
                without_repeats(module.yielded(request.region).iter().chain(loose).filter(is_own));
        }
        let ops = kept.iter().map(|&at| self.ops[at]).collect();
        Piece { ops, inputs, named_inputs: named.len(), results }
    }
}

fn without_repeats<'a>(values: impl Iterator<Item = &'a ValueId>) -> Vec<ValueId> {
    let mut seen = FxHashSet::default();
    values.copied().filter(|&value| seen.insert(value)).collect()
}
