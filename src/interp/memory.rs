//! Holds a run to its limit on memory, and to the system's.

use std::cell::Cell;
use std::rc::Rc;

use crate::ir::Type;
use crate::tensor::allocation::catch_out_of_memory;

/// No tensor has more than two to this power bytes, whatever the limit.
pub(super) const SIZE_BITS: u32 = 38;

/// Counts the bytes that are alive.
pub(super) struct Memory {
    limit: usize,
    alive: Cell<usize>,
    total: Cell<usize>,
    was_exceeded: Cell<bool>,
    has_run_out: Cell<bool>,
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
            has_run_out: Cell::new(false),
        })
    }

    /// All the bytes that were ever charged.
    pub fn total(&self) -> usize {
        self.total.get()
    }

    pub fn was_exceeded(&self) -> bool {
        self.was_exceeded.get()
    }

    /// Whether the system has refused an allocation.
    pub fn has_run_out(&self) -> bool {
        self.has_run_out.get()
    }

    /// Fails if the system has no room for what `work` allocates, and then the run must end.
    pub fn guard<R>(&self, work: impl FnOnce() -> R) -> Result<R, String> {
        catch_out_of_memory(work).map_err(|failure| {
            self.has_run_out.set(true);
            failure.to_string()
        })
    }

    /// Call this before making a tensor that will be charged for only once it is stored.
    pub fn check_room(self: &Rc<Self>, ty: &Type) -> Result<(), String> {
        self.charge(ty).map(drop)
    }

    pub fn check_room_for_all(self: &Rc<Self>, types: &[&Type]) -> Result<(), String> {
        match types {
            [only] => self.check_room(only),
            _ => types.iter().map(|ty| self.charge(ty)).collect::<Result<Vec<_>, _>>().map(drop),
        }
    }

    /// Call this before making a tensor.
    pub fn charge(self: &Rc<Self>, ty: &Type) -> Result<Charge, String> {
        let bytes = ty.byte_count();
        let alive = self.alive.get().saturating_add(bytes);
        if alive > self.limit {
            self.was_exceeded.set(true);
            return Err(format!(
                "out of memory: {ty} would make {alive} bytes, and the limit is {}",
                self.limit
            ));
        }
        self.alive.set(alive);
        self.total.set(self.total.get().saturating_add(bytes));
        Ok(Charge(self.clone(), bytes))
    }
}
