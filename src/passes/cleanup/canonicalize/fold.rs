//! Constant folding.

use smallvec::{SmallVec, smallvec};

use crate::analysis::During;
use crate::base::Budget;
use crate::dialect::indexing::GATHER_AXIS;
use crate::dialect::{Agreement, Inputs};
use crate::ir::{
    Attrs, ConstantValue, Dense, Module, OpId, OpKind, Point, Storage, Tensor, ValueId,
};
use crate::passes::cleanup::driver::Rewritten;
use crate::passes::cleanup::sweep::Sweep;
use crate::rewrite::NewOp;
use crate::tensor::allocation::catch_out_of_memory;

/// Arithmetic draws on the budget for bytes too, so that this bounds time as well as memory.
pub(in crate::passes::cleanup) const FLOPS_A_BYTE: usize = 4;

/// The contents of a value that is a `dense` constant, or a capture of one.
pub(in crate::passes::cleanup) fn known_contents(
    module: &Module,
    value: ValueId,
) -> Option<&Dense> {
    match module.constant(module.producer(module.behind_captures(value))?)? {
        ConstantValue::Dense(dense) => Some(dense),
        ConstantValue::File { .. } => None,
    }
}

/// The table and the indices, if `op` looks up known rows of a `file` constant, as a model does for
/// its position embeddings.
fn rows_of_file(module: &Module, op: OpId) -> Option<(OpId, &Dense)> {
    let (OpKind::Gather, &[table, indices]) = (module.kind(op), module.operands(op)) else {
        return None;
    };
    let constant = module.producer(module.behind_captures(table))?;
    let is_file = matches!(module.constant(constant)?, ConstantValue::File { .. });
    let takes_rows = module.attr(op, GATHER_AXIS) == 0;
    (is_file && takes_rows).then_some((constant, known_contents(module, indices)?))
}

pub(in crate::passes::cleanup) struct Folder {
    largest_fold: usize,
    /// Bytes that may still be read and made.
    folding: Budget,
}

impl Folder {
    pub fn new(largest_fold: usize) -> Self {
        Self { largest_fold, folding: Budget::FOLDING.plus(16 * largest_fold) }
    }

    pub fn fold(&mut self, sweep: &mut Sweep<'_, '_, '_>, op: OpId) -> Option<Rewritten> {
        let operands = sweep.module.operands(op);
        let is_known = operands.iter().all(|&value| known_contents(sweep.module, value).is_some());
        if matches!(sweep.module.storage(op), Storage::InPlace(_))
            || !is_known && rows_of_file(sweep.module, op).is_none()
            || matches!(sweep.module.agreement(op), Agreement::Never)
        {
            return None;
        }
        let results = sweep.module.results(op).to_vec();
        if let Err(write) = results
            .iter()
            .try_for_each(|&each| sweep.replacer.check(sweep.module, each, During::Always))
        {
            sweep.remark_on_write(write, op, "not folded");
            return None;
        }
        let folded = catch_out_of_memory(|| self.evaluate(sweep.module, op))
            .unwrap_or_else(|failure| Err(failure.to_string()))
            .map_err(|why| sweep.remark(|module| module.remark(op, format!("not folded: {why}"))))
            .ok()?;
        for (&result, contents) in results.iter().zip(&folded) {
            let is_count = contents.len() == 1 && contents.elem().is_integer();
            if is_count && sweep.hides_trip_count(op, result, contents.get(0)) {
                return None;
            }
        }
        // The op itself becomes the first constant, which the analysis of writes then still knows.
        let notes = sweep.module.attrs(op).filtered(Attrs::is_users);
        let mut constants = folded.into_iter().map(|contents| {
            let notes = notes.iter().map(|(name, value)| (name.to_owned(), value.clone()));
            notes.fold(NewOp::constant(Dense::new(contents)), |new, (name, value)| {
                new.attr(name, value)
            })
        });
        let (first, operands) = (constants.next()?, sweep.module.operands(op).to_vec());
        for (constant, &result) in constants.zip(&results[1..]) {
            let constant = sweep.module.insert(Point::Before(op), constant.like(op));
            sweep.module.follow_like(constant, op);
            sweep.module.inherit_name(sweep.module.result(constant), result);
            sweep.module.replace_uses(result, sweep.module.result(constant));
        }
        sweep.module.redefine(op, first);
        sweep.erase_if_unused(&operands);
        sweep.context.count("ops folded", 1);
        Some(Rewritten(Vec::new()))
    }

    /// `values` are those that folding reads and makes.
    fn pay_for(
        &mut self,
        module: &Module,
        values: &[ValueId],
        flops: usize,
    ) -> Result<(), &'static str> {
        let sizes = values.iter().map(|&value| module.ty(value).byte_count());
        if sizes.clone().any(|size| size > self.largest_fold) {
            return Err("a tensor is larger than `max-fold-bytes`");
        }
        let cost = sizes.fold(flops / FLOPS_A_BYTE, usize::saturating_add);
        self.folding.spend(cost).map_err(|_| "the budget for folding is spent")
    }

    fn evaluate(&mut self, module: &Module, op: OpId) -> Result<SmallVec<[Tensor; 1]>, String> {
        let values = [module.operands(op), module.results(op)].concat();
        match rows_of_file(module, op) {
            Some(_) => self.pay_for(module, &values[1..], 0)?,
            None => self.pay_for(module, &values, module.cost(op).flops)?,
        }
        if let Some((table, indices)) = rows_of_file(module, op) {
            let result = module.ty(module.result(op));
            return Ok(smallvec![module.read_file_rows(table, &indices.to_tensor(), result)?]);
        }
        let tensors: Vec<Tensor> = module
            .operands(op)
            .iter()
            .filter_map(|&value| known_contents(module, value))
            .map(Dense::to_tensor)
            .collect();
        let inputs =
            Inputs { operands: &tensors.iter().collect::<Vec<_>>(), attrs: module.attrs(op) };
        let outcome = module.kind(op).def().run_all(&inputs, &module.typed(op).results);
        outcome.map_err(|error| error.message)
    }
}
