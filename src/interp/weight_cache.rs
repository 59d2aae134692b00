//! Keeps weights between runs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::Diagnostic;
use crate::ir::{ConstantValue, Module, OpId, Tensor, Type};

/// The `file` constants that have been read, for later runs of any version of one program.
/// The default keeps none.
#[derive(Default)]
pub(super) struct WeightCache {
    tensors: RefCell<FxHashMap<Place, Rc<Tensor>>>,
    /// The bytes that it may still take.
    room: Cell<usize>,
}

/// A file, an offset in it, and what is there.
type Place = (String, u64, Type);

fn place_of(module: &Module, op: OpId) -> Option<Place> {
    let ConstantValue::File { path, offset } = module.constant(op)? else { return None };
    Some((path.to_owned(), offset, module.ty(module.result(op)).clone()))
}

impl WeightCache {
    pub fn with_room(bytes: usize) -> Self {
        Self { room: Cell::new(bytes), ..Self::default() }
    }

    /// Whether what is loaded may be kept.
    pub fn is_kept(&self) -> bool {
        self.room.get() > 0
    }

    pub fn holds(&self, module: &Module, op: OpId) -> bool {
        place_of(module, op).is_some_and(|place| self.tensors.borrow().contains_key(&place))
    }

    /// The contents of any `constant`.
    pub fn load(&self, module: &Module, op: OpId) -> Result<Rc<Tensor>, Diagnostic> {
        let place = place_of(module, op);
        if let Some(known) = place.as_ref().and_then(|it| self.tensors.borrow().get(it).cloned()) {
            return Ok(known);
        }
        let tensor = Rc::new(module.constant_tensor(op)?);
        if let Some(place) = place
            && let Some(room) = self.room.get().checked_sub(tensor.ty().byte_count())
        {
            self.room.set(room);
            self.tensors.borrow_mut().insert(place, tensor.clone());
        }
        Ok(tensor)
    }
}
