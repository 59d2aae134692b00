//! What passes may ask about a module. Each question has one owner.
//!
//! | Question | Ask |
//! |---|---|
//! | Do these values share elements? What does this op read or overwrite? | [`AliasAnalysis`] |
//! | Does this op have an effect? May it fail? | [`Effects`] |
//! | Which ops must run before it? | [`Dependences`] |
//! | Is this value overwritten, and when? | [`Writes`] |
//! | May this value stand for that one? | [`Replacer`] |
//! | Where does this op run? Where does this value live? | [`Placements`] |
//! | Could this op become a view or in-place? | [`Sharing`] |
//! | Does every replica hold the same here? | [`ReplicaEquality`] |
//!
//! A pass gets an [`Analysis`] from [`Context::analysis`](crate::passes::Context::analysis). Each
//! covers a whole module, is built in near-linear time, and borrows nothing, so the pass can hold
//! it while it edits.

mod accesses;
mod alias;
mod attr_classes;
mod cache;
mod cost;
mod effects;
mod hazards;
mod liveness;
mod loads;
mod memory;
mod order;
mod placement;
mod replicas;
mod sharing;
#[cfg(test)]
mod tests;
mod writes;

pub(crate) use alias::{Access, Origin};
pub use alias::{AliasAnalysis, restores_order};
pub(crate) use attr_classes::AttrClasses;
pub use cache::{Analyses, Analysis};
pub(crate) use cost::{Costs, Repeats};
pub use effects::Effects;
pub(crate) use hazards::Hazards;
pub(crate) use liveness::{Liveness, Scope};
pub(crate) use loads::{PipelineLoad, StageLoad, pipeline_loads};
pub(crate) use memory::{Buffers, Clock, Culprit, FunctionBuffers, MemoryUse, Peak, Purpose};
pub(crate) use order::{Conflict, EffectChains, Unordered, for_each_conflict};
pub use order::{Dependences, Precedence};
pub use placement::{Ipus, Numbering, Placements, Stage, StageRange};
pub(crate) use placement::{Need, Passing};
pub use replicas::ReplicaEquality;
pub(crate) use sharing::Plan;
pub use sharing::{Reason, Refusal, Sharing};
pub use writes::{During, Overwritten, Replacer, Writes};
