//! The library, as a program outside the crate sees it.

mod editing;
mod ops;
mod released;
