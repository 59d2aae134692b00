//! Allocates the memory of tensors and of kernels, so that running out of it can be an error.
//!
//! Any kernel, copy or read of a view may be the one that finds no room. So a failure unwinds, as
//! `std::bad_alloc` does, to the nearest [`catch_out_of_memory`]. With none, the process aborts.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Zeroable;

/// The system refused an allocation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutOfMemory {
    bytes: usize,
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// The bytes allocated since the last check for headroom.
    static UNCHECKED: Cell<usize> = const { Cell::new(0) };
}

impl OutOfMemory {
    pub fn raise(self) -> ! {
        if IS_CATCHING.get() {
            resume_unwind(Box::new(self))
        }
        handle_alloc_error(Layout::array::<u8>(self.bytes).unwrap_or(Layout::new::<u8>()))
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "out of memory: the system has no room for {} more bytes", self.bytes)
    }
}

/// After a failure, whatever `work` was changing may be half changed.
pub(crate) fn catch_out_of_memory<R>(work: impl FnOnce() -> R) -> Result<R, OutOfMemory> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

pub(crate) fn zeroed<T: Zeroable>(count: usize) -> Vec<T> {
    let vector = bytemuck::allocation::try_zeroed_vec(count).ok();
    account(vector.is_some(), count.saturating_mul(size_of::<T>()));
    vector.unwrap_or_default()
}

pub(crate) fn with_capacity<T>(count: usize) -> Vec<T> {
    let mut vector = Vec::new();
    account(vector.try_reserve_exact(count).is_ok(), count.saturating_mul(size_of::<T>()));
    vector
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut vector = with_capacity(items.len());
    vector.extend(items);
    vector
}

/// Ordinary allocations abort when they fail, so this fails first, while there is room for them.
fn account(has_succeeded: bool, bytes: usize) {
    const BOOKKEEPING: usize = 512;
    const INTERVAL: usize = 4 << 20;
    const HEADROOM: usize = 24 << 20;
    if !has_succeeded {
        OutOfMemory { bytes }.raise();
    }
    let unchecked = UNCHECKED.get() + bytes + BOOKKEEPING;
    UNCHECKED.set(if unchecked < INTERVAL { unchecked } else { 0 });
    if unchecked >= INTERVAL && IS_CATCHING.get() {
        let mut spare = Vec::<u8>::new();
        if spare.try_reserve_exact(HEADROOM).is_err() {
            OutOfMemory { bytes }.raise();
        }
        std::hint::black_box(spare);
    }
}
