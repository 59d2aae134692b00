//! Uses the library as another crate would.

mod built_in_passes;
mod editing;
mod ops;
mod released;

// In the passes that `built_in_passes` compiles, `crate::` then names the public API and no more.
use graph_opt::*;
