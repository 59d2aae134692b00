//! Allocates the memory of tensors and of kernels, so that running out of it can be an error.
//!
//! Any kernel, copy or read of a view may be the one that finds no room. So a failure unwinds, as
//! `std::bad_alloc` does, to the nearest [`catch_out_of_memory`]. With none, the process aborts.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::hint::black_box;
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
    /// The words of large tensors that were dropped, until the outermost catch ends.
    static SPARES: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// The allocator hands a block of so many words back to the system. To fault it in again takes
/// longer than most kernels do.
const WORTH_KEEPING: usize = (24 << 20) / 8;
const MOST_SPARES: usize = 2;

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
    if !was_catching {
        SPARES.take();
    }
    outcome.map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

pub(crate) fn zeroed<T: Zeroable>(count: usize) -> Vec<T> {
    let mut vector = Vec::new();
    allocate(count.saturating_mul(size_of::<T>()), &mut || {
        bytemuck::allocation::try_zeroed_vec(count).map(|zeros| vector = zeros).is_ok()
    });
    vector
}

/// As [`zeroed`], but it may reuse what [`recycle`] was given.
pub(super) fn zeroed_words(count: usize) -> Vec<u64> {
    if count >= WORTH_KEEPING {
        let mut spares = SPARES.take();
        // If none fits, all are freed, so that they do not add to the peak.
        if let Some(index) = spares.iter().position(|spare| spare.len() == count) {
            let mut words = spares.swap_remove(index);
            SPARES.set(spares);
            words.fill(0);
            return words;
        }
    }
    zeroed(count)
}

#[inline]
pub(super) fn recycle(words: &mut Vec<u64>) {
    if words.len() >= WORTH_KEEPING && IS_CATCHING.get() {
        SPARES.with_borrow_mut(|spares| {
            spares.insert(0, std::mem::take(words));
            spares.truncate(MOST_SPARES);
        });
    }
}

pub(crate) fn with_capacity<T>(count: usize) -> Vec<T> {
    let mut vector = Vec::new();
    allocate(count.saturating_mul(size_of::<T>()), &mut || vector.try_reserve_exact(count).is_ok());
    vector
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut vector = with_capacity(items.len());
    vector.extend(items);
    vector
}

/// Makes an `attempt` to allocate. Ordinary allocations abort when they fail, so this also fails when
/// there is little room left for those.
fn allocate(bytes: usize, attempt: &mut dyn FnMut() -> bool) {
    const BOOKKEEPING: usize = 512;
    const INTERVAL: usize = 4 << 20;
    const HEADROOM: usize = 24 << 20;
    let insist = |attempt: &mut dyn FnMut() -> bool| {
        let has_freed_spares = || !SPARES.take().is_empty();
        if !(attempt() || has_freed_spares() && attempt()) {
            OutOfMemory { bytes }.raise();
        }
    };
    insist(attempt);
    let unchecked = UNCHECKED.get() + bytes + BOOKKEEPING;
    UNCHECKED.set(if unchecked < INTERVAL { unchecked } else { 0 });
    if unchecked >= INTERVAL && IS_CATCHING.get() {
        insist(&mut || {
            let mut probe = Vec::<u8>::new();
            let has_room = probe.try_reserve_exact(HEADROOM).is_ok();
            black_box(probe);
            has_room
        });
    }
}
