//! Constant folding.

use smallvec::{SmallVec, smallvec};

use super::{Outcome, Sweep};
use crate::dialect::Inputs;
use crate::dialect::indexing::GATHER_AXIS;
use crate::ir::{
    Attrs, ConstantValue, Dense, Module, OpId, OpKind, Point, Storage, Tensor, Type, ValueId,
};
use crate::rewrite::NewOp;

pub(super) struct Budget {
    largest_tensor: usize,
    /// Bytes that may still be read and made. Arithmetic counts too, so this bounds time as well as
    /// memory.
    left: usize,
}

impl Budget {
    const FLOPS_A_BYTE: usize = 4;

    pub fn new(largest_tensor: usize) -> Self {
        Self { largest_tensor, left: (256 << 20) + 16 * largest_tensor }
    }

    fn spend(
        &mut self,
        sizes: impl Iterator<Item = usize> + Clone,
        flops: usize,
    ) -> Result<(), &'static str> {
        if sizes.clone().any(|size| size > self.largest_tensor) {
            return Err("a tensor is larger than `max-fold-bytes`");
        }
        let cost = sizes.fold(flops / Self::FLOPS_A_BYTE, usize::saturating_add);
        self.left = self.left.checked_sub(cost).ok_or("the budget for folding is spent")?;
        Ok(())
    }
}

/// The contents of a value that is a `dense` constant, or a capture of one.
pub(super) fn known_contents(module: &Module, value: ValueId) -> Option<&Dense> {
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

/// Reads only those rows, so the table may be of any size.
fn read_rows(
    module: &Module,
    table: OpId,
    indices: &Dense,
    result: &Type,
) -> Result<Tensor, String> {
    let (_, rows, row_length) = module.ty(module.result(table)).around_axis(0);
    let (mut tensor, row_size) = (Tensor::zeros(result.clone()), row_length * result.elem().size());
    for (position, index) in indices.to_tensor().numbers::<i128>().enumerate() {
        let row = usize::try_from(if index < 0 { index + rows as i128 } else { index }).ok();
        let row = row
            .filter(|&row| row < rows)
            .ok_or_else(|| format!("index {index} is out of range"))?;
        let bytes = &mut tensor.as_slice_mut()[position * row_size..][..row_size];
        module
            .read_file_constant(table, (row * row_size) as u64, bytes)
            .map_err(|error| error.message)?;
    }
    tensor.normalize_booleans();
    Ok(tensor)
}

impl Sweep<'_, '_, '_> {
    pub(super) fn fold(&mut self, op: OpId) -> Option<Outcome> {
        let operands = self.module.operands(op);
        let is_known = operands.iter().all(|&value| known_contents(self.module, value).is_some());
        if matches!(self.module.storage(op), Storage::InPlace(_))
            || !is_known && rows_of_file(self.module, op).is_none()
        {
            return None;
        }
        let results = self.module.results(op).to_vec();
        if let Err(write) = results.iter().try_for_each(|&each| self.effects.never_written(each)) {
            self.remark_on_write(write, op, "not folded");
            return None;
        }
        let folded = self
            .evaluate(op)
            .map_err(|why| self.remark(|module| module.remark(op, format!("not folded: {why}"))))
            .ok()?;
        for (&result, contents) in results.iter().zip(&folded) {
            let is_count = contents.len() == 1 && contents.elem().is_integer();
            if is_count && self.hides_trip_count(op, result, contents.get(0)) {
                return None;
            }
        }
        let constants: Vec<OpId> =
            folded.into_iter().map(|contents| self.insert_constant(op, contents)).collect();
        let values: Vec<ValueId> = constants.iter().map(|&each| self.module.result(each)).collect();
        // The analysis of writes stays cautious about the constants for any other results.
        if let Some(&first) = constants.first() {
            self.effects.note_replacement(self.module, op, first);
        }
        let operands = self.module.operands(op).to_vec();
        self.module.replace(op, &constants, &values);
        self.erase_if_unused(&operands);
        self.context.count("ops folded", 1);
        Some(Outcome::Replaced(Vec::new()))
    }

    fn insert_constant(&mut self, op: OpId, contents: Tensor) -> OpId {
        let mut constant = NewOp::constant(Dense::new(contents)).like(op);
        for (name, value) in self.module.attrs(op).iter().filter(|(name, _)| Attrs::is_users(name))
        {
            constant = constant.attr(name.to_owned(), value.clone());
        }
        self.module.insert(Point::Before(op), constant)
    }

    fn evaluate(&mut self, op: OpId) -> Result<SmallVec<[Tensor; 1]>, String> {
        let module: &Module = self.module;
        if let Some((table, indices)) = rows_of_file(module, op) {
            let result = module.ty(module.result(op));
            self.folding.spend([indices.ty().byte_count(), result.byte_count()].into_iter(), 0)?;
            return Ok(smallvec![read_rows(module, table, indices, result)?]);
        }
        let values = module.operands(op).iter().chain(module.results(op));
        self.folding
            .spend(values.map(|&value| module.ty(value).byte_count()), module.cost(op).flops)?;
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
