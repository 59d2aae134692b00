//! Line diffs.

use std::time::Duration;

use similar::{Algorithm, TextDiff};

/// A unified diff with three lines of context; empty when the texts are equal.
pub(crate) fn unified_diff(old: &str, new: &str, old_name: &str, new_name: &str) -> String {
    // A minimal diff is quadratic at worst. Past the timeout it is still right, only longer.
    TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .timeout(Duration::from_secs(5))
        .diff_lines(old, new)
        .unified_diff()
        .header(old_name, new_name)
        .to_string()
}
