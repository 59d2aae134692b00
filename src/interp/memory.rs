//! Holds a run to its limit on memory.

use std::cell::Cell;
use std::rc::Rc;

use crate::ir::Type;

/// No tensor has more than two to this power bytes, whatever the limit.
pub(super) const SIZE_BITS: u32 = 38;

/// Counts the bytes that are alive.
pub(super) struct Memory {
    limit: usize,
    alive: Cell<usize>,
    total: Cell<usize>,
    was_exceeded: Cell<bool>,
}

/// Bytes that count against the limit until this is dropped.
pub(super) struct Charge(Rc<Memory>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.alive.set(self.0.alive.get() - self.1);
    }
}

impl Memory {
    pub fn new(limit: usize) -> Rc<Self> {
        Rc::new(Self {
            limit: limit.min(1 << SIZE_BITS),
            alive: Cell::new(0),
            total: Cell::new(0),
            was_exceeded: Cell::new(false),
        })
    }

    /// All the bytes that were ever charged.
    pub fn total(&self) -> usize {
        self.total.get()
    }

    pub fn was_exceeded(&self) -> bool {
        self.was_exceeded.get()
    }

    /// Call this before making a tensor that will be charged for only once it is stored.
    pub fn check_room(self: &Rc<Self>, ty: &Type) -> Result<(), String> {
        self.charge(ty).map(drop)
    }

    /// Call this before making a tensor.
    pub fn charge(self: &Rc<Self>, ty: &Type) -> Result<Charge, String> {
        const WORTH_PROBING: usize = 1 << 24;
        let bytes = ty.byte_count();
        let alive = self.alive.get().saturating_add(bytes);
        if alive > self.limit {
            self.was_exceeded.set(true);
            return Err(format!(
                "out of memory: {ty} would make {alive} bytes, and the limit is {}",
                self.limit
            ));
        }
        if bytes >= WORTH_PROBING && Vec::<u8>::new().try_reserve_exact(2 * bytes).is_err() {
            return Err(format!("out of memory: the system has no room for {ty}"));
        }
        self.alive.set(alive);
        self.total.set(self.total.get().saturating_add(bytes));
        Ok(Charge(self.clone(), bytes))
    }
}
