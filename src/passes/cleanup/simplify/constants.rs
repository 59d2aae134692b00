//! Reads and replaces constants of any size, whether they are `dense` or in a file.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Budget;
use crate::ir::{Attrs, ConstantValue, Dense, Module, OpId, Tensor, ValueId};
use crate::rewrite::{NewOp, Rewriter};

/// The `constant` that a value is, or is a capture of.
pub(super) fn constant_behind(module: &Module, value: ValueId) -> Option<OpId> {
    module.producer(module.behind_captures(value)).filter(|&op| module.constant(op).is_some())
}

pub(super) struct Constants {
    /// A uniform constant stores one element, and a larger one than this is never spelt out.
    largest_splat: usize,
    /// The `file` constants that start at the same byte as another, so that erasing one frees nothing.
    aliased: FxHashSet<OpId>,
    /// Bytes that may still be read.
    reading: Budget,
}

impl Constants {
    pub fn new(module: &Module, largest_splat: usize) -> Self {
        let (mut firsts, mut aliased) = (FxHashMap::default(), FxHashSet::default());
        let mut total = 0usize;
        for op in module.walk_all() {
            if let Some(ConstantValue::File { path, offset }) = module.constant(op)
                && let Some(other) = firsts.insert((path, offset), op)
            {
                aliased.extend([op, other]);
            }
            total = total.saturating_add(stored_bytes(module, op));
        }
        Self { largest_splat, aliased, reading: Budget::FOLDING.plus(total.saturating_mul(16)) }
    }

    /// By how much the model shrinks if a `constant` goes.
    pub fn bytes_freed(&self, module: &Module, constant: OpId) -> usize {
        if self.aliased.contains(&constant) { 0 } else { stored_bytes(module, constant) }
    }

    /// Whether one operand is all that sees the contents of a constant.
    pub fn is_exclusive(&self, module: &Rewriter<'_>, operand: ValueId) -> bool {
        let mut captures = std::iter::successors(Some(operand), |&inner| module.captured(inner));
        captures.all(|value| module.has_one_use(value))
            && constant_behind(module, operand).is_some_and(|op| !self.aliased.contains(&op))
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.reading.spend(bytes).map_err(|_| "the budget for folding is spent".to_owned())
    }

    /// Spends only if the budget covers all of it.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        self.reading.covers(bytes) && self.spend(bytes).is_ok()
    }

    pub fn read(&mut self, module: &Module, constant: OpId) -> Result<Tensor, String> {
        let size = module.ty(module.result(constant)).byte_count();
        if size > self.largest_splat && size > stored_bytes(module, constant) {
            return Err("a uniform tensor is larger than `max-fold-bytes`".to_owned());
        }
        self.spend(size)?;
        read_unpaid(module, constant)
    }
}

pub(super) fn read_unpaid(module: &Module, constant: OpId) -> Result<Tensor, String> {
    if let Some(ConstantValue::File { .. }) = module.constant(constant) {
        // A file that is too short must not make us allocate what its type claims.
        let size = module.ty(module.result(constant)).byte_count() as u64;
        module.read_file_constant(constant, size, &mut []).map_err(|error| error.message)?;
    }
    module.constant_tensor(constant).map_err(|error| error.message)
}

fn stored_bytes(module: &Module, op: OpId) -> usize {
    match module.constant(op) {
        Some(ConstantValue::Dense(dense)) => dense.stored().ty().byte_count(),
        Some(ConstantValue::File { .. }) => module.ty(module.result(op)).byte_count(),
        None => 0,
    }
}

/// Makes `op` a `dense` constant, which keeps the user's attributes.
pub(super) fn redefine_as(module: &mut Rewriter<'_>, op: OpId, contents: Tensor) {
    let is_file = |op| matches!(module.constant(op), Some(ConstantValue::File { .. }));
    let sources = module.operands(op).iter().filter_map(|&value| constant_behind(module, value));
    if sources.chain([op]).any(is_file) {
        module.note_loaded_weights();
    }
    let notes = module.attrs(op).filtered(Attrs::is_users);
    let constant =
        notes.iter().fold(NewOp::constant(Dense::new(contents)), |new, (name, value)| {
            new.attr(name.to_owned(), value.clone())
        });
    module.redefine(op, constant);
}
