//! The `graph-opt` program.

fn main() {}
