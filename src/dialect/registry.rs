//! The ops that a driver adds. They are numbered after the built-in ones, for the whole process,
//! so that an [`OpKind`] stays one byte and needs no context.

use std::sync::OnceLock;

use super::{OpDef, OpKind};

const BUILT_IN: usize = OpKind::ALL.len();

/// Filled from the front.
static ADDED: [OnceLock<&OpDef>; 256 - BUILT_IN] = [const { OnceLock::new() }; _];

impl OpKind {
    /// Adds an op, unless this very definition was added before.
    pub(crate) fn add(def: &'static OpDef) -> Result<Self, &'static str> {
        const TAKEN: &str = "another op has its name";
        if let Some(why) = def.contradiction() {
            return Err(why);
        } else if Self::ALL.iter().any(|kind| kind.name() == def.name) {
            return Err(TAKEN);
        }
        for (index, slot) in ADDED.iter().enumerate() {
            let held = *slot.get_or_init(|| def);
            if std::ptr::eq(held, def) {
                return Ok(Self((BUILT_IN + index) as u8));
            } else if held.name == def.name {
                return Err(TAKEN);
            }
        }
        Err("there can be only 256 ops")
    }

    /// The built-in ops, and then the added ones.
    pub(crate) fn known() -> impl Iterator<Item = Self> {
        let added = ADDED.iter().map_while(OnceLock::get).count();
        (0..BUILT_IN + added).map(|index| Self(index as u8))
    }

    #[cold]
    pub(super) fn added_def(self) -> &'static OpDef {
        ADDED[self.index() - BUILT_IN].get().expect("a kind is made only for a filled slot")
    }
}
