//! The IR: a [`Module`] of functions, regions, ops and values, named by ids.
//!
//! Control flow is structured, so a region is one list of ops that ends in a terminator, and a
//! value is visible after its definition and in the regions nested there. All arenas belong to the
//! module, so an op moves between functions without a new id, and erased ids are never reused.
//!
//! The module keeps only what printing needs: no use lists and no order numbers. A
//! [`Rewriter`](crate::Rewriter) builds the first, and analyses the second.

mod calls;
mod copies;
mod function;
mod layout;
mod locations;
mod loops;
mod module;
mod names;
mod op;
mod placement;
mod raw;
mod revision;
mod semantics;
mod walk;
mod weights;

pub use crate::dialect::{Attr, Attrs, Dense, OpKind};
pub use crate::tensor::{ElemType, Tensor, Type};

pub use copies::Hop;
pub(crate) use layout::OpHeader;
pub(crate) use locations::{Located, Location, Locations};
pub use loops::{Capture, Carried, Condition, Loop, Scan, Trips};
pub(crate) use loops::{LoopForm, TripsForm};
pub use module::Module;
pub(crate) use names::{Lookup, NameTable};
pub use op::{After, ConstantValue, Def, Owner, Point, Storage};
pub use placement::Placement;
pub(crate) use placement::WrittenStages;
pub use revision::Edit;
pub(crate) use revision::Revision;
pub(crate) use weights::WeightFiles;

use crate::base::define_id;

/// The most levels of regions inside a function's body, and of lists inside an attribute.
pub(crate) const MAX_NESTING: usize = 256;

define_id! {
    /// Names a function of a [`Module`].
    pub FuncId
}
define_id! {
    /// Names a list of ops: the body of a function or a loop, or a branch of an `if`.
    pub RegionId
}
define_id! {
    /// Names an op of a [`Module`].
    pub OpId
}
define_id! {
    /// Names a result of an op, or an argument of a region.
    pub ValueId
}
define_id! {
    /// An interned type: equal ids mean equal types.
    pub TypeId
}
define_id! {
    /// Interned attributes: equal ids mean equal attributes.
    pub AttrsId
}
define_id! {
    /// An interned name of a value.
    pub(crate) NameId
}
define_id! {
    /// An interned [`Location`].
    pub(crate) LocationId
}
