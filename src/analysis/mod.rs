//! What passes may ask about storage, effects and order.
//!
//! | Question | Ask |
//! |---|---|
//! | Do these values share elements? What does this op read or overwrite? | [`AliasAnalysis`] |
//! | May this op be moved or dropped? Is this value overwritten? | `Effects` (within the crate) |
//! | Which ops of its region must run before this one? | `Dependences` (within the crate) |
//! | Could this op become a view or in-place? | [`Sharing`] |
//! | Does every replica hold the same here? | [`ReplicaEquality`] |
//! | Where does this op run? Where does this value live? | `Placements` (within the crate) |
//!
//! Each analysis covers a whole module, is built in near-linear time, and borrows nothing, so a
//! pass can hold one while it edits. It describes the module as it was when it was built; each
//! type says which edits it survives.

mod alias;
mod dependences;
mod effects;
mod homes;
mod memory;
mod placement;
mod replicas;
mod sharing;
#[cfg(test)]
mod tests;

pub(crate) use alias::Access;
pub use alias::AliasAnalysis;
pub(crate) use alias::conflicts::Conflict;
pub(crate) use alias::roots::Origin;
pub(crate) use dependences::Dependences;
pub(crate) use effects::Effects;
pub(crate) use effects::overwrites::Overwritten;
pub(crate) use effects::write_log::UnseenWrites;
pub(crate) use memory::{Culprit, memory_use};
pub(crate) use placement::{Ipus, Need, Numbering, Passing, Placements};
pub use replicas::ReplicaEquality;
pub(crate) use sharing::Plan;
pub use sharing::{Precedence, Reason, Refusal, Sharing};
